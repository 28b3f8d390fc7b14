//! A mock LLM provider that uses each supported provider's wire format.

use axum::{
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use super::*;

pub const PROVIDERS: [&str; 4] = ["anthropic", "openai", "gemini", "openai_compatible"];
pub const PROVIDER_KEY: &str = "sk-the-provider-key";
/// The model name. The provider library could misparse its `-max` suffix as a setting.
pub const MODEL: &str = "scripted-max";
pub const TOKENS_PER_RESPONSE: u64 = 120;

/// A mock provider of one `kind`, whose responses the test scripts.
pub struct MockModel {
    kind: &'static str,
    pub server: MockServer,
}

/// A completion request that awaits its response.
pub struct ModelRequest {
    kind: &'static str,
    pub http_request: MockRequest,
    /// The tool name and result of each earlier tool call in the prompt, oldest first.
    pub results: Vec<(String, String)>,
}

impl Project {
    /// Starts a project whose agent the server runs against a mock provider of `kind`.
    pub async fn start_with_model(kind: &'static str) -> (Self, MockModel) {
        let project = Self::start().await;
        let server = MockServer::start(|_| None).await;
        let provider = json!({ "name": "scripted", "kind": kind, "base_url": server.origin, "api_key": PROVIDER_KEY });
        project.app.sign_in_as_admin().await.post("/ai/providers", provider).await.expect_json();
        project
            .configure_agent(json!({ "model": format!("scripted/{MODEL}"), "system_prompt": "Be exact." }))
            .await
            .expect_json();
        (project, MockModel { kind, server })
    }
}

impl MockModel {
    /// Waits for the next request and validates it as a provider would.
    ///
    /// Checks the path, the API key, and that exactly one result directly follows each tool call.
    pub async fn next_request(&self) -> ModelRequest {
        let request = self.server.next_request().await;
        let (path, header, key) = match self.kind {
            "anthropic" => ("/v1/messages", "x-api-key", PROVIDER_KEY.into()),
            "openai" => ("/v1/responses", "authorization", format!("Bearer {PROVIDER_KEY}")),
            "gemini" => ("/v1beta/models/scripted-max:streamGenerateContent", "x-goog-api-key", PROVIDER_KEY.into()),
            _ => ("/v1/chat/completions", "authorization", format!("Bearer {PROVIDER_KEY}")),
        };
        assert_eq!((request.head.uri.path(), request.head.headers[header].to_str().unwrap()), (path, key.as_str()));
        let messages = if self.kind == "gemini" {
            convert_gemini_contents(&request.body["contents"])
        } else {
            assert_eq!((&request.body["model"], &request.body["stream"]), (&json!(MODEL), &json!(true)));
            request.body.get("messages").unwrap_or(&request.body["input"]).clone()
        };

        let mut pending_calls = Vec::<(Value, String)>::new();
        let mut results = Vec::new();
        for item in as_array(&messages) {
            let parts = item["content"].as_array().into_iter().chain(item["tool_calls"].as_array()).flatten();
            for part in parts.chain([item]) {
                let id = ["tool_use_id", "tool_call_id", "call_id", "id"].iter().find_map(|field| part.get(field));
                match (id, part["name"].as_str().or(part["function"]["name"].as_str())) {
                    (Some(id), _) if let Some(index) = pending_calls.iter().position(|(call_id, _)| call_id == id) => {
                        let result = part.get("output").unwrap_or(&part["content"]);
                        results.push((
                            pending_calls.remove(index).1,
                            result.as_str().map_or_else(|| result.to_string(), String::from),
                        ));
                    }
                    (Some(id), Some(name)) => pending_calls.push((id.clone(), name.into())),
                    (Some(id), None) => panic!("{id} is a result without a call"),
                    (None, _) => {
                        assert!(part["role"] != "user" || pending_calls.is_empty(), "{pending_calls:?} have no result")
                    }
                }
            }
        }
        assert_eq!(pending_calls, [], "calls without a result");
        ModelRequest { kind: self.kind, http_request: request, results }
    }
}

/// Converts each part of Gemini's `contents` to a message in the shape of the Responses API.
fn convert_gemini_contents(contents: &Value) -> Value {
    let convert_part = |role: &Value, part: &Value| match (part.get("functionCall"), part.get("functionResponse")) {
        (Some(call), _) => json!({ "call_id": call["id"], "name": call["name"] }),
        (_, Some(result)) => json!({ "call_id": result["id"], "output": result["response"]["content"] }),
        _ => json!({ "role": role }),
    };
    as_array(contents)
        .iter()
        .flat_map(|content| as_array(&content["parts"]).iter().map(|part| convert_part(&content["role"], part)))
        .collect()
}

/// Builds the tool calls that write `result.md` and complete the task.
pub fn build_completion_calls() -> [(&'static str, Value); 2] {
    [("write_file", json!({ "path": "result.md", "content": "# Result" })), ("update_project_task", build_completion())]
}

impl ModelRequest {
    /// Returns the whole request body as JSON text.
    pub fn prompt(&self) -> String {
        self.http_request.body.to_string()
    }

    /// Asserts that the request body contains `expected`.
    #[track_caller]
    pub fn assert_contains(&self, expected: &str) -> &Self {
        assert!(self.prompt().contains(expected), "`{expected}` is not in {}", self.prompt());
        self
    }

    /// Asserts that the result at `index_from_end` (0 is the latest) is from `tool` and contains `expected`.
    #[track_caller]
    pub fn assert_result(&self, index_from_end: usize, tool: &str, expected: &str) -> &Self {
        let (name, result) = &self.results[self.results.len() - 1 - index_from_end];
        assert!(name == tool && result.contains(expected), "expected {tool} with `{expected}` in {:#?}", self.results);
        self
    }

    /// Returns the declaration of each tool in the request.
    pub fn list_tools(&self) -> Vec<&Value> {
        let tools = &self.http_request.body["tools"];
        let tools = as_array(tools[0].get("functionDeclarations").unwrap_or(tools));
        tools.iter().map(|tool| tool.get("function").unwrap_or(tool)).collect()
    }

    /// Returns `true` if the request's tool list includes `tool`.
    pub fn has_tool(&self, tool: &str) -> bool {
        self.list_tools().iter().any(|offered| offered["name"] == tool)
    }

    /// Responds with one tool call and no text.
    pub fn respond_with_call(self, tool: &str, arguments: Value) {
        self.respond_with_message("", &[(tool, arguments)]);
    }

    /// Responds with `message_text` and tool `calls`. String arguments are sent verbatim, so they can be invalid JSON.
    pub fn respond_with_message(self, message_text: &str, calls: &[(&str, Value)]) {
        let events = self.build_events(message_text, calls).concat();
        self.respond_with_stream(Body::from(events));
    }

    /// Responds with `body` as a server-sent event stream.
    pub fn respond_with_stream(self, body: Body) {
        self.respond(([("content-type", "text/event-stream")], body).into_response());
    }

    /// Responds with a provider error and `Retry-After: 0`.
    pub fn respond_with_error(self, status: u16, code: &str, message: &str) {
        let error = json!({ "type": "error", "error": { "type": code, "code": code, "message": message } });
        self.respond(
            (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], axum::Json(error)).into_response(),
        );
    }

    pub fn respond(self, response: Response) {
        assert!(
            self.http_request.responder.send(response).is_ok(),
            "the server closed the connection before the response"
        );
    }

    /// Encodes `message_text` and `calls` as server-sent events in the provider's format.
    pub fn build_events(&self, message_text: &str, calls: &[(&str, Value)]) -> Vec<String> {
        let calls = calls
            .iter()
            .map(|(name, arguments)| (*name, arguments.as_str().map_or_else(|| arguments.to_string(), String::from)));
        let calls: Vec<_> = calls.collect();
        match self.kind {
            "anthropic" => build_anthropic_events(message_text, &calls).iter().map(format_named_event).collect(),
            "openai" => build_responses_events(message_text, &calls).iter().map(format_named_event).collect(),
            "gemini" => {
                build_gemini_chunks(message_text, &calls).iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
            }
            _ => build_chat_completion_chunks(message_text, &calls)
                .iter()
                .map(|chunk| format!("data: {chunk}\n\n"))
                .chain(["data: [DONE]\n\n".into()])
                .collect(),
        }
    }
}

fn format_named_event(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", as_str(&event["type"]))
}

/// Splits `text` at a character boundary, so that each value is streamed as two deltas.
fn split_in_half(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// Builds the stream events of the Anthropic Messages API.
fn build_anthropic_events(message_text: &str, calls: &[(&str, String)]) -> Vec<Value> {
    let usage = json!({ "input_tokens": 100, "output_tokens": 1 });
    let message =
        json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": MODEL, "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    let text_block =
        (!message_text.is_empty()).then(|| (json!({ "type": "text", "text": "" }), "text_delta", "text", message_text));
    let tool_blocks = calls.iter().zip(1..).map(|((name, arguments), n)| {
        (
            json!({ "type": "tool_use", "id": format!("toolu_{n}"), "name": name, "input": {} }),
            "input_json_delta",
            "partial_json",
            arguments.as_str(),
        )
    });
    for (index, (block, kind, field, content)) in text_block.into_iter().chain(tool_blocks).enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(split_in_half(content).map(
            |half| json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, field: half } }),
        ));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = json!({ "stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" }, "stop_sequence": null });
    events.extend([
        json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 20 } }),
        json!({ "type": "message_stop" }),
    ]);
    events
}

