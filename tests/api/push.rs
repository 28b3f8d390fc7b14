//! Tests of authorization on WebSocket subscriptions.

use crate::support::*;

#[tokio::test]
async fn a_socket_requires_a_same_origin_session() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    assert_eq!(Socket::open(&project.app.anonymous_client(), json!([])).await.err(), Some(401));
    assert_eq!(Socket::open(&owner.with_header("origin", "https://other.example"), json!([])).await.err(), Some(403));
}

#[tokio::test]
async fn a_subscription_tracks_the_callers_current_access() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let actor = project.app.create_actor("Person").await;
    let topic = json!({ "task": task.reference() });
    let client = project.app.sign_in(&actor).await;
    let mut agent_socket = Socket::open(&project.agent, json!([topic])).await.unwrap();
    assert_eq!(agent_socket.next_version().await, Some(json!([topic, null])));
    let mut socket = Socket::open(&client, json!([topic])).await.unwrap();
    assert_eq!(socket.next_version().await, Some(json!([topic, null])));

    project.post("members", json!({ "actor_id": actor, "role": "viewer" })).await.expect_json();
    assert_eq!(socket.next_update().await, Some(json!([topic, { "version": "1", "role": "viewer" }])));
    project.post("members", json!({ "actor_id": actor, "role": "member" })).await.expect_json();
    assert_eq!(socket.next_update().await, Some(json!([topic, { "version": "1", "role": "member" }])));
    task.post_comment("Seen").await;
    assert_eq!(socket.next_version().await, Some(json!([topic, "2"])));

    project.app.backend.delete(&format!("{}/members/{actor}", project.path)).await.expect_json();
    task.post_comment("Not seen").await;
    assert_eq!(socket.next_version().await, Some(json!([topic, null])));
    client.post("/_taskwatch/sign-out", json!({})).await.expect_json();
    assert_eq!(socket.next_version().await, None);
}
