//! A mock HTTP server, and helpers that wait with a timeout.

use std::{net::SocketAddr, time::Duration};

use axum::{
    Json, Router,
    extract::{ConnectInfo, DefaultBodyLimit},
    http::request::Parts,
    response::Response,
};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::*;

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A loopback HTTP server that queues each JSON `POST` request for the test to respond to.
pub struct MockServer {
    pub origin: String,
    requests: Mutex<mpsc::UnboundedReceiver<MockRequest>>,
}

/// A received request. Dropping `responder` sends an empty 200 response.
pub struct MockRequest {
    pub head: Parts,
    pub body: Value,
    /// Identifies the connection.
    pub peer_address: SocketAddr,
    pub responder: oneshot::Sender<Response>,
}

impl MockServer {
    /// Starts the server. If `auto_respond` returns a response for a body, that request is not queued.
    pub async fn start(auto_respond: fn(&Value) -> Option<Response>) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let handler = move |ConnectInfo(peer_address): ConnectInfo<SocketAddr>,
                            head: Parts,
                            Json(body): Json<Value>| async move {
            if let Some(response) = auto_respond(&body) {
                return response;
            }
            let (responder, response) = oneshot::channel();
            let _ignored_after_test_end = sender.send(MockRequest { head, body, peer_address, responder });
            response.await.unwrap_or_default()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(axum::routing::post(handler)).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());
        Self { origin, requests: Mutex::new(requests) }
    }

    /// Waits for the next queued request.
    pub async fn next_request(&self) -> MockRequest {
        with_timeout(self.requests.lock().await.recv()).await.unwrap()
    }

    /// Returns `true` if no request is queued.
    pub async fn has_no_requests(&self) -> bool {
        self.requests.lock().await.is_empty()
    }
}

/// Awaits `future`, and panics after `WAIT_TIMEOUT`.
pub async fn with_timeout<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(WAIT_TIMEOUT, future).await.expect("the future should complete within WAIT_TIMEOUT")
}

/// Calls `poll` every 10 ms until it returns `Some`, and panics after `WAIT_TIMEOUT`.
pub async fn wait_until<T>(poll: impl AsyncFn() -> Option<T>) -> T {
    with_timeout(async {
        loop {
            match poll().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}
