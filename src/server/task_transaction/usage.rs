//! Records the usage of model calls, and pauses assignments at a budget or a provider's usage limit.
//!
//! A paused assignment is `Available` with a `pause_reason`. It keeps its messages, so its next run repeats no step.

use std::time::Duration;

use super::{SYSTEM_AUTHOR_NAME, TaskTransaction};
use crate::{
    model::{
        AssignmentId, AssignmentStatus, Error, EventDetail, EventKind, MAX_CALL_TOKENS, NumericId, Result, Severity,
        TokenUsage, UsageId, UsageReport, limits, text,
    },
    server::{
        budget::refresh_budget,
        store::{
            Record, UnixMillis,
            assignments::{self, AssignmentRow},
            budgets, new_id, prices,
            usage::UsageRow,
        },
    },
};

const BUDGET_PAUSE_REASON: &str =
    "The project has reached its monthly budget. Work continues when an owner raises the budget or the month ends.";
/// The bounds on the delay before a call is retried at a usage limit, which the provider may raise at any time.
const MIN_RETRY_DELAY: Duration = Duration::from_mins(5);
const MAX_RETRY_DELAY: Duration = Duration::from_hours(1);

impl TaskTransaction<'_> {
    /// Records one call of `model`, which is `provider/name`. A call whose `usage` is all zero stays unpriced.
    pub async fn record_usage(&mut self, assignment_id: AssignmentId, model: &str, usage: TokenUsage) -> Result<()> {
        // The counts come from the provider, and a wrong one must not fail the call.
        let input_tokens = usage.input_tokens.min(MAX_CALL_TOKENS);
        let usage = TokenUsage {
            input_tokens,
            cached_tokens: usage.cached_tokens.min(input_tokens),
            output_tokens: usage.output_tokens.min(MAX_CALL_TOKENS),
        };
        self.insert_usage(assignment_id, model, usage, None).await?;
        if self.get_assignment(assignment_id).is_ok_and(|assignment| assignment.usage_limited_since.is_some()) {
            self.update_assignment(assignment_id, |row| row.usage_limited_since = None).await?;
        }
        Ok(())
    }

    /// Validates and records an agent's `report` of its own calls.
    pub async fn record_reported_usage(&mut self, assignment_id: AssignmentId, report: &UsageReport) -> Result<()> {
        let (model, usage) = report.validate()?;
        self.insert_usage(assignment_id, &model, usage, report.cost_micros).await
    }

    /// Stores a usage record for the assignment, which may have closed, and compares the month's cost with the budget.
    async fn insert_usage(
        &mut self,
        assignment_id: AssignmentId,
        model: &str,
        usage: TokenUsage,
        reported_cost_micros: Option<u64>,
    ) -> Result<()> {
        let assignment = assignments::find(self.tx.conn(), self.task.id, assignment_id).await?;
        // The task's snapshot shows its cost, so its version must change.
        let task = self.task_mut();
        let row = UsageRow {
            id: new_id::<UsageId>().raw(),
            project_id: task.project_id,
            task_id: Some(task.id),
            schedule_id: task.schedule_id,
            assignment_id,
            agent_id: assignment.ok_or_else(|| Error::not_found("assignment"))?.agent_id,
            model: model.into(),
            input_tokens: usage.input_tokens,
            cached_tokens: usage.cached_tokens,
            output_tokens: usage.output_tokens,
            cost_micros: reported_cost_micros,
            is_cost_reported: reported_cost_micros.is_some(),
            created_at: UnixMillis::now(),
        };
        row.insert(self.conn()).await?;
        prices::price_record(self.conn(), row.id).await?;
        refresh_budget(self.tx, row.project_id, row.created_at).await
    }

    /// Pauses the assignment and ends its run if the project has reached its budget. Returns `true` if it did.
    pub async fn pause_if_over_budget(&mut self, assignment_id: AssignmentId) -> Result<bool> {
        if !budgets::is_reached(self.tx.conn(), self.task.project_id).await? {
            return Ok(false);
        }
        self.record_pause(BUDGET_PAUSE_REASON).await?;
        self.update_assignment(assignment_id, |row| row.pause(BUDGET_PAUSE_REASON.into(), None)).await?;
        Ok(true)
    }

    /// Pauses the assignment and ends its run, because its provider rejected a call with `reason`.
    ///
    /// It is retried at `resets_at`, or earlier after a delay that grows with the length of the pause. Members are
    /// notified once, however many of the agent's assignments in the project are paused.
    pub async fn pause_for_usage_limit(
        &mut self,
        assignment_id: AssignmentId,
        reason: String,
        resets_at: Option<UnixMillis>,
    ) -> Result<()> {
        let now = UnixMillis::now();
        let AssignmentRow { agent_id, project_id, usage_limited_since, .. } = *self.get_assignment(assignment_id)?;
        let limited_since = usage_limited_since.unwrap_or(now);
        let delay = Duration::from_millis(now.0.abs_diff(limited_since.0) / 2).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        let retry_at = resets_at.filter(|time| *time > now).map_or(now + delay, |time| time.min(now + delay));
        let reason = text::truncate_chars(&text::join_lines(&reason.replace('\0', "")), limits::MAX_NOTE_CHARS);
        let reason = format!("{reason}\nWork continues by itself when the limit is raised or resets.");
        if usage_limited_since.is_none() {
            self.record_pause(&reason).await?;
            if !assignments::is_any_usage_limited(self.conn(), project_id, agent_id).await? {
                let heading = "Paused at a usage limit";
                self.send_task_notification(heading, &reason, Severity::Warning, assignment_id.raw()).await?;
            }
        }
        self.update_assignment(assignment_id, |row| {
            row.pause(reason, Some(retry_at));
            row.usage_limited_since = Some(limited_since);
        })
        .await?;
        Ok(())
    }

    /// Pauses the assignment if it is queued and the project has reached its budget.
    pub async fn pause_queued_assignment(&mut self, id: AssignmentId) -> Result<()> {
        let is_queued = |row: &AssignmentRow| row.status == AssignmentStatus::Available && row.pause_reason.is_none();
        if self.get_assignment(id).is_ok_and(is_queued) {
            self.pause_if_over_budget(id).await?;
        }
        Ok(())
    }

    /// Lets the assignment be claimed again, unless its `retry_at` has changed since the caller read it.
    pub async fn unpause_assignment(&mut self, id: AssignmentId, retry_at: Option<UnixMillis>) -> Result<()> {
        if self.get_assignment(id).is_ok_and(|row| row.pause_reason.is_some() && row.retry_at == retry_at) {
            self.update_assignment(id, AssignmentRow::clear_pause).await?;
        }
        Ok(())
    }

    async fn record_pause(&mut self, reason: &str) -> Result<()> {
        let details = vec![EventDetail::from_text("Reason", reason)];
        self.record_event(SYSTEM_AUTHOR_NAME, EventKind::Paused, "paused the work".into(), details).await
    }
}
