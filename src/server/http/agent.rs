//! Routes of the agent protocol: claims, tool calls, leases and workspace files.

use aide::{
    OperationOutput,
    axum::ApiRouter,
    generate::GenContext,
    openapi::{self, Operation},
};
use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, header::CONTENT_LENGTH},
    response::{IntoResponse, NoContent, Response},
};
use serde_json::Value;

use super::{
    JsonResult,
    download::Download,
    extract::{FilePath, JsonBody, PathParams, QueryParams, path_params, stream_body},
    routes,
};
use crate::{
    model::{
        Artifact, Claim, ClaimRequest, Done, JsonObject, ListingQuery, Result, RunId, RunRelease, RunWait, ToolList,
        WorkspaceListing,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        POST "/agent/claim" => claim, "Claim the next assignment, waiting for one if asked";
        GET "/agent/tools" => list_tools, "List the tools with their JSON Schemas";
        POST "/agent/runs/{run_id}/tools/{name}" => call_tool, "Call a tool";
        POST "/agent/runs/{run_id}/wait" => wait_on_run, "Renew the lease, and learn at once if the run ends";
        POST "/agent/runs/{run_id}/release" => release_run, "Hand the turn back, to be claimed again at once";
        GET "/agent/runs/{run_id}/directory" => list_files, "List a workspace folder, without counting as a tool call";
        GET "/agent/runs/{run_id}/files" => get_file, "Download a workspace file";
        PUT "/agent/runs/{run_id}/files" => put_file, "Store the request's body as a workspace file";
        DELETE "/agent/runs/{run_id}/files" => delete_file, "Delete a workspace file, apart from versions that were attached or delivered";
        GET "/agent/files/{token}" => get_linked_file, "Download a workspace file by a URL from get_file_url";
        PUT "/agent/files/{token}" => put_linked_file, "Store a workspace file by a URL from get_file_url";
    }
}

path_params! {
    RunPath { run_id: RunId }
    ToolPath { run_id: RunId, name: String }
    LinkPath { token: String }
}

/// The claim as JSON, or 204 if there is no work.
struct ClaimResponse(Option<Claim>);

impl IntoResponse for ClaimResponse {
    fn into_response(self) -> Response {
        self.0.map(Json).ok_or(NoContent).into_response()
    }
}

impl OperationOutput for ClaimResponse {
    type Inner = Claim;

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        [Json::<Claim>::inferred_responses(context, operation), NoContent::inferred_responses(context, operation)]
            .concat()
    }
}

async fn claim(
    board: State<Board>,
    caller: Caller,
    JsonBody(request): JsonBody<ClaimRequest>,
) -> Result<ClaimResponse> {
    board.claim(&caller, request).await.map(ClaimResponse)
}

async fn list_tools(board: State<Board>, caller: Caller) -> JsonResult<ToolList> {
    board.list_tools(&caller).await.cloned().map(Json)
}

async fn call_tool(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ToolPath>,
    JsonBody(arguments): JsonBody<JsonObject>,
) -> JsonResult<Value> {
    board.call_tool(&caller, path.run_id, &path.name, arguments.into()).await.map(Json)
}

async fn wait_on_run(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<RunPath>,
    JsonBody(wait): JsonBody<RunWait>,
) -> JsonResult<Done> {
    board.wait_on_run(&caller, path.run_id, wait).await.map(Json)
}

async fn release_run(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<RunPath>,
    JsonBody(release): JsonBody<RunRelease>,
) -> JsonResult<Done> {
    board.release_run(&caller, path.run_id, release).await.map(Json)
}

async fn list_files(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<RunPath>,
    QueryParams(query): QueryParams<ListingQuery>,
) -> JsonResult<WorkspaceListing> {
    board.list_run_files(&caller, path.run_id, &query).await.map(Json)
}

async fn get_file(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<RunPath>,
    QueryParams(file): QueryParams<FilePath>,
    headers: HeaderMap,
) -> Result<Download> {
    Download::attachment(&board, &board.open_run_file(&caller, path.run_id, &file.path).await?, &headers).await
}

async fn put_file(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<RunPath>,
    QueryParams(file): QueryParams<FilePath>,
    headers: HeaderMap,
    body: Body,
) -> JsonResult<Artifact> {
    let content_length = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    board.check_file_size(&file.path, content_length.unwrap_or(0))?;
    board.put_run_file(&caller, path.run_id, &file.path, stream_body(body)).await.map(Json)
}

async fn delete_file(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<RunPath>,
    QueryParams(file): QueryParams<FilePath>,
) -> JsonResult<Done> {
    board.delete_run_file(&caller, path.run_id, &file.path).await.map(Json)
}

async fn get_linked_file(
    board: State<Board>,
    PathParams(path): PathParams<LinkPath>,
    file: QueryParams<FilePath>,
    headers: HeaderMap,
) -> Result<Download> {
    let (caller, run_id) = board.authenticate_file_link(&path.token).await?;
    get_file(board, caller, PathParams(RunPath { run_id }), file, headers).await
}

async fn put_linked_file(
    board: State<Board>,
    PathParams(path): PathParams<LinkPath>,
    file: QueryParams<FilePath>,
    headers: HeaderMap,
    body: Body,
) -> JsonResult<Artifact> {
    let (caller, run_id) = board.authenticate_file_link(&path.token).await?;
    put_file(board, caller, PathParams(RunPath { run_id }), file, headers, body).await
}
