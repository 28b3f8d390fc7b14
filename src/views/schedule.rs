//! The schedule controls, files and occurrence list on a scheduled task's page.

use leptos::prelude::*;

use crate::{
    api,
    client::{get_task_url, has_project_access, tr, tr_message},
    components::{LoadMore, LocalTime, StatusBadge, TemplateFiles, form::RequestState, rows::render_keyed_rows},
    hooks::{PollOptions, Query, UseProjectTaskBoardItemCommentsReturn, UseProjectTaskBoardItemReturn},
    model::{
        Attachment, Occurrence, RequestFuture, ScheduleInput, Task, TaskAction, TaskEdit, TaskRef, Timestamp, Topic,
        display_name, limits,
    },
};

const PAGE_SIZE: u32 = 20;

/// The page's state that a template's lazily loaded sections read.
#[derive(Clone, Copy)]
pub struct TemplateContext {
    pub task_query: UseProjectTaskBoardItemReturn,
    pub comments_query: UseProjectTaskBoardItemCommentsReturn,
    pub read_only: Signal<bool>,
}

/// Renders the run, pause and edit buttons, if `item` has a schedule, has not ended and is not `read_only`.
pub fn render_controls(
    item: Memo<Task>,
    act: Callback<TaskAction, RequestFuture>,
    on_edit: Callback<()>,
    read_only: Signal<bool>,
) -> AnyView {
    let is_paused = Memo::new(move |_| {
        item.with(|item| Some(item.schedule.as_ref().filter(|_| !item.status.is_terminal())?.paused))
    });
    let is_shown = Memo::new(move |_| is_paused.get().is_some() && !read_only.get());
    let request = RequestState::new();
    let send = move |action| request.send(|| act.run(action), drop);
    let toggle_paused = move |_| {
        send(TaskAction::Edit(TaskEdit { paused: is_paused.get().map(|paused| !paused), ..TaskEdit::default() }))
    };
    let render_buttons = move || {
        view! {
            <div class="tw-actions tw-schedule" role="group" aria-label=tr("Schedule")>
                <button
                    type="button"
                    class="tw-button"
                    aria-busy=request.aria_busy()
                    on:click=move |_| send(TaskAction::RunNow)
                >
                    {tr("Run now")}
                </button>
                <button type="button" class="tw-button" aria-busy=request.aria_busy() on:click=toggle_paused>
                    {move || if is_paused.get() == Some(true) { tr("Resume") } else { tr("Pause") }}
                </button>
                <button type="button" class="tw-button" on:click=move |_| on_edit.run(())>
                    {tr("Edit schedule")}
                </button>
                {request.render_error()}
            </div>
        }
    };
    (move || is_shown.get().then(render_buttons)).into_any()
}

/// Renders a template's occurrences, after hydration, or an occurrence's link to its template.
pub fn render_relations(
    task: TaskRef,
    item: Memo<Task>,
    render_list: impl Fn() -> AnyView + Send + 'static,
) -> AnyView {
    let is_template = RwSignal::new(false);
    Effect::new(move || {
        let should_show = item.read().is_template() && has_project_access();
        is_template.maybe_update(|shown| std::mem::replace(shown, should_show) != should_show);
    });
    let template_link = item.read_untracked().schedule_id.map(|task_id| {
        view! {
            <p class="tw-hint">
                <a href=get_task_url(TaskRef { task_id, ..task })>{tr("Started by a schedule")}</a>
            </p>
        }
    });
    view! {
        {template_link}
        {move || is_template.get().then(&render_list)}
    }
    .into_any()
}

/// Renders the attachments of the template `task` and of its comments, which each occurrence gets.
fn render_files(task: TaskRef, TemplateContext { task_query, comments_query, read_only }: TemplateContext) -> AnyView {
    let attachments = Memo::new(move |_| {
        let mut attachments = task_query.item.get().map(|item| item.metadata.attachments).unwrap_or_default();
        attachments.extend(comments_query.comments.get().into_iter().flat_map(|comment| comment.metadata.attachments));
        // Older comments may not be loaded. A template has no agent, so each of its stored files is an attachment.
        for file in task_query.task_workspace.get().files {
            if let Some(sha256) = file.sha256.filter(|_| attachments.iter().all(|known| known.path != file.path)) {
                attachments.push(Attachment {
                    original_name: display_name(&file.path).into(),
                    path: file.path,
                    name: file.name,
                    mime_type: String::new(),
                    size_bytes: file.size_bytes.unwrap_or(0),
                    sha256,
                    uploaded_by: None,
                });
            }
        }
        attachments
    });
    view! { <TemplateFiles task attachments on_post=comments_query.post_comment read_only /> }.into_any()
}

/// Renders the files that each occurrence of the template `task` gets, and then the paginated occurrences, including
/// skipped ones.
pub fn render_occurrences(task: TaskRef) -> AnyView {
    let limit = StoredValue::new(PAGE_SIZE);
    let query = Query::new_optional(Topic::Project(task.project_id), PollOptions::default(), move || {
        api::list_occurrences(task, limit.get_value())
    });
    let rows =
        Signal::derive(move || query.with(|page| page.as_ref().map(|page| page.data.clone()).unwrap_or_default()));
    let has_more = Signal::derive(move || {
        query.with(|page| page.as_ref().is_some_and(|page| page.has_more && page.limit < limits::MAX_PAGE_ROWS))
    });
    let on_load = Callback::new(move |()| {
        limit.update_value(|limit| *limit = limits::MAX_PAGE_ROWS.min(*limit + PAGE_SIZE));
        query.refetch()
    });
    let render_row = |occurrence: Signal<Occurrence>| {
        let Occurrence { scheduled_for, task, skipped, .. } = occurrence.get_untracked();
        let link = task.map(|task| view! { <a href=get_task_url(task.reference())>{task.task_key.clone()}</a> });
        let badge = move || occurrence.get().task.map(|task| view! { <StatusBadge status=task.status /> });
        let cost = move || {
            occurrence.get().cost.map(|cost| view! { <span class="tw-key tw-run-cost">{tr_message(cost)}</span> })
        };
        let result = move || {
            let headline = occurrence.get().task?.headline?;
            Some(view! {
                <p class="tw-run-result" dir="auto">
                    {headline}
                </p>
            })
        };
        view! {
            <li>
                <LocalTime at=scheduled_for />
                {link}
                {badge}
                <span class="tw-hint">{skipped.map(tr_message)}</span>
                {cost}
                {result}
            </li>
        }
    };
    view! {
        {use_context::<TemplateContext>().map(|context| render_files(task, context))}
        <section class="tw-runs" aria-label=tr("Runs")>
            <h2>{tr("Runs")}</h2>
            <ol>{render_keyed_rows(rows, |occurrence| occurrence.scheduled_for.as_str().into(), render_row)}</ol>
            <p class="tw-hint" hidden=move || query.is_loading() || !rows.read().is_empty()>
                {move || query.error().map_or(tr("None yet.").into(), |error| error.message)}
            </p>
            <LoadMore label=tr("Show earlier runs") has_more on_load />
        </section>
    }
    .into_any()
}

/// Returns the `on_preview` callback of a task form, which fetches a schedule's next run times.
pub fn create_preview_callback() -> Callback<ScheduleInput, RequestFuture<Vec<Timestamp>>> {
    Callback::new(|schedule| Box::pin(api::preview_schedule(schedule)) as RequestFuture<_>)
}
