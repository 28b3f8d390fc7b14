//! The forms for creating and editing a task.

use leptos::prelude::*;
use serde_json::Value;

use super::{
    edit_diff::{accept_conflicts, diff_fields, render_edit_error, to_object},
    file_picker::allow_drop,
    form::{FormSubmission, escape_html, focus_field, set_field_value, submit_on_shortcut},
    form_draft::FormDraft,
    root_classes,
    schedule_fields::{self, PreviewCallback},
};
use crate::{
    client::{tr, tr_format},
    model::{Error, ErrorCode, Files, NewTask, ProjectId, RequestFuture, Result, Task, TaskEdit, TaskId, text},
};

/// Renders the title, description and priority fields, with the values of `task` if there is one.
fn render_basic_fields(task: Option<&Task>) -> AnyView {
    let (title, description, priority) =
        task.map(|task| (task.title.clone(), escape_html(&task.description), task.priority)).unwrap_or_default();
    view! {
        <label class="tw-field">
            {tr("Title")} <input type="text" name="title" dir="auto" autocomplete="off" value=title />
        </label>
        <label class="tw-field">
            {tr("Description")}
            <textarea
                name="description"
                rows="5"
                dir="auto"
                placeholder=tr("What should the agent do? Markdown works.")
                inner_html=description
            ></textarea>
        </label>
        <label class="tw-short">
            {tr("Priority")} <input type="text" name="priority" size="4" value=priority />
            <small>{tr("Higher is claimed first")}</small>
        </label>
    }
    .into_any()
}

fn read_priority(form: &FormSubmission) -> Result<i32> {
    let input = form.get_text("priority");
    if input.trim().is_empty() {
        Ok(0)
    } else {
        text::parse_integer(&input).ok_or_else(|| Error::invalid("priority", "must be a whole number"))
    }
}

/// The form for a new task, with its attachments.
#[component]
pub fn NewTaskForm(
    project_id: ProjectId,
    on_create: Callback<(NewTask, Files), RequestFuture<Task>>,
    on_created: Callback<Task>,
    /// A task to copy the initial values from.
    #[prop(default = None)]
    original: Option<Task>,
    #[prop(optional)] autofocus: bool,
    /// Returns a schedule's first run times. Without it, the form has no schedule fields.
    #[prop(optional)]
    on_preview: Option<PreviewCallback>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let fields = render_basic_fields(original.as_ref());
    let original_id = original.as_ref().map(|task| task.id);
    let schedule = original.as_ref().and_then(|task| task.schedule.clone());
    let draft = FormDraft::new(format!("task:{project_id}:{}", original_id.unwrap_or_default()));
    let FormDraft { request_state, files, .. } = draft;
    Effect::new(move || {
        if let Some(form) = draft.form.get()
            && autofocus
        {
            focus_field(&form, "title");
        }
    });

    let create = move |event| {
        let form = FormSubmission::from_event(&event);
        let read_task = |priority| {
            let attachments_from = original_id.filter(|_| form.get("copy").is_some());
            NewTask {
                title: form.get_text("title"),
                description: form.get("description"),
                status: None,
                priority: Some(priority),
                attachments_from,
                ..NewTask::default()
            }
            .with_schedule(schedule_fields::read_schedule(&form, None)?)
            .validate()
        };
        match read_priority(&form).and_then(read_task) {
            Ok(new_task) => {
                draft.send(|| on_create.run((new_task, files.start_upload())), move |task| on_created.run(task))
            }
            Err(error) => request_state.error.set(Some(error)),
        }
    };
    let copy_toggle = original.map(|task| task.metadata.attachments).filter(|files| !files.is_empty()).map(|files| {
        let names = files.into_iter().map(|file| file.original_name).collect::<Vec<_>>().join(", ");
        view! {
            <label class="tw-toggle">
                <input type="checkbox" name="copy" checked />
                {tr_format("Copy the attachments: {}", &[&names])}
            </label>
        }
    });
    view! {
        <form
            method="dialog"
            class=root_classes("tw-card tw-stack", class)
            aria-label=tr("New task")
            node_ref=draft.form
            on:submit=create
            on:input=move |_| draft.handle_input()
            on:keydown=submit_on_shortcut
            on:dragover=allow_drop
            on:drop=move |event| files.handle_drop(event)
            on:paste=move |event| files.handle_paste(event)
        >
            {fields}
            {on_preview.map(|on_preview| schedule_fields::render_fields(schedule, false, on_preview))}
            {copy_toggle}
            {files.render_list(request_state.is_busy)}
            {request_state.render_error()}
            <div class="tw-actions">
                {files.render_button()} <button class="tw-button tw-primary" aria-busy=request_state.aria_busy()>
                    {tr("Create task")}
                </button>
            </div>
        </form>
    }
}

