//! Tests of workspace uploads, downloads and file tools.

use crate::support::*;

#[tokio::test]
async fn an_upload_with_a_unicode_name_round_trips() {
    let project = Project::start().await;
    let bytes: Vec<u8> = (0..6_000_000u32).map(|n| (n % 251) as u8).collect();
    let files: [(&str, &[u8]); 2] = [("../보고서 1.bin", &bytes), ("empty.txt", b"")];
    let created = project
        .app
        .backend
        .post_form(&format!("{}/board/items", project.path), &[("title", "Files"), ("priority", "2")], &files)
        .await
        .expect_json();
    let task = project.wrap_task(&created);
    let attachments = &created["metadata"]["attachments"];
    let path = as_str(&attachments[0]["path"]);
    assert!(path.starts_with("/task/uploads/") && path.ends_with("_보고서_1.bin"), "{path}");
    assert_eq!((pluck(attachments, "size_bytes"), &created["priority"]), (json!([6_000_000, 0]), &json!(2)));

    let download = task.download(path).await;
    assert!(download.bytes == bytes);
    assert!(download.header("content-disposition").ends_with("filename*=UTF-8''%EB%B3%B4%EA%B3%A0%EC%84%9C_1.bin"));
    assert_eq!(task.download(as_str(&attachments[1]["path"])).await.header("content-length"), "0");
    let run = task.claim().await;
    assert!(run.agent.get(&run.build_path(&format!("files?path={path}"))).await.bytes == bytes);
    assert!(task.download("TASK.md").await.text().contains(path));
}

#[tokio::test]
async fn downloads_support_ranges() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.agent.put(&run.build_path("files?path=digits.txt"), "0123456789").await.expect_json();
    let url = task.build_path("filesystem/download?path=digits.txt");
    for (range, status, body) in
        [("bytes=2-4", 206, "234"), ("bytes=-2", 206, "89"), ("bytes=8-99", 206, "89"), ("lines=1", 200, "0123456789")]
    {
        let response = task.backend.with_header("range", range).get(&url).await;
        assert_eq!((response.status, response.text().as_str()), (status, body), "{range}");
    }
    let ranged = task.backend.with_header("range", "bytes=2-4");
    assert_eq!(ranged.get(&url).await.header("content-range"), "bytes 2-4/10");
    assert_eq!(ranged.with_header("if-range", "\"another version\"").get(&url).await.status, 200);
    task.backend.with_header("range", "bytes=10-").get(&url).await.assert_error(
        416,
        "range_not_satisfiable",
        "10 bytes",
    );
}

#[tokio::test]
async fn active_content_is_downloaded_in_a_sandbox() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    for path in ["page.html", "chart.svg"] {
        run.write_file(path, "<script>alert(1)</script>").await.expect_json();
        let response = task.download(path).await;
        assert!(
            response.header("content-disposition").starts_with("attachment")
                && response.header("content-security-policy").starts_with("sandbox;")
        );
        assert_eq!(response.header("x-content-type-options"), "nosniff");
    }
}

#[tokio::test]
async fn a_write_to_an_invalid_or_managed_path_is_rejected() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.write_file("folder/file.md", "text").await.expect_json();
    let before = task.snapshot_state().await;
    for (path, expected_message) in [
        ("a/../../etc/passwd", "`..`"),
        ("a\nb", "control characters"),
        ("", "is a folder"),
        ("folder", "is a folder"),
        ("uploads", "is a folder"),
        ("folder/file.md/under", "which is a file"),
        ("TASK.md/under", "which is a file"),
        (&"p".repeat(1025), "limit of 1024 bytes"),
    ] {
        run.write_file(path, "x").await.assert_invalid(expected_message);
    }
    run.write_file("/task/TASK.md", "x").await.assert_error(403, "forbidden", "kept by the board");
    run.write_file("JOURNAL.md", "x").await.assert_error(403, "forbidden", "append_file");
    run.call_tool("append_file", json!({ "path": "TASK.md", "content": "x" })).await.assert_error(
        403,
        "forbidden",
        "kept by the board",
    );
    run.agent.put(&run.build_path("files?path=JOURNAL.md"), "x").await.assert_error(403, "forbidden", "append_file");
    assert_eq!(task.snapshot_state().await, before);
}

