//! Loads a task's files for a model's prompt: as text, or as an image or a PDF that the model views itself.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::llm_runs::LlmRun;
use crate::model::{Result, text::format_byte_size};

/// Anthropic accepts 5 MB of Base64.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
/// Gemini accepts 20 MB of Base64 in a whole request.
const MAX_PDF_BYTES: u64 = 14_000_000;
const SIGNATURE_BYTES: u64 = 12;

/// A file in the form that a model can be given.
pub enum PromptFile {
    Text { text: String, is_partial: bool },
    Media(MediaFile),
    Unreadable { reason: String },
}

/// An image, or a PDF without text.
pub struct MediaFile {
    pub path: String,
    pub mime_type: &'static str,
    pub base64: Arc<str>,
}

impl LlmRun {
    /// Loads `path`, with up to `max_text_bytes` of its text, and records it if it is unreadable.
    ///
    /// Returns `None` if the file does not exist, or if the approval policy does not allow `read_file`.
    pub async fn load_file(&self, path: &str, max_text_bytes: u64) -> Result<Option<PromptFile>> {
        let file = match self.board.open_run_file(&self.caller, self.claim.run_id, path).await {
            Err(error) if error.is_client_error() => return Ok(None),
            opened => opened?,
        };
        let media_format = match detect_image_type(&self.board.read_bytes(&file, SIGNATURE_BYTES).await?) {
            Some(mime_type) => Ok((mime_type, MAX_IMAGE_BYTES)),
            None => match self.board.read_text_prefix(&file, max_text_bytes).await? {
                Ok(prefix) => return Ok(Some(PromptFile::Text { text: prefix.text, is_partial: prefix.is_partial })),
                Err(unreadable) if unreadable.needs_ocr => Ok(("application/pdf", MAX_PDF_BYTES)),
                Err(unreadable) => Err(unreadable.reason),
            },
        };
        let reason = match media_format {
            Ok((mime_type, max_bytes)) if file.size() <= max_bytes => {
                let base64 = BASE64_STANDARD.encode(self.board.read_bytes(&file, max_bytes).await?).into();
                return Ok(Some(PromptFile::Media(MediaFile { path: file.path.to_string(), mime_type, base64 })));
            }
            Ok((_, max_bytes)) => {
                format!("It has no text, and is over the limit of {} for a model to view.", format_byte_size(max_bytes))
            }
            Err(reason) => reason,
        };
        self.record_unread_file(file.path.as_str(), &reason).await?;
        Ok(Some(PromptFile::Unreadable { reason }))
    }

    /// Records that the model could not read `path`, which is shown beside the task's result.
    pub async fn record_unread_file(&self, path: &str, reason: &str) -> Result<()> {
        match &self.claim.task {
            Some(task) => self.board.record_unread_file(task.id, path, reason).await,
            None => Ok(()),
        }
    }
}

/// Returns the type of an image that providers accept, from its first bytes. They reject a type that does not match.
fn detect_image_type(head: &[u8]) -> Option<&'static str> {
    match head {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
