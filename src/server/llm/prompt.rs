//! Builds the request for a model, and fits the conversation into its context.

use genai::chat::{ChatMessage, ChatRequest, ChatRole, ContentPart, MessageContent, Tool, ToolCall, ToolResponse};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    media::{MediaSet, MediaState},
    results::{READ_FILE, ResultLimit},
    tokens::{estimate_message_tokens, estimate_text_tokens},
    toolbox::{Toolbox, estimate_tool_tokens},
};
use crate::{
    agent_prompt::{self, format_section},
    model::{AgentRole, Claim, JsonObject, ProviderKind, ToolDescription, limits, text},
    server::{
        board::llm_runs::{LlmTarget, PromptFile, RunContext},
        store::calls::CallRow,
    },
};

/// The result of a `read_file` call that returned an image or a scanned PDF.
pub const MEDIA_RESULT: &str = "The file follows this result.";
/// Converts tokens to the byte budget that sizes each section. The whole is then checked with a closer estimate.
const BYTES_PER_TOKEN: usize = 3;
/// Keeps a page of `read_file` well below the limit on a stored result.
const MAX_BUDGET_BYTES: usize = 1_000_000;
const MIN_MESSAGE_TOKENS: usize = 700;
const MIN_BUDGET_BYTES: usize = MIN_MESSAGE_TOKENS * BYTES_PER_TOKEN;
/// Sent on a task after a completion that has text but no tool call.
const CONTINUE_PROMPT: &str =
    "Nobody reads plain messages here. Go on with a tool call; if the work is done, end your turn as you were told.";

/// Which assistant messages have `reasoning_content`, for an OpenAI-compatible server.
#[derive(Clone, Copy, PartialEq)]
enum ReasoningEcho {
    /// Those for which the model sent it.
    AsReceived,
    /// None, for providers such as Cerebras and Mistral that reject the field.
    Never,
    /// All, for providers such as DeepSeek that require it even where another model wrote the message.
    Always,
}

/// The conversation of one run, and how much of it fits in a request.
pub struct Prompt<'a> {
    claim: &'a Claim,
    toolbox: &'a Toolbox,
    system_prompt: String,
    pub context: RunContext,
    pub media: MediaSet,
    /// The path and content of each attachment. It is `None` for media, which `media` holds.
    attachments: Vec<(String, Option<PromptFile>)>,
    warnings: Vec<String>,
    /// Fixed for the run, so that the prompt's prefix stays cacheable.
    started_at: Timestamp,
    /// The index of this run's first message.
    run_start_index: usize,
    /// The index of the first message whose prefix is unchanged. Signed reasoning is valid only after that prefix.
    unchanged_index: usize,
    reasoning_echo: ReasoningEcho,
    /// How many of the oldest messages are omitted.
    omitted_count: usize,
    max_message_tokens: usize,
    budget_bytes: usize,
    last_request: RequestShape,
}

/// The properties of a request that the next one is compared with.
#[derive(Default)]
struct RequestShape {
    message_tokens: usize,
    omitted_count: usize,
    budget_bytes: usize,
    excluded_media_count: usize,
}

impl<'a> Prompt<'a> {
    pub fn new(claim: &'a Claim, context: RunContext, toolbox: &'a Toolbox, warnings: Vec<String>) -> Self {
        let instructions = if context.is_small() {
            agent_prompt::format_short_role_instructions(claim.role)
        } else {
            agent_prompt::format_role_instructions(claim.role)
        };
        let system_prompt = format!("{}\n\n{instructions}", claim.system_prompt).trim().to_string();
        let fixed_tokens =
            estimate_text_tokens(&system_prompt) + toolbox.list(true).iter().map(estimate_tool_tokens).sum::<usize>();
        let mut prompt = Self {
            claim,
            toolbox,
            system_prompt,
            media: MediaSet::new(context.context_tokens),
            attachments: Vec::new(),
            warnings,
            started_at: Timestamp::now(),
            run_start_index: context.messages.len(),
            unchanged_index: context.messages.len(),
            reasoning_echo: ReasoningEcho::AsReceived,
            omitted_count: 0,
            // A quarter of the context is reserved for the reply.
            max_message_tokens: (context.context_tokens * 3 / 4).saturating_sub(fixed_tokens).max(MIN_MESSAGE_TOKENS),
            budget_bytes: 0,
            last_request: RequestShape::default(),
            context,
        };
        prompt.reset_budget();
        prompt
    }

