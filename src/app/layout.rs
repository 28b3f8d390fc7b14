//! The layout of every signed-in page: sidebar, notices and main outlet.

use leptos::prelude::*;
use leptos_router::{components::Outlet, hooks::use_location};

use super::{browser_agent, desktop_notifications, page_metadata::UnreadCount, session::Session, shortcuts};
use crate::{
    api,
    client::draft_storage,
    components::{
        NotificationBell,
        form::RequestState,
        notices::{Notice, Notices},
    },
    hooks::{use_notifications, use_push_is_down},
    model::{ErrorCode, ProjectLink},
    views::{provide_notices, render_after_load},
};

/// Provides the session and renders the sidebar around the current route.
#[component]
pub fn Layout() -> impl IntoView {
    let session = Session::provide();
    let notification_query = use_notifications();
    let is_push_down = use_push_is_down();
    provide_context(UnreadCount(notification_query.unread_count));
    // The notification query polls, so it is the first to detect that the session has expired or resumed.
    let is_signed_out = Memo::new(move |_| {
        notification_query.error.get().is_some_and(|error| error.code == ErrorCode::Unauthenticated)
    });
    Effect::watch(move || is_signed_out.get(), move |_, _, _| drop(session.reload()), false);
    Effect::new(move |_| session.viewer().and_then(|viewer| draft_storage::set_owner(Some(viewer.id))));
    desktop_notifications::notify_while_hidden(notification_query);
    shortcuts::register_listener();

    let path = use_location().pathname;
    let render_link = move |href: String, label: String| {
        let target = href.clone();
        let is_current = move || {
            path.with(|path| *path == target || target != "/" && target != "/projects" && path.starts_with(&target))
                .then_some("page")
        };
        view! {
            <a href=href dir="auto" aria-current=is_current>
                {label}
            </a>
        }
        .into_any()
    };
    let render_project = move |project: &ProjectLink| view! { <li>{render_link(format!("/projects/{}", project.id), project.name.clone())}</li> };
    let render_viewer_links = move || {
        let viewer = session.viewer()?;
        Some(view! {
            <ul aria-label="Projects">{viewer.projects.iter().map(render_project).collect_view()}</ul>
            {viewer.is_admin.then(|| render_link("/settings".into(), "Agents and keys".into()))}
            {render_link("/account".into(), viewer.name.clone())}
        })
    };
    let render_bell = move || {
        view! {
            <NotificationBell
                notifications=notification_query.notifications
                unread_count=notification_query.unread_count
                has_more=notification_query.has_more
                on_load_more=notification_query.load_more
                on_read=notification_query.mark_as_read
                on_read_all=notification_query.mark_all_as_read
                footer=desktop_notifications::render_toggle
            />
        }
        .into_any()
    };
    let sign_out_request = RequestState::new();
    let notices_view = provide_notices();
    let notices = expect_context::<Notices>();
    let sign_out = Callback::new(move |()| {
        sign_out_request.send(api::sign_out, |()| {
            draft_storage::set_owner(None);
            let _ = window().location().assign("/sign-in");
        });
    });
    let warn_or_sign_out = move |_| match untrack(|| session.authenticated_viewer()) {
        Some(viewer) if viewer.may_set_password && !viewer.has_password => notices.add(Notice::NoPassword { sign_out }),
        _ => sign_out.run(()),
    };
    // On narrow screens, the links collapse behind the menu button.
    let is_menu_expanded = RwSignal::new(false);
    let collapse_on_link_click = move |event: web_sys::MouseEvent| {
        if matches!(event_target::<web_sys::Element>(&event).closest("a"), Ok(Some(_))) {
            is_menu_expanded.set(false);
        }
    };

    view! {
        <div class="app-frame">
            <nav class="app-sidebar tw-root" aria-label="Main" on:click=collapse_on_link_click>
                <a class="app-skip" href="#main" rel="external">
                    "Skip to content"
                </a>
                <a class="app-brand" href="/">
                    "Taskwatch"
                </a>
                {render_after_load(notification_query.loaded.run(()), Box::new(render_bell))}
                <button
                    type="button"
                    class="app-unfold"
                    aria-expanded=move || if is_menu_expanded.get() { "true" } else { "false" }
                    on:click=move |_| is_menu_expanded.update(|is_menu_expanded| *is_menu_expanded = !*is_menu_expanded)
                >
                    "Menu"
                </button>
                <div class="app-links">
                    {render_link("/".into(), "Needs you".into())}
                    {render_link("/projects".into(), "All projects".into())}
                    {render_after_load(session.wait_until_loaded(), Box::new(move || render_viewer_links.into_any()))}
                    <button type="button" on:click=warn_or_sign_out>
                        "Sign out"
                    </button> {sign_out_request.render_error()}
                </div>
                <p class="app-connection" role="status" aria-label="Connection">
                    {move || {
                        (is_push_down.get() && !is_signed_out.get()).then_some("Live updates lost. Reconnecting…")
                    }}
                </p>
            </nav>
            <main id="main" class="app-main tw-root" tabindex="-1">
                <Outlet />
            </main>
            {notices_view}
            {browser_agent::render_if_supported(session)}
        </div>
    }
}
