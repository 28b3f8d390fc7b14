//! The form for a new comment.

use leptos::prelude::*;

use super::{
    file_picker::allow_drop,
    form::{FormSubmission, focus_field, submit_on_shortcut},
    form_draft::FormDraft,
};
use crate::{
    client::tr,
    model::{Files, NewComment, RequestFuture, TaskRef, TaskStatus},
};

/// The form for a new comment, which is either sent to the agent or added as a note.
#[component]
pub fn CommentForm(
    task: TaskRef,
    status: Signal<TaskStatus>,
    on_post: Callback<(NewComment, Files), RequestFuture>,
    /// `true` while a question or an approval is open.
    #[prop(optional, into)]
    is_waiting: Signal<bool>,
    /// Allows only notes, for a task that has no agent.
    #[prop(optional, into)]
    notes_only: Signal<bool>,
    #[prop(optional)] autofocus: bool,
) -> impl IntoView {
    let draft = FormDraft::new(format!("comment:{}", task.task_id));
    let FormDraft { request_state, files, .. } = draft;
    Effect::new(move || {
        if let Some(form) = draft.form.get()
            && autofocus
        {
            focus_field(&form, "body");
        }
    });
    let would_reopen = move || status.with(|status| status.is_terminal() && *status != TaskStatus::Blocked);

    let post = move |event| {
        let form = FormSubmission::from_event(&event);
        let body = form.get_text("body");
        let selected_files = files.get();
        let comment = match form.button.as_deref() {
            button if button == Some("note") || notes_only.get_untracked() => NewComment::note(body),
            _ if untrack(would_reopen) => NewComment::requesting_changes(body),
            _ => NewComment { require_open: Some(true), ..NewComment::to_agent(body) },
        };
        match comment.validate(!selected_files.is_empty()) {
            Ok(comment) => draft.send(|| on_post.run((comment, files.start_upload())), drop),
            Err(error) => request_state.error.set(Some(error)),
        }
    };
    let hint = move || match (would_reopen(), is_waiting.get()) {
        _ if notes_only.get() => tr("Later runs get the files that you attach here, but not the text."),
        (true, _) => tr("Requesting changes reopens the task. A note wakes nobody."),
        (_, true) => {
            tr("A comment does not answer the open request. The agent reads it once you have answered or decided.")
        }
        _ => tr("Sending interrupts the agent so that it reads this. A note wakes nobody."),
    };

    view! {
        <form
            method="dialog"
            class="tw-composer"
            node_ref=draft.form
            on:submit=post
            on:input=move |_| draft.handle_input()
            on:keydown=submit_on_shortcut
            on:dragover=allow_drop
            on:drop=move |event| files.handle_drop(event)
            on:paste=move |event| files.handle_paste(event)
        >
            <textarea
                name="body"
                rows="3"
                dir="auto"
                aria-label=tr("Comment")
                placeholder=tr("Write a comment, or drop files here…")
                readonly=request_state.is_busy
            ></textarea>
            {files.render_list(request_state.is_busy)}
            {request_state.render_error()}
            <div class="tw-actions">
                {files.render_button()} <button class="tw-button" value="note" aria-busy=request_state.aria_busy()>
                    {tr("Add note")}
                </button> <button class="tw-button tw-primary" hidden=notes_only aria-busy=request_state.aria_busy()>
                    {move || if would_reopen() { tr("Request changes") } else { tr("Send to agent") }}
                </button>
            </div>
        </form>
        <p class="tw-hint">{hint}</p>
    }
}
