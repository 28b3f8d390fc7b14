//! Tests of inputs: the results of earlier tasks, which a task reads under `/task/inputs/`.

use crate::support::*;

const REPORT_PATH: &str = "/task/inputs/TASK-2/artifacts/report.md";

/// Creates the template `TASK-1`, which runs only on request.
async fn create_template(project: &Project) -> Task {
    let template = json!({ "title": "Report", "schedule_kind": "cron", "cron": "0 9 * * 1", "time_zone": "UTC", "next_run_at": "2090-01-01T00:00:00Z" });
    project.wrap_task(&project.post("board/items", template).await.expect_json())
}

/// Creates an occurrence of `template`, and claims it.
async fn start_occurrence(project: &Project, template: &Task) -> (Task, Run) {
    template.post("run-now", json!({})).await.expect_json();
    let task = project.wrap_task(&template.list("occurrences").await[0]["task"]);
    let run = task.claim().await;
    (task, run)
}

/// Completes the task of `run` with `content` as `artifacts/report.md`.
async fn deliver_report(run: &Run, content: &str) {
    run.write_file("artifacts/report.md", content).await.expect_json();
    let handoff = json!({
        "status": "completed", "result_summary": SUMMARY, "artifacts": [{ "path": "artifacts/report.md" }],
        "findings": content, "cautions": "One rate is old.", "next": "Chase Acme."
    });
    run.call_tool("update_project_task", handoff).await.expect_json();
}

/// A completed occurrence, `TASK-2`, and a claimed one, `TASK-3`.
struct Fixture {
    project: Project,
    template: Task,
    input: Task,
    task: Task,
    run: Run,
}

async fn start_with_input() -> Fixture {
    let project = Project::start().await;
    let template = create_template(&project).await;
    let (input, first_run) = start_occurrence(&project, &template).await;
    assert_eq!(first_run.claim["inputs"], json!([]));
    first_run.write_file("scratch.txt", "not delivered").await.expect_json();
    deliver_report(&first_run, "week 1").await;
    let (task, run) = start_occurrence(&project, &template).await;
    Fixture { project, template, input, task, run }
}

async fn read_file(run: &Run, path: &str) -> TestResponse {
    run.call_tool("read_file", json!({ "path": path })).await
}

async fn list_paths(client: &Client, task: &Task, query: &str) -> Value {
    pluck(&client.get(&task.build_path(&format!("filesystem?{query}"))).await.expect_json()["files"], "path")
}

async fn create_embed_client(project: &Project, task_id: Option<&str>) -> Client {
    let request = json!({ "actor_id": project.owner_id, "project_id": project.id, "task_id": task_id });
    let token = project.app.backend.post("/embed/tokens", request).await.expect_json();
    project.app.anonymous_client().with_key(as_str(&token["token"]))
}

#[tokio::test]
async fn a_claim_has_the_result_of_the_last_completed_occurrence() {
    let Fixture { project: _project, input, run, .. } = start_with_input().await;
    let delivered = input.get().await;
    let mut artifact = delivered["deliverables"][0]["artifacts"][0].clone();
    artifact["path"] = REPORT_PATH.into();
    let expected = json!([{
        "task_key": "TASK-2", "title": delivered["title"], "result_summary": SUMMARY, "findings": "week 1",
        "cautions": "One rate is old.", "next": "Chase Acme.", "artifacts": [artifact]
    }]);
    assert_eq!(run.claim["inputs"], expected);
}

#[tokio::test]
async fn an_occurrence_that_did_not_complete_is_not_an_input() {
    let Fixture { project, template, task, .. } = start_with_input().await;
    task.post("cancel", json!({})).await.expect_json();
    let (_, third_run) = start_occurrence(&project, &template).await;
    assert_eq!(pluck(&third_run.claim["inputs"], "task_key"), json!(["TASK-2"]));
    deliver_report(&third_run, "week 3").await;
    let (_, fourth_run) = start_occurrence(&project, &template).await;
    assert_eq!(pluck(&fourth_run.claim["inputs"], "task_key"), json!(["TASK-4"]));
}

