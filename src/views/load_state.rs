//! Loading placeholders and fetch error banners.

use futures::{FutureExt, future::BoxFuture};
use leptos::{prelude::*, tachys::reactive_graph::OwnedView};

use super::{PageMetadata, PageTitle};
use crate::{
    client::{get_embed_token, tr},
    components::form::{RequestState, format_error},
    model::{Error, ErrorCode, RequestFuture},
};

/// Renders the placeholder that is shown while data loads.
pub fn render_skeleton() -> impl IntoView {
    view! {
        <div class="tw-skeleton" role="status" aria-label=tr("Loading")>
            <i></i>
            <i></i>
            <i></i>
        </div>
    }
}

/// Calls `view` once, after `loaded` resolves. Under `<Suspense>`, the server would build it twice.
pub fn render_after_load(loaded: BoxFuture<'static, ()>, view: Box<dyn FnOnce() -> AnyView + Send>) -> AnyView {
    // Without `OwnedView`, the server would render it under the thread's last owner, which may be another request's.
    Suspend::new(loaded.map(|()| OwnedView::new(untrack(view)))).into_any()
}

/// Shows a fetch `error` with a retry button: inline if `has_data` is `false`, and otherwise over the stale data.
#[component]
pub fn FetchError(
    error: Signal<Option<Error>>,
    has_data: Signal<bool>,
    on_retry: Callback<(), RequestFuture>,
) -> impl IntoView {
    let retry_request = RequestState::new();
    let metadata = use_context::<PageMetadata>();
    move || {
        let error = error.get()?;
        if let Some(metadata) = metadata {
            (metadata.set_status)(error.code);
        }
        let advice = match error.code {
            ErrorCode::NotFound => tr("It may have been removed, or you may not be a member of its project."),
            ErrorCode::Unauthenticated if metadata.is_none() => tr("What you have typed here stays."),
            ErrorCode::Unauthenticated => tr("Sign in again in a new tab, and what you have typed here stays."),
            // A retry would fail in the same way.
            code if error.is_client_error() && code != ErrorCode::RateLimited => "",
            _ if has_data.get() => tr("This is the last known state. Trying again…"),
            _ => tr("Trying again…"),
        };
        let is_not_found = error.code == ErrorCode::NotFound;
        let is_signed_out = error.code == ErrorCode::Unauthenticated;
        let heading = match (is_signed_out, get_embed_token().is_some()) {
            (true, true) => tr("Access to this task has expired.").into(),
            (true, false) => tr("You are signed out.").into(),
            _ => format_error(&error),
        };
        Some(view! {
            {is_not_found.then(|| view! { <PageTitle text="Not found" /> })}
            <div class="tw-banner" class:tw-floating=has_data role="alert">
                <p>
                    <strong>{heading}</strong>
                    " "
                    {advice}
                </p>
                {(is_signed_out && metadata.is_some())
                    .then(|| {
                        view! {
                            <a class="tw-button" href="/sign-in" target="_blank">
                                {tr("Sign in")}
                            </a>
                        }
                    })}
                <button
                    type="button"
                    class="tw-button"
                    hidden=error.code == ErrorCode::Invalid
                    aria-busy=retry_request.aria_busy()
                    on:click=move |_| retry_request.send(|| on_retry.run(()), drop)
                >
                    {tr("Retry now")}
                </button>
            </div>
        })
    }
}
