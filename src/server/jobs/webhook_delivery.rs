//! Sends webhook deliveries with Standard Webhooks signatures. Each target has its own task, so none delays another.

use std::{collections::HashMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::try_join_all;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{StatusCode, header::CONTENT_TYPE};
use tokio::task::{AbortHandle, JoinSet};
use url::Url;

use crate::{
    model::{Result, WebhookFormat},
    server::{
        Board, OrInternal,
        board::SECRET_PREFIX,
        retry_after::parse_retry_after,
        store::webhooks::{DeliveryRow, WebhookRow},
    },
    transport::{self, HttpClients},
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a delivery is reserved for this server. It must exceed [`REQUEST_TIMEOUT`].
const DELIVERY_LEASE: Duration = Duration::from_secs(20);
const MAX_CONCURRENT_DELIVERIES: u32 = 8;
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Spawns one sender task for each webhook that has due deliveries.
pub async fn run(board: &Board) {
    let mut delivery_events = board.subscribe_to_deliveries();
    let http_clients = HttpClients::default();
    let mut senders = JoinSet::<Result<()>>::new();
    let mut active_senders = HashMap::<_, AbortHandle>::new();
    loop {
        tokio::select! {
            _ = delivery_events.changed() => {}
            () = tokio::time::sleep(POLL_INTERVAL) => {}
            // A client error means that the delivery was deleted while in flight.
            Some(result) = senders.join_next() => if let Ok(Err(error)) = result && !error.is_client_error() {
                tracing::warn!(%error, "sending webhooks failed and will be retried");
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        active_senders.retain(|_, sender| !sender.is_finished());
        // The store logs any error, and the next poll retries.
        for webhook in board.list_due_webhooks().await.unwrap_or_default() {
            active_senders
                .entry(webhook.id)
                .or_insert_with(|| senders.spawn(send_due_deliveries(board.clone(), http_clients.clone(), webhook)));
        }
    }
}

/// A webhook with its secrets decrypted.
struct DeliveryTarget {
    url: Url,
    signing_key: Vec<u8>,
    /// ntfy takes JSON at its root, with the topic in the body.
    ntfy_topic: Option<String>,
    http: reqwest::Client,
}

impl DeliveryTarget {
    /// Returns `None` if the secrets were encrypted under another key.
    fn decrypt(board: &Board, http_clients: &HttpClients, webhook: &WebhookRow) -> Result<Option<Self>> {
        let Some((url, secret)) = board.cipher().decrypt(&webhook.url).zip(board.cipher().decrypt(&webhook.secret))
        else {
            return Ok(None);
        };
        let http = http_clients.get(&url)?;
        let signing_key = BASE64_STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX)).or_internal()?;
        let mut url = Url::parse(&url).or_internal()?;
        let mut ntfy_topic = None;
        if webhook.format == WebhookFormat::Ntfy {
            let path = url.path().to_string();
            let (root, topic) = path.rsplit_once('/').unwrap_or_default();
            url.set_path(root);
            ntfy_topic = Some(topic.into());
        }
        Ok(Some(Self { url, signing_key, ntfy_topic, http }))
    }

    fn build_request(&self, delivery: &DeliveryRow) -> Result<reqwest::RequestBuilder> {
        let mut body = delivery.body.clone();
        if let Some(topic) = &self.ntfy_topic {
            let mut message: serde_json::Value = serde_json::from_str(&body).or_internal()?;
            message["topic"] = topic.as_str().into();
            body = message.to_string();
        }
        let id = format!("msg_{}", delivery.id);
        let timestamp = jiff::Timestamp::now().as_second();
        let hmac = Hmac::<sha2::Sha256>::new_from_slice(&self.signing_key).or_internal()?;
        let signature = hmac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes();
        let request =
            self.http.post(self.url.clone()).timeout(REQUEST_TIMEOUT).header(CONTENT_TYPE, "application/json");
        Ok(request
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
            .body(body))
    }
}

/// Sends `webhook`'s due deliveries in batches. A 410 response disables the webhook.
#[tracing::instrument(level = "error", name = "webhook", skip_all, fields(webhook_id = %webhook.id))]
async fn send_due_deliveries(board: Board, http_clients: HttpClients, webhook: WebhookRow) -> Result<()> {
    let target = DeliveryTarget::decrypt(&board, &http_clients, &webhook)?;
    while let deliveries @ [_, ..] =
        &*board.lease_deliveries(webhook.id, MAX_CONCURRENT_DELIVERIES, DELIVERY_LEASE).await?
    {
        let statuses =
            try_join_all(deliveries.iter().map(|delivery| send_delivery(&board, target.as_ref(), delivery))).await?;
        if statuses.contains(&Some(StatusCode::GONE)) {
            board.disable_webhook(webhook.id).await?;
        }
    }
    Ok(())
}

/// Sends `delivery` and records the outcome. Returns the response's status, if there was one.
async fn send_delivery(
    board: &Board,
    target: Option<&DeliveryTarget>,
    delivery: &DeliveryRow,
) -> Result<Option<StatusCode>> {
    let Some(target) = target else {
        let failure = "Its URL was lost in a restore; add the webhook again".into();
        board.record_delivery_attempt(delivery, Err(failure), Duration::ZERO).await?;
        return Ok(None);
    };
    let response = target.build_request(delivery)?.send().await;
    let status = response.as_ref().ok().map(reqwest::Response::status);
    let retry_after = response.as_ref().ok().and_then(|response| parse_retry_after(response.headers()));
    let outcome = match response.map(|response| response.status()) {
        Ok(status) if status.is_success() => Ok(status.to_string()),
        Ok(status) if status.is_redirection() => Err(format!("{status}; redirects are not followed")),
        Ok(status) => Err(status.to_string()),
        Err(error) if error.is_timeout() => Err(format!("No answer within {} s", REQUEST_TIMEOUT.as_secs())),
        Err(error) => Err(transport::format_root_cause(&error.without_url())),
    };
    board.record_delivery_attempt(delivery, outcome, retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)).await?;
    Ok(status)
}
