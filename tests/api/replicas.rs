//! Tests of several servers on one PostgreSQL database.
//!
//! SQLite allows only one server, so on SQLite that server takes both roles.

use std::sync::Arc;

use futures::future::join_all;
use taskwatch::testing::Board;

use crate::support::*;

/// Starts a replica on PostgreSQL. On SQLite, returns the project's own server.
async fn start_second_server(project: &Project) -> Arc<TestApp> {
    if !project.app.is_postgres() {
        return project.app.clone();
    }
    let mut replica = project.app.create_replica();
    replica.serve().await;
    Arc::new(replica)
}

/// Returns a copy of `client` that sends its requests to `server`.
fn retarget_client(server: &TestApp, client: &Client) -> Client {
    let mut client = client.clone();
    client.origin = server.backend.origin.clone();
    client
}

#[tokio::test]
async fn concurrent_startups_on_an_empty_database_create_one_board() {
    let app = TestApp::create_unstarted().await;
    let opened = join_all([(); 6].map(|()| Board::open(app.config.clone()))).await;
    let boards: Vec<_> = opened.iter().flatten().collect();
    assert_eq!(boards.len(), if app.is_postgres() { 6 } else { 1 });
    let admins = join_all(boards.iter().map(async |board| board.ensure_admin().await.unwrap().0)).await;
    assert!(admins.iter().all(|admin| *admin == admins[0]));
}

#[tokio::test]
async fn a_replica_never_serves_stale_data_or_permissions() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let second = start_second_server(&project).await;
    let (actor, _) = project.add_member("Member", "member").await;
    let member = second.sign_in(&actor).await;
    let members = format!("{}/members", project.path);
    let filter = json!({ "search": "", "shelf": "active", "order": "newest" });
    let list = json!({ "project_id": project.id, "filter": filter, "limit": 5, "offset": 0 });
    for round in 0..60 {
        task.post_comment(&round.to_string()).await;
        let polled = member.get(&task.poll_url()).await.expect_json();
        assert_eq!(as_array(&polled["snapshot"]["comments"]["comments"]).last().unwrap()["body"], round.to_string());
        task.post("update", json!({ "priority": round })).await.expect_json();
        assert_eq!(
            member.post("/_taskwatch/tasks", list.clone()).await.expect_json()["data"]["tasks"][0]["priority"],
            round
        );
        project.app.backend.delete(&format!("{members}/{actor}")).await.expect_json();
        member.get(&task.poll_url()).await.assert_error(404, "not_found", "project");
        project.post("members", json!({ "actor_id": actor, "role": "viewer" })).await.expect_json();
        member.get(&task.poll_url()).await.expect_json();
    }
}

/// Reads the number of open sockets and waiting claims from the metrics of `server`.
async fn get_listener_count(server: &TestApp) -> usize {
    let metrics = server.backend.get("/metrics").await.text();
    let gauge = r#"taskwatch_queued{queue="sockets and waiting claims"} "#;
    let value = metrics.lines().find_map(|line| line.strip_prefix(gauge));
    value.unwrap_or_else(|| panic!("{gauge} is not in {metrics}")).parse().unwrap()
}

#[tokio::test]
async fn a_socket_receives_the_version_that_another_server_wrote() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let second = start_second_server(&project).await;
    let topic = json!({ "task": task.reference() });
    let mut socket = Socket::open(&second.sign_in(&project.owner_id).await, json!([topic])).await.unwrap();
    let initial_version = task.get().await["state_version"].take();
    assert_eq!(with_timeout(socket.next_version()).await, Some(json!([topic, initial_version])));

    let updated_version = task.post("update", json!({ "priority": 1 })).await.expect_json()["state_version"].take();
    assert_ne!(updated_version, initial_version);
    assert_eq!(with_timeout(socket.next_version()).await, Some(json!([topic, updated_version])));
}

