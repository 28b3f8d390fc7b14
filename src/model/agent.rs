//! Agents and their settings.

use super::{AgentId, ApprovalRule, JsonObject, Timestamp, request_types, response_types};

response_types! {
    /// An agent, with the settings that apply to all of its tasks.
    pub struct Agent {
        pub id: AgentId,
        pub name: String,
        pub description: Option<String>,
        pub system_prompt: Option<String>,
        /// `provider/model`, for an agent that the server runs.
        pub model: Option<String>,
        pub token_budget: u32,
        /// Null if the default applies.
        pub context_tokens: Option<u32>,
        pub configuration: JsonObject,
        pub tool_approval_rules: Vec<ApprovalRule>,
        pub max_iterations: u32,
        pub lease_seconds: Option<u32>,
        pub last_seen_at: Option<Timestamp>,
        /// The `failure` that it last released a run with, until it next calls a tool.
        pub failure: Option<String>,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
    }
}

request_types! {
    /// Creates or updates an agent. A field that is left out keeps its value or takes its default.
    #[derive(Default)]
    pub struct AgentSettings {
        /// Required on creation.
        pub name: Option<String>,
        /// Serves as the system prompt when there is none.
        pub description: Option<String>,
        pub system_prompt: Option<String>,
        /// `provider/model` makes the server run the agent. An empty text leaves it to a program with a key.
        pub model: Option<String>,
        /// The model's tokens for one task, or for one chat message; 5,000,000 by default.
        pub token_budget: Option<u32>,
        /// The model's context size, from 2,000. 0 restores the default: 128,000, or 4,096 on Ollama's port.
        pub context_tokens: Option<u32>,
        /// Stored for your own use.
        pub configuration: Option<JsonObject>,
        pub tool_approval_rules: Option<Vec<ApprovalRule>>,
        /// Model calls allowed in one run or, without a model, tool calls but heartbeats; 200 by default.
        pub max_iterations: Option<u32>,
        /// The server's `--lease-seconds` by default.
        pub lease_seconds: Option<u32>,
        /// Fields with the values that you last read. If one has changed since, the update is a 409.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub expected: Option<JsonObject>,
    }
}
