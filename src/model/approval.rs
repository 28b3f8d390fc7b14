//! Tool call approvals: requests, decisions, rules and grants.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    CompactJson, Error, GrantId, RequestId, Result, TaskId, ThreadId, Timestamp, Validator, limits, request_types,
    response_types, string_enum, text,
};

string_enum! {
    /// Who runs a tool: the Taskwatch server, the agent itself, or one of the agent's MCP servers.
    pub enum ExecutorKind {
        Server = "server",
        Agent = "agent",
        McpServer = "mcp_server",
    }
}

string_enum! {
    /// The decision on a call.
    pub enum ApprovalMode {
        AllowOnce = "allow_once",
        /// Also stores a grant, which allows similar calls on the asking thread.
        AllowAlways = "allow_always",
        Deny = "deny",
    }
}

string_enum! {
    pub enum ApprovalAction {
        Allow = "allow",
        Review = "review",
        Deny = "deny",
    }
}

string_enum! {
    /// Which calls of a tool a grant covers: those with the same `command`, those with the same arguments, or all.
    pub enum GrantMatch {
        Command = "command",
        Exact = "exact",
        Tool = "tool",
    }
}

string_enum! {
    /// Whether a grant covers one task, or the thread's later tasks too.
    pub enum GrantDuration {
        Task = "task",
        Thread = "thread",
    }
}

response_types! {
    /// Tool calls that wait for a person's decision.
    pub struct PendingApproval {
        /// Identifies the approval.
        pub request_message_id: RequestId,
        /// What they are for, as plain text.
        pub description: String,
        /// In the order asked.
        pub tools: Vec<ToolRequest>,
        /// When it was asked.
        pub asked_at: Timestamp,
        /// The thread that waits for the reply.
        pub asked_by_thread_id: ThreadId,
        /// The agent's name at the time.
        pub asked_by_agent_name: String,
    }

    /// One call that waits for a decision.
    pub struct ToolRequest {
        /// Distinguishes calls that share a name.
        pub tool_id: String,
        /// The tool's name, as the agent gave it.
        pub tool_name: String,
        /// What the tool does; it may be empty.
        pub tool_description: String,
        /// Exactly what an approval covers.
        pub arguments: CompactJson,
        /// Set only by the hooks, for large arguments: `arguments` is then a string with the start of their JSON text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "ssr", schemars(skip))]
        pub omitted_bytes: Option<u64>,
        /// For a call with a `command`, what a default grant would cover. It ends with `…` if any arguments may follow.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub grant_scope: Option<String>,
    }

    /// The decision on one call, as the agent receives it.
    pub struct ApprovalOutcome {
        pub tool_id: String,
        pub tool_name: String,
        pub mode: ApprovalMode,
        /// The arguments that the decision covers: as asked, or as the person edited them.
        pub arguments: CompactJson,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reason: Option<String>,
        /// A person's name, `policy` or `grant`.
        pub decided_by: String,
        /// What one of the board's own tools returned, once allowed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub result: Option<Value>,
        /// Why one of the board's own tools failed, once allowed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<Error>,
    }

    /// A stored "allow always" decision.
    pub struct Grant {
        pub id: GrantId,
        pub thread_id: ThreadId,
        pub tool_name: String,
        /// Who runs the tool. The grant does not cover another executor's tool of the same name.
        pub executor: ExecutorKind,
        #[serde(rename = "match")]
        pub match_kind: GrantMatch,
        /// The command or the arguments that it covers. Absent if it covers the whole tool.
        pub scope: Option<String>,
        pub duration: GrantDuration,
        /// Set if `duration` is `task`.
        pub task_id: Option<TaskId>,
        pub granted_by: String,
        pub created_at: Timestamp,
        /// When it last allowed a call, to within a minute.
        pub last_used_at: Option<Timestamp>,
    }
}

request_types! {
    /// The decisions on one approval.
    pub struct ApprovalSubmission {
        /// Identifies the approval.
        pub request_message_id: RequestId,
        /// A call that is left out is denied.
        pub approvals: Vec<ApprovalDecision>,
    }

    /// The decision on one call.
    pub struct ApprovalDecision {
        /// The tool's name, as the agent gave it.
        pub tool_name: String,
        /// Required when two calls share a name.
        pub tool_id: Option<String>,
        /// Allow once, allow always or deny.
        pub mode: ApprovalMode,
        /// Passed on to the agent.
        pub reason: Option<String>,
        /// Replaces the arguments that were asked for.
        pub arguments: Option<Value>,
        /// The scope of an `allow_always`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub grant: Option<GrantOptions>,
    }

    /// The scope of a grant.
    #[derive(Copy, Default)]
    pub struct GrantOptions {
        /// By default `command` for a call with a `command` argument, and otherwise `tool`.
        #[serde(rename = "match")]
        pub match_kind: Option<GrantMatch>,
        /// By default `thread`.
        pub duration: Option<GrantDuration>,
    }

    /// The first rule whose regular expressions all match a call decides.
    pub struct ApprovalRule {
        /// Matched against the tool's name.
        pub pattern: String,
        /// Matched against the arguments of these names. `command` is matched against each command of its shell line.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub arguments: BTreeMap<String, String>,
        pub action: ApprovalAction,
    }
}

