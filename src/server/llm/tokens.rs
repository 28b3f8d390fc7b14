//! Estimates token counts without a tokenizer, which differs for each model.

use genai::chat::{ChatMessage, ChatRequest, ContentPart};
use serde_json::json;

/// The cost of a large image, or of a short scanned PDF.
pub const TOKENS_PER_MEDIA_FILE: usize = 1600;
/// The role and delimiters that a chat template adds.
const TOKENS_PER_MESSAGE: usize = 8;

/// Estimates the tokens in `text`, erring high. Many tokenizers spend a token on each digit and each CJK character.
pub fn estimate_text_tokens(text: &str) -> usize {
    let count_quarters = |c: char| match c {
        'a'..='z' | 'A'..='Z' | ' ' => 1,
        '0'..='9' => 4,
        _ if c.len_utf8() <= 2 => 3,
        _ => 4,
    };
    text.chars().map(count_quarters).sum::<usize>().div_ceil(4)
}

pub fn estimate_message_tokens(messages: &[ChatMessage]) -> usize {
    let estimate_part = |part: &ContentPart| match part {
        ContentPart::Text(text) | ContentPart::ReasoningContent(text) => estimate_text_tokens(text),
        ContentPart::Binary(_) => TOKENS_PER_MEDIA_FILE,
        ContentPart::ToolCall(call) => TOKENS_PER_MESSAGE + estimate_text_tokens(&call.fn_arguments.to_string()),
        ContentPart::ToolResponse(result) => TOKENS_PER_MESSAGE + estimate_text_tokens(&result.content),
        ContentPart::ThoughtSignature(_) | ContentPart::Custom(_) => 0,
    };
    messages.iter().map(|message| TOKENS_PER_MESSAGE + message.content.iter().map(estimate_part).sum::<usize>()).sum()
}

/// Returns the tokens that `byte_count` bytes of text are billed as, if the provider reports no usage.
pub fn convert_bytes_to_tokens(byte_count: usize) -> u64 {
    byte_count as u64 / 4
}

/// Returns the input tokens that `request` is billed as, if the provider reports no usage.
pub fn estimate_billed_tokens(request: &ChatRequest) -> u64 {
    let count_part = |part: &ContentPart| match part {
        ContentPart::Binary(_) => TOKENS_PER_MEDIA_FILE as u64,
        text_part => convert_bytes_to_tokens(text_part.size()),
    };
    let message_tokens: u64 = request.messages.iter().flat_map(|message| message.content.iter()).map(count_part).sum();
    message_tokens + convert_bytes_to_tokens(json!([request.system, request.tools]).to_string().len())
}
