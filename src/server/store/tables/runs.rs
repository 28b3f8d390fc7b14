//! Queries on `runs` and their leases.

use crate::{
    model::{AgentId, AssignmentId, ErrorCode, Result, RunId, TaskId},
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    /// One claim of an assignment.
    pub struct RunRow in "runs" {
        id: RunId,
        task_id: TaskId,
        assignment_id: AssignmentId,
        agent_id: AgentId,
        lease_millis: i64,
        lease_expires_at: UnixMillis,
        /// The number of model calls or, for an agent with a key, of tool calls other than heartbeats.
        calls: u32,
        /// The error code for further calls, or `None` while the run is active.
        ended: Option<ErrorCode>,
    }
}

impl RunRow {
    pub fn renew_lease(&mut self) {
        self.lease_expires_at = UnixMillis(UnixMillis::now().0 + self.lease_millis);
    }
}

pub async fn get(conn: &mut Conn, id: RunId, agent: AgentId) -> Result<RunRow> {
    sql!(RunRow, "WHERE id = $1 AND agent_id = $2", id, agent).fetch_one(conn, "run").await
}

/// Ends the run `id`. Later calls on it fail with `reason`.
pub async fn mark_ended(conn: &mut Conn, id: RunId, reason: ErrorCode) -> Result<()> {
    sql!("UPDATE runs SET ended = $2 WHERE id = $1", id, reason).execute(conn).await?;
    Ok(())
}

pub async fn list_expired(conn: &mut Conn) -> Result<Vec<RunRow>> {
    sql!(RunRow, "WHERE ended IS NULL AND lease_expires_at <= $1 ORDER BY lease_expires_at", UnixMillis::now())
        .fetch_all(conn)
        .await
}

/// Renews the lease of every active run. It skips locked rows, which another transaction is renewing or ending.
pub async fn renew_all_leases(conn: &mut Conn) -> Result<()> {
    sql!(
        "UPDATE runs SET lease_expires_at = $1 + lease_millis WHERE id IN (SELECT id FROM runs WHERE ended IS NULL",
        UnixMillis::now()
    )
    .for_update_skip_locked(conn)
    .push(")")
    .execute(conn)
    .await?;
    Ok(())
}

/// Shortens each active lease that expires more than its full duration from now.
pub async fn cap_leases(conn: &mut Conn) -> Result<()> {
    sql!(
        "UPDATE runs SET lease_expires_at = $1 + lease_millis WHERE ended IS NULL AND lease_expires_at > $1 + lease_millis",
        UnixMillis::now()
    )
    .execute(conn)
    .await?;
    Ok(())
}
