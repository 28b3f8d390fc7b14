//! External services that the server calls for an agent. Their secrets are write-only.

use super::{McpServerId, request_types, response_types, string_enum};

string_enum! {
    pub enum ProviderKind {
        Anthropic = "anthropic",
        /// OpenAI's Responses API.
        OpenAi = "openai",
        /// The Gemini API of Google AI Studio.
        Gemini = "gemini",
        /// Chat Completions at any URL.
        OpenAiCompatible = "openai_compatible",
    }
}

response_types! {
    pub struct Provider {
        /// What an agent's `model` starts with.
        pub name: String,
        pub kind: ProviderKind,
        pub base_url: String,
        pub has_key: bool,
        /// True after a restore without the secret key: the API key must be entered again.
        pub is_secret_lost: bool,
    }

    /// The outcome of a test call to an agent's model.
    pub struct ModelTest {
        pub is_ok: bool,
        /// What worked, or what is wrong and how to fix it.
        pub message: String,
    }

    pub struct McpServer {
        pub id: McpServerId,
        /// Its tools are named `<name>__<tool>`.
        pub name: String,
        pub url: String,
        pub has_token: bool,
        /// True after a restore without the secret key: the server must be added again, and `url` is empty.
        pub is_secret_lost: bool,
    }
}

request_types! {
    /// Replaces any provider of the same name. Without a new key it keeps the old one. A stored key never follows to
    /// another `base_url`, so that change needs `api_key`, which may be empty.
    pub struct NewProvider {
        /// `anthropic`, `openai`, `gemini` or `local` by default, after its kind.
        pub name: Option<String>,
        pub kind: ProviderKind,
        /// Such as http://127.0.0.1:11434/v1. Only `openai_compatible` needs one.
        pub base_url: Option<String>,
        /// Optional only for `openai_compatible`.
        pub api_key: Option<String>,
    }

    /// Replaces the agent's server of the same name, token and all. Another `url` also revokes its tools' grants.
    pub struct NewMcpServer {
        pub name: String,
        /// A streamable HTTP endpoint.
        pub url: String,
        /// Sent as a bearer token.
        pub token: Option<String>,
    }
}
