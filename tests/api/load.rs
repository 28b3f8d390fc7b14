//! Tests of concurrency limits and metrics.

use std::sync::Arc;

use futures::{StreamExt, stream::FuturesUnordered};

use crate::support::*;

#[tokio::test]
async fn only_writes_beyond_the_queue_length_are_rejected() {
    let mut app = TestApp::create_unstarted().await;
    app.config.queue_length = 16;
    app.serve().await;
    let project = Project::create(Arc::new(app)).await;
    let task = project.create_task().await;
    let mut lock_connection = project.app.connect_database().await;
    sqlx::raw_sql("BEGIN; UPDATE tasks SET priority = 0").execute(&mut lock_connection).await.unwrap();

    let mut responses: FuturesUnordered<_> =
        (0..40).map(|_| task.post("comments", json!({ "body": "Hello" }))).collect();
    let first = responses.next().await.unwrap();
    first.assert_error(503, "unavailable", "limit of 16 waiting");
    assert_eq!(first.header("retry-after"), "1");
    sqlx::raw_sql("COMMIT").execute(&mut lock_connection).await.unwrap();
    let committed_count = responses.filter(|response| std::future::ready(response.status == 200)).count().await;
    assert!(committed_count > 0);
    assert_eq!(as_array(&task.list("comments").await).len(), committed_count);
}

/// Builds a request body that sends `first_chunk` and never ends.
fn build_stalled_body(first_chunk: Vec<u8>) -> reqwest::Body {
    let chunks = futures::stream::iter([std::io::Result::Ok(first_chunk)]);
    reqwest::Body::wrap_stream(chunks.chain(futures::stream::pending()))
}

#[tokio::test]
async fn concurrent_uploads_are_limited_per_caller_within_a_server_limit() {
    let app = Arc::new(TestApp::start().await);
    let mut runs = Vec::new();
    for _ in 0..3 {
        runs.push(Project::create(app.clone()).await.start_task().await.1);
    }
    let upload = async |run: &Run, body| run.agent.put(&run.build_path("files?path=a.bin"), body).await;
    let mut stalled = FuturesUnordered::new();
    for run in &runs[..2] {
        upload(&runs[2], "a".into()).await.expect_json();
        stalled.extend((0..33).map(|_| upload(run, build_stalled_body("a".into()))));
        with_timeout(stalled.next()).await.unwrap().assert_error(
            503,
            "unavailable",
            "limit of 32 uploads for one caller",
        );
    }
    upload(&runs[2], "a".into()).await.assert_error(503, "unavailable", "limit of 64 uploads");
    drop(stalled);
    wait_until(async || (upload(&runs[0], "a".into()).await.status == 200).then_some(())).await;
}

#[tokio::test]
async fn a_large_body_is_not_buffered_before_sign_in() {
    let app = TestApp::start().await;
    let client = app.anonymous_client();
    let body = build_stalled_body(vec![b' '; 32 * 1024]);
    let response =
        with_timeout(client.send(reqwest::Method::POST, "/_taskwatch/sign-in", |request| request.body(body))).await;
    response.assert_error(401, "unauthenticated", "Sign in");
}

#[tokio::test]
async fn metrics_report_server_activity_with_bounded_labels() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    project.create_task().await;
    project.app.backend.get(&task.poll_url()).await.expect_json();
    project.app.backend.get("/_taskwatch/invented").await;
    let metrics = project.app.backend.get("/metrics").await.text();
    for line in [
        r#"taskwatch_request_duration_seconds_count{method="POST",route="/ai/actor-projects/{project_id}/board/items",status="200"} 2"#,
        r#"taskwatch_request_duration_seconds_count{method="GET",route="/_taskwatch/task",status="200"} 1"#,
        "taskwatch_database_up 1",
        "taskwatch_unclaimed_assignments 1",
        "taskwatch_open_requests 1",
        "taskwatch_live_runs 0",
        r#"taskwatch_queued{queue="waiting pages"} 0"#,
    ] {
        assert!(metrics.lines().any(|actual| actual == line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("invented") && !metrics.contains(&task.id));
}
