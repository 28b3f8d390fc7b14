//! Converts a PDF, Word, Excel, PowerPoint or OpenDocument file to Markdown.

use std::fs;

use anydoc::ConvertError;

use crate::server::sandbox::{OUTPUT_FILE, Unreadable, get_input_name};

/// Converts the first input, whose format is detected from its content, and writes the text to [`OUTPUT_FILE`].
pub fn convert() -> Result<(), Unreadable> {
    let write_markdown = || {
        let markdown = anydoc::to_markdown_bytes(&fs::read(get_input_name(0))?, None)?;
        Ok(fs::write(OUTPUT_FILE, markdown.replace('\0', ""))?)
    };
    write_markdown().map_err(|error| {
        let needs_ocr = matches!(error, ConvertError::NeedsOcr { .. });
        let reason = match error {
            ConvertError::Encrypted => "It is protected by a password. Attach a copy without one.".into(),
            ConvertError::NeedsOcr { .. } => format!("It has scanned pages without text: {error}."),
            ConvertError::ResourceLimit { .. } => format!("It is too large to convert to text ({error})."),
            _ => "It is damaged, or is not a supported document.".into(),
        };
        Unreadable { reason, needs_ocr }
    })
}
