//! The agent loop of one run: requests a completion, executes its tool calls, and repeats.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    client::{self, Completion, ModelResponse},
    errors::{LlmError, LlmErrorKind},
    external_tools::ExternalTools,
    prompt::Prompt,
    tool_calls::execute_open_calls,
    toolbox::Toolbox,
};
use crate::{
    model::{Result, text},
    server::{
        board::{
            MessageStream,
            llm_runs::{ConversationMessage, LlmRun},
        },
        json,
        store::{UnixMillis, calls::CallState},
    },
    transport::HttpClients,
};

/// With exponential backoff, about ten minutes in total.
const MAX_RETRIES: u32 = 15;
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_mins(10);
/// The run fails after this many consecutive completions without a tool call.
const MAX_IDLE_COMPLETIONS: u32 = 3;
/// The run fails after this many consecutive completions in which every tool call failed.
const MAX_FAILED_COMPLETIONS: u32 = 10;
const MAX_PROMPT_ATTACHMENTS: usize = 10;
/// How much of each attachment's text the prompt includes.
const MAX_ATTACHMENT_BYTES: u64 = 16 * 1024;

/// Runs the agent loop and renews the lease. If the run is ended elsewhere, any request in flight is dropped.
#[tracing::instrument(level = "error", name = "llm_run", skip_all, fields(run_id = %run.claim.run_id))]
pub async fn execute_run(run: LlmRun, http_clients: HttpClients) {
    let keep_alive = async {
        loop {
            match run.renew_lease_and_wait().await {
                Ok(_) => {}
                Err(error) if error.is_client_error() => return,
                Err(_) => sleep(INITIAL_RETRY_DELAY).await,
            }
        }
    };
    tokio::select! {
        () = keep_alive => {}
        // After an error the lease expires, and another run continues from the stored messages.
        result = run_agent_loop(&run, &http_clients) => if let Some(error) = result.err().filter(|error| !error.code.is_run_over()) {
            tracing::warn!(%error, "an LLM run was interrupted");
        }
    }
}

/// Executes the calls that an earlier run left open, then requests completions until the run ends.
async fn run_agent_loop(run: &LlmRun, http_clients: &HttpClients) -> Result<()> {
    let context = run.load_context().await?;
    let (external_tools, warnings) = ExternalTools::connect(&context.mcp_servers, run.board.cipher()).await;
    for warning in &warnings {
        run.report_warning(warning).await?;
    }
    let toolbox = Toolbox::new(&run.claim, &context, external_tools);
    let mut prompt = Prompt::new(&run.claim, context, &toolbox, warnings);
    for file in run.claim.task.iter().flat_map(|task| &task.metadata.attachments).take(MAX_PROMPT_ATTACHMENTS) {
        if let Some(content) = run.load_file(&file.path, MAX_ATTACHMENT_BYTES).await? {
            prompt.add_attachment(file.path.clone(), content);
        }
    }
    for index in 0..prompt.context.messages.len() {
        if !execute_open_calls(run, &toolbox, &mut prompt, index, true).await? {
            return Ok(());
        }
    }

    let mut stall_detector = StallDetector::default();
    while let Some(message) = request_message(run, http_clients, &toolbox, &mut prompt).await? {
        let is_reply = run.claim.task.is_none() && message.calls.is_empty() && !message.text.is_empty();
        let index = prompt.context.messages.len();
        prompt.context.messages.push(message);
        if is_reply || !execute_open_calls(run, &toolbox, &mut prompt, index, false).await? {
            break;
        }
        if let Some(reason) = stall_detector.check_message(&prompt.context.messages[index]) {
            return run.fail(reason).await;
        }
    }
    Ok(())
}

/// Counts the consecutive messages that made no progress.
#[derive(Default)]
struct StallDetector {
    idle_count: u32,
    failed_count: u32,
}

