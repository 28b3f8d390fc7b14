//! Tests of how providers' replies and errors are read, and of the fields that each provider requires.

use std::collections::HashSet;

use axum::{http::StatusCode, response::IntoResponse};

use crate::support::*;

mod model_test;
mod prompt;

const COMPATIBLE: &str = "openai_compatible";

/// Responds with a Chat Completions stream of `deltas`.
fn respond_with_deltas(request: ModelRequest, deltas: &[Value], finish_reason: &str) {
    let choices =
        deltas.iter().map(|delta| json!({ "delta": delta })).chain([json!({ "finish_reason": finish_reason })]);
    let events: String = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] }))).collect();
    request.respond_with_stream((events + "data: [DONE]\n\n").into());
}

fn respond_with_body(request: ModelRequest, status: u16, body: &str) {
    request.respond((StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body.to_string()).into_response());
}

/// Builds a delta with one whole call and no `index`.
fn build_call_delta(name: &str, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "id": "", "function": { "name": name, "arguments": arguments.to_string() } }] })
}

/// Starts a chat with `message`, and returns the path of its thread.
async fn start_chat(project: &Project, message: &str) -> String {
    let owner = project.app.sign_in(&project.owner_id).await;
    let settings = json!({ "title": "Planning", "thread_purpose": "conversation" });
    let thread_id = get_id(&owner.post(&format!("{}/threads", project.path), settings).await.expect_json());
    let path = format!("/ai/actor-project-threads/{thread_id}");
    let action = json!({ "execution_type": { "new_message": { "message": message } } });
    owner.post(&format!("{path}/run"), action).await.expect_json();
    path
}

async fn wait_for_reply(project: &Project, chat_path: &str) -> Value {
    let client = &project.app.backend;
    wait_until(async || (client.get(chat_path).await.expect_json()["turn_status"] == "completed").then_some(())).await;
    client.get(&format!("{chat_path}/messages?limit=1")).await.expect_json()["data"][0]["content"]["text"].take()
}

/// Answers the task's open question, which starts a new run.
async fn answer_question(task: &Task) {
    let question = task.wait_for_field("pending_question").await;
    task.post("answer", json!({ "pending_question_id": question["id"], "freeform_text": "Yes." })).await.expect_json();
}

fn find_assistant_message(request: &ModelRequest) -> &Value {
    as_array(&request.http_request.body["messages"]).iter().find(|message| message["role"] == "assistant").unwrap()
}

#[tokio::test]
async fn a_reply_that_reached_the_output_limit_is_marked() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let chat_path = start_chat(&project, "Explain").await;
    respond_with_deltas(model.next_request().await, &[json!({ "content": "The first half" })], "length");
    assert_eq!(
        wait_for_reply(&project, &chat_path).await,
        "The first half\n\n[The reply was cut off at the model's output limit.]"
    );
}

#[tokio::test]
async fn a_call_that_was_cut_before_its_arguments_is_not_run() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    project.create_task().await;
    let delta = json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "list_directory" } }] });
    respond_with_deltas(model.next_request().await, &[delta], "length");
    model.next_request().await.assert_result(0, "list_directory", "nothing was run");
}

#[tokio::test]
async fn only_a_leading_think_block_is_removed_from_a_reply() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    for (chunks, expected) in [
        (["<thi", "nk>Hm, so</th", "ink>\n\nFour."], "Four."),
        (["Hm, so\n", "</think>\n", "Four."], "Four."),
        (["Write `<think>`", " and ", "`</think>`."], "Write `<think>` and `</think>`."),
    ] {
        let chat_path = start_chat(&project, "Add two and two").await;
        respond_with_deltas(model.next_request().await, &chunks.map(|chunk| json!({ "content": chunk })), "stop");
        assert_eq!(wait_for_reply(&project, &chat_path).await, expected);
    }
}

#[tokio::test]
async fn artifacts_are_accepted_as_quoted_json_or_as_paths() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    for artifacts in [json!(r#"[{"path": "result.md"}]"#), json!(["result.md"]), json!("result.md")] {
        let task = project.create_task().await;
        let handoff = json!({ "status": "completed", "result_summary": SUMMARY, "artifacts": artifacts });
        let calls =
            [("write_file", json!({ "path": "result.md", "content": "[1]" })), ("update_project_task", handoff)];
        model.next_request().await.respond_with_message("", &calls);
        task.wait_for_status("completed").await;
        assert_eq!(task.download("result.md").await.text(), "[1]");
    }
}

#[tokio::test]
async fn streamed_calls_without_an_index_are_run() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let task = project.create_task().await;
    let deltas = build_completion_calls().map(|(name, arguments)| build_call_delta(name, arguments));
    respond_with_deltas(model.next_request().await, &deltas, "stop");
    task.wait_for_status("completed").await;
}

#[tokio::test]
async fn a_signature_in_extra_content_is_sent_back_in_a_later_run() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let task = project.create_task().await;
    let extra_content = json!({ "google": { "thought_signature": "c2ln" } });
    let mut delta = build_call_delta("ask_user", build_yes_no_question());
    delta["tool_calls"][0]["extra_content"] = extra_content.clone();
    respond_with_deltas(model.next_request().await, &[delta], "stop");
    answer_question(&task).await;
    assert_eq!(find_assistant_message(&model.next_request().await)["tool_calls"][0]["extra_content"], extra_content);
}

