//! Thread messages, and queries for them.

use super::{
    AgentPresence, MessageId, SafeHtml, TaskRef, Thread, ThreadId, Timestamp, request_types, response_types,
    string_enum,
};

string_enum! {
    /// The kind of a message.
    pub enum MessageKind {
        /// What a person wrote in a chat.
        User = "user",
        /// What the agent or its model said.
        Assistant = "assistant",
        Log = "log",
        ToolCall = "tool_call",
        /// A person's answer or decision.
        Reply = "reply",
        /// A message from the server, such as why a turn failed.
        Notice = "notice",
    }
}

response_types! {
    /// One step of a thread's work.
    pub struct Message {
        /// Unique on this board.
        pub id: MessageId,
        /// Its thread.
        pub thread_id: ThreadId,
        /// Its kind.
        pub kind: MessageKind,
        /// Who wrote it.
        pub author: String,
        /// For a tool call, the tool's name.
        pub text: String,
        /// The text as Markdown, for `user` and `assistant`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub html: Option<SafeHtml>,
        /// A call's `arguments` with its `result` or `error`, or the reply.
        pub data: serde_json::Value,
        /// When it was created.
        pub created_at: Timestamp,
    }

    /// A page of messages, with the thread's current state.
    #[derive(Default)]
    pub struct MessageFeed {
        /// Oldest first.
        pub messages: Vec<Message>,
        /// True when earlier messages exist.
        pub has_more: bool,
        /// Messages that models are still streaming.
        pub drafts: Vec<Message>,
        /// Absent for a task's messages.
        pub thread: Option<Thread>,
        /// The agent that an unclaimed chat turn waits for.
        pub waits_for: Option<AgentPresence>,
        pub may_write: bool,
    }
}

request_types! {
    /// The thread or task whose messages are requested.
    #[derive(Copy, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum MessageSource {
        Thread(ThreadId),
        /// The messages of all threads on this task.
        Task(TaskRef),
    }

    #[derive(Copy, Default)]
    pub struct MessageRange {
        /// 100 by default, 1,000 at most.
        pub limit: Option<u32>,
        pub before_id: Option<MessageId>,
        pub after_id: Option<MessageId>,
    }
}