impl StallDetector {
    /// Counts `message`, whose calls have run. Returns the reason to fail the run, if it has reached a limit.
    fn check_message(&mut self, message: &ConversationMessage) -> Option<String> {
        let failed_call =
            message.calls.last().filter(|_| message.calls.iter().all(|call| call.state == CallState::Failed));
        self.idle_count = if message.calls.is_empty() { self.idle_count + 1 } else { 0 };
        self.failed_count = if failed_call.is_some() { self.failed_count + 1 } else { 0 };
        if self.idle_count == MAX_IDLE_COMPLETIONS {
            return Some(format!(
                "The model answered {MAX_IDLE_COMPLETIONS} times in a row without calling a tool; check that it supports tool calls. {}",
                client::quote_reply(&message.text)
            ));
        }
        let last = failed_call.filter(|_| self.failed_count == MAX_FAILED_COMPLETIONS)?;
        let error = text::truncate_chars(last.result.as_deref().unwrap_or_default(), 500);
        Some(format!("The model's calls failed {MAX_FAILED_COMPLETIONS} times in a row, lastly {}. {error}", last.name))
    }
}

/// Requests and stores the model's next message. It retries transient errors, and adapts `prompt` to a rejection.
///
/// Returns `None` if the run has ended instead.
async fn request_message(
    run: &LlmRun,
    http_clients: &HttpClients,
    toolbox: &Toolbox,
    prompt: &mut Prompt<'_>,
) -> Result<Option<ConversationMessage>> {
    let cache_key = run.claim.task.as_ref().map_or_else(|| run.claim.thread_id.to_string(), |task| task.id.to_string());
    let mut retry_count = 0;
    let mut is_retry = false;
    let mut has_shrunk = false;
    while let Some(model) = run.begin_model_call(is_retry).await? {
        is_retry = true;
        let request = prompt.build_request(&model);
        // The streamed text stays visible until this is dropped, after the message is stored.
        let mut stream: MessageStream = run.board.open_message_stream(&run.claim);
        let ModelResponse { result, usage } =
            client::request_completion(http_clients, &model, request, &cache_key, |text| stream.push(text)).await;
        let LlmError { kind, message } = match result {
            Ok(Completion { text, calls, reasoning }) => {
                prompt.media.accept_pending();
                let calls = calls.into_iter().map(|call| toolbox.normalize_call(call)).collect();
                let reasoning = (!reasoning.is_empty()).then(|| json::to_value(reasoning)).transpose()?;
                return run.record_model_message(&model, &text, calls, reasoning, usage).await.map(Some);
            }
            Err(error) => error,
        };
        drop(stream);
        if usage.is_some() {
            run.record_failed_call(&model, usage).await?;
        }

        let reason = match kind {
            LlmErrorKind::Transient { retry_after } if retry_count < MAX_RETRIES => {
                let backoff = (INITIAL_RETRY_DELAY * (1 << retry_count)).min(MAX_RETRY_DELAY);
                let delay = retry_after.map_or(backoff, |delay| delay.min(MAX_RETRY_AFTER));
                retry_count += 1;
                run.report_warning(&format!("Trying again in {} s. {message}", delay.as_secs_f32().ceil())).await?;
                sleep(delay).await;
                continue;
            }
            LlmErrorKind::Transient { .. } => format!("Gave up after {MAX_RETRIES} retries. {message}"),
            LlmErrorKind::UsageLimit { resets_at } => {
                run.pause_for_usage_limit(message, resets_at.map(|time| UnixMillis(time.as_millisecond()))).await?;
                return Ok(None);
            }
            LlmErrorKind::ContextOverflow => {
                // If shorter text has not helped, a new image or PDF is the likely cause.
                if has_shrunk && remove_rejected_media(run, prompt, &message).await? || prompt.shrink() || !has_shrunk {
                    has_shrunk = true;
                    continue;
                }
                format!("Even a shortened prompt does not fit the model's context. {message}")
            }
            LlmErrorKind::ReasoningField if prompt.switch_reasoning_echo() => continue,
            LlmErrorKind::InvalidRequest if remove_rejected_media(run, prompt, &message).await? => continue,
            LlmErrorKind::ReasoningField | LlmErrorKind::InvalidRequest | LlmErrorKind::Permanent => message,
        };
        run.fail(reason).await?;
        break;
    }
    Ok(None)
}

/// Removes from `prompt` the media that may have caused `error_message`, and records each file as unread.
///
/// Returns `false` if there is none.
async fn remove_rejected_media(run: &LlmRun, prompt: &mut Prompt<'_>, error_message: &str) -> Result<bool> {
    let paths = prompt.reject_media(error_message);
    for path in &paths {
        run.record_unread_file(path, &format!("The model could not view it. {error_message}")).await?;
    }
    Ok(!paths.is_empty())
}
