//! Tests of in-app notifications.

use crate::support::*;

/// Returns each notification title up to its first colon, oldest first. Unread titles are prefixed with `*`.
async fn list_titles(client: &Client) -> Vec<String> {
    let format_title = |notification: &Value| {
        format!(
            "{}{}",
            if notification["is_read"] == true { "" } else { "*" },
            as_str(&notification["title"]).split(':').next().unwrap()
        )
    };
    as_array(&client.get("/notifications").await.expect_json()["data"]).iter().rev().map(format_title).collect()
}

#[tokio::test]
async fn notifications_track_the_tasks_lifecycle() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let (task, run) = project.start_task().await;
    run.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    assert_eq!(list_titles(&owner).await, ["*Question"]);
    task.post("answer", json!({ "freeform_text": "Yes" })).await.expect_json();
    task.claim().await.call_tool("update_project_task", build_status_update("blocked")).await.expect_json();
    task.post("comments", json!({ "body": "A note", "interrupt": false })).await.expect_json();
    assert_eq!(list_titles(&owner).await, ["Question", "*Blocked"]);

    task.post_comment("Go on").await;
    task.claim().await.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json();
    owner.post(&task.build_path("cancel"), json!({})).await.expect_json();
    assert_eq!(list_titles(&owner).await, ["Question", "Blocked", "Approval needed"]);
    task.post("update", json!({ "status": "pending" })).await.expect_json();
    task.claim().await.complete_task().await;
    assert_eq!(list_titles(&owner).await[3..], ["*Completed"]);
}

#[tokio::test]
async fn recipients_depend_on_the_notify_setting_of_each_non_viewer() {
    let project = Project::start().await;
    let mut clients = Vec::new();
    for (role, level) in [("member", "all"), ("member", "mine"), ("member", "none"), ("viewer", "all")] {
        let (_, client) = project.add_member(level, role).await;
        client.post(&format!("{}/notifications", project.path), json!({ "notify": level })).await.expect_json();
        clients.push(client);
    }
    let own_task = project.wrap_task(
        &clients[1].post(&format!("{}/board/items", project.path), json!({ "title": "Mine" })).await.expect_json(),
    );
    own_task.claim().await.complete_task().await;
    project
        .start_task()
        .await
        .1
        .call_tool("notify", json!({ "title": "Halfway", "body": "Four to go." }))
        .await
        .expect_json();
    for (client, expected) in clients.iter().zip([&["*Completed", "*lead"][..], &["*Completed"], &[], &[]]) {
        assert_eq!(list_titles(client).await, expected);
    }
}

#[tokio::test]
async fn an_invalid_backend_notification_is_rejected() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let (member_id, _) = project.add_member("Member", "member").await;
    let build_notification = |payload: &str| json!({ "user_id": member_id, "title": "t", "body": "b", "ctas": [{ "label": "Open", "payload": payload }] });
    backend
        .post("/notifications", build_notification("javascript:alert(1)"))
        .await
        .assert_invalid("ctas.payload must be a path or an http");
    backend.post("/notifications", json!({ "title": "t", "body": "b" })).await.assert_invalid("user_id");
    backend
        .post("/notifications", json!({ "user_ids": [member_id, "1"], "title": "t", "body": "b" }))
        .await
        .assert_error(404, "not_found", "actor");
}

#[tokio::test]
async fn a_backend_notification_is_private_to_each_recipient() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let owner = project.app.sign_in(&project.owner_id).await;
    let (member_id, member) = project.add_member("Member", "member").await;
    let sent = backend
        .post(
            "/notifications",
            json!({ "user_id": member_id, "project_id": project.id, "title": "Deployed", "body": "" }),
        )
        .await
        .expect_json();
    assert_eq!(pluck(&sent["data"], "user_id"), json!([project.owner_id, member_id]));
    owner.post("/notifications/read", json!({ "id": sent["data"][1]["id"] })).await.expect_json();
    owner.post("/notifications/read", json!({})).await.expect_json();
    assert_eq!([list_titles(&owner).await, list_titles(&member).await], [["Deployed"], ["*Deployed"]]);

    backend.delete(&format!("{}/members/{member_id}", project.path)).await.expect_json();
    assert_eq!(list_titles(&member).await.len(), 0);
}
