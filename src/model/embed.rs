//! Short-lived tokens that give another site's page access to one task or project.

use super::{ActorId, ProjectId, TaskId, Timestamp, request_types, response_types};

request_types! {
    pub struct NewEmbedToken {
        /// The member in whose name the page acts.
        pub actor_id: ActorId,
        pub project_id: ProjectId,
        /// Narrows the token to one task.
        pub task_id: Option<TaskId>,
        pub read_only: Option<bool>,
        /// Seconds: 600 by default, and a day at most.
        pub expires_in: Option<u32>,
    }
}

response_types! {
    pub struct EmbedToken {
        /// Null in a replayed response.
        pub token: Option<String>,
        pub expires_at: Timestamp,
    }

    #[derive(Copy)]
    pub struct TokenScope {
        pub project_id: ProjectId,
        pub task_id: Option<TaskId>,
        pub read_only: bool,
    }

    /// An embed token's scope and expiry.
    pub struct TokenInfo {
        pub scope: TokenScope,
        /// Also distinguishes this token's details from the next token's.
        pub expires_at: Timestamp,
        /// The remaining lifetime, sent as a duration because the browser's clock may be wrong.
        pub millis_left: u32,
        /// Replaces the token in URLs. It only allows reading files.
        pub file_pass: String,
    }
}
