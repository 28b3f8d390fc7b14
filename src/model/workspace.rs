//! Files in a task's workspace: attachments, listings and references.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{ActorId, AssignmentId, TaskRef, Timestamp, request_types, response_types};

response_types! {
    /// The files that came with a task or a comment.
    #[derive(Default)]
    pub struct Attachments {
        /// In the order uploaded.
        pub attachments: Vec<Attachment>,
    }

    /// A file that a person uploaded.
    pub struct Attachment {
        /// Its path in the workspace, such as `/task/artifacts/a.md`.
        pub path: String,
        /// Its file name.
        pub name: String,
        /// Its name as it was uploaded.
        pub original_name: String,
        /// Inferred from the file name.
        pub mime_type: String,
        /// Its size in bytes.
        pub size_bytes: u64,
        /// The SHA-256 hash of its content, in hex.
        pub sha256: String,
        /// Absent for a backend.
        pub uploaded_by: Option<ActorId>,
    }

    /// A file or directory of a task.
    pub struct WorkspaceEntry {
        /// Its path in the workspace, such as `/task/artifacts/a.md`.
        pub path: String,
        /// Its file name.
        pub name: String,
        /// True for a directory.
        pub is_dir: bool,
        /// Its size in bytes.
        pub size_bytes: Option<u64>,
        /// Absent for a directory, the brief and the journal.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub sha256: Option<String>,
        /// When it was last written.
        pub modified_at: Timestamp,
    }

    /// A part of a directory's listing.
    #[derive(Default)]
    pub struct WorkspaceListing {
        /// False when there is no such directory.
        pub exists: bool,
        /// By path.
        pub files: Vec<WorkspaceEntry>,
        /// True when more can be loaded.
        pub has_more: bool,
    }

    /// The start of a file, as text where it is text.
    pub struct FileContent {
        /// Its path in the workspace, such as `/task/artifacts/a.md`.
        pub path: String,
        /// Its file name.
        pub name: String,
        /// Inferred from the file name.
        pub mime_type: String,
        /// True for UTF-8, or UTF-16 with a byte-order mark.
        pub is_text: bool,
        /// Its size in bytes.
        pub size_bytes: u64,
        /// True when this is only the start.
        pub truncated: bool,
        /// Present for text.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub content: Option<String>,
        /// Present for anything else.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub content_base64: Option<String>,
    }
}

request_types! {
    /// Which files to list.
    #[derive(Default)]
    pub struct ListingQuery {
        /// A directory; the workspace's root by default.
        pub path: Option<String>,
        /// Lists every file below the directory in place of its direct entries.
        pub recursive: Option<bool>,
        /// The most rows to return.
        pub limit: Option<u32>,
        /// How many rows to skip.
        pub offset: Option<u32>,
    }

    /// One of a task's files.
    pub struct FileRef {
        /// Its path in the workspace, such as `/task/artifacts/a.md`.
        pub path: String,
        /// Selects a version that was delivered or attached, in place of the current one.
        pub sha256: Option<String>,
        /// For a Markdown preview: the deliverable whose versions its images show.
        pub assignment_id: Option<AssignmentId>,
    }
}

impl FileRef {
    /// References the current version of the file at `path`.
    pub fn current(path: impl Into<String>) -> Self {
        Self { path: path.into(), sha256: None, assignment_id: None }
    }

    /// References the delivered or attached version of `path` whose hash is `sha256`.
    pub fn pinned(path: &str, sha256: &str) -> Self {
        Self { path: path.into(), sha256: Some(sha256.into()), assignment_id: None }
    }

    pub(crate) fn download_url(&self, task: TaskRef) -> String {
        self.build_url(task, "download")
    }

    /// Returns the URL that serves the file inline: a PDF as it is, and anything else sandboxed.
    pub fn view_url(&self, task: TaskRef) -> String {
        self.build_url(task, "view")
    }

    fn build_url(&self, task: TaskRef, route: &str) -> String {
        let mut url = [&task.api_url(), "/filesystem/", route, "?path="].concat();
        url.extend(utf8_percent_encode(&self.path, NON_ALPHANUMERIC));
        if let Some(sha256) = &self.sha256 {
            url.extend(["&sha256=", sha256]);
        }
        url
    }
}
