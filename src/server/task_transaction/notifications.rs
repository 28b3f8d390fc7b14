//! Sends notifications when a task starts waiting for a person and when it ends.

use super::{TaskListState, TaskTransaction};
use crate::{
    model::{CallToAction, NumericId, RequestId, Result, Severity, TaskStatus, format_task_key, text},
    server::{
        store::{
            ChangeEvent, members,
            notifications::{self, NotificationRow},
            requests::RequestBody,
        },
        text::markdown,
    },
};

const MAX_EXCERPT_CHARS: usize = 300;
const MAX_SHORT_TITLE_CHARS: usize = 80;

impl TaskTransaction<'_> {
    /// Notifies the project's members according to their preferences, and returns the number of recipients.
    ///
    /// `wait_id` identifies the wait, so that `mark_notifications_read` can find the notifications when it is over.
    pub async fn notify_members(
        &mut self,
        title: String,
        body: &str,
        severity: Severity,
        wait_id: Option<i64>,
    ) -> Result<usize> {
        let task = &self.task;
        let mut recipients =
            members::list_recipients(self.tx.conn(), task.project_id, task.created_by_actor_id).await?;
        // The actor who canceled the task is not notified.
        recipients.retain(|actor| Some(*actor) != self.actor_id || task.status != TaskStatus::Cancelled);
        recipients.retain(|actor| task.chat_thread_id().is_none() || Some(*actor) == task.created_by_actor_id);
        let name = task.chat_thread_id().map_or_else(|| format_task_key(task.number), |_| "the chat".into());
        let open_action = CallToAction { label: format!("Open {name}"), payload: task.page_url() };
        let notification = NotificationRow::new(title, body.into(), severity, vec![open_action]);
        let notification =
            NotificationRow { project_id: Some(task.project_id), task_id: Some(task.id), wait_id, ..notification };
        Ok(notification.send(self.tx, recipients).await?.len())
    }

    /// Notifies members with `heading`, the task's title and an excerpt of `body`.
    pub(super) async fn send_task_notification(
        &mut self,
        heading: &str,
        body: &str,
        severity: Severity,
        wait_id: i64,
    ) -> Result<()> {
        let title = format!("{heading}: {}", text::truncate_chars(&self.task.title, MAX_SHORT_TITLE_CHARS));
        let excerpt = text::join_lines(&text::truncate_chars(body, MAX_EXCERPT_CHARS));
        self.notify_members(title, &excerpt, severity, Some(wait_id)).await?;
        Ok(())
    }

    /// Sends the notifications and webhooks for a new input request, or a reminder of it.
    pub(super) async fn notify_about_request(
        &mut self,
        id: RequestId,
        request: &RequestBody,
        is_reminder: bool,
    ) -> Result<()> {
        let (heading, body) = match request {
            RequestBody::Question(pending) => {
                ("Question", &pending.questions.iter().map(|question| &*question.text).collect::<Vec<_>>().join("\n"))
            }
            RequestBody::Approval { pending, .. } => ("Approval needed", &pending.description),
        };
        let heading = if is_reminder { "Still waiting" } else { heading };
        // A reminder replaces the earlier unread notification.
        if is_reminder {
            self.mark_notifications_read(id.raw()).await?;
        }
        self.enqueue_request_webhooks(id, request, heading, body, is_reminder).await?;
        self.send_task_notification(heading, body, Severity::Warning, id.raw()).await
    }

    /// Notifies members if the task has become idle in a new status, and marks the previous notification as read.
    pub(super) async fn notify_about_status(&mut self, state: &TaskListState) -> Result<()> {
        let wait_id = self.task.id.raw();
        let has_changed = state.idle_status != self.initial_state.idle_status;
        if self.initial_state.idle_status.is_some() && (has_changed || self.task.archived_at.is_some()) {
            self.mark_notifications_read(wait_id).await?;
        }
        let Some(status) = state.idle_status.as_ref().filter(|_| has_changed && !self.suppresses_notifications) else {
            return Ok(());
        };
        let reason = self.task.status_reason.clone().unwrap_or_default();
        let (heading, severity, body) = match status {
            TaskStatus::Completed => ("Completed", Severity::Success, markdown::to_plain_text(&reason)),
            TaskStatus::NeedsClarification => ("Needs clarification", Severity::Warning, reason),
            TaskStatus::Blocked => ("Blocked", Severity::Error, reason),
            TaskStatus::Rejected => ("Rejected", Severity::Error, reason),
            TaskStatus::Failed => ("Failed", Severity::Error, reason),
            _ => ("Cancelled", Severity::Info, reason),
        };
        self.send_task_notification(heading, &body, severity, wait_id).await
    }

    /// Marks the notifications for `wait_id` as read, because that wait is over.
    pub(super) async fn mark_notifications_read(&mut self, wait_id: i64) -> Result<()> {
        for actor in notifications::mark_read_by_wait_id(self.tx.conn(), self.task.id, wait_id).await? {
            self.tx.publish_on_commit(ChangeEvent::NotificationsChanged(actor));
        }
        Ok(())
    }
}
