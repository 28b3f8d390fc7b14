//! The settings pages and the view helpers that they share.

mod account;
mod agent;
mod change_form;
mod connect;
mod cost_report;
mod costs;
mod edit_form;
mod knowledge;
mod lanes;
mod models;
mod project;
mod rules;
mod server;
mod webhooks;

pub use account::AccountPage;
pub use agent::AgentPage;
use change_form::RefetchPage;
pub use change_form::{ChangeForm, SecretKind, render_confirm_button};
pub use costs::{ProjectCostsPage, ServerCostsPage};
use edit_form::EditForm;
pub use knowledge::KnowledgePage;
use leptos::prelude::*;
pub use project::{ProjectSettingsPage, render_task_deletion};
pub use server::ServerPage;
pub use webhooks::DeliveriesPage;

use crate::{
    components::{
        Time,
        form::{FormSubmission, escape_html},
        rows::render_immutable_rows,
    },
    hooks::{PollOptions, Query, QueryData},
    model::{AgentId, Error, Key, KeyRequest, Result, SettingsChange, Topic, Versioned, text},
    views::{FetchError, PageTitle, render_skeleton},
};

/// Loads a settings page's data with `fetch`, and keeps it current.
pub fn use_settings<T, F>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Query<Option<T>>
where
    Option<T>: QueryData,
    F: Future<Output = Result<Versioned<T>>> + Send + 'static,
{
    Query::new_optional(Topic::Settings, PollOptions::default(), fetch)
}

/// Renders a settings page, calling `content` once, when `query` first has data.
///
/// Refetches update the signal that `content` received, so that forms keep their unsaved input.
fn render_page<T: Clone + PartialEq + Send + Sync + 'static>(
    title: &'static str,
    query: Query<Option<T>>,
    content: impl Fn(Signal<T>) -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    Option<T>: QueryData,
{
    let on_retry = Callback::new(move |()| query.refetch());
    let has_data = Memo::new(move |_| query.with(Option::is_some));
    // After access is lost, the content's effects read the previous value until the content is unmounted.
    let data = Signal::from(Memo::new(move |previous: Option<&T>| {
        query
            .with(Clone::clone)
            .or_else(|| previous.cloned())
            .expect("content is rendered only after the query has data")
    }));
    let owner = Owner::new();
    owner.with(|| {
        provide_context(RefetchPage(on_retry));
        let view = view! {
            <PageTitle text=title />
            <div class="app-column">
                <header class="app-heading">
                    <h1>{title}</h1>
                </header>
                <Suspense fallback=render_skeleton>
                    <FetchError error=Signal::derive(move || query.error()) has_data=has_data.into() on_retry />
                    {move || has_data.get().then(|| untrack(|| content(data)))}
                </Suspense>
            </div>
        };
        leptos::tachys::reactive_graph::OwnedView::new(view).into_any()
    })
}

fn render_section(title: &'static str, description: &'static str, body: impl IntoView + 'static) -> AnyView {
    view! {
        <section class="app-section" aria-label=title>
            <h2>{title}</h2>
            <p class="tw-hint">{description}</p>
            {body}
        </section>
    }
    .into_any()
}

pub fn render_text_field(label: &'static str, name: &'static str, value: String) -> AnyView {
    view! {
        <label class="tw-field">
            {label} <input type="text" name=name dir="auto" autocomplete="off" value=value />
        </label>
    }
    .into_any()
}

/// Renders a masked text field. Browsers would autofill or offer to save a `type="password"` field.
fn render_secret_field(label: &'static str, name: &'static str) -> AnyView {
    view! {
        <label class="tw-field">
            {label}
            <input
                type="text"
                class="app-masked"
                name=name
                autocomplete="off"
                autocapitalize="off"
                spellcheck="false"
            />
        </label>
    }
    .into_any()
}

