//! The tools that read and write a task's workspace.

use serde_json::{Value, json};

use super::{TaskAccess, Tool, ToolContext};
use crate::{
    model::{
        AgentRole, Error, ErrorCode, ListingQuery, Result, Validator, WorkspacePath, journal, request_types, text,
        validate_file_size,
    },
    server::{
        json::to_value,
        workspace::{
            Content, OpenFile, require_writable,
            staged_io::UnreadFile,
            text_range::{MAX_CONTENT_BYTES, TextRange, read_text_range},
        },
    },
};

request_types! {
    /// Reads a file in the task's workspace as text, a page at a time. It converts PDF and Office documents.
    pub struct ReadFile {
        path: String,
        /// The byte to start at, for a file that was `truncated`: its `next_offset`.
        offset: Option<u64>,
        /// How many bytes to read.
        limit: Option<u32>,
    }

    /// Creates or replaces a text file in the task's workspace. Put results under /task/artifacts/.
    pub struct WriteFile {
        path: String,
        content: String,
    }

    /// Adds to the end of a text file of up to 1 MiB, creating it if needed. This is how to add to /task/JOURNAL.md.
    pub struct AppendFile {
        path: String,
        content: String,
    }

    /// Replaces the one occurrence of `old_string` in a text file of up to 1 MiB.
    pub struct EditFile {
        path: String,
        old_string: String,
        new_string: String,
    }

    /// Lists a directory of the task's workspace, 1,000 entries at a time.
    pub struct ListDirectory {
        /// /task by default.
        path: Option<String>,
        /// Lists every file below the directory.
        recursive: Option<bool>,
        offset: Option<u32>,
    }
}

/// Opens the text of `path`. Also returns `true` if that text was converted from a document.
async fn open_text(context: &mut ToolContext<'_>, path: &WorkspacePath) -> Result<(OpenFile, bool)> {
    let file = context.transaction.open_file(path).await?;
    let Content::Stored(blob) = &file.content else { return Ok((file, false)) };
    match context.transaction.staged.extract_text(blob)? {
        Ok(text) => Ok((OpenFile { content: text.content, ..file }, text.is_document)),
        Err(cause) => {
            let error = ErrorCode::Invalid.with_message(format!("`{path}` cannot be read as text. {}", cause.reason));
            let task_id = context.transaction.task().id;
            context.transaction.staged.set_unread_file(UnreadFile { task_id, path: path.to_string(), cause });
            Err(error)
        }
    }
}

fn read_range(context: &ToolContext<'_>, file: &OpenFile, offset: u64, limit: u64) -> Result<TextRange> {
    read_text_range(&context.transaction.staged, file, offset, limit)?
        .ok_or_else(|| Error::invalid("path", format!("`{}` is over 32 MiB, so it must be UTF-8 or UTF-16", file.path)))
}

/// Reads all of `path` as text, for an edit. Returns `TooLarge` if it exceeds `MAX_CONTENT_BYTES`.
async fn read_whole_text(context: &mut ToolContext<'_>, path: &WorkspacePath) -> Result<String> {
    let (file, is_document) = open_text(context, path).await?;
    if is_document {
        return Err(Error::invalid("path", format!("`{path}` is a document, which cannot be edited as text")));
    }
    if file.size() > MAX_CONTENT_BYTES {
        return Err(ErrorCode::TooLarge
            .with_message(format!("`{path}` is over the limit of 1 MiB for changes in place. Write it whole.")));
    }
    Ok(read_range(context, &file, 0, MAX_CONTENT_BYTES)?.content)
}

async fn write_text_file(context: &mut ToolContext<'_>, path: &WorkspacePath, text: String) -> Result<Value> {
    validate_file_size(path.as_str(), text.len() as u64, context.transaction.config.max_file_bytes)?;
    to_value(context.transaction.write_text(path, text).await?)
}

impl Tool for ReadFile {
    const NAME: &str = "read_file";
    const TASK_ACCESS: TaskAccess = TaskAccess::Read;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let limit = self.limit.map_or(MAX_CONTENT_BYTES, |limit| MAX_CONTENT_BYTES.min(limit.into()));
        let (file, _) = open_text(context, &WorkspacePath::parse(&self.path)?).await?;
        to_value(read_range(context, &file, self.offset.unwrap_or(0), limit)?)
    }
}

impl Tool for WriteFile {
    const NAME: &str = "write_file";
    const TASK_ACCESS: TaskAccess = TaskAccess::Write;

    fn authorize(&self, _: AgentRole) -> Result<()> {
        require_writable(&WorkspacePath::parse(&self.path)?)
    }

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        write_text_file(context, &WorkspacePath::parse(&self.path)?, self.content).await
    }
}

impl Tool for AppendFile {
    const NAME: &str = "append_file";
    const TASK_ACCESS: TaskAccess = TaskAccess::Write;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let path = WorkspacePath::parse(&self.path)?;
        if path.as_str() == WorkspacePath::JOURNAL {
            let mut validator = Validator::default();
            let note = validator.validate_required_text("content", &self.content);
            context.transaction.append_to_journal(None, &journal::render_note(&validator.into_result(note)?)).await?;
            return Ok(json!({ "path": path, "size_bytes": context.transaction.task().journal_bytes }));
        }
        let existing = match read_whole_text(context, &path).await {
            Err(error) if error.code == ErrorCode::NotFound => String::new(),
            existing => existing?,
        };
        write_text_file(context, &path, existing + &self.content).await
    }
}

impl Tool for EditFile {
    const NAME: &str = "edit_file";
    const TASK_ACCESS: TaskAccess = TaskAccess::Write;

    fn authorize(&self, _: AgentRole) -> Result<()> {
        require_writable(&WorkspacePath::parse(&self.path)?)
    }

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let path = WorkspacePath::parse(&self.path)?;
        let existing = read_whole_text(context, &path).await?;
        let mut old = self.old_string;
        let mut new = self.new_string;
        if !existing.contains(&old) && existing.contains("\r\n") {
            [old, new] = [old, new].map(|text| text::normalize_line_endings(&text).replace('\n', "\r\n"));
        }
        match existing.matches(&old).count() {
            1 if !old.is_empty() => write_text_file(context, &path, existing.replacen(&old, &new, 1)).await,
            _ if old.is_empty() => Err(Error::invalid("old_string", "must not be empty")),
            count => Err(Error::invalid(
                "old_string",
                format!("must occur exactly once in `{path}`; it occurs {count} times"),
            )),
        }
    }
}

impl Tool for ListDirectory {
    const NAME: &str = "list_directory";
    const TASK_ACCESS: TaskAccess = TaskAccess::Read;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let Self { path, recursive, offset } = self;
        to_value(context.transaction.list_files(&ListingQuery { path, recursive, offset, limit: None }).await?)
    }
}
