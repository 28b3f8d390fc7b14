//! Queries on `messages`.

use crate::{
    model::{
        AssignmentId, Message, MessageId, MessageKind, MessageRange, MessageSource, Pagination, Result, SafeHtml,
        TaskId, ThreadId,
    },
    server::store::{Conn, UnixMillis, assignments, record, sql},
};

record! {
    /// A message on a thread. A model's message that holds only tool calls has an empty `text`, and is not displayed.
    pub struct MessageRow in "messages" {
        id: MessageId,
        task_id: TaskId,
        thread_id: ThreadId,
        assignment_id: Option<AssignmentId>,
        kind: MessageKind,
        created_at: UnixMillis,
        author: String,
        text: String,
        html: Option<SafeHtml>,
        data: serde_json::Value,
    }
}

impl From<MessageRow> for Message {
    fn from(row: MessageRow) -> Self {
        let MessageRow { id, thread_id, kind, author, text, html, data, created_at, .. } = row;
        Self { id, thread_id, kind, author, text, html, data, created_at: created_at.into() }
    }
}

/// Lists the last `limit` nonempty messages of `thread` on `task`, oldest first.
pub async fn list_latest(conn: &mut Conn, task: TaskId, thread: ThreadId, limit: u32) -> Result<Vec<MessageRow>> {
    sql!(
        MessageRow,
        "WHERE task_id = $1 AND thread_id = $2 AND text <> '' ORDER BY id DESC LIMIT $3",
        task,
        thread,
        limit
    )
    .fetch_all_reversed(conn)
    .await
}

/// Lists the last `limit` user and assistant messages on the thread of `assignment`, oldest first.
///
/// The assistant messages of other open assignments are excluded.
pub async fn list_conversation(
    conn: &mut Conn,
    assignment: &assignments::AssignmentRow,
    limit: u32,
) -> Result<Vec<MessageRow>> {
    sql!(
        MessageRow,
        "WHERE task_id = $1 AND thread_id = $2 AND (kind = 'user' OR kind = 'assistant' AND assignment_id NOT IN (
             SELECT id FROM assignments WHERE task_id = $1 AND completed_at IS NULL AND id <> $3))
         ORDER BY id DESC LIMIT $4",
        assignment.task_id,
        assignment.thread_id,
        assignment.id,
        limit
    )
    .fetch_all_reversed(conn)
    .await
}

/// Stores the `reasoning` of a model's message. It is not in [`MessageRow`], because only the agent loop reads it.
pub async fn set_reasoning(conn: &mut Conn, id: MessageId, reasoning: serde_json::Value) -> Result<()> {
    sql!("UPDATE messages SET reasoning = $2 WHERE id = $1", id, reasoning).execute(conn).await?;
    Ok(())
}

/// Lists the stored reasoning of the messages from `first_message` on, in the same task and thread.
pub async fn list_reasoning_since(
    conn: &mut Conn,
    first_message: &MessageRow,
) -> Result<Vec<(MessageId, serde_json::Value)>> {
    sql!(
        "SELECT id, reasoning FROM messages WHERE task_id = $1 AND thread_id = $2 AND id >= $3 AND reasoning IS NOT NULL",
        first_message.task_id,
        first_message.thread_id,
        first_message.id
    )
    .fetch_all(conn)
    .await
}

/// Lists the messages of `source` in `range`, oldest first, with `true` if the range has more.
///
/// If the range exceeds its limit, `takes_newest` selects the newest messages instead of the oldest.
pub async fn list(
    conn: &mut Conn,
    source: MessageSource,
    range: MessageRange,
    takes_newest: bool,
) -> Result<(Vec<Message>, bool)> {
    let limit = Pagination::new(range.limit, None)?.limit;
    let mut select = match source {
        MessageSource::Thread(thread) => sql!(MessageRow, "WHERE thread_id = $1 AND text <> ''", thread),
        MessageSource::Task(task) => sql!(MessageRow, "WHERE task_id = $1 AND text <> ''", task.task_id),
    };
    if let Some(before) = range.before_id {
        select = select.push_bind(" AND id < ?", before);
    }
    if let Some(after) = range.after_id {
        select = select.push_bind(" AND id > ?", after);
    }
    let order = if takes_newest { " ORDER BY id DESC LIMIT ?" } else { " ORDER BY id LIMIT ?" };
    let mut rows: Vec<MessageRow> = select.push_bind(order, limit + 1).fetch_page_rows(conn).await?;
    let has_more = rows.len() > limit as usize;
    rows.truncate(limit as usize);
    rows.sort_by_key(|row| row.id);
    Ok((rows.into_iter().map(Into::into).collect(), has_more))
}
