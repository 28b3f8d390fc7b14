//! The HTTP interfaces. Handlers only parse requests and build responses; all business rules are in `Board`.

mod admin;
mod agent;
mod automation;
mod body_memory;
mod download;
mod drain;
mod embed;
mod extract;
pub mod identity;
mod knowledge;
mod mcp;
mod multipart;
mod notifications;
pub mod observability;
mod openapi;
mod projects;
mod providers;
mod socket;
mod tasks;
mod threads;
mod zip;

use aide::axum::ApiRouter;
use axum::{
    Json, Router,
    http::{HeaderValue, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
pub use body_memory::track_body_memory;
pub use drain::drain_unread_body;
pub use extract::{read_body, read_limited, stream_body};

use super::Board;
use crate::model::{Error, ErrorCode, Result, SOCKET_PATH};

/// Builds a router from one `METHOD "path" => handler, "summary";` line for each operation of the OpenAPI document.
macro_rules! routes {
    ($($method:ident $path:literal => $handler:expr, $summary:literal;)+) => {
        aide::axum::ApiRouter::new()$(
            .api_route($path, $crate::server::http::routes!(@$method)($handler, |operation| operation.summary($summary)))
        )+
    };
    (@GET) => { aide::axum::routing::get_with };
    (@POST) => { aide::axum::routing::post_with };
    (@PUT) => { aide::axum::routing::put_with };
    (@PATCH) => { aide::axum::routing::patch_with };
    (@DELETE) => { aide::axum::routing::delete_with };
}
use routes;

type JsonResult<T> = Result<Json<T>>;

/// Returns the routes of the backend API, the agent protocol, `/mcp`, `/openapi.json`, `/healthz` and `/metrics`.
pub fn router() -> Router<Board> {
    let api = ApiRouter::new()
        .merge(admin::routes())
        .merge(projects::routes())
        .merge(tasks::routes())
        .merge(threads::routes())
        .merge(providers::routes())
        .merge(knowledge::routes())
        .merge(notifications::routes())
        .merge(agent::routes())
        .merge(embed::routes())
        .merge(automation::routes());
    openapi::add_document_route(api)
        .route("/healthz", get(observability::check_health))
        .route("/metrics", get(observability::get_metrics))
        .route("/mcp", any(mcp::handle_request))
        .route("/files/{pass}/{*file}", get(embed::serve_with_file_pass))
        .route(SOCKET_PATH, get(socket::upgrade_connection))
        .method_not_allowed_fallback(reject_method)
}

async fn reject_method(method: Method, uri: Uri) -> Error {
    ErrorCode::MethodNotAllowed.with_message(format!("{method} {} is not supported.", uri.path()))
}

pub fn unsupported_route_error(method: &Method, uri: &Uri) -> Error {
    ErrorCode::UnsupportedRoute
        .with_message(format!("{method} {} is not supported. /openapi.json lists the routes.", uri.path()))
}

/// Adds the default cache and security headers, unless `response` already has them.
pub async fn add_default_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry_after = (self.code == ErrorCode::Unavailable).then_some([(header::RETRY_AFTER, "1")]);
        (status, retry_after, Json(self)).into_response()
    }
}