#[tokio::test]
async fn delivered_files_are_readable_on_every_route() {
    let Fixture { project: _project, task, run, .. } = start_with_input().await;
    assert_eq!(read_file(&run, REPORT_PATH).await.expect_json()["content"], "week 1");
    assert_eq!(run.agent.get(&run.build_path(&format!("files?path={REPORT_PATH}"))).await.text(), "week 1");
    assert_eq!(task.download(REPORT_PATH).await.text(), "week 1");
    let sha256 = as_str(&run.claim["inputs"][0]["artifacts"][0]["sha256"]);
    assert_eq!(task.download(&format!("{REPORT_PATH}&sha256={sha256}")).await.text(), "week 1");
    task.download(&format!("{REPORT_PATH}&sha256=00")).await.assert_error(404, "not_found", "version");
    read_file(&run, "inputs/TASK-2/scratch.txt").await.assert_error(404, "not_found", "scratch.txt");
    read_file(&run, "inputs/TASK-2").await.assert_invalid("is a folder");
}

#[tokio::test]
async fn each_directory_lists_its_input_entries() {
    let Fixture { project: _project, run, .. } = start_with_input().await;
    for (path, expected) in [
        ("/task", json!(["/task/TASK.md", "/task/JOURNAL.md", "/task/inputs"])),
        ("inputs", json!(["/task/inputs/TASK-2"])),
        ("inputs/TASK-2/artifacts", json!([REPORT_PATH])),
    ] {
        let listing = run.call_tool("list_directory", json!({ "path": path })).await.expect_json();
        assert_eq!((pluck(&listing["files"], "path"), &listing["exists"]), (expected, &json!(true)));
    }
}

#[tokio::test]
async fn pages_of_a_listing_have_each_file_once() {
    let Fixture { project: _project, task, run, .. } = start_with_input().await;
    for path in ["a.txt", "z.txt"] {
        run.write_file(path, "text").await.expect_json();
    }
    let expected = ["/task/TASK.md", "/task/JOURNAL.md", "/task/a.txt", "/task/z.txt", REPORT_PATH];
    for offset in 0..=expected.len() {
        let url = task.build_path(&format!("filesystem?recursive=true&limit=2&offset={offset}"));
        let page = task.backend.get(&url).await.expect_json();
        assert_eq!(pluck(&page["files"], "path"), json!(expected[offset..expected.len().min(offset + 2)]));
        assert_eq!(page["has_more"], offset + 2 < expected.len());
    }
}

#[tokio::test]
async fn an_input_directory_is_read_only() {
    let Fixture { project: _project, run, .. } = start_with_input().await;
    let url = run.build_path(&format!("files?path={REPORT_PATH}"));
    for response in [
        run.agent.put(&url, "changed").await,
        run.agent.delete(&url).await,
        run.write_file(REPORT_PATH, "changed").await,
        run.write_file("inputs/TASK-2/new.md", "new").await,
        run.call_tool("append_file", json!({ "path": REPORT_PATH, "content": "more" })).await,
        run.call_tool("edit_file", json!({ "path": REPORT_PATH, "old_string": "1", "new_string": "2" })).await,
    ] {
        response.assert_error(403, "forbidden", "is read-only");
    }
    run.write_file("inputs", "a file").await.assert_invalid("is a folder");
}

#[tokio::test]
async fn a_task_keeps_its_own_files_beside_an_input() {
    let Fixture { project: _project, task, run, .. } = start_with_input().await;
    run.write_file("inputs/TASK-20/own.csv", "own").await.expect_json();
    assert_eq!(read_file(&run, "inputs/TASK-20/own.csv").await.expect_json()["content"], "own");
    assert_eq!(
        list_paths(&task.backend, &task, "path=/task").await,
        json!(["/task/TASK.md", "/task/JOURNAL.md", "/task/inputs"])
    );
    assert_eq!(
        list_paths(&task.backend, &task, "path=inputs").await,
        json!(["/task/inputs/TASK-20", "/task/inputs/TASK-2"])
    );
}

