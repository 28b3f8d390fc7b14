//! Tests of task and project deletion, and of the cleanup job.

use object_store::ObjectStoreExt;

use crate::support::*;

const SECRET: &str = "Xanthic payroll";

async fn run_cleanup(app: &TestApp) -> bool {
    app.run_on_board(async |board| board.clean_up().await.unwrap()).await
}

/// Creates a completed task with `SECRET` in every kind of content, and a file whose bytes another task can share.
async fn create_confidential_task(project: &Project) -> Task {
    let items = format!("{}/board/items", project.path);
    let files = [("a.txt", SECRET.as_bytes()), ("shared.txt", b"shared")];
    let task = project.wrap_task(
        &project
            .app
            .backend
            .with_idempotency_key("make")
            .post_form(&items, &[("title", SECRET)], &files)
            .await
            .expect_json(),
    );
    task.claim()
        .await
        .call_tool("ask_user", json!({ "questions": build_yes_no_question()["questions"], "context": SECRET }))
        .await
        .expect_json();
    task.post("answer", json!({ "freeform_text": SECRET })).await.expect_json();
    task.post_comment(SECRET).await;
    let run = task.claim().await;
    run.agent
        .with_idempotency_key("read")
        .post(&run.build_path("tools/read_file"), json!({ "path": "TASK.md" }))
        .await
        .expect_json();
    run.write_file("result.md", &format!("{SECRET}, first draft")).await.expect_json();
    run.complete_task().await;
    task
}

#[tokio::test]
async fn deleting_a_task_erases_all_of_its_unshared_data() {
    let project = Project::start().await;
    project.app.sign_in_as_admin().await.post("/webhooks", json!({ "url": "http://127.0.0.1:1" })).await.expect_json();
    let task = create_confidential_task(&project).await;
    let retained_task = project.create_task().await;
    retained_task.claim().await.write_file("mine.txt", "shared").await.expect_json();
    let owner = project.app.sign_in(&project.owner_id).await;
    let (_, member) = project.add_member("Member", "member").await;
    let mut socket = Socket::open(&owner, json!([{ "task": task.reference() }])).await.unwrap();
    assert!(socket.next_version().await.unwrap()[1].is_string());
    assert!(project.app.dump_database_text().await.contains(SECRET));

    member.delete(&task.path).await.assert_error(403, "forbidden", "owner role");
    for _ in 0..2 {
        owner.with_idempotency_key("delete").delete(&task.path).await.expect_json();
    }
    owner.delete(&task.path).await.assert_error(404, "not_found", "task");
    owner.get(&task.poll_url()).await.assert_error(404, "not_found", "task");
    assert!(socket.next_version().await.unwrap()[1].is_null());
    assert!(!project.app.dump_database_text().await.contains(SECRET));
    wait_until(async || (project.app.list_object_sizes().await == [6]).then_some(())).await;
    assert_eq!(retained_task.download("mine.txt").await.text(), "shared");

    let is_on_disk = || {
        let files = std::fs::read_dir(project.app.directory.path())
            .unwrap()
            .filter_map(|file| std::fs::read(file.unwrap().path()).ok());
        files.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET))
    };
    wait_until(async || (run_cleanup(&project.app).await && !is_on_disk()).then_some(())).await;
}

#[tokio::test]
async fn a_late_write_does_not_restore_a_deleted_task() {
    let project = Project::start().await;
    let create = async || {
        project
            .app
            .backend
            .with_idempotency_key("make")
            .post(&format!("{}/board/items", project.path), json!({ "title": "Once" }))
            .await
    };
    let task = project.wrap_task(&create().await.expect_json());
    let run = task.claim().await;
    project.app.backend.delete(&task.path).await.expect_json();
    create().await.assert_error(404, "not_found", "has since been deleted");
    run.write_file("a.md", "a").await.assert_error(404, "not_found", "run");
    assert_eq!(project.get("board/items").await["total"], 0);
}

#[tokio::test]
async fn deleting_a_project_erases_only_its_own_data() {
    let project = Project::start().await;
    let other = Project::create(project.app.clone()).await;
    let (retained_task, run) = other.start_task().await;
    run.complete_task().await;
    create_confidential_task(&project).await;
    project
        .app
        .backend
        .with_idempotency_key("lane")
        .post(&format!("{}/threads", project.path), json!({ "title": SECRET }))
        .await
        .expect_json();
    project.create_lane(SECRET, "conversation").await;
    let before = retained_task.snapshot_state().await;
    let owner = project.app.sign_in(&project.owner_id).await;

    owner.delete(&project.path).await.expect_json();
    project.app.backend.get(&project.path).await.assert_error(404, "not_found", "project");
    assert_eq!(owner.get("/notifications").await.expect_json()["total"], 0);
    assert!(!project.app.dump_database_text().await.contains(SECRET));
    wait_until(async || (project.app.list_object_sizes().await == [8]).then_some(())).await;
    assert_eq!(retained_task.snapshot_state().await, before);
}

#[tokio::test]
async fn cleanup_deletes_only_expired_records() {
    let project = Project::start().await;
    let app = &project.app;
    let task = project.create_task().await;
    let comment = async |key| {
        app.backend
            .with_idempotency_key(key)
            .post(&task.build_path("comments"), json!({ "body": "Hello" }))
            .await
            .expect_json()
    };
    let old = comment("old").await;
    app.sign_in(&project.owner_id).await;
    app.execute_sql("UPDATE receipts SET created_at = 0; UPDATE credentials SET expires_at = 1, name = 'Expired session' WHERE actor_id IS NOT NULL").await;
    let new = comment("new").await;
    let session = app.sign_in(&project.owner_id).await;

    run_cleanup(app).await;
    assert!(!app.dump_database_text().await.contains("Expired session"));
    assert_ne!(comment("old").await, old);
    assert_eq!(comment("new").await, new);
    session.get(&task.path).await.expect_json();
    task.claim().await;
}

#[tokio::test]
async fn cleanup_retains_blobs_in_use_by_a_deliverable_upload_or_backup() {
    let project = Project::start().await;
    let app = &project.app;
    let (task, run) = project.start_task().await;
    run.complete_task().await;
    task.post("update", json!({ "status": "pending" })).await.expect_json();
    run_cleanup(app).await;
    app.execute_sql("INSERT INTO settings VALUES ('backing_up_at', '99999999999999')").await;
    let run = task.claim().await;
    for content in ["1", "22"] {
        run.write_file("result.md", content).await.expect_json();
    }
    // This leaves a stored, reserved blob, like an upload that has not committed yet.
    task.backend.post_form(&task.build_path("comments"), &[("unknown", "")], &[("a.txt", b"333")]).await.assert_error(
        400,
        "unsupported_field",
        "unknown",
    );
    app.open_storage().put(&format!("aa/{}", "a".repeat(64)).into(), "4444".into()).await.unwrap();
    app.open_storage().put(&"notes.txt".into(), "55555".into()).await.unwrap();

    assert!(!run_cleanup(app).await);
    assert_eq!(app.list_object_sizes().await, [1, 2, 3, 4, 5, 8]);
    app.execute_sql("DELETE FROM settings WHERE name IN ('backing_up_at', 'listed_at')").await;
    let wait_for_object_sizes = async |sizes: &[u64]| {
        wait_until(async || (run_cleanup(app).await && app.list_object_sizes().await == sizes).then_some(())).await
    };
    wait_for_object_sizes(&[2, 3, 4, 5, 8]).await;
    app.execute_sql("UPDATE blobs SET reserved_at = 0").await;
    wait_for_object_sizes(&[2, 5, 8]).await;
}
