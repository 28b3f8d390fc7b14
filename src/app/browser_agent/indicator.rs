//! The panel that shows a browser agent's recent tool calls.

use leptos::prelude::*;

use crate::webmcp::{ActivityOptions, Invocation, Phase, Resolution, use_tool_activity};

const MAX_VISIBLE_CALLS: usize = 3;

/// Returns the label and the `data-tone` for `call`'s state.
fn describe_state(call: &Invocation) -> (&'static str, &'static str) {
    match (call.phase, call.resolution) {
        (Phase::Running, _) => ("working…", "working"),
        (Phase::AwaitingConfirmation, _) => ("please review", "amber"),
        (Phase::Verifying, _) => ("confirming…", "working"),
        (Phase::Succeeded, _) if !call.verified => ("done", "green"),
        (Phase::Succeeded, Some(Resolution::Replayed)) => ("replayed, verified", "green"),
        (Phase::Succeeded, Some(Resolution::Recovered)) => ("recovered, verified", "green"),
        (Phase::Succeeded, _) => ("done, verified", "green"),
        (Phase::Declined, _) => ("cancelled", "gray"),
        (Phase::Failed, _) => ("not completed", "red"),
        (Phase::Unknown, _) => ("outcome unknown", "yellow"),
    }
}

/// Renders the most recent calls until the user dismisses them.
pub fn render_activity() -> impl IntoView {
    let activity = use_tool_activity(ActivityOptions::default());
    let dismissed = RwSignal::new(Vec::new());
    let visible_calls = Memo::new(move |_| {
        let undismissed =
            activity.get().invocations.into_iter().filter(|call| !dismissed.read().contains(&call.invocation_id));
        // A call with an unknown outcome stays visible regardless of the limit.
        let is_visible =
            |(index, call): &(usize, Invocation)| *index < MAX_VISIBLE_CALLS || call.phase == Phase::Unknown;
        undismissed
            .enumerate()
            .filter(is_visible)
            .map(|(_, call)| (describe_state(&call), call.name))
            .collect::<Vec<_>>()
    });
    let dismiss = move |_| {
        dismissed.set(
            activity
                .get()
                .invocations
                .iter()
                .filter(|call| call.phase.is_terminal())
                .map(|call| call.invocation_id)
                .collect(),
        )
    };
    let render_call = |((label, tone), name): ((&'static str, &'static str), String)| {
        view! {
            <li data-tone=tone>
                <code>{name}</code>
                " "
                {label}
            </li>
        }
    };
    view! {
        <aside class="tw-root app-agent" aria-label="Browser agent" hidden=move || visible_calls.read().is_empty()>
            <header>
                <h2>"Browser agent"</h2>
                <button type="button" class="tw-link" on:click=dismiss>
                    "Dismiss"
                </button>
            </header>
            <ol aria-live="polite">{move || visible_calls.get().into_iter().map(render_call).collect_view()}</ol>
        </aside>
    }
}
