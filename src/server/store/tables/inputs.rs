//! Queries on `task_inputs`: links from a task to the tasks whose results it reads.

use crate::{
    model::{AssignmentId, Deliverable, Result, TaskId},
    server::store::{Conn, record, sql},
};

record! {
    /// A link, with the columns of its input task.
    pub struct InputRow in "task_inputs JOIN tasks ON tasks.id = input_task_id" {
        input_task_id: TaskId,
        /// The assignment of the deliverable that the task reads. `None` if the input task had none.
        deliverable_id: Option<AssignmentId>,
        number: i64,
        title: String,
        deliverables: Vec<Deliverable>,
    }
}

/// Lists the inputs of `task`, by task number.
pub async fn list(conn: &mut Conn, task: TaskId) -> Result<Vec<InputRow>> {
    sql!(InputRow, "WHERE task_id = $1 ORDER BY number", task).fetch_all(conn).await
}

/// Links `task` to `input_task`, with no deliverable selected. An existing link is unchanged.
pub async fn insert(conn: &mut Conn, task: TaskId, input_task: TaskId) -> Result<()> {
    sql!("INSERT INTO task_inputs (task_id, input_task_id) VALUES ($1, $2) ON CONFLICT DO NOTHING", task, input_task)
        .execute(conn)
        .await?;
    Ok(())
}

/// Stores `input.deliverable_id` on the link from `task`.
pub async fn update_deliverable(conn: &mut Conn, task: TaskId, input: &InputRow) -> Result<()> {
    sql!(
        "UPDATE task_inputs SET deliverable_id = $3 WHERE task_id = $1 AND input_task_id = $2",
        task,
        input.input_task_id,
        input.deliverable_id
    )
    .execute(conn)
    .await?;
    Ok(())
}
