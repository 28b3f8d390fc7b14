//! Tests of the agent loop that the server runs, and of provider settings, against a mock LLM provider.

use std::convert::Infallible;

use axum::body::Body;
use futures::{StreamExt, stream};

use crate::support::*;

#[tokio::test]
async fn a_multi_lane_task_completes_after_one_rejected_review() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        for (title, purpose) in [("sums", "execution"), ("rates", "execution"), ("audit", "review")] {
            project.create_lane(title, purpose).await;
        }
        let fields = [("title", "Reconcile December"), ("description", "Mind the euros.")];
        let items = format!("{}/board/items", project.path);
        let task = project.wrap_task(
            &project.app.backend.post_form(&items, &fields, &[("bank.csv", b"rent,950")]).await.expect_json(),
        );
        let build_stages = |tags: &[&str], parallel| {
            let stages: Vec<_> = tags
                .iter()
                .map(|tag| json!({ "capability_tags": [tag], "instructions": format!("Do the {tag}") }))
                .collect();
            json!({ "assignments": stages, "parallel": parallel })
        };
        let build_summary = |prefix: &str| json!({ "result_summary": format!("{prefix} {SUMMARY}") });

        let request = model.next_request().await;
        request
            .assert_contains("Be exact.")
            .assert_contains("Mind the euros.")
            .assert_contains("rent,950")
            .assert_contains("audit (review)");
        assert!(request.has_tool("assign_project_task") && !request.has_tool("finish_assignment"));
        request.respond_with_message(
            "I will split this.",
            &[("assign_project_task", build_stages(&["sums", "rates"], true))],
        );

        for lane in [model.next_request().await, model.next_request().await] {
            assert!(lane.results.is_empty() && !lane.has_tool("assign_project_task"));
            let prefix = if lane.prompt().contains("Do the sums") { "Summed." } else { "Converted." };
            lane.respond_with_call("finish_assignment", build_summary(prefix));
        }
        let request = model.next_request().await;
        request
            .assert_contains("Summed.")
            .assert_contains("Converted.")
            .assert_contains("I will split this.")
            .assert_result(0, "assign_project_task", "ended");
        request.respond_with_call("assign_project_task", build_stages(&["audit"], false));
        model.next_request().await.respond_with_call(
            "update_project_task",
            json!({ "status": "rejected", "result_summary": format!("Wrong rate. {SUMMARY}") }),
        );

        let request = model.next_request().await;
        request.assert_contains("audit (rejected): Wrong rate.");
        request.respond_with_call("assign_project_task", build_stages(&["rates", "audit"], false));
        model.next_request().await.respond_with_call("finish_assignment", build_summary("Converted again."));
        model.next_request().await.respond_with_call("finish_assignment", build_summary("Good now."));

        model
            .next_request()
            .await
            .respond_with_call("update_project_task", json!({ "status": "completed", "result_summary": "Done." }));
        let request = model.next_request().await;
        request.assert_result(0, "update_project_task", "at least 30 characters").assert_result(
            0,
            "update_project_task",
            "artifacts",
        );
        request.respond_with_message("", &build_completion_calls());

        let completed = task.wait_for_status("completed").await;
        assert_eq!(
            (&completed["tokens_used"], as_array(&completed["deliverables"]).len()),
            (&json!(10 * TOKENS_PER_RESPONSE), 1),
            "{kind}"
        );
    }
}

