//! The signed-in user's account page.

use std::sync::Arc;

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use serde_json::json;

use super::{EditForm, render_page, render_section, render_text_field};
use crate::{
    app::session::use_viewer_query,
    components::form::FormSubmission,
    model::{SettingsChange, Viewer},
};

/// The profile form. With `?reset`, set after a password reset link, it does not ask for the current password.
#[component]
pub fn AccountPage() -> impl IntoView {
    let is_reset = use_query_map().read_untracked().get_str("reset").is_some();
    let render_content = move |viewer: Signal<Arc<Viewer>>| {
        let saved = move || viewer.with(|viewer| json!({ "name": viewer.name, "email": viewer.email }));
        let read = move |form: &FormSubmission| {
            let mut fields = json!({ "name": form.get_text("name") });
            for name in ["email", "password", "current_password"] {
                if let Some(value) = form.get(name) {
                    fields[name] = value.into();
                }
            }
            Ok(fields)
        };
        let form = view! {
            <EditForm saved read to_change=SettingsChange::Account>
                {render_fields(&viewer.get(), is_reset)}
            </EditForm>
        };
        if is_reset {
            render_section(
                "Choose a new password",
                "Your link has signed you in. For 30 minutes, you need no old password.",
                form,
            )
        } else {
            render_section("Profile", "How others see you, and how you sign in.", form)
        }
    };
    render_page("Account", use_viewer_query(), render_content)
}

fn render_fields(viewer: &Viewer, is_reset: bool) -> AnyView {
    let name = render_text_field("Name", "name", viewer.name.clone());
    if !viewer.may_set_password {
        return view! {
            {name}
            <p class="tw-hint">"Another application signed you in, so there is no password to set here."</p>
        }
        .into_any();
    }
    view! {
        {name}
        <label class="tw-field">
            "Email"
            <input type="text" inputmode="email" name="email" autocomplete="username" value=viewer.email.clone() />
        </label>
        <label class="tw-field">
            "New password" <input type="password" name="password" autocomplete="new-password" autofocus=is_reset />
        </label>
        <p class="tw-hint">"At least 10 characters. Setting one signs out your other browsers."</p>
        <label class="tw-field" hidden=is_reset>
            "Current password"
            <input type="password" name="current_password" autocomplete="current-password" />
        </label>
        <p class="tw-hint" hidden=is_reset>
            "Not needed if you have none yet, or have just used a sign-in link."
        </p>
    }
    .into_any()
}
