//! Queries on `agents`, their presence, and the projects that allow them.

use crate::{
    model::{Agent, AgentId, ApprovalRule, JsonObject, ProjectId, Result, TaskId},
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct AgentRow in "agents" {
        id: AgentId,
        name: String,
        description: Option<String>,
        system_prompt: Option<String>,
        model: Option<String>,
        token_budget: u32,
        context_tokens: Option<u32>,
        configuration: JsonObject,
        approval_rules: Vec<ApprovalRule>,
        max_iterations: u32,
        lease_seconds: Option<u32>,
        last_seen_at: Option<UnixMillis>,
        failure: Option<String>,
        /// `true` from when users are notified that its tasks are waiting until it works again.
        is_absence_announced: bool,
        created_at: UnixMillis,
        updated_at: UnixMillis,
    }
}

impl From<AgentRow> for Agent {
    fn from(row: AgentRow) -> Self {
        Self {
            id: row.id,
            name: row.name,
            description: row.description,
            system_prompt: row.system_prompt,
            model: row.model,
            token_budget: row.token_budget,
            context_tokens: row.context_tokens,
            configuration: row.configuration,
            tool_approval_rules: row.approval_rules,
            max_iterations: row.max_iterations,
            lease_seconds: row.lease_seconds,
            last_seen_at: row.last_seen_at.map(Into::into),
            failure: row.failure,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
        }
    }
}

pub async fn get(conn: &mut Conn, id: AgentId) -> Result<AgentRow> {
    sql!(AgentRow, "WHERE id = $1", id).fetch_one(conn, "agent").await
}

/// Returns the agent `id`, and locks its row until the transaction ends.
pub async fn lock(conn: &mut Conn, id: AgentId) -> Result<AgentRow> {
    sql!(AgentRow, "WHERE id = $1", id).for_update(conn).fetch_one(conn, "agent").await
}

pub async fn list_all(conn: &mut Conn) -> Result<Vec<AgentRow>> {
    sql!(AgentRow, "ORDER BY id").fetch_all(conn).await
}

pub async fn delete(conn: &mut Conn, id: AgentId) -> Result<()> {
    sql!("DELETE FROM agents WHERE id = $1", id).execute(conn).await?;
    Ok(())
}

/// Sets `last_seen_at` to now.
pub async fn mark_seen(conn: &mut Conn, id: AgentId) -> Result<()> {
    sql!("UPDATE agents SET last_seen_at = $2 WHERE id = $1", id, UnixMillis::now()).execute(conn).await?;
    Ok(())
}

pub async fn set_failure(conn: &mut Conn, id: AgentId, failure: Option<String>) -> Result<()> {
    sql!("UPDATE agents SET failure = $2 WHERE id = $1", id, failure).execute(conn).await?;
    Ok(())
}

/// Sets `is_absence_announced`, and returns `true` if it had the other value.
pub async fn set_absence_announced(conn: &mut Conn, id: AgentId, is_announced: bool) -> Result<bool> {
    let update = sql!(
        "UPDATE agents SET is_absence_announced = $2 WHERE id = $1 AND is_absence_announced <> $2",
        id,
        is_announced
    );
    Ok(update.execute(conn).await? == 1)
}

record! {
    /// The connection state of an agent. Every field is `None` for a thread without an agent.
    pub struct PresenceRow in "agents" {
        name: Option<String>,
        model: Option<String>,
        last_seen_at: Option<UnixMillis>,
        failure: Option<String>,
    }
}

/// Returns the presence of the agent that the next assignment of `task` waits for.
pub async fn find_awaited_by_task(conn: &mut Conn, task: TaskId) -> Result<Option<PresenceRow>> {
    sql!(
        "SELECT agents.name, model, last_seen_at, failure FROM assignments LEFT JOIN agents ON agents.id = assignments.agent_id
         WHERE task_id = $1 AND completed_at IS NULL AND status <> 'pending' ORDER BY assignments.id LIMIT 1",
        task
    )
    .fetch_optional(conn)
    .await
}

record! {
    /// The tasks of one project that wait for one absent agent, or for a thread that has none.
    pub struct StalledQueueRow in "assignments" {
        agent_id: Option<AgentId>,
        agent_name: Option<String>,
        last_seen_at: Option<UnixMillis>,
        is_failing: bool,
        project_id: ProjectId,
        task_count: u32,
    }
}

/// Lists the queues that have had a task since `cutoff`, and whose agent is failing or has not been seen since.
///
/// An agent that holds a run is busy, not absent. The rows of one agent are adjacent.
pub async fn list_stalled_queues(conn: &mut Conn, cutoff: UnixMillis) -> Result<Vec<StalledQueueRow>> {
    sql!(
        "SELECT agent_id, agents.name, last_seen_at, CAST(CASE WHEN failure IS NULL THEN 0 ELSE 1 END AS BIGINT), project_id,
             COUNT(DISTINCT task_id)
         FROM assignments LEFT JOIN agents ON agents.id = agent_id
         WHERE status = 'available' AND role <> 'conversation' AND model IS NULL AND (failure IS NOT NULL
             OR COALESCE(last_seen_at, 0) <= $1 AND COALESCE(agent_id, 0) NOT IN (SELECT agent_id FROM runs WHERE ended IS NULL))
         GROUP BY agent_id, agents.name, last_seen_at, failure, project_id HAVING MIN(assignments.created_at) <= $1
         ORDER BY COALESCE(agent_id, 0), project_id",
        cutoff
    )
    .fetch_all(conn)
    .await
}

/// Lists the agents that have a model and an available assignment.
pub async fn list_runnable(conn: &mut Conn) -> Result<Vec<AgentId>> {
    sql!(
        "SELECT id FROM agents WHERE model IS NOT NULL
         AND EXISTS (SELECT id FROM assignments WHERE status = 'available' AND agent_id = agents.id)"
    )
    .fetch_all(conn)
    .await
}

pub async fn is_allowed(conn: &mut Conn, project: ProjectId, agent: AgentId) -> Result<bool> {
    sql!("SELECT agent_id FROM project_agents WHERE project_id = $1 AND agent_id = $2", project, agent)
        .exists(conn)
        .await
}

pub async fn allow_in_project(conn: &mut Conn, project: ProjectId, agent: AgentId) -> Result<()> {
    sql!("INSERT INTO project_agents (project_id, agent_id) VALUES ($1, $2) ON CONFLICT DO NOTHING", project, agent)
        .execute(conn)
        .await?;
    Ok(())
}

/// Removes `agent` from the allowed agents of `project`, and from that project's threads.
pub async fn remove_from_project(conn: &mut Conn, project: ProjectId, agent: AgentId) -> Result<()> {
    sql!("DELETE FROM project_agents WHERE project_id = $1 AND agent_id = $2", project, agent).execute(conn).await?;
    sql!("UPDATE threads SET agent_id = NULL WHERE project_id = $1 AND agent_id = $2", project, agent)
        .execute(conn)
        .await?;
    Ok(())
}

pub async fn list_allowed(conn: &mut Conn, project: ProjectId) -> Result<Vec<AgentRow>> {
    sql!(AgentRow, "WHERE id IN (SELECT agent_id FROM project_agents WHERE project_id = $1) ORDER BY id", project)
        .fetch_all(conn)
        .await
}
