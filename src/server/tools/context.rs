//! The context in which a tool runs: applies the approval policy, executes the call and records it.

use serde_json::{Value, json};

use super::{
    ParsedToolCall, TaskAccess, Tool, ToolDefinition,
    messages::{LogMessage, Reply},
    tasks::Heartbeat,
};
use crate::{
    model::{
        AgentRole, ApprovalAction, ApprovalOutcome, AssignmentId, CompactJson, ErrorCode, MemberRole, MessageKind,
        PendingApproval, RequestId, Result, RunEnd, ThreadId, Timestamp, ToolRequest, format_task_key,
    },
    server::{
        approval_policy::{self, GrantScope, PolicyDecision, ToolCall, ToolExecutor},
        store::{
            UnixMillis, agents::AgentRow, assignments::AssignmentRow, members, new_id, requests::RequestBody, tasks,
        },
        task_transaction::{MessageAuthor, TaskTransaction},
    },
};

/// An agent and the assignment that it has claimed, inside a task transaction.
pub struct ToolContext<'t> {
    pub transaction: TaskTransaction<'t>,
    pub agent: AgentRow,
    pub assignment_id: AssignmentId,
    pub thread_id: ThreadId,
    pub role: AgentRole,
    pub lease_expires_at: Option<Timestamp>,
}

impl<'t> ToolContext<'t> {
    pub fn new(transaction: TaskTransaction<'t>, assignment: &AssignmentRow, agent: AgentRow) -> Self {
        Self {
            transaction,
            agent,
            assignment_id: assignment.id,
            thread_id: assignment.thread_id,
            role: assignment.role,
            lease_expires_at: None,
        }
    }

    pub fn to_message_author(&self) -> MessageAuthor {
        MessageAuthor {
            thread_id: self.thread_id,
            assignment_id: Some(self.assignment_id),
            name: self.agent.name.clone(),
        }
    }

    /// Runs `call` if the approval policy allows it, rejects it if denied, and otherwise suspends for approval.
    pub async fn run_with_policy(
        &mut self,
        tool: &ToolDefinition,
        arguments: &Value,
        call: ParsedToolCall,
    ) -> Result<Value> {
        let decision = if tool.uses_approval_policy {
            self.decide_call(&ToolCall::new(tool.name, ToolExecutor::Server, &arguments.into())).await?
        } else {
            PolicyDecision::Allowed(None)
        };
        match decision {
            PolicyDecision::Allowed(_) | PolicyDecision::Granted(_) => self.run_tool(tool, arguments, call).await,
            PolicyDecision::Denied(_) => {
                Err(ErrorCode::ToolDenied.with_message(approval_policy::format_denial(tool.name)))
            }
            PolicyDecision::Review => {
                if self.role != AgentRole::Conversation || call.task_number.is_none() {
                    call.call.validate(self).await?;
                }
                let request = build_tool_request(tool.name.into(), tool.describe().description, arguments.into());
                self.request_call_approval(request, ToolExecutor::Server, None).await
            }
        }
    }

    /// Runs a call without evaluating the approval policy, and records it in the thread's history.
    pub async fn run_tool(
        &mut self,
        tool: &ToolDefinition,
        arguments: &Value,
        parsed: ParsedToolCall,
    ) -> Result<Value> {
        let result = match parsed.task_number {
            Some(number) if self.role == AgentRole::Conversation => {
                self.run_on_other_task(tool, number, parsed).await?
            }
            Some(number) if number != self.transaction.task().number => {
                return Err(ErrorCode::Forbidden.with_message("A run can reach only its own task."));
            }
            _ => parsed.call.run(self).await?,
        };
        if tool.name != Reply::NAME {
            self.record_call(tool.name, arguments, Ok(&result)).await?;
        }
        if self.role == AgentRole::Conversation && tool.ends_turn && tool.name != Reply::NAME {
            let [key, status, summary] = [&arguments["task_key"], &result["task_status"], &arguments["result_summary"]]
                .map(|value| value.as_str().unwrap_or_default().trim());
            self.send_chat_reply(&format!(
                "I marked {} as {}. {summary}",
                key.to_uppercase(),
                status.replace('_', " ")
            ))
            .await?;
        }
        Ok(result)
    }

    /// Rejects `call` if it would do to `path` what the policy does not allow `equivalent_tool` to do.
    ///
    /// If `equivalent_tool` needs a review, `call` must need one too, so that a person has seen it.
    pub(super) async fn require_not_denied(
        &mut self,
        call: &ToolCall<'_>,
        equivalent_tool: &str,
        path: &str,
    ) -> Result<()> {
        let tool_name = call.name;
        let is_reviewed =
            approval_policy::apply_rules(&self.agent.approval_rules, call)?.action == ApprovalAction::Review;
        match self.evaluate_policy(&ToolCall::equivalent(equivalent_tool, &json!({ "path": path }).into())).await? {
            PolicyDecision::Allowed(_) | PolicyDecision::Granted(_) => Ok(()),
            PolicyDecision::Review if is_reviewed => Ok(()),
            _ => Err(ErrorCode::ToolDenied.with_message(format!(
                "This agent's approval policy restricts `{equivalent_tool}`, so `{tool_name}` cannot do the same without it."
            ))),
        }
    }

