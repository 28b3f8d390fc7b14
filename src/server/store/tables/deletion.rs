//! Permanent deletion. Foreign keys cascade to most rows, and these statements handle the rest.

use std::time::Duration;

use crate::{
    model::{ProjectId, Result, TaskId, TaskRef},
    server::store::{Conn, Sql, UnixMillis, sql},
};

const IDEMPOTENCY_RETENTION: Duration = Duration::from_hours(7 * 24);
const DELIVERY_RETENTION: Duration = Duration::from_hours(30 * 24);
/// The `LIKE` pattern of a serialized claim that has an input.
const CLAIM_WITH_INPUTS: &str = r#"%"inputs":[{"task_key"%"#;

/// Deletes `task`, erases its cached responses, and detaches the tasks that it scheduled or is an input of.
pub async fn delete_task(conn: &mut Conn, task: TaskRef) -> Result<()> {
    let TaskRef { project_id, task_id } = task;
    // Read before the deletion, which cascades to these links.
    let dependent_ids: Vec<TaskId> =
        sql!("SELECT task_id FROM task_inputs WHERE input_task_id = $1 ORDER BY task_id", task_id)
            .fetch_all(conn)
            .await?;
    let family_id: TaskId = sql!(
        "DELETE FROM tasks WHERE id = $1 AND project_id = $2 AND number > 0 RETURNING family_id",
        task_id,
        project_id
    )
    .fetch_one(conn, "task")
    .await?;
    for statement in [
        sql!("UPDATE receipts SET reply = NULL WHERE task_id = $1", task_id),
        sql!(
            "UPDATE tasks SET schedule_id = NULL, version = version + 1 WHERE project_id = $1 AND schedule_id = $2",
            project_id,
            task_id
        ),
        sql!(
            "DELETE FROM task_families WHERE id = $2 AND NOT EXISTS (SELECT id FROM tasks WHERE project_id = $1 AND family_id = $2)",
            project_id,
            family_id
        ),
    ] {
        statement.execute(conn).await?;
    }
    for dependent_id in dependent_ids {
        sql!("UPDATE tasks SET version = version + 1 WHERE id = $1", dependent_id).execute(conn).await?;
        // A cached claim holds the deleted task's summary.
        sql!("UPDATE receipts SET reply = NULL WHERE task_id = $1 AND reply LIKE $2", dependent_id, CLAIM_WITH_INPUTS)
            .execute(conn)
            .await?;
    }
    Ok(())
}

/// Deletes `project`, and erases the cached responses that reference it or its tasks.
pub async fn delete_project(conn: &mut Conn, project: ProjectId) -> Result<()> {
    for statement in [
        sql!(
            "UPDATE receipts SET reply = NULL WHERE task_id IN (SELECT id FROM tasks WHERE project_id = $1) OR reply LIKE $2",
            project,
            format!("%\"{project}\"%")
        ),
        sql!("DELETE FROM task_families WHERE id IN (SELECT family_id FROM tasks WHERE project_id = $1)", project),
        sql!("DELETE FROM projects WHERE id = $1", project),
    ] {
        statement.execute(conn).await?;
    }
    Ok(())
}

/// Deletes up to 1,000 expired rows from each table, so that writers are not blocked for long. Returns the row count.
pub async fn delete_expired_batch(conn: &mut Conn) -> Result<u64> {
    let now = UnixMillis::now();
    let mut deleted_count = 0;
    for (table, key, condition, cutoff) in [
        ("credentials", "id", "expires_at < $1", now),
        ("invites", "id", "expires_at < $1", now),
        ("file_links", "hash", "expires_at < $1", now),
        ("receipts", "owner, key", "created_at < $1", UnixMillis::ago(IDEMPOTENCY_RETENTION)),
        ("deliveries", "id", "due_at IS NULL AND created_at < $1", UnixMillis::ago(DELIVERY_RETENTION)),
    ] {
        let text =
            format!("DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {condition} LIMIT 1000");
        deleted_count += Sql::new(text, &[&cutoff]).for_update_skip_locked(conn).push(")").execute(conn).await?;
    }
    Ok(deleted_count)
}
