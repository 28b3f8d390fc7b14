//! The events that a commit publishes, to invalidate caches and wake subscribers.

use std::sync::Arc;

use crate::model::{ActorId, AgentId, MessageId, ProjectId, TaskId, TaskRef, ThreadId};

/// Identifies what has changed. Every server on the database receives it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ChangeEvent {
    TaskChanged(TaskRef),
    /// A task has entered or left one of this project's columns or scopes.
    TaskCountsChanged(ProjectId),
    /// A thread's messages on a task, or the state of a chat, have changed.
    MessagesChanged(TaskId, ThreadId),
    /// This agent has an assignment to claim.
    AssignmentAvailable(AgentId),
    /// This actor's notifications have changed.
    NotificationsChanged(ActorId),
    /// Credentials, memberships or their display names have changed, or an agent has connected for the first time.
    AccessChanged,
    /// Data that a settings page or a chat list shows has changed.
    SettingsChanged,
    /// A webhook has a delivery to send.
    DeliveryQueued,
    /// A model has streamed more of a message. `None` means that the message is complete.
    MessageStreamed(PartialMessageId, Option<MessageDelta>),
    /// The `LISTEN` connection is down. Caches are bypassed until `InvalidateAll` is published on reconnect.
    ListenerDisconnected,
    /// Anything may have changed. An event that cannot be parsed is also read as this.
    InvalidateAll,
}

/// Identifies a message that a model is streaming, with its task and thread.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct PartialMessageId {
    pub message: MessageId,
    pub task: TaskId,
    pub thread: ThreadId,
}

/// Text to append to a partial message.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct MessageDelta {
    pub author: String,
    /// The byte offset of `text` in the message.
    pub offset: usize,
    pub text: String,
}

/// Receives the events of each commit, before that commit returns to its caller.
pub type PublishFn = Arc<dyn Fn(&[ChangeEvent]) + Send + Sync>;
