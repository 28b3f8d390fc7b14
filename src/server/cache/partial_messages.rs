//! Assembles the messages that models are streaming, from change events.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;

use crate::{
    model::{Message, MessageId, MessageKind, MessageSource, text},
    server::{
        store::{MessageDelta, PartialMessageId, UnixMillis},
        text::markdown,
    },
};

/// A partial message is hidden after this long without a delta, because a server that crashes never ends it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

struct PartialMessage {
    id: PartialMessageId,
    author: String,
    text: String,
    created_at: UnixMillis,
    updated_at: UnixMillis,
}

/// The messages that are being streamed, on any server.
#[derive(Default)]
pub struct PartialMessages(Mutex<BTreeMap<MessageId, PartialMessage>>);

impl PartialMessages {
    /// Appends `delta` to the message `id`. `None` removes that message, and any that were abandoned.
    ///
    /// After a lost delta, the text stops growing until the complete message replaces it.
    pub fn apply_delta(&self, id: PartialMessageId, delta: Option<&MessageDelta>) {
        let mut messages = self.0.lock();
        let now = UnixMillis::now();
        let Some(delta) = delta else {
            messages.retain(|_, partial| partial.id != id && partial.updated_at.is_within(10 * IDLE_TIMEOUT));
            return;
        };
        let create_partial = || PartialMessage {
            id,
            author: delta.author.clone(),
            text: String::new(),
            created_at: now,
            updated_at: now,
        };
        let partial = messages.entry(id.message).or_insert_with(create_partial);
        if partial.text.len() == delta.offset {
            partial.text += &delta.text;
            partial.updated_at = now;
        }
    }

    /// Returns the visible partial messages of `source`, with their Markdown rendered.
    pub fn list(&self, source: MessageSource) -> Vec<Message> {
        let is_requested = |partial: &&PartialMessage| match source {
            MessageSource::Task(task) => partial.id.task == task.task_id,
            MessageSource::Thread(thread) => partial.id.thread == thread,
        };
        let is_visible = |partial: &&PartialMessage| {
            partial.updated_at.is_within(IDLE_TIMEOUT) && !text::trim(&partial.text).is_empty()
        };
        let to_message = |partial: &PartialMessage| Message {
            id: partial.id.message,
            thread_id: partial.id.thread,
            kind: MessageKind::Assistant,
            author: partial.author.clone(),
            text: text::trim(&partial.text).into(),
            html: None,
            data: serde_json::Value::Null,
            created_at: partial.created_at.into(),
        };
        let messages: Vec<_> = self.0.lock().values().filter(is_requested).filter(is_visible).map(to_message).collect();
        messages.into_iter().map(|message| Message { html: Some(markdown::render(&message.text)), ..message }).collect()
    }
}
