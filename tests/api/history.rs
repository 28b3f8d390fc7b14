//! Tests of a task's event history.

use crate::support::*;

/// Returns one line for each event of `task` except claims, oldest first.
async fn format_history(task: &Task) -> Vec<String> {
    let format_event = |event: &Value| {
        let details = as_array(&event["details"])
            .iter()
            .map(|detail| format!(" [{}: {}]", as_str(&detail["label"]), as_str(&detail["text"]).replace('\n', "")));
        format!("{} {}{}", as_str(&event["by"]), as_str(&event["summary"]), details.collect::<String>())
    };
    as_array(&task.list("history").await)
        .iter()
        .rev()
        .filter(|event| event["kind"] != "claimed")
        .map(format_event)
        .collect()
}

#[tokio::test]
async fn history_records_each_event_with_its_details() {
    let project = Project::start().await;
    project.set_approval_rules(&[("^read$", "allow")]).await;
    let (task, run) = project.start_task().await;
    let as_owner = |action: &str| format!("{action}?actor_id={}", project.owner_id);
    run.call_tool(
        "ask_user",
        build_question(json!({ "kind": "single_choice", "choices": [{ "value": "eur", "label": "Euro" }] })),
    )
    .await
    .expect_json();
    let answer = json!({ "question_id": "q", "value": { "kind": "single_choice", "value": "eur" } });
    task.post(&as_owner("answer"), json!({ "answers": [answer] })).await.expect_json();

    let run = task.claim().await;
    run.call_tool("request_approval", build_approval_request(&["read"])).await.expect_json();
    let request = run.call_tool("request_approval", build_approval_request(&["send", "pay"])).await.expect_json()["request_message_id"].take();
    let approvals = json!([{ "tool_name": "send", "mode": "allow_once", "arguments": { "n": "\u{202e}9" } }, { "tool_name": "pay", "mode": "deny", "reason": "Paid" }]);
    task.post(&as_owner("approval"), json!({ "request_message_id": request, "approvals": approvals }))
        .await
        .expect_json();
    task.claim().await.complete_task().await;
    task.post(&as_owner("update"), json!({ "title": "January", "status": "pending" })).await.expect_json();
    task.post("cancel", json!({})).await.expect_json();

    let completed = format!("lead marked the task completed [Summary: {SUMMARY}]");
    let expected = [
        "Backend created the task",
        "lead asked [Question: Which one?]",
        "Owner answered [Which one?: Euro]",
        r#"lead had a call decided automatically [read: allowed by rule 1 (^read$): {  "n": 1}]"#,
        r#"lead asked for approval [For: Ready to act.] [send: {  "n": 1}] [pay: {  "n": 2}]"#,
        r#"Owner decided [send: allowed once, with edited arguments: {  "n": "\u202e9"}] [pay: denied: {  "n": 2}] [Reason: Paid]"#,
        &completed,
        "Owner edited the task [Title before: Reconcile December]",
        "Owner reopened the task",
        "Backend cancelled the task",
    ];
    assert_eq!(format_history(&task).await, expected);
}
