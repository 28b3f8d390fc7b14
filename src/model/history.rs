//! Events in a task's history.

use super::{ActorId, CompactJson, EventId, Timestamp, format_arguments, response_types, string_enum};

string_enum! {
    /// The kind of an event in a task's history.
    pub enum EventKind {
        Created = "created",
        Edited = "edited",
        Reopened = "reopened",
        Cancelled = "cancelled",
        Archived = "archived",
        Unarchived = "unarchived",
        Commented = "commented",
        CommentEdited = "comment_edited",
        CommentDeleted = "comment_deleted",
        UploadRemoved = "upload_removed",
        Claimed = "claimed",
        Assigned = "assigned",
        Asked = "asked",
        Answered = "answered",
        ApprovalRequested = "approval_requested",
        Decided = "decided",
        Reported = "reported",
        LeaseLost = "lease_lost",
        Stopped = "stopped",
        Paused = "paused",
        Scheduled = "scheduled",
    }
}

response_types! {
    /// One event in a task's history.
    pub struct Event {
        /// Unique on this board.
        pub id: EventId,
        /// Its kind.
        pub kind: EventKind,
        /// The name of the person or agent at the time.
        pub by: String,
        /// Absent unless a person did it.
        pub by_actor_id: Option<ActorId>,
        /// What they did, as the rest of a sentence.
        pub summary: String,
        /// Such as each answer, or each call's arguments.
        pub details: Vec<EventDetail>,
        /// When it was created.
        pub created_at: Timestamp,
    }

    /// One labeled detail of an event.
    pub struct EventDetail {
        /// What the text is.
        pub label: String,
        /// Plain text.
        pub text: String,
        /// True for a call's arguments.
        pub is_json: bool,
    }
}

impl EventDetail {
    pub(crate) fn from_text(label: &str, text: &str) -> Self {
        Self { label: label.into(), text: text.into(), is_json: false }
    }

    pub(crate) fn from_arguments(label: String, arguments: &CompactJson) -> Self {
        Self { label, text: format_arguments(arguments), is_json: true }
    }
}