#[tokio::test]
async fn a_task_without_inputs_may_write_anywhere_under_inputs() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.write_file(REPORT_PATH, "own").await.expect_json();
    assert_eq!(task.download(REPORT_PATH).await.text(), "own");
}

#[tokio::test]
async fn a_reopened_input_stays_as_delivered_until_the_claim_after_its_next_delivery() {
    let Fixture { project: _project, input, task, run, .. } = start_with_input().await;
    input.post("update", json!({ "status": "pending" })).await.expect_json();
    deliver_report(&input.claim().await, "week 1, corrected").await;
    assert_eq!(read_file(&run, REPORT_PATH).await.expect_json()["content"], "week 1");

    task.post_comment("Last week's report was corrected.").await;
    let next_run = task.claim().await;
    assert_eq!(next_run.claim["inputs"][0]["findings"], "week 1, corrected");
    assert_eq!(read_file(&next_run, REPORT_PATH).await.expect_json()["content"], "week 1, corrected");
}

#[tokio::test]
async fn a_deleted_input_disappears() {
    let Fixture { project: _project, input, task, run, .. } = start_with_input().await;
    let version = task.get().await["state_version"].clone();
    input.backend.delete(&input.path).await.expect_json();
    assert_ne!(task.get().await["state_version"], version);
    assert!(!task.backend.get(&task.poll_url()).await.expect_json().to_string().contains(REPORT_PATH));
    read_file(&run, REPORT_PATH).await.assert_error(404, "not_found", "report.md");
    task.post_comment("Go on without it.").await;
    assert_eq!(task.claim().await.claim["inputs"], json!([]));
}

#[tokio::test]
async fn deleting_an_input_erases_it_from_cached_claims() {
    let Fixture { project, input, task, .. } = start_with_input().await;
    task.post_comment("Start again.").await;
    let claim = project.agent.with_idempotency_key("claim").post("/agent/claim", json!({})).await.expect_json();
    assert_eq!(claim["inputs"][0]["next"], "Chase Acme.");
    input.backend.delete(&input.path).await.expect_json();
    assert!(!project.app.dump_database_text().await.contains("Chase Acme."));
}

#[tokio::test]
async fn an_input_file_that_is_handed_off_outlives_its_task() {
    let Fixture { project: _project, input, task, run, .. } = start_with_input().await;
    let handoff = json!({ "status": "completed", "result_summary": SUMMARY, "artifacts": [{ "path": REPORT_PATH }] });
    run.call_tool("update_project_task", handoff).await.expect_json();
    input.backend.delete(&input.path).await.expect_json();
    let sha256 = as_str(&run.claim["inputs"][0]["artifacts"][0]["sha256"]);
    assert_eq!(task.download(&format!("{REPORT_PATH}&sha256={sha256}")).await.text(), "week 1");
}

#[tokio::test]
async fn an_embed_token_reads_inputs_only_if_its_scope_is_the_project() {
    let Fixture { project, task, run, .. } = start_with_input().await;
    let sha256 = as_str(&run.claim["inputs"][0]["artifacts"][0]["sha256"]);
    for (task_id, is_readable) in [(None, true), (Some(task.id.as_str()), false)] {
        let client = create_embed_client(&project, task_id).await;
        for route in ["download?".into(), "view?".into(), "file?".into(), format!("download?sha256={sha256}&")] {
            let response = client.get(&task.build_path(&format!("filesystem/{route}path={REPORT_PATH}"))).await;
            assert_eq!(response.status, if is_readable { 200 } else { 404 }, "{route}");
        }
        let listing = list_paths(&client, &task, "recursive=true").await;
        assert_eq!(listing.to_string().contains(REPORT_PATH), is_readable);
        let snapshot = client.get(&task.poll_url()).await.expect_json();
        assert_eq!(snapshot.to_string().contains(REPORT_PATH), is_readable);
    }
}