#[tokio::test]
async fn a_gemini_signature_is_sent_back_in_a_later_run() {
    let (project, model) = Project::start_with_model("gemini").await;
    let task = project.create_task().await;
    let request = model.next_request().await;
    let events = request.build_events("", &[("ask_user", build_yes_no_question())]).concat();
    request
        .respond_with_stream(events.replace(r#""functionCall""#, r#""thoughtSignature":"c2ln","functionCall""#).into());
    answer_question(&task).await;
    let part = model.next_request().await.http_request.body["contents"][1]["parts"][0].take();
    assert_eq!((&part["functionCall"]["name"], &part["thoughtSignature"]), (&json!("ask_user"), &json!("c2ln")));
}

#[tokio::test]
async fn reasoning_content_is_sent_back_in_a_later_run_and_never_shown() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let task = project.create_task().await;
    let deltas =
        [json!({ "reasoning_content": "Better to ask." }), build_call_delta("ask_user", build_yes_no_question())];
    respond_with_deltas(model.next_request().await, &deltas, "tool_calls");
    answer_question(&task).await;
    assert_eq!(find_assistant_message(&model.next_request().await)["reasoning_content"], "Better to ask.");
    assert!(!task.list("messages").await.to_string().contains("Better to ask."));
}

#[tokio::test]
async fn reasoning_content_is_omitted_after_a_provider_rejects_it() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    project.create_task().await;
    let deltas = [json!({ "reasoning": "Look first." }), build_call_delta("list_directory", json!({}))];
    respond_with_deltas(model.next_request().await, &deltas, "tool_calls");
    let error = json!({ "detail": [{ "type": "extra_forbidden", "loc": ["assistant", "reasoning_content"] }] });
    respond_with_body(model.next_request().await, 422, &error.to_string());
    assert!(!model.next_request().await.prompt().contains("reasoning_content"));
}

#[tokio::test]
async fn openai_is_sent_a_stable_cache_key_and_no_request_for_summaries() {
    let (project, model) = Project::start_with_model("openai").await;
    let task_id = project.create_task().await.get().await["id"].take();
    for _ in 0..2 {
        let request = model.next_request().await;
        let body = &request.http_request.body;
        assert_eq!((&body["prompt_cache_key"], &body["reasoning"]), (&task_id, &Value::Null));
        request.respond_with_call("list_directory", json!({}));
    }
}

#[tokio::test]
async fn the_prompt_shrinks_for_each_providers_overflow_error() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let fields = json!({ "title": "Summarize", "description": "Mind the euros. ".repeat(4000) });
    project.post("board/items", fields).await.expect_json();
    let mut request = model.next_request().await;
    for (status, message) in [
        (400, "The input token count (16000) exceeds the maximum number of tokens allowed (8192)."),
        (429, "Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 31000."),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096."),
    ] {
        let rejected_bytes = request.prompt().len();
        request.respond_with_error(status, "invalid_request_error", message);
        request = model.next_request().await;
        assert!(request.prompt().len() < rejected_bytes, "{message}");
    }
}

#[tokio::test]
async fn a_task_waits_at_a_providers_usage_limit() {
    for (status, code, message, expected) in [
        (429, "insufficient_quota", "Check your plan.", "has no credit left: Check your plan."),
        (402, "unknown_error", "Insufficient Balance", "has no credit left"),
        (429, "enforced_spend_limit_reached", "You will regain access on 2099-02-01 at 00:00 UTC.", "spending limit"),
    ] {
        let (project, model) = Project::start_with_model("anthropic").await;
        let task = project.create_task().await;
        model.next_request().await.respond_with_error(status, code, message);
        let reason = task.wait_for_field("pause_reason").await;
        assert!(as_str(&reason).contains(expected), "{reason}");
        assert!(task.get_status().await != "failed" && model.server.has_no_requests().await);
    }
}

#[tokio::test]
async fn a_prompt_that_gemini_blocks_is_not_retried() {
    let (project, model) = Project::start_with_model("gemini").await;
    let task = project.create_task().await;
    let chunk = json!({ "promptFeedback": { "blockReason": "PROHIBITED_CONTENT" } });
    model.next_request().await.respond_with_stream(format!("data: {chunk}\n\n").into());
    assert!(as_str(&task.wait_for_status("failed").await["status_reason"]).contains("on grounds of content"));
}

#[tokio::test]
async fn an_html_page_or_a_json_array_is_reported_as_a_sentence() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let task = project.create_task().await;
    respond_with_body(model.next_request().await, 502, "<html><body><h1>Bad Gateway</h1></body></html>");
    let request = model.next_request().await;
    assert!(as_str(&task.get().await["progress"]).ends_with("502: It sent a web page instead of an API response."));
    respond_with_body(request, 400, r#"[{"error": {"code": 400, "message": "Unknown name."}}]"#);
    assert!(as_str(&task.wait_for_status("failed").await["status_reason"]).ends_with("status 400: Unknown name."));
}

#[tokio::test]
async fn each_calls_input_cached_and_output_tokens_are_recorded() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let task = project.create_task().await;
    let request = model.next_request().await;
    let events = request.build_events("", &build_completion_calls()).concat();
    let with_cache = r#""prompt_tokens_details":{"cached_tokens":60},"prompt_tokens""#;
    request.respond_with_stream(events.replace(r#""prompt_tokens""#, with_cache).into());
    task.wait_for_status("completed").await;
    let usage = task.list("usage").await;
    assert_eq!(
        json!(["model", "input_tokens", "cached_tokens", "output_tokens"].map(|field| &usage[0][field])),
        json!(["scripted/scripted-max", 100, 60, 20])
    );
}

#[tokio::test]
async fn model_calls_reuse_connections() {
    const CALL_COUNT: usize = 6;
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    project.create_task().await;
    let mut connections = HashSet::new();
    for _ in 0..CALL_COUNT {
        let request = model.next_request().await;
        connections.insert(request.http_request.peer_address);
        request.respond_with_call("list_directory", json!({}));
    }
    assert!(connections.len() < CALL_COUNT);
}
