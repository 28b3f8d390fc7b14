//! Stores the result of a model's tool call in the transaction that produces it.

use serde_json::Value;

use super::{MessageAuthor, TaskTransaction};
use crate::{
    agent_prompt,
    model::{AssignmentId, Result},
    server::store::{
        Record,
        assignments::AssignmentRow,
        calls::{self, CallRow, CallState},
    },
};

/// The limit on a stored result. A model reads a long one in pages.
const MAX_RESULT_BYTES: usize = 2 * 1024 * 1024;
/// The result of an external call that was sent but got no response.
pub const UNKNOWN_OUTCOME: &str = "This call was sent, but its outcome is unknown: it may or may not have taken effect. \
                                   It was not sent again. Check before you repeat it.";

impl TaskTransaction<'_> {
    /// Stores `outcome` as the result of `call`. A call that suspended the run has no result until a person responds.
    pub async fn store_call_result(&mut self, call: &mut CallRow, outcome: Result<&Value, &str>) -> Result<()> {
        let (state, result) = match outcome {
            Ok(_) if self.get_assignment(call.assignment_id).is_ok_and(|assignment| assignment.status.is_waiting()) => {
                (CallState::Asked, None)
            }
            Ok(Value::String(text)) => (CallState::Succeeded, Some(text.clone())),
            Ok(result) => (CallState::Succeeded, Some(result.to_string())),
            Err(error) => (CallState::Failed, Some(format!("Error: {error}"))),
        };
        call.state = state;
        call.result =
            result.map(|result| agent_prompt::truncate_bytes(&result.replace('\0', "\u{fffd}"), MAX_RESULT_BYTES));
        call.update(self.conn()).await
    }

    /// Returns the call of `assignment` that is waiting for a person, if any.
    pub async fn find_suspended_call(&mut self, assignment: AssignmentId) -> Result<Option<CallRow>> {
        Ok(calls::list_open(self.conn(), assignment).await?.into_iter().find(|call| call.state == CallState::Asked))
    }

    /// Stores an error result for each call that is still open when `assignment` closes.
    pub(super) async fn abandon_calls(&mut self, assignment: &AssignmentRow) -> Result<()> {
        for mut call in calls::list_open(self.conn(), assignment.id).await? {
            let reason = match call.state {
                CallState::Sent => {
                    let author = MessageAuthor::from_assignment(
                        assignment,
                        assignment.agent_name.as_deref().unwrap_or_default(),
                    );
                    self.append_tool_call(&author, &call.name, &call.arguments, Err(UNKNOWN_OUTCOME)).await?;
                    UNKNOWN_OUTCOME
                }
                CallState::Asked => "This request was withdrawn before anyone replied, and nothing was run.",
                _ => "This call was not run, because the turn ended first.",
            };
            self.store_call_result(&mut call, Err(reason)).await?;
        }
        Ok(())
    }
}
