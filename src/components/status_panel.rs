//! The panel that explains a task's current state.

use leptos::prelude::*;

use super::{Elapsed, LocalTime, Time};
use crate::{
    client::{tr, tr_with_name, tr_with_view},
    model::{AgentPresence, Assignment, ScheduleKind, Task, TaskStatus, Timestamp},
};

#[derive(Clone, PartialEq)]
enum PanelState {
    Starting,
    /// The schedule's description and its next run time.
    Scheduled(Option<String>, Option<Timestamp>),
    NoAgent(Option<String>),
    AgentOffline(String, Timestamp),
    AgentFailing(String),
    Queued(String),
    /// The task waits for a budget or a usage limit, with the reason.
    Paused(String),
    Working,
    /// The task has stopped for a reason that no card shows.
    Stopped(TaskStatus, String),
    /// No panel is needed, such as when a request card or a deliverable shows the state.
    Hidden,
}

fn get_panel_state(task: &Task, assignments: &[Assignment], waits_for: Option<AgentPresence>) -> PanelState {
    let is_first_turn = assignments.len() <= 1 && assignments.iter().all(|assignment| assignment.started_at.is_none());
    match (&task.status, waits_for) {
        (TaskStatus::Pending, _) if let Some(schedule) = &task.schedule => {
            let rule = task.status_reason.clone().filter(|_| schedule.kind != ScheduleKind::Once || schedule.paused);
            PanelState::Scheduled(rule, schedule.next_run_at.clone())
        }
        (status, _)
            if status.is_unclaimed()
                && let Some(reason) = &task.pause_reason =>
        {
            PanelState::Paused(reason.clone())
        }
        (_, Some(AgentPresence { name, is_failing: true, .. })) => PanelState::AgentFailing(name.unwrap_or_default()),
        (_, Some(AgentPresence { name, last_seen_at: None, is_connected: false, .. })) => PanelState::NoAgent(name),
        (_, Some(AgentPresence { name, last_seen_at: Some(last_seen_at), is_connected: false, .. })) => {
            PanelState::AgentOffline(name.unwrap_or_default(), last_seen_at)
        }
        (TaskStatus::Pending, _) => PanelState::Starting,
        (TaskStatus::Claimed, _) if is_first_turn => PanelState::Starting,
        (_, Some(agent)) => PanelState::Queued(agent.name.unwrap_or_default()),
        _ if assignments.iter().any(|assignment| assignment.status.is_running()) => PanelState::Working,
        (TaskStatus::Completed, _) => PanelState::Hidden,
        _ if task.pending_question.is_some() || task.pending_approval.is_some() => PanelState::Hidden,
        (status, _) => {
            task.status_reason.clone().map_or(PanelState::Hidden, |reason| PanelState::Stopped(status.clone(), reason))
        }
    }
}

/// Shows what `task` is doing now, or why it stopped.
#[component]
pub fn StatusPanel(
    #[prop(into)] task: Signal<Task>,
    #[prop(into)] assignments: Signal<Vec<Assignment>>,
    #[prop(into)] waits_for: Signal<Option<AgentPresence>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let state = Memo::new(move |_| get_panel_state(&task.read(), &assignments.read(), waits_for.get()));
    let render_panel = move |tone, heading, detail| render_panel(class, tone, heading, detail);
    move || match state.get() {
        PanelState::Starting => {
            render_panel("working", tr("Starting…"), tr("You can close this page; the task carries on.").into_any())
        }
        PanelState::Scheduled(rule, next) => {
            let next =
                next.map(|at| view! { <p>{tr_with_view("Next run: {}", view! { <LocalTime at /> }.into_any())}</p> });
            render_panel(
                "gray",
                tr("Scheduled"),
                view! {
                    <p>{rule.map(super::localize_start_time)}</p>
                    {next}
                }
                .into_any(),
            )
        }
        PanelState::NoAgent(name) => render_panel("yellow", tr("No agent has connected"), render_connection_help(name)),
        PanelState::AgentOffline(name, last_seen_at) => render_panel(
            "yellow",
            tr("Waiting for its agent"),
            view! {
                <bdi>{name}</bdi>
                " "
                {tr_with_view("was last seen {}.", view! { <Time at=last_seen_at /> }.into_any())}
            }
            .into_any(),
        ),
        PanelState::AgentFailing(name) => render_panel(
            "yellow",
            tr("Waiting for its agent"),
            tr_with_name("{} fails before doing any work. Its page under Agents and keys says why.", name),
        ),
        PanelState::Queued(name) => render_panel("working", tr("Queued"), tr_with_name("{} takes it next.", name)),
        PanelState::Paused(reason) => render_panel("yellow", tr("Paused"), render_reason(reason)),
        PanelState::Working => render_panel("working", tr("Working"), render_progress(task, assignments)),
        PanelState::Stopped(status, reason) => {
            let heading = match status {
                TaskStatus::NeedsClarification => tr("Reply with a comment to continue"),
                TaskStatus::Blocked => tr("Blocked until you comment"),
                TaskStatus::Rejected => tr("Why it was rejected"),
                TaskStatus::Failed => tr("Why it failed"),
                _ => tr("Stopped"),
            };
            render_panel(status.color(), heading, render_reason(reason))
        }
        PanelState::Hidden => ().into_any(),
    }
}

fn render_panel(class: &'static str, tone: &'static str, heading: &'static str, detail: AnyView) -> AnyView {
    view! {
        <section class=super::root_classes("tw-status", class) data-tone=tone aria-label=tr("Current state")>
            <h2>{heading}</h2>
            <div>{detail}</div>
        </section>
    }
    .into_any()
}

fn render_reason(reason: String) -> AnyView {
    view! {
        <p class="tw-text" dir="auto">
            {reason}
        </p>
    }
    .into_any()
}

fn render_connection_help(agent: Option<String>) -> AnyView {
    match agent {
        Some(name) => tr_with_name(
            "The task starts when {} is connected. Under Agents and keys, an administrator gives it a model, or a key for a coding agent or another program.",
            name,
        ),
        None => tr("This project has no agent. An owner chooses one for the coordinator in the project's settings.")
            .into_any(),
    }
}

fn render_progress(task: Signal<Task>, assignments: Signal<Vec<Assignment>>) -> AnyView {
    let running = Memo::new(move |_| {
        let describe_lane = |assignment: &Assignment| {
            (assignment.thread_title.clone(), assignment.agent_name.clone(), assignment.claimed_at.clone())
        };
        assignments.with(|assignments| {
            assignments
                .iter()
                .filter(|assignment| assignment.status.is_running())
                .map(describe_lane)
                .collect::<Vec<_>>()
        })
    });
    let render_lane = |(title, agent, since): (String, Option<String>, Option<Timestamp>)| {
        view! {
            <p>
                <bdi>{title}</bdi>
                " · "
                <bdi>{agent}</bdi>
                " · "
                {since.map(|since| view! { <Elapsed since /> })}
            </p>
        }
    };
    let progress_text = Memo::new(move |_| task.with(|task| task.progress.clone().or(task.status_reason.clone())));
    view! {
        {move || {
            progress_text
                .get()
                .map(|progress_text| {
                    view! {
                        <p class="tw-progress tw-text" dir="auto">
                            {progress_text}
                        </p>
                    }
                })
        }}
        {move || running.get().into_iter().map(render_lane).collect_view()}
    }
    .into_any()
}
