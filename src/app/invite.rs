//! The page on which an invite is accepted.

use leptos::prelude::*;

use super::sign_in::{redirect_after_sign_in, use_token_link};
use crate::{
    api,
    components::form::{FormSubmission, RequestState},
    hooks::Query,
    model::{Invitation, NewAccount},
    views::PageTitle,
};

#[component]
pub fn InvitePage() -> impl IntoView {
    let link = use_token_link();
    view! {
        <PageTitle text="Invitation" />
        <main class="app-centre tw-root">
            <h1 class="app-brand">"Taskwatch"</h1>
            {move || link.get().map(|link| untrack(|| render_invitation(link.token)))}
        </main>
    }
}

/// Loads the invite for `token` and renders its form, with account fields unless the user is signed in.
fn render_invitation(token: String) -> AnyView {
    let token = StoredValue::new(token);
    let invitation = Query::new_manual(move || api::read_invite(token.get_value()));
    let request = RequestState::new();
    let on_submit = move |event| {
        let form = FormSubmission::from_event(&event);
        let account = form.get("email").map(|email| NewAccount {
            name: form.get_text("name"),
            email,
            password: form.get_text("password"),
        });
        request.send(
            || api::accept_invite(token.get_value(), account),
            |project| redirect_after_sign_in(Some(format!("/projects/{project}"))),
        );
    };
    let render_form = move |Invitation { project_name, role, invited_by, signed_in_as }| {
        let needs_account = signed_in_as.is_none();
        view! {
            <p>
                <bdi>{invited_by}</bdi>
                " invites you to "
                <strong>
                    <bdi>{project_name}</bdi>
                </strong>
                ", with the role of "
                {role.as_str()}
                "."
            </p>
            <form method="dialog" class="tw-card tw-stack" on:submit=on_submit>
                {needs_account
                    .then(|| {
                        view! {
                            <label class="tw-field">
                                "Name" <input type="text" name="name" dir="auto" autocomplete="name" />
                            </label>
                            <label class="tw-field">
                                "Email"
                                <input
                                    type="text"
                                    inputmode="email"
                                    name="email"
                                    autocomplete="username"
                                    autocapitalize="none"
                                />
                            </label>
                            <label class="tw-field">
                                "Password" <input type="password" name="password" autocomplete="new-password" />
                            </label>
                        }
                    })}
                {request.render_error()}
                <button class="tw-button tw-primary" aria-busy=request.aria_busy()>
                    {signed_in_as.map_or("Create account and join".into(), |name| format!("Join as {name}"))}
                </button>
            </form>
            <p class="tw-hint" hidden=!needs_account>
                "Have an account? "
                <a href=format!("/sign-in?next=/invite/link#{}", token.get_value())>"Sign in first"</a>
            </p>
        }
    };
    let error = move || {
        invitation.error().map(|error| {
            view! {
                <p class="tw-error" role="alert">
                    {error.message}
                </p>
            }
        })
    };
    view! { <Suspense>{error} {move || invitation.with(Clone::clone).map(render_form)}</Suspense> }.into_any()
}
