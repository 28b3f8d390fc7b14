//! Sends seeded random commands from every role, and checks the invariants of the task after each one.

use std::collections::HashSet;

use fastrand::Rng;

use crate::support::*;

const SEEDS: [u64; 3] = [1, 2, 3];
const STEP_COUNT: usize = 300;
const TERMINAL_STATUSES: [&str; 5] = ["completed", "blocked", "rejected", "failed", "cancelled"];

fn choose<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// Returns a random tool name and its arguments.
fn generate_agent_command(rng: &mut Rng) -> (&'static str, Value) {
    let stage =
        |rng: &mut Rng| json!({ "capability_tags": [choose(rng, &["work", "work", "check"])], "instructions": "Go" });
    let completion = json!({ "status": "completed", "result_summary": SUMMARY, "artifacts": [{ "path": "TASK.md" }] });
    match rng.u8(..14) {
        0..4 => (
            "assign_project_task",
            json!({ "assignments": [stage(rng), stage(rng), stage(rng)], "parallel": rng.bool() }),
        ),
        4..7 => ("finish_assignment", json!({ "result_summary": choose(rng, &[SUMMARY, SUMMARY, "Short"]) })),
        7 => ("update_project_task", completion),
        8 => (
            "update_project_task",
            build_status_update(choose(rng, &["blocked", "rejected", "failed", "needs_clarification", "completed"])),
        ),
        9 => ("abort_task", json!({ "reason": "Stuck" })),
        10 => ("ask_user", build_yes_no_question()),
        11 => ("request_approval", build_approval_request(&["send"])),
        12 => ("post_comment", json!({ "body": "This call is gated" })),
        _ => ("heartbeat", json!({ "progress": "Busy" })),
    }
}

/// Returns a random subpath of `task` and the body to post to it.
fn generate_user_command(rng: &mut Rng, task: &Value) -> (&'static str, Value) {
    let approval = &task["pending_approval"];
    let decision =
        json!({ "tool_name": approval["tools"][0]["tool_name"], "mode": choose(rng, &["allow_once", "deny"]) });
    match rng.u8(..20) {
        0..5 => ("answer", json!({ "freeform_text": "Yes", "pending_question_id": task["pending_question"]["id"] })),
        5..10 => ("approval", json!({ "request_message_id": approval["request_message_id"], "approvals": [decision] })),
        10..12 => ("comments", json!({ "body": "Look", "interrupt": rng.bool(), "reopen": rng.bool() })),
        12 => ("update", json!({ "title": rng.u32(..).to_string() })),
        13..16 => ("update", json!({ "status": "pending" })),
        16 => (choose(rng, &["cancel", "archive"]), json!({})),
        _ => ("unarchive", json!({})),
    }
}

/// Asserts the invariants of `state`, a result of `Task::snapshot_state`.
fn check_invariants(state: &Value) {
    let task = &state[0];
    let assignments = as_array(&state[1]);
    let journal = as_str(&state[4]);
    let open_assignments: Vec<_> =
        assignments.iter().filter(|assignment| assignment["completed_at"].is_null()).collect();
    let has_open_status =
        |statuses: &[&str]| open_assignments.iter().any(|assignment| statuses.contains(&as_str(&assignment["status"])));
    let status = as_str(&task["status"]);

    assert_eq!(
        task["pending_question"].is_object(),
        has_open_status(&["awaiting_answer"]),
        "pending_question must be set exactly when an assignment is awaiting_answer"
    );
    assert_eq!(
        task["pending_approval"].is_object(),
        has_open_status(&["awaiting_approval"]),
        "pending_approval must be set exactly when an assignment is awaiting_approval"
    );
    assert_eq!(
        TERMINAL_STATUSES.contains(&status),
        task["completed_at"].is_string(),
        "completed_at must be set exactly when the status is terminal"
    );
    if open_assignments.is_empty() {
        assert!(
            TERMINAL_STATUSES.contains(&status) || status == "needs_clarification",
            "a task without open assignments must be terminal or needs_clarification"
        );
        assert!(task["status_reason"].is_string(), "a task without open assignments must have a status_reason");
    } else {
        let expected: &[&str] = if has_open_status(&["awaiting_answer"]) {
            &["needs_clarification"]
        } else if has_open_status(&["in_progress", "awaiting_approval"]) {
            &["in_progress"]
        } else if has_open_status(&["claimed"]) {
            &["claimed"]
        } else if has_open_status(&["available"]) {
            &["available", "pending"]
        } else {
            &[]
        };
        assert!(expected.contains(&status), "status {status} must be one of {expected:?}, given the open assignments");
        assert!(task["archived_at"].is_null(), "an archived task must have no open assignments");
    }
    let is_coordinator = |assignment: &Value| assignment["assignment_role"] == "coordinator";
    assert!(
        open_assignments.len() == 1 || !open_assignments.iter().any(|assignment| is_coordinator(assignment)),
        "an open coordinator assignment must be the only open assignment"
    );

    let completions = assignments
        .iter()
        .filter(|assignment| is_coordinator(assignment) && assignment["result_status"] == "completed");
    assert_eq!(
        pluck(&task["deliverables"], "assignment_id"),
        completions.map(|assignment| assignment["id"].clone()).collect::<Value>()
    );
    for assignment in assignments {
        let entry_count = journal.matches(&format!("<!-- assignment:{} -->", get_id(assignment))).count();
        assert_eq!(
            entry_count,
            usize::from(assignment["result_status"].is_string()),
            "each handoff must have exactly one journal entry"
        );
    }
}

