//! Reads workspace files into memory, as bytes or as text.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::TryStreamExt;

use crate::{
    model::{FileContent, FileRef, Result, TaskId, TaskRef, file_name},
    server::{
        board::{Board, Caller},
        sandbox::Unreadable,
        store::{Record, unread_files::UnreadFileRow},
        text::encoding::{decode, is_document},
        workspace::{Content, OpenFile, staged_io::StagedIo, text_range::MAX_CONTENT_BYTES},
    },
};

/// The start of a file's text.
pub struct TextPrefix {
    pub text: String,
    pub is_partial: bool,
    /// `true` if the text is Markdown that was converted from a document.
    pub is_document: bool,
}

impl Board {
    /// Returns the start of `file`, as text if it can be decoded and otherwise as Base64.
    pub async fn read_file(&self, caller: &Caller, task: TaskRef, file: &FileRef) -> Result<FileContent> {
        let file = self.open_file(caller, task, file).await?;
        let (bytes, text) = self.read_prefix(&file, MAX_CONTENT_BYTES).await?;
        Ok(FileContent {
            path: file.path.to_string(),
            name: file_name(file.path.as_str()).into(),
            mime_type: file.mime_type().into(),
            is_text: text.is_some(),
            size_bytes: file.size(),
            truncated: file.size() > MAX_CONTENT_BYTES,
            content_base64: text.is_none().then(|| BASE64_STANDARD.encode(bytes)),
            content: text,
        })
    }

    /// Reads up to `limit` bytes of `file`. Also returns them decoded, if they are text.
    async fn read_prefix(&self, file: &OpenFile, limit: u64) -> Result<(Vec<u8>, Option<String>)> {
        let bytes = self.read_bytes(file, limit).await?;
        let text = if is_document(&bytes) { None } else { decode(&bytes, file.size() <= limit) };
        Ok((bytes, text))
    }

    /// Reads up to `limit` bytes of `file`.
    pub(in crate::server) async fn read_bytes(&self, file: &OpenFile, limit: u64) -> Result<Vec<u8>> {
        let chunks = self.stream_file(file, 0..limit.min(file.size())).await?;
        Ok(chunks.try_collect::<Vec<_>>().await?.concat())
    }

    /// Returns about the first `limit` bytes of the text of `file`, converting it if it is a document.
    pub(in crate::server) async fn read_text_prefix(
        &self,
        file: &OpenFile,
        limit: u64,
    ) -> Result<Result<TextPrefix, Unreadable>> {
        let decode_prefix = |bytes: &[u8], size: u64, is_document| {
            let text = decode(bytes, size <= limit).ok_or_else(Unreadable::binary)?;
            Ok(TextPrefix { text, is_partial: size > limit, is_document })
        };
        let bytes = self.read_bytes(file, limit).await?;
        let blob = match &file.content {
            Content::Stored(blob) if is_document(&bytes) => blob,
            _ => return Ok(decode_prefix(&bytes, file.size(), false)),
        };
        let converted = match self.text_extractor().extract_blob(self.blobs(), blob).await? {
            Ok(text) => OpenFile { path: file.path.clone(), content: text.content },
            Err(unreadable) => return Ok(Err(unreadable)),
        };
        Ok(decode_prefix(&self.read_bytes(&converted, limit).await?, converted.size(), true))
    }

    /// Records that an agent could not read `path`, so that the next deliverable of `task_id` says so.
    pub(in crate::server) async fn record_unread_file(&self, task_id: TaskId, path: &str, reason: &str) -> Result<()> {
        let mut tx = self.database().write().await?;
        UnreadFileRow { task_id, path: path.into(), reason: reason.into() }.insert_if_absent(tx.conn()).await?;
        tx.commit().await
    }

    /// Does the I/O that the last attempt of a command lacked, and returns `false` if there was none.
    pub(in crate::server::board) async fn stage_missing(&self, staged: &StagedIo) -> Result<bool> {
        staged.stage_missing(self.blobs(), self.database(), self.text_extractor(), self.config().max_file_bytes).await
    }
}
