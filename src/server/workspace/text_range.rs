//! Reads a byte range of a file as text.

use std::ops::Range;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use super::{Content, OpenFile, staged_io::StagedIo};
use crate::{
    model::{Result, WorkspacePath},
    server::text::encoding::decode_with,
};

/// The maximum number of file bytes that are returned inside JSON.
pub const MAX_CONTENT_BYTES: u64 = 1024 * 1024;
const MAX_CHARACTER_BYTES: u64 = 4;

/// The result of `read_file`. `content` is serialized last, so that a truncated result still has `next_offset`.
#[derive(serde::Serialize)]
pub struct TextRange {
    path: WorkspacePath,
    size_bytes: u64,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<u64>,
    pub content: String,
}

/// Decodes the whole characters in about `limit` bytes from `offset`. Returns `None` if `file` is not text.
pub fn read_text_range(staged: &StagedIo, file: &OpenFile, offset: u64, limit: u64) -> Result<Option<TextRange>> {
    let read_range = |range: Range<u64>| {
        let range = range.start.min(file.size())..range.end.min(file.size());
        match &file.content {
            _ if range.is_empty() => Ok(Bytes::new()),
            Content::Stored(blob) => staged.read(blob, range),
            Content::Rendered(text) => Ok(text.slice(range.start as usize..range.end as usize)),
        }
    };
    let end = offset.saturating_add(limit.max(2 * MAX_CHARACTER_BYTES));
    let bytes = read_range(offset..end)?;
    let head = if offset == 0 { bytes.clone() } else { read_range(0..3)? };
    let (encoding, bom_length) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));

    // Skips the byte-order mark, and the rest of a character that began before the offset.
    let is_continuation = |index: &usize| {
        if encoding == UTF_8 {
            bytes[*index] & 0xc0 == 0x80
        } else {
            let high_byte = bytes.get(index + usize::from(encoding != UTF_16BE));
            (offset + *index as u64) % 2 == 1 || high_byte.is_some_and(|high_byte| high_byte & 0xfc == 0xdc)
        }
    };
    let after_bom = (bom_length as u64).saturating_sub(offset) as usize;
    let skipped_bytes = match offset {
        0 => after_bom,
        _ => (after_bom..bytes.len()).find(|index| !is_continuation(index)).unwrap_or(bytes.len()),
    };
    let truncated = end < file.size();
    let content = decode_with(encoding.new_decoder_without_bom_handling(), &bytes[skipped_bytes..], !truncated);
    Ok(content.map(|content| {
        let decoded_bytes = if encoding == UTF_8 { content.len() } else { 2 * content.encode_utf16().count() };
        let next_offset = truncated.then(|| offset + (skipped_bytes + decoded_bytes) as u64);
        TextRange { path: file.path.clone(), size_bytes: file.size(), truncated, next_offset, content }
    }))
}
