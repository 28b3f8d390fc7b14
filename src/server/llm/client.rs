//! Streams one completion from a model provider.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        CacheControl, ChatFrameSink, ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, FrameCtx, RawFrameRef,
        ReasoningEffort, StopReason, StreamEnd,
    },
    resolver::{AuthData, Endpoint},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{
    chat_completions::{self, CallAssembler},
    errors::{LlmError, LlmErrorKind, build_refusal_error, classify_error},
    external_tools::sanitize_tool_name,
    think_tags::{ReasoningFilter, strip_reasoning},
    tokens::{convert_bytes_to_tokens, estimate_billed_tokens},
};
use crate::{
    model::{ProviderKind, TokenUsage, text},
    server::board::llm_runs::LlmTarget,
    transport::HttpClients,
};

/// Long, because a local model may process a large prompt for minutes before its first token.
const READ_TIMEOUT: Duration = Duration::from_mins(15);
/// Above any provider's limit on one response. A local server may have no limit.
const MAX_CHUNKS: u64 = 200_000;
const MAX_RESPONSE_BYTES: usize = 1024 * 1024;
const MAX_TOOL_CALLS: usize = 64;
/// Ends a reply that reached the model's output limit, and replaces the arguments of its unfinished call.
const CUT_OFF_NOTICE: &str = "[The reply was cut off at the model's output limit.]";

/// A model's complete response.
#[derive(Default)]
pub struct Completion {
    pub text: String,
    /// The name and arguments of each tool call.
    pub calls: Vec<(String, Value)>,
    pub reasoning: Vec<ContentPart>,
}

/// The outcome of one request. A failed request can also have used tokens.
pub struct ModelResponse {
    pub result: Result<Completion, LlmError>,
    pub usage: Option<TokenUsage>,
}

/// Reads what `genai` discards from the raw frames of a stream.
struct FrameReader {
    kind: ProviderKind,
    state: Mutex<FrameState>,
    /// Notified when the tool calls exceed [`MAX_RESPONSE_BYTES`].
    limit_exceeded: Notify,
}

#[derive(Default)]
struct FrameState {
    calls: CallAssembler,
    call_bytes: usize,
    is_prompt_blocked: bool,
}

impl ChatFrameSink for FrameReader {
    fn on_frame(&self, _: &FrameCtx, frame: RawFrameRef<'_>) {
        let mut state = self.state.lock();
        match self.kind {
            ProviderKind::OpenAiCompatible if state.call_bytes > MAX_RESPONSE_BYTES => self.limit_exceeded.notify_one(),
            ProviderKind::OpenAiCompatible => state.call_bytes += state.calls.push(&frame.json().unwrap_or_default()),
            ProviderKind::Gemini => {
                state.is_prompt_blocked |=
                    frame.json().is_some_and(|chunk| chunk["promptFeedback"]["blockReason"].is_string());
            }
            ProviderKind::Anthropic | ProviderKind::OpenAi => {}
        }
    }
}

