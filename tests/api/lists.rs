//! Tests of task search, sorting, filters and totals, and of the inbox.

use crate::support::*;

#[tokio::test]
async fn search_matches_normalized_terms_literally() {
    let project = Project::start().await;
    for (title, description) in [("Café Straße", "100% of a_b"), ("서울 보고서", "ΟΔΟΣ cafe"), ("Other", "100 of axb")]
    {
        project.post("board/items", json!({ "title": title, "description": description })).await.expect_json();
    }
    let renamed = project.create_task().await;
    renamed.post("update", json!({ "title": "Renamed" })).await.expect_json();
    for (search, numbers) in [
        ("CAFE\u{301}", &[2, 1][..]),
        (" strasse  café ", &[1]),
        ("οδος", &[2]),
        ("\u{1109}\u{1165}\u{110b}\u{116e}\u{11af}", &[2]),
        ("100%25", &[1]),
        ("a_b", &[1]),
        ("'!", &[]),
        ("task-3", &[3]),
        ("renamed", &[4]),
        ("december", &[]),
    ] {
        let actual = pluck(&project.get(&format!("board/items?search={search}")).await["data"], "task_key");
        assert_eq!(actual, numbers.iter().map(|n| format!("TASK-{n}")).collect::<Value>(), "{search}");
    }
}

#[tokio::test]
async fn the_task_list_applies_its_sort_or_column_parameter() {
    let project = Project::start().await;
    let tasks = [project.create_task().await, project.create_task().await, project.create_task().await];
    tasks[2].post("cancel", json!({})).await.expect_json();
    tasks[1].post("update", json!({ "priority": 3 })).await.expect_json();
    tasks[0].claim().await.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json();
    for (query, expected_indexes) in [
        ("sort=oldest", &[0, 1, 2][..]),
        ("sort=priority", &[1, 0, 2]),
        ("sort=updated&limit=1", &[0]),
        ("column=needs_you", &[0]),
        ("column=stopped", &[2]),
    ] {
        let actual = pluck(&project.get(&format!("board/items?{query}")).await["data"], "id");
        assert_eq!(
            actual,
            expected_indexes.iter().map(|&index: &usize| tasks[index].id.clone()).collect::<Value>(),
            "{query}"
        );
    }
}

#[tokio::test]
async fn the_inbox_lists_every_open_request() {
    let project = Project::start().await;
    project.create_lane("work", "execution").await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let (_, viewer) = project.add_member("Viewer", "viewer").await;
    let get_inbox_items = async |client: &Client| {
        client.get("/_taskwatch/inbox?limit=25&includes_unclaimed=true").await.expect_json()["data"]["items"].take()
    };
    let pluck_task_keys = |items: &Value| pluck(&pluck(items, "task"), "task_key");

    project.create_task().await;
    let waiting_task = project.create_assigned_task(&["work", "work"], true).await;
    for _ in 0..2 {
        waiting_task.claim().await.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    }
    project
        .start_task()
        .await
        .1
        .call_tool("update_project_task", build_status_update("needs_clarification"))
        .await
        .expect_json();
    project.start_task().await.1.complete_task().await;
    waiting_task.post_comment("This does not make it younger").await;
    let items = get_inbox_items(&owner).await;
    assert_eq!((pluck_task_keys(&items), as_array(&items[0]["questions"]).len()), (json!(["TASK-2", "TASK-3"]), 2));
    assert_eq!(get_inbox_items(&viewer).await, json!([]));
}

#[tokio::test]
async fn attachments_are_copied_only_within_a_project() {
    let project = Project::start().await;
    let foreign = Project::create(project.app.clone()).await.create_task().await;
    project.post("board/items", json!({ "title": "Copy", "attachments_from": foreign.id })).await.assert_error(
        404,
        "not_found",
        "task",
    );
}

#[tokio::test]
async fn list_totals_are_updated_by_every_kind_of_change() {
    let project = Project::start().await;
    let get_totals = async || {
        let get_total = async |query: &str| project.get(&format!("board/items?limit=1{query}")).await["total"].take();
        json!([get_total("").await, get_total("&column=queued").await, get_total("&search=december").await])
    };
    let [claimed, archived, deleted, renamed, _] =
        futures::future::join_all([(); 5].map(|()| project.create_task())).await.try_into().ok().unwrap();
    assert_eq!(get_totals().await, json!([5, 5, 5]));
    project.create_task().await;
    assert_eq!(get_totals().await, json!([6, 6, 6]));
    claimed.claim().await.complete_task().await;
    assert_eq!(get_totals().await, json!([6, 5, 6]));
    archived.post("archive", json!({})).await.expect_json();
    assert_eq!(get_totals().await, json!([5, 4, 5]));
    deleted.backend.delete(&deleted.path).await.expect_json();
    assert_eq!(get_totals().await, json!([4, 3, 4]));
    renamed.post("update", json!({ "title": "Other" })).await.expect_json();
    assert_eq!(get_totals().await, json!([4, 3, 3]));
    archived.post("unarchive", json!({})).await.expect_json();
    assert_eq!(get_totals().await, json!([5, 3, 4]));
}

#[tokio::test]
async fn search_ignores_the_strokes_of_latin_letters() {
    let project = Project::start().await;
    project.post("board/items", json!({ "title": "Audit Łódź, Tromsø and Þingvellir" })).await.expect_json();
    for search in ["lodz", "łódź", "TROMSO", "thingvellir"] {
        assert_eq!(project.get(&format!("board/items?search={search}")).await["total"], 1, "{search}");
    }
}
