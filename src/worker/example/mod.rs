//! A scripted example agent. It uses no model: it measures the words of whatever a task has attached.
//!
//! It is stateless between claims. Its plan and its draft are stored in the task's workspace.

mod analysis;
mod coordinator;
mod lane;
mod plan;
mod report;

use std::time::Duration;

use serde_json::json;

use super::{Client, Run, client::RETRY_DELAY};
use crate::model::{AgentRole, ErrorCode, Result};

pub const NAME: &str = "Scripted example";
pub const LANE_TAG: &str = "text-analysis";
const CHAT_REPLY: &str = "I am a scripted example, not a model, so I cannot talk. Create a task with text files attached, and \
                          I report on their words. To chat, give this project's coordinator an agent with a model.";

/// Claims and runs assignments until the client's key is revoked.
///
/// `step_delay` precedes each step, so that a person can follow the progress.
pub async fn run_agent(client: Client, step_delay: Duration) {
    loop {
        match client.claim(None).await {
            Ok(Some(run)) => {
                tokio::spawn(take_turn(run, step_delay));
            }
            Ok(None) => {}
            Err(error) if error.code == ErrorCode::Unauthenticated => return,
            Err(_) => tokio::time::sleep(RETRY_DELAY).await,
        }
    }
}

async fn take_turn(run: Run, step_delay: Duration) -> Result<()> {
    let result = match (&run.claim.task, run.claim.role) {
        (None, _) => return run.call_tool("reply", json!({ "text": CHAT_REPLY })).await,
        (Some(task), AgentRole::Coordinator) => coordinator::take_turn(&run, task, step_delay).await,
        (Some(task), _) => lane::take_turn(&run, task, step_delay).await,
    };
    match result {
        // A 409 means that the run has ended, and the server has queued any next assignment.
        Err(error) if error.is_client_error() && !error.code.is_run_over() => {
            abort_as_blocked(&run, &error.message).await
        }
        other => other,
    }
}

/// Ends the turn with the outcome `blocked`.
async fn abort_as_blocked(run: &Run, reason: &str) -> Result<()> {
    run.call_tool("abort_task", json!({ "outcome": "blocked", "reason": reason })).await
}

async fn write_file(run: &Run, path: &str, content: &str) -> Result<()> {
    run.call_tool("write_file", json!({ "path": path, "content": content })).await
}

/// Reads the JSON file at `path`. Returns `None` if it is missing or malformed.
async fn load_json<T: serde::de::DeserializeOwned>(run: &Run, path: &str) -> Result<Option<T>> {
    match run.download(path).await {
        Err(error) if error.code == ErrorCode::NotFound => Ok(None),
        bytes => Ok(serde_json::from_slice(&bytes?).ok()),
    }
}

async fn save_json(run: &Run, path: &str, value: &impl serde::Serialize) -> Result<()> {
    write_file(run, path, &format!("{:#}\n", json!(value))).await
}
