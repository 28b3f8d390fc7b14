//! The header of a task's page.

use leptos::prelude::*;

use super::PageTitle;
use crate::{
    client::{tr, tr_format},
    components::{StatusBadge, TaskMenu, form::RequestState},
    hooks::UseProjectTaskBoardItemReturn,
    model::{Task, text},
};

/// Formats the tokens and the cost of `task`, as in `1,200 tokens · $0.42`. Each is omitted if the task has none.
fn format_usage(task: &Task) -> String {
    let cost = task.estimated_cost.as_deref().unwrap_or_default();
    if task.tokens_used == 0 {
        return cost.into();
    }
    let tokens = tr_format("{} tokens", &[&text::format_thousands(task.tokens_used)]);
    [tokens.as_str(), if cost.is_empty() { "" } else { " · " }, cost].concat()
}

/// The task's title, status, key, token count, cost and action menu.
#[component]
pub fn TaskHeader(
    item: Memo<Task>,
    task_query: UseProjectTaskBoardItemReturn,
    read_only: Signal<bool>,
    on_edit: Callback<()>,
) -> impl IntoView {
    let refresh_request = RequestState::new();
    let (task, key) = item.with_untracked(|item| (item.reference(), item.task_key.clone()));
    let status = Memo::new(move |_| item.read().status.clone());
    let title = Memo::new(move |_| item.read().title.clone());
    let is_archived = Memo::new(move |_| item.read().archived_at.is_some());
    let awaits_approval = Memo::new(move |_| item.read().pending_approval.is_some());
    let usage = Memo::new(move |_| format_usage(&item.read()));
    view! {
        <PageTitle text=title />
        <header class="tw-task-header">
            <h1 dir="auto">{title}</h1>
            <div class="tw-task-meta">
                <span role="status" aria-label=tr("Status")>
                    <StatusBadge status />
                    {move || {
                        awaits_approval
                            .get()
                            .then(|| view! { <span class="tw-tag tw-urgent">{tr("Needs approval")}</span> })
                    }}
                    {move || is_archived.get().then(|| view! { <span class="tw-tag">{tr("Archived")}</span> })}
                </span>
                <span class="tw-key">{key.clone()}</span>
                <span class="tw-key">{usage}</span>
                <div class="tw-actions">
                    <button
                        type="button"
                        class="tw-button tw-quiet"
                        aria-busy=refresh_request.aria_busy()
                        on:click=move |_| refresh_request.send(|| task_query.refetch.run(()), drop)
                    >
                        {tr("Refresh")}
                    </button>
                    <div hidden=read_only>
                        <TaskMenu
                            task
                            task_key=key
                            label=tr("Actions").into()
                            status
                            is_archived
                            on_act=task_query.act
                            on_edit
                        />
                    </div>
                </div>
            </div>
        </header>
    }
}
