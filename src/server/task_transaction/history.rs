//! Records task history events. They store text, so that later changes to names and settings do not alter them.

use super::TaskTransaction;
use crate::{
    model::{ApprovalMode, ApprovalOutcome, CompactJson, EventDetail, EventKind, Result, Resume, ToolRequest, text},
    server::store::{Record, UnixMillis, events::EventRow, new_id, requests::RequestBody},
};

/// The author of events and messages that come from neither a person nor an agent.
pub const SYSTEM_AUTHOR_NAME: &str = "Taskwatch";

/// Larger arguments of an automatically decided call are truncated, because a run can make many such calls.
const MAX_AUTOMATIC_ARGUMENTS_CHARS: usize = 2000;

impl TaskTransaction<'_> {
    /// Adds an event to the task's history. Does nothing in a chat.
    pub async fn record_event(
        &mut self,
        author_name: &str,
        kind: EventKind,
        summary: String,
        details: Vec<EventDetail>,
    ) -> Result<()> {
        // A chat's messages are its history.
        if self.task.chat_thread_id().is_some() {
            return Ok(());
        }
        // An approved call runs in the approver's transaction, but its events are attributed to the agent.
        let is_agent_event =
            matches!(kind, EventKind::Assigned | EventKind::Asked | EventKind::Reported | EventKind::Stopped);
        let task_id = self.task_mut().id;
        let by_actor_id = self.actor_id.filter(|_| !is_agent_event);
        let event = EventRow {
            id: new_id(),
            task_id,
            created_at: UnixMillis::now(),
            kind,
            by_name: author_name.into(),
            by_actor_id,
            summary,
            details,
        };
        self.defer_statement(event.insert_statement());
        Ok(())
    }

    /// Records that a rule or a grant decided a call of `tool_name`. `decision` is a phrase such as `allowed by rule 1`.
    pub async fn record_automatic_decision(
        &mut self,
        agent_name: &str,
        tool_name: &str,
        arguments: &CompactJson,
        decision: &str,
    ) -> Result<()> {
        let mut detail = EventDetail::from_arguments(format!("{tool_name}: {decision}"), arguments);
        detail.text = text::truncate_chars(&detail.text, MAX_AUTOMATIC_ARGUMENTS_CHARS);
        self.record_event(agent_name, EventKind::Decided, "had a call decided automatically".into(), vec![detail]).await
    }

    /// Records that an agent asked a question or requested approval.
    pub(super) async fn record_request(&mut self, request: &RequestBody) -> Result<()> {
        match request {
            RequestBody::Question(pending) => {
                let details = pending
                    .questions
                    .iter()
                    .map(|question| EventDetail::from_text("Question", &question.text))
                    .collect();
                self.record_event(&pending.asked_by_agent_name, EventKind::Asked, "asked".into(), details).await
            }
            RequestBody::Approval { pending, .. } => {
                let calls = pending
                    .tools
                    .iter()
                    .map(|tool| EventDetail::from_arguments(tool.tool_name.clone(), &tool.arguments));
                let details = [EventDetail::from_text("For", &pending.description)].into_iter().chain(calls).collect();
                self.record_event(
                    &pending.asked_by_agent_name,
                    EventKind::ApprovalRequested,
                    "asked for approval".into(),
                    details,
                )
                .await
            }
        }
    }

    /// Records a person's `response` to `request`, and returns it as plain text.
    pub(super) async fn record_response(
        &mut self,
        request: &RequestBody,
        author_name: &str,
        response: &Resume,
    ) -> Result<String> {
        let (kind, summary, details): (_, _, Vec<_>) = match request {
            RequestBody::Question(pending) => {
                let answers = pending.questions.iter().zip(response.answers.iter().flatten());
                let answers = answers.map(|(question, answer)| {
                    EventDetail::from_text(&question.text, &answer.value.describe(&question.answer_kind))
                });
                let freeform_details =
                    response.freeform_text.iter().map(|text| EventDetail::from_text("In their own words", text));
                (EventKind::Answered, "answered", answers.chain(freeform_details).collect())
            }
            RequestBody::Approval { pending, .. } => {
                let details = build_decision_details(response.approvals.as_deref().unwrap_or_default(), &pending.tools);
                (EventKind::Decided, "decided", details)
            }
        };
        let format_detail = |detail: &EventDetail| {
            if detail.is_json { detail.label.clone() } else { format!("{} → {}", detail.label, detail.text) }
        };
        let text = details.iter().map(format_detail).collect::<Vec<_>>().join("\n");
        self.record_event(author_name, kind, summary.into(), details).await?;
        Ok(text)
    }
}

/// Describes the `outcomes` of `reviewed_calls` for a history event. The other calls were recorded when they were made.
fn build_decision_details(outcomes: &[ApprovalOutcome], reviewed_calls: &[ToolRequest]) -> Vec<EventDetail> {
    let describe = |(outcome, call): (&ApprovalOutcome, &ToolRequest)| {
        let decision = match outcome.mode {
            ApprovalMode::AllowOnce => "allowed once",
            ApprovalMode::AllowAlways => "allowed always",
            ApprovalMode::Deny => "denied",
        };
        let qualifier = if call.arguments == outcome.arguments { "" } else { ", with edited arguments" };
        let call =
            EventDetail::from_arguments(format!("{}: {decision}{qualifier}", outcome.tool_name), &outcome.arguments);
        [call].into_iter().chain(outcome.reason.as_ref().map(|reason| EventDetail::from_text("Reason", reason)))
    };
    let find_call = |outcome: &ApprovalOutcome| reviewed_calls.iter().find(|call| call.tool_id == outcome.tool_id);
    outcomes.iter().filter_map(|outcome| Some((outcome, find_call(outcome)?))).flat_map(describe).collect()
}
