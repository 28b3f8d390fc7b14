//! Tests of idempotency keys.

use futures::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_key_replays_only_the_request_that_first_succeeded_with_it() {
    let project = Project::start().await;
    let backend = project.app.backend.with_idempotency_key("one");
    let items = format!("{}/board/items", project.path);
    backend.post(&items, json!({ "title": "" })).await.assert_invalid("title");

    let responses = join_all((0..6).map(|_| backend.post_form(&items, &[("title", "Once")], &[("a.txt", b"a")]))).await;
    assert!(responses.iter().all(|response| response.expect_json() == responses[0].expect_json()));
    backend.post_form(&items, &[("title", "Once")], &[("a.txt", b"b")]).await.assert_error(
        409,
        "idempotency_conflict",
        "another request",
    );
    assert_eq!(project.get("board/items").await["total"], 1);
}

#[tokio::test]
async fn an_agents_retry_is_replayed_after_its_run_has_ended() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let upload = async || {
        run.agent
            .with_idempotency_key("upload")
            .put(&run.build_path("files?path=result.md"), "bytes")
            .await
            .expect_json()
    };
    let complete = async || {
        run.agent
            .with_idempotency_key("complete")
            .post(&run.build_path("tools/update_project_task"), build_completion())
            .await
            .expect_json()
    };
    let first = (upload().await, complete().await);
    let before = task.snapshot_state().await;
    assert_eq!((upload().await, complete().await), first);
    assert_eq!(task.snapshot_state().await, before);
}

#[tokio::test]
async fn a_claim_is_replayed_only_while_its_run_is_active() {
    let project = Project::start().await;
    let claim = async || project.agent.with_idempotency_key("claim").post("/agent/claim", json!({})).await;
    assert_eq!(claim().await.status, 204);
    let task = project.create_task().await;
    let first = claim().await.expect_json();
    assert_eq!(claim().await.expect_json(), first);
    task.post_comment("Wait").await;
    claim().await.assert_error(409, "preempted", "claim again");
}

#[tokio::test]
async fn a_response_is_replayed_only_to_its_still_authorized_caller() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let (first_id, first) = project.add_member("First", "member").await;
    let (_, second) = project.add_member("Second", "member").await;
    let request = json!({ "task": task.reference(), "comment": { "body": "Same words" }, "operation_id": "same" });
    for client in [&first, &first, &second] {
        client.post("/_taskwatch/comment", request.clone()).await.expect_json();
    }
    assert_eq!(pluck(&pluck(&task.list("comments").await, "author"), "name"), json!(["First", "Second"]));

    project.app.backend.delete(&format!("{}/members/{first_id}", project.path)).await.expect_json();
    first.post("/_taskwatch/comment", request).await.assert_error(404, "not_found", "project");
}
