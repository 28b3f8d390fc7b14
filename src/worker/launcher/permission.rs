//! Implements Claude Code's `--permission-prompt-tool` with the board's approvals.

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    model::{ApprovalMode, ApprovalOutcome, Claim, Result, ToolDescription},
    worker::Run,
};

pub const TOOL_NAME: &str = "permission_prompt";

pub fn describe_tool() -> ToolDescription {
    ToolDescription {
        name: TOOL_NAME.into(),
        description: "Answers Claude Code's permission prompts. Do not call it yourself.".into(),
        roles: Vec::new(),
        input_schema: json!({
            "type": "object",
            "properties": { "tool_name": { "type": "string" }, "input": { "type": "object" }, "tool_use_id": { "type": "string" } },
            "required": ["tool_name", "input"],
        }),
    }
}

/// The approval decisions that this run resumed with. Each is used once.
pub struct Permissions(Mutex<Vec<ApprovalOutcome>>);

impl Permissions {
    pub fn from_claim(claim: &Claim) -> Self {
        // A call whose permission was delivered before may have run, so approval is requested again.
        let first_delivery = claim.resume.as_ref().filter(|resume| !resume.redelivered);
        Self(Mutex::new(first_delivery.and_then(|resume| resume.approvals.clone()).unwrap_or_default()))
    }

    /// Answers `prompt` from an unused decision, or else requests approval.
    ///
    /// The result is a string that contains JSON, the only form that Claude Code accepts.
    pub async fn decide(&self, run: &Run, prompt: &Value) -> Result<Value> {
        let name = prompt["tool_name"].as_str().unwrap_or_default();
        let input = &prompt["input"];
        let decision = match self.take_decision(name, input) {
            Some(decision) => Some(decision),
            None => {
                let description = input["description"]
                    .as_str()
                    .map_or_else(|| format!("Claude Code wants to use {name}."), String::from);
                let request =
                    json!({ "description": description, "tools": [{ "tool_name": name, "arguments": input }] });
                run.request_approval(request).await?
            }
        };
        let response = match decision {
            None => {
                json!({ "behavior": "deny", "interrupt": true, "message": "A person has been asked. You will be started again with the decision." })
            }
            Some(ApprovalOutcome { mode: ApprovalMode::Deny, decided_by, reason, .. }) => {
                json!({ "behavior": "deny", "message": format!("Denied by {decided_by}. {}", reason.unwrap_or_default()) })
            }
            Some(allowed) => json!({ "behavior": "allow", "updatedInput": allowed.arguments }),
        };
        Ok(response.to_string().into())
    }

    /// Removes and returns the decision for a call of `name` with `input`.
    ///
    /// `description` is ignored, because a model seldom repeats it exactly. The call runs with the approved arguments.
    fn take_decision(&self, name: &str, input: &Value) -> Option<ApprovalOutcome> {
        let strip_description = |arguments: &Value| {
            let mut fields = arguments.as_object().cloned().unwrap_or_default();
            fields.remove("description");
            fields
        };
        let mut unused = self.0.lock();
        let index = unused.iter().position(|decision| {
            decision.tool_name == name && strip_description(&decision.arguments) == strip_description(input)
        })?;
        Some(unused.remove(index))
    }
}
