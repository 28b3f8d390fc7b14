//! Webhook targets, which only administrators manage, and the queue of their deliveries.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::sync::watch;
use url::Url;

use crate::{
    model::{
        Delivery, DeliveryId, Done, Error, NewWebhook, Page, Pagination, Result, Validator, Version, Webhook,
        WebhookEvent, WebhookFormat, WebhookId,
    },
    server::{
        OrInternal,
        board::{Board, Caller, agents::providers::validate_http_url, begin},
        cache::change_notifier::ChangeKey,
        store::{
            ChangeEvent, Record, UnixMillis, new_id, projects,
            webhooks::{self, DeliveryRow, WebhookRow},
        },
    },
};

/// Precedes the Base64 key in a webhook's signing secret.
pub const SECRET_PREFIX: &str = "whsec_";
const MAX_WEBHOOKS: usize = 100;
const MAX_NTFY_TOPIC_CHARS: usize = 64;
/// The minimum topic length on ntfy.sh without an access token in the query, where the topic is the only secret.
const MIN_PUBLIC_TOPIC_CHARS: usize = 16;
/// The delay after each failed attempt. The total is nearly three days.
const RETRY_DELAY_SECONDS: [u64; 10] = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 86_400, 86_400];

/// Removes trailing slashes from `url`, and adds an error to `validator` unless it ends in an acceptable ntfy topic.
fn validate_ntfy_url(validator: &mut Validator, url: &mut Url) {
    let path = url.path().trim_end_matches('/').to_string();
    let topic = path.rsplit('/').next().unwrap_or_default();
    let is_valid = (1..=MAX_NTFY_TOPIC_CHARS).contains(&topic.len())
        && topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    validator.require(is_valid, "url", "must end in the topic: up to 64 letters, digits, `-` and `_`");
    let is_public = url.host_str() == Some("ntfy.sh") && url.query().is_none();
    validator.require(
        !is_valid || !is_public || topic.len() >= MIN_PUBLIC_TOPIC_CHARS,
        "url",
        &format!(
            "needs a topic of at least {MIN_PUBLIC_TOPIC_CHARS} characters, because anyone who guesses it can read it"
        ),
    );
    url.set_path(&path);
}

