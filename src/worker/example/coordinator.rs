//! The coordinator: asks which measures to report, assigns the counting to the lane, and publishes after approval.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::{
    LANE_TAG, Run, abort_as_blocked,
    lane::{AnalysisInputs, Draft},
    plan::{DIRECTIVE_EXAMPLES, Plan},
    report, write_file,
};
use crate::model::{ApprovalMode, ApprovalOutcome, Error, Outcome, Result, Task, WakeReason, limits, text};

const DEFAULT_OUTPUT_DIRECTORY: &str = "/task/artifacts";

/// The arguments of `publish_report`, which a person may edit.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PublishArguments {
    title: String,
    folder: String,
}

pub async fn take_turn(run: &Run, task: &Task, step_delay: Duration) -> Result<()> {
    tokio::time::sleep(step_delay).await;
    let resume = run.claim.resume.clone().unwrap_or_default();
    // A stored plan already holds the answers, and the comments that have changed them since.
    let Some(mut plan) = Plan::load(run).await?.or_else(|| Plan::from_resume(&resume)) else {
        let context = format!(
            "I am a scripted example, not a model. I measure text, and I follow comments such as {DIRECTIVE_EXAMPLES}."
        );
        return run.call_tool("ask_user", json!({ "context": context, "questions": Plan::build_questions() })).await;
    };

    let decision = resume.approvals.into_iter().flatten().next();
    if let Some(reason) = decision
        .as_ref()
        .filter(|decision| decision.mode == ApprovalMode::Deny)
        .and_then(|denial| denial.reason.as_ref())
    {
        plan.apply_directives(reason);
    }
    plan.apply_comments(run).await?;

    let stopped_lane = run.claim.handoffs.last().filter(|lane| lane.result_status != Some(Outcome::Completed));
    if let Some(lane) = stopped_lane.filter(|_| run.claim.reason == WakeReason::Handoff) {
        return abort_as_blocked(run, lane.result_summary.as_deref().unwrap_or_default()).await;
    }
    // A decision covers only the draft that the person saw. A stale draft is recomputed and needs a new approval.
    let basis = AnalysisInputs::collect(run, task, plan).await?;
    let Some(draft) = Draft::load(run).await?.filter(|draft| draft.basis == basis) else {
        let stage =
            json!({ "capability_tags": [LANE_TAG], "instructions": "Measure the texts as /task/work/plan.json says." });
        return run.call_tool("assign_project_task", json!({ "assignments": [stage] })).await;
    };
    match decision {
        Some(decision) => apply_decision(run, &draft, decision).await,
        None => request_publish_approval(run, task, &draft).await,
    }
}

async fn request_publish_approval(run: &Run, task: &Task, draft: &Draft) -> Result<()> {
    let call = json!({
        "tool_name": "publish_report",
        "tool_description": "Writes report.md and chart.svg into the folder, and delivers them.",
        "arguments": { "title": task.title, "folder": DEFAULT_OUTPUT_DIRECTORY },
    });
    let top_term = report::format_top_term(draft).unwrap_or_default();
    let report_name = if run.claim.handoffs.len() > 1 { "revised report" } else { "report" };
    let description =
        format!("The {report_name} on {} is ready to publish. {top_term}", report::format_totals(&draft.analysis));
    match run.request_approval(json!({ "description": description, "tools": [call] })).await? {
        Some(decision) => apply_decision(run, draft, decision).await,
        None => Ok(()),
    }
}

/// Publishes `draft` and completes the task, or blocks the task if `decision` is a denial.
async fn apply_decision(run: &Run, draft: &Draft, decision: ApprovalOutcome) -> Result<()> {
    if decision.mode == ApprovalMode::Deny {
        let reason =
            decision.reason.map(|reason| format!(": “{}”", text::truncate_chars(&reason, 500))).unwrap_or_default();
        return abort_as_blocked(run, &format!("Publishing was denied{reason}. Nothing was published.")).await;
    }
    let PublishArguments { title, folder } = serde_json::from_str(decision.arguments.as_text())
        .map_err(|error| Error::invalid("publish_report", format!("cannot use the edited arguments: {error}")))?;
    let [report_path, chart_path] = ["report.md", "chart.svg"].map(|name| format!("{folder}/{name}"));
    write_file(run, &report_path, &report::render_markdown(&title, draft)).await?;
    write_file(run, &chart_path, &report::render_chart(draft)).await?;

    let truncate_note = |note: String| text::truncate_chars(&note, limits::MAX_NOTE_CHARS - 1);
    let handoff = json!({
        "status": "completed",
        "result_summary": report::format_summary(&title, draft),
        "artifacts": [{ "path": report_path }, { "path": chart_path }],
        "findings": report::format_top_term(draft).map(truncate_note),
        "cautions": report::format_skipped(&draft.analysis).map(truncate_note),
        "next": format!("To change the report, request changes such as {DIRECTIVE_EXAMPLES}."),
    });
    run.call_tool("update_project_task", handoff).await
}