/// Returns the target and options for `model`, and adapts `request` to its provider.
fn prepare_request(model: &LlmTarget, request: &mut ChatRequest, cache_key: &str) -> (ServiceTarget, ChatOptions) {
    let LlmTarget { provider, api_key, name, .. } = model;
    let options = ChatOptions::default()
        .with_capture_usage(true)
        .with_capture_content(true)
        .with_capture_tool_calls(provider.kind != ProviderKind::OpenAiCompatible)
        .with_capture_reasoning_content(provider.kind != ProviderKind::Gemini)
        .with_stream_header_timeout(READ_TIMEOUT)
        .with_stream_read_timeout(READ_TIMEOUT);
    // `genai` would strip a suffix such as `-max` from the model name, so each arm restores or protects the name.
    let (model_iden, options) = match provider.kind {
        ProviderKind::Anthropic => {
            if let Some(last) = request.messages.last_mut() {
                last.options = Some(CacheControl::Ephemeral.into());
            }
            (ModelIden::new(AdapterKind::Anthropic, name.as_str()), options.with_extra_body(json!({ "model": name })))
        }
        // Without a cache key, `genai` disables caching. It also requests reasoning summaries, which OpenAI rejects
        // to an unverified organization.
        ProviderKind::OpenAi => (
            ModelIden::new(AdapterKind::OpenAIResp, name.as_str()),
            options.with_prompt_cache_key(cache_key).with_extra_body(json!({ "model": name, "reasoning": null })),
        ),
        // For Gemini, `Zero` adds nothing to the request.
        ProviderKind::Gemini => (
            ModelIden::new(AdapterKind::Gemini, name.trim_start_matches("models/")),
            options.with_reasoning_effort(ReasoningEffort::Zero),
        ),
        // The placeholder keeps `genai` from deriving OpenAI's own fields from the name.
        ProviderKind::OpenAiCompatible => (
            ModelIden::new(AdapterKind::OpenAI, "model"),
            options.with_extra_body(json!({ "model": name, "messages": chat_completions::take_messages(request) })),
        ),
    };
    let target = ServiceTarget {
        endpoint: Endpoint::from_owned(provider.base_url.as_str()),
        auth: AuthData::from_single(api_key.as_deref().unwrap_or("none")),
        model: model_iden,
    };
    (target, options)
}

/// Sends `request` to `model`, and passes the text to `on_text` as it arrives.
///
/// Requests that share a prefix should have the same `cache_key`.
pub async fn request_completion(
    http_clients: &HttpClients,
    model: &LlmTarget,
    mut request: ChatRequest,
    cache_key: &str,
    mut on_text: impl FnMut(&str) + Send,
) -> ModelResponse {
    let input_tokens = estimate_billed_tokens(&request);
    let (target, options) = prepare_request(model, &mut request, cache_key);
    let frames =
        Arc::new(FrameReader { kind: model.provider.kind, state: Mutex::default(), limit_exceeded: Notify::new() });
    let options = options.with_raw_frame_sink_arc(frames.clone());
    let mut response_bytes = 0;
    let mut chunk_count = 0;

    // Evaluates to `None` if the response exceeds a limit.
    let read_stream = async {
        let to_error = |error: genai::Error| classify_error(model, &error);
        let http = http_clients
            .get(&model.provider.base_url)
            .map_err(|error| LlmErrorKind::Permanent.with_message(error.message))?;
        let client = genai::Client::builder().with_reqwest(http).build().map_err(to_error)?;
        let mut stream = client.exec_chat_stream(target, request, Some(&options)).await.map_err(to_error)?.stream;
        let mut filter = ReasoningFilter::default();
        while let Some(event) = stream.next().await {
            match event.map_err(to_error)? {
                ChatStreamEvent::Chunk(chunk) => {
                    response_bytes += chunk.content.len();
                    on_text(&filter.push(&chunk.content));
                }
                ChatStreamEvent::ReasoningChunk(chunk) => response_bytes += chunk.content.len(),
                ChatStreamEvent::End(end) if end.captured_stop_reason.is_some() => return Ok(Some(end)),
                ChatStreamEvent::End(_) => break,
                _ => {}
            }
            chunk_count += 1;
            if response_bytes > MAX_RESPONSE_BYTES || chunk_count > MAX_CHUNKS {
                return Ok(None);
            }
        }
        let cause = if chunk_count > 1 { "was cut short" } else { "held nothing from a model; check its base URL" };
        Err(LlmErrorKind::Transient { retry_after: None }
            .with_message(format!("The reply from {} {cause}.", model.provider.name)))
    };
    let outcome = tokio::select! {
        outcome = read_stream => outcome,
        () = frames.limit_exceeded.notified() => Ok(None),
    };

    let FrameState { calls, call_bytes, is_prompt_blocked } = std::mem::take(&mut *frames.state.lock());
    let estimate_usage =
        |byte_count| TokenUsage { input_tokens, cached_tokens: 0, output_tokens: convert_bytes_to_tokens(byte_count) };
    match outcome {
        _ if is_prompt_blocked => ModelResponse { result: Err(build_refusal_error(model)), usage: None },
        Err(error) => ModelResponse { result: Err(error), usage: None },
        Ok(Some(end)) if call_bytes <= MAX_RESPONSE_BYTES => {
            let content_bytes = end.captured_content.as_ref().map_or(0, |content| content.size());
            let usage = read_usage(&end).unwrap_or(estimate_usage(content_bytes.max(response_bytes) + call_bytes));
            ModelResponse { result: parse_completion(model, end, calls), usage: Some(usage) }
        }
        Ok(_) => {
            let message = format!("{} did not stop writing, so its reply was cut off.", model.name);
            let usage = Some(estimate_usage(response_bytes + call_bytes));
            ModelResponse { result: Err(LlmErrorKind::Permanent.with_message(message)), usage }
        }
    }
}

