//! The settings for model providers, an agent's model and its MCP servers.

use leptos::prelude::*;
use serde_json::json;

use super::{
    ChangeForm, EditForm, parse_u32_field, render_collapsible, render_confirm_button, render_list, render_lost_secret,
    render_row, render_secret_field, render_text_field,
};
use crate::{
    api,
    components::form::{FormSubmission, RequestState, render_dynamic_select, render_select},
    model::{
        AgentDetails, AgentId, Error, JsonObject, McpServer, ModelTest, NewMcpServer, NewProvider, Provider,
        ProviderKind, SettingsChange, StringEnum, text,
    },
};

const KIND_OPTIONS: [(&str, &str); 4] = [
    ("anthropic", "Anthropic"),
    ("openai", "OpenAI"),
    ("gemini", "Gemini"),
    ("openai_compatible", "OpenAI-compatible, such as Ollama or llama.cpp"),
];

pub fn render_providers(providers: Signal<Vec<Provider>>) -> AnyView {
    let to_row = |provider: Provider| {
        let key = format!("{provider:?}");
        let view = move || {
            let Provider { name, base_url, has_key, is_secret_lost, .. } = provider.clone();
            let key_state = if has_key {
                " · key stored".into_any()
            } else if is_secret_lost {
                render_lost_secret("Enter its key again")
            } else {
                " · no key".into_any()
            };
            let remove = render_confirm_button("Remove", name.clone(), SettingsChange::DeleteProvider(name.clone()));
            view! {
                <li>
                    <details class="tw-more">
                        <summary>
                            <strong>{name}</strong>
                            " "
                            <small>{base_url} {key_state}</small>
                        </summary>
                        {render_edit_provider_form(provider.clone())}
                    </details>
                    {remove}
                </li>
            }
        };
        (key, view.into())
    };
    let rows = render_list("Providers", Signal::derive(move || providers.get().into_iter().map(to_row).collect()));
    let has_no_providers = Memo::new(move |_| providers.read().is_empty());
    view! {
        <div hidden=has_no_providers>{rows}</div>
        {move || render_collapsible("Add a provider", has_no_providers.get(), untrack(render_add_provider_form))}
    }
    .into_any()
}

fn render_provider_fields(kind: ProviderKind, key_label: &'static str, base_url: String) -> AnyView {
    view! {
        <label class="tw-field">"Kind" {render_select("Kind", "kind", kind.as_str(), KIND_OPTIONS)}</label>
        {render_secret_field(key_label, "api_key")}
        {render_text_field("Base URL, for a compatible server or a proxy", "base_url", base_url)}
    }
    .into_any()
}

fn parse_kind(kind: &str) -> ProviderKind {
    ProviderKind::from_str(kind).unwrap_or(ProviderKind::OpenAiCompatible)
}

fn render_add_provider_form() -> AnyView {
    let to_change = |form: &FormSubmission| {
        Ok(SettingsChange::AddProvider(NewProvider {
            kind: parse_kind(&form.get_text("kind")),
            name: form.get_non_empty("name"),
            base_url: form.get_non_empty("base_url"),
            api_key: form.get_non_empty("api_key"),
        }))
    };
    view! {
        <ChangeForm button="Save provider" resets=true to_change>
            {render_provider_fields(ProviderKind::Anthropic, "API key", String::new())}
            {render_text_field("Provider name, if you have two of a kind", "name", String::new())}
        </ChangeForm>
    }
    .into_any()
}

/// Renders the form that edits a provider. Its values are not reactive, because its row is rebuilt when they change.
fn render_edit_provider_form(Provider { name, kind, base_url, .. }: Provider) -> AnyView {
    let saved_fields = json!({ "kind": kind, "base_url": base_url });
    let saved = saved_fields.clone();
    let to_change = move |changed: JsonObject| {
        let get_field =
            |name| changed.get(name).unwrap_or(&saved_fields[name]).as_str().filter(|text| !text.is_empty());
        SettingsChange::SetProvider(NewProvider {
            kind: parse_kind(get_field("kind").unwrap_or_default()),
            name: Some(name.clone()),
            base_url: get_field("base_url").map(Into::into),
            api_key: get_field("api_key").map(Into::into),
        })
    };
    let read = |form: &FormSubmission| {
        Ok(
            json!({ "kind": form.get_text("kind"), "base_url": form.get_text("base_url"), "api_key": form.get_text("api_key") }),
        )
    };
    view! {
        <EditForm button="Save provider" saved=move || saved.clone() read to_change>
            {render_provider_fields(kind, "New API key", base_url.clone())}
        </EditForm>
    }
    .into_any()
}