pub(crate) fn get_edit_draft_key(task: TaskId) -> String {
    format!("edit:{task}")
}

/// The form for editing `task`. It sends only the changed fields, and shows a conflict if another user has changed one
/// of them.
#[component]
pub fn EditTaskForm(
    task: Task,
    on_save: Callback<TaskEdit, RequestFuture>,
    on_close: Callback<()>,
    /// Returns a schedule's first run times. Without it, the form has no schedule fields.
    #[prop(optional)]
    on_preview: Option<PreviewCallback>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let draft = FormDraft::new(get_edit_draft_key(task.id));
    let request_state = draft.request_state;
    let fields = render_basic_fields(Some(&task));
    Effect::new(move || {
        if let Some(form) = draft.form.get() {
            focus_field(&form, "title");
        }
    });
    // The baseline is a hidden field, so that a restored draft is compared with the task as it was when the draft
    // began.
    let initial_baseline = serde_json::to_string(&task.to_edit()).unwrap_or_default();
    let read_baseline =
        |form: &FormSubmission| to_object(serde_json::from_slice::<Value>(form.get_text("baseline").as_bytes()).ok());
    let saved_schedule = task.schedule.clone().filter(|_| !task.status.is_terminal() && on_preview.is_some());
    let schedule = saved_schedule
        .clone()
        .zip(on_preview)
        .map(|(saved, on_preview)| schedule_fields::render_fields(Some(saved), true, on_preview));

    let read_edit = move |form: &FormSubmission| -> Result<Option<TaskEdit>> {
        let edit = TaskEdit {
            title: form.get("title"),
            description: form.get("description"),
            priority: Some(read_priority(form)?),
            ..TaskEdit::default()
        };
        let mut fields = to_object(edit.with_schedule(schedule_fields::read_schedule(form, saved_schedule.as_ref())?));
        fields.retain(|_, value| saved_schedule.is_some() || !value.is_null());
        let changed = diff_fields(&read_baseline(form), &fields)
            .map(|changed| serde_json::from_value::<TaskEdit>(changed.into()));
        changed
            .map(|edit| edit.map_err(|error| ErrorCode::Internal.with_message(error.to_string()))?.validate())
            .transpose()
    };
    let discard = move || {
        draft.discard();
        on_close.run(());
    };
    let save = move |event| match read_edit(&FormSubmission::from_event(&event)) {
        Ok(Some(edit)) => draft.send(|| on_save.run(edit), move |()| on_close.run(())),
        Ok(None) => discard(),
        Err(error) => request_state.error.set(Some(error)),
    };
    Effect::new(move |_| {
        let error = request_state.error.get()?;
        let form = FormSubmission::from_element(&draft.form.get()?.into())?;
        let mut baseline = read_baseline(&form);
        accept_conflicts(&mut baseline, &error);
        set_field_value(&form.form, "baseline", &Value::from(baseline).to_string());
        draft.save()
    });
    // A conflict stays visible while the user merges it.
    let on_input = move |_| {
        if request_state.error.read_untracked().as_ref().is_some_and(|error| error.code == ErrorCode::Conflict) {
            draft.save();
        } else {
            draft.handle_input();
        }
    };
    view! {
        <form
            method="dialog"
            class=root_classes("tw-card tw-stack", class)
            aria-label=tr("Edit task")
            node_ref=draft.form
            on:submit=save
            on:input=on_input
            on:keydown=submit_on_shortcut
        >
            <input type="hidden" name="baseline" value=initial_baseline />
            {fields}
            {schedule}
            {render_edit_error(request_state)}
            <div class="tw-actions">
                <p class="tw-hint">
                    {tr("A new title or description interrupts the agent so that it reads the change.")}
                </p>
                <button type="button" class="tw-button" on:click=move |_| discard()>
                    {tr("Discard")}
                </button>
                <button class="tw-button tw-primary" aria-busy=request_state.aria_busy()>
                    {tr("Save")}
                </button>
            </div>
        </form>
    }
}
