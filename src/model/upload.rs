//! Files that the browser uploads.

use std::rc::Rc;

use web_sys::{AbortSignal, File};

use super::{ErrorCode, Result, text};

/// Files to send with a request, in the browser. A plain `Vec<File>` converts into it.
#[derive(Clone, Default)]
pub struct Files {
    /// At most 50 files.
    pub files: Vec<File>,
    /// Called with the fraction that has been uploaded, from 0 to 1.
    pub on_progress: Option<Rc<dyn Fn(f64)>>,
    /// Aborting it stops the upload.
    pub cancel: Option<AbortSignal>,
}

impl From<Vec<File>> for Files {
    fn from(files: Vec<File>) -> Self {
        Self { files, ..Self::default() }
    }
}

/// Returns `TooLarge` if `size` exceeds `limit`. Both are in bytes.
pub fn validate_file_size(name: &str, size: u64, limit: u64) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    Err(ErrorCode::TooLarge
        .with_message(format!("`{name}` is over the limit of {} for a file.", text::format_byte_size(limit))))
}
