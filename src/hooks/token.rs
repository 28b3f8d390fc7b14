//! Caches an embed token's details, and asks the host for a new token before it expires.

use std::cell::Cell;

use gloo_timers::callback::Timeout;
use leptos::prelude::*;

use super::{Query, QueryInvalidator, socket::Socket};
use crate::{api, client};

/// The minimum time between token requests after rejections. It prevents a tight loop if new tokens are rejected too.
const MIN_TOKEN_REQUEST_INTERVAL_MILLIS: f64 = 1500.0;

fn request_new_token() {
    client::get_options().on_token_needed.and_then(|on_needed| on_needed.try_run(()));
}

/// Loads the embed token's details, schedules its renewal, and reconnects and refetches when the token changes.
pub fn watch_token() {
    let options = client::get_options();
    let Some(token) = options.token else { return };
    let token = Memo::new(move |_| token.get());
    let info = options.token_info.clone();
    let query = Query::new_manual(api::describe_token);
    let invalidator = expect_context::<QueryInvalidator>();
    let socket = expect_context::<Socket>();

    // Returning the timers keeps them alive until the effect's next run.
    Effect::new(move |_| {
        let latest = query.with(Clone::clone)?;
        let timers = [
            Timeout::new(latest.millis_left / 4 * 3, request_new_token),
            Timeout::new(latest.millis_left + 100, move || invalidator.refetch_all()),
        ];
        // Notify only on a real change, because it rebuilds all rendered Markdown.
        info.maybe_update(|cached| {
            cached
                .replace(latest.clone())
                .is_none_or(|old| (old.file_pass, old.scope) != (latest.file_pass, latest.scope))
        });
        Some(timers)
    });

    let on_token_change = move |_: &String, _: Option<&String>, _: Option<()>| {
        socket.reconnect();
        invalidator.refetch_all();
    };
    Effect::watch(move || token.get(), on_token_change, false);
}

/// Asks the host for a new token after a rejection. Fetches are retried with backoff, so this repeats until a token
/// works.
pub fn handle_token_rejection() {
    thread_local!(static LAST_REQUESTED_AT: Cell<f64> = const { Cell::new(0.0) });
    let now = js_sys::Date::now();
    if now - LAST_REQUESTED_AT.get() > MIN_TOKEN_REQUEST_INTERVAL_MILLIS {
        LAST_REQUESTED_AT.set(now);
        request_new_token();
    }
}
