//! Queries on `requests`: the questions and approvals that wait for a user.

use crate::{
    model::{
        ApprovalOutcome, AssignmentId, McpServerId, PendingApproval, PendingQuestion, ProjectId, RequestId, Result,
        TaskId,
    },
    server::store::{Conn, UnixMillis, record, sql},
};

/// The content of a request, stored as JSON.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestBody {
    Question(PendingQuestion),
    Approval {
        pending: PendingApproval,
        /// The outcomes of calls in the same batch that a policy or a grant decided.
        settled: Vec<ApprovalOutcome>,
        /// `true` for a built-in tool, which the server runs once it is approved.
        runs_here: bool,
        /// For an external server's tool, the schema that edited arguments must match.
        input_schema: Option<serde_json::Value>,
        /// The MCP server that would run the call. Format 1 did not store it.
        mcp_server_id: Option<McpServerId>,
    },
}

record! {
    pub struct RequestRow in "requests" {
        id: RequestId,
        task_id: TaskId,
        assignment_id: AssignmentId,
        is_question: bool,
        /// When users were last notified of it.
        announced_at: UnixMillis,
        closed_at: Option<UnixMillis>,
        /// `None` while the request is open, or if it was withdrawn.
        decided_by: Option<String>,
        body: RequestBody,
    }
}

pub async fn find(conn: &mut Conn, task: TaskId, id: RequestId) -> Result<Option<RequestRow>> {
    sql!(RequestRow, "WHERE task_id = $1 AND id = $2", task, id).fetch_optional(conn).await
}

pub async fn find_last_question(conn: &mut Conn, task: TaskId) -> Result<Option<RequestRow>> {
    sql!(RequestRow, "WHERE task_id = $1 AND is_question = 1 ORDER BY id DESC LIMIT 1", task).fetch_optional(conn).await
}

pub async fn list_open(conn: &mut Conn, task: TaskId) -> Result<Vec<RequestBody>> {
    sql!("SELECT body FROM requests WHERE task_id = $1 AND closed_at IS NULL ORDER BY id", task).fetch_all(conn).await
}

/// Closes the open requests of `assignment` without a decision, and returns their ids.
pub async fn withdraw(conn: &mut Conn, task: TaskId, assignment: AssignmentId) -> Result<Vec<RequestId>> {
    sql!(
        "UPDATE requests SET closed_at = $3 WHERE task_id = $1 AND assignment_id = $2 AND closed_at IS NULL RETURNING id",
        task,
        assignment,
        UnixMillis::now()
    )
    .fetch_all(conn)
    .await
}

/// Lists up to 200 open requests whose project's reminder interval has elapsed at `now`.
pub async fn list_due_for_reminder(conn: &mut Conn, now: UnixMillis) -> Result<Vec<(TaskId, RequestId)>> {
    sql!(
        "SELECT task_id, requests.id FROM requests JOIN tasks ON tasks.id = task_id JOIN projects ON projects.id = project_id
         WHERE closed_at IS NULL AND remind_after_minutes > 0 AND announced_at + remind_after_minutes * 60000 <= $1 LIMIT 200",
        now
    )
    .fetch_all(conn)
    .await
}

/// Returns the project, the id and the number of the task that has the request `id`.
pub async fn get_task_ids(conn: &mut Conn, id: RequestId) -> Result<(ProjectId, TaskId, i64)> {
    sql!("SELECT project_id, task_id, number FROM requests JOIN tasks ON tasks.id = task_id WHERE requests.id = $1", id)
        .fetch_one(conn, "request")
        .await
}
