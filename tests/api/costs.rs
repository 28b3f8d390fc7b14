//! Tests of usage records, prices, cost reports, budgets and paused work.

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

const DOLLAR: u64 = 1_000_000;

/// Sets the price of `model` to `[input, cached, output]`, in millionths of a dollar for a million tokens.
async fn set_price(project: &Project, model: &str, [input, cached, output]: [u64; 3]) -> TestResponse {
    let price = json!({ "model": model, "input_micros": input, "cached_micros": cached, "output_micros": output });
    project.app.sign_in_as_admin().await.post("/ai/model-prices", price).await
}

async fn set_budget(project: &Project, monthly_micros: u64) {
    project.post("budget", json!({ "monthly_micros": monthly_micros })).await.expect_json();
}

async fn report_tokens(run: &Run, model: &str, [input, cached, output]: [u64; 3]) -> TestResponse {
    let usage = json!({ "model": model, "input_tokens": input, "cached_tokens": cached, "output_tokens": output });
    run.call_tool("report_usage", usage).await
}

async fn report_cost(run: &Run, cost_micros: u64) {
    run.call_tool("report_usage", json!({ "model": "cli", "cost_micros": cost_micros })).await.expect_json();
}

/// Returns the cost that the page of `task` shows to `client`.
async fn get_displayed_cost(client: &Client, task: &Task) -> Value {
    client.get(&task.poll_url()).await.expect_json()["snapshot"]["item"]["estimated_cost"].take()
}

/// Returns the owner's notifications, newest first, each as its title and whether it is read.
async fn list_notifications(project: &Project) -> Value {
    let page = project.app.backend.get(&format!("/notifications?actor_id={}", project.owner_id)).await.expect_json();
    as_array(&page["data"]).iter().map(|row| json!([row["title"], row["is_read"]])).collect()
}

/// Returns the name and the cost of each of `groups`.
fn summarize_groups(groups: &Value) -> Value {
    as_array(groups).iter().map(|group| json!([group["name"], group["usage"]["cost_micros"]])).collect()
}

async fn update_paused_work_at(project: &Project, now: Timestamp) {
    project.app.run_on_board(move |board| async move { board.update_paused_work(now).await }).await.unwrap();
}

/// Moves every usage record 40 days into the past, which is always an earlier month.
async fn move_usage_to_earlier_month(project: &Project) {
    project.app.execute_sql("UPDATE usage_records SET created_at = created_at - 3456000000").await;
}

#[tokio::test]
async fn input_cached_and_output_tokens_each_have_their_price() {
    let project = Project::start().await;
    set_price(&project, "acme/large", [3 * DOLLAR, 300_000, 15 * DOLLAR]).await.expect_json();
    let (task, run) = project.start_task().await;
    report_tokens(&run, "acme/large", [120_000, 100_000, 22_000]).await.expect_json();

    // 20,000 × $3 + 100,000 × $0.30 + 22,000 × $15 for a million tokens is $0.06 + $0.03 + $0.33.
    let expected = json!({
        "call_count": 1, "unpriced_call_count": 0, "cost_micros": 420_000,
        "input_tokens": 120_000, "cached_tokens": 100_000, "output_tokens": 22_000,
    });
    assert_eq!(task.backend.get(&task.build_path("cost")).await.expect_json(), expected);
    assert_eq!(get_displayed_cost(&task.backend, &task).await, "$0.42");
}

#[tokio::test]
async fn the_largest_call_at_the_highest_price_does_not_overflow() {
    let project = Project::start().await;
    set_price(&project, "m", [2000 * DOLLAR; 3]).await.expect_json();
    let (task, run) = project.start_task().await;
    report_tokens(&run, "m", [1_000_000_000, 1, 1_000_000_000]).await.expect_json();
    assert_eq!(get_displayed_cost(&task.backend, &task).await, "$4,000,000.00");
}

#[tokio::test]
async fn usage_is_unpriced_until_its_model_has_a_price() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    report_tokens(&run, "acme/large", [1_000_000, 0, 0]).await.expect_json();
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([null]));
    assert_eq!(get_displayed_cost(&task.backend, &task).await, "Unpriced");
    report_cost(&run, 250_000).await;
    assert_eq!(get_displayed_cost(&task.backend, &task).await, "$0.25 + unpriced");
    let price_list = project.app.sign_in_as_admin().await.get("/ai/model-prices").await.expect_json();
    assert_eq!(price_list["unpriced_models"], json!(["acme/large"]));

    set_price(&project, "acme/large", [DOLLAR; 3]).await.expect_json();
    assert_eq!(get_displayed_cost(&task.backend, &task).await, "$1.25");
}

