//! Manages knowledge bases and their documents.

use sha2::{Digest, Sha256};

use crate::{
    model::{
        AgentId, DocumentDetails, DocumentId, Done, ErrorCode, IfDocumentExists, JsonObject, KnowledgeBase,
        KnowledgeBaseId, KnowledgeBaseSettings, KnowledgeDocument, Page, Pagination, Result, Validator, limits, text,
    },
    server::{
        OrInternal,
        board::{Board, Caller, begin},
        store::{
            Conn, Record, UnixMillis, agents,
            knowledge::{self, DocumentRow, KnowledgeBaseRow, PassageRow, TermRow},
            new_id,
        },
        text::{encoding::decode, search},
        workspace::Content,
    },
};

/// Validates `settings` and applies them to `base`, which the caller then stores.
fn apply_settings(settings: KnowledgeBaseSettings, base: &mut KnowledgeBaseRow) -> Result<()> {
    let mut validator = Validator::default();
    base.name = validator.validate_line("name", settings.name.as_ref().unwrap_or(&base.name), limits::MAX_NAME_CHARS);
    base.description =
        validator.validate_optional_text("description", settings.description.or(base.description.take()).as_deref());
    validator.validate_json_size("configuration", &settings.configuration, limits::MAX_METADATA_BYTES);
    if let Some(configuration) = settings.configuration {
        base.configuration = configuration;
    }
    base.updated_at = UnixMillis::now();
    validator.finish()
}

/// The rows that adding a document inserts.
struct PreparedDocument {
    document: DocumentRow,
    passages: Vec<PassageRow>,
    terms: Vec<TermRow>,
}

/// Indexes `text`, and returns the rows to insert. It is CPU-bound, so it runs before any lock is taken.
fn prepare_document(
    base_id: KnowledgeBaseId,
    details: &DocumentDetails,
    file_name: &str,
    text: &str,
    byte_count: usize,
) -> Result<PreparedDocument> {
    let mut validator = Validator::default();
    let file_name = validator.validate_line("file", file_name, limits::MAX_TITLE_CHARS);
    let title = validator.validate_line("title", details.title.as_ref().unwrap_or(&file_name), limits::MAX_TITLE_CHARS);
    let description = validator.validate_optional_text("description", details.description.as_deref());
    let text = text::normalize_line_endings(text);
    validator.require(!text::trim(&text).is_empty(), "file", &format!("`{file_name}` is empty"));
    validator.finish()?;

    let document_id = new_id();
    let passages = search::split_passages(&text);
    let terms = search::build_index(&title, &passages).into_iter();
    let mut terms: Vec<_> = terms.map(|(term, weights)| TermRow { document_id, base_id, term, weights }).collect();
    terms.sort_unstable_by(|a, b| a.term.cmp(&b.term));
    let document = DocumentRow {
        id: document_id,
        base_id,
        title,
        description,
        file_name,
        bytes: byte_count as u64,
        passages: passages.len() as u32,
        created_at: UnixMillis::now(),
    };
    let to_passage_row = |(text, position): (&str, u32)| PassageRow { document_id, position, text: text.into() };
    let passages = passages.into_iter().zip(0..).map(to_passage_row).collect();
    Ok(PreparedDocument { document, passages, terms })
}

/// Deletes `document`, and subtracts it from the totals of `base`, which the caller then stores.
async fn remove_document(conn: &mut Conn, base: &mut KnowledgeBaseRow, document: DocumentId) -> Result<()> {
    let (passages, bytes) = knowledge::delete_document(conn, base.id, document).await?;
    base.documents -= 1;
    base.passages -= passages;
    base.bytes -= bytes;
    Ok(())
}