    pub fn add_attachment(&mut self, path: String, file: PromptFile) {
        let content = match file {
            PromptFile::Media(media) => {
                self.media.insert(None, media);
                None
            }
            other => Some(other),
        };
        self.attachments.push((path, content));
    }

    /// Returns the space for each result of a message with `call_count` calls.
    pub fn get_result_limit(&self, call_count: usize) -> ResultLimit {
        ResultLimit::new(self.budget_bytes / 4, call_count)
    }

    fn reset_budget(&mut self) {
        self.budget_bytes = (self.max_message_tokens * BYTES_PER_TOKEN).min(MAX_BUDGET_BYTES);
    }

    /// Halves the space for messages. Returns `false` if it was already at the minimum.
    pub fn shrink(&mut self) -> bool {
        let was_above_minimum = self.max_message_tokens > MIN_MESSAGE_TOKENS;
        self.max_message_tokens =
            (self.max_message_tokens.min(self.last_request.message_tokens) / 2).max(MIN_MESSAGE_TOKENS);
        self.reset_budget();
        self.media.evict_accepted();
        was_above_minimum
    }

    /// Removes the media files that `error_message` implicates, and returns their paths.
    pub fn reject_media(&mut self, error_message: &str) -> Vec<String> {
        let paths = self.media.reject_pending(error_message);
        if !paths.is_empty() {
            self.reset_budget();
        }
        paths
    }

    /// Switches to the next way of sending `reasoning_content`. Returns `false` if all have been tried.
    pub fn switch_reasoning_echo(&mut self) -> bool {
        self.reasoning_echo = match self.reasoning_echo {
            ReasoningEcho::AsReceived => ReasoningEcho::Never,
            ReasoningEcho::Never => ReasoningEcho::Always,
            ReasoningEcho::Always => return false,
        };
        true
    }

    /// Builds the next request for `model`.
    pub fn build_request(&mut self, model: &LlmTarget) -> ChatRequest {
        let message_tokens = self.fit_messages(model);
        let Self { omitted_count, budget_bytes, .. } = *self;
        let excluded_media_count = self.media.count_excluded();
        let shape = RequestShape { message_tokens, omitted_count, budget_bytes, excluded_media_count };
        let last = std::mem::replace(&mut self.last_request, shape);
        if (last.omitted_count, last.budget_bytes, last.excluded_media_count)
            != (omitted_count, budget_bytes, excluded_media_count)
        {
            self.unchanged_index = self.context.messages.len();
        }
        let has_truncated_result = self.context.messages[omitted_count..].iter().any(|message| {
            let limit = self.get_result_limit(message.calls.len());
            message.calls.iter().any(|call| limit.is_exceeded_by(call))
        });
        ChatRequest::new(self.build_messages(model))
            .with_system(&self.system_prompt)
            .with_tools(self.toolbox.list(has_truncated_result).into_iter().map(convert_tool))
    }

    /// Omits the oldest messages, and then shortens each section, until the messages fit. Returns their tokens.
    fn fit_messages(&mut self, model: &LlmTarget) -> usize {
        loop {
            let token_count = estimate_message_tokens(&self.build_messages(model));
            let can_omit = |prompt: &Self| prompt.omitted_count + 1 < prompt.context.messages.len();
            if token_count <= self.max_message_tokens {
                return token_count;
            } else if can_omit(self) {
                // Omit more than necessary, so that the prefix stays stable and the provider can cache it.
                let mut excess = token_count - self.max_message_tokens * 2 / 3;
                while excess > 0 && can_omit(self) {
                    let oldest = self.build_messages_at(self.omitted_count, model);
                    excess = excess.saturating_sub(estimate_message_tokens(&oldest));
                    self.omitted_count += 1;
                }
            } else if self.budget_bytes > MIN_BUDGET_BYTES {
                self.budget_bytes = (self.budget_bytes * 3 / 4).max(MIN_BUDGET_BYTES);
            } else {
                return token_count;
            }
        }
    }

    fn build_messages(&self, model: &LlmTarget) -> Vec<ChatMessage> {
        let turn_context_index = self.run_start_index.max(self.omitted_count);
        let build_range = |range: std::ops::Range<usize>| range.flat_map(|index| self.build_messages_at(index, model));
        let opening: Vec<_> = [self.format_opening().into()].into_iter().chain(self.media.build_parts(None)).collect();
        let all = [ChatMessage::user(MessageContent::from_parts(opening))]
            .into_iter()
            .chain(build_range(self.omitted_count..turn_context_index))
            .chain([ChatMessage::user(self.format_turn_context())])
            .chain(build_range(turn_context_index..self.context.messages.len()));

        // Merge consecutive user messages, which many local models' chat templates reject.
        let mut merged: Vec<ChatMessage> = Vec::new();
        for message in all.filter(|message| message.role != ChatRole::User || message.content.size() > 0) {
            match merged.last_mut() {
                Some(last) if last.role == ChatRole::User && message.role == ChatRole::User => {
                    last.content.extend(message.content);
                }
                _ => merged.push(message),
            }
        }
        merged
    }

