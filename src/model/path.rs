//! Parses and normalizes workspace paths.

use std::fmt;

use unicode_normalization::UnicodeNormalization;

use super::{Error, Result, limits, text};

const ROOT: &str = "/task";
const MAX_UPLOAD_NAME_BYTES: usize = 200;
const MAX_UPLOAD_EXTENSION_BYTES: usize = 16;

/// A normalized absolute path inside a task's workspace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct WorkspacePath(String);

impl WorkspacePath {
    pub const BRIEF: &str = "/task/TASK.md";
    pub const JOURNAL: &str = "/task/JOURNAL.md";
    /// The parent of each input task's directory.
    pub const INPUTS: &str = "/task/inputs";

    /// Validates and normalizes `path`, which may omit the `/task/` prefix.
    pub fn parse(path: &str) -> Result<Self> {
        let reject = |reason: &str| {
            Err(Error::invalid("path", format!("`{}` {reason}", text::truncate_chars(path, 80).escape_debug())))
        };
        let mut normalized = String::from(ROOT);
        // macOS decomposes accents (NFD), and both forms must reference the same file.
        let input: String = text::trim(path).nfc().take(4 * limits::MAX_PATH_BYTES).collect();
        let mut segments = input.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | ".")).peekable();
        if input.starts_with(['/', '\\']) {
            segments.next_if_eq(&"task");
        }
        for segment in segments {
            if segment == ".." {
                return reject("must not contain `..`");
            }
            if segment.contains('\0') {
                return reject(text::NUL_ERROR_MESSAGE);
            }
            if segment.contains(|c: char| c.is_control() || text::is_line_break(c)) {
                return reject("must not contain control characters");
            }
            normalized.extend(["/", segment]);
        }
        if normalized.len().max(input.len()) > limits::MAX_PATH_BYTES {
            return reject("is over the limit of 1024 bytes");
        }
        Ok(Self(normalized))
    }

    /// Returns the path at which to store an upload. Letters of any script and the extension are preserved.
    pub fn for_upload(id: i64, original_name: &str) -> Self {
        let is_allowed = |c: char| {
            if c.is_ascii() { c.is_ascii_alphanumeric() || matches!(c, '.' | '-') } else { !text::is_invisible(c) }
        };
        let base_name = text::trim(original_name.rsplit(['/', '\\']).next().unwrap_or_default());
        let sanitized: String = base_name.nfc().map(|c| if is_allowed(c) { c } else { '_' }).collect();
        let dot = sanitized
            .rfind('.')
            .filter(|dot| sanitized.len() - dot <= MAX_UPLOAD_EXTENSION_BYTES)
            .unwrap_or(sanitized.len());
        let (stem, extension) = sanitized.split_at(dot);
        let stem = if sanitized.is_empty() { "file" } else { &stem[..stem.floor_char_boundary(MAX_UPLOAD_NAME_BYTES)] };
        Self(format!("{ROOT}/uploads/{id}_{stem}{extension}"))
    }

    pub fn root() -> Self {
        Self(ROOT.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0 == ROOT
    }

    /// Returns `true` for the brief and the journal, which the server maintains.
    pub fn is_managed(&self) -> bool {
        matches!(self.as_str(), Self::BRIEF | Self::JOURNAL)
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once('/').filter(|_| !self.is_root()).map(|(parent, _)| Self(parent.into()))
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Returns the directory that holds the files of the input task `task_key`.
pub fn format_input_directory(task_key: &str) -> String {
    format!("{}/{task_key}", WorkspacePath::INPUTS)
}

/// Returns `true` if `path` is `directory` or is under it. Both must be normalized.
pub fn is_within_directory(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('/'))
}

/// Returns the last segment of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the name to display and download `path` as: its file name, without an upload's id prefix.
pub fn display_name(path: &str) -> &str {
    let upload = path.strip_prefix("/task/uploads/").and_then(|name| name.split_once('_'));
    match upload {
        Some((id, name)) if id.len() > 15 && id.bytes().all(|byte| byte.is_ascii_digit()) && !name.contains('/') => {
            name
        }
        _ => file_name(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_spellings_normalize_to_one_path() {
        for spelling in ["/task/a/é.md", "a/é.md", "/a/é.md", "./a//é.md", " a/e\u{301}.md\n", "a\\é.md"] {
            assert_eq!(WorkspacePath::parse(spelling).unwrap().as_str(), "/task/a/é.md", "{spelling:?}");
        }
    }

    #[test]
    fn upload_names_keep_any_script_and_their_extension() {
        let upload = |name: &str| WorkspacePath::for_upload(7, name).to_string();
        assert_eq!(upload("C:\\docs\\보고서 \"v2\".txt"), "/task/uploads/7_보고서__v2_.txt");
        assert_eq!(upload("हिन्दी\u{202e}.md"), "/task/uploads/7_हिन्दी_.md");
        assert_eq!(upload(""), "/task/uploads/7_file");
        assert_eq!(upload(&format!("{}.csv", "한".repeat(400))), format!("/task/uploads/7_{}.csv", "한".repeat(66)));
    }
}