impl Board {
    /// Creates a knowledge base, and attaches it to `agent` if one is given.
    pub async fn create_knowledge_base(
        &self,
        caller: &Caller,
        agent: Option<AgentId>,
        settings: KnowledgeBaseSettings,
    ) -> Result<KnowledgeBase> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "create_knowledge_base", agent, settings);
        let id = new_id();
        let mut base = KnowledgeBaseRow {
            id,
            name: String::new(),
            description: None,
            configuration: JsonObject::new(),
            documents: 0,
            passages: 0,
            bytes: 0,
            created_at: UnixMillis::now(),
            updated_at: UnixMillis::now(),
        };
        apply_settings(settings, &mut base)?;
        base.insert(command.conn()).await?;
        if let Some(agent) = agent {
            agents::get(command.conn(), agent).await?;
            knowledge::set_attached(command.conn(), agent, id, true).await?;
        }
        command.commit(base.into()).await
    }

    pub async fn update_knowledge_base(
        &self,
        caller: &Caller,
        id: KnowledgeBaseId,
        settings: KnowledgeBaseSettings,
    ) -> Result<KnowledgeBase> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "update_knowledge_base", id, settings);
        let mut base = knowledge::lock(command.conn(), id).await?;
        apply_settings(settings, &mut base)?;
        base.update(command.conn()).await?;
        command.commit(base.into()).await
    }

    pub async fn delete_knowledge_base(&self, caller: &Caller, id: KnowledgeBaseId) -> Result<Done> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "delete_knowledge_base", id);
        knowledge::lock(command.conn(), id).await?;
        knowledge::delete(command.conn(), id).await?;
        command.commit(Done {}).await
    }

    pub async fn get_knowledge_base(&self, caller: &Caller, id: KnowledgeBaseId) -> Result<KnowledgeBase> {
        caller.require_manager()?;
        Ok(knowledge::get(&mut *self.database().read().await?, id).await?.into())
    }

    /// Lists the knowledge bases attached to `agent`, or all of them if `agent` is `None`.
    pub async fn list_knowledge_bases(
        &self,
        caller: &Caller,
        agent: Option<AgentId>,
        pagination: Pagination,
    ) -> Result<Page<KnowledgeBase>> {
        caller.require_manager()?;
        let mut conn = self.database().read().await?;
        if let Some(agent) = agent {
            agents::get(&mut conn, agent).await?;
        }
        Ok(knowledge::list_page(&mut conn, agent, pagination).await?.map(Into::into))
    }

    /// Attaches the knowledge base `id` to `agent`, or detaches it.
    pub async fn set_knowledge_base_attached(
        &self,
        caller: &Caller,
        agent: AgentId,
        id: KnowledgeBaseId,
        is_attached: bool,
    ) -> Result<Done> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "attach_knowledge_base", agent, id, is_attached);
        agents::get(command.conn(), agent).await?;
        knowledge::get(command.conn(), id).await?;
        knowledge::set_attached(command.conn(), agent, id, is_attached).await?;
        command.commit(Done {}).await
    }

    /// Returns the text of an uploaded file, or an error that names `file_name` and the cause.
    async fn extract_document_text(&self, file_name: &str, bytes: Vec<u8>) -> Result<String> {
        let reject = |reason: &str| ErrorCode::Invalid.with_message(format!("`{file_name}` cannot be added. {reason}"));
        let extracted =
            self.text_extractor().extract_bytes(bytes.into()).await?.map_err(|cause| reject(&cause.reason))?;
        match extracted.content {
            Content::Rendered(text) if text.len() <= limits::MAX_DOCUMENT_TEXT_BYTES => {
                Ok(decode(&text, true).unwrap_or_default())
            }
            _ => {
                Err(ErrorCode::TooLarge.with_message(format!("The text of `{file_name}` is over the limit of 2 MiB.")))
            }
        }
    }

    /// Indexes `bytes` as a document of the knowledge base `id`. `details.if_exists` decides how to treat a duplicate
    /// title.
    pub async fn add_document(
        &self,
        caller: &Caller,
        id: KnowledgeBaseId,
        details: DocumentDetails,
        file_name: String,
        bytes: Vec<u8>,
    ) -> Result<KnowledgeDocument> {
        caller.require_manager()?;
        self.database().require_free_space()?;
        let if_exists = details.if_exists.unwrap_or(IfDocumentExists::Keep);
        let request = (details.clone(), file_name.clone(), hex::encode(Sha256::digest(&bytes)));
        let byte_count = bytes.len();
        let text = self.extract_document_text(&file_name, bytes).await?;
        let prepared =
            tokio::task::spawn_blocking(move || prepare_document(id, &details, &file_name, &text, byte_count));
        let PreparedDocument { document, passages, terms } = prepared.await.or_internal()??;

        let mut command = begin!(self, caller, "add_document", id, request);
        let mut base = knowledge::lock(command.conn(), id).await?;
        for existing in knowledge::find_documents_by_title(command.conn(), id, &document.title).await? {
            match if_exists {
                IfDocumentExists::Keep => {}
                IfDocumentExists::Replace => remove_document(command.conn(), &mut base, existing).await?,
                IfDocumentExists::Fail => {
                    return Err(ErrorCode::Conflict
                        .with_message(format!("This knowledge base already has “{}”.", document.title)));
                }
            }
        }
        document.insert(command.conn()).await?;
        PassageRow::insert_all(&passages, command.conn()).await?;
        TermRow::insert_all(&terms, command.conn()).await?;
        base.documents += 1;
        base.passages += document.passages;
        base.bytes += document.bytes;
        base.updated_at = document.created_at;
        base.update(command.conn()).await?;
        command.commit(document.into()).await
    }

    pub async fn list_documents(
        &self,
        caller: &Caller,
        id: KnowledgeBaseId,
        pagination: Pagination,
    ) -> Result<Page<KnowledgeDocument>> {
        self.get_knowledge_base(caller, id).await?;
        Ok(knowledge::list_documents(&mut *self.database().read().await?, id, pagination).await?.map(Into::into))
    }

    pub async fn delete_document(&self, caller: &Caller, id: KnowledgeBaseId, document: DocumentId) -> Result<Done> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "delete_document", id, document);
        let mut base = knowledge::lock(command.conn(), id).await?;
        remove_document(command.conn(), &mut base, document).await?;
        base.updated_at = UnixMillis::now();
        base.update(command.conn()).await?;
        command.commit(Done {}).await
    }
}
