//! Tests of scheduled tasks.
//!
//! Most schedules start in 2090, which the real clock never reaches, so only the test triggers them.

use crate::support::*;

async fn create_scheduled_task(project: &Project, mut schedule: Value) -> Task {
    schedule["title"] = "Daily report".into();
    project.wrap_task(&project.post("board/items", schedule).await.expect_json())
}

async fn create_hourly_template(project: &Project) -> Task {
    let schedule =
        json!({ "schedule_kind": "interval", "interval_seconds": 3600, "next_run_at": "2090-01-01T00:00:00Z" });
    create_scheduled_task(project, schedule).await
}

/// Runs the scheduler at `time`, given as `MM-DDThh:mm` in 2090, UTC.
async fn run_scheduler_at(project: &Project, time: &str) {
    project.app.board().run_schedules(format!("2090-{time}:00Z").parse().unwrap()).await.unwrap();
}

/// Returns one line per occurrence, oldest first: its time, then `ran` or the first word of its skip reason.
async fn format_occurrences(template: &Task) -> Vec<String> {
    let format_outcome = |occurrence: &Value| {
        occurrence["skipped"].as_str().map_or("ran", |reason| &reason[..reason.find([' ', ',']).unwrap()]).to_string()
    };
    let format_line =
        |occurrence: &Value| format!("{} {}", &as_str(&occurrence["scheduled_for"])[5..16], format_outcome(occurrence));
    as_array(&list_occurrences(template).await).iter().rev().map(format_line).collect()
}

async fn list_occurrences(template: &Task) -> Value {
    template.backend.get(&template.build_path("occurrences")).await.expect_json()["data"].take()
}

/// Cancels the latest task that `template` created, so that the next occurrence is not skipped.
async fn cancel_latest_occurrence(project: &Project, template: &Task) {
    if let Some(task) = as_array(&list_occurrences(template).await)
        .iter()
        .map(|occurrence| &occurrence["task"])
        .find(|task| task.is_object())
        && task["status"] != "cancelled"
    {
        project.wrap_task(task).post("cancel", json!({})).await.expect_json();
    }
}

#[tokio::test]
async fn a_daily_schedule_runs_once_per_day_across_dst_transitions() {
    // Berlin skips 02:30 on 26 March, and has it twice on 29 October.
    for (month, first_day, expected) in [
        ("03", 25, ["03-25T01:30 ran", "03-26T01:00 ran", "03-27T00:30 ran"]),
        ("10", 28, ["10-28T00:30 ran", "10-29T00:30 ran", "10-30T01:30 ran"]),
    ] {
        let project = Project::start().await;
        let start = format!("2090-{month}-{first_day}T00:00:00Z");
        let schedule = json!({ "schedule_kind": "cron", "cron": " 30 2 * * * ", "time_zone": "europe/berlin", "next_run_at": start });
        let preview = project.app.backend.post("/schedules/preview", schedule.clone()).await.expect_json();
        let previewed = as_array(&preview["runs"]).iter().map(|run| format!("{} ran", &as_str(run)[5..16]));
        assert_eq!(previewed.take(3).collect::<Vec<_>>(), expected);

        let template = create_scheduled_task(&project, schedule).await;
        for day in first_day..first_day + 3 {
            for time in ["00:00", "00:30", "01:00", "01:15", "01:30", "02:00", "02:30"] {
                run_scheduler_at(&project, &format!("{month}-{day}T{time}")).await;
                cancel_latest_occurrence(&project, &template).await;
            }
        }
        assert_eq!(format_occurrences(&template).await, expected);
    }
}

#[tokio::test]
async fn an_hourly_cron_schedule_runs_twice_in_a_repeated_dst_hour() {
    let project = Project::start().await;
    let schedule = json!({ "schedule_kind": "cron", "cron": "0 * * * *", "time_zone": "Europe/Berlin", "next_run_at": "2090-10-29T00:00:00Z" });
    let template = create_scheduled_task(&project, schedule).await;
    for time in ["10-29T00:00", "10-29T01:00", "10-29T02:00"] {
        run_scheduler_at(&project, time).await;
        cancel_latest_occurrence(&project, &template).await;
    }
    assert_eq!(format_occurrences(&template).await, ["10-29T00:00 ran", "10-29T01:00 ran", "10-29T02:00 ran"]);
}