#[tokio::test]
async fn calls_around_a_reviewed_call_run_once_across_a_restart() {
    for kind in PROVIDERS {
        let (mut project, model) = Project::start_with_model(kind).await;
        project.set_approval_rules(&[("^post_comment$", "review")]).await;
        let task = project.create_task().await;
        let append = |content| ("append_file", json!({ "path": "result.md", "content": content }));
        let calls = [
            append("one "),
            ("post_comment", json!({ "body": "Draft" })),
            append("two"),
            ("update_project_task", build_completion()),
        ];
        model.next_request().await.respond_with_message("", &calls);
        task.wait_for_field("pending_approval").await;
        assert_eq!(task.download("result.md").await.text(), "one ");

        let stored_task = task.get().await;
        project.restart().await;
        let task = project.wrap_task(&stored_task);
        task.decide_approval(
            json!([{ "tool_name": "post_comment", "mode": "allow_once", "arguments": { "body": "Final" } }]),
        )
        .await
        .expect_json();
        let request = model.next_request().await;
        request.assert_result(2, "post_comment", "Final").assert_result(1, "append_file", "sha256").assert_result(
            0,
            "update_project_task",
            "was not run",
        );
        request.respond_with_call("post_comment", json!({ "body": "Again" }));

        task.wait_for_field("pending_approval").await;
        task.decide_approval(json!([{ "tool_name": "post_comment", "mode": "deny", "reason": "One is enough." }]))
            .await
            .expect_json();
        let request = model.next_request().await;
        request.assert_result(0, "post_comment", "One is enough.");
        request.respond_with_call("ask_user", build_yes_no_question());
        let question = task.wait_for_field("pending_question").await;
        task.post("answer", json!({ "pending_question_id": question["id"], "freeform_text": "Go ahead." }))
            .await
            .expect_json();
        let request = model.next_request().await;
        request.assert_result(0, "ask_user", "Go ahead.");
        request.respond_with_call("update_project_task", build_completion());

        task.wait_for_status("completed").await;
        assert_eq!(task.download("result.md").await.text(), "one two");
        assert_eq!(pluck(&task.list("comments").await, "body"), json!(["Final"]));
    }
}

#[tokio::test]
async fn invalid_tool_calls_return_errors_to_the_model() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        let task = project.create_task().await;
        let calls = [
            ("write_file", json!(r#"{"path": "a.md", "content": "cut sh"#)),
            ("no such\0tool", json!({})),
            ("write_file", json!({ "path": "a.md", "content": "\0" })),
            ("finish_assignment", json!({ "result_summary": SUMMARY })),
            ("read_file", json!({ "file": "a.md" })),
            ("list_directory", json!("")),
        ];
        model.next_request().await.respond_with_message("Ünïcödé \0", &calls);
        let request = model.next_request().await;
        request
            .assert_result(5, "write_file", "not a JSON object")
            .assert_result(4, "no_such_tool", "No tool")
            .assert_result(3, "write_file", "NUL");
        request
            .assert_result(2, "finish_assignment", "Error")
            .assert_result(1, "read_file", "unknown field `file`")
            .assert_result(0, "list_directory", "TASK.md");
        request.respond_with_message("", &build_completion_calls());
        task.wait_for_status("completed").await;
    }
}

#[tokio::test]
async fn transient_provider_errors_are_retried_without_running_partial_calls() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        project.configure_agent(json!({ "max_iterations": 1 })).await.expect_json();
        let task = project.create_task().await;
        // The backoff delay grows, so the failures without `Retry-After` come first.
        for is_broken in [false, true] {
            let request = model.next_request().await;
            let events =
                request.build_events("Writing", &[("write_file", json!({ "path": "cut.md", "content": "x" }))]);
            let start = stream::iter([Ok(events[..events.len() - 3].concat())]);
            request.respond_with_stream(Body::from_stream(
                start.chain(stream::iter(is_broken.then(|| Err(std::io::Error::other("cut"))))),
            ));
        }
        model.next_request().await.respond_with_error(500, "api_error", "Oops");
        model.next_request().await.respond_with_error(429, "rate_limit_error", "Slow down");
        let request = model.next_request().await;
        assert!(as_str(&task.get().await["progress"]).contains("limiting the rate of calls: Slow down"));
        assert_eq!(request.results, []);
        request.respond_with_message("", &build_completion_calls());
        task.wait_for_status("completed").await;
        assert_eq!(task.download("cut.md").await.status, 404);
    }
}

