//! The settings for a project's coordinator and lanes.

use leptos::prelude::*;
use serde_json::{Value, json};

use super::{ChangeForm, EditForm, render_confirm_button, render_list, render_text_field, render_textarea};
use crate::{
    components::{
        edit_diff::to_object,
        form::{FormSubmission, render_dynamic_select, render_select},
    },
    model::{AgentId, ProjectId, ProjectSettings, SettingsChange, ThreadPurpose, ThreadSummary, text},
};

/// Reads a thread's settings from `form`, omitting optional fields that the form does not have.
fn read_thread(form: &FormSubmission) -> Value {
    let mut fields = json!({ "title": form.get_text("title"), "agent_id": form.get_non_empty("agent") });
    for name in ["thread_purpose", "system_instructions"] {
        if let Some(value) = form.get(name) {
            fields[name] = value.into();
        }
    }
    if let Some(tags) = form.get("tags") {
        fields["capability_tags"] =
            tags.split([',', '，', '、']).map(text::join_lines).filter(|tag| !tag.is_empty()).collect();
    }
    fields
}

/// Renders the agent `<select>`. If `selected` is `None`, it has an empty option labeled `empty_label`.
fn render_agent_field(
    settings: Signal<ProjectSettings>,
    selected: Option<AgentId>,
    empty_label: &'static str,
) -> AnyView {
    let options = Signal::derive(move || {
        let agents = settings.get().agents.into_iter().map(|agent| (agent.id.to_string(), agent.name));
        selected.is_none().then(|| (String::new(), empty_label.into())).into_iter().chain(agents).collect()
    });
    let list = render_dynamic_select("Agent", "agent", selected.map(|id| id.to_string()).unwrap_or_default(), options);
    view! { <label class="tw-field">"Agent" {list}</label> }.into_any()
}

pub fn render_lanes(project: ProjectId, settings: Signal<ProjectSettings>) -> AnyView {
    let to_row = move |thread: ThreadSummary| {
        (thread.id.to_string(), (move || render_thread_editor(thread.clone(), settings)).into())
    };
    view! {
        <p class="tw-warning" hidden=move || !settings.read().agents.is_empty()>
            "This project may use no agent yet. An administrator adds one under Agents and keys."
        </p>
        {render_list("Threads", Signal::derive(move || settings.get().threads.into_iter().map(to_row).collect()))}
        <details class="tw-more">
            <summary>"Add a lane"</summary>
            <ChangeForm
                button="Add lane"
                resets=true
                to_change=move |form| Ok(SettingsChange::CreateLane(project, to_object(read_thread(form))))
            >
                {render_text_field("Lane name", "title", String::new())}
                <label class="tw-field">
                    "Purpose"
                    {render_select(
                        "Purpose",
                        "thread_purpose",
                        "execution",
                        [("execution", "Execution"), ("review", "Review")],
                    )}
                </label>
                {render_text_field("Tags, separated by commas", "tags", String::new())}
                {render_agent_field(settings, None, "The coordinator's")}
            </ChangeForm>
        </details>
    }
    .into_any()
}

/// Renders the collapsible form for one thread, which tracks that thread in `settings`.
fn render_thread_editor(initial: ThreadSummary, settings: Signal<ProjectSettings>) -> AnyView {
    let ThreadSummary { id, purpose, agent_id, .. } = initial;
    let is_lane = purpose != ThreadPurpose::Coordinator;
    let archive =
        is_lane.then(|| render_confirm_button("Archive", initial.title.clone(), SettingsChange::ArchiveLane(id)));
    // An archived lane keeps its last value until its row is removed.
    let thread = Memo::new(move |previous: Option<&ThreadSummary>| {
        settings.read().threads.iter().find(|thread| thread.id == id).or(previous).unwrap_or(&initial).clone()
    });
    let heading = move || {
        let ThreadSummary { title, agent_id, capability_tags, .. } = thread.get();
        let agent = settings.get().agents.into_iter().find(|agent| Some(agent.id) == agent_id);
        let agent = agent.map_or("no agent".into(), |agent| agent.name);
        let labels: Vec<_> =
            is_lane.then(|| purpose.to_string()).into_iter().chain([agent]).chain(capability_tags).collect();
        view! {
            <strong dir="auto">{title}</strong>
            " "
            <small>{labels.join(" · ")}</small>
        }
    };
    let fields = move || {
        let ThreadSummary { title, agent_id, capability_tags, system_instructions, .. } = thread.get();
        view! {
            {render_text_field("Name", "title", title)}
            {render_agent_field(settings, agent_id, "No agent")}
            {is_lane.then(|| render_text_field("Tags, separated by commas", "tags", capability_tags.join(", ")))}
            {render_textarea(
                "Instructions, added to the agent's system prompt",
                "system_instructions",
                system_instructions,
            )}
        }
    };
    view! {
        <li>
            <details open=agent_id.is_none()>
                <summary>{heading}</summary>
                <EditForm
                    draft_key=format!("thread:{id}")
                    saved=move || json!(thread.get())
                    read=|form| Ok(read_thread(form))
                    to_change=move |fields| SettingsChange::EditThread(id, fields)
                >
                    {fields()}
                </EditForm>
            </details>
            {archive}
        </li>
    }
    .into_any()
}
