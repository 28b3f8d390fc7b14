//! Task snapshots, the updates that carry them, and actions on a task.

use std::sync::Arc;

use super::{
    ActorId, AnswerSubmission, ApprovalSubmission, Assignment, Comment, CommentEdit, CommentId, CommentPage,
    MemberRole, Task, TaskEdit, Timestamp, WorkspaceListing, request_types, response_types,
};

response_types! {
    /// Everything that a task's page shows, as of one version.
    pub struct TaskSnapshot {
        pub item: Task,
        /// The latest assignments, oldest first.
        pub assignments: Vec<Assignment>,
        /// The latest comments.
        pub comments: CommentPage,
        /// The first files of the whole workspace.
        pub workspace: WorkspaceListing,
    }

    /// The response to a poll or a mutation.
    pub struct TaskUpdate {
        pub role: MemberRole,
        /// `None` when the client's cached version is current.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub snapshot: Option<Arc<TaskSnapshot>>,
        /// The caller's actor id, sent with each snapshot.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub viewer_id: Option<ActorId>,
        /// Comments older than the snapshot's that changed since the cached version. `None` when there are too many.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub earlier_comments: Option<Vec<Comment>>,
        /// The agent that an unclaimed task waits for. It is outside the snapshot because it changes independently.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub waits_for: Option<AgentPresence>,
    }

    /// The state of a question or an approval.
    #[serde(rename_all = "snake_case")]
    pub enum InputRequestState {
        Open,
        Withdrawn,
        DecidedByCaller,
        /// With the name of whoever replied.
        Decided(String),
    }

    /// Whether an agent is connected and can claim work.
    pub struct AgentPresence {
        /// Absent when the thread has no agent.
        pub name: Option<String>,
        /// Absent when it has never connected.
        pub last_seen_at: Option<Timestamp>,
        /// True when the server runs it, or it was seen within the last minute.
        pub is_connected: bool,
        /// True while it releases its runs with a failure.
        #[serde(default)]
        pub is_failing: bool,
    }
}

request_types! {
    /// Something that a person does to a task.
    #[serde(rename_all = "snake_case")]
    pub enum TaskAction {
        /// Changes the brief or the priority, or reopens.
        Edit(TaskEdit),
        /// Answers the open question.
        Answer(AnswerSubmission),
        /// Decides the open approval.
        Approve(ApprovalSubmission),
        /// Changes one's own comment.
        EditComment(CommentId, CommentEdit),
        /// Deletes one's own comment.
        DeleteComment(CommentId),
        /// The path of an attachment.
        RemoveUpload(String),
        /// Starts a scheduled task, or makes a template's next task, at once.
        RunNow,
        /// Ends every run at once.
        Cancel,
        /// Hides the task, and cancels its open work.
        Archive,
        /// Shows the task again.
        Unarchive,
    }
}
