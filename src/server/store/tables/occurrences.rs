//! Queries on `occurrences`: the times at which a schedule created or skipped a task.

use std::collections::HashMap;

use crate::{
    model::{Occurrence, Page, Pagination, Result, Schedule, TaskId},
    server::store::{Conn, UnixMillis, record, sql, task_lists::TaskSummaryRow, usage},
};

record! {
    pub struct OccurrenceRow in "occurrences" {
        schedule_id: TaskId,
        scheduled_for: UnixMillis,
        task_id: Option<TaskId>,
        skipped: Option<String>,
    }
}

pub async fn exists(conn: &mut Conn, schedule: TaskId, scheduled_for: UnixMillis) -> Result<bool> {
    sql!(OccurrenceRow, "WHERE schedule_id = $1 AND scheduled_for = $2", schedule, scheduled_for).exists(conn).await
}

/// Returns the number of the last task that `schedule` created, if that task is still open.
pub async fn find_open_task_number(conn: &mut Conn, schedule: TaskId) -> Result<Option<i64>> {
    sql!(
        "SELECT number FROM tasks WHERE completed_at IS NULL AND id = (
             SELECT task_id FROM occurrences WHERE schedule_id = $1 AND task_id IS NOT NULL ORDER BY scheduled_for DESC LIMIT 1)",
        schedule
    )
    .fetch_optional(conn)
    .await
}

/// Returns the last task that `schedule` created, of those that are completed and have a deliverable.
pub async fn find_last_completed_task(conn: &mut Conn, schedule: TaskId) -> Result<Option<TaskId>> {
    sql!(
        "SELECT task_id FROM occurrences JOIN tasks ON tasks.id = task_id
         WHERE occurrences.schedule_id = $1 AND status = 'completed' AND deliverables <> '[]'
         ORDER BY occurrences.scheduled_for DESC LIMIT 1",
        schedule
    )
    .fetch_optional(conn)
    .await
}

/// Returns the time zone of the template `schedule`, which only a cron schedule has.
pub async fn find_time_zone(conn: &mut Conn, schedule: TaskId) -> Result<Option<String>> {
    let query = sql!("SELECT schedule FROM tasks WHERE id = $1 AND schedule IS NOT NULL", schedule);
    Ok(query.fetch_optional::<Schedule>(conn).await?.and_then(|schedule| schedule.time_zone))
}

/// Returns a page of the occurrences of `schedule` with their tasks and costs, newest first.
pub async fn list_page(conn: &mut Conn, schedule: TaskId, window: Pagination) -> Result<Page<Occurrence>> {
    let rows: Page<OccurrenceRow> =
        sql!(OccurrenceRow, "WHERE schedule_id = $1", schedule).fetch_page(conn, "scheduled_for DESC", window).await?;
    let newest = rows.data.first().map(|row| row.scheduled_for);
    let oldest = rows.data.last().map(|row| row.scheduled_for);
    let tasks: Vec<TaskSummaryRow> = sql!(
        TaskSummaryRow,
        "WHERE id IN (SELECT task_id FROM occurrences WHERE schedule_id = $1 AND scheduled_for BETWEEN $2 AND $3)",
        schedule,
        oldest,
        newest
    )
    .fetch_all(conn)
    .await?;
    let mut costs = usage::format_task_costs(conn, &Vec::from_iter(tasks.iter().map(|task| task.id))).await?;
    let mut tasks: HashMap<_, _> = tasks.into_iter().map(|task| (task.id, task)).collect();
    Ok(rows.map(|row| Occurrence {
        scheduled_for: row.scheduled_for.into(),
        task: row.task_id.and_then(|id| tasks.remove(&id)).map(Into::into),
        cost: row.task_id.and_then(|id| costs.remove(&id)),
        skipped: row.skipped,
    }))
}
