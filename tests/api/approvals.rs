//! Tests of approval requests, approval rules and grants.

use crate::support::*;

fn build_decision(tool_name: &str, mode: &str) -> Value {
    json!({ "tool_name": tool_name, "mode": mode })
}

/// Requests approval of `tool_names` on a new task. Returns the mode of each call, or `suspended` if under review.
async fn request_approval_modes(project: &Project, tool_names: &[&str]) -> Value {
    let response = project
        .start_task()
        .await
        .1
        .call_tool("request_approval", build_approval_request(tool_names))
        .await
        .expect_json();
    response.get("approvals").map_or(response["run"].clone(), |approvals| pluck(approvals, "mode"))
}

#[tokio::test]
async fn an_invalid_decision_is_rejected_without_side_effects() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.call_tool("request_approval", build_approval_request(&["send", "send", "pay"])).await.expect_json();
    let before = task.snapshot_state().await;
    for (approvals, expected_message) in [
        (json!([build_decision("send", "allow_once")]), "needs a tool_id"),
        (
            json!([build_decision("pay", "allow_always"), build_decision("delete", "allow_once")]),
            "`delete` that was not asked for",
        ),
        (json!([{ "tool_name": "pay", "tool_id": "1", "mode": "deny" }]), "not asked for"),
        (json!([build_decision("pay", "allow_once"), build_decision("pay", "deny")]), "a second time"),
        (json!([build_decision("pay", "maybe")]), "unknown variant `maybe`"),
        (json!([{ "tool_name": "pay", "mode": "allow_once", "arguments": [1] }]), "must be a JSON object"),
    ] {
        task.decide_approval(approvals).await.assert_invalid(expected_message);
    }
    task.post("approval", json!({ "request_message_id": "1", "approvals": [] })).await.assert_error(
        409,
        "stale_request",
        "not open",
    );
    task.post("approval", json!({ "approvals": [] })).await.assert_invalid("request_message_id");
    assert_eq!(task.snapshot_state().await, before);
    assert_eq!(project.get("grants").await["total"], 0);
}

#[tokio::test]
async fn an_invalid_approval_request_is_rejected() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let before = task.snapshot_state().await;
    for (names, expected_message) in
        [(&[][..], "at least one call"), (&["send"; 51], "limit of 50 tools"), (&["se\u{200b}nd"], "invisible")]
    {
        run.call_tool("request_approval", build_approval_request(names)).await.assert_invalid(expected_message);
    }
    assert_eq!(task.snapshot_state().await, before);
}

#[tokio::test]
async fn a_partial_decision_yields_an_outcome_for_every_call_in_request_order() {
    let project = Project::start().await;
    project.set_approval_rules(&[("^read", "allow")]).await;
    let (task, run) = project.start_task().await;
    run.call_tool("request_approval", build_approval_request(&["send", "read_mail", "pay", "delete"]))
        .await
        .expect_json();
    let waiting = task.get().await;
    assert_eq!(
        (as_str(&waiting["status"]), pluck(&waiting["pending_approval"]["tools"], "tool_name")),
        ("in_progress", json!(["send", "pay", "delete"]))
    );

    let edited = json!({ "tool_name": "send", "mode": "allow_once", "arguments": { "n": 9 } });
    task.decide_approval(json!([{ "tool_name": "pay", "mode": "deny", "reason": "Paid already" }, edited]))
        .await
        .expect_json();
    let outcomes = task.claim().await.claim["resume"]["approvals"].take();
    assert_eq!(pluck(&outcomes, "mode"), json!(["allow_once", "allow_once", "deny", "deny"]));
    assert_eq!(pluck(&outcomes, "arguments"), json!([{ "n": 9 }, { "n": 2 }, { "n": 3 }, { "n": 4 }]));
    assert_eq!(pluck(&outcomes, "reason"), json!([null, null, "Paid already", "Left out of the decision."]));
}

