//! The administrator's settings page: agents, providers, knowledge bases, webhooks, keys and accounts.

use leptos::prelude::*;

use super::{
    ChangeForm, SecretKind, knowledge::render_knowledge_bases, models::render_providers, render_keys, render_list,
    render_page, render_row, render_section, render_text_field, use_settings,
};
use crate::{
    api,
    components::Time,
    model::{AgentSettings, AgentSummary, SettingsChange, Timestamp},
};

/// Renders when an agent was last seen, or that it has never connected.
pub fn render_presence(last_seen_at: Option<Timestamp>) -> AnyView {
    match last_seen_at {
        Some(at) => view! {
            "last seen "
            <Time at />
        }
        .into_any(),
        None => "has never connected".into_any(),
    }
}

#[component]
pub fn ServerPage() -> impl IntoView {
    render_page("Agents and keys", use_settings(api::get_server_settings), |settings| {
        let to_agent_row = |AgentSummary { id, name, model, last_seen_at, is_failing }| {
            let key = format!("{id}:{name}:{model:?}:{last_seen_at:?}:{is_failing}");
            let view = move || {
                render_row(
                    view! { <a href=format!("/settings/agents/{id}")>{name.clone()}</a> },
                    model.clone().map_or_else(|| render_presence(last_seen_at.clone()), IntoAny::into_any),
                    (is_failing && model.is_none())
                        .then(|| {
                            view! {
                                <span class="tw-tag" data-tone="red">
                                    "Failing"
                                </span>
                            }
                        })
                        .into_any(),
                )
            };
            (key, view.into())
        };
        let agents = view! {
            {render_list(
                "Agents",
                Signal::derive(move || settings.get().agents.into_iter().map(to_agent_row).collect()),
            )}
            <ChangeForm
                button="Create agent"
                to_change=|form| Ok(
                    SettingsChange::CreateAgent(AgentSettings {
                        name: form.get("name"),
                        ..AgentSettings::default()
                    }),
                )
            >
                {render_text_field("Agent name", "name", String::new())}
            </ChangeForm>
        };
        let to_account_row = |(name, email): (String, String)| {
            let key = format!("{email}:{name}");
            let view = move || {
                let change = SettingsChange::CreateLoginLink(email.clone());
                let reset = view! { <ChangeForm button="Make sign-in link" secret_kind=SecretKind::Link to_change=move |_| Ok(change.clone()) /> };
                render_row(name.clone(), email.clone(), reset.into_any())
            };
            (key, view.into())
        };
        let accounts = render_list(
            "Accounts",
            Signal::derive(move || settings.get().accounts.into_iter().map(to_account_row).collect()),
        );
        vec![
            super::render_origin_warning(settings.read_untracked().origin.clone()),
            render_section(
                "Agents",
                "Each is a model that the server runs, or a program that connects with a key.",
                agents,
            ),
            render_section(
                "Model providers",
                "A key is stored on the server and never shown again.",
                render_providers(Signal::derive(move || settings.get().providers)),
            ),
            render_section(
                "Costs",
                "With a price for each model, tasks show their estimated cost and projects can have a budget.",
                view! { <p><a href="/costs">"Costs and prices"</a></p> },
            ),
            render_section(
                "Knowledge bases",
                "Documents that agents can search.",
                render_knowledge_bases(None, Signal::derive(move || settings.get().knowledge_bases)),
            ),
            render_section(
                "Webhooks",
                "They carry questions, approvals and results to your own server, to Slack or to a phone.",
                super::webhooks::render_webhooks(settings),
            ),
            render_section(
                "Backend keys",
                "For your own servers. A backend key reaches every project and manages agents.",
                render_keys(None, Signal::derive(move || settings.get().backend_keys)),
            ),
            render_section(
                "Accounts",
                "People join by a project's invite. A sign-in link lets someone reset their password.",
                accounts,
            ),
        ]
        .into_any()
    })
}
