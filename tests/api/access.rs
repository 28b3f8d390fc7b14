//! Tests of authorization by role, by key type and by request origin.

use crate::{access_table::list_server_functions, support::*};

#[tokio::test]
async fn a_viewer_cannot_change_any_setting() {
    let project = Project::start().await;
    let lane = project.create_lane("work", "execution").await;
    let (own_id, viewer) = project.add_member("Viewer", "viewer").await;
    let id = &project.id;
    let agent = &project.agent_id;
    for change in [
        json!({ "edit_project": [id, { "status": "archived" }] }),
        json!({ "delete_project": id }),
        json!({ "delete_task": { "project_id": id, "task_id": "1" } }),
        json!({ "set_member": [id, { "actor_id": own_id, "role": "owner" }] }),
        json!({ "remove_member": [id, project.owner_id] }),
        json!({ "create_invite": [id, { "role": "owner" }] }),
        json!({ "revoke_invite": [id, "1"] }),
        json!({ "create_lane": [id, { "title": "Mine" }] }),
        json!({ "edit_thread": [lane, { "title": "Mine" }] }),
        json!({ "archive_lane": lane }),
        json!({ "archive_chat": [id, lane] }),
        json!({ "set_provider": { "kind": "openai", "api_key": "k" } }),
        json!({ "create_webhook": { "url": "http://127.0.0.1:1" } }),
        json!({ "delete_webhook": "1" }),
        json!({ "resend": ["1", "1"] }),
        json!({ "delete_provider": "openai" }),
        json!({ "add_mcp_server": [agent, { "name": "a", "url": "http://127.0.0.1:1" }] }),
        json!({ "delete_mcp_server": [agent, "1"] }),
        json!({ "create_knowledge_base": [agent, "Mine"] }),
        json!({ "attach_knowledge_base": [agent, "1", true] }),
        json!({ "delete_document": ["1", "1"] }),
        json!({ "delete_knowledge_base": "1" }),
        json!({ "revoke_grant": [id, "1"] }),
        json!({ "create_agent": { "name": "mine" } }),
        json!({ "edit_agent": [agent, { "name": "mine" }] }),
        json!({ "delete_agent": agent }),
        json!({ "allow_agent": [agent, id, false] }),
        json!({ "create_key": [agent, {}] }),
        json!({ "create_key": [null, {}] }),
        json!({ "delete_key": [agent, "1"] }),
        json!({ "create_login_link": "admin@example.com" }),
        json!({ "set_up": { "project": "Mine", "agent": "mine" } }),
    ] {
        assert_eq!(
            viewer.post("/_taskwatch/change-settings", json!({ "change": change })).await.status,
            403,
            "{change}"
        );
    }
}

#[tokio::test]
async fn a_task_is_not_found_through_another_project() {
    let project = Project::start().await;
    let other = Project::create(project.app.clone()).await;
    let foreign_task = other.create_task().await;
    let mismatched_task = project.wrap_task(&foreign_task.get().await);
    let owner = project.app.sign_in(&project.owner_id).await;
    for (method, path, body) in list_server_functions(&mismatched_task)
        .into_iter()
        .filter(|(_, path, body)| format!("{path}{body}").contains(&foreign_task.id))
    {
        owner.send(method, &path, |request| request.json(&body)).await.assert_error(404, "not_found", "task");
    }
    owner.get(&mismatched_task.build_path("filesystem/download?path=TASK.md")).await.assert_error(
        404,
        "not_found",
        "task",
    );
}

#[tokio::test]
async fn an_agent_key_cannot_answer_or_approve_its_own_requests() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let request =
        run.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json()["request_message_id"]
            .take();
    let decision =
        json!({ "request_message_id": request, "approvals": [{ "tool_name": "send", "mode": "allow_always" }] });
    project.agent.post(&task.build_path("approval"), decision).await.assert_error(403, "forbidden", "agent key");
    project.agent.post(&task.build_path("answer"), json!({ "freeform_text": "Yes" })).await.assert_error(
        403,
        "forbidden",
        "agent key",
    );
    assert!(task.get().await["pending_approval"].is_object());
}

