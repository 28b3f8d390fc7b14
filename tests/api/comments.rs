//! Tests of comments, their attachments and their effect on runs.

use crate::support::*;

#[tokio::test]
async fn a_comment_is_delivered_to_the_replacement_run_until_resolved() {
    let project = Project::start().await;
    project.create_lane("work", "execution").await;
    let task = project.create_assigned_task(&["work", "work"], false).await;
    let preempted_run = task.claim().await;
    preempted_run.call_tool("log_message", json!({ "text": "Halfway" })).await.expect_json();
    let comment = task.post_comment("Use the closing rate.").await;
    preempted_run.send_heartbeat().await.assert_error(409, "preempted", "claim again");

    let next_run = task.claim().await;
    assert_eq!(
        [&next_run.claim["thread_id"], &next_run.claim["instructions"]],
        [&preempted_run.claim["thread_id"], &preempted_run.claim["instructions"]]
    );
    assert_eq!(
        (pluck(&next_run.claim["comments"], "body"), pluck(&next_run.claim["messages"], "text")),
        (json!(["Use the closing rate."]), json!(["Halfway"]))
    );
    assert_eq!(
        pluck(&task.list("assignments").await, "status"),
        json!(["completed", "preempted", "pending", "claimed"])
    );

    next_run
        .call_tool("resolve_comments", json!({ "comment_ids": [get_id(&comment), "1"] }))
        .await
        .assert_invalid("not a comment on this task");
    next_run.call_tool("resolve_comments", json!({ "comment_ids": [get_id(&comment)] })).await.expect_json();
    next_run.finish_assignment().await;
    let next_stage = task.claim().await.claim;
    assert_eq!([&next_stage["role"], &next_stage["comments"]], [&json!("executor"), &json!([])]);
}

#[tokio::test]
async fn only_an_edit_of_the_tasks_content_preempts_the_run() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    task.post("comments", json!({ "body": "For the record", "interrupt": false })).await.expect_json();
    run.call_tool("post_comment", json!({ "body": "Working on it" })).await.expect_json();
    task.post("update", json!({ "priority": 5, "title": " Reconcile December " })).await.expect_json();
    run.send_heartbeat().await.expect_json();

    task.post("update", json!({ "description": "Line one\r\nLine two" })).await.expect_json();
    run.send_heartbeat().await.assert_error(409, "preempted", "changed");
    assert_eq!(task.claim().await.claim["reason"], "edited");
    assert_eq!(task.download("TASK.md").await.text(), "# TASK-1: Reconcile December\n\nLine one\nLine two\n");
}

#[tokio::test]
async fn a_comment_never_answers_a_question_or_an_approval() {
    let project = Project::start().await;
    for (tool, arguments, field) in [
        ("ask_user", build_yes_no_question(), "pending_question"),
        ("request_approval", build_approval_request(&["send"]), "pending_approval"),
    ] {
        let (task, run) = project.start_task().await;
        run.call_tool(tool, arguments).await.expect_json();
        task.post_comment("Yes, go ahead").await;
        assert!(task.get().await[field].is_object() && !task.has_work().await);
    }
}

#[tokio::test]
async fn a_comment_resumes_only_a_blocked_task_or_one_that_needs_clarification() {
    let project = Project::start().await;
    for (status, should_resume) in
        [("blocked", true), ("needs_clarification", true), ("rejected", false), ("failed", false)]
    {
        let (task, run) = project.start_task().await;
        run.call_tool("update_project_task", build_status_update(status)).await.expect_json();
        task.post("comments", json!({ "body": "A note", "interrupt": false })).await.expect_json();
        assert_eq!(task.get_status().await, status);
        task.post_comment("Try again").await;
        assert_eq!(task.has_work().await, should_resume, "{status}");
    }
}

#[tokio::test]
async fn a_comment_with_reopen_reopens_a_completed_task() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.complete_task().await;
    task.post("comments", json!({ "body": "x", "reopen": true, "interrupt": false })).await.assert_invalid("reopen");
    task.post("comments", json!({ "body": " \n" })).await.assert_invalid("body must not be empty");
    task.backend
        .post_form(&task.build_path("comments"), &[("body", "Add January"), ("reopen", "true")], &[("jan.csv", b"1")])
        .await
        .expect_json();
    let claim = task.claim().await.claim;
    assert_eq!(
        [&claim["reason"], &claim["comments"][0]["metadata"]["attachments"][0]["original_name"]],
        ["reopened", "jan.csv"]
    );
}

