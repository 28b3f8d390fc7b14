//! Tests of input limits and of unsupported requests.

use reqwest::Method;

use crate::support::*;

const KIB_64: usize = 64 * 1024;

#[tokio::test]
async fn text_is_accepted_only_within_its_limits() {
    let project = Project::start().await;
    let task = project.wrap_task(
        &project
            .post("board/items", json!({ "title": "한".repeat(300), "description": "d".repeat(KIB_64) }))
            .await
            .expect_json(),
    );
    task.post_comment(&"c".repeat(KIB_64)).await;
    let before = task.snapshot_state().await;

    for (body, expected_message) in [
        (json!({ "title": "한".repeat(301) }), "title is over the limit of 300 characters"),
        (json!({ "title": " \n" }), "title must not be empty"),
        (json!({ "title": "t", "description": "d".repeat(KIB_64 + 1) }), "description is over the limit of 64 KiB"),
        (json!({ "title": "t", "description": "a\0b" }), "description must not contain a NUL"),
        (json!({ "title": 7 }), "title is not valid"),
    ] {
        project.post("board/items", body.clone()).await.assert_invalid(expected_message);
        task.post("update", body).await.assert_invalid(expected_message);
    }
    task.post("comments", json!({ "body": "c".repeat(KIB_64 + 1) }))
        .await
        .assert_invalid("body is over the limit of 64 KiB");
    assert_eq!((task.snapshot_state().await, &project.get("board/items").await["total"]), (before, &json!(1)));
}

#[tokio::test]
async fn unstorable_input_is_rejected_by_every_interface() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let before = task.snapshot_state().await;
    task.backend.post_form(&task.build_path("comments"), &[("body", "a\0")], &[]).await.assert_invalid("NUL");
    task.backend
        .post("/_taskwatch/comment", json!({ "task": task.reference(), "comment": { "body": "a\0" } }))
        .await
        .assert_invalid("NUL");
    task.backend.get("/ai/actors/lookup?subject_type=a%00&external_key=b").await.assert_invalid("NUL");
    task.download("a%00").await.assert_invalid("NUL");

    let build_approval =
        |arguments| json!({ "description": "d", "tools": [{ "tool_name": "t", "arguments": { "x": arguments } }] });
    run.call_tool("request_approval", build_approval(json!(["\0"]))).await.assert_invalid("x must not contain a NUL");
    run.call_tool("request_approval", build_approval((0..120).fold(json!(0), |inner, _| json!([inner]))))
        .await
        .assert_invalid("levels of nesting");
    assert_eq!(task.snapshot_state().await, before);
    task.post_comment("The rejected calls in its history leave the task claimable").await;
    assert!(task.has_work().await);
}

#[tokio::test]
async fn an_oversized_request_is_rejected_without_side_effects() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let before = task.snapshot_state().await;
    let comments = task.build_path("comments");

    let over_4_mib = " ".repeat(4 * 1024 * 1024 + 1);
    for path in [comments.as_str(), "/_taskwatch/comment"] {
        task.backend.send(Method::POST, path, |request| request.body(over_4_mib.clone())).await.assert_error(
            413,
            "too_large",
            "4 MiB",
        );
    }
    let oversized_file = vec![0; MAX_FILE_BYTES + 1];
    task.backend.post_form(&comments, &[], &[("big.bin", &oversized_file)]).await.assert_error(
        413,
        "too_large",
        "`big.bin` is over the limit of 8 MiB",
    );
    task.backend.post_form(&comments, &[], &[("a.txt", &b"a"[..]); 51]).await.assert_invalid("limit of 50 files");

    // `Content-Length` alone must cause the rejection: the body is never sent.
    let stalled_body = reqwest::Body::wrap_stream(futures::stream::pending::<std::io::Result<Vec<u8>>>());
    run.agent
        .with_header("content-length", "9000000")
        .put(&run.build_path("files?path=big.bin"), stalled_body)
        .await
        .assert_error(413, "too_large", "8 MiB");

    assert_eq!(task.snapshot_state().await, before);
    // Only the first 50 small files were stored, and they are all one blob.
    assert_eq!(project.app.list_object_sizes().await, [1]);
    task.backend.post_form(&comments, &[], &[("fits.bin", &oversized_file[1..])]).await.expect_json();
}

#[tokio::test]
async fn an_unsupported_request_is_rejected_with_the_reason() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let items = format!("{}/board/items", project.path);
    backend.post(&items, json!({ "title": "t", "mounts": [] })).await.assert_error(400, "unsupported_field", "mounts");
    backend.post_form(&items, &[("title", "t"), ("mounts", "[]")], &[]).await.assert_error(
        400,
        "unsupported_field",
        "mounts",
    );
    backend.get(&format!("{items}?cursor=1")).await.assert_error(400, "unsupported_field", "cursor");
    backend.get(&format!("{items}?limit=1001")).await.assert_invalid("limit must be between 1 and 1000");
    backend.post("/ai/agents", json!({ "name": "a", "hooks": {} })).await.assert_error(
        400,
        "unsupported_field",
        "hooks",
    );
    backend.get("/ai/tools").await.assert_error(404, "unsupported_route", "GET /ai/tools");
    backend.delete(&items).await.assert_error(405, "method_not_allowed", "DELETE");
    backend.send(Method::POST, &items, |request| request.body("{title")).await.assert_invalid("not valid JSON");
}

#[tokio::test]
async fn a_json_body_may_start_with_a_byte_order_mark() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let items = format!("{}/board/items", project.path);
    backend
        .send(Method::POST, &items, |request| request.body("\u{feff}{\"title\": \"Saved by Notepad\"}\r\n"))
        .await
        .expect_json();
}
