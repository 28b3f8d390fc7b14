//! Broadcasts change events to every server on a PostgreSQL database, including the sender, by `LISTEN` and `NOTIFY`.

use std::time::Duration;

use anyhow::{Context, ensure};
use sqlx::{
    AnyPool, Executor,
    postgres::{PgListener, PgNotification, PgPoolOptions},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{change_event::PublishFn, sql};
use crate::{
    model::Result,
    server::{
        OrInternal,
        store::{ChangeEvent, Conn},
    },
};

const CHANNEL: &str = "taskwatch";
/// PostgreSQL rejects a payload of 8,000 bytes or more.
const MAX_PAYLOAD_BYTES: usize = 7999;
const LISTENER_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT_DELAY: Duration = Duration::from_millis(250);
const MAX_QUEUED_EVENTS: usize = 10_000;

/// A pending call of `sync_change_events`. Dropping it releases the caller.
type Waiter = oneshot::Sender<()>;

/// A handle to the listener and publisher tasks, which end when it is dropped.
pub struct PgNotifier {
    waiter_sender: mpsc::UnboundedSender<Waiter>,
    event_sender: mpsc::Sender<ChangeEvent>,
}

impl PgNotifier {
    /// Connects to `url`, verifies that notifications arrive, and spawns the tasks. `publish` receives every event.
    pub async fn start(url: &str, pool: &AnyPool, publish: PublishFn) -> anyhow::Result<Self> {
        let mut listener = connect_listener(url).await?;
        send_events(&mut *pool.acquire().await?, &[ChangeEvent::DeliveryQueued]).await?;
        flush_notifications(&mut listener).await?;
        ensure!(
            listener.next_buffered().is_some(),
            "LISTEN received no notification: connect to PostgreSQL directly, or through a pooler in session mode"
        );
        let (waiter_sender, waiter_receiver) = mpsc::unbounded_channel();
        let (event_sender, event_receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        tokio::spawn(run_listener(url.into(), listener, waiter_receiver, publish));
        tokio::spawn(run_publisher(pool.clone(), event_receiver));
        Ok(Self { waiter_sender, event_sender })
    }

    /// Returns once the events of all earlier commits are published, or else `ListenerDisconnected` is.
    pub async fn sync_change_events(&self) {
        let (waiter, released) = oneshot::channel();
        let _listener_stopped = self.waiter_sender.send(waiter);
        let _always_dropped = released.await;
    }

    /// Queues `event` to be sent outside any transaction. It may be lost.
    pub fn publish(&self, event: ChangeEvent) {
        let _dropped_when_full = self.event_sender.try_send(event);
    }
}

/// Sends `events` by `NOTIFY`. In a transaction, they are delivered if and only if it commits.
pub async fn send_events(conn: &mut Conn, events: &[ChangeEvent]) -> Result<()> {
    let mut payloads: Vec<String> = Vec::new();
    for event in events {
        let line = serde_json::to_string(event).or_internal()? + "\n";
        match payloads.last_mut().filter(|payload| payload.len() + line.len() <= MAX_PAYLOAD_BYTES) {
            Some(payload) => *payload += &line,
            None => payloads.push(line),
        }
    }
    for payload in payloads {
        sql!("SELECT 1 FROM pg_notify($1, $2)", CHANNEL, payload).execute(conn).await?;
    }
    Ok(())
}

/// Sends queued events in batches until the channel closes.
async fn run_publisher(pool: AnyPool, mut event_receiver: mpsc::Receiver<ChangeEvent>) {
    let mut events = Vec::new();
    while event_receiver.recv_many(&mut events, MAX_QUEUED_EVENTS).await > 0 {
        let _logged = async { send_events(&mut *pool.acquire().await?, &events).await }.await;
        events.clear();
    }
}

async fn connect_listener(url: &str) -> anyhow::Result<PgListener> {
    let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None).connect_lazy(url)?;
    let connect = async {
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        listener.listen(CHANNEL).await?;
        Ok::<_, sqlx::Error>(listener)
    };
    Ok(timeout(LISTENER_TIMEOUT, connect).await.context("connecting the LISTEN session timed out")??)
}

/// Buffers the notifications of all earlier commits in `listener`, by running an empty query.
///
/// PostgreSQL signals listeners before it acknowledges a commit, and sends pending notifications before a query ends.
async fn flush_notifications(listener: &mut PgListener) -> anyhow::Result<()> {
    timeout(LISTENER_TIMEOUT, listener.execute("SELECT")).await.context("the LISTEN session timed out")??;
    Ok(())
}

/// Publishes received events, and reconnects after an error, until the notifier is dropped.
async fn run_listener(
    url: String,
    mut listener: PgListener,
    mut waiter_receiver: mpsc::UnboundedReceiver<Waiter>,
    publish: PublishFn,
) {
    let mut pending_waiters = Vec::new();
    while let Err(error) =
        forward_notifications(&mut listener, &mut waiter_receiver, &mut pending_waiters, &publish).await
    {
        tracing::warn!(%error, "the LISTEN connection failed; caches are bypassed until it reconnects");
        publish(&[ChangeEvent::ListenerDisconnected]);
        pending_waiters.clear();
        let reconnect = async {
            loop {
                match connect_listener(&url).await {
                    Ok(listener) => break listener,
                    Err(_) => sleep(RECONNECT_DELAY).await,
                }
            }
        };
        listener = tokio::select! {
            listener = reconnect => listener,
            () = async { while waiter_receiver.recv().await.is_some() {} } => return,
        };
        publish(&[ChangeEvent::InvalidateAll]);
    }
}

/// Publishes notifications and releases waiters until the connection fails or the notifier is dropped.
///
/// Concurrent waiters share one round trip. After an error they stay in `pending_waiters`, so that the caller can
/// publish `ListenerDisconnected` before it releases them.
async fn forward_notifications(
    listener: &mut PgListener,
    waiter_receiver: &mut mpsc::UnboundedReceiver<Waiter>,
    pending_waiters: &mut Vec<Waiter>,
    publish: &PublishFn,
) -> anyhow::Result<()> {
    let publish_notification = |notification: PgNotification| {
        let parse_event = |line| serde_json::from_str(line).unwrap_or(ChangeEvent::InvalidateAll);
        publish(&notification.payload().lines().map(parse_event).collect::<Vec<_>>());
    };
    loop {
        tokio::select! {
            notification = listener.try_recv() => {
                publish_notification(notification?.context("the LISTEN connection closed")?);
                continue;
            }
            count = waiter_receiver.recv_many(pending_waiters, usize::MAX) => if count == 0 { return Ok(()) },
            // Ping an idle connection, which can fail without being closed.
            () = sleep(LISTENER_TIMEOUT) => {}
        }
        flush_notifications(listener).await?;
        std::iter::from_fn(|| listener.next_buffered()).for_each(publish_notification);
        pending_waiters.clear();
    }
}