#[tokio::test]
async fn markdown_is_sanitized_without_losing_text() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let rel = r#"rel="external noopener noreferrer nofollow""#;
    for (source, html) in [
        ("**Bold** Vec<String>", "<p><strong>Bold</strong> Vec&lt;String&gt;</p>".to_string()),
        ("<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>".into()),
        ("[a](javascript:alert(1)) [b](data:text/html,x)", format!("<p><a {rel}>a</a> <a {rel}>b</a></p>")),
        (
            "![chart](https://example.com/a.png)",
            format!(r#"<p><a href="https://example.com/a.png" {rel}>chart</a></p>"#),
        ),
    ] {
        let comment = task.post_comment(source).await;
        assert_eq!((as_str(&comment["body"]), as_str(&comment["body_html"]).trim()), (source, html.as_str()));
    }
}

#[tokio::test]
async fn markdown_nesting_is_limited_to_32_levels() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let nested = task.post_comment(&format!("{} deep", ">".repeat(60_000))).await;
    assert!(
        as_str(&nested["body_html"]).contains("deep")
            && as_str(&nested["body_html"]).matches("<blockquote>").count() == 32
    );
}

#[tokio::test]
async fn only_a_change_by_the_comments_author_reaches_the_agent() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let (_, author) = project.add_member("Author", "member").await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let comment = author
        .post_form(&task.build_path("comments"), &[("body", "Opening rate")], &[("secret.txt", b"secret")])
        .await
        .expect_json();
    let url = task.build_path(&format!("comments/{}", get_id(&comment)));
    let file = &comment["metadata"]["attachments"][0];
    let run = task.claim().await;
    for other in [&owner, &task.backend] {
        other.post(&format!("{url}/update"), json!({ "body": "Theirs" })).await.assert_error(
            403,
            "forbidden",
            "author",
        );
        other.delete(&url).await.assert_error(403, "forbidden", "author");
    }

    author.post(&format!("{url}/update"), json!({ "body": "Closing rate" })).await.expect_json();
    run.send_heartbeat().await.assert_error(409, "preempted", "changed");
    assert_eq!(task.claim().await.claim["comments"][0]["body"], "Closing rate");
    author.delete(&url).await.expect_json();
    assert_eq!(task.claim().await.claim["comments"], json!([]));
    assert!(!task.snapshot_state().await.to_string().contains("rate"));
    task.download(&format!("{}&sha256={}", as_str(&file["path"]), as_str(&file["sha256"]))).await.assert_error(
        404,
        "not_found",
        "version",
    );
}

#[tokio::test]
async fn an_uploader_or_owner_can_delete_an_upload_except_its_delivered_version() {
    let project = Project::start().await;
    let (_, uploader) = project.add_member("Uploader", "member").await;
    let (_, other) = project.add_member("Other", "member").await;
    let files: [(&str, &[u8]); 2] = [("mistake.txt", b"a"), ("delivered.txt", b"b")];
    let created =
        uploader.post_form(&format!("{}/board/items", project.path), &[("title", "Files")], &files).await.expect_json();
    let task = project.wrap_task(&created);
    let files = as_array(&created["metadata"]["attachments"]);
    let handoff =
        json!({ "status": "completed", "result_summary": SUMMARY, "artifacts": [{ "path": files[1]["path"] }] });
    task.claim().await.call_tool("update_project_task", handoff).await.expect_json();

    let url = |file: &Value| task.build_path(&format!("filesystem/file?path={}", as_str(&file["path"])));
    other.delete(&url(&files[0])).await.assert_error(403, "forbidden", "uploader or an owner");
    uploader.delete(&task.build_path("filesystem/file?path=TASK.md")).await.assert_error(404, "not_found", "upload");
    uploader.delete(&url(&files[0])).await.expect_json();
    assert_eq!(
        project.app.sign_in(&project.owner_id).await.delete(&url(&files[1])).await.expect_json()["metadata"]["attachments"],
        json!([])
    );
    for (file, status) in files.iter().zip([404, 200]) {
        assert_eq!(
            task.download(&format!("{}&sha256={}", as_str(&file["path"]), as_str(&file["sha256"]))).await.status,
            status
        );
    }
}