/// Builds the stream events of the OpenAI Responses API.
fn build_responses_events(message_text: &str, calls: &[(&str, String)]) -> Vec<Value> {
    let response = |status, output: &[Value], usage| json!({ "id": "resp_1", "object": "response", "model": MODEL, "status": status, "output": output, "usage": usage });
    let mut events = vec![json!({ "type": "response.created", "response": response("in_progress", &[], Value::Null) })];
    let mut output = Vec::new();
    let content = json!([{ "type": "output_text", "text": message_text, "annotations": [] }]);
    let text_block = (!message_text.is_empty())
        .then(|| (json!({ "type": "message", "role": "assistant", "content": content }), "output_text", message_text));
    let tool_blocks = calls.iter().zip(1..).map(|((name, arguments), n)| {
        (
            json!({ "type": "function_call", "call_id": format!("call_{n}"), "name": name, "arguments": arguments }),
            "function_call_arguments",
            arguments.as_str(),
        )
    });
    for (index, (mut item, kind, content)) in text_block.into_iter().chain(tool_blocks).enumerate() {
        item["id"] = format!("item_{index}").into();
        let mut empty = item.clone();
        if kind == "output_text" {
            empty["content"] = json!([])
        } else {
            empty["arguments"] = json!("")
        }
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": empty }));
        events.extend(split_in_half(content).map(|half| {
            json!({ "type": format!("response.{kind}.delta"), "item_id": item["id"], "output_index": index, "content_index": 0, "delta": half })
        }));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
        output.push(item);
    }
    let usage = json!({ "input_tokens": 100, "output_tokens": 20, "total_tokens": TOKENS_PER_RESPONSE });
    events.push(json!({ "type": "response.completed", "response": response("completed", &output, usage) }));
    events
}

