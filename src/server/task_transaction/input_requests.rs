//! Suspends an assignment until a person responds to a question or an approval request, and resumes it.

use std::time::Duration;

use super::{MessageAuthor, TaskTransaction, messages::MAX_RECORDED_CHARS};
use crate::{
    model::{
        AssignmentId, AssignmentStatus, MessageKind, NumericId, PendingApproval, PendingQuestion, RequestId, Result,
        Resume, WakeReason, limits, text,
    },
    server::{
        json,
        store::{
            Record, UnixMillis,
            requests::{self, RequestBody, RequestRow},
        },
    },
};

impl TaskTransaction<'_> {
    /// Suspends the assignment, stores the input request `body` and notifies members.
    pub async fn suspend_assignment(&mut self, assignment_id: AssignmentId, body: RequestBody) -> Result<()> {
        let (id, status) = match &body {
            RequestBody::Question(question) => (question.id, AssignmentStatus::AwaitingAnswer),
            RequestBody::Approval { pending, .. } => (pending.request_message_id, AssignmentStatus::AwaitingApproval),
        };

        self.task.requests_overlapped |=
            self.open.iter().any(|open| open.id != assignment_id && open.status.is_waiting());
        self.update_assignment(assignment_id, |row| {
            row.status = status;
            row.resume = None;
            row.lost_leases = 0;
        })
        .await?;
        self.requests_changed = true;
        self.record_request(&body).await?;
        self.notify_about_request(id, &body, false).await?;
        let is_question = status == AssignmentStatus::AwaitingAnswer;
        let request = RequestRow {
            id,
            task_id: self.task.id,
            assignment_id,
            is_question,
            announced_at: UnixMillis::now(),
            closed_at: None,
            decided_by: None,
            body,
        };
        request.insert(self.conn()).await
    }

    /// Repeats the notifications for request `id` and changes nothing else: a request never times out.
    pub async fn send_reminder(&mut self, id: RequestId, now: UnixMillis) -> Result<()> {
        let request = requests::find(self.tx.conn(), self.task.id, id).await?;
        // Reminders are at least a minute apart, so a more recent `announced_at` means that another server sent it.
        let is_due =
            |request: &RequestRow| request.closed_at.is_none() && request.announced_at + Duration::from_mins(1) <= now;
        let Some(request) = request.filter(is_due) else { return Ok(()) };
        self.notify_about_request(id, &request.body, true).await?;
        RequestRow { announced_at: now, ..request }.update(self.conn()).await
    }

    /// Closes `request` and makes its assignment available again, with `response` for the next claim.
    pub async fn resume_assignment(
        &mut self,
        mut request: RequestRow,
        decided_by: &str,
        response: Resume,
    ) -> Result<()> {
        request.closed_at = Some(UnixMillis::now());
        request.decided_by = Some(decided_by.into());
        request.update(self.conn()).await?;
        self.requests_changed = true;

        let response_text = self.record_response(&request.body, decided_by, &response).await?;
        self.mark_notifications_read(request.id.raw()).await?;

        let mut logged_response = response.clone();
        // Truncate large arguments, because every later claim includes this message.
        for outcome in logged_response.approvals.iter_mut().flatten() {
            if outcome.arguments.as_text().len() > limits::MAX_TEXT_BYTES {
                let prefix = text::truncate_chars(outcome.arguments.as_text(), MAX_RECORDED_CHARS);
                outcome.arguments = serde_json::Value::from(prefix).into();
            }
        }
        let data = json::to_value(logged_response)?;
        let resumed = self
            .update_assignment(request.assignment_id, |row| {
                row.status = AssignmentStatus::Available;
                row.reason = if request.is_question { WakeReason::Answer } else { WakeReason::Approval };
                row.resume = Some(response);
            })
            .await?;
        self.append_message(
            &MessageAuthor::from_assignment(&resumed, decided_by),
            MessageKind::Reply,
            &response_text,
            data,
        )
        .await?;
        Ok(())
    }

    /// Copies the oldest open question and the oldest open approval to the task row, and updates `status_reason`.
    pub(super) async fn refresh_pending_requests(&mut self) -> Result<()> {
        let task = &mut self.task;
        if !task.status.is_terminal() && task.status_reason == get_wait_reason(&task.question, &task.approval) {
            task.status_reason = None;
        }
        task.question = None;
        task.approval = None;
        for request in requests::list_open(self.tx.conn(), task.id).await?.into_iter().rev() {
            match request {
                RequestBody::Question(question) => task.question = Some(question),
                RequestBody::Approval { pending, .. } => task.approval = Some(pending),
            }
        }
        task.status_reason = get_wait_reason(&task.question, &task.approval).or(task.status_reason.take());
        Ok(())
    }
}

/// Returns the text of the first question, or else the approval's description.
fn get_wait_reason(question: &Option<PendingQuestion>, approval: &Option<PendingApproval>) -> Option<String> {
    let question = question.as_ref().and_then(|pending| pending.questions.first()).map(|first| &first.text);
    question.or(approval.as_ref().map(|approval| &approval.description)).cloned()
}
