//! Authenticates a request by its bearer key or session cookie, and checks its origin.

use std::{
    borrow::Cow,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{HeaderMap, header, request::Parts},
};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};

use super::extract::parse_query;
use crate::{
    model::{ActorId, Error, ErrorCode, Result, SOCKET_PROTOCOL},
    server::{
        Board,
        board::{Caller, IssuedSession, SESSION_LIFETIME},
    },
};

/// Returns the session cookie's name. It includes the port, because browsers share a host's cookies between ports.
fn get_cookie_name(board: &Board) -> String {
    format!("taskwatch_session_{}", board.config().public_url.port_or_known_default().unwrap_or_default())
}

fn get_header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<Cow<'_, str>> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

/// Returns the key from `Authorization`, or else from `Sec-WebSocket-Protocol`, which is all that a browser can set.
pub fn get_bearer_key(request: &Parts) -> Result<Option<String>> {
    let Some(authorization) = get_header_text(&request.headers, header::AUTHORIZATION) else {
        let protocols = get_header_text(&request.headers, header::SEC_WEBSOCKET_PROTOCOL).unwrap_or_default();
        return Ok(protocols.strip_prefix(SOCKET_PROTOCOL).and_then(|rest| rest.strip_prefix(',')).map(Into::into));
    };
    match authorization.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Some(key.into())),
        _ => Err(ErrorCode::Unauthenticated.with_message("The Authorization header must be `Bearer <key>`.")),
    }
}

/// Authenticates `request` by its bearer key, or else by the host's sign-in callback or the session cookie.
pub async fn authenticate_request(board: &Board, request: &Parts) -> Result<Caller> {
    // Extensions are trusted, because only this process can set them.
    if let Some(caller) = request.extensions.get::<Caller>() {
        return Ok(caller.clone());
    }
    let unauthenticated_error =
        || ErrorCode::Unauthenticated.with_message("Sign in, or send `Authorization: Bearer <key>`.");
    let caller = if let Some(key) = get_bearer_key(request)? {
        let caller = board.authenticate(&key).await?;
        let is_cross_origin = request.headers.contains_key(header::ORIGIN) && !is_own_origin(board, &request.headers);
        if is_cross_origin {
            let is_embed_token = caller.scope().is_some();
            let is_allowed_origin = may_embed(board, &request.headers);
            if is_embed_token && !is_allowed_origin {
                return Err(ErrorCode::Forbidden
                    .with_message("This origin may not embed the board. Its server needs --embed-origin."));
            }
            if !is_embed_token && is_allowed_origin {
                return Err(Caller::embed_token_required_error());
            }
        }
        caller
    } else {
        let cookies = CookieJar::from_headers(&request.headers);
        let session = cookies.get(&get_cookie_name(board));
        if !request.method.is_safe() && (session.is_some() || board.config().sign_in.is_some()) {
            require_own_origin(board, request)?;
        }
        match &board.config().sign_in {
            Some(find_user) => {
                board
                    .authenticate_host_user(&find_user(request.clone()).await.ok_or_else(unauthenticated_error)?)
                    .await?
            }
            None => board.authenticate(session.ok_or_else(unauthenticated_error)?.value()).await?,
        }
    };
    caller.with_idempotency_key(get_header_text(&request.headers, "idempotency-key").as_deref())
}

/// Returns `Forbidden` unless the `Origin` header is this server's. This is the CSRF check for cookie authentication.
pub fn require_own_origin(board: &Board, request: &Parts) -> Result<()> {
    if is_own_origin(board, &request.headers) {
        return Ok(());
    }
    Err(ErrorCode::Forbidden
        .with_message(format!("The request's Origin is not this server's, {}.", board.config().origin())))
}

fn is_own_origin(board: &Board, headers: &HeaderMap) -> bool {
    let origin = get_header_text(headers, header::ORIGIN).unwrap_or_default();
    let host = get_header_text(headers, header::HOST);
    let origin_host =
        origin.strip_prefix("https://").or_else(|| origin.strip_prefix("http://").filter(|_| !is_https(board)));
    origin == board.config().public_url[..url::Position::BeforePath]
        || origin_host.is_some() && origin_host == host.as_deref()
}

/// Returns `true` if the `Origin` header is absent, this server's, or one of `embed_origins`.
pub fn may_embed(board: &Board, headers: &HeaderMap) -> bool {
    let is_listed = |origin: &str| board.config().embed_origins.iter().any(|listed| listed == origin);
    get_header_text(headers, header::ORIGIN).is_none_or(|origin| is_listed(&origin)) || is_own_origin(board, headers)
}

fn is_https(board: &Board) -> bool {
    board.config().public_url.scheme() == "https"
}

/// Returns the `Set-Cookie` value that stores `session`, or that deletes the cookie if it is `None`.
///
/// It is `Secure` if the public URL or the request's `Origin` is `https`, as behind a TLS proxy without `--public-url`.
pub fn format_session_cookie(board: &Board, request: &Parts, session: Option<IssuedSession>) -> String {
    let max_age = if session.is_some() { SESSION_LIFETIME } else { Duration::ZERO };
    let token = session.map(|session| session.token).unwrap_or_default();
    let is_https_page =
        get_header_text(&request.headers, header::ORIGIN).is_some_and(|url| url.starts_with("https://"));
    Cookie::build((get_cookie_name(board), token))
        .path("/")
        .max_age(max_age.try_into().unwrap_or_default())
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https(board) || is_https_page)
        .to_string()
}

/// Returns the client's address: the peer's, or else the last one in `X-Forwarded-For` that is not a trusted proxy.
///
/// Entries to the left of that one are ignored, because the client chose them.
pub fn get_client_address(board: &Board, request: &Parts) -> IpAddr {
    let is_trusted = |address: &IpAddr| {
        address.is_loopback() || board.config().trusted_proxies.iter().any(|network| network.contains(address))
    };
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    let mut client = peer.map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip().to_canonical());
    let headers = request.headers.get_all("x-forwarded-for").iter().rev();
    for entry in headers.flat_map(|header| header.to_str().unwrap_or_default().rsplit(',')).map(str::trim) {
        match entry.parse().or_else(|_| entry.parse().map(|address: SocketAddr| address.ip())) {
            Ok(address) if is_trusted(&client) => client = IpAddr::to_canonical(&address),
            _ => break,
        }
    }
    client
}

impl FromRequestParts<Board> for Caller {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, board: &Board) -> Result<Self> {
        let caller = authenticate_request(board, request).await?;
        match parse_query::<OnBehalfOf>(request.uri.query().unwrap_or_default())?.actor_id {
            Some(actor) => board.act_as(caller, actor).await,
            None => Ok(caller),
        }
    }
}

#[derive(schemars::JsonSchema, serde::Deserialize)]
pub struct OnBehalfOf {
    /// With a backend key: the actor whose role applies, and to whom a write is attributed.
    actor_id: Option<ActorId>,
}
