//! Assignments, and the stages that a coordinator creates them from.

use super::{
    AgentRole, AssignmentId, AssignmentStatus, Outcome, ResultPayload, TaskId, ThreadId, Timestamp, request_types,
    response_types,
};

response_types! {
    /// One turn of one thread on one task, or in a chat.
    pub struct Assignment {
        /// Unique on this board.
        pub id: AssignmentId,
        /// Absent for a chat turn.
        pub board_item_id: Option<TaskId>,
        /// Its thread.
        pub thread_id: ThreadId,
        /// The thread's title at the time.
        pub thread_title: String,
        /// The agent that last claimed it.
        pub agent_name: Option<String>,
        /// What the thread may do in this turn.
        pub assignment_role: AgentRole,
        /// Its current status.
        pub status: AssignmentStatus,
        /// What the coordinator told a lane.
        pub instructions: Option<String>,
        /// Set when the turn ended with a handoff.
        pub result_status: Option<Outcome>,
        /// The handoff's summary, as Markdown.
        pub result_summary: Option<String>,
        /// The rest of the handoff.
        pub result_payload: ResultPayload,
        /// When it was first claimed.
        pub claimed_at: Option<Timestamp>,
        /// When its first tool call was made.
        pub started_at: Option<Timestamp>,
        /// When it closed.
        pub completed_at: Option<Timestamp>,
        /// When it was created.
        pub created_at: Timestamp,
        /// When it last changed.
        pub updated_at: Timestamp,
    }
}

request_types! {
    /// Work for one lane, chosen by id or by tags.
    pub struct Stage {
        pub thread_id: Option<ThreadId>,
        /// The lane must have all of these.
        pub capability_tags: Option<Vec<String>>,
        pub instructions: String,
    }
}