#[tokio::test]
async fn a_new_price_changes_neither_earlier_months_nor_reported_costs() {
    let project = Project::start().await;
    set_price(&project, "cli", [DOLLAR; 3]).await.expect_json();
    let (task, run) = project.start_task().await;
    report_tokens(&run, "cli", [10, 0, 0]).await.expect_json();
    move_usage_to_earlier_month(&project).await;
    report_tokens(&run, "cli", [10, 0, 0]).await.expect_json();
    run.call_tool("report_usage", json!({ "model": "cli", "input_tokens": 10, "cost_micros": 7 })).await.expect_json();

    set_price(&project, "cli", [2 * DOLLAR; 3]).await.expect_json();
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([10, 20, 7]));
}

#[tokio::test]
async fn removing_a_price_leaves_only_later_calls_unpriced() {
    let project = Project::start().await;
    set_price(&project, "acme/large", [DOLLAR; 3]).await.expect_json();
    let (task, run) = project.start_task().await;
    report_tokens(&run, "acme/large", [10, 0, 0]).await.expect_json();
    project.app.sign_in_as_admin().await.delete("/ai/model-prices/acme%2Flarge").await.expect_json();
    report_tokens(&run, "acme/large", [10, 0, 0]).await.expect_json();
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([10, null]));
}

#[tokio::test]
async fn invalid_values_are_rejected_by_name() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    report_tokens(&run, "m", [1, 2, 0]).await.assert_invalid("cached_tokens");
    report_tokens(&run, "m", [0, 0, 1_000_000_001]).await.assert_invalid("output_tokens");
    report_tokens(&run, "m", [0, 0, 0]).await.assert_invalid("cost_micros");
    report_tokens(&run, " ", [1, 0, 0]).await.assert_invalid("model");
    run.call_tool("report_usage", json!({ "model": "m", "cost_micros": -1 })).await.assert_invalid("cost_micros");
    set_price(&project, "m", [1, 1, 2001 * DOLLAR]).await.assert_invalid("output_micros");
    project.post("budget", json!({ "monthly_micros": u64::MAX })).await.assert_invalid("monthly_micros");
    project.app.backend.get(&format!("{}/costs?month=2027-13", project.path)).await.assert_invalid("month");
    assert_eq!(task.list("usage").await, json!([]));
}

#[tokio::test]
async fn no_approval_rule_blocks_a_usage_report() {
    let project = Project::start().await;
    project.set_approval_rules(&[(".*", "deny")]).await;
    let (task, run) = project.start_task().await;
    report_cost(&run, 5).await;
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([5]));
}

#[tokio::test]
async fn a_report_after_the_run_has_ended_is_recorded_once() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.complete_task().await;
    for _ in 0..2 {
        let report = json!({ "model": "cli", "cost_micros": 5 });
        run.agent.with_idempotency_key("exit").post(&run.build_path("usage"), report).await.expect_json();
    }
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([5]));
}