#[tokio::test]
async fn the_first_matching_rule_decides() {
    let project = Project::start().await;
    project.set_approval_rules(&[("^mail_send$", "deny"), ("^mail_", "allow")]).await;
    assert_eq!(request_approval_modes(&project, &["mail_send", "mail_read"]).await, json!(["deny", "allow_once"]));
}

#[tokio::test]
async fn an_agents_own_tool_is_reviewed_if_no_rule_matches() {
    let project = Project::start().await;
    project.set_approval_rules(&[("^mail_send$", "deny"), ("^mail_", "allow")]).await;
    assert_eq!(request_approval_modes(&project, &["anything"]).await, "suspended");
    assert_eq!(request_approval_modes(&project, &["write_file"]).await, "suspended");
}

#[tokio::test]
async fn an_invalid_rule_pattern_rejects_the_whole_update() {
    let project = Project::start().await;
    let invalid_settings =
        json!({ "name": "renamed", "tool_approval_rules": [{ "pattern": "mail_(", "action": "allow" }] });
    project
        .configure_agent(invalid_settings)
        .await
        .assert_invalid("`mail_(` is not a valid regular expression: unclosed group");
    assert_eq!(project.configure_agent(json!({})).await.expect_json()["name"], "lead");
}

#[tokio::test]
async fn a_grant_applies_to_its_thread_until_denied_revoked_or_reassigned() {
    let project = Project::start().await;
    project.create_lane("work", "execution").await;
    let create_grant = async || {
        let (task, run) = project.start_task().await;
        run.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json();
        task.decide_approval(json!([build_decision("send", "allow_always")])).await.expect_json();
        project.get("grants").await["data"][0].take()
    };
    let first = create_grant().await;
    assert_eq!(request_approval_modes(&project, &["send"]).await, json!(["allow_always"]));
    let lane = project.create_assigned_task(&["work"], false).await.claim().await;
    assert_eq!(
        lane.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json()["run"],
        "suspended"
    );

    project.set_approval_rules(&[("send", "deny")]).await;
    assert_eq!(request_approval_modes(&project, &["send"]).await, json!(["deny"]));
    project.set_approval_rules(&[]).await;

    project.app.backend.delete(&format!("{}/grants/{}", project.path, get_id(&first))).await.expect_json();
    assert_eq!(request_approval_modes(&project, &["send"]).await, "suspended");

    let thread = as_str(&create_grant().await["thread_id"]).to_string();
    let (other, _) = project.app.create_agent(json!({ "name": "other" })).await;
    project
        .app
        .backend
        .post(&format!("/ai/actor-project-threads/{thread}/update"), json!({ "agent_id": other }))
        .await
        .expect_json();
    assert_eq!(project.get("grants").await["total"], 0);
}

#[tokio::test]
async fn a_reviewed_server_tool_runs_once_with_validated_edits() {
    let project = Project::start().await;
    project.set_approval_rules(&[("^append_file$", "review")]).await;
    let (task, run) = project.start_task().await;
    assert_eq!(
        run.call_tool("append_file", json!({ "path": "log.txt", "content": "asked" })).await.expect_json()["run"],
        "suspended"
    );
    task.download("log.txt").await.assert_error(404, "not_found", "log.txt");

    let build_edited_decision =
        |arguments: Value| json!([{ "tool_name": "append_file", "mode": "allow_once", "arguments": arguments }]);
    let before = task.snapshot_state().await;
    task.decide_approval(build_edited_decision(json!({ "path": "log.txt" })))
        .await
        .assert_invalid("missing field `content`");
    task.decide_approval(build_edited_decision(json!({ "path": "../log.txt", "content": "x" })))
        .await
        .assert_invalid("`..`");
    assert_eq!(task.snapshot_state().await, before);

    task.decide_approval(build_edited_decision(json!({ "path": "log.txt", "content": "edited" }))).await.expect_json();
    assert_eq!(task.claim().await.claim["resume"]["approvals"][0]["result"]["size_bytes"], 6);
    task.post_comment("Again").await;
    assert_eq!(task.claim().await.claim["resume"]["redelivered"], true);
    assert_eq!(task.download("log.txt").await.text(), "edited");
}

