//! The task list.

use leptos::prelude::*;

use super::{StatusBadge, TaskMenu, Time, localize_start_time, root_classes, rows::render_keyed_rows};
use crate::{
    client::{get_task_url, tr, tr_format},
    model::{RequestFuture, TaskAction, TaskRef, TaskStatus, TaskSummary},
};

/// Lists `tasks` as links to their pages, each with what it is waiting for or its latest result.
#[component]
pub fn TaskRows(
    #[prop(into)] tasks: Signal<Vec<TaskSummary>>,
    #[prop(default = tr("Tasks"))] label: &'static str,
    /// Handles task actions. With it, each row has a menu.
    #[prop(optional)]
    on_act: Option<Callback<(TaskRef, TaskAction), RequestFuture>>,
    #[prop(optional, into)] read_only: Signal<bool>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    view! {
        <ol class=root_classes("tw-rows", class) aria-label=label>
            {render_keyed_rows(tasks, |task| task.id.to_string(), move |task| render_task_row(task, on_act, read_only))}
        </ol>
    }
}

/// Renders the status badge of `task`, with tags for a pending approval, archiving and priority.
pub(crate) fn render_state_tags(task: Signal<TaskSummary>) -> AnyView {
    let tags = move || {
        let TaskSummary { awaits_approval, is_archived, priority, .. } = *task.read();
        view! {
            {awaits_approval.then(|| view! { <span class="tw-tag tw-urgent">{tr("Needs approval")}</span> })}
            {is_archived.then(|| view! { <span class="tw-tag">{tr("Archived")}</span> })}
            {(priority != 0).then(|| view! { <span class="tw-tag">{tr_format("Priority {}", &[&priority])}</span> })}
        }
    };
    view! {
        <span class="tw-row-state">
            <StatusBadge status=Signal::derive(move || task.read().status.clone()) />
            {tags}
        </span>
    }
    .into_any()
}

fn render_task_row(
    summary: Signal<TaskSummary>,
    on_act: Option<Callback<(TaskRef, TaskAction), RequestFuture>>,
    read_only: Signal<bool>,
) -> impl IntoView {
    let (task, key) = summary.with_untracked(|summary| (summary.reference(), summary.task_key.clone()));
    let headline = move || {
        let TaskSummary { headline, status, .. } = &*summary.read();
        headline
            .clone()
            .map(|text| if *status == TaskStatus::Pending { localize_start_time(text) } else { text.into_any() })
    };
    let menu = on_act.map(|on_act| {
        view! {
            <div class="tw-row-menu" hidden=read_only>
                <TaskMenu
                    task
                    task_key=key.clone()
                    label=tr_format("Actions for {}", &[&key])
                    status=Signal::derive(move || summary.read().status.clone())
                    is_archived=Signal::derive(move || summary.read().is_archived)
                    on_act=Callback::new(move |action| on_act.run((task, action)))
                />
            </div>
        }
    });
    view! {
        <li>
            <a href=get_task_url(task)>
                <span class="tw-key">{key}</span>
                <span class="tw-row-text">
                    <strong dir="auto">{move || summary.read().title.clone()}</strong>
                    <small dir="auto">{headline}</small>
                </span>
                {render_state_tags(summary)}
                {move || view! { <Time at=summary.read().updated_at.clone() /> }}
            </a>
            {menu}
        </li>
    }
}
