//! A project's tasks, as a board of columns or as a list.

use leptos::prelude::*;

use super::load_state::{FetchError, render_skeleton};
use crate::{
    api,
    client::{tr, tr_format},
    components::{LoadMore, TaskRows},
    hooks::{Mutations, PollOptions, Query, use_project_tasks_with_options},
    model::{BoardColumn, ProjectId, RequestFuture, TaskAction, TaskFilter, TaskRef, Topic},
};

/// Returns a callback that applies an action to a task and then runs `refetch`.
fn use_task_action(refetch: Callback<(), RequestFuture>) -> Callback<(TaskRef, TaskAction), RequestFuture> {
    let mutations = Mutations::new();
    Callback::new(move |(task, action)| mutations.act_on_task(task, action, refetch))
}

/// A project's tasks in one column per state, each limited to its first cards. `column_url` links to the full list.
#[component]
pub fn ProjectBoard(
    project_id: ProjectId,
    #[prop(into)] filter: Signal<TaskFilter>,
    column_url: Callback<BoardColumn, String>,
    /// Shown in place of the columns when the project has no tasks and nothing is filtered.
    #[prop(into)]
    when_empty: ViewFn,
    #[prop(optional, into)] read_only: Signal<bool>,
) -> impl IntoView {
    let notices = super::provide_notices();
    let fetch = move || api::get_board(project_id, filter.get());
    let query = Query::new(Some(Topic::Project(project_id)), PollOptions::default(), fetch)
        .refetch_on_change(move || filter.get());
    let on_retry = Callback::new(move |()| query.refetch());
    let on_act = use_task_action(on_retry);
    let has_data = Signal::derive(move || query.with(|columns| !columns.is_empty()));
    let is_empty = move || has_data.get() && query.with(|columns| columns.iter().all(|list| list.total == 0));

    let render_column = move |(index, column): (usize, BoardColumn)| {
        let label = tr(column.label());
        let tasks = Signal::derive(move || {
            query.with(|columns| columns.get(index).map(|list| list.tasks.clone()).unwrap_or_default())
        });
        let total = move || query.with(|columns| columns.get(index).map_or(0, |list| list.total));
        view! {
            <section
                class="tw-column"
                data-column=column.as_str()
                aria-label=label
                hidden=move || filter.read().column.is_some_and(|selected| selected != column)
            >
                <h2>{label} " " <small>{total}</small></h2>
                <TaskRows tasks label=label on_act read_only />
                <a
                    class="tw-see-all"
                    href=move || column_url.run(column)
                    hidden=move || total() as usize <= tasks.read().len()
                >
                    {move || tr_format("See all {}", &[&total()])}
                </a>
            </section>
        }
    };
    let render_board = move || {
        // Untracked, so that a task created by another user does not unmount a partly filled form.
        let empty_view = untrack(|| is_empty() && filter.get() == TaskFilter::default()).then(|| when_empty.run());
        let has_empty_view = empty_view.is_some();
        view! {
            {empty_view}
            <div class="tw-board" hidden=is_empty>
                {BoardColumn::ALL.into_iter().enumerate().map(render_column).collect_view()}
            </div>
            <p class="tw-empty" hidden=move || has_empty_view || !is_empty()>
                {tr("No tasks match.")}
            </p>
        }
    };
    let is_loaded = Memo::new(move |_| has_data.get());
    view! {
        <div class="tw-root">
            <Suspense fallback=render_skeleton>
                <FetchError error=Signal::derive(move || query.error()) has_data on_retry />
                {move || is_loaded.get().then(&render_board)}
            </Suspense>
            {notices}
        </div>
    }
}

/// A project's tasks as a paginated list, which updates as they change.
#[component]
pub fn ProjectTasks(
    #[prop(into)] project_id: Signal<ProjectId>,
    #[prop(optional, into)] filter: Signal<TaskFilter>,
    #[prop(optional, into)] read_only: Signal<bool>,
) -> impl IntoView {
    let notices = super::provide_notices();
    let list = use_project_tasks_with_options(project_id, filter, PollOptions::default());
    let on_act = use_task_action(list.refetch);
    let has_data = Signal::derive(move || list.total.get() > 0);
    let count = move || match list.total.get() {
        0 if list.error.read().is_some() => String::new(),
        0 => tr("No tasks match.").into(),
        1 => tr("1 task").into(),
        total => tr_format("{} tasks", &[&total]),
    };
    view! {
        <div class="tw-root">
            <Suspense fallback=render_skeleton>
                <FetchError error=list.error has_data on_retry=list.refetch />
                <p class="tw-hint tw-count" role="status">
                    {count}
                </p>
                <TaskRows tasks=list.tasks on_act read_only />
                <LoadMore label=tr("Show more tasks") has_more=list.has_more on_load=list.load_more />
            </Suspense>
            {notices}
        </div>
    }
}