/// Asserts that the transition from `before` to `after` is valid, given the `response` to the command.
fn check_step(before: &Value, after: &Value, response: &TestResponse) {
    assert!(response.status < 500, "{}", response.text());
    let version = |state: &Value| as_str(&state[0]["state_version"]).parse::<i64>().unwrap();
    assert!(
        before == after || response.status == 200 && version(after) > version(before),
        "a change requires status 200 and a higher state_version"
    );
    assert!(
        as_array(&after[0]["deliverables"]).starts_with(as_array(&before[0]["deliverables"])),
        "deliverables must be append-only"
    );
    assert!(as_str(&after[4]).starts_with(as_str(&before[4])), "the journal must be append-only");
    check_invariants(after);
}

/// Runs `STEP_COUNT` commands generated from `seed`. Returns the task and assignment statuses that occurred.
async fn run_random_commands(seed: u64) -> HashSet<String> {
    let mut rng = Rng::with_seed(seed);
    let project = Project::start().await;
    project.set_approval_rules(&[("post_comment", "review")]).await;
    project.create_lane("work", "execution").await;
    let review_lane = format!("/ai/actor-project-threads/{}", project.create_lane("check", "review").await);
    let (_, member) = project.add_member("Member", "member").await;
    let (_, viewer) = project.add_member("Viewer", "viewer").await;
    let task = project.create_task().await;

    let mut state = task.snapshot_state().await;
    let mut runs = Vec::<Run>::new();
    let mut reached = HashSet::new();
    for step in 0..STEP_COUNT {
        let response = match rng.u8(..20) {
            0..7 if !runs.is_empty() => {
                let (tool, arguments) = generate_agent_command(&mut rng);
                let run = rng.usize(..runs.len());
                let response = runs[run].call_tool(tool, arguments).await;
                if response.status == 409 {
                    runs.remove(run);
                }
                response
            }
            0..12 => {
                let response = task.agent.post("/agent/claim", json!({})).await;
                runs.extend(
                    (response.status == 200).then(|| Run { agent: task.agent.clone(), claim: response.expect_json() }),
                );
                response
            }
            12 => {
                let (action, body) = generate_user_command(&mut rng, &state[0]);
                let response = choose(&mut rng, &[&viewer, &task.agent]).post(&task.build_path(action), body).await;
                assert_ne!(response.status, 200, "a viewer or an agent must not perform a member's action");
                response
            }
            13..15 => {
                task.backend
                    .post(&format!("{review_lane}/{}", choose(&mut rng, &["archive", "unarchive"])), json!({}))
                    .await
            }
            _ => {
                let (action, body) = generate_user_command(&mut rng, &state[0]);
                choose(&mut rng, &[&member, &task.backend]).post(&task.build_path(action), body).await
            }
        };
        let after = task.snapshot_state().await;
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check_step(&state, &after, &response)));
        assert!(checked.is_ok(), "seed {seed}, step {step}: {after:#}");
        reached.insert(format!("task {}", as_str(&after[0]["status"])));
        reached.extend(
            as_array(&after[1]).iter().map(|assignment| {
                format!("{} {}", as_str(&assignment["assignment_role"]), as_str(&assignment["status"]))
            }),
        );
        state = after;
    }
    reached
}

#[tokio::test]
async fn invariants_hold_under_random_commands() {
    let reached: HashSet<_> =
        futures::future::join_all(SEEDS.map(run_random_commands)).await.into_iter().flatten().collect();
    for state in [
        "task completed",
        "task cancelled",
        "task blocked",
        "executor preempted",
        "executor awaiting_answer",
        "reviewer failed",
    ] {
        assert!(reached.contains(state), "the seeds never reach `{state}`: {reached:?}");
    }
}
