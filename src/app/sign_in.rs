//! The pages that sign a user in, by password or by one-time link.

use leptos::prelude::*;
use leptos_router::hooks::{use_location, use_params_map};
use percent_encoding::percent_decode_str;

use super::get_query_value;
use crate::{
    api,
    components::form::{FormSubmission, RequestState},
    model::{ErrorCode, Redemption},
    views::PageTitle,
};

/// Loads the path `next`, or `/` if it is `None` or not an absolute path. The origin never changes.
pub fn redirect_after_sign_in(next: Option<String>) {
    let location = window().location();
    let path = next.filter(|path| path.starts_with('/')).unwrap_or("/".into());
    let _ = location.replace(&(location.origin().unwrap_or_default() + &path));
}

/// The parts of `/sign-in/link#TOKEN` or `/invite/link#TOKEN`.
#[derive(Clone, PartialEq)]
pub struct TokenLink {
    pub token: String,
    /// From `?next=`, which may precede or follow the fragment.
    next: Option<String>,
}

/// Returns the current link, which is `None` until the page hydrates because the server never receives a fragment.
///
/// Links issued under storage format 1 have the token in the path, instead of `link`.
pub fn use_token_link() -> Memo<Option<TokenLink>> {
    let params = use_params_map();
    let location = use_location();
    let link = RwSignal::new(None);
    Effect::new(move || {
        location.hash.track();
        let fragment = window().location().hash().unwrap_or_default();
        let (token, next) = match fragment.trim_start_matches('#').split_once("?next=") {
            Some((token, next)) => (token, Some(percent_decode_str(next).decode_utf8_lossy().into())),
            None => (fragment.trim_start_matches('#'), get_query_value(&location.search.read_untracked(), "next")),
        };
        let path_token = params.read_untracked().get("token").filter(|segment| segment != "link");
        link.set(Some(TokenLink { token: path_token.unwrap_or(token.into()), next }));
    });
    Memo::new(move |_| link.get())
}

#[component]
pub fn PasswordPage() -> impl IntoView {
    let request = RequestState::new();
    let search = use_location().search;
    let sign_in = move |event| {
        let form = FormSubmission::from_event(&event);
        request.send(
            || api::sign_in(form.get_text("email"), form.get_text("password")),
            // The redirect to this page kept the fragment, which identifies a card or contains an invite token.
            move |()| {
                let fragment = window().location().hash().unwrap_or_default();
                redirect_after_sign_in(get_query_value(&search.read_untracked(), "next").map(|next| next + &fragment));
            },
        );
    };
    view! {
        <PageTitle text="Sign in" />
        <main class="app-centre tw-root">
            <h1 class="app-brand">"Taskwatch"</h1>
            <form method="dialog" class="tw-card tw-stack" on:submit=sign_in>
                <label class="tw-field">
                    "Email"
                    <input type="text" inputmode="email" name="email" autocomplete="username" autocapitalize="none" />
                </label>
                <label class="tw-field">
                    "Password" <input type="password" name="password" autocomplete="current-password" />
                </label>
                {request.render_error()}
                <button class="tw-button tw-primary" aria-busy=request.aria_busy()>
                    "Sign in"
                </button>
            </form>
            <p class="tw-hint">
                "Forgot your password? An administrator can send you a sign-in link, and so can "
                <code>"taskwatch login-link"</code> " on the server."
            </p>
        </main>
    }
}

/// Redeems a one-time sign-in link. It does so after hydration, so that a link preview does not consume the token.
#[component]
pub fn LinkPage() -> impl IntoView {
    let request = RequestState::new();
    let link = use_token_link();
    let redeem = move |TokenLink { token, next }, may_switch| {
        let redirect = move |redemption: Redemption| {
            redirect_after_sign_in(next.or_else(|| redemption.is_password_reset.then(|| "/account?reset=true".into())));
        };
        request.send(|| api::redeem_link(token, Some(may_switch)), redirect);
    };
    Effect::new(move || {
        if let Some(link) = link.get() {
            redeem(link, false);
        }
    });
    let switch_account = move |_| {
        if let Some(link) = link.get_untracked() {
            redeem(link, true);
        }
    };
    let is_other_account = move || request.error.read().as_ref().is_some_and(|error| error.code == ErrorCode::Conflict);
    let has_failed = move || request.error.read().is_some();
    view! {
        <PageTitle text="Signing in" />
        <main class="app-centre tw-root">
            <h1 class="app-brand">"Taskwatch"</h1>
            <p role="status" hidden=has_failed>
                "Signing you in…"
            </p>
            {request.render_error()}
            <button type="button" class="tw-button" hidden=move || !is_other_account() on:click=switch_account>
                "Switch accounts"
            </button>
            <a class="tw-button" href="/" rel="external" hidden=move || !has_failed()>
                "Continue to Taskwatch"
            </a>
        </main>
    }
}
