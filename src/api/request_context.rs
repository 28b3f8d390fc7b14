//! The HTTP handler for server functions, and their access to the board, the caller and the session cookie.

use std::net::IpAddr;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header, request::Parts},
    response::Response,
};
use futures::TryStreamExt;
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use crate::{
    model::{Error, ErrorCode, Result, limits, number},
    server::{
        Board,
        board::{Caller, IssuedSession},
        http::{identity, read_body, read_limited, stream_body, unsupported_route_error},
    },
};

/// The body limit without authentication, which is enough for any sign-in or invite.
const MAX_ANONYMOUS_BODY_BYTES: usize = 16 * 1024;

/// Serves `/_taskwatch/*`. It enforces the body limit, and gives each error its own HTTP status.
pub async fn handle_server_function(State(board): State<Board>, request: Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let method = head.method.clone();
    let uri = head.uri.clone();
    // Leptos would answer a request that accepts HTML with a redirect.
    head.headers.remove(header::ACCEPT);
    let body = read_arguments(&board, &head, body).await?;
    number::require_exact_numbers(&body)?;
    let request = Request::from_parts(head, Body::from(body));
    let response = leptos_axum::handle_server_fns_with_context(move || provide_context(board.clone()), request).await;
    let response = axum::response::IntoResponse::into_response(response);
    if response.status() == StatusCode::OK {
        return Ok(response);
    }
    let error = serde_json::from_slice::<Error>(&read_body(response.into_body()).await?);
    Err(error.unwrap_or_else(|_| unsupported_route_error(&method, &uri)))
}

/// Buffers a server function's `body`. Reading beyond [`MAX_ANONYMOUS_BODY_BYTES`] requires authentication.
async fn read_arguments(board: &Board, head: &Parts, body: Body) -> Result<Vec<u8>> {
    let mut received_bytes = 0;
    let chunks = stream_body(body).and_then(|chunk| {
        let was_within_limit = received_bytes <= MAX_ANONYMOUS_BODY_BYTES;
        received_bytes += chunk.len();
        let needs_caller = was_within_limit && received_bytes > MAX_ANONYMOUS_BODY_BYTES;
        async move {
            if needs_caller {
                identity::authenticate_request(board, head).await?;
            }
            Ok(chunk)
        }
    });
    read_limited(chunks, &mut { limits::MAX_JSON_BYTES }).await
}

fn require_context<T: Clone + 'static>() -> Result<T> {
    use_context()
        .ok_or_else(|| ErrorCode::Internal.with_message("Taskwatch's server functions need its Board in context."))
}

/// Returns the board from the request's context, without authenticating the caller.
pub fn require_board() -> Result<Board> {
    require_context()
}

/// Returns the board and the request's caller, after checking its credentials and `Origin` header.
pub async fn authenticate() -> Result<(Board, Caller)> {
    let board = require_context()?;
    let caller = identity::authenticate_request(&board, &require_context::<Parts>()?).await?;
    Ok((board, caller))
}

/// Like [`authenticate`], and sets `operation_id` as the caller's idempotency key.
pub async fn authenticate_with_idempotency_key(operation_id: Option<String>) -> Result<(Board, Caller)> {
    let (board, caller) = authenticate().await?;
    match operation_id {
        Some(key) => Ok((board, caller.with_idempotency_key(Some(&key))?)),
        None => Ok((board, caller)),
    }
}

/// Checks only the `Origin` header, for signing in. Returns the board and the client address that attempts are
/// rate-limited by.
pub fn get_anonymous_context() -> Result<(Board, IpAddr)> {
    let board = require_context()?;
    let request = require_context::<Parts>()?;
    identity::require_own_origin(&board, &request)?;
    let address = identity::get_client_address(&board, &request);
    Ok((board, address))
}

/// Sets the response's session cookie, or clears it if `session` is `None`.
pub fn set_session_cookie(board: &Board, session: Option<IssuedSession>) -> Result<()> {
    let cookie = identity::format_session_cookie(board, &require_context::<Parts>()?, session);
    let cookie = HeaderValue::try_from(cookie).expect("the session cookie should be a valid header value");
    require_context::<ResponseOptions>()?.append_header(header::SET_COOKIE, cookie);
    Ok(())
}
