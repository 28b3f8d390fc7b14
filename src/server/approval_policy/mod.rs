//! Evaluates an agent's approval rules and a thread's grants for a tool call.

mod grant_scope;
mod rules;
mod shell_line;

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use self::grant_scope::CommandContext;
pub use self::{
    grant_scope::GrantScope,
    rules::{apply_rules, validate_rules},
};
use crate::{
    model::{ApprovalAction, CompactJson, ExecutorKind, McpServerId, Result, TaskId, ThreadId},
    server::store::{
        Conn,
        agents::AgentRow,
        grants::{self, GrantRow},
    },
};

/// The name of the argument that holds a shell line.
const COMMAND_ARGUMENT: &str = "command";

/// What would execute the call. An agent's own tool is distinct from a server tool of the same name.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolExecutor {
    Server,
    Agent,
    McpServer(McpServerId),
}

impl ToolExecutor {
    pub fn kind(self) -> ExecutorKind {
        match self {
            Self::Server => ExecutorKind::Server,
            Self::Agent => ExecutorKind::Agent,
            Self::McpServer(_) => ExecutorKind::McpServer,
        }
    }

    pub fn mcp_server_id(self) -> Option<McpServerId> {
        if let Self::McpServer(id) = self { Some(id) } else { None }
    }

    /// Returns the action for a call that no rule matches.
    pub fn default_action(self) -> ApprovalAction {
        if self == Self::Server { ApprovalAction::Allow } else { ApprovalAction::Review }
    }
}

/// A call, as the policy sees it.
pub struct ToolCall<'a> {
    pub name: &'a str,
    pub executor: ToolExecutor,
    pub json: &'a CompactJson,
    /// `json`, as parsed by [`parse_top_level`].
    arguments: Value,
    /// `true` if `arguments` may lack some, as for an upload. A rule that restricts a missing one then applies.
    has_unknown_arguments: bool,
}

impl<'a> ToolCall<'a> {
    pub fn new(name: &'a str, executor: ToolExecutor, json: &'a CompactJson) -> Self {
        Self { name, executor, json, arguments: parse_top_level(json), has_unknown_arguments: false }
    }

    /// Returns the call of the server tool `name` that another operation is equivalent to.
    pub fn equivalent(name: &'a str, known_arguments: &'a CompactJson) -> Self {
        Self { has_unknown_arguments: true, ..Self::new(name, ToolExecutor::Server, known_arguments) }
    }
}

/// Parses the fields of the object `json`. A nested array or object becomes an array that holds its JSON text.
///
/// Parsing those too would take many times the memory of their text.
fn parse_top_level(json: &CompactJson) -> Value {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json.as_text()).unwrap_or_default();
    let parse_field = |text: &str| {
        let scalar = if text.starts_with(['[', '{']) { None } else { serde_json::from_str(text).ok() };
        scalar.unwrap_or_else(|| Value::from([text]))
    };
    fields.into_iter().map(|(name, value)| (name, parse_field(value.get()))).collect()
}

/// The outcome of [`evaluate_policy`]. Each text names the deciding rules or grants, for the task's history.
pub enum PolicyDecision {
    /// Has no text if no rule matched.
    Allowed(Option<String>),
    /// The rules ask for a review, and grants cover the call.
    Granted(String),
    Review,
    Denied(String),
}

impl PolicyDecision {
    /// Returns a phrase such as `denied by rule 1 (^send$)`, or `None` if no rule or grant decided the call.
    pub fn describe(&self) -> Option<String> {
        match self {
            Self::Allowed(Some(basis)) | Self::Granted(basis) => Some(format!("allowed by {basis}")),
            Self::Denied(basis) => Some(format!("denied by {basis}")),
            Self::Allowed(None) | Self::Review => None,
        }
    }
}

/// Decides `call` from `agent`'s rules and the grants of `thread` for `task`, and updates the last use of those grants.
pub async fn evaluate_policy(
    conn: &mut Conn,
    agent: &AgentRow,
    thread: ThreadId,
    task: TaskId,
    call: &ToolCall<'_>,
) -> Result<PolicyDecision> {
    let decision = apply_rules(&agent.approval_rules, call)?;
    let basis = rules::describe_rules(&agent.approval_rules, &decision.rule_indices);
    match decision.action {
        ApprovalAction::Allow => return Ok(PolicyDecision::Allowed(Some(basis).filter(|basis| !basis.is_empty()))),
        ApprovalAction::Deny => return Ok(PolicyDecision::Denied(basis)),
        ApprovalAction::Review => {}
    }

    let mut candidates = grants::list_for_call(conn, thread, task, call.name, call.executor.kind()).await?;
    candidates.retain(|grant| grant.mcp_server_id == call.executor.mcp_server_id());
    let Some(covering) = find_covering_grants(&candidates, call, &decision) else { return Ok(PolicyDecision::Review) };
    let mut descriptions = Vec::new();
    for grant in covering {
        grants::record_use(conn, grant).await?;
        let scope = grant.scope.as_deref().unwrap_or("every call");
        descriptions.push(format!("the grant of {} ({scope})", grant.granted_by));
    }
    Ok(PolicyDecision::Granted(descriptions.join(" and ")))
}

/// Returns one of `grants` that covers all of `call`, or else one for each command that needs a review.
fn find_covering_grants<'g>(
    grants: &'g [GrantRow],
    call: &ToolCall<'_>,
    decision: &rules::RuleDecision,
) -> Option<Vec<&'g GrantRow>> {
    if grants.is_empty() {
        return None;
    }
    let find_grant = |scope: GrantScope| grants.iter().find(|grant| grant.scope_key == scope.key);
    let context = CommandContext::new(&call.arguments);
    let line = call.arguments.get(COMMAND_ARGUMENT).and_then(Value::as_str);
    let whole_call_grant = find_grant(GrantScope::for_tool())
        .filter(|_| !decision.may_hide_denial)
        .or_else(|| find_grant(GrantScope::for_exact_call(call.json, &call.arguments)))
        .or_else(|| find_grant(GrantScope::for_line(&context, line?)));
    if let Some(grant) = whole_call_grant {
        return Some(vec![grant]);
    }
    let commands = decision.commands_to_review.iter();
    let mut covering: Vec<_> =
        commands.map(|command| find_grant(GrantScope::for_command(&context, command))).collect::<Option<_>>()?;
    covering.sort_by_key(|grant| grant.id);
    covering.dedup_by_key(|grant| grant.id);
    Some(covering).filter(|covering| !covering.is_empty())
}

/// Returns the message for an agent. It does not quote the rule, which would help to evade it.
pub fn format_denial(tool_name: &str) -> String {
    format!("This agent's approval policy denies `{tool_name}` for this call.")
}
