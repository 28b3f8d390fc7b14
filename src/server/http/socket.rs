//! The WebSocket that pushes updates to a browser tab.

use axum::{
    extract::{
        FromRequestParts, Request, State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::request::Parts,
    response::Response,
};
use futures::{StreamExt, stream::SelectAll};
use tokio::time::{Instant, interval, timeout};

use super::identity::{authenticate_request, get_bearer_key, require_own_origin};
use crate::{
    model::{Error, ErrorCode, HEARTBEAT_INTERVAL, MAX_TOPICS, PushMessage, Result, SOCKET_PROTOCOL, Topic},
    server::{Board, board::Caller},
};

/// Small, because the default of 128 KiB would be most of an idle socket's memory.
const READ_BUFFER_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 32 * 1024;
const MAX_MISSED_HEARTBEATS: u32 = 6;

/// Authenticates `request` and upgrades it to a WebSocket.
pub async fn upgrade_connection(State(board): State<Board>, request: Request) -> Result<Response> {
    let (mut head, _) = request.into_parts();
    if !board.config().push {
        return Err(ErrorCode::UnsupportedRoute.with_message("This server runs with --no-push."));
    }
    if get_bearer_key(&head)?.is_none() {
        require_own_origin(&board, &head)?;
    }
    let caller = authenticate_request(&board, &head).await?;
    let permit = board.listeners().try_acquire()?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &()).await;
    let upgrade = upgrade.map_err(|_| Error::invalid("The request", "must be a WebSocket upgrade"))?;
    let upgrade = upgrade
        .protocols([SOCKET_PROTOCOL])
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0)
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        serve_connection(socket, &board, &caller, &head).await;
        drop(permit);
    }))
}

/// Pushes updates for the topics that the client last sent, and authenticates again at each heartbeat.
///
/// Any error closes the connection. The client then reconnects and resynchronizes.
async fn serve_connection(mut socket: WebSocket, board: &Board, caller: &Caller, request: &Parts) -> Option<()> {
    let mut subscriptions = SelectAll::new();
    let mut heartbeat = interval(HEARTBEAT_INTERVAL);
    let mut last_received_at = Instant::now();
    loop {
        let message = tokio::select! {
            received = socket.recv() => {
                last_received_at = Instant::now();
                if let Message::Text(text) = received?.ok()? {
                    let topics: Vec<Topic> = serde_json::from_str(&text).ok().filter(|topics: &Vec<_>| topics.len() <= MAX_TOPICS)?;
                    subscriptions = topics.into_iter().map(|topic| board.subscribe(caller, topic).boxed()).collect();
                }
                continue;
            }
            Some(message) = subscriptions.next() => message.ok()?,
            _ = heartbeat.tick() => {
                Box::pin(authenticate_request(board, request)).await.ok().filter(|_| last_received_at.elapsed() < HEARTBEAT_INTERVAL * MAX_MISSED_HEARTBEATS)?;
                // The browser answers a ping by itself but hides it from the page, which needs a heartbeat of its own.
                timeout(HEARTBEAT_INTERVAL, socket.send(Message::Ping(Default::default()))).await.ok()?.ok()?;
                PushMessage::Heartbeat
            }
            () = board.closed() => return None,
        };
        timeout(HEARTBEAT_INTERVAL, socket.send(Message::text(serde_json::to_string(&message).ok()?)))
            .await
            .ok()?
            .ok()?;
    }
}
