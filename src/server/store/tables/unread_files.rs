//! Queries on `unread_files`: the files that an agent could not read since the task's last deliverable.

use crate::{
    model::{Result, TaskId},
    server::store::{Conn, record, sql},
};

/// The most that one deliverable lists.
const MAX_LISTED_FILES: u32 = 50;

record! {
    pub struct UnreadFileRow in "unread_files" {
        task_id: TaskId,
        path: String,
        reason: String,
    }
}

/// Deletes the rows of `task`, and returns the first of them.
pub async fn take_all(conn: &mut Conn, task: TaskId) -> Result<Vec<UnreadFileRow>> {
    let rows = sql!(UnreadFileRow, "WHERE task_id = $1 ORDER BY path LIMIT $2", task, MAX_LISTED_FILES)
        .fetch_all(conn)
        .await?;
    if !rows.is_empty() {
        sql!("DELETE FROM unread_files WHERE task_id = $1", task).execute(conn).await?;
    }
    Ok(rows)
}