#[tokio::test]
async fn text_is_decoded_from_every_supported_encoding() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let read = async |bytes: Vec<u8>| {
        run.agent.put(&run.build_path("files?path=saved.txt"), bytes).await.expect_json();
        task.backend.get(&task.build_path("filesystem/file?path=saved.txt")).await.expect_json()
    };
    let utf16 = "\u{feff}café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["café".into(), "\u{feff}café".into(), utf16] {
        assert_eq!(read(saved).await["content"], "café");
    }
    let truncated = read("한".repeat(400_000).into()).await;
    assert_eq!((&truncated["truncated"], as_str(&truncated["content"]).len()), (&json!(true), 1024 * 1024 - 1));
    assert_eq!(read(b"caf\xe9 au lait".into()).await["content"], "café au lait");
    assert_eq!(read(b"\x01caf\xe9".into()).await["content_base64"], "AWNhZuk=");
    run.call_tool("read_file", json!({ "path": "saved.txt" })).await.assert_invalid("neither text nor a document");
}

#[tokio::test]
async fn edit_file_replaces_a_unique_match_in_the_files_line_endings() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    for line in ["one\r\n", "two\r\n", "two\r\n"] {
        run.call_tool("append_file", json!({ "path": "notes/a/b.txt", "content": line })).await.expect_json();
    }
    let edit = |old: &str| {
        run.call_tool("edit_file", json!({ "path": "notes/a/b.txt", "old_string": old, "new_string": "1\n2" }))
    };
    edit("two").await.assert_invalid("it occurs 2 times");
    edit("one\ntwo").await.expect_json();
    assert_eq!(
        run.call_tool("read_file", json!({ "path": "/task/notes/a/b.txt" })).await.expect_json()["content"],
        "1\r\n2\r\ntwo\r\n"
    );
}

#[tokio::test]
async fn list_directory_applies_its_query() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    run.call_tool("append_file", json!({ "path": "notes/a/b.txt", "content": "one" })).await.expect_json();
    for (query, names) in [
        (json!({}), json!(["TASK.md", "JOURNAL.md", "notes"])),
        (json!({ "offset": 1, "recursive": true }), json!(["JOURNAL.md", "b.txt"])),
        (json!({ "path": "notes/" }), json!(["a"])),
    ] {
        assert_eq!(pluck(&run.call_tool("list_directory", query).await.expect_json()["files"], "name"), names);
    }
    assert_eq!(run.call_tool("list_directory", json!({ "path": "nowhere" })).await.expect_json()["exists"], false);
}

#[tokio::test]
async fn deleting_a_file_retains_its_attached_version() {
    let project = Project::start().await;
    let created = project
        .app
        .backend
        .post_form(&format!("{}/board/items", project.path), &[("title", "t")], &[("a.txt", b"a")])
        .await
        .expect_json();
    let task = project.wrap_task(&created);
    let attachment = &created["metadata"]["attachments"][0];
    let run = task.claim().await;
    run.write_file("old/deep/b.txt", "b").await.expect_json();
    for path in [as_str(&attachment["path"]), "old/deep/b.txt", "missing.txt"] {
        run.agent.delete(&run.build_path(&format!("files?path={path}"))).await.expect_json();
    }
    let listing = task.backend.get(&task.build_path("filesystem")).await.expect_json();
    assert_eq!(pluck(&listing["files"], "name"), json!(["TASK.md", "JOURNAL.md"]));
    assert_eq!(
        task.download(&format!("{}&sha256={}", as_str(&attachment["path"]), as_str(&attachment["sha256"])))
            .await
            .text(),
        "a"
    );

    run.write_file("old", "A file where the directory was").await.expect_json();
    project.set_approval_rules(&[("^write_file$", "deny")]).await;
    run.agent.delete(&run.build_path("files?path=old")).await.assert_error(403, "tool_denied", "write_file");
}
