//! The paginated messages of a task or a thread.

use futures::TryFutureExt;
use leptos::prelude::*;

use super::{PollOptions, Query, mutations::spawn_detached};
use crate::{
    api,
    model::{Message, MessageFeed, MessageRange, MessageSource, RequestFuture, Topic, Versioned},
};

const PAGE_SIZE: u32 = 50;

/// A query for the messages of `source`. Messages are immutable, so each fetch requests only those after the last
/// cached one.
#[derive(Clone, Copy)]
pub(crate) struct MessageQuery {
    source: MessageSource,
    pub query: Query<MessageFeed>,
}

impl MessageQuery {
    pub fn new(source: MessageSource, options: PollOptions) -> Self {
        let query_slot = StoredValue::new(None::<Query<MessageFeed>>);
        let get_query = move || query_slot.try_get_value().flatten();
        let query = Query::new(Some(Topic::Messages(source)), options, move || {
            let after_id = get_query().and_then(|query| query.peek(|feed| Some(feed.messages.last()?.id))).flatten();
            api::get_messages(source, MessageRange { limit: Some(PAGE_SIZE), before_id: None, after_id }).map_ok(
                move |mut response| {
                    // If more than one page is new, there is a gap after the cached messages, so they are dropped.
                    if let Some((last_id, query)) = after_id.zip(get_query()).filter(|_| !response.data.has_more) {
                        query.peek(|feed| {
                            response
                                .data
                                .messages
                                .splice(..0, feed.messages.iter().take_while(|message| message.id <= last_id).cloned());
                            response.data.has_more = feed.has_more;
                        });
                    }
                    response
                },
            )
        });
        query_slot.set_value(Some(query));
        Self { source, query }
    }

    pub fn messages(self) -> Signal<Vec<Message>> {
        Signal::derive(move || self.query.with(|feed| feed.messages.clone()))
    }

    pub fn drafts(self) -> Signal<Vec<Message>> {
        Signal::derive(move || self.query.with(|feed| feed.drafts.clone()))
    }

    pub fn has_more(self) -> Signal<bool> {
        Signal::derive(move || self.query.with(|feed| feed.has_more))
    }

    pub fn refetch(self) -> Callback<(), RequestFuture> {
        Callback::new(move |()| self.query.refetch())
    }

    /// Returns a callback that prepends the previous page of messages.
    pub fn load_more(self) -> Callback<(), RequestFuture> {
        let get_first_id = |feed: &MessageFeed| feed.messages.first().map(|message| message.id);
        Callback::new(move |()| {
            let before_id = self.query.peek(get_first_id).flatten();
            let page =
                api::get_messages(self.source, MessageRange { limit: Some(PAGE_SIZE), before_id, after_id: None });
            spawn_detached(page.map_ok(move |Versioned { data: page, .. }| {
                self.query.update(|feed| {
                    if get_first_id(feed) == before_id {
                        feed.messages.splice(..0, page.messages);
                        feed.has_more = page.has_more;
                    }
                });
            }))
        })
    }
}
