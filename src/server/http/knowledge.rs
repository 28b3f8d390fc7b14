//! Routes for knowledge bases and their documents.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    admin::AgentPath,
    extract::{JsonBody, Paging, PathParams, QueryParams, path_params},
    multipart::DocumentForm,
    routes,
};
use crate::{
    model::{
        AgentId, DocumentId, Done, KnowledgeBase, KnowledgeBaseId, KnowledgeBaseSettings, KnowledgeDocument, Page,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        GET "/ai/knowledge-bases" => list_bases, "List knowledge bases";
        POST "/ai/knowledge-bases" => create_base, "Create a knowledge base";
        GET "/ai/knowledge-bases/{base_id}" => get_base, "Get a knowledge base";
        PATCH "/ai/knowledge-bases/{base_id}" => update_base, "Update a knowledge base";
        DELETE "/ai/knowledge-bases/{base_id}" => delete_base, "Delete a knowledge base with its documents";
        GET "/ai/knowledge-bases/{base_id}/documents" => list_documents, "List documents";
        POST "/ai/knowledge-bases/{base_id}/documents" => add_document, "Upload a text or Markdown document";
        DELETE "/ai/knowledge-bases/{base_id}/documents/{document_id}" => delete_document, "Delete a document";
        GET "/ai/agents/{agent_id}/knowledge-bases" => list_attached_bases, "List the knowledge bases that an agent searches";
        POST "/ai/agents/{agent_id}/knowledge-bases/{base_id}" => set_base_attached::<true>, "Let an agent search a knowledge base";
        DELETE "/ai/agents/{agent_id}/knowledge-bases/{base_id}" => set_base_attached::<false>, "Take a knowledge base from an agent";
    }
}

path_params! {
    BasePath { base_id: KnowledgeBaseId }
    DocumentPath { base_id: KnowledgeBaseId, document_id: DocumentId }
    AttachmentPath { agent_id: AgentId, base_id: KnowledgeBaseId }
}

async fn list_bases(
    board: State<Board>,
    caller: Caller,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<KnowledgeBase>> {
    board.list_knowledge_bases(&caller, None, paging.to_pagination()?).await.map(Json)
}

async fn create_base(
    board: State<Board>,
    caller: Caller,
    JsonBody(settings): JsonBody<KnowledgeBaseSettings>,
) -> JsonResult<KnowledgeBase> {
    board.create_knowledge_base(&caller, None, settings).await.map(Json)
}

async fn get_base(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<BasePath>,
) -> JsonResult<KnowledgeBase> {
    board.get_knowledge_base(&caller, path.base_id).await.map(Json)
}

async fn update_base(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<BasePath>,
    JsonBody(settings): JsonBody<KnowledgeBaseSettings>,
) -> JsonResult<KnowledgeBase> {
    board.update_knowledge_base(&caller, path.base_id, settings).await.map(Json)
}

async fn delete_base(board: State<Board>, caller: Caller, PathParams(path): PathParams<BasePath>) -> JsonResult<Done> {
    board.delete_knowledge_base(&caller, path.base_id).await.map(Json)
}

async fn list_documents(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<BasePath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<KnowledgeDocument>> {
    board.list_documents(&caller, path.base_id, paging.to_pagination()?).await.map(Json)
}

async fn add_document(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<BasePath>,
    form: DocumentForm,
) -> JsonResult<KnowledgeDocument> {
    // Authorize the caller before reading the body.
    board.get_knowledge_base(&caller, path.base_id).await?;
    let (details, file_name, bytes) = form.read().await?;
    board.add_document(&caller, path.base_id, details, file_name, bytes).await.map(Json)
}

async fn delete_document(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<DocumentPath>,
) -> JsonResult<Done> {
    board.delete_document(&caller, path.base_id, path.document_id).await.map(Json)
}

async fn list_attached_bases(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AgentPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<KnowledgeBase>> {
    board.list_knowledge_bases(&caller, Some(path.agent_id), paging.to_pagination()?).await.map(Json)
}

async fn set_base_attached<const ATTACHED: bool>(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<AttachmentPath>,
) -> JsonResult<Done> {
    board.set_knowledge_base_attached(&caller, path.agent_id, path.base_id, ATTACHED).await.map(Json)
}
