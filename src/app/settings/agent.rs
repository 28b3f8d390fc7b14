//! An agent's settings page.

use leptos::prelude::*;
use serde_json::{Value, json};

use super::{
    ChangeForm, EditForm,
    connect::render_connection_commands,
    knowledge::render_knowledge_bases,
    models::{render_mcp_servers, render_model_form},
    parse_u32_field, render_confirm_button, render_keys, render_list, render_page, render_row, render_section,
    render_text_field, render_textarea,
    rules::render_rules_editor,
    server::render_presence,
    use_settings,
};
use crate::{
    api,
    app::use_id,
    components::form::FormSubmission,
    model::{AgentDetails, AgentId, ProjectId, Result, SettingsChange},
};

#[component]
pub fn AgentPage() -> impl IntoView {
    let agent_id = use_id::<AgentId>("agent_id");
    let details = move || {
        let id = agent_id.get();
        render_page("Agent settings", use_settings(move || api::get_agent_details(id)), move |agent| {
            render_sections(id, agent)
        })
    };
    view! {
        {super::render_settings_breadcrumb()}
        {details}
    }
}

/// Reads the general form's values. `has_own_lease` is `true` if the agent overrides the default lease duration.
fn read_settings(form: &FormSubmission, has_own_lease: bool) -> Result<Value> {
    // An empty field keeps the server's default, unless the agent already overrides it.
    let has_lease = has_own_lease || form.get_non_empty("lease_seconds").is_some();
    Ok(json!({
        "name": form.get_text("name"),
        "system_prompt": form.get_text("system_prompt"),
        "max_iterations": parse_u32_field(form, "max_iterations")?,
        "lease_seconds": has_lease.then(|| parse_u32_field(form, "lease_seconds")).transpose()?,
    }))
}

fn render_general_fields(agent: AgentDetails) -> AnyView {
    view! {
        {render_text_field("Name", "name", agent.name)}
        {render_textarea("System prompt", "system_prompt", agent.system_prompt)}
        {render_text_field(
            "Calls allowed in one run: to its model if it has one, or else to tools",
            "max_iterations",
            agent.max_iterations.to_string(),
        )}
        <label class="tw-field">
            "Seconds of silence before its work is offered again"
            <input
                type="text"
                name="lease_seconds"
                autocomplete="off"
                placeholder=agent.default_lease_seconds
                value=agent.lease_seconds
            />
        </label>
    }
    .into_any()
}

fn render_sections(id: AgentId, agent: Signal<AgentDetails>) -> AnyView {
    let origin = agent.get_untracked().origin;
    let delete = render_confirm_button("Delete", "agent".into(), SettingsChange::DeleteAgent(id));
    let render_status = move || {
        let AgentDetails { name, last_seen_at, failure, .. } =
            Some(agent.get()).filter(|agent| agent.model.is_none())?;
        let failure = failure.map(|failure| {
            view! {
                <section class="tw-status" data-tone="red" aria-label="Failure">
                    <h3>"Its last run failed before doing any work"</h3>
                    <p class="tw-text" dir="auto">
                        {failure}
                    </p>
                </section>
            }
        });
        Some(view! {
            <p class="tw-hint">
                <bdi>{name}</bdi>
                " "
                {if last_seen_at.is_some() { "was " } else { "" }}
                {render_presence(last_seen_at)}
                "."
            </p>
            {failure}
        })
    };
    let saved = move || {
        let AgentDetails { name, system_prompt, max_iterations, lease_seconds, .. } = agent.get();
        json!({ "name": name, "system_prompt": system_prompt, "max_iterations": max_iterations, "lease_seconds": lease_seconds })
    };
    let read = move |form: &FormSubmission| read_settings(form, agent.read_untracked().lease_seconds.is_some());
    let general = view! {
        {render_status}
        <EditForm
            draft_key=format!("agent:{id}")
            saved
            read
            to_change=move |fields| SettingsChange::EditAgent(id, fields)
        >
            {render_general_fields(agent.get())}
        </EditForm>
    };
    let to_project_row = move |(project, name, is_allowed): (ProjectId, String, bool)| {
        let key = format!("{project}:{is_allowed}:{name}");
        let change = SettingsChange::AllowAgent(id, project, !is_allowed);
        let view = move || {
            let change = change.clone();
            let control = if is_allowed {
                render_confirm_button("Withdraw", name.clone(), change)
            } else {
                view! { <ChangeForm button="Allow" to_change=move |_| Ok(change.clone()) /> }.into_any()
            };
            render_row(name.clone(), is_allowed.then_some("may use this agent"), control)
        };
        (key, view.into())
    };
    let projects =
        render_list("Projects", Signal::derive(move || agent.get().projects.into_iter().map(to_project_row).collect()));
    vec![
        render_section("General", "", general),
        render_section("Model", "With a model, the server runs this agent itself.", render_model_form(id, agent)),
        render_section("Keys", "Without a model, a coding agent or another program connects with a key. A new key comes with these commands filled in.", [render_keys(Some(id), Signal::derive(move || agent.get().keys)), render_connection_commands(&origin, "YOUR_KEY")]),
        render_section("MCP servers", "Its model can call their tools, named server__tool, under the approval rules.", render_mcp_servers(id, Signal::derive(move || agent.get().mcp_servers))),
        render_section("Knowledge bases", "It searches those that are attached.", render_knowledge_bases(Some(id), Signal::derive(move || agent.get().knowledge_bases))),
        render_section(
            "Approval rules",
            "The first rule whose regular expressions match a tool's name and arguments decides. With no match, the board's own tools are allowed and all others are reviewed.",
            render_rules_editor(id, Signal::derive(move || agent.read().rules.clone())),
        ),
        render_section("Projects", "Owners of these projects can put the agent on their threads. Withdrawing it fails its open work there.", projects),
        render_section("Delete", "Its keys stop working, and its open assignments fail.", view! { <div class="app-danger">{delete}</div> }),
    ]
    .into_any()
}