#[tokio::test]
async fn a_report_groups_one_month_by_day_task_schedule_agent_model_and_project() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    report_cost(&run, 9000).await;
    move_usage_to_earlier_month(&project).await;
    report_cost(&run, 100).await;
    let template = json!({ "title": "Weekly", "schedule_kind": "interval", "interval_seconds": 604_800, "next_run_at": "2090-01-01T00:00:00Z" });
    project
        .wrap_task(&project.post("board/items", template).await.expect_json())
        .post("run-now", json!({}))
        .await
        .expect_json();
    let claim = project.agent.post("/agent/claim", json!({})).await.expect_json();
    let scheduled_name = format!("TASK-3: {}", as_str(&claim["task"]["title"]));
    report_cost(&Run { agent: project.agent.clone(), claim }, 300).await;
    let other_project = Project::create(project.app.clone()).await;
    report_cost(&other_project.start_task().await.1, 50).await;

    let report = project.get("costs").await;
    assert_eq!(report["total"]["cost_micros"], 400);
    let today = &Timestamp::now().to_string()[..10];
    let day = as_array(&report["days"]).iter().find(|day| day["date"] == today).unwrap();
    assert_eq!(day["usage"], report["total"]);
    assert_eq!(
        summarize_groups(&report["by_task"]),
        json!([[scheduled_name, 300], ["TASK-1: Reconcile December", 100]])
    );
    assert_eq!(summarize_groups(&report["by_schedule"]), json!([["TASK-2: Weekly", 300]]));
    assert_eq!(summarize_groups(&report["by_agent"]), json!([["lead", 400]]));
    assert_eq!(summarize_groups(&report["by_model"]), json!([["cli", 400]]));

    let earlier_month = &(Timestamp::now() - SignedDuration::from_hours(40 * 24)).to_string()[..7];
    assert_eq!(project.get(&format!("costs?month={earlier_month}")).await["total"]["cost_micros"], 9000);
    let report = project.app.sign_in_as_admin().await.get("/ai/costs").await.expect_json();
    assert_eq!(summarize_groups(&report["by_project"]), json!([["Ledger", 400], ["Ledger", 50]]));
    assert_eq!(pluck(&report["by_project"], "page_url"), json!([null, null]));
    assert_eq!(report["by_task"], json!([]));
}

#[tokio::test]
async fn deleting_a_task_does_not_lower_the_cost_of_its_project() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    report_cost(&run, 100).await;
    task.backend.delete(&task.path).await.expect_json();
    assert_eq!(summarize_groups(&project.get("costs").await["by_task"]), json!([["Deleted tasks", 100]]));
    assert_eq!(project.get("budget").await["spent_micros"], 100);
}

#[tokio::test]
async fn an_embed_token_is_not_shown_the_cost() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    report_cost(&run, DOLLAR).await;
    let token = json!({ "actor_id": project.owner_id, "project_id": project.id });
    let token = project.app.backend.post("/embed/tokens", token).await.expect_json();
    let embedded_client = project.app.anonymous_client().with_key(as_str(&token["token"]));
    assert_eq!(get_displayed_cost(&embedded_client, &task).await, Value::Null);
    assert_eq!(get_displayed_cost(&task.backend, &task).await, "$1.00");
}

#[tokio::test]
async fn each_budget_threshold_notifies_once() {
    let project = Project::start().await;
    set_budget(&project, 100).await;
    let (_, run) = project.start_task().await;
    report_cost(&run, 79).await;
    assert_eq!(list_notifications(&project).await, json!([]));
    futures::future::join_all([1, 1, 1].map(|cost| report_cost(&run, cost))).await;
    assert_eq!(list_notifications(&project).await, json!([["80% of the budget used: Ledger", false]]));
    futures::future::join_all([18, 18].map(|cost| report_cost(&run, cost))).await;
    let expected = json!([["Budget reached: Ledger", false], ["80% of the budget used: Ledger", true]]);
    assert_eq!(list_notifications(&project).await, expected);
}

/// Starts a project that has reached its budget of $1, and returns it with a task that is paused.
async fn start_project_at_budget() -> (Project, Task) {
    let project = Project::start().await;
    set_budget(&project, DOLLAR).await;
    let (_, run) = project.start_task().await;
    let queued_task = project.create_task().await;
    report_cost(&run, DOLLAR).await;
    assert!(!queued_task.has_work().await);
    assert!(as_str(&queued_task.wait_for_field("pause_reason").await).contains("monthly budget"));
    (project, queued_task)
}

#[tokio::test]
async fn queued_work_continues_when_the_budget_is_raised() {
    let (project, task) = start_project_at_budget().await;
    set_budget(&project, 2 * DOLLAR).await;
    assert_eq!(task.try_claim(20).await.unwrap().claim["task"]["pause_reason"], Value::Null);
    assert_eq!(list_notifications(&project).await, json!([["Budget reached: Ledger", true]]));
}

#[tokio::test]
async fn queued_work_continues_when_the_budget_is_removed() {
    let (project, task) = start_project_at_budget().await;
    project.app.backend.delete(&format!("{}/budget", project.path)).await.expect_json();
    assert!(task.try_claim(20).await.is_some());
}

