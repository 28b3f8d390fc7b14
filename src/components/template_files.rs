//! The files that a schedule's template gives to each of its runs.

use leptos::prelude::*;

use super::{file_picker::allow_drop, form_draft::FormDraft, render_attachment_rows};
use crate::{
    client::tr,
    model::{Attachment, Files, NewComment, RequestFuture, TaskRef},
};

/// Lists the `attachments` of the template `task`, with a form that adds more as a note.
#[component]
pub fn TemplateFiles(
    task: TaskRef,
    attachments: Memo<Vec<Attachment>>,
    on_post: Callback<(NewComment, Files), RequestFuture>,
    read_only: Signal<bool>,
) -> impl IntoView {
    let draft = FormDraft::new(format!("template-files:{}", task.task_id));
    let FormDraft { request_state, files, .. } = draft;
    let upload = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        draft.send(|| on_post.run((NewComment::note(String::new()), files.start_upload())), drop);
    };
    view! {
        <section class="tw-template-files" aria-label=tr("Files for every run")>
            <h2>{tr("Files for every run")}</h2>
            <p class="tw-hint">{tr("Each new run gets these files, and the result of the last completed run.")}</p>
            {move || render_attachment_rows(task, &attachments.get())}
            <form
                method="dialog"
                hidden=read_only
                node_ref=draft.form
                on:submit=upload
                on:dragover=allow_drop
                on:drop=move |event| files.handle_drop(event)
            >
                {files.render_list(request_state.is_busy)}
                {request_state.render_error()}
                <div class="tw-actions">
                    {files.render_button()}
                    <button
                        class="tw-button tw-primary"
                        hidden=move || files.get_names().is_empty()
                        aria-busy=request_state.aria_busy()
                    >
                        {tr("Add to every run")}
                    </button>
                </div>
            </form>
        </section>
    }
}
