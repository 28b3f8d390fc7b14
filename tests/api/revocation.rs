//! Tests that a permission applies only within its scope, and only until it is revoked.

use futures::SinkExt;

use crate::support::*;

/// Returns a project whose agent needs approval for any tool named `write_file`.
async fn start_with_reviewed_writes() -> Project {
    let project = Project::start().await;
    project.set_approval_rules(&[("^write_file$", "review")]).await;
    project
}

async fn allow_writes_always(task: &Task) {
    task.decide_approval(json!([{ "tool_name": "write_file", "mode": "allow_always" }])).await.expect_json();
}

#[tokio::test]
async fn a_grant_for_a_server_tool_does_not_cover_an_agent_tool_of_the_same_name() {
    let project = start_with_reviewed_writes().await;
    let (task, run) = project.start_task().await;
    run.write_file("a.md", "a").await.expect_json();
    allow_writes_always(&task).await;
    let run = task.claim().await;
    assert_eq!(run.write_file("b.md", "b").await.expect_json()["size_bytes"], 1);
    assert_eq!(
        run.call_tool("request_approval", build_approval_request(&["write_file"])).await.expect_json()["run"],
        "suspended"
    );
}

#[tokio::test]
async fn a_grant_for_an_agent_tool_does_not_cover_a_server_tool_of_the_same_name() {
    let project = start_with_reviewed_writes().await;
    let (task, run) = project.start_task().await;
    run.call_tool("request_approval", build_approval_request(&["write_file"])).await.expect_json();
    allow_writes_always(&task).await;
    let run = task.claim().await;
    let result = run.call_tool("request_approval", build_approval_request(&["write_file"])).await.expect_json();
    assert_eq!(result["approvals"][0]["decided_by"], "grant");
    assert_eq!(run.write_file("a.md", "a").await.expect_json()["run"], "suspended");
}

#[tokio::test]
async fn a_key_that_is_revoked_while_its_body_arrives_changes_nothing() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let key = admin.post("/backend-keys", json!({})).await.expect_json();
    let (mut sender, chunks) = futures::channel::mpsc::channel::<std::io::Result<Vec<u8>>>(0);
    let client = project.app.anonymous_client().with_key(as_str(&key["key"]));
    let path = format!("/ai/agents/{}/keys", project.agent_id);
    let request = client.send(reqwest::Method::POST, &path, |request| request.body(reqwest::Body::wrap_stream(chunks)));
    let revoke_midway = async {
        // Linux buffers less than this on a socket that nobody reads, so the server has authenticated the request.
        for _ in 0..60 {
            sender.send(Ok(vec![b' '; 64 * 1024])).await.unwrap();
        }
        admin.delete(&format!("/backend-keys/{}", get_id(&key))).await.expect_json();
        sender.send(Ok(b"{}".into())).await.unwrap();
        drop(sender);
    };
    tokio::join!(request, revoke_midway).0.assert_error(401, "unauthenticated", "revoked");
    assert_eq!(project.app.backend.get(&path).await.expect_json()["total"], 1);
}

#[tokio::test]
async fn an_embed_token_stays_invalid_when_its_actor_becomes_a_member_again() {
    let project = Project::start().await;
    let other_project = Project::create(project.app.clone()).await;
    let (actor, _) = project.add_member("Member", "member").await;
    let membership = json!({ "actor_id": actor, "role": "member" });
    other_project.post("members", membership.clone()).await.expect_json();
    let create_client = async |project: &Project| {
        let scope = json!({ "actor_id": actor, "project_id": project.id });
        project
            .app
            .anonymous_client()
            .with_key(as_str(&project.app.backend.post("/embed/tokens", scope).await.expect_json()["token"]))
    };
    let client = create_client(&project).await;
    let other_client = create_client(&other_project).await;

    project.app.backend.delete(&format!("{}/members/{actor}", project.path)).await.expect_json();
    project.post("members", membership).await.expect_json();
    client.get(&project.path).await.assert_error(401, "unauthenticated", "revoked");
    other_client.get(&other_project.path).await.expect_json();
}

#[tokio::test]
async fn no_task_of_an_archived_project_is_claimed_before_it_is_cancelled() {
    let project = Project::start().await;
    let task = project.create_task().await;
    // The state between the archiving commit and the cancellation of this task.
    project.app.execute_sql("UPDATE projects SET archived_at = 1").await;
    assert!(!task.has_work().await);
}

#[tokio::test]
async fn archiving_a_project_revokes_its_invites() {
    let project = Project::start().await;
    let invite = project.post("invites", json!({ "role": "member" })).await.expect_json();
    let token = json!({ "token": as_str(&invite["url"]).rsplit(['/', '#']).next() });
    project.app.anonymous_client().post("/_taskwatch/invite", token.clone()).await.expect_json();
    project.post("archive", json!({})).await.expect_json();
    project.post("invites", json!({ "role": "member" })).await.assert_error(409, "conflict", "archived");
    project.post("unarchive", json!({})).await.expect_json();
    project.app.anonymous_client().post("/_taskwatch/invite", token).await.assert_error(404, "not_found", "revoked");
}