    /// Formats the first user message, which is never omitted: the task, its attachments and a coordinator's lanes.
    fn format_opening(&self) -> String {
        let task = self.claim.task.as_ref();
        let mut opening = task.map(|task| agent_prompt::format_task(task, self.budget_bytes / 2)).unwrap_or_default();
        opening.extend(self.attachments.iter().map(|(path, content)| self.format_attachment(path, content.as_ref())));
        if self.claim.role == AgentRole::Coordinator {
            let lanes = self.context.lanes.iter().map(|lane| {
                let responsibility =
                    text::truncate_chars(lane.responsibility.as_deref().unwrap_or_default(), limits::MAX_NOTE_CHARS);
                format!(
                    "- {} ({}), thread_id \"{}\", tags {}. {responsibility}\n",
                    lane.title,
                    lane.purpose,
                    lane.id,
                    json!(lane.capability_tags)
                )
            });
            opening += &format_section("Lanes", &lanes.collect::<String>(), self.budget_bytes / 8);
        }
        let messages = &self.context.messages;
        // A chat's brief is the latest message from a person.
        if let Some(index) = self.find_latest_person_index().filter(|index| *index < self.omitted_count) {
            opening += &self.format_person_message(index).unwrap_or_default();
        }
        let starts_with_person = messages.first().is_none_or(|message| message.person_name.is_some());
        if self.omitted_count > 0 || opening.is_empty() && !starts_with_person {
            opening += "\n[Earlier steps are left out, to save room.]\n";
        }
        opening
    }

    fn format_attachment(&self, path: &str, content: Option<&PromptFile>) -> String {
        match content {
            Some(PromptFile::Text { text, is_partial }) => {
                let is_text = |(_, content): &&(_, Option<_>)| matches!(content, Some(PromptFile::Text { .. }));
                let end =
                    text.floor_char_boundary(self.budget_bytes / 5 / self.attachments.iter().filter(is_text).count());
                let heading = if *is_partial || end < text.len() {
                    format!("The start of {path}; read_file has the rest")
                } else {
                    format!("The text of {path}")
                };
                format_section(&heading, &text[..end], usize::MAX)
            }
            Some(PromptFile::Unreadable { reason }) => format!("\n{path} cannot be read. {reason}\n"),
            _ => format_media_notice(self.media.get_attachment_state(path))
                .map(|notice| format!("\n{path}: {notice}\n"))
                .unwrap_or_default(),
        }
    }

    /// Formats the user message that precedes this run's messages: tool warnings and the turn's context.
    fn format_turn_context(&self) -> String {
        let is_on_task = self.claim.task.is_some();
        let turn_context = is_on_task
            .then(|| agent_prompt::format_turn_context_at(self.claim, self.started_at, self.budget_bytes / 3));
        format_section("Tools that are missing", &self.warnings.join("\n"), self.budget_bytes / 8)
            + &turn_context.unwrap_or_default()
    }

    fn find_latest_person_index(&self) -> Option<usize> {
        self.context.messages.iter().rposition(|message| message.person_name.is_some())
    }

    /// Formats the message at `index`, or returns `None` if it is the model's. A chat's latest one carries the time.
    fn format_person_message(&self, index: usize) -> Option<String> {
        let message = &self.context.messages[index];
        let name = message.person_name.as_ref()?;
        let mut text = format!("{name}: {}", agent_prompt::truncate_bytes(&message.text, self.budget_bytes / 2));
        if self.claim.task.is_none() && self.find_latest_person_index() == Some(index) {
            text += &format!("\n\n[{}]", agent_prompt::format_current_time(self.claim, self.started_at));
        }
        Some(text)
    }

