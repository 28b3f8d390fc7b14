//! Queries on `comments`.

use crate::{
    model::{
        ActorId, Attachment, Attachments, Author, AuthorKind, Comment, CommentId, CommentPage, NumericId, Page,
        Pagination, Result, SafeHtml, TaskId, ThreadId, Version,
    },
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct CommentRow in "comments" {
        id: CommentId,
        task_id: TaskId,
        /// The task's version when this comment last changed.
        version: Version,
        actor_id: Option<ActorId>,
        author_kind: AuthorKind,
        author_name: String,
        interrupts: bool,
        created_at: UnixMillis,
        updated_at: UnixMillis,
        resolved_at: Option<UnixMillis>,
        resolved_by_thread_id: Option<ThreadId>,
        edited_at: Option<UnixMillis>,
        deleted_at: Option<UnixMillis>,
        attachments: Vec<Attachment>,
        body: String,
        body_html: SafeHtml,
    }
}

impl From<CommentRow> for Comment {
    fn from(row: CommentRow) -> Self {
        Self {
            id: row.id,
            board_item_id: row.task_id,
            actor_id: row.actor_id,
            author: Author { kind: row.author_kind, name: row.author_name },
            body: row.body,
            body_html: row.body_html,
            interrupt: row.interrupts,
            metadata: Attachments { attachments: row.attachments },
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
            edited_at: row.edited_at.map(Into::into),
            deleted_at: row.deleted_at.map(Into::into),
            resolved_at: row.resolved_at.map(Into::into),
            resolved_by_thread_id: row.resolved_by_thread_id,
        }
    }
}

pub async fn find(conn: &mut Conn, task: TaskId, id: CommentId) -> Result<Option<CommentRow>> {
    sql!(CommentRow, "WHERE task_id = $1 AND id = $2", task, id).fetch_optional(conn).await
}

/// Returns the last `limit` comments of `task`, oldest first. With `before`, only those with a lower id.
pub async fn list_latest(conn: &mut Conn, task: TaskId, before: Option<CommentId>, limit: u32) -> Result<CommentPage> {
    let before = before.unwrap_or(CommentId::from_raw(i64::MAX));
    let rows: Vec<CommentRow> = sql!(
        CommentRow,
        "WHERE task_id = $1 AND id < $2 AND deleted_at IS NULL ORDER BY id DESC LIMIT $3",
        task,
        before,
        limit + 1
    )
    .fetch_all(conn)
    .await?;
    let has_more = rows.len() > limit as usize;
    Ok(CommentPage { comments: rows.into_iter().take(limit as usize).rev().map(Into::into).collect(), has_more })
}

/// Lists up to `limit` comments of `task` that changed after `version`, including deleted ones.
pub async fn list_changed_since(
    conn: &mut Conn,
    task: TaskId,
    version: Version,
    limit: u32,
) -> Result<Vec<CommentRow>> {
    sql!(CommentRow, "WHERE task_id = $1 AND version > $2 LIMIT $3", task, version, limit).fetch_page_rows(conn).await
}

/// Lists the last `limit` unresolved comments of `task` that no agent wrote, oldest first.
pub async fn list_latest_unresolved(conn: &mut Conn, task: TaskId, limit: u32) -> Result<Vec<CommentRow>> {
    sql!(
        CommentRow,
        "WHERE task_id = $1 AND resolved_at IS NULL AND deleted_at IS NULL AND author_kind <> 'agent' ORDER BY id DESC LIMIT $2",
        task,
        limit
    )
    .fetch_all_reversed(conn)
    .await
}

pub async fn list_page(conn: &mut Conn, task: TaskId, window: Pagination) -> Result<Page<CommentRow>> {
    sql!(CommentRow, "WHERE task_id = $1 AND deleted_at IS NULL", task).fetch_page(conn, "id", window).await
}

pub async fn list_with_attachments(conn: &mut Conn, task: TaskId) -> Result<Vec<CommentRow>> {
    sql!(CommentRow, "WHERE task_id = $1 AND attachments <> '[]'", task).fetch_all(conn).await
}