#[tokio::test]
async fn a_permanent_provider_error_fails_the_task_with_a_redacted_reason() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        for (status, code, reason) in [
            (401, "authentication_error", "scripted refused its API key"),
            (404, "not_found_error", "does not know the model scripted-max"),
            (500, "content_policy_violation", "on grounds of content"),
            (400, "invalid_request_error", "status 400: No good: [key]"),
        ] {
            let task = project.create_task().await;
            model.next_request().await.respond_with_error(status, code, &format!("No good: {PROVIDER_KEY}"));
            let failed = task.wait_for_status("failed").await;
            assert!(as_str(&failed["status_reason"]).contains(reason), "{failed}");
            assert!(
                !json!([task.snapshot_state().await, task.list("messages").await]).to_string().contains(PROVIDER_KEY)
            );
        }
        assert!(model.server.has_no_requests().await);
    }
}

#[tokio::test]
async fn a_model_that_exceeds_a_loop_limit_fails_the_task() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        let assert_task_fails = async |task: Task, reason: &str| {
            let failed = task.wait_for_status("failed").await;
            assert!(as_str(&failed["status_reason"]).contains(reason), "{failed}");
            assert!(model.server.has_no_requests().await);
        };

        let task = project.create_task().await;
        let request = model.next_request().await;
        let events = request.build_events(&"and so on ".repeat(2000), &[]);
        let endless = stream::iter(events[..2].to_vec()).chain(stream::repeat(events[2].clone()));
        request.respond_with_stream(Body::from_stream(endless.map(Ok::<_, Infallible>)));
        assert_task_fails(task, "did not stop writing").await;

        let task = project.create_task().await;
        for _ in 0..3 {
            model.next_request().await.respond_with_message("I shall begin shortly.", &[]);
        }
        assert_task_fails(task, "supports tool calls. It said: I shall begin shortly.").await;

        let task = project.create_task().await;
        for _ in 0..10 {
            model.next_request().await.respond_with_call("read_file", json!({ "path": "none.md" }));
        }
        assert_task_fails(task, "failed 10 times in a row, lastly read_file. Error: No such file").await;

        for (settings, reason) in [
            (json!({ "max_iterations": 3 }), "after 3 model calls"),
            (json!({ "max_iterations": 50, "token_budget": 3 * TOKENS_PER_RESPONSE }), "token budget is 360"),
        ] {
            project.configure_agent(settings).await.expect_json();
            let task = project.create_task().await;
            for _ in 0..3 {
                model.next_request().await.respond_with_call("list_directory", json!({}));
            }
            assert_task_fails(task, reason).await;
        }
    }
}

#[tokio::test]
async fn tokens_are_counted_when_a_server_reports_no_total_or_no_usage() {
    let (project, model) = Project::start_with_model("openai_compatible").await;
    for missing_field in ["total_tokens", "usage"] {
        let task = project.create_task().await;
        let request = model.next_request().await;
        let events = request.build_events("", &build_completion_calls()).concat();
        let estimate = request.prompt().len() as u64 / 4;
        request.respond_with_stream(events.replace(missing_field, "other").into());
        let tokens_used = task.wait_for_status("completed").await["tokens_used"].as_u64().unwrap();
        assert!(
            if missing_field == "usage" {
                tokens_used.abs_diff(estimate) < estimate / 5
            } else {
                tokens_used == TOKENS_PER_RESPONSE
            },
            "{tokens_used}"
        );
    }
}

#[tokio::test]
async fn a_comment_or_a_cancel_aborts_the_call_in_flight() {
    let (project, model) = Project::start_with_model("anthropic").await;
    let task = project.create_task().await;
    let mut request = model.next_request().await;
    task.post_comment("Leave out the rent.").await;
    with_timeout(request.http_request.responder.closed()).await;

    let mut request = model.next_request().await;
    assert!(request.assert_contains("Leave out the rent.").has_tool("resolve_comments"));
    task.post("cancel", json!({})).await.expect_json();
    with_timeout(request.http_request.responder.closed()).await;
    assert_eq!(task.get_status().await, "cancelled");
}