    /// Returns the reasoning of the message at `index` that `model` must be sent again.
    fn select_reasoning(&self, index: usize, model: &LlmTarget) -> Vec<ContentPart> {
        let stored = self.context.messages[index].reasoning.as_ref().filter(|stored| stored.model == model.full_name());
        let mut parts: Vec<ContentPart> =
            stored.and_then(|stored| serde_json::from_value(stored.parts.clone()).ok()).unwrap_or_default();
        match model.provider.kind {
            ProviderKind::Anthropic | ProviderKind::OpenAi if index < self.unchanged_index => parts.clear(),
            ProviderKind::OpenAiCompatible => {
                let received = parts.extract_if(.., |part| part.is_reasoning_content()).last();
                let received = received.and_then(ContentPart::into_reasoning_content);
                let text = match self.reasoning_echo {
                    ReasoningEcho::AsReceived => received,
                    ReasoningEcho::Never => None,
                    ReasoningEcho::Always => received.or(Some(" ".into())),
                };
                let truncate = |text: String| agent_prompt::truncate_bytes(&text, self.budget_bytes / 4);
                parts.extend(text.map(truncate).map(ContentPart::ReasoningContent));
            }
            _ => {}
        }
        parts
    }

    fn format_result(&self, call: &CallRow, limit: ResultLimit) -> String {
        let is_media = call.name == READ_FILE && call.result.as_deref() == Some(MEDIA_RESULT);
        let notice = is_media.then(|| format_media_notice(self.media.get_call_state(call.id))).flatten();
        notice.map_or_else(|| limit.format_result(call), String::from)
    }

    /// Converts the stored message at `index`, with its tool calls and their results, to provider messages.
    fn build_messages_at(&self, index: usize, model: &LlmTarget) -> Vec<ChatMessage> {
        let message = &self.context.messages[index];
        if let Some(text) = self.format_person_message(index) {
            return vec![ChatMessage::user(text)];
        }

        let mut parts = self.select_reasoning(index, model);
        let mut signatures =
            Some(parts.iter().filter_map(|part| part.as_thought_signature().map(String::from)).collect::<Vec<_>>())
                .filter(|all| !all.is_empty());
        let text = agent_prompt::truncate_bytes(&message.text, self.budget_bytes / 4);
        parts.extend((!text.is_empty()).then_some(ContentPart::Text(text)));
        let limit = self.get_result_limit(message.calls.len());
        let mut results = Vec::new();
        for (position, call) in message.calls.iter().enumerate() {
            let request = ToolCall {
                // Some providers accept only ids of nine alphanumeric characters.
                call_id: format!("c{index:06x}{position:02x}"),
                fn_name: call.name.clone(),
                fn_arguments: truncate_arguments(&call.arguments, 2 * limit.page_bytes),
                thought_signatures: signatures.take(),
            };
            results.push(ToolResponse::from_tool_call(&request, self.format_result(call, limit)));
            parts.push(request.into());
        }
        let assistant_message = ChatMessage::assistant(MessageContent::from_parts(parts));
        // Few providers accept an image inside a tool result, so it follows in a user message.
        let media: Vec<_> = message.calls.iter().flat_map(|call| self.media.build_parts(Some(call.id))).collect();
        match (results.is_empty(), message.text.is_empty(), &self.claim.task) {
            (false, ..) => vec![
                assistant_message,
                ChatMessage::tool(MessageContent::from_tool_responses(results)),
                ChatMessage::user(MessageContent::from_parts(media)),
            ],
            (true, false, None) => vec![assistant_message],
            (true, false, Some(_)) => vec![assistant_message, ChatMessage::user(CONTINUE_PROMPT)],
            (true, true, _) => vec![ChatMessage::user("Your last message was empty. Go on.")],
        }
    }
}

pub fn convert_tool(tool: ToolDescription) -> Tool {
    // OpenAI's strict mode, its default for Responses, would make every argument required.
    Tool::new(tool.name).with_description(tool.description).with_schema(tool.input_schema).with_strict(false)
}

/// Returns what the model is told of a media file in `state`, if the file is not in the prompt.
fn format_media_notice(state: MediaState) -> Option<&'static str> {
    match state {
        MediaState::Pending | MediaState::Accepted => None,
        MediaState::Rejected => Some("You cannot view this file. Go on without it, and say so in your result."),
        MediaState::Absent => Some("This file is not shown, to save room. Call read_file to view it."),
    }
}

/// Truncates each top-level string in `arguments` to `max_bytes`. Always returns an object, as providers require.
fn truncate_arguments(arguments: &Value, max_bytes: usize) -> Value {
    let truncate_field = |(name, value): (&String, &Value)| {
        (
            name.clone(),
            value.as_str().map_or_else(|| value.clone(), |text| agent_prompt::truncate_bytes(text, max_bytes).into()),
        )
    };
    arguments.as_object().into_iter().flatten().map(truncate_field).collect::<JsonObject>().into()
}