/// Returns a sentence that quotes the start of `reply`, for an error message.
pub fn quote_reply(reply: &str) -> String {
    match text::trim(reply) {
        "" => "It said nothing.".into(),
        reply => format!("It said: {}", text::truncate_chars(reply, 500)),
    }
}

/// Returns the usage that the provider reported, if any.
fn read_usage(end: &StreamEnd) -> Option<TokenUsage> {
    let usage = end.captured_usage.as_ref()?;
    let to_count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or(0);
    let input_tokens = to_count(usage.prompt_tokens);
    // Some providers count reasoning only in the total.
    let output_tokens =
        to_count(usage.completion_tokens).max(to_count(usage.total_tokens).saturating_sub(input_tokens));
    let cached_tokens = to_count(usage.prompt_tokens_details.as_ref().and_then(|details| details.cached_tokens));
    (input_tokens + output_tokens > 0).then_some(TokenUsage {
        input_tokens,
        cached_tokens: cached_tokens.min(input_tokens),
        output_tokens,
    })
}

/// Builds the completion from the stream's final event and the `assembled_calls` of its raw frames.
fn parse_completion(model: &LlmTarget, end: StreamEnd, assembled_calls: CallAssembler) -> Result<Completion, LlmError> {
    if let Some(StopReason::ContentFilter(_)) = end.captured_stop_reason {
        return Err(build_refusal_error(model));
    }
    let mut completion = Completion::default();
    for part in end.captured_content.unwrap_or_default().into_parts().into_iter().chain(assembled_calls.into_parts()) {
        match part {
            ContentPart::Text(text) => completion.text += &text,
            ContentPart::ToolCall(call) => {
                let is_blank = call.fn_arguments.is_null()
                    || call.fn_arguments.as_str().is_some_and(|text| text.trim().is_empty());
                completion
                    .calls
                    .push((sanitize_tool_name(&call.fn_name), if is_blank { json!({}) } else { call.fn_arguments }));
            }
            reasoning_part => completion.reasoning.push(reasoning_part),
        }
    }
    completion.text = strip_reasoning(&completion.text).into();
    if let Some(StopReason::MaxTokens(_)) = end.captured_stop_reason {
        match completion.calls.last_mut() {
            // A call whose arguments are not an object is never run.
            Some((_, arguments)) => *arguments = CUT_OFF_NOTICE.into(),
            None if completion.text.trim().is_empty() => {}
            None => completion.text += &format!("\n\n{CUT_OFF_NOTICE}"),
        }
    }
    completion.calls.truncate(MAX_TOOL_CALLS);
    if model.provider.kind == ProviderKind::OpenAiCompatible {
        completion.reasoning.extend(end.captured_reasoning_content.map(ContentPart::ReasoningContent));
    }
    Ok(completion)
}
