//! Classifies a provider's errors by how the agent loop can recover, and formats them for users.

use std::{sync::LazyLock, time::Duration};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use regex::Regex;
use serde_json::Value;

use crate::{
    model::text,
    server::{board::llm_runs::LlmTarget, retry_after::parse_retry_after},
    transport,
};

const MAX_DETAIL_CHARS: usize = 400;
/// A shorter `Retry-After` describes the rate limit, and not when a usage limit resets.
const MIN_RESET_DELAY: Duration = Duration::from_mins(1);

const OVERFLOW_PATTERNS: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "input is too long",
    "request too large",
    "reduce the length",
];
/// Indicate an overflow in a 400 or 422 whose message also mentions tokens.
const EXCESS_PATTERNS: &[&str] = &["exceed", "too long", "too large", "too many", "maximum", "must be <", "at most"];
const NO_CREDIT_PATTERNS: &[&str] =
    &["insufficient_quota", "credit balance", "insufficient balance", "insufficient credits", "credits are depleted"];
const USAGE_LIMIT_PATTERNS: &[&str] = &[
    "spend_limit",
    "spend limit",
    "spending limit",
    "spending cap",
    "usage limit",
    "usage_limit",
    "hard_limit",
    "perday",
    "per day",
];
const REFUSAL_PATTERNS: &[&str] = &[
    "content_policy",
    "content policy",
    "content_filter",
    "content filtering",
    "content management policy",
    "usage polic",
    "cyber_policy",
    "policy_violation",
    "was flagged",
];
const MEDIA_PATTERNS: &[&str] = &["image input", "multimodal", "support image", "support vision", "file input"];

