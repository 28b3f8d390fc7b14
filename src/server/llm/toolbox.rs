//! Chooses the tools that a run's model is offered, within its provider's limit and its context size.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{
    external_tools::{ExternalTools, sanitize_tool_name},
    schemas::{flatten_schema, parse_quoted_arguments},
    tokens::estimate_text_tokens,
};
use crate::{
    model::{Claim, ToolDescription},
    server::{board::llm_runs::RunContext, tools},
};

/// The tools that the agent loop itself provides.
pub const READ_RESULT: &str = "read_result";
pub const FIND_TOOLS: &str = "find_tools";
const CALL_TOOL: &str = "call_tool";

/// OpenAI's limit, and the lowest of any provider.
const MAX_TOOLS: usize = 128;
const MAX_FOUND_TOOLS: usize = 5;

/// The tools of one run.
pub struct Toolbox {
    pub external: ExternalTools,
    /// The tools in each request, but for `read_result`.
    offered: Vec<ToolDescription>,
    is_compact: bool,
}

impl Toolbox {
    /// Offers the useful built-in tools, then the `external` tools that fit. `find_tools` reaches the rest.
    pub fn new(claim: &Claim, context: &RunContext, external: ExternalTools) -> Self {
        let is_compact = context.is_small();
        let is_useful = |tool: &&ToolDescription| match tool.name.as_str() {
            "heartbeat" | "log_message" | "reply" | "request_approval" | "list_threads" | "report_usage" => false,
            "assign_project_task" => !context.lanes.is_empty(),
            "search_knowledge" => context.has_knowledge,
            "resolve_comments" => !claim.comments.is_empty(),
            "append_file" | "edit_file" | "notify" | "post_comment" => !is_compact,
            "get_project_task" | "create_project_task" => !is_compact || claim.task.is_none(),
            _ => true,
        };
        let built_in = tools::list().tools.iter().filter(is_useful).filter_map(|tool| tool.for_role(claim.role));
        let mut offered: Vec<_> = built_in.map(|tool| if is_compact { shorten_tool(tool) } else { tool }).collect();

        let mut remaining_tokens = context.context_tokens / 3;
        let mut unlisted_count = 0;
        let search_tools = describe_search_tools(0);
        for tool in external.descriptions() {
            let tool = ToolDescription { input_schema: flatten_schema(&tool.input_schema), ..tool.clone() };
            // One entry is reserved for `read_result`.
            let has_capacity = offered.len() + search_tools.len() + 1 < MAX_TOOLS;
            match remaining_tokens.checked_sub(estimate_tool_tokens(&tool)).filter(|_| has_capacity) {
                Some(remainder) => {
                    remaining_tokens = remainder;
                    offered.push(tool);
                }
                None => unlisted_count += 1,
            }
        }
        if unlisted_count > 0 {
            offered.extend(describe_search_tools(unlisted_count));
        }
        Self { external, offered, is_compact }
    }

    /// Lists the tools for a request. A small model is offered `read_result` only if `has_truncated_result`.
    pub fn list(&self, has_truncated_result: bool) -> Vec<ToolDescription> {
        let read_result = describe_tool(
            READ_RESULT,
            "Reads more of a tool's result that was truncated.".into(),
            json!({ "call_id": { "type": "string" }, "offset": { "type": "integer" } }),
        );
        self.offered.iter().cloned().chain((has_truncated_result || !self.is_compact).then_some(read_result)).collect()
    }

    /// Returns the call that the model meant: it unwraps `call_tool`, and parses arguments that were quoted.
    pub fn normalize_call(&self, (mut name, mut arguments): (String, Value)) -> (String, Value) {
        parse_quoted_arguments(&mut arguments, &json!({ "type": "object" }));
        if name == CALL_TOOL
            && let Some(inner_name) = arguments["name"].as_str()
        {
            name = sanitize_tool_name(inner_name);
            arguments = arguments.get_mut("arguments").map_or(json!({}), Value::take);
        }
        if let Some(tool) = tools::list().tools.iter().find(|tool| tool.name == name) {
            parse_quoted_arguments(&mut arguments, &tool.input_schema);
            expand_artifact_paths(&mut arguments);
        } else if let Some(tool) = self.external.find(&name) {
            parse_quoted_arguments(&mut arguments, &tool.description.input_schema);
        } else if name == READ_RESULT {
            parse_quoted_arguments(&mut arguments, &json!({ "properties": { "offset": { "type": "integer" } } }));
        }
        (name, arguments)
    }

