//! Opens and lists a task's files on a given connection, for both the board and the tools.

pub mod extraction;
pub mod input_files;
pub mod staged_io;
pub mod text_range;

use bytes::Bytes;

use crate::{
    model::{
        Attachment, Error, ErrorCode, ListingQuery, Pagination, Result, WorkspaceEntry, WorkspaceListing,
        WorkspacePath, file_name, format_task_key, limits,
    },
    server::store::{self, Conn, UnixMillis, blobs::Blob, files, tasks::TaskRow},
};

const UPLOADS_DIRECTORY: &str = "/task/uploads";

/// An uploaded file that is in blob storage but not yet in a workspace.
#[derive(Clone, serde::Serialize)]
pub struct Upload {
    pub original_name: String,
    pub blob: Blob,
}

/// A workspace file whose content has been located.
pub struct OpenFile {
    pub path: WorkspacePath,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Stored(Blob),
    /// Text generated from the database: `TASK.md` or `JOURNAL.md`.
    Rendered(Bytes),
}

impl OpenFile {
    pub fn size(&self) -> u64 {
        match &self.content {
            Content::Stored(blob) => blob.size,
            Content::Rendered(text) => text.len() as u64,
        }
    }

    pub fn sha256(&self) -> Option<&str> {
        match &self.content {
            Content::Stored(blob) => Some(&blob.sha256),
            Content::Rendered(_) => None,
        }
    }

    pub fn mime_type(&self) -> &'static str {
        guess_mime_type(&self.path)
    }
}

pub fn guess_mime_type(path: &WorkspacePath) -> &'static str {
    mime_guess::from_path(path.as_str()).first_raw().unwrap_or("application/octet-stream")
}

fn directory_error(path: &WorkspacePath) -> Error {
    Error::invalid("path", format!("`{path}` is a folder"))
}

/// Returns an error if `path` is a file or directory that the server manages.
pub fn require_writable(path: &WorkspacePath) -> Result<()> {
    match path.as_str() {
        WorkspacePath::BRIEF => {
            Err(ErrorCode::Forbidden.with_message("/task/TASK.md is kept by the board and cannot be written."))
        }
        WorkspacePath::JOURNAL => {
            Err(ErrorCode::Forbidden.with_message("/task/JOURNAL.md can only be added to, with append_file."))
        }
        _ if path.is_root() || path.as_str() == UPLOADS_DIRECTORY => Err(directory_error(path)),
        _ => Ok(()),
    }
}

/// Renders `TASK.md`.
fn render_brief(task: &TaskRow) -> String {
    let mut brief = format!("# {}: {}\n", format_task_key(task.number), task.title);
    if !task.description.is_empty() {
        brief.extend(["\n", &task.description, "\n"]);
    }
    if !task.attachments.is_empty() {
        brief += "\n## Attachments\n\n";
        brief.extend(task.attachments.iter().flat_map(|attachment| ["- ", &attachment.path, "\n"]));
    }
    brief
}

/// Opens `path`, which may be a file of one of `task`'s inputs.
pub async fn open(conn: &mut Conn, task: &TaskRow, path: &WorkspacePath) -> Result<OpenFile> {
    match input_files::find_within(conn, task.id, path).await? {
        Some(file) if file.path == path.as_str() => {
            let blob = Blob { sha256: file.sha256, size: file.size_bytes };
            Ok(OpenFile { path: path.clone(), content: Content::Stored(blob) })
        }
        Some(_) => Err(directory_error(path)),
        None => open_without_inputs(conn, task, path).await,
    }
}

/// Like [`open`], as if `task` had no inputs.
pub async fn open_without_inputs(conn: &mut Conn, task: &TaskRow, path: &WorkspacePath) -> Result<OpenFile> {
    let content = match path.as_str() {
        WorkspacePath::BRIEF => Content::Rendered(render_brief(task).into()),
        WorkspacePath::JOURNAL => Content::Rendered(store::journal::get_text(conn, task.id).await?.into()),
        _ => {
            let file =
                files::find(conn, task.id, path).await?.ok_or_else(|| Error::not_found(&format!("file: {path}")))?;
            let sha256 = file.sha256.ok_or_else(|| directory_error(path))?;
            Content::Stored(Blob { sha256, size: file.size })
        }
    };
    Ok(OpenFile { path: path.clone(), content })
}

/// Returns one page of the directory that `query` names in `task`'s workspace. The files of its inputs come last.
pub async fn list(conn: &mut Conn, task: &TaskRow, query: &ListingQuery) -> Result<WorkspaceListing> {
    let directory = WorkspacePath::parse(query.path.as_deref().unwrap_or_default())?;
    let input_entries = input_files::list_entries(conn, task.id, &directory, query.recursive == Some(true)).await?;
    list_page(conn, task, query, input_entries).await
}

/// Like [`list`], as if `task` had no inputs.
pub async fn list_without_inputs(conn: &mut Conn, task: &TaskRow, query: &ListingQuery) -> Result<WorkspaceListing> {
    list_page(conn, task, query, Vec::new()).await
}

/// Returns the page that `query` selects from the managed files, the stored rows and `input_entries`, in that order.
async fn list_page(
    conn: &mut Conn,
    task: &TaskRow,
    query: &ListingQuery,
    mut input_entries: Vec<WorkspaceEntry>,
) -> Result<WorkspaceListing> {
    let directory = WorkspacePath::parse(query.path.as_deref().unwrap_or_default())?;
    let pagination = Pagination::new(query.limit.or(Some(limits::MAX_PAGE_ROWS)), query.offset)?;
    let exists = directory.is_root()
        || !input_entries.is_empty()
        || files::find(conn, task.id, &directory).await?.is_some_and(|row| row.sha256.is_none());

    let build_managed_entry = |path: &str, size: u64, modified_at: UnixMillis| WorkspaceEntry {
        path: path.into(),
        name: file_name(path).into(),
        is_dir: false,
        size_bytes: Some(size),
        sha256: None,
        modified_at: modified_at.into(),
    };
    let mut entries = Vec::new();
    if directory.is_root() {
        entries.push(build_managed_entry(WorkspacePath::BRIEF, render_brief(task).len() as u64, task.updated_at));
        entries.push(build_managed_entry(WorkspacePath::JOURNAL, task.journal_bytes, task.updated_at));
    }
    // The index of an input entry depends on the count of stored rows, so the query may skip rows only if there is none.
    let row_offset = if input_entries.is_empty() { pagination.offset.saturating_sub(entries.len() as u32) } else { 0 };
    let remaining_offset = pagination.offset - row_offset;
    let stored_page = Pagination { limit: remaining_offset.saturating_add(pagination.limit + 1), offset: row_offset };
    let rows = match query.recursive {
        Some(true) => files::list_descendants(conn, task.id, &directory, stored_page).await?,
        _ => files::list_children(conn, task.id, &directory, stored_page).await?,
    };
    // `/task/inputs` is also a stored directory if the task has its own files there.
    input_entries.retain(|entry| !entry.is_dir || rows.iter().all(|row| row.path != entry.path));
    entries.extend(rows.into_iter().map(Into::into).chain(input_entries));
    entries.drain(..entries.len().min(remaining_offset as usize));
    let has_more = entries.len() > pagination.limit as usize;
    entries.truncate(pagination.limit as usize);
    Ok(WorkspaceListing { exists, files: entries, has_more })
}

impl From<Attachment> for Upload {
    fn from(file: Attachment) -> Self {
        Self { original_name: file.original_name, blob: Blob { sha256: file.sha256, size: file.size_bytes } }
    }
}
