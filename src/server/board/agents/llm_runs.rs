//! Persistence for runs that the server executes with an LLM. Each step is stored first, so any server can resume.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;
use url::Url;

pub use super::llm_files::{MediaFile, PromptFile};
use super::runs::{fail_at_iteration_cap, mark_started};
use crate::{
    agent_prompt,
    model::{
        AgentId, AgentRole, Claim, ClaimRequest, Done, Error, ErrorCode, McpServerId, MessageKind, ProviderKind,
        Result, RunEnd, RunWait, TokenUsage, ToolDescription, Version, WakeReason, limits, text,
    },
    server::{
        approval_policy::{self, PolicyDecision, ToolCall, ToolExecutor},
        board::{Board, Caller},
        cache::change_notifier::ChangeKey,
        json,
        store::{
            Conn, Record, UnixMillis,
            agents::{self, AgentRow},
            assignments,
            calls::{self, CallRow, CallState},
            cipher::Cipher,
            knowledge, messages, new_id,
            providers::{self, McpServerRow, ProviderRow},
            threads::{self, ThreadRow},
        },
        task_transaction::{MessageAuthor, SYSTEM_AUTHOR_NAME},
        tools::{self, ToolContext, build_tool_request},
    },
};

const MAX_HISTORY_MESSAGES: u32 = 400;
const DEFAULT_CONTEXT_TOKENS: u32 = 128_000;
/// Ollama's own default. It truncates a longer prompt without an error.
const OLLAMA_CONTEXT_TOKENS: u32 = 4096;
const OLLAMA_PORT: u16 = 11434;
/// A model with at most this context size gets shorter instructions and fewer tools.
const MAX_SMALL_CONTEXT_TOKENS: usize = 16_384;

/// A message from a person or the model, with the model's tool calls.
pub struct ConversationMessage {
    /// The author's name, or `None` for the model.
    pub person_name: Option<String>,
    pub text: String,
    pub calls: Vec<CallRow>,
    pub reasoning: Option<Reasoning>,
}

/// The reasoning behind a model's message, which its provider may require in later requests.
#[derive(Serialize, Deserialize)]
pub struct Reasoning {
    /// The `provider/model` that produced it.
    pub model: String,
    /// Serialized by the provider client.
    pub parts: Value,
}

/// The data that a run needs in addition to its claim.
pub struct RunContext {
    pub messages: Vec<ConversationMessage>,
    pub lanes: Vec<ThreadRow>,
    pub mcp_servers: Vec<McpServerRow>,
    pub has_knowledge: bool,
    pub context_tokens: usize,
}

impl RunContext {
    /// Returns `true` if the model needs shorter instructions and fewer tools.
    pub fn is_small(&self) -> bool {
        self.context_tokens <= MAX_SMALL_CONTEXT_TOKENS
    }
}

/// The provider and model name to send a completion request to.
pub struct LlmTarget {
    pub provider: ProviderRow,
    /// The provider's key, decrypted.
    pub api_key: Option<String>,
    pub name: String,
    pub context_tokens: usize,
}

impl LlmTarget {
    /// Returns `provider/model`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.provider.name, self.name)
    }
}

/// A run that the server executes for an agent that has a model.
pub struct LlmRun {
    pub board: Board,
    pub(super) caller: Caller,
    pub claim: Claim,
}

impl Board {
    /// Returns a receiver that changes when an assignment becomes available to any agent.
    pub(in crate::server) fn subscribe_to_work(&self) -> watch::Receiver<Version> {
        self.caches().notifier.subscribe(ChangeKey::AnyAgentQueue)
    }

    /// Lists the agents that have both a model and an available assignment.
    pub(in crate::server) async fn list_llm_agents_with_work(&self) -> Result<Vec<AgentId>> {
        agents::list_runnable(&mut *self.database().read().await?).await
    }

    /// Claims the next assignment of `agent` for the server to execute, without waiting.
    pub(in crate::server) async fn claim_llm_run(&self, agent: AgentId) -> Result<Option<LlmRun>> {
        let caller = Caller::for_runner(agent);
        let claim = self.try_claim(&caller, agent, &ClaimRequest::default(), None).await?;
        Ok(claim.map(|claim| LlmRun { board: self.clone(), caller, claim }))
    }

    /// Returns the model of the agent `id`, or the reason that it cannot be called.
    pub(in crate::server) async fn get_agent_llm_target(
        &self,
        caller: &Caller,
        id: AgentId,
    ) -> Result<Result<LlmTarget, String>> {
        caller.require_manager()?;
        let mut conn = self.database().read().await?;
        let agent = agents::get(&mut conn, id).await?;
        let target = find_llm_target(&mut conn, &agent, self.cipher()).await?;
        target.ok_or_else(|| Error::invalid("model", "must be saved before it is tested"))
    }
}

