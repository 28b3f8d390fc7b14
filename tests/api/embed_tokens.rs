//! Tests of the scope and lifetime of embed tokens and file passes.

use crate::{
    access_table::{list_operations, list_server_functions},
    support::*,
};

/// Returns a client with an embed token for the project's owner. `options` override fields of the token request.
async fn create_embed_client(project: &Project, options: Value) -> Client {
    let mut request = json!({ "actor_id": project.owner_id, "project_id": project.id });
    request.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    project
        .app
        .anonymous_client()
        .with_key(as_str(&project.app.backend.post("/embed/tokens", request).await.expect_json()["token"]))
}

/// Returns the URL prefix that contains the file pass of the embed token of `client`.
async fn get_file_pass_prefix(client: &Client) -> String {
    format!("/files/{}", as_str(&client.post("/_taskwatch/token", json!({})).await.expect_json()["file_pass"]))
}

#[tokio::test]
async fn a_token_is_limited_to_its_scope_on_every_route() {
    let project = Project::start().await;
    let own_task = project.create_task().await;
    let (task, run) = project.start_task().await;
    let other_project = Project::create(project.app.clone()).await;
    other_project.post("members", json!({ "actor_id": project.owner_id, "role": "owner" })).await.expect_json();
    let for_other_task = create_embed_client(&project, json!({ "task_id": own_task.id })).await;
    let for_other_project = create_embed_client(&project, json!({ "project_id": other_project.id })).await;
    let read_only = create_embed_client(&project, json!({ "read_only": true })).await;
    let anonymous = project.app.anonymous_client();
    let before = task.snapshot_state().await;
    let foreign_pass = get_file_pass_prefix(&for_other_task).await;
    let own_pass = get_file_pass_prefix(&read_only).await;

    let personal = ["notifications", "archived-projects", "sign-out"]
        .map(|name| (reqwest::Method::POST, format!("/_taskwatch/{name}"), json!({})));
    read_only.get("/_taskwatch/viewer").await.assert_error(403, "forbidden", "embed token");
    for (method, path, body) in
        list_operations(&project, &task, &run).await.into_iter().chain(list_server_functions(&task)).chain(personal)
    {
        // The schedule preview reads no data, and a file link is its own credential.
        if path == "/schedules/preview" || path.starts_with("/agent/files/") {
            continue;
        }
        let get_status = async |client: &Client, prefix: &str| {
            client.send(method.clone(), &format!("{prefix}{path}"), |request| request.json(&body)).await.status
        };
        for (client, prefix) in [(&for_other_task, ""), (&for_other_project, ""), (&anonymous, &foreign_pass)] {
            assert!((403..=405).contains(&get_status(client, prefix).await), "{method} {prefix}{path}");
        }
        let is_file = ["/view?", "/download?", "/zip"].iter().any(|route| path.contains(route));
        assert_eq!(get_status(&anonymous, &own_pass).await == 200, is_file, "by a file pass: {method} {path}");
        let read_only_status = get_status(&read_only, "").await;
        assert!(
            read_only_status == 403 || read_only_status == 200 && (method == "GET" || path.starts_with("/_taskwatch/")),
            "{method} {path}: {read_only_status}"
        );
    }
    assert_eq!(task.snapshot_state().await, before);
    for_other_task.get(&own_task.path).await.expect_json();
}

#[tokio::test]
async fn only_a_project_token_can_create_a_grant() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let request =
        run.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json()["request_message_id"]
            .take();
    let allow_always =
        json!({ "request_message_id": request, "approvals": [{ "tool_name": "send", "mode": "allow_always" }] });
    create_embed_client(&project, json!({ "task_id": task.id }))
        .await
        .post(&task.build_path("approval"), allow_always.clone())
        .await
        .assert_error(403, "forbidden", "Allow it once");

    let client = create_embed_client(&project, json!({})).await;
    client.post(&task.build_path("approval"), allow_always).await.expect_json();
}

#[tokio::test]
async fn an_owners_token_has_only_member_permissions() {
    let project = Project::start().await;
    let client = create_embed_client(&project, json!({})).await;
    client.post(&format!("{}/invites", project.path), json!({ "role": "owner" })).await.assert_error(
        403,
        "forbidden",
        "owner role",
    );
}

#[tokio::test]
async fn a_token_is_rejected_from_an_unlisted_origin() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let client = create_embed_client(&project, json!({})).await;
    client.with_header("origin", "http://elsewhere.example").get(&task.path).await.assert_error(
        403,
        "forbidden",
        "--embed-origin",
    );
}

#[tokio::test]
async fn a_removed_member_has_no_valid_token() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let (member, _) = project.add_member("Member", "member").await;
    let client = create_embed_client(&project, json!({ "actor_id": member })).await;
    project.app.backend.delete(&format!("{}/members/{member}", project.path)).await.expect_json();
    client.get(&task.path).await.assert_error(401, "unauthenticated", "revoked");
    let token_request = json!({ "actor_id": member, "project_id": project.id });
    project.app.backend.post("/embed/tokens", token_request).await.assert_error(404, "not_found", "as a member");
}

#[tokio::test]
async fn a_file_pass_is_valid_until_its_last_token_expires() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let scope = json!({ "task_id": task.id, "expires_in": 3 });
    let first = create_embed_client(&project, scope.clone()).await;
    let second = create_embed_client(&project, scope.clone()).await;
    let prefix = get_file_pass_prefix(&first).await;
    assert_eq!(get_file_pass_prefix(&second).await, prefix);
    let download = async || {
        project
            .app
            .anonymous_client()
            .get(&format!("{prefix}{}", task.build_path("filesystem/download?path=TASK.md")))
            .await
            .status
    };
    assert_eq!(download().await, 200);

    wait_until(async || (second.get(&task.path).await.status == 401).then_some(())).await;
    assert_ne!(get_file_pass_prefix(&create_embed_client(&project, scope).await).await, prefix);
    assert_eq!(download().await, 401);
}