#[tokio::test]
async fn claims_waiting_on_two_servers_each_receive_a_different_task() {
    const CLAIM_COUNT: usize = 12;
    let project = Project::start().await;
    let second = start_second_server(&project).await;
    let agents = [project.agent.clone(), retarget_client(&second, &project.agent)];
    let claim_task = async |agent: &Client| {
        get_id(&agent.post("/agent/claim", json!({ "wait_seconds": 25 })).await.expect_json()["task"])
    };
    let create_tasks = async {
        let expected_count = if project.app.is_postgres() { CLAIM_COUNT / 2 } else { CLAIM_COUNT };
        for server in [&project.app, &second] {
            wait_until(async || (get_listener_count(server).await == expected_count).then_some(())).await;
        }
        join_all([(); CLAIM_COUNT].map(async |()| project.create_task().await.id)).await
    };
    let claim_tasks = join_all(agents.iter().cycle().take(CLAIM_COUNT).map(claim_task));
    let (mut claimed_ids, mut created_ids) = tokio::join!(claim_tasks, create_tasks);
    claimed_ids.sort();
    created_ids.sort();
    assert_eq!(claimed_ids, created_ids);
}

#[tokio::test]
async fn a_comment_sorts_after_one_that_was_written_under_a_faster_clock() {
    let mut project = Project::start().await;
    let task = project.create_task().await;
    task.post_comment("First").await;
    let stored_task = task.get().await;
    // An id counts milliseconds from bit 22, so this adds one hour.
    let advance_ids = "UPDATE comments SET id = id + 15099494400000; UPDATE events SET id = id + 15099494400000";
    project.app.execute_sql(advance_ids).await;
    if !project.app.is_postgres() {
        // SQLite has one server, so the other clock is that of an earlier process.
        project.restart().await;
    }
    let task = project.wrap_task(&stored_task);
    task.post_comment("Second").await;
    assert_eq!(pluck(&task.list("comments").await, "body"), json!(["First", "Second"]));
}

#[tokio::test]
async fn background_work_is_performed_by_exactly_one_server() {
    let project = Project::start().await;
    let second = start_second_server(&project).await;
    let webhook_server = MockServer::start(|_| None).await;
    project.app.sign_in_as_admin().await.post("/webhooks", json!({ "url": webhook_server.origin })).await.expect_json();
    let template = json!({ "title": "Hourly", "schedule_kind": "interval", "interval_seconds": 3600 });
    let template = project.wrap_task(&project.post("board/items", template).await.expect_json());
    let due = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(61);
    join_all(
        [&project.app, &second].map(|app| app.run_on_board(async move |board| board.run_schedules(due).await.unwrap())),
    )
    .await;
    assert_eq!(as_array(&template.list("occurrences").await).len(), 1);

    let last = project.create_task().await;
    let mut task_keys = Vec::new();
    while task_keys.len() < 3 {
        let delivery = webhook_server.next_request().await;
        task_keys.push(delivery.body["data"]["task"]["task_key"].clone());
        delivery.responder.send(Default::default()).unwrap();
    }
    task_keys.sort_by_key(Value::to_string);
    assert_eq!(task_keys, ["TASK-1", "TASK-2", &last.key]);
}

#[tokio::test]
async fn a_server_rejects_incompatible_data_at_startup() {
    let mut app = TestApp::start().await;
    let other = TestApp::start().await;
    app.stop().await;
    let get_startup_error = async |storage_url| {
        let mut config = app.config.clone();
        config.storage_url = storage_url;
        format!("{:#}", Board::open(config).await.err().unwrap())
    };
    assert!(get_startup_error(other.config.storage_url.clone()).await.contains("belongs to another board"));
    assert!(
        get_startup_error(TestApp::create_unstarted().await.config.storage_url.clone())
            .await
            .contains("keeps its files elsewhere")
    );

    app.execute_sql("UPDATE _sqlx_migrations SET version = 9999 WHERE version = 1").await;
    let before = app.dump_database_text().await;
    assert!(get_startup_error(app.config.storage_url.clone()).await.contains("format 9999, from a newer release"));
    assert_eq!(app.dump_database_text().await, before);
}
