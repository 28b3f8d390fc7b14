//! Removes the reasoning that some models write into their text, between `<think>` and `</think>`.

const OPENING_TAG: &str = "<think>";
const CLOSING_TAG: &str = "</think>";

/// Returns `text` without a leading block of reasoning. A tag elsewhere is ordinary text.
pub fn strip_reasoning(text: &str) -> &str {
    if text.trim_start().starts_with(OPENING_TAG) {
        return text.split_once(CLOSING_TAG).map_or("", |(_, reply)| reply.trim_start());
    }
    // Some chat templates put the opening tag in the prompt, so that the text has only the closing one.
    match text.split_once("\n</think>\n") {
        Some((reasoning, reply)) if !reasoning.contains(OPENING_TAG) && !reasoning.contains("```") => {
            reply.trim_start()
        }
        _ => text,
    }
}

/// Withholds a leading block of reasoning from streamed text.
#[derive(Default)]
pub struct ReasoningFilter {
    buffer: String,
    is_in_reply: bool,
}

impl ReasoningFilter {
    /// Consumes `chunk`, and returns the text that can now be shown.
    pub fn push(&mut self, chunk: &str) -> String {
        let search_start = self.buffer.floor_char_boundary(self.buffer.len().saturating_sub(CLOSING_TAG.len()));
        self.buffer += chunk;
        if !self.is_in_reply {
            let start = self.buffer.trim_start();
            if start.starts_with(OPENING_TAG) {
                let Some((_, reply)) = self.buffer[search_start..].split_once(CLOSING_TAG) else {
                    return String::new();
                };
                self.buffer = reply.trim_start().into();
            } else if OPENING_TAG.starts_with(start) {
                return String::new();
            }
            self.is_in_reply = true;
        }
        std::mem::take(&mut self.buffer)
    }
}
