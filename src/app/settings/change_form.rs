//! Forms and buttons that submit a `SettingsChange`.

use std::sync::Arc;

use futures::{FutureExt, TryFutureExt};
use leptos::prelude::*;
use leptos_router::hooks::use_navigate;

use super::connect::{render_connection_commands, render_copyable};
use crate::{
    api,
    app::session::use_session,
    components::form::{ConfirmButton, FormSubmission, RequestState},
    hooks::Mutations,
    model::{RequestFuture, Result, SettingsChange, SettingsChangeResult},
};

/// Context with a callback that refetches the current settings page's data.
#[derive(Clone, Copy)]
pub struct RefetchPage(pub Callback<(), RequestFuture>);

/// The kind of secret in a form's response, which is displayed only once.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum SecretKind {
    #[default]
    None,
    AgentKey,
    BackendKey,
    Link,
    Signing,
}

/// Returns a callback that submits a change and reloads the session. It then navigates to the page in the response,
/// or refetches the current page if there is none.
pub(super) fn use_submit_change() -> Callback<SettingsChange, RequestFuture<SettingsChangeResult>> {
    let session = use_session();
    let reload = use_context::<RefetchPage>();
    let navigate = use_navigate();
    let mutations = Mutations::new();
    Callback::new(move |change: SettingsChange| {
        let navigate = navigate.clone();
        mutations.send(serde_json::to_string(&change).unwrap_or_default(), async move |id| {
            let result = api::change_settings(change, Some(id)).await?;
            // The change succeeded, so a failed reload is not its error. The page reports that.
            let _ = session.reload().await;
            if let Some(render_page) = &result.page {
                navigate(render_page, Default::default());
                // The control stays busy until its page is unmounted.
                return std::future::pending().await;
            }
            if let Some(reloading) = reload.and_then(|RefetchPage(reload)| reload.try_run(())) {
                let _ = reloading.await;
            }
            Ok(result)
        })
    })
}

/// Renders a button that submits an irreversible `change` after a second click. `subject` names what it affects.
pub fn render_confirm_button(label: &'static str, subject: String, change: SettingsChange) -> AnyView {
    let send = use_submit_change();
    view! {
        <ConfirmButton
            label
            of=subject
            on_confirm=Callback::new(move |()| send.run(change.clone()).map_ok(drop).boxed_local())
        />
    }
    .into_any()
}

type ToChange = Arc<dyn Fn(&FormSubmission) -> Result<SettingsChange> + Send + Sync>;

/// A form that creates something or runs one command.
#[component]
pub fn ChangeForm(
    button: &'static str,
    to_change: impl Fn(&FormSubmission) -> Result<SettingsChange> + Send + Sync + 'static,
    #[prop(optional)] secret_kind: SecretKind,
    /// Resets the fields after a successful submission.
    #[prop(optional)]
    resets: bool,
    /// Hides the fields. A displayed secret stays visible.
    #[prop(optional, into)]
    is_finished: Signal<bool>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    render_change_form(
        button,
        Arc::new(to_change),
        secret_kind,
        resets,
        is_finished,
        children.map(|children| children()),
    )
}

/// The body of [`ChangeForm`]. It is not generic, so that it is compiled once for all forms.
fn render_change_form(
    button: &'static str,
    to_change: ToChange,
    secret_kind: SecretKind,
    resets: bool,
    is_finished: Signal<bool>,
    fields: Option<AnyView>,
) -> AnyView {
    let send = use_submit_change();
    let request = RequestState::new();
    let response = RwSignal::new(None::<SettingsChangeResult>);
    let on_submit = move |event| {
        let form = FormSubmission::from_event(&event);
        let change = match to_change(&form) {
            Ok(change) => change,
            Err(error) => return request.error.set(Some(error)),
        };
        let on_success = move |result| {
            response.set(Some(result));
            if resets {
                form.form.reset();
            }
        };
        request.send(|| send.run(change), on_success);
    };
    view! {
        <form
            method="dialog"
            class="app-form"
            hidden=is_finished
            on:submit=on_submit
            on:input=move |_| request.clear_error()
        >
            {fields}
            <div class="tw-actions">
                <button class="tw-button" aria-busy=request.aria_busy()>
                    {button}
                </button>
            </div>
            {request.render_error()}
        </form>
        {move || {
            response.get().filter(|_| secret_kind != SecretKind::None).map(|result| render_secret(secret_kind, result))
        }}
    }
    .into_any()
}

/// Renders the secret in a response. A replayed response has none, so a warning is rendered instead.
fn render_secret(kind: SecretKind, SettingsChangeResult { secret, origin, .. }: SettingsChangeResult) -> AnyView {
    let Some(secret) = secret else {
        return view! {
            <p class="tw-warning" role="alert">
                "It was made, but its reply was lost and it cannot be shown again. Revoke it and make another."
            </p>
        }
        .into_any();
    };
    let commands = (kind == SecretKind::AgentKey).then(|| render_connection_commands(&origin, &secret));
    view! {
        <div class="app-secret" role="status">
            {render_copyable(
                match kind {
                    SecretKind::Link => "Link",
                    SecretKind::Signing => "Signing secret",
                    _ => "Key",
                },
                secret,
            )}
            <p class="tw-hint">
                {if kind == SecretKind::Link {
                    "Copy it now: it is shown once, and works for one person."
                } else {
                    "Copy it now: it is shown once."
                }}
            </p>
            {commands}
            {(kind != SecretKind::Signing).then(|| super::render_origin_warning(origin))}
        </div>
    }
    .into_any()
}
