//! Tests of file previews, ZIP downloads and links to workspace files.

use std::io::{Cursor, Read};

use crate::support::*;

/// Writes `bytes` to the workspace file `name`, and returns its preview.
async fn upload_for_preview(task: &Task, run: &Run, name: &str, bytes: impl Into<Vec<u8>>) -> Value {
    run.agent.put(&run.build_path(&format!("files?path={name}")), bytes.into()).await.expect_json();
    task.backend.get(&task.build_path(&format!("filesystem/preview?path={name}"))).await.expect_json()
}

#[tokio::test]
async fn a_table_is_parsed_the_same_in_every_supported_format() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let expected_rows = json!([["item", "note", "sum"], ["café", "a, b; \"c\"", "1,5"], ["차", "two\nlines", ""]]);
    let commas = "item,note,sum\ncafé,\"a, b; \"\"c\"\"\",\"1,5\"\n차,\"two\nlines\",\n";
    let semicolons = "item;note;sum\ncafé;\"a, b; \"\"c\"\"\";1,5\n차;\"two\nlines\";\n";
    let encodings: [Vec<u8>; 9] = [
        format!("```csv\n{commas}```\n").into(),
        commas.into(),
        format!("\u{feff}{}", commas.replace('\n', "\r\n")).into(),
        commas.replace('\n', "\r").into(),
        format!("\u{feff}{commas}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        semicolons.into(),
        format!("sep=;\n{semicolons}").into(),
        "item\tnote\tsum\t\n\t\t\t\ncafé \t\"a, b; \"\"c\"\"\"\t1,5\t\n\n차\t\"two\nlines\"\n".into(),
        "item, note, sum\ncafé, \"a, b; \"\"c\"\"\", \"1,5\"\n차, \"two\nlines\", \n".into(),
    ];
    for (index, bytes) in encodings.into_iter().enumerate() {
        let preview = upload_for_preview(&task, &run, "table.CSV", bytes).await;
        assert_eq!(
            preview,
            json!({ "content": { "table": { "caption": [], "rows": expected_rows } }, "is_partial": false }),
            "encoding {index}"
        );
    }
    let titled = upload_for_preview(&task, &run, "table.csv", format!("December, in full;;\n;;\n{semicolons}")).await;
    assert_eq!(titled["content"]["table"], json!({ "caption": ["December, in full"], "rows": expected_rows }));
    let one_column = upload_for_preview(&task, &run, "table.csv", "name\nSeoul; Busan\nParis\n").await;
    assert_eq!(
        one_column["content"]["table"],
        json!({ "caption": [], "rows": [["name"], ["Seoul; Busan"], ["Paris"]] })
    );
}

#[tokio::test]
async fn a_large_file_is_previewed_in_part() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let table = upload_for_preview(&task, &run, "big.csv", "a,b\n".repeat(500_000)).await;
    assert_eq!((as_array(&table["content"]["table"]["rows"]).len(), &table["is_partial"]), (201, &json!(true)));
    let log = upload_for_preview(&task, &run, "big.log", "한".repeat(500_000)).await;
    assert_eq!((as_str(&log["content"]["text"]).len(), &log["is_partial"]), (256 * 1024 - 1, &json!(true)));
}

#[tokio::test]
async fn text_in_an_unsupported_encoding_has_no_preview() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    assert!(
        as_str(&upload_for_preview(&task, &run, "old.txt", b"\x00\x01").await["content"]["unavailable"])
            .contains("neither text nor a document")
    );
}

#[tokio::test]
async fn a_json_preview_never_alters_the_content() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    for exact in [r#"{"id":12345678901234567890123}"#, r#"{"a":1,"a":2}"#, "[1.10]", "{broken"] {
        assert_eq!(upload_for_preview(&task, &run, "data.json", exact).await["content"]["text"], exact);
    }
}

/// Returns the name and text of each entry of the ZIP archive in `response`.
fn unzip(response: &TestResponse) -> Vec<(String, String)> {
    let mut zip = zip::ZipArchive::new(Cursor::new(&response.bytes)).unwrap();
    let names: Vec<_> = zip.file_names().map(|name| name.unwrap().into_owned()).collect();
    let read_entry = |name: String| {
        let mut content = String::new();
        zip.by_name(&name).unwrap().read_to_string(&mut content).unwrap();
        (name, content)
    };
    names.into_iter().map(read_entry).collect()
}

