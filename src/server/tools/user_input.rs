//! The tools that suspend a run until a person responds.

use serde_json::{Value, json};

use super::{Tool, ToolContext, context::build_tool_request};
use crate::{
    model::{
        ApprovalMode, CompactJson, JsonObject, PendingQuestion, Question, Result, RunEnd, Validator, limits,
        request_types, text, validate_questions,
    },
    server::{
        approval_policy::{self, PolicyDecision, ToolCall, ToolExecutor},
        store::{UnixMillis, new_id, requests::RequestBody},
    },
};

request_types! {
    /// Asks a person up to 50 questions and ends this run. The answers come in `resume` on a later claim.
    pub struct AskUser {
        questions: Vec<Question>,
        /// Why you are asking.
        context: Option<String>,
    }

    /// Asks permission for tools that you run yourself. Where policy and grants decide every call, the decisions return
    /// at once; otherwise this run ends, and they come in `resume` on a later claim.
    pub struct RequestApproval {
        /// What the calls are for.
        description: String,
        tools: Vec<ProposedCall>,
    }

    pub struct ProposedCall {
        tool_name: String,
        tool_description: Option<String>,
        #[schemars(with = "Option<JsonObject>")]
        arguments: Option<CompactJson>,
    }
}

impl Tool for AskUser {
    const NAME: &str = "ask_user";

    async fn validate(self, _: &mut ToolContext<'_>) -> Result<()> {
        let mut validator = Validator::default();
        validate_questions(&self.questions, &mut validator);
        validator.finish()
    }

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let mut validator = Validator::default();
        validate_questions(&self.questions, &mut validator);
        let id = new_id();
        let question = PendingQuestion {
            id,
            questions: self.questions,
            context: validator.validate_optional_text("context", self.context.as_deref()),
            asked_at: UnixMillis::now().into(),
            asked_by_thread_id: context.thread_id,
            asked_by_agent_name: context.agent.name.clone(),
        };
        context
            .transaction
            .suspend_assignment(context.assignment_id, RequestBody::Question(validator.into_result(question)?))
            .await?;
        Ok(json!({ "run": RunEnd::Suspended, "pending_question_id": id }))
    }
}

impl Tool for RequestApproval {
    const NAME: &str = "request_approval";
    const USES_APPROVAL_POLICY: bool = false;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let mut validator = Validator::default();
        let description = validator.validate_required_text("description", &self.description);
        validator.require(!self.tools.is_empty(), "tools", "needs at least one call");
        let mut requests = Vec::new();
        if validator.validate_max("tools", self.tools.len(), limits::MAX_TOOLS_PER_APPROVAL, "tools") {
            for (index, call) in self.tools.into_iter().enumerate() {
                let name_field = format!("tools[{index}].tool_name");
                let name = validator.validate_line(&name_field, &call.tool_name, limits::MAX_NAME_CHARS);
                validator.require(
                    !name.contains(text::is_invisible),
                    &name_field,
                    "must not contain invisible characters",
                );
                let tool_description = validator.validate_text(
                    &format!("tools[{index}].tool_description"),
                    &call.tool_description.unwrap_or_default(),
                );
                let arguments = call.arguments.unwrap_or_else(|| json!({}).into());
                let field = format!("tools[{index}].arguments");
                validator.require(arguments.as_text().starts_with('{'), &field, "must be a JSON object");
                requests.push(build_tool_request(name, tool_description, arguments));
            }
        }

        let mut needing_review = Vec::new();
        let mut settled = Vec::new();
        for request in validator.into_result(requests)? {
            match context
                .decide_call(&ToolCall::new(&request.tool_name, ToolExecutor::Agent, &request.arguments))
                .await?
            {
                PolicyDecision::Allowed(_) => settled.push(request.to_outcome(ApprovalMode::AllowOnce, None, "policy")),
                PolicyDecision::Granted(_) => {
                    settled.push(request.to_outcome(ApprovalMode::AllowAlways, None, "grant"))
                }
                PolicyDecision::Denied(_) => settled.push(request.to_outcome(
                    ApprovalMode::Deny,
                    Some(approval_policy::format_denial(&request.tool_name)),
                    "policy",
                )),
                PolicyDecision::Review => needing_review.push(request),
            }
        }
        if needing_review.is_empty() {
            return Ok(json!({ "approvals": settled }));
        }
        context.suspend_for_approval(description, needing_review, settled, ToolExecutor::Agent, None).await
    }
}
