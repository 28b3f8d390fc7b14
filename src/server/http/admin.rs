//! Routes for actors, agents, keys and tickets.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    extract::{JsonBody, Paging, PathParams, QueryParams, path_params},
    routes,
};
use crate::{
    model::{
        Actor, ActorKey, ActorLookup, Agent, AgentId, AgentSettings, Done, Key, KeyId, KeyRequest, NewActor, NewKey,
        NewTicket, Page, Pagination, Project, ProjectId, Ticket, request_types,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        POST "/ai/actors" => create_actor, "Create an actor";
        GET "/ai/actors/lookup" => look_up_actor, "Find an actor by your own key";
        POST "/session/tickets" => create_ticket, "Make a one-time sign-in link for an actor";
        GET "/ai/agents" => list_agents, "List agents";
        POST "/ai/agents" => create_agent, "Create an agent";
        GET "/ai/agents/{agent_id}" => get_agent, "Get an agent";
        PATCH "/ai/agents/{agent_id}" => update_agent, "Update an agent";
        DELETE "/ai/agents/{agent_id}" => delete_agent, "Delete an agent; its open assignments fail";
        GET "/ai/agents/{agent_id}/keys" => list_agent_keys, "List an agent's keys";
        POST "/ai/agents/{agent_id}/keys" => create_agent_key, "Make an agent key";
        DELETE "/ai/agents/{agent_id}/keys/{key_id}" => delete_agent_key, "Revoke an agent key";
        GET "/ai/agents/{agent_id}/projects" => list_agent_projects, "List the projects that may use an agent";
        PUT "/ai/agents/{agent_id}/projects/{project_id}" => allow_agent, "Let a project use an agent";
        DELETE "/ai/agents/{agent_id}/projects/{project_id}" => withdraw_agent, "Take an agent off a project";
        GET "/backend-keys" => list_backend_keys, "List backend keys (administrators only)";
        POST "/backend-keys" => create_backend_key, "Make a backend key (administrators only)";
        DELETE "/backend-keys/{key_id}" => delete_backend_key, "Revoke a backend key (administrators only)";
    }
}

path_params! {
    pub AgentPath { agent_id: AgentId }
    AgentKeyPath { agent_id: AgentId, key_id: KeyId }
    AgentProjectPath { agent_id: AgentId, project_id: ProjectId }
    KeyPath { key_id: KeyId }
}

request_types! {
    struct AgentSearch {
        /// Part of the name.
        search: Option<String>,
        limit: Option<u32>,
        offset: Option<u32>,
    }
}

async fn create_actor(board: State<Board>, caller: Caller, JsonBody(actor): JsonBody<NewActor>) -> JsonResult<Actor> {
    board.create_actor(&caller, actor).await.map(Json)
}

async fn look_up_actor(
    board: State<Board>,
    caller: Caller,
    QueryParams(key): QueryParams<ActorKey>,
) -> JsonResult<ActorLookup> {
    board.look_up_actor(&caller, key).await.map(Json)
}

async fn create_ticket(
    board: State<Board>,
    caller: Caller,
    JsonBody(ticket): JsonBody<NewTicket>,
) -> JsonResult<Ticket> {
    board.create_ticket(&caller, ticket).await.map(Json)
}

async fn list_agents(
    board: State<Board>,
    caller: Caller,
    QueryParams(query): QueryParams<AgentSearch>,
) -> JsonResult<Page<Agent>> {
    board.list_agents(&caller, query.search.as_deref(), Pagination::new(query.limit, query.offset)?).await.map(Json)
}

async fn create_agent(
    board: State<Board>,
    caller: Caller,
    JsonBody(settings): JsonBody<AgentSettings>,
) -> JsonResult<Agent> {
    board.create_agent(&caller, settings).await.map(Json)
}

async fn get_agent(board: State<Board>, caller: Caller, PathParams(path): PathParams<AgentPath>) -> JsonResult<Agent> {
    board.get_agent(&caller, path.agent_id).await.map(Json)
}

async fn update_agent(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    JsonBody(settings): JsonBody<AgentSettings>,
) -> JsonResult<Agent> {
    board.update_agent(&caller, path.agent_id, settings).await.map(Json)
}

async fn delete_agent(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
) -> JsonResult<Done> {
    board.delete_agent(&caller, path.agent_id).await.map(Json)
}

async fn list_agent_keys(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Key>> {
    board.list_keys(&caller, Some(path.agent_id), paging.to_pagination()?).await.map(Json)
}

async fn create_agent_key(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    JsonBody(key): JsonBody<KeyRequest>,
) -> JsonResult<NewKey> {
    board.create_key(&caller, Some(path.agent_id), key).await.map(Json)
}

async fn delete_agent_key(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentKeyPath>,
) -> JsonResult<Done> {
    board.delete_key(&caller, Some(path.agent_id), path.key_id).await.map(Json)
}

async fn list_agent_projects(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Project>> {
    board.list_agent_projects(&caller, path.agent_id, paging.to_pagination()?).await.map(Json)
}

async fn allow_agent(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentProjectPath>,
) -> JsonResult<Done> {
    board.set_agent_allowed(&caller, path.agent_id, path.project_id, true).await.map(Json)
}

async fn withdraw_agent(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentProjectPath>,
) -> JsonResult<Done> {
    board.set_agent_allowed(&caller, path.agent_id, path.project_id, false).await.map(Json)
}

async fn list_backend_keys(
    board: State<Board>,
    caller: Caller,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Key>> {
    board.list_keys(&caller, None, paging.to_pagination()?).await.map(Json)
}

async fn create_backend_key(
    board: State<Board>,
    caller: Caller,
    JsonBody(key): JsonBody<KeyRequest>,
) -> JsonResult<NewKey> {
    board.create_key(&caller, None, key).await.map(Json)
}

async fn delete_backend_key(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<KeyPath>,
) -> JsonResult<Done> {
    board.delete_key(&caller, None, path.key_id).await.map(Json)
}