/// Builds the stream chunks of the Gemini API, which sends each call whole.
fn build_gemini_chunks(message_text: &str, calls: &[(&str, String)]) -> Vec<Value> {
    let build_chunk = |part| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] });
    let [first_half, second_half] = split_in_half(message_text);
    let text_parts = ["", first_half, second_half].map(|text| json!({ "text": text }));
    let call_parts = calls.iter().map(|(name, arguments)| {
        let arguments = serde_json::from_str(arguments).unwrap_or(json!(arguments));
        json!({ "functionCall": { "name": name, "args": arguments } })
    });
    let mut end = build_chunk(json!({ "text": "" }));
    end["candidates"][0]["finishReason"] = "STOP".into();
    end["usageMetadata"] =
        json!({ "promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": TOKENS_PER_RESPONSE });
    text_parts.into_iter().chain(call_parts).map(build_chunk).chain([end]).collect()
}

/// Builds the stream chunks of the OpenAI Chat Completions API.
fn build_chat_completion_chunks(message_text: &str, calls: &[(&str, String)]) -> Vec<Value> {
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    deltas.extend(
        split_in_half(message_text).into_iter().filter(|half| !half.is_empty()).map(|half| json!({ "content": half })),
    );
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let function = json!({ "name": name, "arguments": "" });
        deltas.push(json!({ "tool_calls": [{ "index": index, "id": format!("call_{index}"), "type": "function", "function": function }] }));
        deltas.extend(
            split_in_half(arguments)
                .map(|half| json!({ "tool_calls": [{ "index": index, "function": { "arguments": half } }] })),
        );
    }
    let chunk = |choices, usage| json!({ "id": "chatcmpl-1", "object": "chat.completion.chunk", "model": MODEL, "choices": choices, "usage": usage });
    let choice = |delta, finish: Option<&str>| {
        chunk(json!([{ "index": 0, "delta": delta, "finish_reason": finish }]), Value::Null)
    };
    let end = choice(json!({}), Some(if calls.is_empty() { "stop" } else { "tool_calls" }));
    let usage =
        chunk(json!([]), json!({ "prompt_tokens": 100, "completion_tokens": 20, "total_tokens": TOKENS_PER_RESPONSE }));
    deltas.into_iter().map(|delta| choice(delta, None)).chain([end, usage]).collect()
}
