//! Publishes the messages that models are generating. A message is stored only when it is complete.

use crate::{
    model::{Claim, limits},
    server::{
        board::Board,
        store::{ChangeEvent, MessageDelta, PartialMessageId, new_id, tasks},
    },
};

/// The text size of one change event. With its author and every character escaped, it still fits one `NOTIFY` payload.
const MAX_CHUNK_BYTES: usize = 1000;

/// A message in progress. Subscribers of its thread, on any server, see it until it is dropped.
pub struct MessageStream {
    board: Board,
    id: PartialMessageId,
    author: String,
    published_bytes: usize,
}

impl Board {
    /// Starts an empty message from the agent of `claim`, in its thread.
    pub(in crate::server) fn open_message_stream(&self, claim: &Claim) -> MessageStream {
        let task = claim.assignment.board_item_id.unwrap_or(tasks::get_chat_task_id(claim.thread_id));
        let id = PartialMessageId { message: new_id(), task, thread: claim.thread_id };
        MessageStream {
            board: self.clone(),
            id,
            author: claim.assignment.agent_name.clone().unwrap_or_default(),
            published_bytes: 0,
        }
    }
}

impl MessageStream {
    /// Appends `text` and publishes it in chunks. Stops once the message reaches the text size limit.
    pub fn push(&mut self, mut text: &str) {
        while !text.is_empty() && self.published_bytes < limits::MAX_TEXT_BYTES {
            let (chunk, rest) = text.split_at(text.floor_char_boundary(MAX_CHUNK_BYTES));
            let part = MessageDelta { author: self.author.clone(), offset: self.published_bytes, text: chunk.into() };
            self.board.database().publish(ChangeEvent::MessageStreamed(self.id, Some(part)));
            self.published_bytes += chunk.len();
            text = rest;
        }
    }
}

impl Drop for MessageStream {
    fn drop(&mut self) {
        self.board.database().publish(ChangeEvent::MessageStreamed(self.id, None));
    }
}
