//! Executes a model's tool calls: the board's tools, those of MCP servers, and those of the agent loop itself.

use serde_json::Value;

use super::{
    external_tools::ExternalTool,
    prompt::{MEDIA_RESULT, Prompt},
    results::{READ_FILE, ResultLimit},
    toolbox::{FIND_TOOLS, READ_RESULT, Toolbox},
};
use crate::{
    model::{Result, get_extension},
    server::{
        board::llm_runs::{LlmRun, PromptFile},
        json,
        store::calls::{CallRow, CallState},
        task_transaction::UNKNOWN_OUTCOME,
        tools,
    },
};

/// The extensions of the files that `read_file` may return as media.
const MEDIA_EXTENSIONS: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "pdf"];
/// Enough to detect a file's format.
const PROBE_BYTES: u64 = 4096;

/// Executes, in order, the calls of the message at `index` that have no result. Returns `true` if the run continues.
pub async fn execute_open_calls(
    run: &LlmRun,
    toolbox: &Toolbox,
    prompt: &mut Prompt<'_>,
    index: usize,
    is_resumed: bool,
) -> Result<bool> {
    // A call that ends the turn must not run if the model wrote it before seeing a failure or a person's response.
    let mut has_unseen_results = is_resumed;
    let call_count = prompt.context.messages[index].calls.len();
    let limit = prompt.get_result_limit(call_count);
    for call_index in 0..call_count {
        let stored_call = &prompt.context.messages[index].calls[call_index];
        if stored_call.result.is_none() {
            let mut call = stored_call.clone();
            if !execute_call(run, toolbox, prompt, &mut call, limit, has_unseen_results).await? {
                return Ok(false);
            }
            prompt.context.messages[index].calls[call_index] = call;
        }
        has_unseen_results |= prompt.context.messages[index].calls[call_index].state == CallState::Failed;
    }
    Ok(true)
}

/// Executes or rejects one call. Returns `true` if the run continues.
async fn execute_call(
    run: &LlmRun,
    toolbox: &Toolbox,
    prompt: &mut Prompt<'_>,
    call: &mut CallRow,
    limit: ResultLimit,
    has_unseen_results: bool,
) -> Result<bool> {
    let outcome: Result<Value, String> = match (tools::find(&call.name), toolbox.external.find(&call.name)) {
        _ if call.state == CallState::Sent => Err(UNKNOWN_OUTCOME.into()),
        _ if !call.arguments.is_object() => Err(
            "The arguments are not a JSON object, so nothing was run. If they were cut short, write less in one call.".into(),
        ),
        (Ok(tool), _) if tool.ends_turn && has_unseen_results => Err(
            "This call was not run, because it would end your turn. Read the other results, then call it again if it is still right.".into(),
        ),
        (Ok(tool), _) if tool.name == READ_FILE => match read_media(run, prompt, call).await? {
            Some(outcome) => outcome,
            None => return run.call_server_tool(tool, &limit.bound_read_arguments(&call.arguments), call).await,
        },
        (Ok(tool), _) => return run.call_server_tool(tool, &call.arguments.clone(), call).await,
        (_, Some(tool)) => return call_external_tool(run, toolbox, tool, call).await,
        _ if call.name == READ_RESULT => {
            let earlier_calls = prompt.context.messages.iter().flat_map(|message| &message.calls);
            limit.read_result(&call.arguments, earlier_calls).map(Value::String)
        }
        _ if call.name == FIND_TOOLS => match call.arguments["query"].as_str() {
            Some(query) => Ok(toolbox.find_tools(query)),
            None => Err("query must be a string of keywords.".into()),
        },
        _ => Err("No tool of that name is available, so nothing was run.".into()),
    };
    run.finish_call(call, outcome.as_ref().map_err(String::as_str)).await?;
    Ok(true)
}

/// Executes a `read_file` call for an image or a scanned PDF. Returns `None` if the tool itself must run instead.
async fn read_media(run: &LlmRun, prompt: &mut Prompt<'_>, call: &CallRow) -> Result<Option<Result<Value, String>>> {
    let path = call.arguments["path"].as_str().unwrap_or_default();
    // With a `task_key`, the path may be another task's.
    let is_own_task = call.arguments["task_key"]
        .as_str()
        .is_none_or(|key| key.is_empty() || run.claim.task.as_ref().is_some_and(|task| task.task_key == key));
    if !is_own_task || !MEDIA_EXTENSIONS.contains(&get_extension(path).as_str()) {
        return Ok(None);
    }
    Ok(match run.load_file(path, PROBE_BYTES).await? {
        Some(PromptFile::Media(file)) => Some(if prompt.media.insert(Some(call.id), file) {
            Ok(MEDIA_RESULT.into())
        } else {
            Err("Too many files are being viewed at once. Read this one again in your next step.".into())
        }),
        Some(PromptFile::Unreadable { reason }) => Some(Err(format!("`{path}` cannot be read. {reason}"))),
        Some(PromptFile::Text { .. }) | None => None,
    })
}

/// Validates, authorizes and sends a call of an MCP server's `tool`. Returns `true` if the run continues.
async fn call_external_tool(run: &LlmRun, toolbox: &Toolbox, tool: &ExternalTool, call: &mut CallRow) -> Result<bool> {
    // The model may have been given a looser schema.
    if let Err(error) = json::check_against_schema("arguments", &call.arguments, &tool.description.input_schema) {
        run.finish_call(call, Err(&error.message)).await?;
        return Ok(true);
    }
    run.authorize_external_call(tool.server_id, &tool.description, call).await?;
    if call.state == CallState::Sent {
        let outcome = toolbox.external.call(tool, call.arguments.clone()).await.map(Value::String);
        run.finish_call(call, outcome.as_ref().map_err(String::as_str)).await?;
    }
    Ok(call.state != CallState::Asked)
}
