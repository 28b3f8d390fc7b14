//! Lets a client that is still sending its body read an early response.

use std::{sync::Arc, task::Poll, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::header,
    middleware::Next,
    response::Response,
};
use futures::StreamExt;
use parking_lot::Mutex;

/// How long the rest of a rejected body is read and discarded before the connection closes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads and discards whatever the handler leaves of the request's body.
///
/// Closing a socket with unread data resets it, and a client such as Node's `fetch` then reports EPIPE, not the 413.
pub async fn drain_unread_body(request: Request, next: Next) -> Response {
    // A client that waits for `100 Continue` sends nothing if the body is never polled.
    if request.body().is_end_stream() || request.headers().contains_key(header::EXPECT) {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let unread = Arc::new(Mutex::new(Some(body.into_data_stream())));
    let shared = unread.clone();
    let chunks = futures::stream::poll_fn(move |context| {
        let mut stream = shared.lock();
        let chunk = stream.as_mut().map_or(Poll::Ready(None), |stream| stream.poll_next_unpin(context));
        if matches!(chunk, Poll::Ready(None | Some(Err(_)))) {
            *stream = None;
        }
        chunk
    });
    let response = next.run(Request::from_parts(head, Body::from_stream(chunks))).await;
    if let Some(mut stream) = unread.lock().take() {
        tokio::spawn(tokio::time::timeout(
            DRAIN_TIMEOUT,
            async move { while let Some(Ok(_)) = stream.next().await {} },
        ));
    }
    response
}
