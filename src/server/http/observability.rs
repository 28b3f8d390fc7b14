//! Health check, metrics endpoints, and per-request logging.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use axum::{
    Json,
    extract::{MatchedPath, Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tracing::{Instrument, field::Empty};

use super::JsonResult;
use crate::{
    model::Result,
    server::{Board, board::Caller},
};

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

static NEXT_REQUEST_ID: AtomicU64 = AtomicU64::new(1);

pub async fn check_health(board: State<Board>) -> JsonResult<serde_json::Value> {
    board.check_health().await.map(|()| Json(serde_json::json!({ "status": "ready" })))
}

pub async fn get_metrics(board: State<Board>, caller: Caller) -> Result<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], board.get_metrics(&caller).await?))
}

/// Serves the metrics unauthenticated, on a listener that only a scraper can reach.
pub async fn get_metrics_without_key(board: State<Board>) -> Result<impl IntoResponse> {
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], board.encode_metrics().await?))
}

/// Runs the request in a tracing span, and then logs and counts it. The URL is never recorded: it may hold a token.
pub async fn trace_request(board: State<Board>, request: Request, next: Next) -> Response {
    let method = METHODS.into_iter().find(|method| request.method() == *method).unwrap_or("other");
    let started_at = Instant::now();
    let uri = request.uri().clone();
    let matched_path = request.extensions().get::<MatchedPath>().cloned();
    let route = matched_path.as_ref().map_or("page", MatchedPath::as_str);
    let request_id = NEXT_REQUEST_ID.fetch_add(1, Ordering::Relaxed);
    // At the level of errors, so that the default log has it. The board records the ids once it has checked them.
    let span = tracing::error_span!("request", request_id, method, route, task_id = Empty, run_id = Empty);
    let response = next.run(request).instrument(span.clone()).await;

    // Only a success shows that the last segment is a server function's name, and not the client's own text.
    let is_server_function = route.ends_with("{function}") && response.status() == StatusCode::OK;
    let route = if is_server_function { uri.path() } else { route };
    let status = response.status().as_u16();
    let duration = started_at.elapsed();
    tracing::info!(parent: &span, method, route, status, micros = duration.as_micros() as u64, "request");
    board.metrics().record_request(method, route.into(), status, duration);
    response
}
