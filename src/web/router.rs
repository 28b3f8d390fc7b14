//! The standalone app's router: the API, the static assets and the server-rendered pages.

use axum::{
    Router,
    extract::{Request, State},
    http::header,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{assets, render};
use crate::{
    model::{ErrorCode, Result},
    mount,
    server::{
        Board,
        http::{self, identity::authenticate_request},
    },
};

pub fn build_router(board: Board) -> Router {
    let asset_routes = Router::new()
        .route("/assets/{version}/{name}", get(assets::serve))
        .route("/embed.js", get(assets::serve_element_script));
    mount::build_router(board.clone(), Router::new().fallback(serve_page)).merge(asset_routes.with_state(board))
}

/// Handles a request that matches no other route: renders the page, or redirects to sign-in if that is required.
///
/// A request that looks like an API call gets an API error instead.
async fn serve_page(State(board): State<Board>, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let first_segment = parts.uri.path().split('/').nth(1).unwrap_or_default();
    if !parts.method.is_safe()
        || parts.headers.contains_key(header::AUTHORIZATION)
        || matches!(first_segment, "ai" | "agent")
    {
        return Err(http::unsupported_route_error(&parts.method, &parts.uri));
    }
    if !matches!(first_segment, "sign-in" | "invite") {
        match authenticate_request(&board, &parts).await {
            Err(error) if error.code == ErrorCode::Unauthenticated => {
                let target = parts.uri.path_and_query().map_or("/", |target| target.as_str());
                return Ok(Redirect::to(&format!("/sign-in?next={}", utf8_percent_encode(target, NON_ALPHANUMERIC)))
                    .into_response());
            }
            // Cache the caller, so that the hooks on the page do not authenticate again.
            caller => {
                parts.extensions.insert(caller?);
            }
        }
    }
    render::render_page(board, Request::from_parts(parts, body)).await
}
