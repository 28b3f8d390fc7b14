//! Threads: a project's coordinator, lanes and chats.

use super::{
    AgentId, AgentRole, AnswerSubmission, ApprovalSubmission, JsonObject, PendingApproval, PendingQuestion, ProjectId,
    ProjectStatus, TaskStatus, ThreadId, Timestamp, request_types, response_types, string_enum,
};

string_enum! {
    /// What a thread is for.
    pub enum ThreadPurpose {
        Coordinator = "coordinator",
        Execution = "execution",
        Review = "review",
        Conversation = "conversation",
    }
}

impl ThreadPurpose {
    pub(crate) fn role(self) -> AgentRole {
        match self {
            Self::Coordinator => AgentRole::Coordinator,
            Self::Execution => AgentRole::Executor,
            Self::Review => AgentRole::Reviewer,
            Self::Conversation => AgentRole::Conversation,
        }
    }

    pub(crate) fn is_lane(self) -> bool {
        matches!(self, Self::Execution | Self::Review)
    }
}

/// Returns the path of a chat's page in the app.
pub fn chat_url(project: ProjectId, thread: ThreadId) -> String {
    format!("/projects/{project}/chats/{thread}")
}

response_types! {
    /// A project's coordinator, one of its lanes, or a chat.
    pub struct Thread {
        /// Unique on this board.
        pub id: ThreadId,
        /// Its project.
        pub project_id: ProjectId,
        /// Null when the thread has no agent.
        pub agent_id: Option<AgentId>,
        /// Its name.
        pub title: String,
        /// Coordinator, lane or chat.
        pub thread_purpose: ThreadPurpose,
        /// What it is for, which the coordinator reads.
        pub responsibility: Option<String>,
        /// Tags that the coordinator can select it by.
        pub capability_tags: Vec<String>,
        /// False for a lane that takes no new work.
        pub accepts_assignments: bool,
        /// Added to the agent's system prompt.
        pub system_instructions: Option<String>,
        /// Its current status.
        pub status: ProjectStatus,
        /// Stored for your own use.
        pub metadata: JsonObject,
        /// When it was created.
        pub created_at: Timestamp,
        /// When it last changed.
        pub updated_at: Timestamp,
        /// When it was archived, while it is.
        pub archived_at: Option<Timestamp>,
        /// Present for a conversation thread.
        #[serde(flatten)]
        pub chat: Option<ChatState>,
    }

    /// The state of a chat's latest turn.
    pub struct ChatState {
        /// Terminal while the chat is idle.
        pub turn_status: TaskStatus,
        /// The agent's latest progress line.
        pub progress: Option<String>,
        /// The oldest open question.
        pub pending_question: Option<PendingQuestion>,
        /// The oldest open approval.
        pub pending_approval: Option<PendingApproval>,
        /// Tokens used by the models that the server ran for the chat.
        pub tokens_used: u64,
    }
}

request_types! {
    /// Creates or updates a lane or a chat. A field that is left out keeps its value or takes its default.
    #[derive(Default)]
    pub struct ThreadSettings {
        /// Required on creation.
        pub title: Option<String>,
        /// The coordinator's agent by default.
        pub agent_id: Option<AgentId>,
        /// `execution` (the default), `review` or `conversation`. It cannot change later.
        pub thread_purpose: Option<ThreadPurpose>,
        pub responsibility: Option<String>,
        pub capability_tags: Option<Vec<String>>,
        pub accepts_assignments: Option<bool>,
        /// Only true: every lane serves many tasks.
        pub reusable: Option<bool>,
        /// Added to the agent's system prompt on this thread.
        pub system_instructions: Option<String>,
        pub metadata: Option<JsonObject>,
        /// Fields with the values that you last read. If one has changed since, the update is a 409.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub expected: Option<JsonObject>,
    }

    /// Something that a person does in a chat.
    #[serde(rename_all = "snake_case")]
    pub enum ChatAction {
        /// Starts a turn, in place of one that runs or waits.
        NewMessage {
            /// Markdown.
            message: String,
        },
        Answer(AnswerSubmission),
        ApprovalResponse(ApprovalSubmission),
        Cancel {},
    }
}