#[tokio::test]
async fn an_approved_completion_is_validated_again_when_it_runs() {
    let project = Project::start().await;
    project.set_approval_rules(&[("update_project_task", "review")]).await;
    let (task, run) = project.start_task().await;
    let allow = || task.decide_approval(json!([build_decision("update_project_task", "allow_once")]));
    let note = task
        .backend
        .post_form(&task.build_path("comments"), &[("interrupt", "false")], &[("a.md", b"a")])
        .await
        .expect_json();
    let mut handoff = build_completion();
    handoff["artifacts"][0]["path"] = note["metadata"]["attachments"][0]["path"].clone();
    run.call_tool("update_project_task", handoff).await.expect_json();
    task.backend.delete(&task.build_path(&format!("comments/{}", get_id(&note)))).await.expect_json();
    allow().await.expect_json();
    let run = task.claim().await;
    assert!(as_str(&run.claim["resume"]["approvals"][0]["error"]["message"]).contains("not a file in the workspace"));
    run.complete_task().await;
    assert_eq!(task.get_status().await, "in_progress");
    assert_eq!(allow().await.expect_json()["status"], "completed");
}

#[tokio::test]
async fn a_denied_server_tool_does_not_run_through_any_route() {
    let project = Project::start().await;
    project.set_approval_rules(&[("write_file", "review")]).await;
    let (task, run) = project.start_task().await;
    run.agent.put(&run.build_path("files?path=a.txt"), "a").await.assert_error(
        403,
        "tool_denied",
        "needs a person's approval",
    );
    run.write_file("a.txt", "a").await.expect_json();
    project.set_approval_rules(&[("write_file", "deny")]).await;
    task.decide_approval(json!([build_decision("write_file", "allow_once")])).await.expect_json();

    let run = task.claim().await;
    assert_eq!(run.claim["resume"]["approvals"][0]["mode"], "deny");
    run.write_file("a.txt", "a").await.assert_error(403, "tool_denied", "denies `write_file`");
    run.agent.put(&run.build_path("files?path=a.txt"), "a").await.assert_error(
        403,
        "tool_denied",
        "denies `write_file`",
    );
    task.download("a.txt").await.assert_error(404, "not_found", "a.txt");
}

#[tokio::test]
async fn a_decision_does_not_transfer_to_another_agent() {
    for is_claimed in [false, true] {
        let project = Project::start().await;
        let (mut task, run) = project.start_task().await;
        run.call_tool("request_approval", build_approval_request(&["pay"])).await.expect_json();
        task.decide_approval(json!([{ "tool_name": "pay", "mode": "allow_once" }])).await.expect_json();
        if is_claimed {
            assert!(task.claim().await.claim["resume"]["approvals"].is_array());
        }
        let (other, key) = project.app.create_agent(json!({ "name": "other" })).await;
        let update = format!("/ai/actor-project-threads/{}/update", as_str(&run.claim["thread_id"]));
        project.app.backend.post(&update, json!({ "agent_id": other })).await.expect_json();
        task.agent = key;
        assert_eq!(task.claim().await.claim["resume"], Value::Null);
    }
}

#[tokio::test]
async fn an_invalid_call_is_rejected_before_review() {
    let project = Project::start().await;
    project.set_approval_rules(&[("update_project_task|ask_user", "review")]).await;
    let (task, run) = project.start_task().await;
    run.call_tool("update_project_task", build_completion()).await.assert_invalid("not a file in the workspace");
    run.call_tool("ask_user", json!({ "questions": [] })).await.assert_invalid("questions");
    assert_eq!(task.get().await["pending_approval"], Value::Null);
}
