//! A loopback proxy that serves one run's tools to the command, and syncs files before and after each call.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{header::AUTHORIZATION, request::Parts},
    middleware::{Next, from_fn_with_state},
    response::Response,
    routing::{any, post},
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{
    CommandLine,
    permission::{self, Permissions},
    workspace_sync::WorkspaceSync,
};
use crate::{
    model::{Error, ErrorCode, JsonObject, Result, RunEnd, ToolDescription, WorkspacePath, limits, number},
    transport::mcp::{self, ToolProvider},
    worker::{Run, client::generate_token},
};

const FILE_WRITE_TOOLS: [&str; 4] = ["write_file", "append_file", "edit_file", "query_tables"];
const HANDOFF_TOOLS: [&str; 3] = ["update_project_task", "finish_assignment", "assign_project_task"];
const ASK_TOOL: &str = "ask_user";
/// An alias of `ask_user`. In non-interactive mode, Gemini CLI hides every tool with that name.
const GEMINI_ASK_TOOL: &str = "ask_user_on_board";

pub struct ToolProxy {
    pub url: Url,
    /// The bearer token of the proxy, valid only for this run.
    pub token: String,
    run: Arc<Run>,
    tools: Vec<ToolDescription>,
    permissions: Permissions,
    directory: std::path::PathBuf,
    /// `None` after [`Self::close`].
    workspace: Arc<Mutex<Option<OwnedMutexGuard<WorkspaceSync>>>>,
    /// Cancels a sync that has outlived its call.
    closing: CancellationToken,
    has_been_called: AtomicBool,
}

impl ToolProxy {
    pub fn new(
        run: Arc<Run>,
        tools: &[ToolDescription],
        mut workspace: OwnedMutexGuard<WorkspaceSync>,
        address: SocketAddr,
        command: &CommandLine,
    ) -> anyhow::Result<Self> {
        let mut tools: Vec<_> = tools.iter().filter_map(|tool| tool.for_role(run.claim.role)).collect();
        tools.extend(command.contains(permission::TOOL_NAME).then(permission::describe_tool));
        if command.contains("gemini") {
            let ask_tool = tools.iter().find(|tool| tool.name == ASK_TOOL).cloned();
            tools.extend(ask_tool.map(|tool| ToolDescription { name: GEMINI_ASK_TOOL.into(), ..tool }));
        }
        Ok(Self {
            url: format!("http://{address}").parse()?,
            token: generate_token()?,
            tools,
            permissions: Permissions::from_claim(&run.claim),
            directory: workspace.ensure_directory()?,
            workspace: Arc::new(Mutex::new(Some(workspace))),
            closing: CancellationToken::new(),
            has_been_called: AtomicBool::new(false),
            run,
        })
    }

    pub fn into_router(self: Arc<Self>) -> Router {
        let serve_mcp = async |State(proxy): State<Arc<Self>>, parts: Parts, body: Bytes| {
            mcp::serve(proxy.clone(), &proxy.url, Request::from_parts(parts, body.into())).await
        };
        Router::new()
            .route("/mcp", any(serve_mcp))
            .route("/tools/{name}", post(handle_http_call))
            .layer(DefaultBodyLimit::max(limits::MAX_JSON_BYTES))
            .layer(from_fn_with_state(self.clone(), require_token))
            .with_state(self)
    }

    /// Returns `true` once the command has called a tool.
    pub fn has_been_called(&self) -> bool {
        self.has_been_called.load(Ordering::Relaxed)
    }

    /// Syncs the working directory in a task of its own, so that an upload continues when the caller disconnects.
    pub async fn push(&self, explicit_paths: Vec<WorkspacePath>) -> Result<()> {
        let workspace = self.workspace.clone();
        let run = self.run.clone();
        let push = async move {
            workspace.lock().await.as_mut().ok_or_else(run_ended_error)?.push(&run, &explicit_paths).await
        };
        let pushed = tokio::spawn(self.closing.clone().run_until_cancelled_owned(push)).await;
        pushed.ok().flatten().ok_or_else(run_ended_error)?
    }

    /// Cancels any sync and returns the workspace guard, even if connections remain open. Returns `None` the second time.
    pub async fn close(&self) -> Option<OwnedMutexGuard<WorkspaceSync>> {
        self.closing.cancel();
        self.workspace.lock().await.take()
    }
}