#[tokio::test]
async fn occurrences_never_overlap_or_accumulate() {
    let project = Project::start().await;
    let template = create_hourly_template(&project).await;
    assert!(!template.has_work().await);
    tokio::join!(run_scheduler_at(&project, "01-01T00:00"), run_scheduler_at(&project, "01-01T00:00"));
    let first = project.wrap_task(&list_occurrences(&template).await[0]["task"]);
    let run = first.claim().await;
    run_scheduler_at(&project, "01-01T01:00").await;
    template.post("run-now", json!({})).await.assert_error(409, "conflict", &first.key);
    run.complete_task().await;

    run_scheduler_at(&project, "01-01T07:20").await;
    assert_eq!(
        format_occurrences(&template).await,
        ["01-01T00:00 ran", "01-01T01:00 Skipped", "01-01T02:00 Missed", "01-01T07:00 ran"]
    );
    let saved = template.get().await;
    assert_eq!(
        (as_str(&saved["status"]), &as_str(&saved["schedule"]["next_run_at"])[..16]),
        ("pending", "2090-01-01T08:00")
    );
}

#[tokio::test]
async fn occurrences_reflect_the_current_state_of_their_template() {
    let project = Project::start().await;
    let fields = [
        ("title", "t"),
        ("schedule_kind", "interval"),
        ("interval_seconds", "3600"),
        ("next_run_at", "2090-01-01T00:00:00Z"),
    ];
    let items = format!("{}/board/items", project.path);
    let template =
        project.wrap_task(&project.app.backend.post_form(&items, &fields, &[("a.txt", b"brief")]).await.expect_json());
    template.post("update", json!({ "paused": true })).await.expect_json();
    run_scheduler_at(&project, "01-01T00:00").await;
    assert_eq!(format_occurrences(&template).await, [""; 0]);

    let edit =
        json!({ "paused": false, "title": "Renamed", "interval_seconds": 7200, "next_run_at": "2090-01-02T00:00:00Z" });
    template.post("update", edit).await.expect_json();
    run_scheduler_at(&project, "01-02T00:00").await;
    let occurrence_task = project.wrap_task(&list_occurrences(&template).await[0]["task"]);
    let saved = occurrence_task.get().await;
    assert_eq!(
        (as_str(&saved["title"]), as_str(&saved["schedule_id"])),
        ("Renamed (2090-01-02 00:00 UTC)", template.id.as_str())
    );
    assert_eq!(occurrence_task.download(as_str(&saved["metadata"]["attachments"][0]["path"])).await.text(), "brief");

    occurrence_task.post("archive", json!({})).await.expect_json();
    for time in ["01-02T01:00", "01-02T02:00"] {
        run_scheduler_at(&project, time).await;
    }
    template.post("archive", json!({})).await.expect_json();
    run_scheduler_at(&project, "01-02T04:00").await;
    assert_eq!(format_occurrences(&template).await, ["01-02T00:00 ran", "01-02T02:00 ran"]);
}

#[tokio::test]
async fn a_one_time_task_waits_for_its_time_despite_updates() {
    let project = Project::start().await;
    let task =
        create_scheduled_task(&project, json!({ "schedule_kind": "once", "next_run_at": "2090-01-01T10:00:00+01:00" }))
            .await;
    task.post_comment("Start with the invoices.").await;
    task.post("update", json!({ "description": "In full." })).await.expect_json();
    run_scheduler_at(&project, "01-01T08:59").await;
    assert_eq!((task.get_status().await.as_str(), task.has_work().await), ("pending", false));
    run_scheduler_at(&project, "01-01T09:00").await;
    assert!(task.claim().await.claim.to_string().contains("Start with the invoices."));
}

#[tokio::test]
async fn an_overdue_one_time_task_starts_immediately() {
    let project = Project::start().await;
    let overdue =
        create_scheduled_task(&project, json!({ "schedule_kind": "once", "next_run_at": "2020-01-01T00:00:00Z" }))
            .await;
    overdue.wait_for_field("scheduled_for").await;
    assert!(overdue.has_work().await);
}