#[tokio::test]
async fn a_deliverable_is_served_with_its_delivered_file_versions() {
    let project = Project::start().await;
    let task = project.create_task().await;
    for chart in ["first", "second"] {
        let run = task.claim().await;
        run.write_file("보고서/report.md", "![Chart](../chart.svg)").await.expect_json();
        run.write_file("chart.svg", chart).await.expect_json();
        let artifacts = json!([{ "path": "보고서/report.md" }, { "path": "chart.svg" }]);
        run.call_tool(
            "update_project_task",
            json!({ "status": "completed", "result_summary": SUMMARY, "artifacts": artifacts }),
        )
        .await
        .expect_json();
        task.post("update", json!({ "status": "pending" })).await.expect_json();
    }
    let first = task.get().await["deliverables"][0].take();
    let assignment = as_str(&first["assignment_id"]);
    let [report, chart] = [0, 1].map(|index| as_str(&first["artifacts"][index]["sha256"]));

    let delivered =
        unzip(&task.backend.get(&task.build_path(&format!("filesystem/zip?assignment_id={assignment}"))).await);
    assert_eq!(
        delivered,
        [("task/보고서/report.md".into(), "![Chart](../chart.svg)".into()), ("task/chart.svg".into(), "first".into())]
    );
    let workspace = unzip(&task.backend.get(&task.build_path("filesystem/zip")).await);
    assert!(workspace.len() == 4 && workspace.contains(&("task/chart.svg".into(), "second".into())), "{workspace:?}");

    let url = task
        .build_path(&format!("filesystem/preview?path=보고서/report.md&sha256={report}&assignment_id={assignment}"));
    assert!(as_str(&task.backend.get(&url).await.expect_json()["content"]["markdown"]).contains(chart));
}

#[tokio::test]
async fn markdown_links_resolve_to_workspace_files_or_headings() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.write_file("result.md", "[Down](#Größe-in-eur)\n\n## Größe in `EUR`!").await.expect_json();
    let mut handoff = build_completion();
    handoff["result_summary"] = format!("{SUMMARY} [Report](/task/result.md)").into();
    run.call_tool("update_project_task", handoff).await.expect_json();
    let comment = task.post_comment("[Report](result.md) [Board](/projects/1)").await;
    assert!(as_str(&comment["body_html"]).contains("href=\"/projects/1\""));

    for html in [&comment["body_html"], &task.get().await["deliverables"][0]["result_summary_html"]] {
        let link = as_str(html).split('"').nth(1).unwrap().replace("&amp;", "&");
        assert!(task.backend.get(&link).await.text().contains("Größe"), "{html}");
    }
    let preview =
        task.backend.get(&task.build_path("filesystem/preview?path=result.md")).await.text().replace('\\', "");
    assert!(
        preview.contains("href=\"#heading-gr%C3%B6%C3%9Fe-in-eur\"") && preview.contains("id=\"heading-größe-in-eur\""),
        "{preview}"
    );
}

#[tokio::test]
async fn punctuation_in_one_column_is_not_a_delimiter() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    for lines in [&["foo; bar"][..], &["note", "foo; bar", "baz; qux"], &["a; b", "c", "d; e"]] {
        let table = upload_for_preview(&task, &run, "notes.csv", lines.join("\n")).await["content"]["table"].take();
        assert_eq!(table, json!({ "caption": [], "rows": lines.iter().map(|line| [line]).collect::<Vec<_>>() }));
    }
    let typed = upload_for_preview(&task, &run, "typed.csv", "item; sum\ntea; 2").await;
    assert_eq!(typed["content"]["table"]["rows"], json!([["item", "sum"], ["tea", "2"]]));
}

#[tokio::test]
async fn a_tsv_cell_may_start_with_a_quote() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let preview = upload_for_preview(&task, &run, "a.tsv", "text\tcount\n\"Unclosed\t1\n\"Hi\" she said\t2\n").await;
    assert_eq!(
        preview["content"]["table"]["rows"],
        json!([["text", "count"], ["\"Unclosed", "1"], ["\"Hi\" she said", "2"]])
    );
}

#[tokio::test]
async fn a_deliverable_retains_the_unlisted_images_that_it_embeds() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.write_file("chart.svg", "old").await.expect_json();
    run.write_file("result.md", "![Chart](chart.svg) ![Later](later.svg)").await.expect_json();
    let mut handoff = build_completion();
    handoff["result_summary"] = format!("{SUMMARY} ![Chart](chart.svg)").into();
    run.call_tool("update_project_task", handoff).await.expect_json();
    task.post("update", json!({ "status": "pending" })).await.expect_json();
    let run = task.claim().await;
    for path in ["chart.svg", "later.svg"] {
        run.write_file(path, "new").await.expect_json();
    }
    project.app.run_on_board(async |board| board.clean_up().await.unwrap()).await;

    let deliverable = task.get().await["deliverables"][0].take();
    let query = format!(
        "filesystem/preview?path=result.md&sha256={}&assignment_id={}",
        as_str(&deliverable["artifacts"][0]["sha256"]),
        as_str(&deliverable["assignment_id"])
    );
    let delivered = task.backend.get(&task.build_path(&query)).await.expect_json()["content"]["markdown"].take();
    let current =
        task.backend.get(&task.build_path("filesystem/preview?path=result.md")).await.expect_json()["content"]["markdown"].take();
    for (html, expected) in
        [(&deliverable["result_summary_html"], &["old"][..]), (&delivered, &["old"]), (&current, &["new", "new"])]
    {
        let mut images = Vec::new();
        for tag in as_str(html).split("<img src=\"").skip(1) {
            images.push(task.backend.get(&tag.split('"').next().unwrap().replace("&amp;", "&")).await.text());
        }
        assert_eq!(images, expected);
    }
}
