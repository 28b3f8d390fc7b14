//! The home page: the inbox and the setup guide.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;

use super::{
    inbox::InboxList,
    settings::{ChangeForm, render_text_field},
};
use crate::{
    model::{SettingsChange, SetupProgress},
    views::PageTitle,
};

#[component]
pub fn HomePage() -> impl IntoView {
    let query = use_query_map();
    let includes_unclaimed = Memo::new(move |_| query.read().get_str("unclaimed") != Some("hide"));
    let toggle_url = move || if includes_unclaimed.get() { "/?unclaimed=hide" } else { "/" };
    view! {
        // The title starts with the count of unread notifications, which must not be mistaken for a task count.
        <PageTitle text="Home" />
        <div class="app-column">
            <header class="app-heading">
                <h1>"Needs you"</h1>
                <a class="tw-button tw-quiet app-unclaimed" href=toggle_url>
                    {move || if includes_unclaimed.get() { "Hide absent agents" } else { "Show absent agents" }}
                </a>
            </header>
            <InboxList includes_unclaimed setup=Callback::new(render_setup_guide) />
            <p class="tw-hint app-keys">
                <kbd>"J"</kbd>
                " "
                <kbd>"K"</kbd>
                " move · "
                <kbd>"Tab"</kbd>
                " into a form · "
                <kbd>"Ctrl"</kbd>
                " "
                <kbd>"Enter"</kbd>
                " send · "
                <kbd>"Enter"</kbd>
                " open"
            </p>
        </div>
    }
}

fn render_step(title: &'static str, is_done: Signal<bool>, body: AnyView) -> AnyView {
    view! {
        <li data-done=is_done>
            <h3>
                {title} <span class="tw-tag" hidden=move || !is_done.get()>
                    "Done"
                </span>
            </h3>
            {body}
        </li>
    }
    .into_any()
}

/// Renders the checklist that takes the owner of a new installation to a connected agent and a first task.
fn render_setup_guide(setup: Signal<SetupProgress>) -> AnyView {
    let project_and_agent = move || setup.read().staffed;
    let has_agent = Signal::derive(move || project_and_agent().is_some());
    let is_connected = Signal::derive(move || setup.read().agent_has_connected);
    let has_password = Signal::derive(move || setup.read().has_password);

    let password_step = view! {
        <p hidden=has_password>
            <a href="/account">"Set an email and password"</a>
            ", so that you can sign in again."
        </p>
    };
    let project_step = view! {
        <ChangeForm
            button="Create project and agent"
            secret_kind=super::settings::SecretKind::AgentKey
            is_finished=has_agent
            to_change=|form| Ok(SettingsChange::SetUp {
                project: form.get_text("project"),
                agent: form.get_text("agent"),
            })
        >
            {render_text_field("Project name", "project", String::new())}
            {render_text_field("Agent name", "agent", String::new())}
        </ChangeForm>
    };
    let connection_step = move || {
        let (_, agent) = project_and_agent().filter(|_| !is_connected.get())?;
        Some(view! {
            <p>
                <a href=format!("/settings/agents/{agent}")>"Give it a model"</a>
                ", or run one of the commands that came with its key."
            </p>
        })
    };
    let task_step = move || {
        project_and_agent().map(|(project, _)| {
            view! {
                <a class="tw-button" href=format!("/projects/{project}/new")>
                    "New task"
                </a>
            }
        })
    };
    view! {
        <section class="tw-card app-setup" aria-label="Get started">
            <h2>"Get started"</h2>
            <ol>
                {render_step("Secure your account", has_password, password_step.into_any())}
                {render_step("Create a project and its agent", has_agent, project_step.into_any())}
                {render_step("Connect the agent", is_connected, connection_step.into_any())}
                {render_step("Hand it a task", false.into(), task_step.into_any())}
            </ol>
        </section>
    }
    .into_any()
}