/// Evaluates `body` in one transaction that locks the active run and renews its lease.
macro_rules! in_run_transaction {
    ($llm_run:expr, |$context:ident, $run:ident| $body:expr) => {{
        let (agent, run) = $llm_run.board.find_run(&$llm_run.caller, $llm_run.claim.run_id).await?;
        let mut tx = $llm_run.board.database().write().await?;
        #[allow(unused_mut)]
        let (mut $context, mut $run) = $llm_run.board.lock_run(&mut tx, agent, &run).await?;
        $run.update($context.transaction.conn()).await?;
        let value = $body;
        $context.transaction.save().await?;
        tx.commit().await?;
        Ok(value)
    }};
}

impl LlmRun {
    /// Renews the lease, then waits until the next renewal is due. Fails as soon as the run ends.
    pub async fn renew_lease_and_wait(&self) -> Result<Done> {
        let wait = RunWait { wait_seconds: Some(limits::MAX_CLAIM_WAIT_SECONDS) };
        self.board.wait_on_run(&self.caller, self.claim.run_id, wait).await
    }

    /// Loads the run's history, lanes and MCP servers.
    pub async fn load_context(&self) -> Result<RunContext> {
        let (agent, run) = self.board.find_run(&self.caller, self.claim.run_id).await?;
        let mut conn = self.board.database().read_snapshot().await?;
        let open_assignments = assignments::list_open(&mut conn, run.task_id).await?;
        let assignment = open_assignments
            .iter()
            .find(|row| row.id == run.assignment_id)
            .ok_or_else(|| Error::not_found("open assignment"))?;

        let history = messages::list_conversation(&mut conn, assignment, MAX_HISTORY_MESSAGES).await?;
        let mut calls = HashMap::<_, Vec<_>>::new();
        let mut reasoning = HashMap::new();
        if let Some(first) = history.first() {
            reasoning.extend(messages::list_reasoning_since(&mut conn, first).await?);
            for call in calls::list_since(&mut conn, first).await? {
                calls.entry(call.message_id).or_default().push(call);
            }
        }
        let to_message = |message: messages::MessageRow| ConversationMessage {
            person_name: (message.kind == MessageKind::User).then_some(message.author),
            calls: calls.remove(&message.id).unwrap_or_default(),
            reasoning: reasoning.remove(&message.id).and_then(|stored| serde_json::from_value(stored).ok()),
            text: message.text,
        };
        let target = find_llm_target(&mut conn, &agent, self.board.cipher()).await?.and_then(Result::ok);
        let mut run_context = RunContext {
            messages: history.into_iter().map(to_message).collect(),
            lanes: threads::list_active(&mut conn, assignment.project_id).await?,
            mcp_servers: providers::list_mcp_servers(&mut conn, agent.id).await?,
            has_knowledge: knowledge::count_searchable_passages(&mut conn, agent.id).await? > 0,
            // Without a target, the run ends before its first request.
            context_tokens: target.map_or(DEFAULT_CONTEXT_TOKENS as usize, |target| target.context_tokens),
        };
        run_context.lanes.retain(|lane| lane.is_assignable());
        Ok(run_context)
    }

    /// Counts a model call, unless `is_retry`, and returns the model to call.
    ///
    /// Returns `None` if the run ends instead: at the iteration cap, at the project's budget, or as
    /// [`resolve_llm_target`] decides.
    pub async fn begin_model_call(&self, is_retry: bool) -> Result<Option<LlmTarget>> {
        in_run_transaction!(self, |context, run| {
            run.calls += u32::from(!is_retry);
            run.update(context.transaction.conn()).await?;
            mark_started(&mut context).await?;
            if run.calls > context.agent.max_iterations {
                fail_at_iteration_cap(&mut context, "model").await?;
                None
            } else if context.transaction.pause_if_over_budget(run.assignment_id).await? {
                None
            } else {
                resolve_llm_target(&mut context, self.board.cipher()).await?
            }
        })
    }

