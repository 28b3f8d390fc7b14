//! Connects to the MCP servers that an administrator attached to an agent, and calls their tools.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use futures::future::join_all;
use rmcp::{
    RoleClient, ServiceError,
    model::{CallToolRequestParams, ContentBlock, ProtocolVersion, ResourceContents, Tool},
    service::{ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig},
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use crate::{
    model::{McpServerId, Result, ToolDescription, limits, text},
    server::{
        store::{cipher::Cipher, providers::McpServerRow},
        task_transaction::UNKNOWN_OUTCOME,
    },
    transport,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_TOOL_NAME_CHARS: usize = 64;

type McpConnection = RunningService<RoleClient, ()>;

/// The MCP connections of one run, and the tools that they provide.
#[derive(Default)]
pub struct ExternalTools {
    connections: Vec<McpConnection>,
    tools: Vec<ExternalTool>,
}

pub struct ExternalTool {
    pub description: ToolDescription,
    pub server_id: McpServerId,
    /// The tool's name on its own server.
    remote_name: String,
    /// An index into `ExternalTools::connections`.
    connection_index: usize,
}

/// Truncates `name` and replaces characters with `_`, so that every provider accepts it.
pub fn sanitize_tool_name(name: &str) -> String {
    let sanitized =
        name.chars().take(MAX_TOOL_NAME_CHARS).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    if name.is_empty() { "_".into() } else { sanitized.collect() }
}

async fn connect_to_server(server: &McpServerRow, cipher: &Cipher) -> anyhow::Result<(McpConnection, Vec<Tool>)> {
    let url =
        cipher.decrypt(&server.url).context("its URL was lost in a restore; an administrator must add it again")?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.auth_header = server.token.as_ref().and_then(|token| cipher.decrypt(token));
    let transport = StreamableHttpClientTransport::with_client(transport::build_http_client(&url)?, config);
    let lifecycle =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
    let connection = ().serve_with_lifecycle(transport, lifecycle).await?;
    let tools = connection.list_all_tools().await?;
    Ok((connection, tools))
}

impl ExternalTools {
    /// Connects to `servers` concurrently. Also returns a warning for each unusable server, which is skipped.
    pub async fn connect(servers: &[McpServerRow], cipher: &Cipher) -> (Self, Vec<String>) {
        let mut external_tools = Self::default();
        let mut warnings = Vec::new();
        let results =
            join_all(servers.iter().map(|server| timeout(CONNECT_TIMEOUT, connect_to_server(server, cipher)))).await;
        for (server, result) in servers.iter().zip(results) {
            match result.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok((connection, tools)) => {
                    tools.into_iter().for_each(|tool| external_tools.add_tool(server, tool));
                    external_tools.connections.push(connection);
                }
                Err(error) => {
                    // Redact the token and the URL, which may also be secret: every project member can read this.
                    let secrets = [Some(&server.url), server.token.as_ref()].into_iter().flatten();
                    let secrets = secrets.filter_map(|secret| cipher.decrypt(secret));
                    let cause =
                        secrets.fold(error.root_cause().to_string(), |cause, secret| cause.replace(&secret, "…"));
                    // Strip `rmcp`'s prefix, which holds only type names.
                    let cause = cause.split_once("] error: ").map_or(&*cause, |(_, cause)| cause);
                    let cause =
                        text::truncate_chars(&text::join_lines(&cause.replace('\0', "")), limits::MAX_NOTE_CHARS);
                    warnings.push(format!(
                        "The MCP server {} cannot be used, so its tools are missing: {cause}",
                        server.name
                    ));
                }
            }
        }
        external_tools.disambiguate_names();
        (external_tools, warnings)
    }

    /// Registers `tool` for the connection that is pushed next, unless its server has listed it already.
    fn add_tool(&mut self, server: &McpServerRow, tool: Tool) {
        if self.tools.iter().any(|added| added.server_id == server.id && added.remote_name == tool.name) {
            return;
        }
        let name = sanitize_tool_name(&format!("{}__{}", server.name, tool.name));
        let schema = (*tool.input_schema).clone();
        let description = tool.description.unwrap_or_default().replace('\0', "");
        self.tools.push(ExternalTool {
            description: ToolDescription { name, description, roles: Vec::new(), input_schema: schema.into() },
            server_id: server.id,
            remote_name: tool.name.into(),
            connection_index: self.connections.len(),
        });
    }

    /// Ends each name that several tools share with a hash.
    ///
    /// None keeps the shared name, so that its grants cannot pass to another tool when a server reorders its list.
    fn disambiguate_names(&mut self) {
        let mut name_counts = HashMap::<String, usize>::new();
        for tool in &self.tools {
            *name_counts.entry(tool.description.name.clone()).or_default() += 1;
        }
        for tool in self.tools.iter_mut().filter(|tool| name_counts[&tool.description.name] > 1) {
            let hash = Sha256::digest(format!("{}/{}", tool.server_id, tool.remote_name));
            let suffix = format!("_{}", hex::encode(&hash[..4]));
            tool.description.name.truncate(MAX_TOOL_NAME_CHARS - suffix.len());
            tool.description.name += &suffix;
        }
    }

    pub fn descriptions(&self) -> impl Iterator<Item = &ToolDescription> {
        self.tools.iter().map(|tool| &tool.description)
    }

    pub fn find(&self, name: &str) -> Option<&ExternalTool> {
        self.tools.iter().find(|tool| tool.description.name == name)
    }

    /// Calls `tool`, and returns its result or its error as text.
    pub async fn call(&self, tool: &ExternalTool, arguments: Value) -> Result<String, String> {
        let call = CallToolRequestParams::new(tool.remote_name.clone()).with_arguments(rmcp::model::object(arguments));
        let result = match timeout(CALL_TIMEOUT, self.connections[tool.connection_index].call_tool(call)).await {
            Ok(Ok(result)) => result,
            Ok(Err(ServiceError::McpError(error))) => return Err(error.message.into()),
            _ => return Err(UNKNOWN_OUTCOME.into()),
        };
        let blocks = result.content.iter().map(|block| match block {
            ContentBlock::Text(block) => block.text.as_str(),
            ContentBlock::ResourceLink(link) => &link.uri,
            ContentBlock::Resource(block)
                if let ResourceContents::TextResourceContents { text, .. } = &block.resource =>
            {
                text
            }
            _ => "[Content that is not text is left out.]",
        });
        let text = Some(blocks.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
        let text = text.or(result.structured_content.map(|value| value.to_string())).unwrap_or("(no output)".into());
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }
}
