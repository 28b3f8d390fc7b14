//! The page of a project's chats.

use futures::{FutureExt, TryFutureExt};
use leptos::prelude::*;
use leptos_router::hooks::{use_navigate, use_params_map};

use super::{
    projects::render_project_breadcrumb,
    session::use_session,
    settings::{render_confirm_button, use_settings},
    use_id,
};
use crate::{
    api,
    components::MessageForm,
    hooks::Mutations,
    model::{ProjectId, SettingsChange, ThreadId, chat_url},
    views::{Chat, PageTitle},
};

/// Lists a project's chats beside the selected chat, or beside the new chat form if the URL has no `thread_id`.
#[component]
pub fn ChatsPage() -> impl IntoView {
    let project_id = use_id::<ProjectId>("project_id");
    let thread_id = use_id::<ThreadId>("thread_id");
    let is_new = use_params_map().read_untracked().get_str("thread_id").is_none();
    let chats = use_settings(move || api::list_chats(project_id.get())).refetch_on_change(move || project_id.get());
    let session = use_session();
    let read_only = Signal::derive(move || session.is_read_only_in(project_id.get()));
    let render_link = move |(id, title): (ThreadId, String)| {
        let is_current = move || (!is_new && thread_id.get() == id).then_some("page");
        view! {
            <li>
                <a href=chat_url(project_id.get(), id) dir="auto" aria-current=is_current>
                    {title}
                </a>
            </li>
        }
    };
    let render_links = move || chats.with(Clone::clone).unwrap_or_default().into_iter().map(render_link).collect_view();
    let render_archive_button = move || {
        let change = SettingsChange::ArchiveChat(project_id.get(), thread_id.get());
        (!is_new && !read_only.get()).then(|| render_confirm_button("Archive", "chat".into(), change))
    };
    let render_chat = move || {
        if is_new {
            render_new_chat(project_id.get(), read_only)
        } else {
            view! { <Chat thread_id=thread_id.get() /> }.into_any()
        }
    };
    view! {
        <div class="app-chats">
            {render_project_breadcrumb(project_id)} {render_chat} <nav class="app-chat-list" aria-label="Chats">
                <Transition>
                    <div class="tw-actions">
                        <a
                            class="tw-button"
                            href=move || format!("/projects/{}/chats", project_id.get())
                            hidden=move || is_new || read_only.get()
                        >
                            "New chat"
                        </a>
                        {render_archive_button}
                    </div>
                    <ul>{render_links}</ul>
                </Transition>
            </nav>
        </div>
    }
}

/// Renders a form that starts a chat in `project` with its first message, and navigates to it.
fn render_new_chat(project: ProjectId, read_only: Signal<bool>) -> AnyView {
    let mutations = Mutations::persistent(&project);
    let navigate = use_navigate();
    let on_send = Callback::new(move |message: String| {
        let navigate = navigate.clone();
        let request =
            mutations.send(message.clone(), async move |id| api::start_chat(project, message, Some(id)).await);
        request.map_ok(move |thread| navigate(&chat_url(project, thread), Default::default())).boxed_local()
    });
    view! {
        <PageTitle text="New chat" />
        <section class="tw-chat app-new-chat" aria-label="Chat">
            <h1>"New chat"</h1>
            <p class="tw-hint">
                "The project's agent can look tasks up, create them and complete them, with your rights. Every member can read the chat."
            </p>
            <Transition>
                <div hidden=read_only>
                    <MessageForm draft_key=project.to_string() on_send />
                </div>
            </Transition>
        </section>
    }
    .into_any()
}
