//! Routes for embedding in other sites: embed tokens, and file access with a file pass.

use aide::axum::ApiRouter;
use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, header},
    response::Response,
};
use tower::ServiceExt;

use super::{JsonResult, extract::JsonBody, routes, tasks};
use crate::{
    model::{EmbedToken, NewEmbedToken, Result},
    server::{Board, OrInternal, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        POST "/embed/tokens" => create_token, "Make a short-lived token for one actor on one task or project";
    }
}

async fn create_token(
    board: State<Board>,
    caller: Caller,
    JsonBody(request): JsonBody<NewEmbedToken>,
) -> JsonResult<EmbedToken> {
    board.create_embed_token(&caller, request).await.map(Json)
}

/// Serves `/files/{pass}/…` by forwarding to the read-only file routes, and to no others.
pub async fn serve_with_file_pass(State(board): State<Board>, request: Request) -> Result<Response> {
    let pass_and_path = request.uri().path_and_query().map_or("", |uri| uri.as_str()).trim_start_matches("/files/");
    let (pass, path) = pass_and_path.split_at(pass_and_path.find('/').unwrap_or(0));
    let mut inner_request =
        Request::get(path).extension(board.authenticate_file_pass(pass).await?).body(Body::empty()).or_internal()?;
    inner_request.headers_mut().clone_from(request.headers());
    let Ok(mut response) = tasks::file_routes().with_state(board.clone()).oneshot(inner_request).await;

    // Every download policy ends with `frame-ancestors`, so the embed origins can be appended.
    if let Some(policy) = response.headers_mut().get_mut(header::CONTENT_SECURITY_POLICY) {
        let extended_policy =
            format!("{} {}", policy.to_str().unwrap_or_default(), board.config().embed_origins.join(" "));
        *policy = HeaderValue::try_from(extended_policy).or_internal()?;
    }
    Ok(response)
}