    /// Returns the external tools whose name or description has the most words of `query`.
    pub fn find_tools(&self, query: &str) -> Value {
        let query = query.to_lowercase();
        let count_matches = |text: &str| {
            let text = text.to_lowercase();
            query.split_whitespace().filter(|word| text.contains(word)).count()
        };
        let compute_score = |tool: &ToolDescription| 2 * count_matches(&tool.name) + count_matches(&tool.description);
        let mut matching: Vec<_> = self.external.descriptions().filter(|tool| compute_score(tool) > 0).collect();
        matching.sort_by_cached_key(|tool| Reverse(compute_score(tool)));
        let to_json = |tool: &&ToolDescription| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema });
        let found: Vec<_> = matching.iter().take(MAX_FOUND_TOOLS).map(to_json).collect();
        json!({ "match_count": matching.len(), "tools": found })
    }
}

pub fn estimate_tool_tokens(tool: &ToolDescription) -> usize {
    // JSON's punctuation mostly merges into its neighbors' tokens.
    estimate_text_tokens(&json!([tool.name, tool.description, tool.input_schema]).to_string()) * 3 / 4
}

/// Describes a tool whose arguments, `properties`, are all required.
pub fn describe_tool(name: &str, description: String, properties: Value) -> ToolDescription {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    let input_schema = json!({ "type": "object", "properties": properties, "required": required });
    ToolDescription { name: name.into(), description, roles: Vec::new(), input_schema }
}

fn describe_search_tools(unlisted_count: usize) -> [ToolDescription; 2] {
    [
        describe_tool(
            FIND_TOOLS,
            format!("Searches by keywords for tools, including {unlisted_count} that are not listed here."),
            json!({ "query": { "type": "string" } }),
        ),
        describe_tool(
            CALL_TOOL,
            format!("Calls a tool that {FIND_TOOLS} returned."),
            json!({ "name": { "type": "string" }, "arguments": { "type": "object", "additionalProperties": true } }),
        ),
    ]
}

/// Rewrites `artifacts` from a path, or a list of paths, to the list of objects that a handoff takes.
fn expand_artifact_paths(arguments: &mut Value) {
    let Some(artifacts) = arguments.get_mut("artifacts") else { return };
    if artifacts.is_string() || artifacts.is_object() {
        *artifacts = json!([artifacts.take()]);
    }
    for artifact in artifacts.as_array_mut().into_iter().flatten().filter(|artifact| artifact.is_string()) {
        *artifact = json!({ "path": artifact.take() });
    }
}

/// Reduces a built-in `tool` to its essential arguments. The tool still accepts the others.
fn shorten_tool(mut tool: ToolDescription) -> ToolDescription {
    const RARE_ARGUMENTS: [&str; 7] = ["findings", "cautions", "next", "outcome", "context", "limit", "recursive"];
    if let Some(properties) = tool.input_schema["properties"].as_object_mut() {
        properties.retain(|name, _| !RARE_ARGUMENTS.contains(&name.as_str()));
    }
    match tool.name.as_str() {
        "update_project_task" => {
            tool.description = "Ends your turn. To complete the task, list the files that you wrote.".into();
        }
        "ask_user" => {
            tool.description = "Asks a person, and waits for the answer.".into();
            let kind = json!({ "type": "string", "enum": ["free_text", "yes_no"] });
            let answer_kind = json!({ "type": "object", "properties": { "kind": kind }, "required": ["kind"] });
            tool.input_schema["properties"]["questions"]["items"] = json!({
                "type": "object",
                "properties": { "id": { "type": "string" }, "text": { "type": "string" }, "answer_kind": answer_kind },
                "required": ["id", "text", "answer_kind"],
            });
        }
        _ => {}
    }
    simplify_schema(&mut tool.input_schema);
    tool
}

/// Removes the `null` alternatives and the closed-object markers from `schema` and its subschemas.
fn simplify_schema(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| keyword != "minimum" && !(keyword == "additionalProperties" && value == false));
    if let Some(types @ Value::Array(_)) = keywords.get_mut("type") {
        *types = types[0].take();
    }
    keywords.values_mut().for_each(simplify_schema);
}
