//! The hook for a project's task list.

use std::collections::HashSet;

use leptos::prelude::*;

use super::{Mutations, PollOptions, Query, then_refetch};
use crate::{
    api,
    model::{
        Error, Files, NewTask, ProjectId, RequestFuture, Result, Task, TaskFilter, TaskList, TaskSummary, Topic,
        Versioned, limits,
    },
};

const PAGE_SIZE: u32 = 50;

/// The row count that `load_more` requested, and the list that it applies to.
#[derive(Clone)]
struct RequestedRows {
    project_id: ProjectId,
    filter: TaskFilter,
    row_count: u32,
}

/// Watches a project's tasks, newest first, and creates new ones. It refetches every 15 s, and on push.
///
/// ```no_run
/// # use leptos::prelude::*;
/// # use taskwatch::{components::TaskRows, hooks::use_project_tasks, types::ProjectId};
/// #[component]
/// fn Tasks(project_id: ProjectId) -> impl IntoView {
///     let list = use_project_tasks(project_id);
///     view! { <Suspense><TaskRows tasks=list.tasks /></Suspense> }
/// }
/// ```
///
/// On the server it loads the first 50 once. Its callbacks are for the browser.
pub fn use_project_tasks(project_id: impl Into<Signal<ProjectId>>) -> UseProjectTasksReturn {
    use_project_tasks_with_options(project_id, TaskFilter::default(), PollOptions::default())
}

/// Like [`use_project_tasks`], with a `filter` for searching and sorting, and custom poll `options`.
pub fn use_project_tasks_with_options(
    project_id: impl Into<Signal<ProjectId>>,
    filter: impl Into<Signal<TaskFilter>>,
    options: PollOptions,
) -> UseProjectTasksReturn {
    let project_id = project_id.into();
    let filter = filter.into();
    let project_id = Memo::new(move |_| project_id.get());
    let requested = StoredValue::new(None::<RequestedRows>);
    let create_query = move |_: Option<&_>| {
        let project = project_id.get();
        let fetch = move || {
            let filter = filter.get();
            let rows = requested.get_value().filter(|rows| rows.project_id == project && rows.filter == filter);
            fetch_rows(project, filter, rows.map_or(PAGE_SIZE, |rows| rows.row_count))
        };
        Query::new(Some(Topic::Project(project)), options.clone(), fetch).refetch_on_change(move || filter.get())
    };
    let query = Memo::new_with_compare(create_query, |_, _| true);
    // Loading eagerly makes the server and the browser create their resources in the same order.
    query.get_untracked();
    let mutations = Mutations::new();
    let refetch = Callback::new(move |()| query.get_untracked().refetch());

    UseProjectTasksReturn {
        tasks: Signal::derive(move || query.get().with(|list| list.tasks.clone())),
        total: Signal::derive(move || query.get().with(|list| list.total)),
        has_more: Signal::derive(move || query.get().with(|list| list.tasks.len() < list.total as usize)),
        loading: Signal::derive(move || query.get().is_loading()),
        error: Signal::derive(move || query.get().error()),
        load_more: Callback::new(move |()| {
            untrack(|| {
                let row_count = query.get().with(|list| list.tasks.len() as u32) + PAGE_SIZE;
                requested.set_value(Some(RequestedRows {
                    project_id: project_id.get(),
                    filter: filter.get(),
                    row_count,
                }));
                query.get().refetch()
            })
        }),
        create_task: Callback::new(move |(task, files)| {
            then_refetch(mutations.create_task(project_id.get_untracked(), task, files), refetch)
        }),
        refetch,
    }
}

/// The signals and callbacks of [`use_project_tasks`]. A mutation starts when its callback runs, and continues even if
/// the returned future is dropped.
#[derive(Clone, Copy)]
pub struct UseProjectTasksReturn {
    /// The loaded tasks, in the filter's order.
    pub tasks: Signal<Vec<TaskSummary>>,
    /// The number of matching tasks, including those that are not loaded.
    pub total: Signal<u32>,
    /// `true` if `load_more` has more to load.
    pub has_more: Signal<bool>,
    /// `true` until the initial load has succeeded or failed.
    pub loading: Signal<bool>,
    /// The error of the latest fetch. `tasks` keeps its last value.
    pub error: Signal<Option<Error>>,
    /// Loads 50 more tasks.
    pub load_more: Callback<(), RequestFuture>,
    /// Creates a task with its attachments, and refetches.
    pub create_task: Callback<(NewTask, Files), RequestFuture<Task>>,
    /// Fetches now, and restarts the timer.
    pub refetch: Callback<(), RequestFuture>,
}

/// Fetches the first `row_count` tasks that match `filter`, in as many pages as needed.
async fn fetch_rows(project: ProjectId, filter: TaskFilter, row_count: u32) -> Result<Versioned<TaskList>> {
    let fetch_page =
        |offset: u32| api::list_tasks(project, filter.clone(), limits::MAX_PAGE_ROWS.min(row_count - offset), offset);
    let mut list = fetch_page(0).await?;
    for offset in (limits::MAX_PAGE_ROWS..row_count.min(list.data.total)).step_by(limits::MAX_PAGE_ROWS as usize) {
        list.data.tasks.extend(fetch_page(offset).await?.data.tasks);
    }
    // A task created between two pages shifts a row into both.
    let mut seen_ids = HashSet::new();
    list.data.tasks.retain(|task| seen_ids.insert(task.id));
    Ok(list)
}