#[tokio::test]
async fn queued_work_continues_when_the_month_ends() {
    let (project, task) = start_project_at_budget().await;
    let resets_at: Timestamp = as_str(&project.get("budget").await["resets_at"]).parse().unwrap();
    update_paused_work_at(&project, resets_at - SignedDuration::from_millis(1)).await;
    assert!(!task.has_work().await);
    update_paused_work_at(&project, resets_at).await;
    assert!(task.has_work().await);
}

#[tokio::test]
async fn a_budget_does_not_pause_another_project() {
    let (project, _) = start_project_at_budget().await;
    let other_project = Project::create(project.app.clone()).await;
    assert!(other_project.create_task().await.has_work().await);
}

#[tokio::test]
async fn a_canceled_task_is_no_longer_paused() {
    let (_project, task) = start_project_at_budget().await;
    assert_eq!(task.post("cancel", json!({})).await.expect_json()["pause_reason"], Value::Null);
}

#[tokio::test]
async fn correcting_a_price_releases_the_budget() {
    let project = Project::start().await;
    set_budget(&project, DOLLAR).await;
    report_tokens(&project.start_task().await.1, "m", [1000, 0, 0]).await.expect_json();
    set_price(&project, "m", [1000 * DOLLAR; 3]).await.expect_json();
    assert_eq!(project.get("budget").await["is_reached"], true);
    set_price(&project, "m", [DOLLAR; 3]).await.expect_json();
    assert_eq!(project.get("budget").await["is_reached"], false);
}

#[tokio::test]
async fn a_model_waits_at_the_budget_across_a_restart_and_repeats_no_step() {
    let (mut project, model) = Project::start_with_model("anthropic").await;
    set_price(&project, &format!("scripted/{MODEL}"), [DOLLAR, DOLLAR, 0]).await.expect_json();
    set_budget(&project, 100).await;
    let task = project.create_task().await;
    model.next_request().await.respond_with_call("write_file", json!({ "path": "result.md", "content": "# Result" }));
    task.wait_for_field("pause_reason").await;
    let paused_task = task.get().await;
    assert_eq!(paused_task["status"], "available");
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([100]));

    project.restart().await;
    set_budget(&project, DOLLAR).await;
    let request = model.next_request().await;
    assert_eq!(request.results.len(), 1);
    request.assert_result(0, "write_file", "result.md");
    request.respond_with_call("update_project_task", build_completion());
    let task = project.wrap_task(&paused_task);
    task.wait_for_status("completed").await;
    assert_eq!(pluck(&task.list("usage").await, "cost_micros"), json!([100, 100]));
}

/// Refuses the next call of `model` as a provider does at its usage limit, and waits until `task` is paused.
async fn refuse_at_usage_limit(model: &MockModel, task: &Task) {
    model.next_request().await.respond_with_error(429, "insufficient_quota", "You exceeded your current quota.");
    assert!(as_str(&task.wait_for_field("pause_reason").await).contains("You exceeded your current quota."));
}

#[tokio::test]
async fn work_at_a_usage_limit_is_retried_until_it_continues() {
    let (project, model) = Project::start_with_model("openai").await;
    let task = project.create_task().await;
    for _ in 0..3 {
        refuse_at_usage_limit(&model, &task).await;
        assert_eq!(list_notifications(&project).await, json!([["Paused at a usage limit: Reconcile December", false]]));
        update_paused_work_at(&project, Timestamp::now() + SignedDuration::from_hours(1)).await;
    }
    model.next_request().await.respond_with_message("", &build_completion_calls());
    assert_eq!(task.wait_for_status("completed").await["pause_reason"], Value::Null);
    assert_eq!(list_notifications(&project).await[1], json!(["Paused at a usage limit: Reconcile December", true]));
    assert_eq!(as_array(&task.list("usage").await).len(), 1);
}

#[tokio::test]
async fn a_usage_limit_notifies_once_for_all_tasks_of_an_agent() {
    let (project, model) = Project::start_with_model("openai").await;
    for _ in 0..2 {
        refuse_at_usage_limit(&model, &project.create_task().await).await;
    }
    assert_eq!(as_array(&list_notifications(&project).await).len(), 1);
}

#[tokio::test]
async fn editing_the_agent_retries_work_at_a_usage_limit() {
    let (project, model) = Project::start_with_model("openai").await;
    refuse_at_usage_limit(&model, &project.create_task().await).await;
    project.configure_agent(json!({ "system_prompt": "Be brief." })).await.expect_json();
    model.next_request().await.assert_contains("Be brief.");
}
