//! The list of a task's assignments.

use leptos::prelude::*;

use super::{
    Time, deliverables_list::render_handoff_notes, render_artifact_rows, root_classes, rows::render_keyed_rows,
};
use crate::{
    client::tr,
    model::{AgentRole, Assignment, AssignmentStatus, ResultPayload, TaskRef},
};

/// Lists a task's assignments, with the lanes' handoffs.
#[component]
pub fn AssignmentsList(
    task: TaskRef,
    #[prop(into)] assignments: Signal<Vec<Assignment>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    view! {
        <ol class=root_classes("tw-assignments", class) aria-label=tr("Assignments")>
            {render_keyed_rows(
                assignments,
                |assignment| assignment.id.to_string(),
                move |assignment| render_assignment(task, assignment),
            )}
        </ol>
    }
}

fn get_status_label(assignment: &Assignment) -> &'static str {
    use AssignmentStatus::*;
    match assignment.status {
        Pending => tr("Later"),
        Available => tr("Queued"),
        Claimed | InProgress => tr("Working"),
        AwaitingAnswer => tr("Waits for an answer"),
        AwaitingApproval => tr("Waits for approval"),
        Completed if assignment.result_status.is_none() => tr("Handed to lanes"),
        Completed => tr("Done"),
        NeedsClarification => tr("Needs clarification"),
        Blocked => tr("Blocked"),
        Rejected => tr("Rejected"),
        Failed => tr("Failed"),
        Preempted => tr("Interrupted"),
        Cancelled => tr("Cancelled"),
    }
}

fn render_assignment(task: TaskRef, assignment: Signal<Assignment>) -> impl IntoView {
    let Assignment { id, thread_title, instructions, assignment_role, .. } = assignment.get_untracked();
    // A coordinator's result is the task's result, which the page already shows.
    let result = Memo::new(move |_| {
        let Assignment { result_summary, result_payload, .. } = assignment.get();
        result_summary.filter(|_| assignment_role != AgentRole::Coordinator).map(|summary| (summary, result_payload))
    });
    let handoff = move || {
        let (summary, ResultPayload { artifacts, findings, cautions, next }) = result.get()?;
        Some(view! {
            <p class="tw-text" dir="auto">
                {summary}
            </p>
            {render_artifact_rows(task, id, &artifacts)}
            {render_handoff_notes(findings, cautions, next)}
        })
    };
    view! {
        <li data-state=move || assignment.read().status.as_str()>
            <strong dir="auto">{thread_title}</strong>
            <p class="tw-hint">
                {move || {
                    assignment
                        .with(|assignment| {
                            view! {
                                {get_status_label(assignment)}
                                " · "
                                <Time at=assignment.updated_at.clone() />
                            }
                        })
                }}
            </p>
            {instructions
                .map(|text| {
                    view! {
                        <details class="tw-more">
                            <summary>{tr("Instructions")}</summary>
                            <p class="tw-text" dir="auto">
                                {text}
                            </p>
                        </details>
                    }
                })}
            {handoff}
        </li>
    }
}
