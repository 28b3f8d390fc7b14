//! Queries on knowledge bases, their documents, and the inverted index of their terms.

use crate::{
    model::{
        AgentId, DocumentId, JsonObject, KnowledgeBase, KnowledgeBaseId, KnowledgeDocument, Page, Pagination, Result,
    },
    server::{
        store::{Conn, UnixMillis, record, sql},
        text::search::Weights,
    },
};

record! {
    pub struct KnowledgeBaseRow in "knowledge_bases" {
        id: KnowledgeBaseId,
        name: String,
        description: Option<String>,
        configuration: JsonObject,
        documents: u32,
        passages: u32,
        bytes: u64,
        created_at: UnixMillis,
        updated_at: UnixMillis,
    }
}

record! {
    pub struct DocumentRow in "documents" {
        id: DocumentId,
        base_id: KnowledgeBaseId,
        title: String,
        description: Option<String>,
        file_name: String,
        bytes: u64,
        passages: u32,
        created_at: UnixMillis,
    }
}

record! {
    pub struct PassageRow in "passages" {
        document_id: DocumentId,
        position: u32,
        text: String,
    }
}

record! {
    pub struct TermRow in "terms" {
        document_id: DocumentId,
        base_id: KnowledgeBaseId,
        term: String,
        weights: Weights,
    }
}

impl From<KnowledgeBaseRow> for KnowledgeBase {
    fn from(row: KnowledgeBaseRow) -> Self {
        Self {
            id: row.id,
            name: row.name,
            description: row.description,
            configuration: row.configuration,
            documents_count: row.documents,
            total_size: row.bytes,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
        }
    }
}

impl From<DocumentRow> for KnowledgeDocument {
    fn from(row: DocumentRow) -> Self {
        let DocumentRow { id, base_id, title, description, file_name, bytes, created_at, .. } = row;
        Self {
            id,
            knowledge_base_id: base_id,
            title,
            description,
            file_name,
            file_size: bytes,
            created_at: created_at.into(),
        }
    }
}

pub async fn get(conn: &mut Conn, id: KnowledgeBaseId) -> Result<KnowledgeBaseRow> {
    sql!(KnowledgeBaseRow, "WHERE id = $1", id).fetch_one(conn, "knowledge base").await
}

/// Returns the knowledge base `id`, and locks its row until the transaction ends.
pub async fn lock(conn: &mut Conn, id: KnowledgeBaseId) -> Result<KnowledgeBaseRow> {
    sql!(KnowledgeBaseRow, "WHERE id = $1", id).for_update(conn).fetch_one(conn, "knowledge base").await
}

/// Returns a page of the knowledge bases attached to `agent`, or of all if it is `None`.
pub async fn list_page(conn: &mut Conn, agent: Option<AgentId>, window: Pagination) -> Result<Page<KnowledgeBaseRow>> {
    sql!(KnowledgeBaseRow, "WHERE $1 IS NULL OR id IN (SELECT base_id FROM agent_knowledge WHERE agent_id = $1)", agent)
        .fetch_page(conn, "id", window)
        .await
}

pub async fn delete(conn: &mut Conn, id: KnowledgeBaseId) -> Result<()> {
    sql!("DELETE FROM knowledge_bases WHERE id = $1", id).execute(conn).await?;
    Ok(())
}

pub async fn set_attached(conn: &mut Conn, agent: AgentId, base: KnowledgeBaseId, is_attached: bool) -> Result<()> {
    let statement = if is_attached {
        sql!("INSERT INTO agent_knowledge (agent_id, base_id) VALUES ($1, $2) ON CONFLICT DO NOTHING", agent, base)
    } else {
        sql!("DELETE FROM agent_knowledge WHERE agent_id = $1 AND base_id = $2", agent, base)
    };
    statement.execute(conn).await?;
    Ok(())
}

pub async fn list_documents(conn: &mut Conn, base: KnowledgeBaseId, window: Pagination) -> Result<Page<DocumentRow>> {
    sql!(DocumentRow, "WHERE base_id = $1", base).fetch_page(conn, "id", window).await
}

pub async fn find_documents_by_title(conn: &mut Conn, base: KnowledgeBaseId, title: &str) -> Result<Vec<DocumentId>> {
    sql!("SELECT id FROM documents WHERE base_id = $1 AND title = $2", base, title).fetch_all(conn).await
}

/// Deletes the document `id`, and returns its passage count and its size in bytes.
pub async fn delete_document(conn: &mut Conn, base: KnowledgeBaseId, id: DocumentId) -> Result<(u32, u64)> {
    sql!("DELETE FROM documents WHERE base_id = $1 AND id = $2 RETURNING passages, bytes", base, id)
        .fetch_one(conn, "document")
        .await
}

/// Counts the passages in the knowledge bases attached to `agent`.
pub async fn count_searchable_passages(conn: &mut Conn, agent: AgentId) -> Result<u32> {
    sql!(
        "SELECT CAST(COALESCE(SUM(passages), 0) AS BIGINT) FROM knowledge_bases
         WHERE id IN (SELECT base_id FROM agent_knowledge WHERE agent_id = $1)",
        agent
    )
    .fetch_one(conn, "count")
    .await
}

/// Lists each document that contains `term`, with its weights, in the knowledge bases attached to `agent`.
pub async fn list_postings(conn: &mut Conn, agent: AgentId, term: &str) -> Result<Vec<(DocumentId, Weights)>> {
    sql!(
        "SELECT document_id, weights FROM terms
         WHERE term = $2 AND base_id IN (SELECT base_id FROM agent_knowledge WHERE agent_id = $1)",
        agent,
        term
    )
    .fetch_all(conn)
    .await
}

/// Returns the title of `document` and the text of its passage at `position`.
pub async fn find_passage(conn: &mut Conn, document: DocumentId, position: u32) -> Result<Option<(String, String)>> {
    sql!(
        "SELECT title, text FROM passages JOIN documents ON id = document_id WHERE document_id = $1 AND position = $2",
        document,
        position
    )
    .fetch_optional(conn)
    .await
}
