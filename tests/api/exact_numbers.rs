//! Tests that a JSON number is either preserved exactly or rejected, never rounded.

use crate::support::*;

const TOO_MANY_DIGITS: &str = "more digits than can be kept exactly";

/// Builds `request_approval` arguments as JSON text, with `amount` inserted verbatim.
fn build_approval(amount: &str) -> String {
    format!(r#"{{"description": "Pay.", "tools": [{{"tool_name": "pay", "arguments": {{"amount": {amount}}}}}]}}"#)
}

#[tokio::test]
async fn an_answer_that_would_be_rounded_is_rejected() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.call_tool("ask_user", build_question(json!({ "kind": "number" }))).await.expect_json();
    let answer =
        |value: u64| json!({ "answers": [{ "question_id": "q", "value": { "kind": "number", "value": value } }] });
    task.post("answer", answer(9_007_199_254_740_993)).await.assert_invalid(TOO_MANY_DIGITS);
    task.post("answer", answer(9_007_199_254_740_991)).await.expect_json();
    assert_eq!(task.claim().await.claim["resume"]["answers"][0]["value"]["value"], 9_007_199_254_740_991.0);
}

#[tokio::test]
async fn an_argument_that_would_be_rounded_is_rejected() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let path = run.build_path("tools/request_approval");
    for amount in ["25000000000000000001", "1.123456789012345678"] {
        run.agent.post_raw_json(&path, &build_approval(amount)).await.assert_invalid(TOO_MANY_DIGITS);
    }
    let arguments =
        build_approval("25000000000000000001").replacen('{', &format!(r#"{{"run_id": {},"#, run.claim["run_id"]), 1);
    let call = format!(
        r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"name": "request_approval", "arguments": {arguments}}}}}"#
    );
    let response = run
        .agent
        .with_header("accept", "application/json, text/event-stream")
        .post_raw_json("/mcp", &call)
        .await
        .expect_json();
    assert!(as_str(&response["result"]["structuredContent"]["message"]).contains(TOO_MANY_DIGITS), "{response}");

    run.agent.post_raw_json(&path, &build_approval("18446744073709551615")).await.expect_json();
    assert_eq!(task.wait_for_field("pending_approval").await["tools"][0]["arguments"]["amount"], u64::MAX);
}