    /// Stores the model's message and queues its `calls`. In a chat, a message without calls ends the turn.
    pub async fn record_model_message(
        &self,
        model: &LlmTarget,
        text: &str,
        calls: Vec<(String, Value)>,
        reasoning_parts: Option<Value>,
        usage: Option<TokenUsage>,
    ) -> Result<ConversationMessage> {
        let text = agent_prompt::truncate_bytes(&text::trim(text).replace('\0', ""), limits::MAX_TEXT_BYTES);
        in_run_transaction!(self, |context, _run| {
            let message_id = context
                .transaction
                .append_message(&context.to_message_author(), MessageKind::Assistant, &text, Value::Null)
                .await?;
            let reasoning = reasoning_parts.map(|parts| Reasoning { model: model.full_name(), parts });
            // The other providers' reasoning is valid only after the same prompt, which no later run has.
            if reasoning.is_some()
                && matches!(model.provider.kind, ProviderKind::Gemini | ProviderKind::OpenAiCompatible)
            {
                messages::set_reasoning(context.transaction.conn(), message_id, json::to_value(&reasoning)?).await?;
            }
            record_usage(&mut context, model, usage).await?;
            let assignment_id = context.assignment_id;
            let state = CallState::Queued;
            let to_row = |(name, arguments)| CallRow {
                id: new_id(),
                message_id,
                assignment_id,
                state,
                name,
                arguments,
                result: None,
            };
            let calls: Vec<_> = calls.into_iter().map(to_row).collect();
            CallRow::insert_all(&calls, context.transaction.conn()).await?;

            let first_line = text.lines().next().filter(|_| context.role != AgentRole::Conversation);
            context.transaction.task_mut().progress =
                first_line.map(|line| text::truncate_chars(line, limits::MAX_NOTE_CHARS));
            if context.role == AgentRole::Conversation && calls.is_empty() && !text.is_empty() {
                context.transaction.end_chat_turn(assignment_id).await?;
            } else if context.transaction.get_assignment(assignment_id)?.lost_leases > 0 {
                context.transaction.update_assignment(assignment_id, |row| row.lost_leases = 0).await?;
            }
            ConversationMessage { person_name: None, text, calls, reasoning }
        })
    }

    /// Runs the built-in `tool` and stores the outcome in `call`. Returns `true` if the run continues.
    pub async fn call_server_tool(
        &self,
        tool: &tools::ToolDefinition,
        arguments: &Value,
        call: &mut CallRow,
    ) -> Result<bool> {
        let (agent, run) = self.board.find_run(&self.caller, self.claim.run_id).await?;
        match self.board.try_call_tool(&self.caller, &agent, &run, tool, arguments, Some(call)).await {
            Ok(result) => Ok(RunEnd::from_tool_result(&result).is_none()),
            Err(error) if error.is_client_error() => {
                in_run_transaction!(self, |context, _run| {
                    if error.code == ErrorCode::ToolDenied {
                        context.record_denial(tool.name, arguments).await?;
                    }
                    record_call_outcome(&mut context, call, Err(&error.message)).await?;
                    true
                })
            }
            Err(error) => Err(error),
        }
    }

    /// Applies the approval policy to a call of an MCP server's `tool`. Send `call` only if its state is then `Sent`.
    pub async fn authorize_external_call(
        &self,
        server: McpServerId,
        tool: &ToolDescription,
        call: &mut CallRow,
    ) -> Result<()> {
        let executor = ToolExecutor::McpServer(server);
        in_run_transaction!(self, |context, _run| {
            let attached = providers::list_mcp_servers(context.transaction.conn(), context.agent.id).await?;
            let decision = match json::check_storable(&call.arguments)
                .and(json::reject_rounded_integers(&call.arguments))
            {
                Ok(()) if attached.iter().all(|attached| attached.id != server) => Err(ErrorCode::NotFound
                    .with_message("This tool's MCP server was removed or replaced, so nothing was run.")),
                Ok(()) => context.decide_call(&ToolCall::new(&call.name, executor, &(&call.arguments).into())).await,
                Err(error) => Err(error),
            };
            match decision {
                Err(error) if !error.is_client_error() => return Err(error),
                Err(error) => record_call_outcome(&mut context, call, Err(&error.message)).await?,
                Ok(PolicyDecision::Denied(_)) => {
                    record_call_outcome(&mut context, call, Err(&approval_policy::format_denial(&tool.name))).await?
                }
                Ok(PolicyDecision::Review) if call.state != CallState::Allowed => {
                    let request =
                        build_tool_request(tool.name.clone(), tool.description.clone(), (&call.arguments).into());
                    let result =
                        context.request_call_approval(request, executor, Some(tool.input_schema.clone())).await?;
                    context.transaction.store_call_result(call, Ok(&result)).await?;
                }
                Ok(_) => {
                    call.state = CallState::Sent;
                    call.update(context.transaction.conn()).await?;
                }
            }
        })
    }

    /// Records the `outcome` of `call` and stores it as the call's result.
    pub async fn finish_call(&self, call: &mut CallRow, outcome: Result<&Value, &str>) -> Result<()> {
        in_run_transaction!(self, |context, _run| record_call_outcome(&mut context, call, outcome).await?)
    }