/// A failed model call.
pub struct LlmError {
    pub kind: LlmErrorKind,
    /// A sentence for users, without the API key.
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LlmErrorKind {
    /// The request can be retried, after `retry_after` if the provider sent that header.
    Transient { retry_after: Option<Duration> },
    /// The prompt exceeds the model's context window.
    ContextOverflow,
    /// The account has no credit or has reached a limit, until `resets_at` if the provider says so.
    UsageLimit { resets_at: Option<Timestamp> },
    /// The provider rejects or requires the `reasoning_content` field.
    ReasoningField,
    /// The provider rejects some part of the request, which may be an image or a PDF.
    InvalidRequest,
    /// The request must not be retried.
    Permanent,
}

impl LlmErrorKind {
    pub fn with_message(self, message: String) -> LlmError {
        LlmError { kind: self, message }
    }
}

pub fn build_refusal_error(model: &LlmTarget) -> LlmError {
    LlmErrorKind::Permanent.with_message(format!("{} refused to answer, on grounds of content.", model.provider.name))
}

/// Converts a `genai` error to an [`LlmError`].
pub fn classify_error(model: &LlmTarget, error: &genai::Error) -> LlmError {
    match error {
        genai::Error::WebStream { error, .. } => match error.downcast_ref() {
            Some(inner) => classify_error(model, inner),
            None => LlmErrorKind::Transient { retry_after: None }.with_message(format!(
                "{} did not answer: {}.",
                model.provider.name,
                transport::format_root_cause(&**error)
            )),
        },
        genai::Error::HttpError { status, body, headers, .. } => {
            classify_response(model, Some(status.as_u16()), body, parse_retry_after(headers))
        }
        genai::Error::ChatResponse { body, .. } => classify_response(model, None, &body.to_string(), None),
        genai::Error::StreamParse { serde_error, .. } => classify_response(model, None, &serde_error.to_string(), None),
        other => classify_response(model, None, &other.to_string(), None),
    }
}

/// Classifies an error `body`. `status` is `None` for an error inside a stream.
fn classify_response(model: &LlmTarget, status: Option<u16>, body: &str, retry_after: Option<Duration>) -> LlmError {
    use LlmErrorKind::{ContextOverflow, InvalidRequest, Permanent, ReasoningField, Transient, UsageLimit};

    let provider = &model.provider.name;
    let is_html = body.trim_start().starts_with('<');
    let detail =
        if is_html { "It sent a web page instead of an API response.".into() } else { format_detail(model, body) };
    let lowercase_body = if is_html { String::new() } else { body.to_lowercase() };
    let contains_any = |patterns: &[&str]| patterns.iter().any(|pattern| lowercase_body.contains(pattern));
    let is_invalid = matches!(status, Some(400 | 422));
    let usage_limit = || UsageLimit { resets_at: find_reset_time(body, retry_after) };
    let describe_rejection = |status| format!("{provider} refused the call with status {status}: {detail}");
    let (kind, message) = match status {
        _ if status == Some(401) || contains_any(&["api_key_invalid"]) => (
            Permanent,
            format!("{provider} refused its API key. An administrator can replace it under Agents and keys."),
        ),
        // Before the other patterns, because this error may quote the reasoning.
        Some(status) if is_invalid && contains_any(&["reasoning_content"]) => {
            (ReasoningField, describe_rejection(status))
        }
        _ if status == Some(413)
            || contains_any(OVERFLOW_PATTERNS)
            || is_invalid && contains_any(&["token"]) && contains_any(EXCESS_PATTERNS) =>
        {
            (ContextOverflow, detail)
        }
        _ if status == Some(402) || contains_any(NO_CREDIT_PATTERNS) => {
            (usage_limit(), format!("The account at {provider} has no credit left: {detail}"))
        }
        _ if contains_any(USAGE_LIMIT_PATTERNS) => {
            (usage_limit(), format!("The account at {provider} has reached a spending limit or usage limit: {detail}"))
        }
        _ if contains_any(REFUSAL_PATTERNS) => {
            (Permanent, format!("{provider} refused to answer, on grounds of content: {detail}"))
        }
        // llama.cpp and Ollama report an unsupported image with 500, and OpenRouter with 404.
        Some(status) if status != 429 && contains_any(MEDIA_PATTERNS) => (InvalidRequest, describe_rejection(status)),
        Some(429) => (Transient { retry_after }, format!("{provider} is limiting the rate of calls: {detail}")),
        Some(status @ (408 | 409 | 500..)) => {
            (Transient { retry_after }, format!("{provider} failed with status {status}: {detail}"))
        }
        Some(404) => {
            (Permanent, format!("{provider} does not know the model {}, or its URL is wrong: {detail}", model.name))
        }
        Some(status @ (400 | 415 | 422)) => (InvalidRequest, describe_rejection(status)),
        Some(status) => (Permanent, describe_rejection(status)),
        None => (Transient { retry_after: None }, format!("{provider} failed in mid-reply: {detail}")),
    };
    LlmError { kind, message }
}

/// Returns the provider's message in `body` as one short line.
fn format_detail(model: &LlmTarget, body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let message = find_message(&json).unwrap_or(body);
    // Redact the API key: some providers echo it, and every project member can read this message.
    let message = model.api_key.as_ref().map_or(message.into(), |key| message.replace(key, "[key]"));
    let detail = text::truncate_chars(&text::join_lines(&message.replace('\0', "")), MAX_DETAIL_CHARS);
    if detail.is_empty() { "It gave no reason.".into() } else { detail }
}

/// Finds the message in a JSON error, which providers nest in objects and arrays.
fn find_message(error: &Value) -> Option<&str> {
    match error {
        Value::String(message) => Some(message),
        Value::Array(errors) => errors.iter().find_map(find_message),
        _ => ["error", "message", "detail", "msg"].iter().find_map(|field| find_message(error.get(field)?)),
    }
}

/// Returns when a usage limit resets, from Anthropic's wording in `body` or from `retry_after`.
fn find_reset_time(body: &str, retry_after: Option<Duration>) -> Option<Timestamp> {
    static RESET_TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d at \d\d:\d\d UTC").expect("the pattern should be valid"));
    let stated_time = RESET_TIME.find(body).and_then(|found| {
        TimeZone::UTC.to_timestamp(DateTime::strptime("%Y-%m-%d at %H:%M UTC", found.as_str()).ok()?).ok()
    });
    let now = Timestamp::now();
    stated_time
        .filter(|time| *time > now)
        .or_else(|| now.checked_add(retry_after.filter(|delay| *delay >= MIN_RESET_DELAY)?).ok())
}
