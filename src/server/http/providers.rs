//! Routes for model providers and the external MCP servers that a model may call.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    admin::AgentPath,
    extract::{JsonBody, Paging, PathParams, QueryParams, path_params},
    routes,
};
use crate::{
    model::{AgentId, Done, McpServer, McpServerId, ModelTest, NewMcpServer, NewProvider, Page, Provider},
    server::{
        Board,
        board::{Caller, IfExists},
    },
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        GET "/ai/providers" => list_providers, "List model providers, without their keys";
        POST "/ai/providers" => set_provider, "Add or replace a model provider (administrators only)";
        DELETE "/ai/providers/{name}" => delete_provider, "Remove a model provider (administrators only)";
        POST "/ai/agents/{agent_id}/test-model" => test_model, "Ask an agent's model for a tool call, and report what is wrong";
        GET "/ai/agents/{agent_id}/mcp-servers" => list_servers, "List an agent's MCP servers (administrators only)";
        POST "/ai/agents/{agent_id}/mcp-servers" => set_server, "Add or replace an agent's MCP server (administrators only)";
        DELETE "/ai/agents/{agent_id}/mcp-servers/{server_id}" => delete_server, "Remove an agent's MCP server (administrators only)";
    }
}

path_params! {
    ProviderPath { name: String }
    ServerPath { agent_id: AgentId, server_id: McpServerId }
}

async fn list_providers(
    board: State<Board>,
    caller: Caller,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Provider>> {
    Ok(Json(paging.to_pagination()?.paginate(board.list_providers(&caller).await?)))
}

async fn set_provider(
    board: State<Board>,
    caller: Caller,
    JsonBody(provider): JsonBody<NewProvider>,
) -> JsonResult<Provider> {
    board.set_provider(&caller, provider, IfExists::Replace).await.map(Json)
}

async fn delete_provider(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProviderPath>,
) -> JsonResult<Done> {
    board.delete_provider(&caller, &path.name).await.map(Json)
}

async fn test_model(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
) -> JsonResult<ModelTest> {
    board.test_agent_model(&caller, path.agent_id).await.map(Json)
}

async fn list_servers(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<McpServer>> {
    Ok(Json(paging.to_pagination()?.paginate(board.list_mcp_servers(&caller, path.agent_id).await?)))
}

async fn set_server(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    JsonBody(server): JsonBody<NewMcpServer>,
) -> JsonResult<McpServer> {
    board.set_mcp_server(&caller, path.agent_id, server, IfExists::Replace).await.map(Json)
}

async fn delete_server(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ServerPath>,
) -> JsonResult<Done> {
    board.delete_mcp_server(&caller, path.agent_id, path.server_id).await.map(Json)
}
