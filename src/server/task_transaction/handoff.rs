//! Ends a turn: stores its result on the assignment, in the journal and, on completion, as a deliverable.

use super::{SYSTEM_AUTHOR_NAME, TaskTransaction};
use crate::{
    model::{
        AgentRole, Artifact, AssignmentId, Deliverable, EventDetail, EventKind, Handoff, MARKDOWN_EXTENSIONS,
        NumericId, Outcome, Result, ResultPayload, Severity, ValidatedHandoff, Validator, get_extension,
        journal::JournalEntry,
    },
    server::{
        store,
        store::unread_files,
        text::markdown::{self, FileVersion},
        workspace::OpenFile,
    },
};

/// The result with which an assignment closes.
pub struct AssignmentResult {
    pub outcome: Outcome,
    pub summary: String,
    pub payload: ResultPayload,
}

impl AssignmentResult {
    pub fn without_payload(outcome: Outcome, summary: String) -> Self {
        Self { outcome, summary, payload: ResultPayload::default() }
    }
}

impl TaskTransaction<'_> {
    /// Validates `handoff` without writing anything. Returns its result and its opened artifact files.
    pub async fn validate_handoff(
        &mut self,
        handoff: &Handoff,
        outcome: Outcome,
        requires_artifact: bool,
    ) -> Result<(AssignmentResult, Vec<OpenFile>)> {
        let mut validator = Validator::default();
        let ValidatedHandoff { summary, paths, payload } = handoff.validate(requires_artifact, &mut validator);
        let mut files = Vec::new();
        for path in paths {
            match self.open_file(&path).await {
                Ok(file) => files.push(file),
                Err(error) if error.is_client_error() => {
                    validator.add_error("artifacts", format!("names `{path}`, which is not a file in the workspace"))
                }
                Err(error) => return Err(error),
            }
        }
        validator.into_result((AssignmentResult { outcome, summary, payload }, files))
    }

    /// Validates `handoff` and pins its artifacts.
    pub async fn accept_handoff(
        &mut self,
        handoff: &Handoff,
        outcome: Outcome,
        requires_artifact: bool,
    ) -> Result<AssignmentResult> {
        let (mut report, files) = self.validate_handoff(handoff, outcome, requires_artifact).await?;
        for file in files {
            report.payload.artifacts.push(self.pin_file(file).await?);
        }
        Ok(report)
    }

    /// Closes assignment `id` with its agent's result. A coordinator's result also sets the task's status.
    pub async fn report_result(&mut self, id: AssignmentId, report: AssignmentResult) -> Result<()> {
        let assignment = self.get_assignment(id)?;
        let author_name = assignment.agent_name.clone().unwrap_or_default();
        let outcome = report.outcome.as_str().replace('_', " ");
        let summary = match assignment.role {
            AgentRole::Coordinator => format!("marked the task {outcome}"),
            _ => format!("reported “{}” as {outcome}", assignment.thread_title),
        };
        self.record_event(
            &author_name,
            EventKind::Reported,
            summary,
            vec![EventDetail::from_text("Summary", &report.summary)],
        )
        .await?;
        self.close_assignment(id, report).await
    }

    /// Stores the result and its journal entry. Then starts the next stage for a lane, or updates the task.
    async fn close_assignment(
        &mut self,
        id: AssignmentId,
        AssignmentResult { outcome, summary, payload }: AssignmentResult,
    ) -> Result<()> {
        let closed = self
            .update_assignment(id, |row| {
                row.status = outcome.assignment_status();
                row.outcome = Some(outcome);
                row.summary = Some(summary.clone());
                row.payload = payload.clone();
            })
            .await?;
        let at = closed.updated_at.into();
        let agent_name = closed.agent_name.as_ref().unwrap_or(&closed.thread_title);
        let entry =
            JournalEntry { at: &at, assignment_id: id, agent_name, outcome, summary: &summary, payload: &payload }
                .render();
        self.append_to_journal(Some(id), &entry).await?;

        let versions = self.pin_embedded_images(id, &summary, &payload.artifacts).await?;

        if closed.role != AgentRole::Coordinator {
            if outcome != Outcome::Completed {
                self.task_mut().status_reason = Some(summary);
            }
            return self.advance_stage(&closed).await;
        }
        if outcome == Outcome::Completed {
            let ResultPayload { artifacts, findings, cautions, next } = payload;
            let result_summary_html = markdown::render_for_task(self.task.reference(), &summary, &versions);
            let unread = unread_files::take_all(self.tx.conn(), self.task.id).await?;
            let describe_unread_file = |file: &unread_files::UnreadFileRow| {
                let attachment = self.task.attachments.iter().find(|attachment| attachment.path == file.path);
                format!("{}: {}", attachment.map_or(&file.path, |attachment| &attachment.original_name), file.reason)
            };
            let deliverable = Deliverable {
                at,
                assignment_id: id,
                by_thread_id: closed.thread_id,
                by_agent_name: agent_name.clone(),
                result_summary: summary.clone(),
                result_summary_html,
                artifacts,
                findings,
                cautions,
                next,
                unread_files: unread.iter().map(describe_unread_file).collect(),
            };
            self.enqueue_deliverable_webhooks(&deliverable).await?;
            self.task_mut().deliverables.push(deliverable);
        }
        if outcome == Outcome::NeedsClarification {
            self.task_mut().status_reason = Some(summary);
            return Ok(());
        }
        self.close_task(outcome.task_status(), summary).await
    }

    /// Pins the workspace's images if the handoff has Markdown that may embed them, so that it keeps showing these.
    ///
    /// Returns the version of each of those images and of each artifact.
    async fn pin_embedded_images(
        &mut self,
        id: AssignmentId,
        summary: &str,
        artifacts: &[Artifact],
    ) -> Result<Vec<FileVersion>> {
        let mut versions: Vec<_> = artifacts.iter().map(|file| (file.path.clone(), file.sha256.clone())).collect();
        let is_markdown = |file: &Artifact| MARKDOWN_EXTENSIONS.contains(&&*get_extension(&file.path));
        if summary.contains("![") || artifacts.iter().any(is_markdown) {
            let images = store::files::list_images(self.tx.conn(), self.task.id).await?;
            store::files::pin_handoff_images(self.tx.conn(), id, &images).await?;
            versions.extend(images.into_iter().filter_map(|image| Some((image.path, image.sha256?))));
        }
        Ok(versions)
    }

    /// Closes assignment `id` as failed with `reason`, attributed to the system.
    pub async fn fail_assignment(&mut self, id: AssignmentId, reason: String) -> Result<()> {
        if self.task.chat_thread_id().is_some() {
            return self.fail_chat_turn(id, reason).await;
        }
        let summary = format!("marked “{}” as failed", self.get_assignment(id)?.thread_title);
        self.record_event(
            SYSTEM_AUTHOR_NAME,
            EventKind::Stopped,
            summary,
            vec![EventDetail::from_text("Reason", &reason)],
        )
        .await?;
        // A coordinator's failure fails the task, and `save` sends that notification.
        if self.get_assignment(id)?.role != AgentRole::Coordinator {
            self.send_task_notification("A lane failed", &reason, Severity::Warning, id.raw()).await?;
        }
        self.close_assignment(id, AssignmentResult::without_payload(Outcome::Failed, reason)).await
    }

    pub async fn append_to_journal(&mut self, assignment: Option<AssignmentId>, text: &str) -> Result<()> {
        self.task_mut().journal_bytes += text.len() as u64;
        store::journal::append(self.tx.conn(), self.task.id, assignment, text).await
    }
}
