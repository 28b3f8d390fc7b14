//! The hook for the signed-in user's notifications.

use futures::{TryFutureExt, future::BoxFuture};
use leptos::prelude::*;

use super::{PollOptions, Query, then_refetch};
use crate::{
    api,
    model::{Error, Notification, NotificationId, RequestFuture, Topic, limits},
};

const LOAD_MORE_COUNT: u32 = 30;

/// Watches the signed-in user's notifications, newest first. It keeps refetching while the tab is hidden.
///
/// ```no_run
/// # use leptos::prelude::*;
/// # use taskwatch::hooks::use_notifications;
/// #[component]
/// fn Unread() -> impl IntoView {
///     let bell = use_notifications();
///     view! { <Suspense>{move || bell.unread_count.get()}</Suspense> }
/// }
/// ```
///
/// On the server it loads the latest 10 once. Its callbacks are for the browser.
pub fn use_notifications() -> UseNotificationsReturn {
    use_notifications_with_options(PollOptions::default())
}

/// Like [`use_notifications`], with custom poll `options`.
pub fn use_notifications_with_options(options: PollOptions) -> UseNotificationsReturn {
    let limit = StoredValue::new(None);
    let query = Query::new(Some(Topic::Notifications), options, move || api::get_notifications(limit.get_value()));
    let get_loaded_count = move || query.with(|list| list.notifications.len() as u32);
    let refetch = Callback::new(move |()| query.refetch());
    let mark_read = move |id| then_refetch(api::mark_read(id).map_ok(drop), refetch);

    UseNotificationsReturn {
        notifications: Signal::derive(move || query.with(|list| list.notifications.clone())),
        unread_count: Signal::derive(move || query.with(|list| list.unread_count)),
        has_more: Signal::derive(move || {
            query.with(|list| list.has_more) && get_loaded_count() < limits::MAX_PAGE_ROWS
        }),
        loading: Signal::derive(move || query.is_loading()),
        error: Signal::derive(move || query.error()),
        loaded: Callback::new(move |()| query.wait_until_loaded()),
        load_more: Callback::new(move |()| {
            limit.set_value(Some(limits::MAX_PAGE_ROWS.min(untrack(get_loaded_count) + LOAD_MORE_COUNT)));
            query.refetch()
        }),
        mark_as_read: Callback::new(move |id| mark_read(Some(id))),
        mark_all_as_read: Callback::new(move |()| mark_read(None)),
        refetch,
    }
}

/// The signals and callbacks of [`use_notifications`].
#[derive(Clone, Copy)]
pub struct UseNotificationsReturn {
    /// The loaded notifications, newest first.
    pub notifications: Signal<Vec<Notification>>,
    /// The number of unread notifications, including those that are not loaded.
    pub unread_count: Signal<u32>,
    /// `true` if `load_more` has more to load.
    pub has_more: Signal<bool>,
    /// `true` until the initial load has succeeded or failed.
    pub loading: Signal<bool>,
    /// The error of the latest fetch. The other signals keep their last values.
    pub error: Signal<Option<Error>>,
    /// Resolves when the initial load ends, for a view that awaits it instead of using `<Suspense>`.
    pub loaded: Callback<(), BoxFuture<'static, ()>>,
    /// Loads 30 older notifications, up to 1,000 in total.
    pub load_more: Callback<(), RequestFuture>,
    /// Marks one notification as read, and refetches.
    pub mark_as_read: Callback<NotificationId, RequestFuture>,
    /// Marks all notifications as read, including those that are not loaded.
    pub mark_all_as_read: Callback<(), RequestFuture>,
    /// Fetches now, and restarts the timer.
    pub refetch: Callback<(), RequestFuture>,
}