/// Parses `form`'s field `name` as a non-negative integer.
fn parse_u32_field(form: &FormSubmission, name: &str) -> Result<u32> {
    text::parse_integer(&form.get_text(name)).ok_or_else(|| Error::invalid(name, "must be a whole number"))
}

/// Renders `form` inside a collapsible `<details>` element.
fn render_collapsible(summary: &'static str, is_open: bool, form: impl IntoView + 'static) -> AnyView {
    view! {
        <details class="tw-more" open=is_open>
            <summary>{summary}</summary>
            {form}
        </details>
    }
    .into_any()
}

fn render_textarea(label: &'static str, name: &'static str, value: Option<String>) -> AnyView {
    let text = escape_html(&value.unwrap_or_default());
    view! { <label class="tw-field">{label} <textarea name=name rows="3" dir="auto" inner_html=text></textarea></label> }.into_any()
}

/// Renders a list row with a `name`, a secondary `note` and `controls`.
fn render_row(name: impl IntoView + 'static, note: impl IntoView + 'static, controls: AnyView) -> AnyView {
    view! {
        <li>
            <span>
                <strong dir="auto">{name}</strong>
                <small>{note}</small>
            </span>
            {controls}
        </li>
    }
    .into_any()
}

/// Renders the warning for a secret that cannot be decrypted after a restore. `advice` tells the user how to fix it.
fn render_lost_secret(advice: &'static str) -> AnyView {
    view! { <span class="app-lost-secret">"Restored without the secret key. " {advice} "."</span> }.into_any()
}

/// Renders keyed `rows`. A row is rebuilt only when its key changes, so the key must include its mutable data.
fn render_list(label: &'static str, rows: Signal<Vec<(String, ViewFn)>>) -> AnyView {
    view! {
        <ul class="app-lines" aria-label=label>
            {render_immutable_rows(move || rows.get(), |(key, _)| key.clone(), |(_, row)| row.run())}
        </ul>
    }
    .into_any()
}

/// Renders `keys` and a form that creates one. They are `agent`'s keys, or backend keys if it is `None`.
fn render_keys(agent: Option<AgentId>, keys: Signal<Vec<Key>>) -> AnyView {
    let to_row = move |Key { id, name, created_at }| {
        let view = move || {
            render_row(
                name.clone(),
                view! {
                    "made "
                    <Time at=created_at.clone() />
                },
                render_confirm_button("Revoke", name.clone(), SettingsChange::DeleteKey(agent, id)),
            )
        };
        (id.to_string(), view.into())
    };
    view! {
        {render_list("Keys", Signal::derive(move || keys.get().into_iter().map(to_row).collect()))}
        <ChangeForm
            button="Make key"
            secret_kind=if agent.is_some() { SecretKind::AgentKey } else { SecretKind::BackendKey }
            resets=true
            to_change=move |form| Ok(
                SettingsChange::CreateKey(
                    agent,
                    KeyRequest {
                        name: form.get_non_empty("name"),
                    },
                ),
            )
        >
            {render_text_field("Key name", "name", String::new())}
        </ChangeForm>
    }
    .into_any()
}

/// Renders a warning if `origin`, which the server uses in links, differs from the page's, as behind a proxy.
fn render_origin_warning(origin: String) -> AnyView {
    let warning = RwSignal::new(None);
    Effect::new(move || {
        let page_origin = window().location().origin().unwrap_or_default();
        warning.set((page_origin != origin).then(|| {
            format!(
                "Links in invites, webhooks and commands start with {origin}, but you are at {page_origin}. \
                 Start the server with --public-url {page_origin}."
            )
        }));
    });
    (move || {
        warning.get().map(|warning| {
            view! {
                <p class="tw-warning" role="note">
                    {warning}
                </p>
            }
        })
    })
    .into_any()
}

fn render_settings_breadcrumb() -> impl IntoView {
    view! {
        <nav class="app-crumbs app-column" aria-label="Breadcrumb">
            <a href="/settings">"Agents and keys"</a>
        </nav>
    }
}
