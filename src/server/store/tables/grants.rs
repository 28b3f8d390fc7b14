//! Queries on `tool_grants`: standing approvals of a tool on a thread.

use std::time::Duration;

use crate::{
    model::{
        ExecutorKind, Grant, GrantDuration, GrantId, GrantMatch, McpServerId, Page, Pagination, ProjectId, Result,
        TaskId, ThreadId,
    },
    server::store::{Conn, UnixMillis, record, sql},
};

/// Tasks share a grant's row, so it is not locked for every call.
const LAST_USE_RESOLUTION: Duration = Duration::from_mins(1);

record! {
    pub struct GrantRow in "tool_grants" {
        id: GrantId,
        project_id: ProjectId,
        thread_id: ThreadId,
        tool_name: String,
        executor: ExecutorKind,
        /// The server that provides the tool. Deleting it deletes the grant.
        mcp_server_id: Option<McpServerId>,
        granted_by: String,
        created_at: UnixMillis,
        match_kind: GrantMatch,
        scope_key: String,
        scope: Option<String>,
        task_id: Option<TaskId>,
        last_used_at: Option<UnixMillis>,
    }
}

impl From<GrantRow> for Grant {
    fn from(row: GrantRow) -> Self {
        Self {
            id: row.id,
            thread_id: row.thread_id,
            tool_name: row.tool_name,
            executor: row.executor,
            match_kind: row.match_kind,
            scope: row.scope,
            duration: if row.task_id.is_some() { GrantDuration::Task } else { GrantDuration::Thread },
            task_id: row.task_id,
            granted_by: row.granted_by,
            created_at: row.created_at.into(),
            last_used_at: row.last_used_at.map(Into::into),
        }
    }
}

/// Lists the grants of `thread` that could cover a call of `tool_name` on `task`.
pub async fn list_for_call(
    conn: &mut Conn,
    thread: ThreadId,
    task: TaskId,
    tool_name: &str,
    executor: ExecutorKind,
) -> Result<Vec<GrantRow>> {
    sql!(
        GrantRow,
        "WHERE thread_id = $1 AND tool_name = $2 AND executor = $3 AND (task_id IS NULL OR task_id = $4)",
        thread,
        tool_name,
        executor,
        task
    )
    .fetch_all(conn)
    .await
}

/// Sets the last use of `grant` to now, unless it is within `LAST_USE_RESOLUTION` of now.
pub async fn record_use(conn: &mut Conn, grant: &GrantRow) -> Result<()> {
    let now = UnixMillis::now();
    if grant.last_used_at.is_none_or(|last_used_at| last_used_at + LAST_USE_RESOLUTION < now) {
        sql!("UPDATE tool_grants SET last_used_at = $1 WHERE id = $2", now, grant.id).execute(conn).await?;
    }
    Ok(())
}

pub async fn list_page(conn: &mut Conn, project: ProjectId, window: Pagination) -> Result<Page<GrantRow>> {
    sql!(GrantRow, "WHERE project_id = $1", project).fetch_page(conn, "id", window).await
}

pub async fn delete(conn: &mut Conn, project: ProjectId, id: GrantId) -> Result<bool> {
    Ok(sql!("DELETE FROM tool_grants WHERE project_id = $1 AND id = $2", project, id).execute(conn).await? == 1)
}

pub async fn delete_by_thread(conn: &mut Conn, thread: ThreadId) -> Result<()> {
    sql!("DELETE FROM tool_grants WHERE thread_id = $1", thread).execute(conn).await?;
    Ok(())
}

pub async fn delete_for_threads_without_agent(conn: &mut Conn) -> Result<()> {
    sql!("DELETE FROM tool_grants WHERE thread_id IN (SELECT id FROM threads WHERE agent_id IS NULL)")
        .execute(conn)
        .await?;
    Ok(())
}