#[tokio::test]
async fn an_invalid_schedule_is_rejected_with_the_reason() {
    let project = Project::start().await;
    let build_cron =
        |expression: &str, zone: &str| json!({ "schedule_kind": "cron", "cron": expression, "time_zone": zone });
    for (mut schedule, expected_message) in [
        (build_cron("61 * * * *", "UTC"), "`61 * * * *` is not valid"),
        (build_cron("* * * * * *", "UTC"), "`* * * * * *` is not valid"),
        (build_cron("0 0 30 2 *", "UTC"), "`0 0 30 2 *` names no day"),
        (build_cron("0 9 * * *", "Mars/Olympus"), "`Mars/Olympus` is not a zone"),
        (json!({ "schedule_kind": "cron", "cron": "0 9 * * *" }), "time_zone is required"),
        (json!({ "schedule_kind": "interval", "interval_seconds": 59 }), "interval_seconds must be between 60"),
        (json!({ "schedule_kind": "once", "next_run_at": "2090-01-01T09:00" }), "with its offset"),
        (json!({ "next_run_at": "2090-01-01T09:00:00Z" }), "schedule_kind is required"),
    ] {
        schedule["title"] = "t".into();
        project.post("board/items", schedule).await.assert_invalid(expected_message);
    }
    assert_eq!(project.get("board/items").await["data"], json!([]));
}

#[tokio::test]
async fn a_chat_cannot_end_a_schedule() {
    let project = Project::start().await;
    let template = json!({ "title": "Hourly", "schedule_kind": "interval", "interval_seconds": 3600 });
    let template = project.wrap_task(&project.post("board/items", template).await.expect_json());
    let run_path = format!("/ai/actor-project-threads/{}/run", project.create_lane("Chat", "conversation").await);
    project
        .app
        .backend
        .post(&run_path, json!({ "execution_type": { "new_message": { "message": "End it" } } }))
        .await
        .expect_json();
    let chat_run =
        Run { agent: project.agent.clone(), claim: project.agent.post("/agent/claim", json!({})).await.expect_json() };
    let status_update = json!({ "task_key": template.key, "status": "blocked", "result_summary": SUMMARY });
    chat_run.call_tool("update_project_task", status_update).await.assert_error(409, "conflict", "waits on a schedule");
    assert_eq!(template.get_status().await, "pending");
}

#[tokio::test]
async fn a_schedule_recovers_from_a_clock_that_jumped_ahead() {
    let mut project = Project::start().await;
    let template = json!({ "title": "Hourly", "schedule_kind": "interval", "interval_seconds": 3600 });
    let created = project.post("board/items", template).await.expect_json();
    let jumped_time = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(30 * 24);
    project.app.run_on_board(async move |board| board.run_schedules(jumped_time).await.unwrap()).await;
    assert_ne!(project.wrap_task(&created).get().await["schedule"], created["schedule"]);

    project.restart().await;
    assert_eq!(project.wrap_task(&created).get().await["schedule"], created["schedule"]);
}

#[tokio::test]
async fn cron_day_fields_intersect_if_one_starts_with_an_asterisk() {
    let app = TestApp::start().await;
    let preview = async |cron: &str| {
        let schedule =
            json!({ "schedule_kind": "cron", "cron": cron, "time_zone": "UTC", "next_run_at": "2080-01-01T00:00:00Z" });
        let runs = app.backend.post("/schedules/preview", schedule).await.expect_json();
        as_array(&runs["runs"]).iter().map(|run| as_str(run)[8..10].to_string()).collect::<Vec<_>>()
    };
    // 2080-01-01 is a Monday.
    assert_eq!(preview("0 9 */2 * 1-5").await, ["01", "03", "05", "09", "11"]);
    assert_eq!(preview("0 9 3 * 1").await, ["01", "03", "08", "15", "22"]);
}

