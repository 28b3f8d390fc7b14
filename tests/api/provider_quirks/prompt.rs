//! Tests of what a model is given: the date, files, and as much history as its context holds.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{COMPATIBLE, start_chat};
use crate::{documents::load_document, support::*};

async fn create_task_with_files(project: &Project, files: &[(&str, &[u8])]) -> (Task, Vec<String>) {
    let fields = [("title", "Reconcile December"), ("description", "Mind the euros.")];
    let task =
        project.app.backend.post_form(&format!("{}/board/items", project.path), &fields, files).await.expect_json();
    let paths = as_array(&task["metadata"]["attachments"]).iter().map(|file| as_str(&file["path"]).into()).collect();
    (project.wrap_task(&task), paths)
}

/// Completes `task`, and returns the files that its deliverable lists as unread.
async fn complete_and_list_unread_files(task: &Task, request: ModelRequest) -> String {
    request.respond_with_message("", &build_completion_calls());
    task.wait_for_status("completed").await["deliverables"][0]["unread_files"].to_string()
}

#[tokio::test]
async fn the_date_follows_the_brief_and_leaves_the_prefix_unchanged() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let format_today = || jiff::Timestamp::now().strftime("Today is %A, %Y-%m-%d").to_string();
    let date_before = format_today();
    project.create_task().await;
    let request = model.next_request().await;
    let messages = as_array(&request.http_request.body["messages"]).to_vec();
    let (_, after_brief) = as_str(&messages[1]["content"]).split_once("Reconcile December").unwrap();
    assert!([date_before, format_today()].iter().any(|date| after_brief.contains(date)), "{after_brief}");
    request.assert_contains("(time zone UTC)");
    request.respond_with_call("list_directory", json!({}));
    assert_eq!(as_array(&model.next_request().await.http_request.body["messages"])[..2], messages);
}

#[tokio::test]
async fn a_chat_has_the_date() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    start_chat(&project, "What is overdue?").await;
    model.next_request().await.assert_contains(r"What is overdue?\n\n[Today is ");
}

#[tokio::test]
async fn a_model_pages_through_every_row_of_a_large_file() {
    let expected: String = (0..12_000).map(|row| format!("{row},\"Müller\",{}.50\n", row * 7)).collect();
    for context_tokens in [0, 32_000] {
        let (project, model) = Project::start_with_model(COMPATIBLE).await;
        project.configure_agent(json!({ "context_tokens": context_tokens })).await.expect_json();
        let (_task, paths) = create_task_with_files(&project, &[("ledger.csv", expected.as_bytes())]).await;
        let mut request = model.next_request().await;
        let mut received = String::new();
        let mut offset = json!(0);
        while !offset.is_null() {
            request.respond_with_call("read_file", json!({ "path": paths[0], "offset": offset, "limit": 1_000_000 }));
            request = model.next_request().await;
            let mut page: Value = serde_json::from_str(&request.results.last().unwrap().1).unwrap();
            received += as_str(&page["content"]);
            offset = page["next_offset"].take();
        }
        assert!(received == expected, "received {} of {} bytes", received.len(), expected.len());
    }
}

#[tokio::test]
async fn a_page_that_no_longer_fits_is_left_out_whole() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let (_task, paths) = create_task_with_files(&project, &[("notes.txt", "word ".repeat(6000).as_bytes())]).await;
    model.next_request().await.respond_with_call("read_file", json!({ "path": paths[0] }));
    model.next_request().await.respond_with_error(400, "context_length_exceeded", "Too long");
    model.next_request().await.assert_result(0, "read_file", "[This page does not fit, and is left out.");
}

#[tokio::test]
async fn a_small_context_is_never_exceeded_and_keeps_the_brief() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    project.configure_agent(json!({ "context_tokens": 4096 })).await.expect_json();
    create_task_with_files(&project, &[("notes.txt", "word ".repeat(6000).as_bytes())]).await;
    for step in 0..12 {
        let request = model.next_request().await;
        assert!(request.assert_contains("Mind the euros.").prompt().len() < 4096 * 3, "{}", request.prompt().len());
        request
            .respond_with_call("write_file", json!({ "path": format!("{step}.md"), "content": "word ".repeat(900) }));
    }
    model.next_request().await.assert_contains("Earlier steps are left out");
}

#[tokio::test]
async fn a_chat_keeps_its_latest_message_when_older_steps_are_omitted() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    project.configure_agent(json!({ "context_tokens": 4096 })).await.expect_json();
    start_chat(&project, "What is overdue?").await;
    for _ in 0..12 {
        model.next_request().await.respond_with_message(&"word ".repeat(300), &[("list_project_tasks", json!({}))]);
    }
    model.next_request().await.assert_contains("Earlier steps are left out").assert_contains("What is overdue?");
}

