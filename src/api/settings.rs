//! Server functions for project and server settings.

use leptos::{prelude::*, server_fn::codec::Json};

#[cfg(feature = "ssr")]
use super::request_context::{authenticate, authenticate_with_idempotency_key};
use crate::model::{
    AgentDetails, AgentId, ApprovalRule, Delivery, Error, KnowledgeBaseId, KnowledgeDetails, ModelTest, Pagination,
    ProjectId, ProjectSettings, Result, ServerSettings, SettingsChange, SettingsChangeResult, Version, Versioned,
    WebhookId,
};

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "project-settings", input = Json, output = super::JsonResponse)]
pub async fn get_project_settings(project_id: ProjectId) -> Result<Versioned<ProjectSettings>, Error> {
    let (board, caller) = authenticate().await?;
    board.get_project_settings(&caller, project_id).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "archived-projects", input = Json, output = super::JsonResponse)]
pub async fn get_archived_projects() -> Result<Versioned<Vec<(ProjectId, String)>>, Error> {
    let (board, caller) = authenticate().await?;
    board.read_versioned_settings(board.list_archived_projects(&caller)).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "server-settings", input = Json, output = super::JsonResponse)]
pub async fn get_server_settings() -> Result<Versioned<ServerSettings>, Error> {
    let (board, caller) = authenticate().await?;
    board.read_versioned_settings(board.get_server_settings(&caller)).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "agent", input = Json, output = super::JsonResponse)]
pub async fn get_agent_details(agent_id: AgentId) -> Result<Versioned<AgentDetails>, Error> {
    let (board, caller) = authenticate().await?;
    board.read_versioned_settings(board.get_agent_details(&caller, agent_id)).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "knowledge", input = Json, output = super::JsonResponse)]
pub async fn get_knowledge_details(base_id: KnowledgeBaseId) -> Result<Versioned<KnowledgeDetails>, Error> {
    let (board, caller) = authenticate().await?;
    board.read_versioned_settings(board.get_knowledge_details(&caller, base_id)).await
}

/// Asks the agent's saved model for a tool call.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "test-model", input = Json, output = super::JsonResponse)]
pub async fn test_model(agent_id: AgentId) -> Result<ModelTest, Error> {
    let (board, caller) = authenticate().await?;
    board.test_agent_model(&caller, agent_id).await
}

/// Describes what `rules` would decide for a call of `tool_name` with `arguments`, which are JSON or a shell line.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "try-rules", input = Json, output = super::JsonResponse)]
pub async fn try_rules(
    rules: Vec<ApprovalRule>,
    tool_name: String,
    arguments: Option<String>,
) -> Result<String, Error> {
    let (board, caller) = authenticate().await?;
    board.explain_rules(&caller, &rules, &tool_name, &arguments.unwrap_or_default())
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "change-settings", input = Json, output = super::JsonResponse)]
pub async fn change_settings(
    change: SettingsChange,
    operation_id: Option<String>,
) -> Result<SettingsChangeResult, Error> {
    let (board, caller) = authenticate_with_idempotency_key(operation_id).await?;
    board.change_settings(&caller, change).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "deliveries", input = Json, output = super::JsonResponse)]
pub async fn list_deliveries(webhook_id: WebhookId) -> Result<Versioned<Vec<Delivery>>, Error> {
    let (board, caller) = authenticate().await?;
    Ok(Versioned {
        version: Version::default(),
        data: board.list_deliveries(&caller, webhook_id, Pagination::new(None, None)?).await?.data,
    })
}
