//! Server functions for messages and chats.

use leptos::{prelude::*, server_fn::codec::Json};

#[cfg(feature = "ssr")]
use super::request_context::{authenticate, authenticate_with_idempotency_key};
use crate::model::{
    ChatAction, Done, Error, MessageFeed, MessageRange, MessageSource, ProjectId, Result, ThreadId, Versioned,
};

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "messages", input = Json, output = super::JsonResponse)]
pub async fn get_messages(of: MessageSource, range: MessageRange) -> Result<Versioned<MessageFeed>, Error> {
    let (board, caller) = authenticate().await?;
    board.get_message_feed(&caller, of, range).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "chats", input = Json, output = super::JsonResponse)]
pub async fn list_chats(project_id: ProjectId) -> Result<Versioned<Vec<(ThreadId, String)>>, Error> {
    let (board, caller) = authenticate().await?;
    board.list_chats(&caller, project_id).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "start-chat", input = Json, output = super::JsonResponse)]
pub async fn start_chat(
    project_id: ProjectId,
    message: String,
    operation_id: Option<String>,
) -> Result<ThreadId, Error> {
    let (board, caller) = authenticate_with_idempotency_key(operation_id).await?;
    board.start_chat(&caller, project_id, message).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "chat", input = Json, output = super::JsonResponse)]
pub async fn act_in_chat(thread_id: ThreadId, action: ChatAction, operation_id: Option<String>) -> Result<Done, Error> {
    let (board, caller) = authenticate_with_idempotency_key(operation_id).await?;
    board.apply_chat_action(&caller, thread_id, None, action).await?;
    Ok(Done {})
}
