//! Queries on `webhooks` and their `deliveries`.

use crate::{
    model::{
        Delivery, DeliveryId, Page, Pagination, ProjectId, Result, TaskId, Webhook, WebhookEvent, WebhookFormat,
        WebhookId,
    },
    server::store::{
        Conn, UnixMillis,
        cipher::{Cipher, Encrypted},
        record, sql,
    },
};

record! {
    pub struct WebhookRow in "webhooks" {
        id: WebhookId,
        project_id: Option<ProjectId>,
        url: Encrypted,
        format: WebhookFormat,
        events: Vec<WebhookEvent>,
        secret: Encrypted,
        created_at: UnixMillis,
        disabled_at: Option<UnixMillis>,
    }
}

record! {
    pub struct DeliveryRow in "deliveries" {
        id: DeliveryId,
        webhook_id: WebhookId,
        task_id: TaskId,
        event: WebhookEvent,
        attempts: u32,
        /// When the next attempt is due, or `None` if there is none. During an attempt, when its lease expires.
        due_at: Option<UnixMillis>,
        delivered_at: Option<UnixMillis>,
        created_at: UnixMillis,
        subject: String,
        result: Option<String>,
        body: String,
    }
}

impl WebhookRow {
    /// Converts the row to its API type, which shows only the URL's origin and last four characters.
    pub fn into_response(self, cipher: &Cipher) -> Webhook {
        let url = cipher.decrypt(&self.url).and_then(|url| url::Url::parse(&url).ok());
        Webhook {
            id: self.id,
            is_secret_lost: url.is_none(),
            url_suffix: url
                .as_ref()
                .map(|url| &url[url::Position::BeforePath..])
                .filter(|path| path.len() >= 16)
                .map(|path| path[path.len() - 4..].into()),
            target: url.map(|url| url.origin().ascii_serialization()).unwrap_or_default(),
            format: self.format,
            events: self.events,
            project_id: self.project_id,
            secret: None,
            disabled_at: self.disabled_at.map(Into::into),
            created_at: self.created_at.into(),
        }
    }
}

impl From<DeliveryRow> for Delivery {
    fn from(row: DeliveryRow) -> Self {
        Self {
            id: row.id,
            event: row.event,
            subject: row.subject,
            attempts: row.attempts,
            result: row.result,
            next_attempt_at: row.due_at.map(Into::into),
            delivered_at: row.delivered_at.map(Into::into),
            created_at: row.created_at.into(),
        }
    }
}

pub async fn get(conn: &mut Conn, id: WebhookId) -> Result<WebhookRow> {
    sql!(WebhookRow, "WHERE id = $1", id).fetch_one(conn, "webhook").await
}

pub async fn list_page(conn: &mut Conn, window: Pagination) -> Result<Page<WebhookRow>> {
    sql!(WebhookRow, "").fetch_page(conn, "id", window).await
}

/// Lists the enabled webhooks that cover `project`, including those for all projects.
pub async fn list_enabled(conn: &mut Conn, project: ProjectId) -> Result<Vec<WebhookRow>> {
    sql!(WebhookRow, "WHERE disabled_at IS NULL AND (project_id IS NULL OR project_id = $1)", project)
        .fetch_all(conn)
        .await
}

/// Stops queuing events for the webhook, and abandons its pending deliveries.
pub async fn disable(conn: &mut Conn, id: WebhookId) -> Result<()> {
    sql!("UPDATE webhooks SET disabled_at = $2 WHERE id = $1", id, UnixMillis::now()).execute(conn).await?;
    sql!("UPDATE deliveries SET due_at = NULL WHERE webhook_id = $1 AND due_at IS NOT NULL", id).execute(conn).await?;
    Ok(())
}

pub async fn enable(conn: &mut Conn, id: WebhookId) -> Result<()> {
    sql!("UPDATE webhooks SET disabled_at = NULL WHERE id = $1", id).execute(conn).await?;
    Ok(())
}

pub async fn delete(conn: &mut Conn, id: WebhookId) -> Result<bool> {
    Ok(sql!("DELETE FROM webhooks WHERE id = $1", id).execute(conn).await? == 1)
}

pub async fn list_with_due_deliveries(conn: &mut Conn) -> Result<Vec<WebhookRow>> {
    sql!(
        WebhookRow,
        "WHERE EXISTS (SELECT 1 FROM deliveries WHERE webhook_id = webhooks.id AND due_at <= $1)",
        UnixMillis::now()
    )
    .fetch_all(conn)
    .await
}

/// Locks and returns up to `limit` due deliveries of `webhook`, earliest first.
pub async fn lock_due_deliveries(conn: &mut Conn, webhook: WebhookId, limit: u32) -> Result<Vec<DeliveryRow>> {
    sql!(
        DeliveryRow,
        "WHERE webhook_id = $1 AND due_at <= $2 ORDER BY due_at, id LIMIT $3",
        webhook,
        UnixMillis::now(),
        limit
    )
    .for_update(conn)
    .fetch_all(conn)
    .await
}

pub async fn lock_delivery(conn: &mut Conn, webhook: WebhookId, id: DeliveryId) -> Result<DeliveryRow> {
    sql!(DeliveryRow, "WHERE webhook_id = $1 AND id = $2", webhook, id)
        .for_update(conn)
        .fetch_one(conn, "delivery")
        .await
}

/// Returns a page of the deliveries of `webhook`, newest first.
pub async fn list_deliveries(conn: &mut Conn, webhook: WebhookId, window: Pagination) -> Result<Page<DeliveryRow>> {
    sql!(DeliveryRow, "WHERE webhook_id = $1", webhook).fetch_page(conn, "id DESC", window).await
}