#[tokio::test]
async fn a_comment_attachment_on_a_template_is_copied_to_its_occurrences() {
    let project = Project::start().await;
    let template = json!({ "title": "Hourly", "schedule_kind": "interval", "interval_seconds": 3600 });
    let template = project.wrap_task(&project.post("board/items", template).await.expect_json());
    template
        .backend
        .post_form(&template.build_path("comments"), &[("interrupt", "false")], &[("rates.csv", b"eur")])
        .await
        .expect_json();
    template.post("run-now", json!({})).await.expect_json();
    let claim = project.agent.post("/agent/claim", json!({})).await.expect_json();
    assert_eq!(pluck(&claim["task"]["metadata"]["attachments"], "original_name"), json!(["rates.csv"]));
}

#[tokio::test]
async fn a_past_time_is_previewed_as_now() {
    let project = Project::start().await;
    let schedule = json!({ "schedule_kind": "once", "next_run_at": "2020-01-01T00:00:00Z" });
    let before = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(1);
    let preview = project.app.backend.post("/schedules/preview", schedule).await.expect_json();
    assert!(as_str(&preview["runs"][0]).parse::<jiff::Timestamp>().unwrap() >= before, "{preview}");
}

#[tokio::test]
async fn an_occurrence_title_has_its_date_in_the_time_zone_of_the_schedule() {
    // Midnight UTC is 19:00 on the previous day in New York.
    for (cron, expected_title) in
        [("0 19 * * *", "Daily report (2089-12-31)"), ("0 7,19 * * *", "Daily report (2089-12-31 19:00)")]
    {
        let project = Project::start().await;
        let schedule = json!({ "schedule_kind": "cron", "cron": cron, "time_zone": "America/New_York", "next_run_at": "2090-01-01T00:00:00Z" });
        create_scheduled_task(&project, schedule).await;
        run_scheduler_at(&project, "01-01T00:00").await;
        let claim = project.agent.post("/agent/claim", json!({})).await.expect_json();
        assert_eq!(
            (as_str(&claim["task"]["title"]), as_str(&claim["time_zone"])),
            (expected_title, "America/New_York")
        );
    }
}

#[tokio::test]
async fn a_title_at_the_limit_is_shortened_to_fit_its_date() {
    let project = Project::start().await;
    let template = create_hourly_template(&project).await;
    template.post("update", json!({ "title": "한".repeat(300) })).await.expect_json();
    run_scheduler_at(&project, "01-01T00:00").await;
    let expected_title = format!("{}… (2090-01-01 00:00 UTC)", "한".repeat(276));
    assert_eq!(list_occurrences(&template).await[0]["task"]["title"], expected_title);
}

#[tokio::test]
async fn a_monthly_schedule_can_run_on_the_last_day() {
    let app = TestApp::start().await;
    let schedule = json!({ "schedule_kind": "cron", "cron": "0 9 L * *", "time_zone": "UTC", "next_run_at": "2090-01-01T00:00:00Z" });
    let preview = app.backend.post("/schedules/preview", schedule).await.expect_json();
    let dates: Vec<_> = as_array(&preview["runs"]).iter().map(|run| &as_str(run)[5..10]).collect();
    assert_eq!(dates, ["01-31", "02-28", "03-31", "04-30", "05-31"]);
}

#[tokio::test]
async fn an_occurrence_lists_its_result_and_hides_its_cost_from_an_embed_token() {
    let project = Project::start().await;
    let template = create_hourly_template(&project).await;
    run_scheduler_at(&project, "01-01T00:00").await;
    let run = project.wrap_task(&list_occurrences(&template).await[0]["task"]).claim().await;
    run.agent.post(&run.build_path("usage"), json!({ "model": "m", "cost_micros": 420_000 })).await.expect_json();
    run.complete_task().await;
    let occurrence = &list_occurrences(&template).await[0];
    assert_eq!((as_str(&occurrence["task"]["headline"]), as_str(&occurrence["cost"])), (SUMMARY, "$0.42"));

    let request = json!({ "actor_id": project.owner_id, "project_id": project.id });
    let token = project.app.backend.post("/embed/tokens", request).await.expect_json();
    let client = project.app.anonymous_client().with_key(as_str(&token["token"]));
    assert_eq!(client.get(&template.build_path("occurrences")).await.expect_json()["data"][0]["cost"], Value::Null);
}
