//! The notification menu.

use leptos::prelude::*;

use super::{LoadMore, Time, form::RequestState, menu::Menu, root_classes, rows::render_keyed_rows};
use crate::{
    client::{tr, tr_format},
    model::{CallToAction, Notification, NotificationId, RequestFuture},
};

/// A button with the unread count, which opens the list. Following a notification's link marks it as read.
#[component]
pub fn NotificationBell(
    #[prop(into)] notifications: Signal<Vec<Notification>>,
    #[prop(into)] unread_count: Signal<u32>,
    #[prop(into)] has_more: Signal<bool>,
    on_load_more: Callback<(), RequestFuture>,
    on_read: Callback<NotificationId, RequestFuture>,
    on_read_all: Callback<(), RequestFuture>,
    /// Content to render below the list.
    #[prop(optional, into)]
    footer: ViewFn,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let mark_read_state = RequestState::new();
    let count = move || {
        Some(unread_count.get())
            .filter(|count| *count > 0)
            .map(|count| if count > 99 { "99+".into() } else { count.to_string() })
    };
    let summary = view! {
        <span>{tr("Notifications")}</span>
        {move || count().map(|count| view! { <b>{count}</b> })}
    }
    .into_any();
    let render_notification = move |notification: Signal<Notification>| {
        let Notification { id, title, body, severity, ctas, created_at, project_name, .. } =
            notification.get_untracked();
        let is_read = move || notification.read().is_read;
        let render_link = move |CallToAction { label, payload }| {
            view! {
                <a href=payload on:click=move |_| drop(on_read.run(id))>
                    {label}
                </a>
            }
        };
        view! {
            <li data-severity=severity.as_str() class:tw-unread=move || !is_read()>
                <strong dir="auto">{title}</strong>
                <p class="tw-text" dir="auto">
                    {body}
                </p>
                <div>
                    {ctas.into_iter().map(render_link).collect_view()}
                    <button
                        type="button"
                        class="tw-link"
                        hidden=is_read
                        on:click=move |_| mark_read_state.send(|| on_read.run(id), drop)
                    >
                        {tr("Mark as read")}
                    </button>
                    <span class="tw-hint">
                        {project_name
                            .map(|name| {
                                view! {
                                    <bdi>{name}</bdi>
                                    " · "
                                }
                            })} <Time at=created_at />
                    </span>
                </div>
            </li>
        }
    };
    view! {
        <div class=root_classes("", class)>
            <Menu
                class="tw-bell"
                summary
                label=Signal::derive(move || tr_format("Notifications, {} unread", &[&unread_count.get()]))
            >
                <header>
                    <strong>{tr("Notifications")}</strong>
                    <button
                        type="button"
                        class="tw-link"
                        aria-busy=mark_read_state.aria_busy()
                        on:click=move |_| mark_read_state.send(|| on_read_all.run(()), drop)
                    >
                        {tr("Mark all as read")}
                    </button>
                </header>
                {mark_read_state.render_error()}
                <ol aria-label=tr(
                    "Notifications",
                )>
                    {render_keyed_rows(notifications, |notification| notification.id.to_string(), render_notification)}
                </ol>
                <p class="tw-empty" hidden=move || !notifications.read().is_empty()>
                    {tr("Nothing yet. Questions, approvals and results arrive here.")}
                </p>
                <LoadMore label=tr("Show older notifications") has_more on_load=on_load_more />
                {footer.run()}
            </Menu>
        </div>
    }
}
