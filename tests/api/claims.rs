//! Tests of claim order, leases and the iteration cap.

use std::sync::Arc;

use futures::channel::mpsc;

use crate::support::*;

#[tokio::test]
async fn claims_are_ordered_by_priority_then_age_within_their_filter() {
    let project = Project::start().await;
    for priority in [0, 5, 0, 5, -1] {
        project.post("board/items", json!({ "title": "Task", "priority": priority })).await.expect_json();
    }
    let claim = async |request: Value| project.agent.post("/agent/claim", request).await;
    claim(json!({ "project_id": "1" })).await.assert_error(404, "not_found", "No project 1");
    let other = Project::create(project.app.clone()).await;
    project.app.backend.put(&format!("/ai/agents/{}/projects/{}", project.agent_id, other.id), "").await.expect_json();
    assert_eq!(claim(json!({ "project_id": other.id })).await.status, 204);
    assert_eq!(
        claim(json!({ "project_id": project.id, "task_key": " task-3" })).await.expect_json()["task"]["task_key"],
        "TASK-3"
    );
    for key in ["TASK-2", "TASK-4", "TASK-1", "TASK-5"] {
        assert_eq!(claim(json!({})).await.expect_json()["task"]["task_key"], key);
    }
    assert_eq!(claim(json!({})).await.status, 204);
}

#[tokio::test]
async fn a_claim_with_wait_seconds_out_of_range_is_rejected() {
    let project = Project::start().await;
    project
        .agent
        .post("/agent/claim", json!({ "wait_seconds": 26 }))
        .await
        .assert_invalid("wait_seconds must be between 0 and 25");
}

#[tokio::test]
async fn a_waiting_claim_returns_when_work_appears() {
    let project = Project::start().await;
    let create_task_after_claim = async {
        while project.configure_agent(json!({})).await.expect_json()["last_seen_at"].is_null() {}
        project.create_task().await
    };
    let (claim, task) =
        tokio::join!(project.agent.post("/agent/claim", json!({ "wait_seconds": 25 })), create_task_after_claim);
    assert_eq!(claim.expect_json()["task"]["id"], task.id);
}

#[tokio::test]
async fn a_claim_includes_only_its_own_tasks_messages() {
    let project = Project::start().await;
    project.start_task().await.1.call_tool("log_message", json!({ "text": "About the first" })).await.expect_json();
    assert_eq!(project.start_task().await.1.claim["messages"], json!([]));
}

#[tokio::test]
async fn a_heartbeat_changes_the_task_only_if_it_reports_progress() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.send_heartbeat().await.expect_json();
    let before = task.snapshot_state().await;
    assert!(
        as_str(&run.send_heartbeat().await.expect_json()["lease_expires_at"]) > as_str(&run.claim["lease_expires_at"])
    );
    assert_eq!(task.snapshot_state().await, before);
    run.call_tool("heartbeat", json!({ "progress": "4 of 9\n" })).await.expect_json();
    assert_eq!(task.get().await["progress"], "4 of 9");
}

#[tokio::test]
async fn an_expired_lease_is_retried_until_the_fifth_fails_the_task() {
    let project = Project::start().await;
    project.configure_agent(json!({ "lease_seconds": 1 })).await.expect_json();
    let (task, first) = project.start_task().await;
    for _ in 0..4 {
        let retry_claim = task.try_claim(25).await.unwrap().claim;
        assert_eq!(
            [&retry_claim["assignment"]["id"], &retry_claim["reason"]],
            [&first.claim["assignment"]["id"], &json!("retry")]
        );
    }
    first.write_file("late.md", "late").await.assert_error(409, "lease_expired", "lease ran out");
    first.agent.put(&first.build_path("files?path=late.md"), "late").await.assert_error(
        409,
        "lease_expired",
        "lease ran out",
    );
    while task.get_status().await == "claimed" {
        assert!(task.try_claim(1).await.is_none());
    }
    let failed = task.get().await;
    assert_eq!(
        [&failed["status"], &failed["status_reason"]],
        ["failed", "The agent went silent and lost its lease 5 times in a row."]
    );
}

#[tokio::test]
async fn a_slow_upload_holds_its_lease_until_the_run_ends() {
    let project = Project::start().await;
    project.configure_agent(json!({ "lease_seconds": 2 })).await.expect_json();
    let (task, run) = project.start_task().await;
    let url = run.build_path("files?path=slow.bin");
    let upload = async |during_upload| {
        let (chunks, body) = mpsc::unbounded::<std::io::Result<&[u8]>>();
        let send_chunks = async move {
            chunks.unbounded_send(Ok(b"start ")).unwrap();
            futures::future::BoxFuture::<()>::into_future(during_upload).await;
            chunks.unbounded_send(Ok(b"end")).ok();
        };
        tokio::join!(run.agent.put(&url, reqwest::Body::wrap_stream(body)), send_chunks).0
    };
    let assert_not_claimable = Box::pin(async { assert!(task.try_claim(3).await.is_none()) });
    assert_eq!(upload(assert_not_claimable).await.expect_json()["size_bytes"], 9);
    let cancel = Box::pin(async {
        task.post("cancel", json!({})).await.expect_json();
    });
    upload(cancel).await.assert_error(409, "cancelled", "cancelled");
}

#[tokio::test]
async fn server_downtime_does_not_expire_a_lease() {
    let project = Project::start().await;
    let (mut task, mut run) = project.start_task().await;
    let mut app = Arc::into_inner(project.app).unwrap();
    app.stop().await;
    app.execute_sql("UPDATE runs SET lease_expires_at = 0; UPDATE settings SET value = '0' WHERE name = 'swept_at'")
        .await;
    app.serve().await;
    task.agent.origin = app.backend.origin.clone();
    run.agent.origin = app.backend.origin.clone();
    assert!(task.try_claim(1).await.is_none());
    run.complete_task().await;
}

#[tokio::test]
async fn rejected_calls_count_toward_the_iteration_cap() {
    let project = Project::start().await;
    project.configure_agent(json!({ "max_iterations": 2 })).await.expect_json();
    let (task, run) = project.start_task().await;
    run.write_file("a.md", "a").await.expect_json();
    run.call_tool("update_project_task", json!({ "status": "completed" })).await.assert_invalid("result_summary");
    run.send_heartbeat().await.expect_json();
    run.write_file("b.md", "b").await.assert_error(409, "iteration_cap", "max_iterations");
    run.send_heartbeat().await.assert_error(409, "iteration_cap", "max_iterations");
    assert_eq!(task.get_status().await, "failed");
    task.download("b.md").await.assert_error(404, "not_found", "b.md");
}

#[tokio::test]
async fn every_listed_tool_has_a_complete_definition() {
    let project = Project::start().await;
    let tools = project.agent.get("/agent/tools").await.expect_json()["tools"].take();
    assert_eq!(as_array(&tools).len(), 24);
    for tool in as_array(&tools) {
        assert!(as_str(&tool["description"]).len() > 20 && tool["input_schema"]["type"] == "object", "{tool}");
    }
}

#[tokio::test]
async fn a_call_to_an_unknown_tool_is_not_found() {
    let project = Project::start().await;
    project.start_task().await.1.call_tool("fly", json!({})).await.assert_error(404, "not_found", "no tool `fly`");
}
