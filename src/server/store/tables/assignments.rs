//! Queries on `assignments`, which also serves as the agents' work queue.

use crate::{
    model::{
        AgentId, AgentRole, Assignment, AssignmentId, AssignmentStatus, Outcome, Page, Pagination, ProjectId, Result,
        ResultPayload, Resume, RunId, TaskId, ThreadId, WakeReason,
    },
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct AssignmentRow in "assignments" {
        id: AssignmentId,
        task_id: TaskId,
        project_id: ProjectId,
        thread_id: ThreadId,
        /// Copied from the thread, as `priority` is from the task, so that one index serves claims.
        agent_id: Option<AgentId>,
        role: AgentRole,
        status: AssignmentStatus,
        /// Assignments of the same stage run in parallel.
        stage: u32,
        priority: i32,
        reason: WakeReason,
        run_id: Option<RunId>,
        lost_leases: u32,
        /// Why it cannot be claimed, although it is `Available`.
        pause_reason: Option<String>,
        /// When a pause at a provider's usage limit ends. `None` in a pause at the project's budget.
        retry_at: Option<UnixMillis>,
        /// When its provider first rejected a call at a usage limit, until a call succeeds.
        usage_limited_since: Option<UnixMillis>,
        claimed_at: Option<UnixMillis>,
        started_at: Option<UnixMillis>,
        completed_at: Option<UnixMillis>,
        created_at: UnixMillis,
        updated_at: UnixMillis,
        thread_title: String,
        agent_name: Option<String>,
        outcome: Option<Outcome>,
        instructions: Option<String>,
        resume: Option<Resume>,
        summary: Option<String>,
        payload: ResultPayload,
    }
}

impl AssignmentRow {
    /// Sets `agent_id` and ends any pause. If the agent changes, clears `resume` when it holds approvals.
    ///
    /// Approvals apply only to the tools of the original agent. Answers are kept.
    pub fn reassign(&mut self, agent: Option<AgentId>) {
        self.resume.take_if(|resume| resume.approvals.is_some() && self.agent_id != agent);
        self.agent_id = agent;
        self.clear_pause();
    }

    /// Returns it to the queue, from which it cannot be claimed until [`Self::clear_pause`].
    pub fn pause(&mut self, reason: String, retry_at: Option<UnixMillis>) {
        self.status = AssignmentStatus::Available;
        self.pause_reason = Some(reason);
        self.retry_at = retry_at;
    }

    pub fn clear_pause(&mut self) {
        self.pause_reason = None;
        self.retry_at = None;
    }
}

impl From<AssignmentRow> for Assignment {
    fn from(row: AssignmentRow) -> Self {
        Self {
            id: row.id,
            board_item_id: (row.role != AgentRole::Conversation).then_some(row.task_id),
            thread_id: row.thread_id,
            thread_title: row.thread_title,
            agent_name: row.agent_name,
            assignment_role: row.role,
            status: row.status,
            instructions: row.instructions,
            result_status: row.outcome,
            result_summary: row.summary,
            result_payload: row.payload,
            claimed_at: row.claimed_at.map(Into::into),
            started_at: row.started_at.map(Into::into),
            completed_at: row.completed_at.map(Into::into),
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
        }
    }
}

pub async fn list_open(conn: &mut Conn, task: TaskId) -> Result<Vec<AssignmentRow>> {
    sql!(AssignmentRow, "WHERE task_id = $1 AND completed_at IS NULL ORDER BY id", task).fetch_all(conn).await
}

/// Lists the last `limit` assignments of `task`, oldest first.
pub async fn list_latest(conn: &mut Conn, task: TaskId, limit: u32) -> Result<Vec<AssignmentRow>> {
    sql!(AssignmentRow, "WHERE task_id = $1 ORDER BY id DESC LIMIT $2", task, limit).fetch_all_reversed(conn).await
}

/// Lists the last `limit` executor and reviewer assignments of `task` that have an outcome, oldest first.
pub async fn list_latest_handoffs(conn: &mut Conn, task: TaskId, limit: u32) -> Result<Vec<AssignmentRow>> {
    sql!(
        AssignmentRow,
        "WHERE task_id = $1 AND role IN ('executor', 'reviewer') AND outcome IS NOT NULL ORDER BY id DESC LIMIT $2",
        task,
        limit
    )
    .fetch_all_reversed(conn)
    .await
}

pub async fn list_page(conn: &mut Conn, task: TaskId, window: Pagination) -> Result<Page<AssignmentRow>> {
    sql!(AssignmentRow, "WHERE task_id = $1", task).fetch_page(conn, "id", window).await
}

pub async fn list_page_by_thread(conn: &mut Conn, thread: ThreadId, window: Pagination) -> Result<Page<AssignmentRow>> {
    sql!(AssignmentRow, "WHERE thread_id = $1", thread).fetch_page(conn, "id", window).await
}

