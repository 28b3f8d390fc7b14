//! Comments on tasks.

use super::{
    ActorId, Attachments, CommentId, Result, SafeHtml, TaskId, ThreadId, Timestamp, Validator, request_types,
    response_types, string_enum,
};

string_enum! {
    /// Who or what wrote a comment.
    pub enum AuthorKind {
        Person = "person",
        Backend = "backend",
        Agent = "agent",
    }
}

response_types! {
    /// Who wrote a comment.
    pub struct Author {
        /// Its kind.
        pub kind: AuthorKind,
        /// The author's name at the time.
        pub name: String,
    }

    /// A comment on a task.
    pub struct Comment {
        /// Unique on this board.
        pub id: CommentId,
        /// Its task.
        pub board_item_id: TaskId,
        /// Absent unless a person wrote it.
        pub actor_id: Option<ActorId>,
        /// Who wrote it.
        pub author: Author,
        /// Markdown.
        pub body: String,
        /// The body, rendered.
        pub body_html: SafeHtml,
        /// False for a note, which wakes nobody.
        pub interrupt: bool,
        /// The attached files.
        pub metadata: Attachments,
        /// When it was created.
        pub created_at: Timestamp,
        /// When it last changed.
        pub updated_at: Timestamp,
        /// When its author last changed it.
        pub edited_at: Option<Timestamp>,
        /// Set only in a poll response that reports the comment's deletion.
        pub deleted_at: Option<Timestamp>,
        /// When an agent resolved it.
        pub resolved_at: Option<Timestamp>,
        /// The thread that resolved it.
        pub resolved_by_thread_id: Option<ThreadId>,
    }

    /// A page of a task's comments, oldest first.
    #[derive(Default)]
    pub struct CommentPage {
        pub comments: Vec<Comment>,
        /// True when earlier comments exist.
        pub has_more: bool,
    }
}

request_types! {
    /// A comment to post.
    #[derive(Default)]
    pub struct NewComment {
        /// Markdown. It may be empty when files are attached.
        #[serde(default)]
        pub body: String,
        /// False posts a note that wakes nobody.
        pub interrupt: Option<bool>,
        /// True requests changes: it comments and reopens in one step.
        pub reopen: Option<bool>,
        /// True makes it a 409 if the task has ended, so that no agent would read the comment.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub require_open: Option<bool>,
    }

    /// A change to one's own comment.
    pub struct CommentEdit {
        /// Markdown.
        pub body: String,
    }
}

impl NewComment {
    /// Creates a comment that interrupts the agent.
    pub fn to_agent(body: String) -> Self {
        Self { body, ..Self::default() }
    }

    /// Creates a comment that does not interrupt or wake the agent.
    pub fn note(body: String) -> Self {
        Self { body, interrupt: Some(false), ..Self::default() }
    }

    /// Creates a comment that also reopens a task that has ended.
    pub fn requesting_changes(body: String) -> Self {
        Self { body, reopen: Some(true), ..Self::default() }
    }

    pub(crate) fn interrupts(&self) -> bool {
        self.interrupt != Some(false)
    }

    pub(crate) fn reopens(&self) -> bool {
        self.reopen == Some(true)
    }

    /// Returns the comment with a normalized `body`, which may be empty only if `has_files`.
    pub(crate) fn validate(&self, has_files: bool) -> Result<Self> {
        let mut validator = Validator::default();
        let body = validator.validate_text("body", &self.body);
        validator.require(has_files || !body.is_empty(), "body", "must not be empty");
        validator.require(
            self.interrupts() || !self.reopens(),
            "reopen",
            "wakes the agent, so it cannot go with interrupt: false",
        );
        validator.into_result(Self { body, ..*self })
    }
}