#[tokio::test]
async fn an_oversized_prompt_is_trimmed_from_its_oldest_step() {
    const CONTEXT_BYTES: usize = 30_000;
    let (project, model) = Project::start_with_model("openai_compatible").await;
    let task = project.create_task().await;
    for step in 0..=20 {
        let mut request = model.next_request().await;
        while request.prompt().len() > CONTEXT_BYTES {
            request.respond_with_error(400, "context_length_exceeded", "Too long");
            request = model.next_request().await;
        }
        request.assert_contains("Reconcile December").assert_contains("It is your turn.");
        if step > 0 {
            request.assert_result(0, "write_file", &format!("part-{}.md", step - 1));
        }
        if step < 20 {
            request.respond_with_call(
                "write_file",
                json!({ "path": format!("part-{step}.md"), "content": "한글 ".repeat(1000) }),
            );
            continue;
        }
        assert!(!request.assert_contains("Earlier steps are left out").prompt().contains("part-0.md"));
        request.respond_with_message("", &build_completion_calls());
    }
    task.wait_for_status("completed").await;
}

#[tokio::test]
async fn only_an_administrator_can_set_a_provider() {
    let (project, _model) = Project::start_with_model("openai").await;
    project.app.backend.post("/ai/providers", json!({ "kind": "openai", "api_key": "x" })).await.assert_error(
        403,
        "forbidden",
        "administrator",
    );
}

#[tokio::test]
async fn invalid_provider_settings_are_rejected() {
    let (project, _model) = Project::start_with_model("openai").await;
    let admin = project.app.sign_in_as_admin().await;
    admin.post("/ai/providers", json!({ "kind": "anthropic" })).await.assert_invalid("api_key is required");
    admin
        .post("/ai/providers", json!({ "kind": "openai_compatible", "base_url": "localhost:8080" }))
        .await
        .assert_invalid("http://");
}

#[tokio::test]
async fn a_providers_base_url_is_normalized() {
    let (project, _model) = Project::start_with_model("openai").await;
    let admin = project.app.sign_in_as_admin().await;
    let unnormalized = json!({ "kind": "openai_compatible", "base_url": " http://127.0.0.1:1/v1/chat/completions\n" });
    assert_eq!(admin.post("/ai/providers", unnormalized).await.expect_json()["base_url"], "http://127.0.0.1:1/v1/");
}

#[tokio::test]
async fn a_providers_key_is_never_returned() {
    let (project, _model) = Project::start_with_model("openai").await;
    let admin = project.app.sign_in_as_admin().await;
    for path in ["/ai/providers".into(), "/settings".into(), format!("/settings/agents/{}", project.agent_id)] {
        let body = admin.get(&path).await.text();
        assert!(body.contains("scripted") && !body.contains(PROVIDER_KEY), "{path}");
    }
}

#[tokio::test]
async fn an_empty_api_key_retains_the_stored_key_only_for_the_same_base_url() {
    let (project, _model) = Project::start_with_model("openai").await;
    let admin = project.app.sign_in_as_admin().await;
    for (base_url, key, has_key) in
        [("http://127.0.0.1:1", "k", true), ("http://127.0.0.1:1", "", true), ("http://127.0.0.1:2", "", false)]
    {
        let saved = admin
            .post("/ai/providers", json!({ "kind": "openai_compatible", "base_url": base_url, "api_key": key }))
            .await;
        assert_eq!(saved.expect_json()["has_key"], has_key);
    }
}

#[tokio::test]
async fn a_model_name_without_a_provider_is_rejected_with_the_provider_names() {
    let (project, _model) = Project::start_with_model("openai").await;
    let admin = project.app.sign_in_as_admin().await;
    admin
        .post("/ai/providers", json!({ "kind": "openai_compatible", "base_url": "http://127.0.0.1:1" }))
        .await
        .expect_json();
    project.configure_agent(json!({ "model": "gpt" })).await.assert_invalid("one of: local, scripted");
}

#[tokio::test]
async fn an_agent_that_the_server_runs_cannot_claim() {
    let (project, _model) = Project::start_with_model("openai").await;
    project.agent.post("/agent/claim", json!({})).await.assert_error(409, "conflict", "runs this agent itself");
}

#[tokio::test]
async fn a_task_fails_if_its_agents_provider_was_deleted() {
    let (project, _model) = Project::start_with_model("openai").await;
    // Format 1 allowed removing a provider that was in use.
    project.app.execute_sql("DELETE FROM providers").await;
    assert!(
        as_str(&project.create_task().await.wait_for_status("failed").await["status_reason"]).contains("was removed")
    );
}
