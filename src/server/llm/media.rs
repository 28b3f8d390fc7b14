//! Tracks the images and scanned PDFs in a run's prompt.

use genai::chat::ContentPart;

use super::tokens::TOKENS_PER_MEDIA_FILE;
use crate::{
    model::{CallId, file_name},
    server::board::llm_runs::MediaFile,
};

/// Anthropic restricts the dimensions of images in a request that has more.
const MAX_FILES: usize = 20;
/// Gemini accepts requests of up to 20 MB.
const MAX_TOTAL_BASE64_BYTES: usize = 19_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum MediaState {
    /// No request that has it has succeeded yet.
    Pending,
    Accepted,
    Rejected,
    /// It is not in the prompt, for lack of space or because an earlier run read it.
    Absent,
}

struct Entry {
    /// The `read_file` call that returned the file, or `None` for an attachment.
    call_id: Option<CallId>,
    file: MediaFile,
    state: MediaState,
}

/// The media files of one run, oldest first.
pub struct MediaSet {
    entries: Vec<Entry>,
    max_files: usize,
}

impl Entry {
    fn is_included(&self) -> bool {
        matches!(self.state, MediaState::Pending | MediaState::Accepted)
    }

    fn exclude(&mut self, state: MediaState) {
        self.state = state;
        self.file.base64 = "".into();
    }
}

impl MediaSet {
    pub fn new(context_tokens: usize) -> Self {
        Self { entries: Vec::new(), max_files: (context_tokens / 4 / TOKENS_PER_MEDIA_FILE).clamp(1, MAX_FILES) }
    }

    /// Adds `file`, and evicts those that the model has seen if necessary. Returns `false` if it still does not fit.
    pub fn insert(&mut self, call_id: Option<CallId>, file: MediaFile) -> bool {
        loop {
            let sizes = self.entries.iter().filter(|entry| entry.is_included()).map(|entry| entry.file.base64.len());
            if sizes.clone().count() < self.max_files
                && sizes.sum::<usize>() + file.base64.len() <= MAX_TOTAL_BASE64_BYTES
            {
                self.entries.push(Entry { call_id, file, state: MediaState::Pending });
                return true;
            }
            match self.entries.iter_mut().find(|entry| entry.state == MediaState::Accepted) {
                Some(oldest) => oldest.exclude(MediaState::Absent),
                None => return false,
            }
        }
    }

    /// Removes the files that the model has seen.
    pub fn evict_accepted(&mut self) {
        let accepted = self.entries.iter_mut().filter(|entry| entry.state == MediaState::Accepted);
        accepted.for_each(|entry| entry.exclude(MediaState::Absent));
    }

    /// Records that a request with the pending files succeeded.
    pub fn accept_pending(&mut self) {
        let pending = self.entries.iter_mut().filter(|entry| entry.state == MediaState::Pending);
        pending.for_each(|entry| entry.state = MediaState::Accepted);
    }

    /// Removes the pending images or the pending PDFs, whichever `error_message` implicates, and returns their paths.
    ///
    /// PDFs are removed first by default, because fewer servers accept them.
    pub fn reject_pending(&mut self, error_message: &str) -> Vec<String> {
        let message = error_message.to_lowercase();
        let blames_images = message.contains("image") && !message.contains("pdf") && !message.contains("file");
        let mut pending: Vec<_> = self.entries.iter_mut().filter(|entry| entry.state == MediaState::Pending).collect();
        let is_blamed = |entry: &Entry| entry.file.mime_type.starts_with("image/") == blames_images;
        if pending.iter().any(|entry| is_blamed(entry)) {
            pending.retain(|entry| is_blamed(entry));
        }
        pending.iter_mut().for_each(|entry| entry.exclude(MediaState::Rejected));
        pending.iter().map(|entry| entry.file.path.clone()).collect()
    }

    /// Returns the number of files that were inserted and then removed.
    pub fn count_excluded(&self) -> usize {
        self.entries.iter().filter(|entry| !entry.is_included()).count()
    }

    pub fn get_call_state(&self, call_id: CallId) -> MediaState {
        self.entries.iter().find(|entry| entry.call_id == Some(call_id)).map_or(MediaState::Absent, |entry| entry.state)
    }

    pub fn get_attachment_state(&self, path: &str) -> MediaState {
        let entry = self.entries.iter().find(|entry| entry.call_id.is_none() && entry.file.path == path);
        entry.map_or(MediaState::Absent, |entry| entry.state)
    }

    /// Returns a label and the content for each included file of `call_id`, or of the attachments if it is `None`.
    pub fn build_parts(&self, call_id: Option<CallId>) -> impl Iterator<Item = ContentPart> {
        let included = self.entries.iter().filter(move |entry| entry.call_id == call_id && entry.is_included());
        included.flat_map(|Entry { file, .. }| {
            let name = Some(file_name(&file.path).into());
            [
                ContentPart::Text(format!("The file {}:", file.path)),
                ContentPart::from_binary_base64(file.mime_type, file.base64.clone(), name),
            ]
        })
    }
}
