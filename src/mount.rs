//! Mounts the server in another axum app, and builds the router that the standalone binary also uses.

use std::{sync::LazyLock, time::Duration};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::{Method, header},
    middleware::{from_fn, from_fn_with_state, map_response},
    response::IntoResponse,
    routing::{any, get},
};
use serde_json::Value;
use tower::ServiceExt;
use tower_http::{
    CompressionLevel,
    catch_panic::CatchPanicLayer,
    compression::{CompressionLayer, predicate::SizeAbove},
    cors::{AllowHeaders, AllowOrigin, CorsLayer},
};

use crate::{
    api,
    model::{ActorId, Error, ErrorCode, Result},
    server::{Board, Config, User, http, jobs},
};

const STYLESHEET: &str = concat!(
    include_str!("../style/1-theme.css"),
    include_str!("../style/2-controls.css"),
    include_str!("../style/3-files.css"),
    include_str!("../style/3-task.css"),
    include_str!("../style/3-threads.css"),
    include_str!("../style/4-list.css"),
);

/// A board that runs inside your server. Clones share the same board.
#[derive(Clone)]
pub struct Taskwatch(Board);

impl Taskwatch {
    /// Opens the board's storage, and starts its background work on the current Tokio runtime.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        let board = Board::open(config).await?;
        tokio::spawn(jobs::run(board.clone()));
        Ok(Self(board))
    }

    /// Returns the router to nest under your prefix.
    ///
    /// It serves the hooks' endpoints, the backend API, the agent protocol, `/mcp` and `/taskwatch.css`.
    pub fn router(&self) -> Router {
        build_router(self.0.clone(), Router::new())
    }

    /// Provides the board as Leptos context, so that hooks load their data during server-side rendering.
    ///
    /// Call it in the context function of your Leptos routes.
    pub fn provide_context(&self) {
        leptos::prelude::provide_context(self.0.clone());
    }

    /// Returns the id of the actor for `user`, creating the actor on first use.
    pub async fn actor_of(&self, user: &User) -> Result<ActorId> {
        self.0.authenticate_host_user(user).await?.actor_id().ok_or_else(|| Error::not_found("actor"))
    }

    /// Calls the backend API in this process, with the permissions of a backend key and of the administrator.
    ///
    /// `path` excludes the mount prefix.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Result<Value> {
        static ROUTES: LazyLock<Router<Board>> = LazyLock::new(|| http::router().fallback(reject_unknown_route));
        let to_internal_error =
            |error: &dyn std::error::Error| ErrorCode::Internal.with_message(format!("{path}: {error}"));
        let request = Request::builder()
            .method(method)
            .uri(path)
            .extension(self.0.authenticate_host().await)
            .body(Body::from(body.to_string()))
            .map_err(|error| to_internal_error(&error))?;
        let Ok(response) = ROUTES.clone().with_state(self.0.clone()).oneshot(request).await;
        let is_success = response.status().is_success();
        let response_body =
            to_bytes(response.into_body(), usize::MAX).await.map_err(|error| to_internal_error(&error))?;
        if is_success {
            serde_json::from_slice(&response_body).map_err(|error| to_internal_error(&error))
        } else {
            Err(serde_json::from_slice(&response_body).unwrap_or_else(|error| to_internal_error(&error)))
        }
    }

    /// Ends long-polling claims, WebSockets and background jobs, so that your server can shut down immediately.
    pub fn close(&self) {
        self.0.close();
    }
}

async fn reject_unknown_route(request: Request) -> Error {
    http::unsupported_route_error(request.method(), request.uri())
}

/// Builds the router for all endpoints and `pages`, the app's own routes, with the shared middleware.
pub(crate) fn build_router(board: Board, pages: Router<Board>) -> Router {
    let stylesheet = async || {
        ([(header::CONTENT_TYPE, "text/css; charset=utf-8"), (header::CACHE_CONTROL, "max-age=300")], STYLESHEET)
    };
    let compression = CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(SizeAbove::new(1024));
    let browser_routes = pages
        .route("/_taskwatch/{function}", any(api::handle_server_function))
        .route("/taskwatch.css", get(stylesheet))
        .layer(compression);
    let on_panic = |_| {
        ErrorCode::Internal.with_message("Something went wrong on the server. Its log has the cause.").into_response()
    };
    let mut routes = http::router()
        .merge(browser_routes)
        .layer(CatchPanicLayer::custom(on_panic))
        .layer(from_fn_with_state(board.clone(), http::track_body_memory))
        .layer(from_fn(http::drain_unread_body))
        .layer(map_response(http::add_default_headers))
        .layer(from_fn_with_state(board.clone(), http::observability::trace_request));
    if !board.config().embed_origins.is_empty() {
        // Credentials are not allowed, so an embedding site cannot use a person's session cookie.
        let origins = AllowOrigin::list(board.config().embed_origins.iter().filter_map(|origin| origin.parse().ok()));
        let cors = CorsLayer::new().allow_origin(origins).allow_headers(AllowHeaders::mirror_request());
        routes = routes.layer(cors.max_age(Duration::from_hours(2)));
    }
    routes.with_state(board)
}