/// Arguments with more values are shown without indentation, which adds up to 130 bytes to each.
const MAX_INDENTED_VALUES: usize = 1000;

/// Formats `arguments` for review by a person: untruncated, and with invisible characters escaped.
pub fn format_arguments(arguments: &CompactJson) -> String {
    let is_indented = arguments.count_values() <= MAX_INDENTED_VALUES;
    text::escape_invisible(&if is_indented { format!("{arguments:#}") } else { arguments.to_string() })
}

impl ToolRequest {
    /// Returns the outcome of deciding this call with `mode`, with its original arguments.
    pub(crate) fn to_outcome(&self, mode: ApprovalMode, reason: Option<String>, decided_by: &str) -> ApprovalOutcome {
        ApprovalOutcome {
            tool_id: self.tool_id.clone(),
            tool_name: self.tool_name.clone(),
            mode,
            arguments: self.arguments.clone(),
            reason,
            decided_by: decided_by.into(),
            result: None,
            error: None,
        }
    }
}

impl ApprovalSubmission {
    /// Matches the decisions to `tools`, and returns one outcome for each, in order. An undecided call is denied.
    pub fn validate(&self, tools: &[ToolRequest], decided_by: &str) -> Result<Vec<ApprovalOutcome>> {
        let mut validator = Validator::default();
        if !validator.validate_max("approvals", self.approvals.len(), limits::MAX_TOOLS_PER_APPROVAL, "decisions") {
            return validator.into_result(Vec::new());
        }
        let mut outcomes = vec![None; tools.len()];
        for (index, decision) in self.approvals.iter().enumerate() {
            let field = format!("approvals[{index}]");
            let name = text::truncate_chars(&decision.tool_name, limits::MAX_NAME_CHARS);
            let mut matching = tools.iter().zip(&mut outcomes).filter(|(tool, _)| decision.is_for(tool));
            match (matching.next(), matching.next()) {
                (None, _) => validator.add_error(&field, format!("names a call to `{name}` that was not asked for")),
                (Some(_), Some(_)) => {
                    validator.add_error(&field, format!("needs a tool_id, because several calls are named `{name}`"))
                }
                (Some((_, Some(_))), None) => validator.add_error(&field, format!("decides `{name}` a second time")),
                (Some((tool, outcome)), None) => {
                    *outcome = Some(decision.apply(tool, decided_by, &field, &mut validator))
                }
            }
        }
        let deny_undecided = |tool: &ToolRequest| {
            tool.to_outcome(ApprovalMode::Deny, Some("Left out of the decision.".into()), decided_by)
        };
        let outcomes =
            tools.iter().zip(outcomes).map(|(tool, outcome)| outcome.unwrap_or_else(|| deny_undecided(tool)));
        validator.into_result(outcomes.collect())
    }
}

impl ApprovalDecision {
    /// Returns `true` if this decision names `tool`.
    pub(crate) fn is_for(&self, tool: &ToolRequest) -> bool {
        tool.tool_name == self.tool_name && self.tool_id.as_ref().is_none_or(|id| *id == tool.tool_id)
    }

    /// Returns the outcome for `tool`. Edited arguments replace the original ones unless the call is denied.
    fn apply(&self, tool: &ToolRequest, decided_by: &str, field: &str, validator: &mut Validator) -> ApprovalOutcome {
        let reason =
            validator.validate_optional_text(&format!("{field}.reason"), self.reason.as_deref().map(text::trim));
        let is_grant_valid = self.grant.is_none() || self.mode == ApprovalMode::AllowAlways;
        validator.require(is_grant_valid, &format!("{field}.grant"), "needs the mode `allow_always`");
        let mut outcome = tool.to_outcome(self.mode, reason, decided_by);
        if let Some(edited) = self.arguments.as_ref().filter(|_| self.mode != ApprovalMode::Deny) {
            validator.require(edited.is_object(), &format!("{field}.arguments"), "must be a JSON object");
            outcome.arguments = edited.into();
        }
        outcome
    }
}
