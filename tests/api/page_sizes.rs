//! Tests that no accepted input can make a page or a list response too large.

use crate::support::*;

const MIB: usize = 1024 * 1024;

async fn get_page_size(client: &Client, path: &str) -> usize {
    let page = client.get(path).await;
    assert_eq!(page.status, 200, "{path}");
    page.bytes.len()
}

fn get_page_path(task: &Task) -> String {
    format!("/projects/{}/tasks/{}", task.project_id, task.id)
}

#[tokio::test]
async fn large_arguments_are_truncated_only_for_display() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let (task, run) = project.start_task().await;
    let arguments = json!({ "rows": vec![vec![0; 100]; 2000] });
    run.call_tool(
        "request_approval",
        json!({ "description": "Load.", "tools": [{ "tool_name": "load", "arguments": arguments }] }),
    )
    .await
    .expect_json();
    for path in ["/", &get_page_path(&task)] {
        assert!(get_page_size(&owner, path).await < MIB / 4, "{path}");
    }
    let approval = task.wait_for_field("pending_approval").await;
    assert_eq!(approval["tools"][0]["arguments"], arguments);
    let call = json!({ "request_id": approval["request_message_id"], "tool_id": approval["tools"][0]["tool_id"] });
    assert_eq!(owner.post("/_taskwatch/call-arguments", call).await.expect_json(), arguments.to_string());

    task.decide_approval(json!([{ "tool_name": "load", "mode": "allow_once" }])).await.expect_json();
    assert_eq!(task.claim().await.claim["resume"]["approvals"][0]["arguments"], arguments);
    let history = owner.post("/_taskwatch/history", json!({ "task": task.reference(), "offset": 0 })).await;
    let messages = owner.post("/_taskwatch/messages", json!({ "of": { "task": task.reference() }, "range": {} })).await;
    assert_eq!((history.status, messages.status), (200, 200));
    assert!(history.bytes.len() + messages.bytes.len() < MIB / 2);
}

#[tokio::test]
async fn an_inbox_of_large_requests_links_to_those_that_do_not_fit() {
    let project = Project::start().await;
    let call = json!({ "tool_name": "send", "arguments": { "body": "x".repeat(120_000) } });
    for _ in 0..20 {
        project
            .start_task()
            .await
            .1
            .call_tool("request_approval", json!({ "description": "Send.", "tools": [call] }))
            .await
            .expect_json();
    }
    let page = project.app.sign_in(&project.owner_id).await.get("/").await.text();
    assert!(page.len() < 2 * MIB, "{}", page.len());
    assert_eq!((page.matches("needs your approval").count(), page.matches("Open to reply").count()), (4, 16));
}

#[tokio::test]
async fn long_comments_are_paged_by_size() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let task = project.create_task().await;
    let body = format!("{}\n{}\n{}", "|a".repeat(30), "|-".repeat(30), "log line\n".repeat(7000));
    for _ in 0..10 {
        let html = task.post_comment(&body).await["body_html"].take();
        assert_eq!(as_str(&html).matches("log line").count(), 7000);
    }
    assert!(get_page_size(&owner, &get_page_path(&task)).await < 2 * MIB);

    let mut page = owner.get(&task.poll_url()).await.expect_json()["snapshot"]["comments"].take();
    let mut comment_count = as_array(&page["comments"]).len();
    while page["has_more"] == true {
        let request = json!({ "task": task.reference(), "before": page["comments"][0]["id"] });
        page = owner.post("/_taskwatch/earlier-comments", request).await.expect_json();
        comment_count += as_array(&page["comments"]).len();
    }
    assert_eq!(comment_count, 10);
}

#[tokio::test]
async fn free_form_fields_have_limits() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let large = json!({ "text": "x".repeat(3 * MIB) });
    for (path, mut body, field) in [
        ("/ai/actors".to_string(), json!({ "subject_type": "a", "external_key": "b" }), "metadata"),
        (format!("/ai/actor-projects?actor_id={}", project.owner_id), json!({ "name": "a" }), "metadata"),
        (format!("{}/threads", project.path), json!({ "title": "a" }), "metadata"),
        ("/ai/agents".into(), json!({ "name": "a" }), "configuration"),
        ("/ai/knowledge-bases".into(), json!({ "name": "a" }), "configuration"),
    ] {
        body[field] = large.clone();
        backend.post(&path, body).await.assert_invalid(&format!("{field} is over the limit of 65536 bytes"));
    }
    let choices = json!([{ "value": "a", "label": "a", "description": large["text"] }]);
    let (_, run) = project.start_task().await;
    let response =
        run.call_tool("ask_user", build_question(json!({ "kind": "single_choice", "choices": choices }))).await;
    response.assert_invalid("questions is over the limit of 262144 bytes");
}

#[tokio::test]
async fn a_body_of_too_many_nested_values_is_rejected() {
    let project = Project::start().await;
    let body = format!(r#"{{"name": "a", "configuration": {{"a": [{}0]}}}}"#, "[[[[[[0]]]]]],".repeat(280_000));
    project.app.backend.post_raw_json("/ai/agents", &body).await.assert_error(413, "too_large", "too many JSON arrays");
}

#[tokio::test]
async fn an_oversized_list_reports_the_largest_limit_that_fits() {
    let project = Project::start().await;
    let request = json!({ "description": "Send.", "tools": [{ "tool_name": "send", "arguments": { "body": "x".repeat(4_000_000) } }] });
    for _ in 0..17 {
        project.start_task().await.1.call_tool("request_approval", request.clone()).await.expect_json();
    }
    let items = format!("{}/board/items", project.path);
    project.app.backend.get(&items).await.assert_error(413, "too_large", "at most 16 rows");
    assert_eq!(project.app.backend.get(&format!("{items}?limit=2")).await.expect_json()["total"], 17);
}
