//! Serves a set of tools over MCP's streamable HTTP, without sessions.

use std::sync::Arc;

use axum::{body::Body, extract::Request, response::Response};
use futures::future::BoxFuture;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::{Value, json};
use url::Url;

use crate::model::{Error, JsonObject, Result, ToolDescription, limits, number};

/// A set of tools that [`serve`] exposes over MCP.
pub trait ToolProvider: Send + Sync + 'static {
    /// The `instructions` of the server's `initialize` response.
    const INSTRUCTIONS: &str;

    fn list(&self) -> impl Future<Output = Result<Vec<ToolDescription>>> + Send;

    fn call(&self, name: &str, arguments: JsonObject) -> impl Future<Output = Result<Value>> + Send;
}

/// The object-safe form of [`ToolProvider`], so that rmcp's large generic server is compiled once.
trait DynToolProvider: Send + Sync {
    fn get_instructions(&self) -> &'static str;
    fn list_tools(&self) -> BoxFuture<'_, Result<Vec<ToolDescription>>>;
    fn call_tool<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, Result<Value>>;
}

impl<T: ToolProvider> DynToolProvider for T {
    fn get_instructions(&self) -> &'static str {
        T::INSTRUCTIONS
    }

    fn list_tools(&self) -> BoxFuture<'_, Result<Vec<ToolDescription>>> {
        Box::pin(self.list())
    }

    fn call_tool<'a>(&'a self, name: &'a str, arguments: JsonObject) -> BoxFuture<'a, Result<Value>> {
        Box::pin(self.call(name, arguments))
    }
}

/// Handles one MCP `request`. Its `Host` must be that of `url` or loopback, and its `Origin`, if any, that of `url`.
pub async fn serve(provider: Arc<impl ToolProvider>, url: &Url, request: Request<Vec<u8>>) -> Response {
    // Check the raw body, because rmcp has already rounded the numbers when it calls the handler.
    let rounding_error = number::require_exact_numbers(request.body()).err();
    serve_handler(McpHandler { provider, rounding_error }, url, request.map(Body::from)).await
}

async fn serve_handler(handler: McpHandler, url: &Url, request: Request) -> Response {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts([host, "localhost", "127.0.0.1", "::1"])
        .with_allowed_origins([format!("{}://{host}:{port}", url.scheme())])
        .with_max_request_body_bytes(limits::MAX_JSON_BYTES);
    let service =
        StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.map(Body::new)
}

#[derive(Clone)]
struct McpHandler {
    provider: Arc<dyn DynToolProvider>,
    /// Set if the request contains a number that would be rounded. A tool call then fails with this error.
    rounding_error: Option<Error>,
}

impl ServerHandler for McpHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("taskwatch", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.provider.get_instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.provider.list_tools().await.map_err(|error| ErrorData::internal_error(error.message, None))?;
        let to_mcp_tool =
            |tool: ToolDescription| Tool::new(tool.name, tool.description, rmcp::model::object(tool.input_schema));
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(to_mcp_tool).collect()))
    }

    /// Calls a tool. A failure is returned as a result, not a protocol error, because only results reach the model.
    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(error) = &self.rounding_error {
            return Ok(CallToolResponse::Complete(CallToolResult::structured_error(json!(error))));
        }
        // Cancel the call when the client disconnects. Otherwise a claim could lease an assignment that no agent runs.
        let outcome = context
            .ct
            .run_until_cancelled(self.provider.call_tool(&call.name, call.arguments.unwrap_or_default()))
            .await;
        Ok(CallToolResponse::Complete(
            match outcome.ok_or_else(|| ErrorData::internal_error("The call was cancelled.", None))? {
                Ok(Value::String(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
                Ok(result) => CallToolResult::structured(result),
                Err(error) => CallToolResult::structured_error(json!(error)),
            },
        ))
    }
}
