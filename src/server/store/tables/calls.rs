//! Queries on `calls`: the tool calls of models that the server runs.

use crate::{
    model::{AssignmentId, CallId, MessageId, Result, string_enum},
    server::store::{Conn, messages, record, sql},
};

string_enum! {
    pub enum CallState {
        Queued = "queued",
        /// It waits for a user's answer or approval.
        Asked = "asked",
        /// A user has approved the call to an external server.
        Allowed = "allowed",
        /// It may have reached an external server.
        Sent = "sent",
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

record! {
    /// A tool call that a model requested.
    pub struct CallRow in "calls" {
        id: CallId,
        message_id: MessageId,
        assignment_id: AssignmentId,
        state: CallState,
        name: String,
        /// A JSON string if the model produced invalid JSON.
        arguments: serde_json::Value,
        /// The text returned to the model. `None` while the call is open.
        result: Option<String>,
    }
}

/// Lists the calls of `assignment` that have no result.
pub async fn list_open(conn: &mut Conn, assignment: AssignmentId) -> Result<Vec<CallRow>> {
    sql!(CallRow, "WHERE assignment_id = $1 AND result IS NULL ORDER BY id", assignment).fetch_all(conn).await
}

/// Lists the calls of the messages from `first_message` on, in the same task and thread.
pub async fn list_since(conn: &mut Conn, first_message: &messages::MessageRow) -> Result<Vec<CallRow>> {
    sql!(
        CallRow,
        "WHERE message_id IN (SELECT id FROM messages WHERE task_id = $1 AND thread_id = $2 AND id >= $3) ORDER BY id",
        first_message.task_id,
        first_message.thread_id,
        first_message.id
    )
    .fetch_all(conn)
    .await
}

/// Moves the approved calls that have no result from the assignment `from` to the assignment `to`.
pub async fn transfer_allowed(conn: &mut Conn, from: AssignmentId, to: AssignmentId) -> Result<()> {
    sql!(
        "UPDATE calls SET assignment_id = $2 WHERE assignment_id = $1 AND result IS NULL AND state = 'allowed'",
        from,
        to
    )
    .execute(conn)
    .await?;
    Ok(())
}
