//! Queries on `journal`, which stores each task's journal as appended rows.

use crate::{
    model::{AssignmentId, MessageId, Result, TaskId, journal},
    server::store::{Conn, new_id, sql},
};

pub async fn append(conn: &mut Conn, task: TaskId, assignment: Option<AssignmentId>, text: &str) -> Result<()> {
    sql!(
        "INSERT INTO journal (id, task_id, assignment_id, text) VALUES ($1, $2, $3, $4)",
        new_id::<MessageId>(),
        task,
        assignment,
        text
    )
    .execute(conn)
    .await?;
    Ok(())
}

/// Returns the whole journal of `task`.
pub async fn get_text(conn: &mut Conn, task: TaskId) -> Result<String> {
    Ok(sql!("SELECT text FROM journal WHERE task_id = $1 ORDER BY id", task).fetch_all::<String>(conn).await?.concat())
}

/// Returns the last `TAIL_LINES` lines of the journal of `task`.
pub async fn get_tail(conn: &mut Conn, task: TaskId) -> Result<String> {
    // Each row holds at least two lines.
    let row_limit = journal::MAX_TAIL_LINES as u32 / 2 + 1;
    let last_rows = sql!("SELECT text FROM journal WHERE task_id = $1 ORDER BY id DESC LIMIT $2", task, row_limit);
    Ok(journal::get_tail(&last_rows.fetch_all_reversed::<String>(conn).await?.concat()).into())
}