    /// Runs a chat's call on one of the project's tasks.
    async fn run_on_other_task(&mut self, tool: &ToolDefinition, number: i64, parsed: ParsedToolCall) -> Result<Value> {
        let config = self.transaction.config;
        let project = self.transaction.task().project_id;
        let id = tasks::get_id_by_number(self.transaction.conn(), project, number).await?;
        let staged = self.transaction.staged.clone();
        let mut transaction = TaskTransaction::begin(config, self.transaction.tx(), id).await?;
        transaction.staged = staged;
        if tool.task_access == TaskAccess::Write && transaction.task().status.is_terminal() {
            let reason = format!("{} has already ended as {}.", format_task_key(number), transaction.task().status);
            return Err(ErrorCode::TaskClosed.with_message(reason));
        }
        let Self { assignment_id, thread_id, role, .. } = *self;
        let mut other_context = ToolContext {
            transaction,
            agent: self.agent.clone(),
            assignment_id,
            thread_id,
            role,
            lease_expires_at: None,
        };
        let result = parsed.call.run(&mut other_context).await?;
        other_context.transaction.save().await?;
        Ok(result)
    }

    /// Appends `text` as the agent's message and ends the chat turn.
    pub(super) async fn send_chat_reply(&mut self, text: &str) -> Result<()> {
        self.transaction.append_message(&self.to_message_author(), MessageKind::Assistant, text, Value::Null).await?;
        self.transaction.end_chat_turn(self.assignment_id).await
    }

    /// Appends a call to the thread's history, unless it is `heartbeat` or `log_message`.
    pub async fn record_call(&mut self, name: &str, arguments: &Value, outcome: Result<&Value, &str>) -> Result<()> {
        if [Heartbeat::NAME, LogMessage::NAME].contains(&name) {
            return Ok(());
        }
        self.transaction.append_tool_call(&self.to_message_author(), name, arguments, outcome).await
    }

    /// Evaluates the approval policy for `call`, and records the decision if a rule or a grant made it.
    pub async fn decide_call(&mut self, call: &ToolCall<'_>) -> Result<PolicyDecision> {
        let decision = self.evaluate_policy(call).await?;
        if let Some(description) = decision.describe() {
            self.transaction.record_automatic_decision(&self.agent.name, call.name, call.json, &description).await?;
        }
        Ok(decision)
    }

    /// Records the rule that denied a call of the server tool `name`, whose own transaction was rolled back.
    pub async fn record_denial(&mut self, name: &str, arguments: &Value) -> Result<()> {
        let arguments = arguments.into();
        let call = ToolCall::new(name, ToolExecutor::Server, &arguments);
        if approval_policy::apply_rules(&self.agent.approval_rules, &call)?.action == ApprovalAction::Deny {
            self.decide_call(&call).await?;
        }
        Ok(())
    }

    /// Evaluates the approval policy for `call`. In a chat, fails if the sender has lost the `Member` role.
    pub async fn evaluate_policy(&mut self, call: &ToolCall<'_>) -> Result<PolicyDecision> {
        let project = self.transaction.task().project_id;
        let sender = self.transaction.task().created_by_actor_id;
        if let Some(sender) = sender.filter(|_| self.role == AgentRole::Conversation)
            && members::find_role(self.transaction.conn(), project, sender).await? < Some(MemberRole::Member)
        {
            return Err(
                ErrorCode::Forbidden.with_message("The sender of this message may no longer act in the project.")
            );
        }
        let task = self.transaction.task().id;
        approval_policy::evaluate_policy(self.transaction.conn(), &self.agent, self.thread_id, task, call).await
    }

    /// Suspends the assignment for approval of `call`, which the server runs once it is allowed.
    pub async fn request_call_approval(
        &mut self,
        call: ToolRequest,
        executor: ToolExecutor,
        schema: Option<Value>,
    ) -> Result<Value> {
        let description = format!("{} wants to call {}.", self.agent.name, call.tool_name);
        let result = self.suspend_for_approval(description, vec![call.clone()], Vec::new(), executor, schema).await?;
        self.record_call(&call.tool_name, &call.arguments, Ok(&result)).await?;
        Ok(result)
    }

    /// Suspends the assignment for approval of `tools`. `settled` holds the calls that policy or a grant decided.
    pub(super) async fn suspend_for_approval(
        &mut self,
        description: String,
        mut tools: Vec<ToolRequest>,
        settled: Vec<ApprovalOutcome>,
        executor: ToolExecutor,
        input_schema: Option<Value>,
    ) -> Result<Value> {
        for tool in &mut tools {
            tool.grant_scope = GrantScope::for_decision(&tool.arguments, None)?.description;
        }
        let id = new_id();
        let pending = PendingApproval {
            request_message_id: id,
            description,
            tools,
            asked_at: UnixMillis::now().into(),
            asked_by_thread_id: self.thread_id,
            asked_by_agent_name: self.agent.name.clone(),
        };
        self.transaction
            .suspend_assignment(
                self.assignment_id,
                RequestBody::Approval {
                    pending,
                    settled,
                    runs_here: executor == ToolExecutor::Server,
                    input_schema,
                    mcp_server_id: executor.mcp_server_id(),
                },
            )
            .await?;
        Ok(json!({ "run": RunEnd::Suspended, "request_message_id": id }))
    }

    /// Returns the result of a call that ended the turn.
    pub(super) async fn build_ended_result(&mut self) -> Result<Value> {
        self.transaction.recompute_status().await?;
        Ok(json!({ "run": RunEnd::Ended, "task_status": self.transaction.task().status }))
    }
}

/// Builds a call for an approval request. Its generated id sorts in creation order.
pub fn build_tool_request(tool_name: String, tool_description: String, arguments: CompactJson) -> ToolRequest {
    ToolRequest {
        tool_id: new_id::<RequestId>().to_string(),
        tool_name,
        tool_description,
        arguments,
        omitted_bytes: None,
        grant_scope: None,
    }
}
