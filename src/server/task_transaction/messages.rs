//! Appends messages and tool calls to a thread's history.

use serde_json::{Value, json};

use super::TaskTransaction;
use crate::{
    model::{AssignmentId, MessageId, MessageKind, Result, ThreadId, text},
    server::{
        json,
        store::{ChangeEvent, Record, UnixMillis, assignments::AssignmentRow, messages::MessageRow, new_id},
        text::markdown,
    },
};

/// Longer arguments and results are truncated in the history.
pub(super) const MAX_RECORDED_CHARS: usize = 4000;

/// A message's author, with the thread and assignment that it belongs to.
#[derive(Clone)]
pub struct MessageAuthor {
    pub thread_id: ThreadId,
    pub assignment_id: Option<AssignmentId>,
    pub name: String,
}

impl MessageAuthor {
    pub fn from_assignment(assignment: &AssignmentRow, name: &str) -> Self {
        Self { thread_id: assignment.thread_id, assignment_id: Some(assignment.id), name: name.into() }
    }
}

impl TaskTransaction<'_> {
    /// Appends a message to `author`'s thread. User and assistant messages are rendered as Markdown.
    pub async fn append_message(
        &mut self,
        author: &MessageAuthor,
        kind: MessageKind,
        text: &str,
        data: Value,
    ) -> Result<MessageId> {
        let message = MessageRow {
            id: new_id(),
            task_id: self.task.id,
            thread_id: author.thread_id,
            assignment_id: author.assignment_id,
            kind,
            created_at: UnixMillis::now(),
            author: author.name.clone(),
            text: text.into(),
            html: matches!(kind, MessageKind::User | MessageKind::Assistant)
                .then(|| markdown::render_for_task(self.task.reference(), text, &[])),
            data,
        };
        self.tx.publish_on_commit(ChangeEvent::MessagesChanged(self.task.id, author.thread_id));
        message.insert(self.conn()).await?;
        Ok(message.id)
    }

    /// Appends a call of the tool `name`, with its truncated `arguments` and `outcome`.
    pub async fn append_tool_call(
        &mut self,
        author: &MessageAuthor,
        name: &str,
        arguments: &Value,
        outcome: Result<&Value, &str>,
    ) -> Result<()> {
        let data = match outcome {
            Ok(result) => json!({ "arguments": truncate_json(arguments), "result": truncate_json(result) }),
            Err(error) => {
                json!({ "arguments": truncate_json(arguments), "error": text::truncate_chars(error, MAX_RECORDED_CHARS) })
            }
        };
        self.append_message(author, MessageKind::ToolCall, name, data).await?;
        Ok(())
    }
}

/// Returns `value` if it is small and storable, and otherwise the start of its text as a JSON string.
fn truncate_json(value: &Value) -> Value {
    let json = value.to_string();
    let is_small = json.len() <= MAX_RECORDED_CHARS && json::check_storable(value).is_ok();
    if is_small {
        value.clone()
    } else {
        text::truncate_chars(value.as_str().unwrap_or(&json), MAX_RECORDED_CHARS).into()
    }
}
