//! Serves the agent tools over MCP.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::Response,
};
use serde_json::{Value, json};

use super::extract::{FilePath, read_body};
use crate::{
    agent_prompt,
    model::{AgentRole, ClaimRequest, Error, JsonObject, Result, RunId, ToolDescription},
    server::{Board, board::Caller, json, tools},
    transport::mcp::{self, ToolProvider},
};

const CLAIM_TASK: &str = "claim_task";
const GET_FILE_URL: &str = "get_file_url";
/// The default long-poll duration of `claim_task`. Some clients time out a call after 5 s.
const DEFAULT_WAIT_SECONDS: u32 = 3;

pub async fn handle_request(State(board): State<Board>, caller: Caller, request: Request) -> Result<Response> {
    caller.require_agent()?;
    let url = board.config().public_url.clone();
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, read_body(body).await?);
    Ok(mcp::serve(Arc::new(AgentTools { board, caller }), &url, request).await)
}

struct AgentTools {
    board: Board,
    caller: Caller,
}

/// The arguments that every call accepts in addition to the tool's own.
#[derive(serde::Deserialize)]
struct CommonArguments {
    run_id: Option<RunId>,
    idempotency_key: Option<String>,
}

impl ToolProvider for AgentTools {
    const INSTRUCTIONS: &str = "Taskwatch is a board of tasks that people have handed to you. Call claim_task for your next \
        turn, follow its `guidance`, and pass its run_id to every other tool. A result with `run` set to \"suspended\" or \
        \"ended\" closes that run: call claim_task again for a person's reply or for other work.";

    async fn list(&self) -> Result<Vec<ToolDescription>> {
        let tool = |name: &str, description: &str, input_schema| ToolDescription {
            name: name.into(),
            description: description.into(),
            roles: Vec::new(),
            input_schema,
        };
        let claim = tool(
            CLAIM_TASK,
            "Takes your next turn on a task or in a chat, with any reply that you waited for. `run_id` is null when there is no work.",
            json!({ "type": "object", "properties": {
                "wait_seconds": { "type": "integer", "description": "How long to wait for work: 0 to 25, and 3 by default." },
                "project_id": { "type": "string" },
                "task_key": { "type": "string", "description": "Takes only this task, such as TASK-12." },
            }}),
        );
        let file_url_tool = tool(
            GET_FILE_URL,
            "Returns a URL for a binary or large workspace file. GET downloads it and PUT stores it, with no key, for an hour \
             or until the run ends.",
            json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] }),
        );
        let server_tools = self.board.list_tools(&self.caller).await?.tools.iter().cloned();
        Ok([claim].into_iter().chain(server_tools).chain([file_url_tool]).map(add_common_arguments).collect())
    }

    async fn call(&self, name: &str, mut arguments: JsonObject) -> Result<Value> {
        let common_fields = ["run_id", "idempotency_key"].into_iter().filter_map(|field| arguments.remove_entry(field));
        let CommonArguments { run_id, idempotency_key } = json::deserialize(Value::Object(common_fields.collect()))?;
        let caller =
            self.caller.clone().with_idempotency_key(idempotency_key.as_deref().filter(|key| !key.is_empty()))?;
        let run = run_id.ok_or_else(|| Error::invalid("run_id", "is required; claim_task returns it"));
        let arguments = Value::Object(arguments);
        match name {
            CLAIM_TASK => self.claim(&caller, json::deserialize(arguments)?).await,
            GET_FILE_URL => {
                let FilePath { path } = json::deserialize(arguments)?;
                Ok(json!({ "url": self.board.create_file_link(&caller, run?, &path).await? }))
            }
            _ => self.board.call_tool(&caller, run?, name, arguments).await,
        }
    }
}

impl AgentTools {
    async fn claim(&self, caller: &Caller, mut request: ClaimRequest) -> Result<Value> {
        request.wait_seconds.get_or_insert(DEFAULT_WAIT_SECONDS);
        let Some(claim) = self.board.claim(caller, request).await? else {
            return Ok(
                json!({ "run_id": null, "guidance": "There is no work for you now. Call claim_task again later." }),
            );
        };
        let mut result = json::to_value(&claim)?;
        result["guidance"] = format!(
            "{} {} The task's files are on the board, not on your disk: use read_file and write_file. Call heartbeat \
             during long work, before lease_expires_at.",
            agent_prompt::format_role_instructions(claim.role),
            if claim.role == AgentRole::Conversation { "Answer with the reply tool." } else { "" }
        )
        .into();
        Ok(result)
    }
}

/// Adds [`CommonArguments`] to `tool`'s schema, and any role restriction to its description.
fn add_common_arguments(mut tool: ToolDescription) -> ToolDescription {
    let properties = &mut tool.input_schema["properties"];
    properties["idempotency_key"] =
        json!({ "type": "string", "description": "A repeat with this key returns the first result." });
    if tool.name != CLAIM_TASK {
        properties["run_id"] = json!({ "type": "string", "description": "From claim_task." });
        tool.require_argument("run_id");
    }
    if !tool.roles.is_empty() && tool.roles != tools::ALL_ROLES {
        let roles: Vec<_> = tool.roles.iter().map(ToString::to_string).collect();
        tool.description += &format!(" Roles: {}.", roles.join(", "));
    }
    tool
}
