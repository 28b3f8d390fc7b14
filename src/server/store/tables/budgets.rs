//! Queries on `budgets`.

use crate::{
    model::{ActorId, NumericId, ProjectId, Result},
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct BudgetRow in "budgets" {
        project_id: ProjectId,
        monthly_micros: u64,
        /// The end of the month, while its cost is at or above the warning threshold.
        warned_until: Option<UnixMillis>,
        /// The end of the month, while its cost is at or above the budget. Nothing in the project can then be claimed.
        reached_until: Option<UnixMillis>,
    }
}

pub async fn find(conn: &mut Conn, project: ProjectId) -> Result<Option<BudgetRow>> {
    sql!(BudgetRow, "WHERE project_id = $1", project).fetch_optional(conn).await
}

/// Returns the budget of `project`, if it has one, and locks its row until the transaction ends.
pub async fn lock(conn: &mut Conn, project: ProjectId) -> Result<Option<BudgetRow>> {
    sql!(BudgetRow, "WHERE project_id = $1", project).for_update(conn).fetch_optional(conn).await
}

pub async fn list_all(conn: &mut Conn) -> Result<Vec<BudgetRow>> {
    sql!(BudgetRow, "ORDER BY project_id").fetch_all(conn).await
}

/// Lists the budgets that are at or above the warning threshold.
pub async fn list_warned(conn: &mut Conn) -> Result<Vec<BudgetRow>> {
    sql!(BudgetRow, "WHERE warned_until IS NOT NULL").fetch_all(conn).await
}

pub async fn is_reached(conn: &mut Conn, project: ProjectId) -> Result<bool> {
    sql!("SELECT project_id FROM budgets WHERE project_id = $1 AND reached_until IS NOT NULL", project)
        .exists(conn)
        .await
}

pub async fn set(conn: &mut Conn, project: ProjectId, monthly_micros: u64) -> Result<()> {
    sql!(
        "INSERT INTO budgets (project_id, monthly_micros) VALUES ($1, $2) ON CONFLICT (project_id) DO UPDATE SET monthly_micros = $2",
        project,
        monthly_micros
    )
    .execute(conn)
    .await?;
    Ok(())
}

pub async fn delete(conn: &mut Conn, project: ProjectId) -> Result<()> {
    sql!("DELETE FROM budgets WHERE project_id = $1", project).execute(conn).await?;
    Ok(())
}

/// Lists who is notified about the budget of `project`: its owners, and the members who take all its notifications.
pub async fn list_recipients(conn: &mut Conn, project: ProjectId) -> Result<Vec<ActorId>> {
    sql!(
        "SELECT actor_id FROM members WHERE project_id = $1 AND (role = 'owner' OR role = 'member' AND notify = 'all')",
        project
    )
    .fetch_all(conn)
    .await
}

/// Marks the notifications about the budget of `project` as read, and returns their recipients.
pub async fn mark_notifications_read(conn: &mut Conn, project: ProjectId) -> Result<Vec<ActorId>> {
    sql!(
        "UPDATE notifications SET is_read = 1 WHERE task_id IS NULL AND wait_id = $1 AND is_read = 0 RETURNING actor_id",
        project.raw()
    )
    .fetch_all(conn)
    .await
}
