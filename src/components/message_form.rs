//! The form for a chat message.

use leptos::prelude::*;

use super::{
    form::{FormSubmission, RequestState, submit_on_shortcut},
    form_draft::FormDraft,
    root_classes,
};
use crate::{client::tr, model::RequestFuture};

/// The form for a new message in a chat.
#[component]
pub fn MessageForm(
    /// Identifies this chat's draft in the tab's storage.
    draft_key: String,
    on_send: Callback<String, RequestFuture>,
    /// Shows a Stop button while `is_busy`.
    #[prop(optional)]
    on_stop: Option<Callback<(), RequestFuture>>,
    #[prop(optional, into)] is_busy: Signal<bool>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let draft = FormDraft::new(format!("chat:{draft_key}"));
    let request_state = draft.request_state;
    let stop_state = RequestState::new();
    let send = move |event| {
        let message = FormSubmission::from_event(&event).get_text("message");
        draft.send(|| on_send.run(message), drop);
    };
    let stop = on_stop.map(|on_stop| {
        let stop = move |_| stop_state.send(|| on_stop.run(()), drop);
        view! {
            <button
                type="button"
                class="tw-button"
                hidden=move || !is_busy.get()
                aria-busy=stop_state.aria_busy()
                on:click=stop
            >
                {tr("Stop")}
            </button>
        }
    });
    view! {
        <form
            method="dialog"
            class=root_classes("tw-composer", class)
            node_ref=draft.form
            on:submit=send
            on:input=move |_| draft.handle_input()
            on:keydown=submit_on_shortcut
        >
            <textarea
                name="message"
                rows="2"
                dir="auto"
                aria-label=tr("Message")
                placeholder=tr("Ask about the project, or hand over some work…")
                readonly=request_state.is_busy
            ></textarea>
            {request_state.render_error()}
            {stop_state.render_error()}
            <div class="tw-actions">
                {stop} <button class="tw-button tw-primary" aria-busy=request_state.aria_busy()>
                    {tr("Send")}
                </button>
            </div>
        </form>
    }
}
