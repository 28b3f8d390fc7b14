//! Knowledge bases, their documents and search results.

use super::{DocumentId, JsonObject, KnowledgeBaseId, Timestamp, request_types, response_types, string_enum};

string_enum! {
    pub enum IfDocumentExists {
        Keep = "keep",
        Replace = "replace",
        Fail = "fail",
    }
}

response_types! {
    /// Documents that agents search with `search_knowledge`.
    pub struct KnowledgeBase {
        pub id: KnowledgeBaseId,
        pub name: String,
        pub description: Option<String>,
        pub configuration: JsonObject,
        pub documents_count: u32,
        pub total_size: u64,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
    }

    pub struct KnowledgeDocument {
        pub id: DocumentId,
        pub knowledge_base_id: KnowledgeBaseId,
        pub title: String,
        pub description: Option<String>,
        pub file_name: String,
        pub file_size: u64,
        pub created_at: Timestamp,
    }

    /// A part of a document that a search found.
    pub struct Passage {
        pub document: String,
        pub score: f64,
        pub text: String,
    }
}

request_types! {
    /// Creates or updates a knowledge base. A field that is left out keeps its value.
    #[derive(Default)]
    pub struct KnowledgeBaseSettings {
        /// Required on creation.
        pub name: Option<String>,
        pub description: Option<String>,
        /// Stored for your own use.
        pub configuration: Option<JsonObject>,
    }

    /// The fields that go with a document's `file`.
    #[derive(Default)]
    pub struct DocumentDetails {
        /// The file's name by default.
        pub title: Option<String>,
        pub description: Option<String>,
        /// What to do about documents that have this title: `keep` them (the default), `replace` them or `fail` with a 409.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub if_exists: Option<IfDocumentExists>,
    }
}
