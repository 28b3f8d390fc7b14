//! Fixtures, mock servers and JSON helpers shared by the tests.

mod app;
mod client;
pub mod guard_fixture;
mod mock_model;
mod mock_server;
mod project;
mod socket;

pub use app::*;
pub use client::*;
pub use mock_model::*;
pub use mock_server::*;
pub use project::*;
pub use serde_json::{Value, json};
pub use socket::*;

/// A `result_summary` that meets the minimum length.
pub const SUMMARY: &str = "Reconciled December and listed the four unmatched invoices.";

/// Returns the string field `id` of `object`.
pub fn get_id(object: &Value) -> String {
    as_str(&object["id"]).into()
}

/// Returns `value` as a string, or panics.
#[track_caller]
pub fn as_str(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// Returns `list` as an array, or panics.
#[track_caller]
pub fn as_array(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not an array"))
}

/// Returns an array of the `field` value of each object in `list`.
pub fn pluck(list: &Value, field: &str) -> Value {
    as_array(list).iter().map(|row| row[field].clone()).collect()
}

/// Builds `ask_user` arguments with one question, whose id is `q`.
pub fn build_question(answer_kind: Value) -> Value {
    json!({ "questions": [{ "id": "q", "text": "Which one?", "answer_kind": answer_kind }] })
}

pub fn build_yes_no_question() -> Value {
    build_question(json!({ "kind": "yes_no" }))
}

/// Builds `request_approval` arguments with one call per name. Its arguments are `{"n": 1}`, `{"n": 2}` and so on.
pub fn build_approval_request(tool_names: &[&str]) -> Value {
    let tools: Vec<_> =
        tool_names.iter().zip(1..).map(|(name, n)| json!({ "tool_name": name, "arguments": { "n": n } })).collect();
    json!({ "description": "Ready to act.", "tools": tools })
}

/// Builds `update_project_task` arguments that set `status`, without artifacts.
pub fn build_status_update(status: &str) -> Value {
    json!({ "status": status, "result_summary": SUMMARY })
}

/// Builds `update_project_task` arguments that complete the task with the artifact `result.md`.
pub fn build_completion() -> Value {
    json!({ "status": "completed", "result_summary": SUMMARY, "artifacts": [{ "path": "/task/result.md" }] })
}
