//! A task's deliverables.

use leptos::prelude::*;

use super::{Time, file_row::render_zip_link, render_artifact_rows, root_classes, rows::render_immutable_rows};
use crate::{
    client::{rewrite_html_urls, tr, tr_with_name},
    model::{Deliverable, TaskRef},
};

/// Lists a task's deliverables, newest first.
#[component]
pub fn DeliverablesList(
    task: TaskRef,
    #[prop(into)] deliverables: Signal<Vec<Deliverable>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let newest_first = move || deliverables.get().into_iter().rev().collect();
    let render_card = move |deliverable| {
        view! {
            <li>
                <DeliverableCard task deliverable />
            </li>
        }
        .into_any()
    };
    view! {
        <ol class=root_classes("tw-deliverables", class) aria-label=tr("Deliverables")>
            {render_immutable_rows(
                newest_first,
                |deliverable: &Deliverable| deliverable.assignment_id.to_string(),
                render_card,
            )}
        </ol>
    }
}

/// Shows one deliverable. Its files are previewed and downloaded in the versions that were delivered.
#[component]
pub fn DeliverableCard(
    task: TaskRef,
    deliverable: Deliverable,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
    /// Content to render at the end of the card.
    #[prop(optional, into)]
    footer: ViewFn,
) -> impl IntoView {
    let Deliverable {
        at,
        assignment_id,
        by_agent_name,
        result_summary_html,
        artifacts,
        findings,
        cautions,
        next,
        unread_files,
        ..
    } = deliverable;
    view! {
        <article class=root_classes("tw-card tw-deliverable", class)>
            <header>
                <h2>{tr_with_name("Delivered by {}", by_agent_name)}</h2>
                <Time at />
            </header>
            <div class="tw-markdown" dir="auto" inner_html=move || rewrite_html_urls(&result_summary_html)></div>
            <p class="tw-warning tw-text" hidden=unread_files.is_empty()>
                {[tr("The agent could not read:"), &unread_files.join("\n• ")].join("\n• ")}
            </p>
            {render_artifact_rows(task, assignment_id, &artifacts)}
            {(artifacts.len() > 1)
                .then(|| render_zip_link(format!("{}/filesystem/zip?assignment_id={assignment_id}", task.api_url())))}
            {render_handoff_notes(findings, cautions, next)}
            {footer.run()}
        </article>
    }
}

pub(super) fn render_handoff_notes(
    findings: Option<String>,
    cautions: Option<String>,
    next: Option<String>,
) -> impl IntoView {
    let render_note = |(label, text): (&'static str, Option<String>)| {
        Some(view! {
            <dt>{label}</dt>
            <dd dir="auto">{text?}</dd>
        })
    };
    let notes: Vec<_> = [(tr("Findings"), findings), (tr("Cautions"), cautions), (tr("Next"), next)]
        .into_iter()
        .filter_map(render_note)
        .collect();
    (!notes.is_empty()).then(|| view! { <dl class="tw-notes">{notes}</dl> })
}
