//! The inbox: open questions and approvals across a person's projects.

use super::{AgentId, PendingApproval, PendingQuestion, ProjectId, TaskSummary, Timestamp, response_types};

response_types! {
    /// What waits for a person, across their projects, oldest first.
    #[derive(Default)]
    pub struct Inbox {
        pub items: Vec<InboxItem>,
        pub total: u32,
        pub absent_agents: Vec<AbsentAgent>,
        /// The projects whose work waits for a budget or a usage limit, each with the reason.
        pub paused_queues: Vec<(ProjectQueue, String)>,
        /// For an administrator whose projects have no task yet.
        pub setup: Option<SetupProgress>,
    }

    pub struct InboxItem {
        pub task: TaskSummary,
        pub project_name: String,
        pub waiting_since: Timestamp,
        /// All that are open, and not only the oldest.
        pub questions: Vec<PendingQuestion>,
        pub approvals: Vec<PendingApproval>,
        /// True when its requests were omitted to limit the size of the response.
        pub has_omitted_requests: bool,
    }

    /// An agent that has queued tasks, but is disconnected or failing.
    pub struct AbsentAgent {
        /// `None`, as is `name`, for the threads that have no agent.
        pub id: Option<AgentId>,
        pub name: Option<String>,
        pub last_seen_at: Option<Timestamp>,
        pub is_failing: bool,
        pub queues: Vec<ProjectQueue>,
    }

    pub struct ProjectQueue {
        pub project_id: ProjectId,
        pub project_name: String,
        pub task_count: u32,
    }

    /// The setup progress of a new installation.
    pub struct SetupProgress {
        pub has_password: bool,
        /// The first project that has a coordinator, and that agent.
        pub staffed: Option<(ProjectId, AgentId)>,
        pub agent_has_connected: bool,
    }
}