fn run_ended_error() -> Error {
    ErrorCode::RunEnded.with_message("This run has ended.")
}

async fn require_token(State(proxy): State<Arc<ToolProxy>>, request: Request, next: Next) -> Result<Response> {
    let provided = request.headers().get(AUTHORIZATION).map(|header| Sha256::digest(header.as_bytes()));
    if provided != Some(Sha256::digest(format!("Bearer {}", proxy.token))) {
        return Err(ErrorCode::Unauthenticated.with_message("Send `Authorization: Bearer $TASKWATCH_RUN_TOKEN`."));
    }
    Ok(next.run(request).await)
}

/// Handles `POST /tools/{name}`, for commands that do not use MCP.
async fn handle_http_call(
    State(proxy): State<Arc<ToolProxy>>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<Json<Value>> {
    number::require_exact_numbers(&body)?;
    let arguments = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
    let arguments = arguments.map_err(|error| Error::invalid("The body", format!("is not a JSON object: {error}")))?;
    proxy.call(&name, arguments).await.map(Json)
}

impl ToolProvider for ToolProxy {
    const INSTRUCTIONS: &str = "The Taskwatch board's tools for your current turn.";

    async fn list(&self) -> Result<Vec<ToolDescription>> {
        Ok(self.tools.clone())
    }

    async fn call(&self, name: &str, arguments: JsonObject) -> Result<Value> {
        if !self.tools.iter().any(|tool| tool.name == name) {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
            return Err(ErrorCode::NotFound.with_message(format!(
                "A {} has only these tools: {}.",
                self.run.claim.role,
                names.join(", ")
            )));
        }
        self.has_been_called.store(true, Ordering::Relaxed);
        let mut arguments = Value::Object(arguments);
        self.push(rewrite_paths(&mut arguments, &self.directory)).await?;
        let mut guard = self.workspace.lock().await;
        let workspace = guard.as_mut().ok_or_else(run_ended_error)?;
        workspace.report_sync_errors(HANDOFF_TOOLS.contains(&name))?;
        if name == permission::TOOL_NAME {
            return self.permissions.decide(&self.run, &arguments).await;
        }
        let result: Value =
            self.run.call_tool_for_result(if name == GEMINI_ASK_TOOL { ASK_TOOL } else { name }, arguments).await?;
        if FILE_WRITE_TOOLS.contains(&name) && RunEnd::from_tool_result(&result).is_none() {
            workspace.pull(&self.run).await?;
        }
        Ok(result)
    }
}

/// Makes the `tables` and `output_path` of a `query_tables` call relative to `directory`.
///
/// They are not normalized, because a table's path may end with the name of a sheet.
fn rewrite_table_paths(arguments: &mut Value, directory: &std::path::Path) {
    let prefix = format!("{}{}", directory.display(), std::path::MAIN_SEPARATOR);
    let strip_directory = |path: &mut Value| {
        if let Some(relative_path) = path.as_str().and_then(|path| path.strip_prefix(&prefix)) {
            *path = relative_path.into();
        }
    };
    arguments.get_mut("output_path").into_iter().for_each(strip_directory);
    if let Some(tables) = arguments.get_mut("tables").and_then(Value::as_object_mut) {
        tables.values_mut().for_each(strip_directory);
    }
}

/// Rewrites the local paths in `arguments` as workspace paths, and returns those of `path` and `artifacts`.
fn rewrite_paths(arguments: &mut Value, directory: &std::path::Path) -> Vec<WorkspacePath> {
    rewrite_table_paths(arguments, directory);
    let rewrite_path = |object: &mut Value| {
        let path = object.get_mut("path")?;
        let provided = std::path::Path::new(path.as_str()?);
        let parsed = WorkspacePath::parse(provided.strip_prefix(directory).unwrap_or(provided).to_str()?).ok()?;
        *path = parsed.as_str().into();
        Some(parsed)
    };
    let top_level_path = rewrite_path(arguments);
    let artifacts = arguments.get_mut("artifacts").and_then(Value::as_array_mut).into_iter().flatten();
    artifacts.filter_map(rewrite_path).chain(top_level_path).collect()
}