/// Renders the form for the agent's model and its limits, followed by the providers.
pub fn render_model_form(id: AgentId, agent: Signal<AgentDetails>) -> AnyView {
    let saved = move || {
        let AgentDetails { model, token_budget, context_tokens, .. } = agent.get();
        json!({ "model": model, "token_budget": token_budget, "context_tokens": context_tokens })
    };
    let read = move |form: &FormSubmission| {
        let model = match (form.get_text("provider"), form.get_text("model")) {
            (provider, name) if provider.is_empty() && !name.is_empty() && agent.read_untracked().model.is_none() => {
                return Err(Error::invalid("provider", "is required with a model name"));
            }
            (provider, _) if provider.is_empty() => String::new(),
            (_, name) if text::trim(&name).is_empty() => return Err(Error::invalid("model_name", "is required")),
            (provider, name) => format!("{provider}/{name}"),
        };
        let context_tokens =
            form.get_non_empty("context_tokens").map(|_| parse_u32_field(form, "context_tokens")).transpose()?;
        Ok(json!({
            "model": model,
            "token_budget": parse_u32_field(form, "token_budget")?,
            "context_tokens": context_tokens.filter(|token_count| *token_count > 0),
        }))
    };
    let to_change = move |mut fields: JsonObject| {
        // In a request, null keeps the stored value and 0 restores the default.
        if let Some(context_tokens) = fields.get_mut("context_tokens").filter(|value| value.is_null()) {
            *context_tokens = 0.into();
        }
        SettingsChange::EditAgent(id, fields)
    };
    let options = Signal::derive(move || {
        let names = agent.get().providers.into_iter().map(|provider| (provider.name.clone(), provider.name));
        [(String::new(), "None: a program connects with a key".into())].into_iter().chain(names).collect()
    });
    let has_no_providers = Memo::new(move |_| agent.read().providers.is_empty());
    let should_preselect = StoredValue::new(has_no_providers.get_untracked());
    let fields = move || {
        let AgentDetails { model, token_budget, context_tokens, .. } = agent.get();
        let (provider, name) = model.as_deref().and_then(|model| model.split_once('/')).unwrap_or_default();
        let provider = provider.to_string();
        // Preselect the first provider if it was just added on this page.
        let render_provider_select = move || {
            let first = (!has_no_providers.get()).then(|| agent.read_untracked().providers[0].name.clone())?;
            let is_preselected = std::mem::take(&mut *should_preselect.write_value()) && provider.is_empty();
            let selected = if is_preselected { first } else { provider.clone() };
            Some(untrack(|| render_dynamic_select("Provider", "provider", selected, options)))
        };
        view! {
            <label class="tw-field">"Provider" {render_provider_select}</label>
            {render_text_field("Model name, as the provider spells it", "model", name.into())}
            <label class="tw-field">
                "Context size, in tokens"
                <input
                    type="text"
                    name="context_tokens"
                    inputmode="numeric"
                    autocomplete="off"
                    placeholder="128,000; Ollama: 4,096"
                    value=context_tokens
                />
            </label>
            {render_text_field("Tokens allowed for one task", "token_budget", token_budget.to_string())}
        }
    };
    view! {
        <EditForm button="Save model" is_hidden=has_no_providers saved read to_change>
            {fields()}
        </EditForm>
        {render_model_test(id, agent)}
        {render_providers(Signal::derive(move || agent.get().providers))}
    }
    .into_any()
}

/// Renders the button that tests the agent's saved model, and the outcome.
fn render_model_test(id: AgentId, agent: Signal<AgentDetails>) -> AnyView {
    let request = RequestState::new();
    let settings =
        Memo::new(move |_| agent.with(|agent| (agent.model.clone(), agent.context_tokens, agent.providers.clone())));
    // The outcome is shown only while the settings that it was for are current.
    let last_test = RwSignal::new(None);
    let outcome = move || last_test.get().filter(|(tested, _)| *tested == settings.get()).map(|(_, test)| test);
    let on_submit = move |_| {
        let tested = settings.get_untracked();
        last_test.set(None);
        request.send(|| api::test_model(id), move |test: ModelTest| last_test.set(Some((tested, test))));
    };
    let hint = move || {
        if request.is_busy.get() { "Waiting for the model…" } else { "Asks the saved model for a tool call." }
    };
    let outcome_class = move || if outcome().is_some_and(|test| !test.is_ok) { "tw-error" } else { "tw-hint" };
    view! {
        <form
            method="dialog"
            class="app-form app-model-test"
            hidden=move || agent.read().model.is_none()
            on:submit=on_submit
        >
            <div class="tw-actions">
                <button class="tw-button" aria-busy=request.aria_busy()>
                    "Test"
                </button>
                <span class="tw-hint">{hint}</span>
            </div>
            <p class=outcome_class role="status">
                {move || outcome().map(|test| test.message)}
            </p>
            {request.render_error()}
        </form>
    }
    .into_any()
}

pub fn render_mcp_servers(agent: AgentId, servers: Signal<Vec<McpServer>>) -> AnyView {
    let to_row = move |McpServer { id, name, url, is_secret_lost, .. }| {
        let view = move || {
            render_row(
                name.clone(),
                if is_secret_lost { render_lost_secret("Remove it and add it again") } else { url.clone().into_any() },
                render_confirm_button("Remove", name.clone(), SettingsChange::DeleteMcpServer(agent, id)),
            )
        };
        (id.to_string(), view.into())
    };
    let to_change = move |form: &FormSubmission| {
        Ok(SettingsChange::AddMcpServer(
            agent,
            NewMcpServer { name: form.get_text("name"), url: form.get_text("url"), token: form.get_non_empty("token") },
        ))
    };
    let form = view! {
        <ChangeForm button="Save server" resets=true to_change>
            {render_text_field("Server name", "name", String::new())}
            {render_text_field("Streamable HTTP URL", "url", String::new())}
            {render_secret_field("Bearer token, if it needs one", "token")}
        </ChangeForm>
    };
    view! {
        {render_list("MCP servers", Signal::derive(move || servers.get().into_iter().map(to_row).collect()))}
        {render_collapsible("Add a server", false, form)}
    }
    .into_any()
}
