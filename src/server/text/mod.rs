//! Pure text processing: Markdown, search terms and delimited files.

pub mod csv_preview;
pub mod delimited;
pub mod markdown;
pub mod search;

pub mod encoding;
