//! Enqueues webhook deliveries in the transaction that causes the event.

use html_escape::encode_text;
use serde_json::{Value, json};

use super::TaskTransaction;
use crate::{
    model::{
        Deliverable, RequestId, Result, TaskStatus, Timestamp, WebhookEvent, WebhookFormat, format_task_key, text,
    },
    server::{
        store::{
            ChangeEvent, Record, UnixMillis, new_id,
            requests::RequestBody,
            webhooks::{self, DeliveryRow, WebhookRow},
        },
        text::markdown,
    },
};

/// Keeps a message within ntfy's 4,096 bytes and Slack's 3,000 characters, in any script and after escaping.
const MAX_EXCERPT_CHARS: usize = 400;

/// An event's content, before it is formatted for a particular webhook.
struct WebhookPayload {
    event: WebhookEvent,
    /// `None` for an event that is sent only to JSON webhooks, not to ntfy or Slack.
    heading: Option<String>,
    excerpt: String,
    /// The input request that the link points to.
    request_id: Option<RequestId>,
    data: Value,
}

impl TaskTransaction<'_> {
    pub(super) async fn enqueue_request_webhooks(
        &mut self,
        id: RequestId,
        request: &RequestBody,
        heading: &str,
        excerpt: &str,
        is_reminder: bool,
    ) -> Result<()> {
        let (event, data) = match request {
            RequestBody::Question(pending) => {
                (WebhookEvent::Question, json!({ "question": pending, "reminder": is_reminder }))
            }
            RequestBody::Approval { pending, .. } => {
                (WebhookEvent::Approval, json!({ "approval": pending, "reminder": is_reminder }))
            }
        };
        self.enqueue_webhooks(WebhookPayload {
            event,
            heading: Some(heading.into()),
            excerpt: excerpt.into(),
            request_id: Some(id),
            data,
        })
        .await
    }

    pub(super) async fn enqueue_deliverable_webhooks(&mut self, deliverable: &Deliverable) -> Result<()> {
        let excerpt = markdown::to_plain_text(&deliverable.result_summary);
        let data = json!({ "deliverable": deliverable });
        self.enqueue_webhooks(WebhookPayload {
            event: WebhookEvent::Deliverable,
            heading: Some("Completed".into()),
            excerpt,
            request_id: None,
            data,
        })
        .await
    }

    pub(super) async fn enqueue_status_webhooks(&mut self, previous: Option<TaskStatus>) -> Result<()> {
        let heading = match self.task.status {
            TaskStatus::NeedsClarification if self.open.is_empty() => Some("Needs clarification"),
            TaskStatus::Blocked => Some("Blocked"),
            TaskStatus::Rejected => Some("Rejected"),
            TaskStatus::Failed => Some("Failed"),
            _ => None,
        };
        let excerpt = self.task.status_reason.clone().unwrap_or_default();
        let data = json!({ "status": self.task.status, "previous_status": previous, "status_reason": self.task.status_reason });
        self.enqueue_webhooks(WebhookPayload {
            event: WebhookEvent::Status,
            heading: heading.map(Into::into),
            excerpt,
            request_id: None,
            data,
        })
        .await
    }

    /// Inserts a delivery for each of the project's webhooks that subscribes to `payload.event`.
    async fn enqueue_webhooks(&mut self, payload: WebhookPayload) -> Result<()> {
        // A chat sends webhooks only for input requests.
        if self.task.chat_thread_id().is_some() && payload.request_id.is_none() {
            return Ok(());
        }
        let project_webhooks = webhooks::list_enabled(self.tx.conn(), self.task.project_id).await?;
        let now = UnixMillis::now();
        let subject = format!("{} {}", self.get_label(), self.task.title);
        for webhook in project_webhooks.iter().filter(|webhook| webhook.events.contains(&payload.event)) {
            let Some(body) = self.build_webhook_body(webhook, &payload, now) else { continue };
            let delivery = DeliveryRow {
                id: new_id(),
                webhook_id: webhook.id,
                task_id: self.task.id,
                event: payload.event,
                attempts: 0,
                due_at: Some(now),
                delivered_at: None,
                created_at: now,
                subject: subject.clone(),
                result: None,
                body: body.to_string(),
            };
            delivery.insert(self.conn()).await?;
            self.tx.publish_on_commit(ChangeEvent::DeliveryQueued);
        }
        Ok(())
    }

    /// Returns the task's key, or `Chat`.
    fn get_label(&self) -> String {
        self.task.chat_thread_id().map_or(format_task_key(self.task.number), |_| "Chat".into())
    }

    /// Formats `payload` for `webhook`. Returns `None` if the webhook's format omits this event.
    fn build_webhook_body(&self, webhook: &WebhookRow, payload: &WebhookPayload, now: UnixMillis) -> Option<Value> {
        let task = &self.task;
        let key = self.get_label();
        let fragment = payload.request_id.map(|id| format!("#request-{id}")).unwrap_or_default();
        let url = format!("{}{}{fragment}", self.config.origin(), task.page_url());
        if webhook.format == WebhookFormat::Json {
            let mut data = payload.data.clone();
            match task.chat_thread_id() {
                Some(thread) => {
                    data["chat"] = json!({ "id": thread, "project_id": task.project_id, "title": task.title })
                }
                None => {
                    data["task"] =
                        json!({ "id": task.id, "project_id": task.project_id, "task_key": key, "title": task.title })
                }
            }
            data["url"] = url.into();
            return Some(json!({ "type": payload.event, "timestamp": Timestamp::from(now), "data": data }));
        }
        let heading = payload.heading.as_ref()?;
        let title = format!("{heading}: {}", text::truncate_chars(&task.title, 100));
        let excerpt = text::truncate_chars(&payload.excerpt, MAX_EXCERPT_CHARS);
        if webhook.format == WebhookFormat::Ntfy {
            // The topic is a secret, so it is added when the delivery is sent.
            return Some(json!({ "title": title, "message": excerpt, "click": url }));
        }
        // Slack parses mentions and links in angle brackets, and markup everywhere except in `plain_text`.
        let content = json!({ "type": "plain_text", "text": encode_text(format!("{title}\n{excerpt}").trim_end()), "emoji": false });
        let link = json!({ "type": "mrkdwn", "text": format!("<{url}|Open {key}>") });
        let blocks = [content, link].map(|text| json!({ "type": "section", "text": text }));
        Some(
            json!({ "text": encode_text(&title), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks }),
        )
    }
}
