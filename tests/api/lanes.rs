//! Tests of sequential and parallel assignments to lanes.

use crate::support::*;

/// Starts a project with the execution lanes `first` and `second` and the review lane `check`.
///
/// Returns the project and the id of `first`.
async fn start_with_lanes() -> (Project, String) {
    let project = Project::start().await;
    let first = project.create_lane("first", "execution").await;
    project.create_lane("second", "execution").await;
    project.create_lane("check", "review").await;
    (project, first)
}

#[tokio::test]
async fn stages_run_in_order_before_the_coordinator_receives_their_results() {
    let (project, _) = start_with_lanes().await;
    let task = project.create_assigned_task(&["FIRST ", "check"], false).await;
    let first = task.claim().await;
    assert_eq!([&first.claim["role"], &first.claim["instructions"]], ["executor", "Do FIRST"]);
    assert!(!task.has_work().await);
    first.finish_assignment().await;

    let reviewer = task.claim().await;
    assert_eq!(
        (&reviewer.claim["role"], pluck(&reviewer.claim["handoffs"], "result_summary")),
        (&json!("reviewer"), json!([SUMMARY]))
    );
    reviewer.call_tool("update_project_task", build_status_update("rejected")).await.expect_json();

    let coordinator = task.claim().await.claim;
    assert_eq!([&coordinator["role"], &coordinator["reason"]], ["coordinator", "handoff"]);
    assert_eq!(pluck(&coordinator["handoffs"], "result_status"), json!(["completed", "rejected"]));
    assert_eq!(coordinator["task"]["deliverables"], json!([]));
    assert!(as_str(&coordinator["journal_tail"]).contains("· lead · rejected"));
}

#[tokio::test]
async fn a_blocked_stage_cancels_later_stages() {
    let (project, _) = start_with_lanes().await;
    let task = project.create_assigned_task(&["first", "second"], false).await;
    task.claim()
        .await
        .call_tool("abort_task", json!({ "outcome": "blocked", "reason": "The ledger is locked." }))
        .await
        .expect_json();
    assert_eq!(
        pluck(&task.list("assignments").await, "status"),
        json!(["completed", "blocked", "cancelled", "available"])
    );
    assert_eq!(task.claim().await.claim["handoffs"][0]["result_summary"], "The ledger is locked.");
}

#[tokio::test]
async fn parallel_lanes_all_finish_before_the_coordinator_is_queued_once() {
    let (project, _) = start_with_lanes().await;
    let task = project.create_assigned_task(&["first", "second"], true).await;
    let first = task.claim().await;
    let second = task.claim().await;
    first.call_tool("update_project_task", build_status_update("blocked")).await.expect_json();
    assert!(!task.has_work().await);
    second.finish_assignment().await;
    assert_eq!(pluck(&task.claim().await.claim["handoffs"], "result_status"), json!(["blocked", "completed"]));
    assert!(!task.has_work().await);
}

#[tokio::test]
async fn parallel_assignments_give_the_task_the_highest_precedence_status() {
    let (project, _) = start_with_lanes().await;
    let task = project.create_assigned_task(&["first", "second", "check"], true).await;
    assert_eq!(task.get_status().await, "available");
    let first = task.claim().await;
    let second = task.claim().await;
    assert_eq!(task.get_status().await, "claimed");
    first.send_heartbeat().await.expect_json();
    assert_eq!(task.get_status().await, "in_progress");
    second.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    assert_eq!(task.get_status().await, "needs_clarification");
}

#[tokio::test]
async fn a_stage_without_a_matching_lane_is_rejected() {
    let (project, _) = start_with_lanes().await;
    let foreign_lane = Project::create(project.app.clone()).await.create_lane("first", "execution").await;
    let (task, run) = project.start_task().await;
    let before = task.snapshot_state().await;
    run.assign(&["first", "video"], false).await.assert_invalid("assignments[1] finds no lane with the tags video");
    for thread in [json!(foreign_lane), run.claim["thread_id"].clone()] {
        let stages = json!({ "assignments": [{ "thread_id": thread, "instructions": "Go" }] });
        run.call_tool("assign_project_task", stages).await.assert_invalid("finds no lane with the id");
    }
    run.call_tool("assign_project_task", json!({ "assignments": [] })).await.assert_invalid("needs at least one stage");
    assert_eq!(task.snapshot_state().await, before);
}

#[tokio::test]
async fn a_thread_that_becomes_unavailable_fails_its_open_assignment() {
    let (project, first) = start_with_lanes().await;
    let task = project.create_assigned_task(&["first"], false).await;
    task.claim().await.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    project.app.backend.post(&format!("/ai/actor-project-threads/{first}/archive"), json!({})).await.expect_json();
    let coordinator = task.claim().await.claim;
    assert_eq!(coordinator["handoffs"][0]["result_summary"], "The lane “first” was archived.");
    assert!(coordinator["task"]["pending_question"].is_null());

    project.app.backend.delete(&format!("/ai/agents/{}", project.agent_id)).await.expect_json();
    let failed = task.get().await;
    assert_eq!([&failed["status"], &failed["status_reason"]], ["failed", "The agent of “Coordinator” was removed."]);
}

#[tokio::test]
async fn changing_a_threads_agent_reassigns_its_work() {
    let (project, first) = start_with_lanes().await;
    let task = project.create_assigned_task(&["first"], false).await;
    let preempted_run = task.claim().await;
    let (new_id, new_agent) = project.app.create_agent(json!({ "name": "second", "system_prompt": "Be exact." })).await;
    let settings = json!({ "agent_id": new_id, "system_instructions": "Use euros." });
    project.app.backend.post(&format!("/ai/actor-project-threads/{first}/update"), settings).await.expect_json();

    preempted_run.send_heartbeat().await.assert_error(409, "preempted", "claim again");
    assert!(!task.has_work().await);
    let claim = new_agent.post("/agent/claim", json!({})).await.expect_json();
    assert_eq!([&claim["instructions"], &claim["system_prompt"]], ["Do first", "Be exact.\n\nUse euros."]);
}

#[tokio::test]
async fn a_lane_that_exceeds_its_iteration_cap_triggers_a_notification() {
    let (project, _) = start_with_lanes().await;
    project.configure_agent(json!({ "max_iterations": 1 })).await.expect_json();
    let lane = project.create_assigned_task(&["first"], false).await.claim().await;
    lane.call_tool("invented", json!({})).await.assert_error(404, "not_found", "no tool");
    lane.call_tool("invented", json!({})).await.assert_error(409, "iteration_cap", "max_iterations");
    let notifications = project.app.sign_in(&project.owner_id).await.get("/notifications").await.expect_json();
    assert_eq!(pluck(&notifications["data"], "title"), json!(["A lane failed: Reconcile December"]));
}
