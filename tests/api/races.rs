//! Tests of concurrent requests.

use futures::future::join_all;

use crate::support::*;

const ROUNDS: usize = 12;

#[tokio::test]
async fn concurrent_claims_take_each_assignment_exactly_once() {
    let project = Project::start().await;
    for task_count in [1, 1, 1, 7] {
        let mut created_ids = Vec::new();
        for _ in 0..task_count {
            created_ids.push(project.create_task().await.id);
        }
        let responses = join_all((0..24).map(|_| project.agent.post("/agent/claim", json!({})))).await;
        let mut claimed_ids: Vec<_> = responses
            .iter()
            .filter(|response| response.status != 204)
            .map(|response| get_id(&response.expect_json()["task"]))
            .collect();
        claimed_ids.sort();
        assert_eq!(claimed_ids, created_ids);
    }
}

#[tokio::test]
async fn the_second_of_two_concurrent_decisions_is_rejected_with_the_first_deciders_name() {
    let project = Project::start().await;
    let (_, allower) = project.add_member("Allower", "member").await;
    let (_, denier) = project.add_member("Denier", "member").await;
    for _ in 0..ROUNDS {
        let (task, run) = project.start_task().await;
        let request = run.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json()["request_message_id"].take();
        let build_decision =
            |mode| json!({ "request_message_id": request, "approvals": [{ "tool_name": "send", "mode": mode }] });
        let url = task.build_path("approval");
        let (allowed, denied) =
            tokio::join!(allower.post(&url, build_decision("allow_once")), denier.post(&url, build_decision("deny")));

        let (winner, mode, loser) =
            if allowed.status == 200 { ("Allower", "allow_once", denied) } else { ("Denier", "deny", allowed) };
        loser.assert_error(409, "already_decided", winner);
        let outcome = task.claim().await.claim["resume"]["approvals"][0].take();
        assert_eq!([&outcome["decided_by"], &outcome["mode"]], [winner, mode]);
    }
}

#[tokio::test]
async fn a_cancel_concurrent_with_completion_leaves_a_consistent_task() {
    let project = Project::start().await;
    for round in 0..ROUNDS {
        let (task, run) = project.start_task().await;
        run.write_file("result.md", "# Result").await.expect_json();
        let cancel = async {
            // Completion does more before its transaction, so the cancel starts a little later each round.
            for _ in 0..round % 4 {
                task.get().await;
            }
            task.post("cancel", json!({})).await
        };
        let (cancelled, completed) = tokio::join!(cancel, run.call_tool("update_project_task", build_completion()));

        let ended = task.get().await;
        let record_counts =
            (as_array(&ended["deliverables"]).len(), task.read_journal().await.matches("<!-- assignment:").count());
        if completed.status == 200 {
            cancelled.assert_error(409, "task_closed", "completed");
            assert_eq!((as_str(&ended["status"]), record_counts), ("completed", (1, 1)));
        } else {
            completed.assert_error(409, "cancelled", "cancelled");
            assert_eq!((as_str(&ended["status"]), record_counts), ("cancelled", (0, 0)));
        }
    }
}

#[tokio::test]
async fn a_rejected_write_rolls_back_without_affecting_concurrent_writes() {
    let project = Project::start().await;
    let (task, _) = project.start_task().await;
    // The file is attached before the reopen is rejected.
    let write = async |n: usize| match n % 2 {
        0 => task.post("comments", json!({ "body": "Kept", "interrupt": false })).await,
        _ => {
            task.backend.post_form(&task.build_path("update"), &[("status", "pending")], &[("lost.txt", b"lost")]).await
        }
    };
    let responses = join_all((0..40).map(write)).await;
    assert_eq!(responses.iter().map(|response| response.status).collect::<Vec<_>>(), [200, 409].repeat(20));
    assert_eq!(as_array(&task.list("comments").await).len(), 20);
    assert_eq!(task.backend.get(&task.build_path("filesystem?path=uploads")).await.expect_json()["exists"], false);
}

#[tokio::test]
async fn a_poll_always_reflects_a_preceding_write() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let write_then_read = async |writer: usize| {
        for n in 0..10 {
            let posted = task.post_comment(&format!("{writer}.{n}")).await;
            let polled_comments =
                task.backend.get(&task.poll_url()).await.expect_json()["snapshot"]["comments"]["comments"].take();
            assert!(as_array(&polled_comments).contains(&posted));
        }
    };
    join_all((0..4).map(write_then_read)).await;
}

#[tokio::test]
async fn concurrently_rendered_pages_each_show_their_own_task() {
    let project = Project::start().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let render = async |n: usize| {
        let task = get_id(&project.post("board/items", json!({ "title": format!("Title {n}") })).await.expect_json());
        let page = owner.get(&format!("/projects/{}/tasks/{task}", project.id)).await.text();
        assert!(
            page.contains(&format!("\">Title {n}<")) && page.contains(&format!("Title {n} · Taskwatch</title>")),
            "{page}"
        );
    };
    join_all((0..24).map(render)).await;
}

#[tokio::test]
async fn every_page_renders_completely_under_concurrent_requests() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let board = format!("/projects/{}", project.id);
    let task = project.create_task().await.id;
    let pages = [
        (&admin, "/settings".into(), "Make key"),
        (&admin, format!("/settings/agents/{}", project.agent_id), "Make key"),
        (&owner, "/account".into(), "Account"),
        (&owner, "/".into(), "Needs you"),
        (&owner, board.clone(), "Reconcile December"),
        (&owner, format!("{board}/settings"), "Members"),
        (&owner, format!("{board}/tasks/{task}"), "Reconcile December"),
    ];
    join_all(pages.iter().map(async |(client, path, expected_text)| {
        for _ in 0..3 * ROUNDS {
            let page = client.get(path).await;
            assert!(
                page.status == 200 && page.text().contains(expected_text),
                "{path}: {} {}",
                page.status,
                page.text()
            );
        }
    }))
    .await;
}