    /// Shows `warning` as the task's progress line and as a notice in the thread.
    pub async fn report_warning(&self, warning: &str) -> Result<()> {
        in_run_transaction!(self, |context, _run| {
            let author = MessageAuthor { name: SYSTEM_AUTHOR_NAME.into(), ..context.to_message_author() };
            context.transaction.task_mut().progress = Some(text::truncate_chars(warning, limits::MAX_NOTE_CHARS));
            context.transaction.append_message(&author, MessageKind::Notice, warning, Value::Null).await?;
        })
    }

    /// Records the `usage` of a call that produced no message.
    pub async fn record_failed_call(&self, model: &LlmTarget, usage: Option<TokenUsage>) -> Result<()> {
        in_run_transaction!(self, |context, _run| record_usage(&mut context, model, usage).await?)
    }

    /// Ends the run, and lets the assignment wait until the provider's limit is raised or `resets_at` has come.
    pub async fn pause_for_usage_limit(&self, reason: String, resets_at: Option<UnixMillis>) -> Result<()> {
        in_run_transaction!(self, |context, run| {
            context.transaction.pause_for_usage_limit(run.assignment_id, reason, resets_at).await?
        })
    }

    pub async fn fail(&self, reason: String) -> Result<()> {
        in_run_transaction!(self, |context, run| context.transaction.fail_assignment(run.assignment_id, reason).await?)
    }
}

async fn record_usage(context: &mut ToolContext<'_>, model: &LlmTarget, usage: Option<TokenUsage>) -> Result<()> {
    let Some(usage) = usage else { return Ok(()) };
    context.transaction.task_mut().tokens_used += usage.total_tokens();
    context.transaction.record_usage(context.assignment_id, &model.full_name(), usage).await
}

async fn record_call_outcome(
    context: &mut ToolContext<'_>,
    call: &mut CallRow,
    outcome: Result<&Value, &str>,
) -> Result<()> {
    context.record_call(&call.name, &call.arguments, outcome).await?;
    context.transaction.store_call_result(call, outcome).await
}

/// Returns the agent's provider, key and model name, or `None` if the run cannot continue.
///
/// It fails the assignment if the token budget is spent or the provider or its key is missing, and requeues it if the
/// agent no longer has a model.
async fn resolve_llm_target(context: &mut ToolContext<'_>, cipher: &Cipher) -> Result<Option<LlmTarget>> {
    let tokens_used = context.transaction.task().tokens_used - context.transaction.task().tokens_before_restart;
    let budget = context.agent.token_budget;
    let reason = match find_llm_target(context.transaction.conn(), &context.agent, cipher).await? {
        None => {
            // The agent's model was cleared, so an external client must claim the work with a key.
            context.transaction.replace_assignment(context.assignment_id, WakeReason::Reassigned).await?;
            return Ok(None);
        }
        _ if tokens_used >= budget.into() => {
            format!("Stopped after {tokens_used} tokens: the agent's token budget is {budget}.")
        }
        Some(Ok(target)) => return Ok(Some(target)),
        Some(Err(reason)) => reason,
    };
    context.transaction.fail_assignment(context.assignment_id, reason).await?;
    Ok(None)
}

/// Returns the model of `agent`, if it has one, or the reason that it cannot be called.
async fn find_llm_target(
    conn: &mut Conn,
    agent: &AgentRow,
    cipher: &Cipher,
) -> Result<Option<Result<LlmTarget, String>>> {
    let Some((provider_name, name)) = agent.model.as_deref().and_then(|model| model.split_once('/')) else {
        return Ok(None);
    };
    let Some(provider) = providers::find(conn, provider_name).await? else {
        let reason =
            format!("The agent's model provider, {provider_name}, was removed. An administrator can add it again.");
        return Ok(Some(Err(reason)));
    };
    let is_ollama = Url::parse(&provider.base_url).is_ok_and(|url| url.port() == Some(OLLAMA_PORT));
    let default_tokens = if is_ollama { OLLAMA_CONTEXT_TOKENS } else { DEFAULT_CONTEXT_TOKENS };
    let context_tokens = agent.context_tokens.unwrap_or(default_tokens) as usize;
    Ok(Some(match provider.api_key.as_ref().map(|key| cipher.decrypt(key)) {
        Some(None) => {
            Err(format!("The API key of {provider_name} was lost in a restore. An administrator must enter it again."))
        }
        api_key => Ok(LlmTarget { provider, api_key: api_key.flatten(), name: name.into(), context_tokens }),
    }))
}
