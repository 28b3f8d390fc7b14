//! Opt-in desktop notifications, shown while the tab is hidden.

use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_navigate;
use wasm_bindgen::{JsCast, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Notification as DesktopNotification, NotificationOptions, NotificationPermission};

use crate::{hooks::UseNotificationsReturn, model::NotificationId};

/// The `localStorage` key that is set while the user has opted in.
const STORAGE_KEY: &str = "taskwatch:desktop-notifications";

/// Returns the notification permission, or `None` if the API is missing, as on phones and insecure origins.
fn get_permission() -> Option<NotificationPermission> {
    window().get("Notification").map(|_| DesktopNotification::permission())
}

/// Returns `true` if the user has opted in and the browser has granted permission.
fn is_enabled() -> bool {
    let has_opted_in = window()
        .local_storage()
        .ok()
        .flatten()
        .is_some_and(|storage| matches!(storage.get_item(STORAGE_KEY), Ok(Some(_))));
    has_opted_in && get_permission() == Some(NotificationPermission::Granted)
}

/// Shows a desktop notification for each unread notification that arrives in `query` while the tab is hidden.
pub fn notify_while_hidden(query: UseNotificationsReturn) {
    let navigate = use_navigate();
    Effect::new(move |last_seen_id: Option<NotificationId>| {
        let notifications = query.notifications.get();
        let unseen = notifications
            .iter()
            .filter(|entry| !entry.is_read && last_seen_id.is_some_and(|last_seen_id| entry.id > last_seen_id));
        for notification in unseen.filter(|_| document().hidden() && is_enabled()) {
            let options = NotificationOptions::new();
            options.set_body(&notification.body);
            // The tag deduplicates the notification across tabs.
            options.set_tag(&notification.id.to_string());
            let Ok(desktop_notification) = DesktopNotification::new_with_options(&notification.title, &options) else {
                continue;
            };
            let navigate = navigate.clone();
            let path = notification.ctas.first().map(|link| link.payload.clone());
            let on_click = Closure::once_into_js(move || {
                let _ = window().focus();
                if let Some(path) = path.filter(|path| path.starts_with('/')) {
                    navigate(&path, Default::default());
                }
            });
            desktop_notification.set_onclick(Some(on_click.unchecked_ref()));
        }
        notifications.first().map(|newest| newest.id).max(last_seen_id).unwrap_or_default()
    });
}

/// Renders the opt-in checkbox. It uses browser APIs, so it is rendered only when the notification list is opened.
pub fn render_toggle() -> impl IntoView {
    let is_checked = RwSignal::new(is_enabled());
    let is_blocked = RwSignal::new(false);
    let on_change = move |event| {
        let should_enable = event_target_checked(&event);
        spawn_local(async move {
            if let (true, Ok(prompt)) = (should_enable, DesktopNotification::request_permission()) {
                let _ = JsFuture::from(prompt).await;
            }
            if let Ok(Some(storage)) = window().local_storage() {
                let _ =
                    if should_enable { storage.set_item(STORAGE_KEY, "on") } else { storage.remove_item(STORAGE_KEY) };
            }
            is_checked.try_set(is_enabled());
            is_blocked.try_set(should_enable && !is_enabled());
        });
    };
    view! {
        <footer hidden=get_permission().is_none()>
            <label class="tw-toggle">
                <input type="checkbox" prop:checked=is_checked on:change=on_change />
                "Notify my desktop while this tab is hidden"
            </label>
            <p class="tw-error" role="alert">
                {move || is_blocked.get().then_some("The browser blocks notifications from this site.")}
            </p>
        </footer>
    }
}
