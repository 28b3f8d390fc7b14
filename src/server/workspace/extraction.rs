//! The one conversion of a file to text, for `read_file`, prompts, knowledge bases and previews.

use bytes::Bytes;
use quick_cache::{OptionsBuilder, Weighter, sync::Cache};

use super::Content;
use crate::{
    model::{ErrorCode, Result, text::format_byte_size},
    server::{
        OrInternal,
        sandbox::{Input, Job, MAX_INPUT_BYTES, Sandbox, Unreadable},
        store::blobs::{Blob, BlobStore},
        text::encoding,
    },
};

/// The largest text that is held in memory. A larger file is read in ranges, and must be Unicode.
const MAX_TEXT_BYTES: u64 = 32 << 20;
const CACHE_BYTES: u64 = 128 << 20;
const CACHE_ENTRIES: usize = 4096;
/// The start of a file that decides whether the rest is worth reading.
const HEAD_BYTES: u64 = 256 * 1024;

/// The text of a file, in UTF-8 or in UTF-16 with a byte-order mark.
#[derive(Clone)]
pub struct ExtractedText {
    pub content: Content,
    /// `true` if it is Markdown that was converted from a document, and so cannot be written back.
    pub is_document: bool,
}

pub type Extraction = Result<ExtractedText, Unreadable>;

#[derive(Clone)]
struct TextWeighter;

impl Weighter<String, Extraction> for TextWeighter {
    fn weight(&self, _: &String, extraction: &Extraction) -> u64 {
        let min_weight = CACHE_BYTES / CACHE_ENTRIES as u64;
        match extraction {
            Ok(ExtractedText { content: Content::Rendered(text), .. }) => min_weight.max(text.len() as u64),
            _ => min_weight,
        }
    }
}

/// Converts files in the [`Sandbox`], and caches their text by content hash.
pub struct TextExtractor {
    pub sandbox: Sandbox,
    cache: Cache<String, Extraction, TextWeighter>,
}

impl TextExtractor {
    pub fn new(sandbox: Sandbox) -> Self {
        // An entry must fit in its shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(CACHE_ENTRIES)
            .weight_capacity(CACHE_BYTES)
            .build();
        let options = options.expect("the capacities are set");
        Self { sandbox, cache: Cache::with_options(options, TextWeighter, Default::default(), Default::default()) }
    }

    /// Returns the text of `blob`. Concurrent calls share one conversion.
    pub async fn extract_blob(&self, blobs: &BlobStore, blob: &Blob) -> Result<Extraction> {
        let extract = async {
            let head = blobs.read_bytes(blob, 0..blob.size.min(HEAD_BYTES)).await?;
            if blob.size <= HEAD_BYTES {
                self.extract_bytes(head).await
            } else if encoding::is_document(&head) {
                self.convert_document(Input::Blob(blobs, blob), blob.size).await
            } else if encoding::decode(&head, false).is_none() {
                Ok(Err(Unreadable::binary()))
            } else if blob.size > MAX_TEXT_BYTES {
                Ok(Ok(ExtractedText { content: Content::Stored(blob.clone()), is_document: false }))
            } else {
                self.extract_bytes(blobs.read_bytes(blob, 0..blob.size).await?).await
            }
        };
        self.cache.get_or_insert_async(&blob.sha256, extract).await
    }

    /// Returns the text of `bytes`, which are not cached.
    pub async fn extract_bytes(&self, bytes: Bytes) -> Result<Extraction> {
        if encoding::is_document(&bytes) {
            return self.convert_document(Input::Bytes(&bytes), bytes.len() as u64).await;
        }
        // Unicode stays as it is, so that offsets into it are offsets into the file.
        let decode = move || match encoding::decode_unicode(&bytes, true) {
            Some(_) => Some(bytes),
            None => encoding::decode(&bytes, true).map(Bytes::from),
        };
        let text = tokio::task::spawn_blocking(decode).await.or_internal()?;
        Ok(text
            .map(|text| ExtractedText { content: Content::Rendered(text), is_document: false })
            .ok_or_else(Unreadable::binary))
    }

    async fn convert_document(&self, input: Input<'_>, byte_count: u64) -> Result<Extraction> {
        let reject = |reason| Ok(Err(Unreadable { reason, needs_ocr: false }));
        if byte_count > MAX_INPUT_BYTES {
            return reject(format!("It is over the limit of {} for a document.", format_byte_size(MAX_INPUT_BYTES)));
        }
        let output = match self.sandbox.run::<Result<(), Unreadable>>(&Job::Convert, &[input]).await {
            Err(error) if matches!(error.code, ErrorCode::TooLarge | ErrorCode::Invalid) => {
                return reject(error.message);
            }
            output => output?,
        };
        if let Err(unreadable) = output.response {
            return Ok(Err(unreadable));
        }
        let path = output.get_output_path();
        if tokio::fs::metadata(&path).await.or_internal()?.len() > MAX_TEXT_BYTES {
            return reject(format!("Its text is over the limit of {}.", format_byte_size(MAX_TEXT_BYTES)));
        }
        let text = tokio::fs::read(&path).await.or_internal()?;
        Ok(Ok(ExtractedText { content: Content::Rendered(text.into()), is_document: true }))
    }
}
