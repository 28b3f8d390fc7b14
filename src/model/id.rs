//! Typed 64-bit ids, serialized as decimal strings.

use std::{borrow::Cow, fmt, num::ParseIntError, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

/// An `i64` id. It is serialized as a decimal string, because JavaScript rounds integers above 2^53.
pub trait NumericId: Copy {
    fn from_raw(raw: i64) -> Self;
    fn raw(self) -> i64;
}

fn deserialize_decimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let text = Cow::<str>::deserialize(deserializer)?;
    text.trim().parse().map_err(|_| D::Error::custom(format_args!("`{text}` is not a decimal id")))
}

/// Declares newtypes that implement [`NumericId`].
macro_rules! id_types {
    ($($(#[$meta:meta])* $name:ident,)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(i64);

        impl NumericId for $name {
            fn from_raw(raw: i64) -> Self {
                Self(raw)
            }

            fn raw(self) -> i64 {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserialize_decimal(deserializer).map(Self)
            }
        }

        #[cfg(feature = "ssr")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "pattern": "^[0-9]{1,19}$" })
            }
        }
    )+};
}

id_types! {
    /// A person or a service.
    ActorId,
    /// An agent.
    AgentId,
    /// A thread's turn on a task.
    AssignmentId,
    /// A tool call that a model asked for.
    CallId,
    /// A comment.
    CommentId,
    DeliveryId,
    DocumentId,
    /// An event in a task's history.
    EventId,
    GrantId,
    InviteId,
    KeyId,
    KnowledgeBaseId,
    McpServerId,
    /// A step of a thread's work.
    MessageId,
    /// A notification.
    NotificationId,
    /// A project.
    ProjectId,
    /// A question or an approval.
    RequestId,
    RunId,
    /// A task.
    TaskId,
    /// A coordinator, a lane or a chat.
    ThreadId,
    UsageId,
    /// A counter that increases with every change to a task or to anything shown with it.
    Version,
    WebhookId,
}

impl Version {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

super::request_types! {
    /// A task, with the project that must hold it.
    #[derive(Copy, Eq, Hash)]
    pub struct TaskRef {
        /// Its project.
        pub project_id: ProjectId,
        /// The task.
        pub task_id: TaskId,
    }
}

impl TaskRef {
    /// Returns the path of the task's page in the app.
    pub fn page_url(self) -> String {
        format!("/projects/{}/tasks/{}", self.project_id, self.task_id)
    }

    /// Returns the task's path in the backend API.
    pub fn api_url(self) -> String {
        format!("/ai/actor-projects/{}/board/items/{}", self.project_id, self.task_id)
    }
}
