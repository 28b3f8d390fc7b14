//! Tests of the example agent, run in process against a real server.

use std::time::Duration;

use taskwatch::worker::{self, example};

use crate::support::*;

const TEXT: &str = "The café opens. The Café closes,\nand tea is served.\n\nTea, café!";

async fn start_example_agent() -> Project {
    let project = Project::start().await;
    project.create_lane(example::LANE_TAG, "execution").await;
    let key = project.agent.headers["authorization"].to_str().unwrap().trim_start_matches("Bearer ");
    tokio::spawn(example::run_agent(worker::Client::new(&project.agent.origin, key).unwrap(), Duration::ZERO));
    project
}

/// Waits until `task` has a pending question or approval, or has ended, and returns it.
async fn wait_until_idle(task: &Task) -> Value {
    let poll = async {
        loop {
            let current = task.get().await;
            if current["pending_question"].is_object()
                || current["pending_approval"].is_object()
                || current["completed_at"].is_string()
            {
                return current;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("the task should be idle within 60 s")
}

/// Creates a task, submits `answer` to the agent's question, and waits until the task is idle again.
async fn create_answered_task(project: &Project, description: &str, files: &[(&str, &[u8])], answer: &str) -> Task {
    let fields = [("title", "Notes"), ("description", description)];
    let task = project.wrap_task(
        &project.app.backend.post_form(&format!("{}/board/items", project.path), &fields, files).await.expect_json(),
    );
    wait_until_idle(&task).await;
    task.post("answer", json!({ "freeform_text": answer })).await.expect_json();
    wait_until_idle(&task).await;
    task
}

/// Submits `decision` for the `publish_report` call, and returns the task once it is idle.
async fn decide_publication(task: &Task, mut decision: Value) -> Value {
    decision["tool_name"] = json!("publish_report");
    task.decide_approval(json!([decision])).await.expect_json();
    wait_until_idle(task).await
}

#[tokio::test]
async fn the_report_counts_the_same_in_every_supported_encoding() {
    let project = start_example_agent().await;
    let utf16: Vec<u8> = format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let windows = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
    let mac = TEXT.replace('é', "e\u{301}").replace('\n', "\r");
    let files = [
        ("a.txt", TEXT.as_bytes()),
        ("b.txt", windows.as_bytes()),
        ("c.txt", mac.as_bytes()),
        ("d.txt", &utf16),
        ("old.txt", b"caf\xe9"),
    ];
    let task = create_answered_task(&project, "", &files, "Words, sentences and lines; top 2").await;
    let completed = decide_publication(&task, json!({ "mode": "allow_once" })).await;

    let report = task.download("artifacts/report.md").await.text();
    assert_eq!(report.matches(".txt | 12 | 3 | 3 |").count(), 4, "{report}");
    assert!(report.contains("| café | 12 |\n| tea | 8 |\n\n"), "{report}");
    assert_eq!(completed["deliverables"][0]["cautions"], "Skipped old.txt: it is not UTF-8 or UTF-16 text.");
}

#[tokio::test]
async fn the_agent_follows_user_feedback_on_its_report() {
    let project = start_example_agent().await;
    let task = create_answered_task(&project, TEXT, &[], "Top terms, please").await;

    let revised = decide_publication(&task, json!({ "mode": "deny", "reason": "Ignore café" })).await;
    assert!(as_str(&revised["pending_approval"]["description"]).contains("“tea”"), "{revised}");
    let blocked = decide_publication(&task, json!({ "mode": "deny", "reason": "Not today" })).await;
    assert_eq!(
        [&blocked["status"], &blocked["status_reason"]],
        ["blocked", "Publishing was denied: “Not today”. Nothing was published."]
    );
    task.download("artifacts/report.md").await.assert_error(404, "not_found", "report.md");

    task.post_comment("Add lines").await;
    wait_until_idle(&task).await;
    let completed = decide_publication(
        &task,
        json!({ "mode": "allow_always", "arguments": { "title": "Tea <b>", "folder": "out" } }),
    )
    .await;
    assert_eq!(
        pluck(&completed["deliverables"][0]["artifacts"], "path"),
        json!(["/task/out/report.md", "/task/out/chart.svg"])
    );
    let report = task.download("out/report.md").await.text();
    assert!(report.starts_with("# Tea \\<b\\>") && report.contains("| the description | 3 |"), "{report}");

    assert_eq!(create_answered_task(&project, TEXT, &[], "Words").await.get_status().await, "completed");
}

#[tokio::test]
async fn the_agent_blocks_until_it_has_text_to_measure() {
    let project = start_example_agent().await;
    let task = create_answered_task(&project, "", &[], "Words").await;
    assert_eq!(task.get().await["status_reason"], "There are no words to measure. Attach a text file to a comment.");
    task.backend.post_form(&task.build_path("comments"), &[], &[("late.txt", TEXT.as_bytes())]).await.expect_json();
    assert!(as_str(&wait_until_idle(&task).await["pending_approval"]["description"]).contains("12 words in 1 text"));
}
