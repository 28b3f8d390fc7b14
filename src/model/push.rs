//! WebSocket messages. They carry only a topic's version; the client fetches the data over HTTP.

use std::time::Duration;

use super::{MemberRole, MessageSource, ProjectId, TaskRef, Version, request_types, response_types};

pub const SOCKET_PATH: &str = "/_taskwatch/socket";
/// The WebSocket subprotocol. An embed token follows it in the list, the only header that a browser lets a socket set.
pub const SOCKET_PROTOCOL: &str = "taskwatch";
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
pub const MAX_TOPICS: usize = 200;

request_types! {
    /// A subscription topic. A tab sends its whole list of topics whenever that list changes.
    #[derive(Copy, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum Topic {
        Task(TaskRef),
        Project(ProjectId),
        Messages(MessageSource),
        Inbox,
        Notifications,
        /// The person's own name, projects and roles.
        Account,
        /// Anything on a settings page, and the lists of chats.
        Settings,
    }
}

response_types! {
    /// A message from the server to a tab.
    #[serde(rename_all = "snake_case")]
    pub enum PushMessage {
        /// Sent on subscribing and after each change.
        At(Topic, TopicState),
        Heartbeat,
    }

    /// The state of a topic for one subscriber.
    #[derive(Copy, Default)]
    pub struct TopicState {
        /// Absent for a topic that the person may not see.
        pub version: Option<Version>,
        /// Set only for a task topic, whose version does not change with the role.
        pub role: Option<MemberRole>,
    }

    /// Data that is at least as new as `version` of its topic.
    #[derive(Default)]
    pub struct Versioned<T> {
        pub version: Version,
        pub data: T,
    }
}