#[tokio::test]
async fn a_small_model_gets_only_the_essential_tools() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    project.configure_agent(json!({ "context_tokens": 8000 })).await.expect_json();
    project.create_task().await;
    let request = model.next_request().await;
    let mut names: Vec<_> = request.list_tools().iter().map(|tool| as_str(&tool["name"])).collect();
    names.sort_unstable();
    assert_eq!(
        names.join(" "),
        "abort_task ask_user list_directory query_tables read_file update_project_task write_file"
    );
    assert!(request.prompt().len() < 4500, "{}", request.prompt());
}

#[tokio::test]
async fn a_context_size_below_the_minimum_is_rejected() {
    Project::start().await.configure_agent(json!({ "context_tokens": 8 })).await.assert_invalid("context_tokens");
}

#[tokio::test]
async fn attachments_reach_the_model_as_text_or_as_media() {
    let [image, scan, workbook] = ["screenshot.png", "scan.pdf", "ledger.xlsx"].map(load_document);
    let files: [(&str, &[u8]); 4] =
        [("a.png", &image), ("b.pdf", &scan), ("c.xlsx", &workbook), ("d.csv", b"Ren\xe9e M\xfcller;K\xf6ln\n")];
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        let (task, paths) = create_task_with_files(&project, &files).await;
        let request = model.next_request().await;
        request
            .assert_contains(&BASE64_STANDARD.encode(&image))
            .assert_contains(&BASE64_STANDARD.encode(&scan))
            .assert_contains(&format!("The text of {}", paths[2]))
            .assert_contains("Renée Müller;Köln");
        assert!(!complete_and_list_unread_files(&task, request).await.contains("/task"));
    }
}

#[tokio::test]
async fn read_file_shows_an_image_to_the_model() {
    let image = load_document("screenshot.png");
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        // This context holds one image, so the second attachment is not sent at first.
        project.configure_agent(json!({ "context_tokens": 8000 })).await.expect_json();
        let (_task, paths) = create_task_with_files(&project, &[("a.gif", b"GIF89a"), ("b.png", &image)]).await;
        let request = model.next_request().await;
        assert!(!request.assert_contains("Call read_file to view it").prompt().contains("image/png"));
        request.respond_with_call("read_file", json!({ "path": paths[1] }));
        model
            .next_request()
            .await
            .assert_result(0, "read_file", "follows")
            .assert_contains(&BASE64_STANDARD.encode(&image));
    }
}

#[tokio::test]
async fn a_file_that_the_provider_rejects_is_reported_as_unread() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let [image, scan] = ["screenshot.png", "scan.pdf"].map(load_document);
    let (task, _) = create_task_with_files(&project, &[("chart.png", &image), ("scan.pdf", &scan)]).await;
    model.next_request().await.respond_with_error(400, "invalid_request_error", "unsupported content[].type");
    let request = model.next_request().await;
    assert!(!request.assert_contains("image/png").prompt().contains("application/pdf"));
    request.respond_with_error(500, "server_error", "image input is not supported");
    let request = model.next_request().await;
    assert!(!request.assert_contains("You cannot view this file").prompt().contains("image/png"));
    let unread_files = complete_and_list_unread_files(&task, request).await;
    assert!(unread_files.contains("chart.png") && unread_files.contains("scan.pdf"), "{unread_files}");
}

#[tokio::test]
async fn an_encrypted_attachment_is_reported_as_unread() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let (task, _) = create_task_with_files(&project, &[("locked.pdf", &load_document("encrypted.pdf"))]).await;
    let request = model.next_request().await;
    request.assert_contains("locked.pdf cannot be read.");
    assert!(complete_and_list_unread_files(&task, request).await.contains("locked.pdf"));
}

#[tokio::test]
async fn a_scheduled_run_gets_its_time_zone_and_the_last_runs_result() {
    let (project, model) = Project::start_with_model(COMPATIBLE).await;
    let schedule = json!({
        "title": "Report",
        "schedule_kind": "cron",
        "cron": "0 9 * * 1",
        "time_zone": "Europe/Berlin",
        "next_run_at": "2090-01-01T00:00:00Z",
    });
    let template = project.wrap_task(&project.post("board/items", schedule).await.expect_json());
    template.post("run-now", json!({})).await.expect_json();
    model.next_request().await.respond_with_message("", &build_completion_calls());
    project.wrap_task(&template.list("occurrences").await[0]["task"]).wait_for_status("completed").await;

    template.post("run-now", json!({})).await.expect_json();
    model
        .next_request()
        .await
        .assert_contains("(time zone Europe/Berlin)")
        .assert_contains(SUMMARY)
        .assert_contains("/task/inputs/TASK-2/result.md");
}