#[tokio::test]
async fn a_backend_acts_as_the_actor_in_actor_id() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let comment_as =
        async |actor: &str| task.post(&format!("comments?actor_id={actor}"), json!({ "body": "Hello" })).await;
    assert_eq!(
        comment_as(&project.owner_id).await.expect_json()["author"],
        json!({ "kind": "person", "name": "Owner" })
    );
    assert_eq!(task.post_comment("Hello").await["author"]["kind"], "backend");
    let (viewer_id, viewer) = project.add_member("Viewer", "viewer").await;
    comment_as(&viewer_id).await.assert_error(403, "forbidden", "member role; yours is viewer");
    comment_as(&project.app.create_actor("Outsider").await).await.assert_error(404, "not_found", "project");
    let impersonation_path = task.build_path(&format!("comments?actor_id={}", project.owner_id));
    viewer.post(&impersonation_path, json!({ "body": "Hello" })).await.assert_error(
        403,
        "forbidden",
        "Only a backend key",
    );
}

#[tokio::test]
async fn managing_a_project_requires_the_owner_role() {
    let project = Project::start().await;
    let (member_id, member) = project.add_member("Member", "member").await;
    let threads = format!("{}/threads", project.path);
    let members = format!("{}/members", project.path);
    member.post(&threads, json!({ "title": "Lane" })).await.assert_error(403, "forbidden", "owner role");
    member.post(&members, json!({ "actor_id": member_id, "role": "owner" })).await.assert_error(
        403,
        "forbidden",
        "owner role",
    );
}

#[tokio::test]
async fn the_last_owner_cannot_be_removed() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    owner.delete(&format!("{}/members/{}", project.path, project.owner_id)).await.assert_error(
        409,
        "conflict",
        "needs an owner",
    );
}

#[tokio::test]
async fn a_lane_can_use_only_an_agent_that_its_project_is_allowed() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let threads = format!("{}/threads", project.path);
    let (agent, _) = project.app.create_agent(json!({ "name": "costly" })).await;
    let lane = json!({ "title": "Lane", "agent_id": agent });
    let permission_path = format!("/ai/agents/{agent}/projects/{}", project.id);
    owner.post(&threads, lane.clone()).await.assert_error(403, "forbidden", "may not use that agent");
    project.app.backend.put(&permission_path, "").await.expect_json();
    owner.post(&threads, lane).await.expect_json();
    project.app.backend.delete(&permission_path).await.expect_json();
    assert_eq!(pluck(&project.get("threads").await["data"], "agent_id"), json!([project.agent_id, null]));
}

#[tokio::test]
async fn a_removed_member_loses_access_immediately() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let (member_id, member) = project.add_member("Member", "member").await;
    member.get(&task.poll_url()).await.expect_json();
    project.app.backend.delete(&format!("{}/members/{member_id}", project.path)).await.expect_json();
    member.get(&task.poll_url()).await.assert_error(404, "not_found", "project");
}

#[tokio::test]
async fn signing_out_revokes_the_session_immediately() {
    let project = Project::start().await;
    let (_, member) = project.add_member("Member", "member").await;
    member.get("/_taskwatch/viewer").await.expect_json();
    member.post("/_taskwatch/sign-out", json!({})).await.expect_json();
    member.get("/_taskwatch/viewer").await.assert_error(401, "unauthenticated", "revoked");
}

#[tokio::test]
async fn a_deleted_agent_key_is_rejected_immediately() {
    let project = Project::start().await;
    let keys = format!("/ai/agents/{}/keys", project.agent_id);
    project.agent.get("/agent/tools").await.expect_json();
    let key = get_id(&project.app.backend.get(&keys).await.expect_json()["data"][0]);
    project.app.backend.delete(&format!("{keys}/{key}")).await.expect_json();
    project.agent.get("/agent/tools").await.assert_error(401, "unauthenticated", "revoked");
}

#[tokio::test]
async fn a_cross_origin_write_with_a_cookie_is_rejected() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let mut without_origin = owner.clone();
    without_origin.headers.remove("origin");
    for client in [
        owner.with_header("origin", "https://other.example"),
        owner.with_header("origin", "http://127.0.0.1:1"),
        owner.with_header("origin", "null"),
        without_origin,
    ] {
        client.post(&task.build_path("cancel"), json!({})).await.assert_error(403, "forbidden", "Origin");
        client.post("/_taskwatch/act", json!({ "task": task.reference(), "action": "cancel" })).await.assert_error(
            403,
            "forbidden",
            "Origin",
        );
        client.post("/_taskwatch/redeem", json!({ "token": "any" })).await.assert_error(403, "forbidden", "Origin");
    }
    assert_eq!(task.get_status().await, "pending");
}
