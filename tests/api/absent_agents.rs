//! Tests that an absent or failing agent is reported once, and that a busy agent is not reported.

use crate::support::*;

/// Backdates the queue and agent timestamps by five minutes, then runs the absence check twice to expose duplicates.
async fn advance_five_minutes(project: &Project) {
    let statements = "UPDATE tasks SET waiting_since = waiting_since - 300000; \
        UPDATE assignments SET created_at = created_at - 300000; UPDATE agents SET last_seen_at = last_seen_at - 300000";
    project.app.execute_sql(statements).await;
    for _ in 0..2 {
        project.app.run_on_board(async |board| board.announce_absent_agents().await.unwrap()).await;
    }
}

async fn get_inbox(client: &Client) -> Value {
    client.get("/_taskwatch/inbox?limit=25&includes_unclaimed=true").await.expect_json()["data"].take()
}

async fn list_notifications(client: &Client) -> Value {
    client.get("/notifications").await.expect_json()["data"].take()
}

/// Starts a project with `task_count` unclaimed tasks. Returns it, its owner's client and the tasks.
async fn start_with_queue(task_count: usize) -> (Project, Client, Vec<Task>) {
    let project = Project::start().await;
    let mut tasks = Vec::new();
    for _ in 0..task_count {
        tasks.push(project.create_task().await);
    }
    let owner = project.app.sign_in(&project.owner_id).await;
    (project, owner, tasks)
}

#[tokio::test]
async fn tasks_queued_behind_a_busy_agent_are_not_reported() {
    let (project, owner, tasks) = start_with_queue(3).await;
    tasks[0].claim().await;
    advance_five_minutes(&project).await;
    let inbox = get_inbox(&owner).await;
    assert_eq!((&inbox["items"], &inbox["absent_agents"]), (&json!([]), &json!([])));
    assert_eq!(list_notifications(&owner).await, json!([]));
}

#[tokio::test]
async fn an_absent_agent_is_reported_once_until_it_returns() {
    let (project, owner, _) = start_with_queue(3).await;
    let (_, viewer) = project.add_member("Viewer", "viewer").await;
    assert_eq!(get_inbox(&owner).await["absent_agents"], json!([]));

    advance_five_minutes(&project).await;
    let inbox = get_inbox(&owner).await;
    assert_eq!((&inbox["items"], pluck(&inbox["absent_agents"], "name")), (&json!([]), json!(["lead"])));
    assert_eq!(pluck(&inbox["absent_agents"][0]["queues"], "task_count"), json!([3]));
    assert_eq!(pluck(&list_notifications(&owner).await, "title"), json!(["lead is not running"]));
    assert_eq!(
        (&get_inbox(&viewer).await["absent_agents"], list_notifications(&viewer).await),
        (&json!([]), json!([]))
    );

    project.agent.get("/agent/tools").await.expect_json();
    assert_eq!(get_inbox(&owner).await["absent_agents"], json!([]));
    assert_eq!(pluck(&list_notifications(&owner).await, "is_read"), json!([true]));
    advance_five_minutes(&project).await;
    assert_eq!(pluck(&list_notifications(&owner).await, "is_read"), json!([false, true]));
}

#[tokio::test]
async fn a_release_with_a_failure_demotes_the_task_until_the_agent_recovers() {
    let (project, owner, _) = start_with_queue(3).await;
    let claim = async || Run {
        agent: project.agent.clone(),
        claim: project.agent.post("/agent/claim", json!({})).await.expect_json(),
    };
    let get_failure = async || project.configure_agent(json!({})).await.expect_json()["failure"].take();
    let first = claim().await;
    project.agent.post(&first.build_path("release"), json!({ "failure": "No credit." })).await.expect_json();
    assert_eq!(get_failure().await, "No credit.");
    advance_five_minutes(&project).await;
    assert_eq!(pluck(&list_notifications(&owner).await, "title"), json!(["lead cannot work"]));

    let second = claim().await;
    assert_eq!(second.claim["task"]["task_key"], "TASK-2");
    second.send_heartbeat().await.expect_json();
    assert_eq!(get_failure().await, Value::Null);
    assert_eq!(claim().await.claim["task"]["task_key"], "TASK-1");
}
