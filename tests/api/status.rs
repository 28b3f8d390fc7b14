//! Tests of task status transitions and of who may cause them.

use crate::support::*;

#[tokio::test]
async fn each_transition_from_pending_to_completed_increments_the_version() {
    let project = Project::start().await;
    let task = project.create_task().await;
    let mut version = 0;
    let mut assert_transition = async |status: &str| {
        let current = task.get().await;
        let current_version: i64 = as_str(&current["state_version"]).parse().unwrap();
        assert_eq!((as_str(&current["status"]), current_version > version), (status, true));
        version = current_version;
    };
    assert_transition("pending").await;
    let run = task.claim().await;
    assert_transition("claimed").await;
    run.call_tool("get_project_task", json!({})).await.expect_json();
    assert_transition("in_progress").await;
    assert_eq!(run.call_tool("ask_user", build_yes_no_question()).await.expect_json()["run"], "suspended");
    assert_transition("needs_clarification").await;
    task.post("answer", json!({ "freeform_text": "Yes" })).await.expect_json();
    assert_transition("available").await;
    task.claim().await.complete_task().await;
    assert_transition("completed").await;
    assert_eq!(task.get().await["status_reason"], SUMMARY);
}

#[tokio::test]
async fn a_coordinator_sets_the_task_status_with_a_reason() {
    let project = Project::start().await;
    for status in ["blocked", "rejected", "failed", "needs_clarification"] {
        let (task, run) = project.start_task().await;
        assert_eq!(
            run.call_tool("update_project_task", build_status_update(status)).await.expect_json(),
            json!({ "run": "ended", "task_status": status })
        );
        let ended = task.get().await;
        assert_eq!(
            [&ended["status"], &ended["status_reason"], &ended["deliverables"]],
            [&json!(status), &json!(SUMMARY), &json!([])]
        );
        run.send_heartbeat().await.assert_error(409, "run_ended", "has ended");
    }
}

#[tokio::test]
async fn abort_task_sets_the_task_status_with_a_reason() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.call_tool("abort_task", json!({ "outcome": "blocked", "reason": "No access." })).await.expect_json();
    assert_eq!(
        (task.get_status().await.as_str(), &task.get().await["status_reason"]),
        ("blocked", &json!("No access."))
    );
}

#[tokio::test]
async fn a_call_outside_the_runs_role_is_rejected_with_the_alternative() {
    let project = Project::start().await;
    project.create_lane("work", "execution").await;
    project.create_lane("check", "review").await;
    let task = project.create_assigned_task(&["work", "check"], true).await;
    let executor = task.claim().await;
    let reviewer = task.claim().await;
    let before = task.snapshot_state().await;
    for (run, statuses) in
        [(&executor, &["completed", "failed", "rejected", "cancelled"][..]), (&reviewer, &["completed", "failed"])]
    {
        for status in statuses {
            run.call_tool("update_project_task", build_status_update(status)).await.assert_error(
                403,
                "forbidden",
                "It may end its turn with finish_assignment",
            );
        }
        run.assign(&["work"], false).await.assert_error(403, "forbidden", "may not call assign_project_task");
    }
    assert_eq!(task.snapshot_state().await, before);

    let (_, coordinator) = project.start_task().await;
    coordinator.call_tool("finish_assignment", json!({ "result_summary": SUMMARY })).await.assert_error(
        403,
        "forbidden",
        "update_project_task",
    );
    coordinator.call_tool("update_project_task", build_status_update("cancelled")).await.assert_error(
        403,
        "forbidden",
        "`cancelled`",
    );
}

#[tokio::test]
async fn cancelling_a_task_ends_all_of_its_open_work() {
    let project = Project::start().await;
    project.create_lane("work", "execution").await;
    let task = project.create_assigned_task(&["work"; 4], true).await;
    task.claim().await.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    task.claim().await.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json();
    let active_run = task.claim().await;

    let cancelled = task.post(&format!("cancel?actor_id={}", project.owner_id), json!({})).await.expect_json();
    assert_eq!(cancelled["status_reason"], "Cancelled by Owner.");
    assert!(cancelled["pending_question"].is_null() && cancelled["pending_approval"].is_null());
    active_run.write_file("late.md", "late").await.assert_error(409, "cancelled", "Stop working");
    assert!(!task.has_work().await);
}

#[tokio::test]
async fn a_user_can_set_the_status_only_to_reopen_a_closed_task() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    task.post("update", json!({ "status": "completed" })).await.assert_invalid("status can only be set to `pending`");
    task.post("update", json!({ "status": "pending" })).await.assert_error(409, "conflict", "this one is claimed");
    run.complete_task().await;
    task.post("cancel", json!({})).await.assert_error(409, "task_closed", "completed");

    let reopened = task.post("update", json!({ "status": "pending" })).await.expect_json();
    assert!(
        reopened["status"] == "pending" && reopened["status_reason"].is_null() && reopened["completed_at"].is_null()
    );
    assert_eq!(task.claim().await.claim["reason"], "reopened");
}

#[tokio::test]
async fn an_archived_task_is_inactive_until_unarchived() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    assert_eq!(task.post("archive", json!({})).await.expect_json()["status"], "cancelled");
    run.send_heartbeat().await.assert_error(409, "cancelled", "cancelled");
    assert_eq!(project.get("board/items").await["total"], 0);
    assert_eq!(project.get("board/items?include_archived=true").await["total"], 1);
    task.post("update", json!({ "status": "pending" })).await.assert_error(409, "conflict", "Unarchive it first");
    task.post("unarchive", json!({})).await.expect_json();
    assert_eq!(project.get("board/items").await["total"], 1);
}

#[tokio::test]
async fn archiving_a_project_stops_all_work_in_it() {
    let project = Project::start().await;
    let other = project.create_task().await;
    project.post("archive", json!({})).await.expect_json();
    assert_eq!(other.get_status().await, "cancelled");
    project.post("board/items", json!({ "title": "More" })).await.assert_error(409, "conflict", "project is archived");
}

#[tokio::test]
async fn fifty_unattended_coordinator_turns_block_the_task_family() {
    let project = Project::start().await;
    let mut task = project.create_task().await;
    for _ in 0..50 {
        let run = task.claim().await;
        task = project
            .wrap_task(&run.call_tool("create_project_task", json!({ "title": "One more" })).await.expect_json());
    }
    let blocked = task.get().await;
    assert!(
        blocked["status"] == "blocked" && as_str(&blocked["status_reason"]).contains("50 coordinator turns"),
        "{blocked}"
    );
    task.post_comment("Carry on").await;
    assert!(task.has_work().await);
}

#[tokio::test]
async fn lists_are_paged_newest_first() {
    let project = Project::start().await;
    for _ in 0..3 {
        project.create_task().await;
    }
    for (query, keys, has_more) in [
        ("limit=2", json!(["TASK-3", "TASK-2"]), true),
        ("limit=2&offset=2", json!(["TASK-1"]), false),
        ("offset=9", json!([]), false),
    ] {
        let page = project.get(&format!("board/items?{query}")).await;
        assert_eq!(
            (pluck(&page["data"], "task_key"), &page["total"], &page["has_more"]),
            (keys, &json!(3), &json!(has_more))
        );
    }
}