impl Board {
    /// Creates a webhook with a new signing secret. A replayed response omits the secret.
    pub async fn create_webhook(&self, caller: &Caller, new: NewWebhook) -> Result<Webhook> {
        caller.require_admin()?;
        let mut validator = Validator::default();
        let format = new.format.unwrap_or(WebhookFormat::Json);
        let mut url = validate_http_url(&mut validator, "url", &new.url);
        if let Some(url) = url.as_mut().filter(|_| format == WebhookFormat::Ntfy) {
            validate_ntfy_url(&mut validator, url);
        }
        let events = WebhookEvent::ALL
            .into_iter()
            .filter(|event| new.events.as_ref().is_none_or(|requested| requested.contains(event)));
        let events: Vec<_> = events.collect();
        validator.require(!events.is_empty(), "events", "needs at least one");

        let mut command = begin!(self, caller, "create_webhook", new);
        let webhook_count = webhooks::list_page(command.conn(), Pagination::first(1)).await?.total as usize;
        validator.validate_max("The board", webhook_count + 1, MAX_WEBHOOKS, "webhooks");
        let url = validator.into_result(url.map(String::from).unwrap_or_default())?;
        if let Some(project) = new.project_id {
            projects::get(command.conn(), project).await?;
        }
        let mut key = [0; 32];
        getrandom::fill(&mut key).or_internal()?;
        let secret = format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key));
        let webhook = WebhookRow {
            id: new_id(),
            project_id: new.project_id,
            url: self.cipher().encrypt(&url)?,
            format,
            events,
            secret: self.cipher().encrypt(&secret)?,
            created_at: UnixMillis::now(),
            disabled_at: None,
        };
        webhook.insert(command.conn()).await?;
        Ok(Webhook { secret: Some(secret), ..command.commit(webhook.into_response(self.cipher())).await? })
    }

    pub async fn list_webhooks(&self, caller: &Caller, pagination: Pagination) -> Result<Page<Webhook>> {
        caller.require_admin()?;
        Ok(webhooks::list_page(&mut *self.database().read().await?, pagination)
            .await?
            .map(|webhook| webhook.into_response(self.cipher())))
    }

    pub async fn delete_webhook(&self, caller: &Caller, id: WebhookId) -> Result<Done> {
        caller.require_admin()?;
        let mut command = begin!(self, caller, "delete_webhook", id);
        if !webhooks::delete(command.conn(), id).await? {
            return Err(Error::not_found("webhook"));
        }
        command.commit(Done {}).await
    }

    pub async fn list_deliveries(
        &self,
        caller: &Caller,
        id: WebhookId,
        pagination: Pagination,
    ) -> Result<Page<Delivery>> {
        caller.require_admin()?;
        let mut conn = self.database().read().await?;
        webhooks::get(&mut conn, id).await?;
        Ok(webhooks::list_deliveries(&mut conn, id, pagination).await?.map(Into::into))
    }

    /// Queues a delivery again under the same id, so that a receiver can detect the duplicate, and enables its webhook.
    pub async fn resend_delivery(&self, caller: &Caller, webhook: WebhookId, id: DeliveryId) -> Result<Delivery> {
        caller.require_admin()?;
        let mut command = begin!(self, caller, "resend", webhook, id);
        let delivery = DeliveryRow {
            due_at: Some(UnixMillis::now()),
            delivered_at: None,
            ..webhooks::lock_delivery(command.conn(), webhook, id).await?
        };
        delivery.update(command.conn()).await?;
        webhooks::enable(command.conn(), webhook).await?;
        command.tx.publish_on_commit(ChangeEvent::DeliveryQueued);
        command.commit(delivery.into()).await
    }

    /// Returns a receiver that changes when a delivery is queued.
    pub(in crate::server) fn subscribe_to_deliveries(&self) -> watch::Receiver<Version> {
        self.caches().notifier.subscribe(ChangeKey::Delivery)
    }

    /// Lists the webhooks that have a delivery due.
    pub(in crate::server) async fn list_due_webhooks(&self) -> Result<Vec<WebhookRow>> {
        webhooks::list_with_due_deliveries(&mut *self.database().read().await?).await
    }

    /// Returns up to `max_count` due deliveries and postpones them by `lease`, so that they are retried after a crash.
    pub(in crate::server) async fn lease_deliveries(
        &self,
        webhook: WebhookId,
        max_count: u32,
        lease: Duration,
    ) -> Result<Vec<DeliveryRow>> {
        let mut tx = self.database().write().await?;
        let mut due = webhooks::lock_due_deliveries(tx.conn(), webhook, max_count).await?;
        for delivery in &mut due {
            delivery.due_at = Some(UnixMillis::now() + lease);
            delivery.update(tx.conn()).await?;
        }
        tx.commit().await?;
        Ok(due)
    }

    pub(in crate::server) async fn disable_webhook(&self, id: WebhookId) -> Result<()> {
        let mut tx = self.database().write().await?;
        webhooks::disable(tx.conn(), id).await?;
        tx.commit().await
    }

    /// Stores the `outcome` of sending `sent`. A failure schedules the next retry, if any, no sooner than
    /// `retry_after`.
    pub(in crate::server) async fn record_delivery_attempt(
        &self,
        sent: &DeliveryRow,
        outcome: Result<String, String>,
        retry_after: Duration,
    ) -> Result<()> {
        let mut tx = self.database().write().await?;
        let mut delivery = webhooks::lock_delivery(tx.conn(), sent.webhook_id, sent.id).await?;
        let delay = RETRY_DELAY_SECONDS
            .get(delivery.attempts as usize)
            .map(|seconds| Duration::from_secs(*seconds).max(retry_after));
        delivery.attempts += 1;
        delivery.delivered_at = delivery.delivered_at.or(outcome.is_ok().then(UnixMillis::now));
        delivery.due_at = delay.filter(|_| delivery.delivered_at.is_none()).map(|delay| UnixMillis::now() + delay);
        delivery.result = Some(outcome.unwrap_or_else(|failure| failure));
        delivery.update(tx.conn()).await?;
        tx.commit().await
    }
}