/// Returns the head of the queue of `agent`, by priority and then task age. `project` and `task_number` filter it.
///
/// It skips paused assignments, and the projects that have reached their budget.
pub async fn find_next_available(
    conn: &mut Conn,
    agent: AgentId,
    project: Option<ProjectId>,
    task_number: Option<i64>,
) -> Result<Option<(AssignmentId, TaskId)>> {
    sql!(
        "SELECT id, task_id FROM assignments WHERE status = 'available' AND agent_id = $1 AND ($2 IS NULL OR project_id = $2)
         AND ($3 IS NULL OR task_id IN (SELECT tasks.id FROM project_agents JOIN tasks USING (project_id)
                                        WHERE project_agents.agent_id = $1 AND number = $3))
         AND EXISTS (SELECT 1 FROM projects WHERE projects.id = assignments.project_id AND archived_at IS NULL)
         AND pause_reason IS NULL
         AND NOT EXISTS (SELECT 1 FROM budgets WHERE budgets.project_id = assignments.project_id AND reached_until IS NOT NULL)
         ORDER BY priority DESC, task_id, id LIMIT 1",
        agent,
        project,
        task_number
    )
    .fetch_optional(conn)
    .await
}

/// Lists the tasks with an open assignment whose lane was archived or whose thread's agent changed.
pub async fn list_tasks_to_reassign(conn: &mut Conn) -> Result<Vec<TaskId>> {
    sql!(
        "SELECT DISTINCT task_id FROM assignments JOIN threads ON threads.id = thread_id WHERE completed_at IS NULL
         AND (threads.archived_at IS NOT NULL OR threads.agent_id IS DISTINCT FROM assignments.agent_id)"
    )
    .fetch_all(conn)
    .await
}

/// Lists the available assignments of `project` that are not paused, each with its task.
pub async fn list_unpaused(conn: &mut Conn, project: ProjectId) -> Result<Vec<(TaskId, AssignmentId)>> {
    sql!(
        "SELECT task_id, id FROM assignments WHERE status = 'available' AND project_id = $1 AND pause_reason IS NULL",
        project
    )
    .fetch_all(conn)
    .await
}

/// Lists the paused assignments that may continue at `now`, each with its task and `retry_at`.
///
/// A pause at a usage limit also ends when the agent is edited, because it may have another model.
pub async fn list_resumable(
    conn: &mut Conn,
    now: UnixMillis,
) -> Result<Vec<(TaskId, AssignmentId, Option<UnixMillis>)>> {
    sql!(
        "SELECT task_id, id, retry_at FROM assignments WHERE pause_reason IS NOT NULL AND CASE WHEN retry_at IS NULL
             THEN project_id NOT IN (SELECT project_id FROM budgets WHERE reached_until IS NOT NULL)
             ELSE retry_at <= $1 OR (SELECT agents.updated_at FROM agents WHERE agents.id = agent_id) BETWEEN updated_at AND $1 END",
        now
    )
    .fetch_all(conn)
    .await
}

/// Returns `true` if an open assignment of `agent` in `project` waits for a provider's usage limit.
pub async fn is_any_usage_limited(conn: &mut Conn, project: ProjectId, agent: Option<AgentId>) -> Result<bool> {
    sql!(
        "SELECT id FROM assignments
         WHERE completed_at IS NULL AND project_id = $1 AND agent_id = $2 AND usage_limited_since IS NOT NULL LIMIT 1",
        project,
        agent
    )
    .exists(conn)
    .await
}

/// The priority of an assignment that was released with a failure, so that its agent tries the others first.
pub const DEMOTED_PRIORITY: i32 = i32::MIN;

/// Resets each demoted assignment of `agent` to its task's priority.
pub async fn restore_priorities(conn: &mut Conn, agent: AgentId) -> Result<()> {
    sql!(
        "UPDATE assignments SET priority = (SELECT priority FROM tasks WHERE tasks.id = task_id) WHERE id IN (
             SELECT id FROM assignments WHERE status = 'available' AND agent_id = $1 AND priority = $2",
        agent,
        DEMOTED_PRIORITY
    )
    .for_update_skip_locked(conn)
    .push(")")
    .execute(conn)
    .await?;
    Ok(())
}

pub async fn find(conn: &mut Conn, task: TaskId, id: AssignmentId) -> Result<Option<AssignmentRow>> {
    sql!(AssignmentRow, "WHERE task_id = $1 AND id = $2", task, id).fetch_optional(conn).await
}

/// Lists each project that has paused assignments, with their task count and one of their reasons.
pub async fn list_paused_by_project(conn: &mut Conn) -> Result<Vec<(ProjectId, u32, String)>> {
    sql!(
        "SELECT project_id, COUNT(DISTINCT task_id), MIN(pause_reason) FROM assignments
         WHERE pause_reason IS NOT NULL AND status = 'available' GROUP BY project_id ORDER BY project_id"
    )
    .fetch_all(conn)
    .await
}
