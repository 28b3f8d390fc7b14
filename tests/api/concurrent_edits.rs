//! Tests of preconditions on writes: `expected` on updates and `require_open` on comments.

use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn an_update_fails_if_an_expected_field_has_changed() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let lane = project.create_lane("work", "execution").await;
    let cases = [
        (Method::POST, task.build_path("update"), "description"),
        (Method::POST, format!("{}/update", project.path), "description"),
        (Method::POST, format!("/ai/actor-project-threads/{lane}/update"), "system_instructions"),
        (Method::PATCH, format!("/ai/agents/{}", project.agent_id), "system_prompt"),
    ];
    for (method, path, field) in cases {
        let update =
            async |body: Value| project.app.backend.send(method.clone(), &path, |request| request.json(&body)).await;
        let (first, second) = tokio::join!(
            update(json!({ field: "One", "expected": { field: null } })),
            update(json!({ field: "Two", "expected": { field: "" } })),
        );
        let (accepted, rejected) = if first.status == 200 { (first, second) } else { (second, first) };
        rejected.assert_error(409, "conflict", &format!("{field} was changed by someone else"));
        let current = &accepted.expect_json()[field];
        assert_eq!(&rejected.json()["details"][0]["current"], current);
        assert_eq!(update(json!({ field: "Both", "expected": { field: current } })).await.expect_json()[field], "Both");
        update(json!({ "expected": { "colour": 1 } })).await.assert_invalid("unknown field `colour`");
    }
}

#[tokio::test]
async fn a_comment_with_require_open_fails_on_a_closed_task() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.complete_task().await;
    let before = task.snapshot_state().await;
    let comment = json!({ "body": "One more thing", "require_open": true });
    task.post("comments", comment).await.assert_error(409, "task_closed", "no agent would read this");
    assert_eq!(task.snapshot_state().await, before);
}

#[tokio::test]
async fn a_comment_with_require_open_resumes_a_blocked_task() {
    let project = Project::start().await;
    let comment = json!({ "body": "One more thing", "require_open": true });
    let (blocked, run) = project.start_task().await;
    run.call_tool("abort_task", json!({ "reason": "No access." })).await.expect_json();
    blocked.post("comments", comment).await.expect_json();
    assert!(blocked.has_work().await);
}
