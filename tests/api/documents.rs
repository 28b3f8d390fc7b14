//! Tests of document conversion and legacy encodings. LibreOffice made the files in `tests/documents`.

use std::io::Write;

use crate::support::*;

/// Returns the bytes of the fixture `name`.
pub fn load_document(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/documents/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub async fn upload_file(run: &Run, path: &str, bytes: impl Into<Vec<u8>>) {
    run.agent.put(&run.build_path(&format!("files?path={path}")), bytes.into()).await.expect_json();
}

async fn read_uploaded(run: &Run, path: &str, bytes: impl Into<Vec<u8>>) -> TestResponse {
    upload_file(run, path, bytes).await;
    run.call_tool("read_file", json!({ "path": path })).await
}

#[tokio::test]
async fn read_file_converts_each_kind_of_document() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    for (name, expected) in [
        ("invoice.pdf", "Renée Müller, Köln"),
        ("brief.docx", "Match each payment"),
        ("brief.odt", "Match each payment"),
        ("ledger.xlsx", "| 00419 | Søren Ågård |"),
        ("ledger.xls", "| 00419 | Søren Ågård |"),
        ("ledger.ods", "| 00419 | Søren Ågård |"),
        ("slides.pptx", "Collections rose"),
    ] {
        let result = read_uploaded(&run, name, load_document(name)).await.expect_json();
        assert!(as_str(&result["content"]).contains(expected), "{name}: {result}");
    }
}

#[tokio::test]
async fn read_file_decodes_legacy_encodings() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    for (encoding, text) in [
        (encoding_rs::WINDOWS_1252, "Name;Stadt\nRenée Müller;Köln\n"),
        (encoding_rs::WINDOWS_1251, "Имя;Город\nИван Петров;Москва\n"),
        (encoding_rs::SHIFT_JIS, "名前,都市\n山田さん,東京都\n"),
    ] {
        let result = read_uploaded(&run, "names.csv", encoding.encode(text).0).await.expect_json();
        assert_eq!(result["content"], text);
    }
}

#[tokio::test]
async fn paging_through_a_legacy_file_returns_all_of_it() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let text = ["plain\n".repeat(60_000), "Renée Müller;Köln\n".repeat(10), "plain\n".repeat(60_000)].concat();
    upload_file(&run, "long.csv", encoding_rs::WINDOWS_1252.encode(&text).0).await;
    let mut content = String::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let arguments = json!({ "path": "long.csv", "offset": offset, "limit": 100_000 });
        let page = run.call_tool("read_file", arguments).await.expect_json();
        content += as_str(&page["content"]);
        offset = page["next_offset"].clone();
    }
    assert!(content == text, "the pages differ from the file");
}

#[tokio::test]
async fn an_unreadable_file_is_rejected_with_its_cause() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    for (name, bytes, expected) in [
        ("encrypted.pdf", load_document("encrypted.pdf"), "protected by a password"),
        ("scan.pdf", load_document("scan.pdf"), "scanned pages"),
        ("truncated.docx", load_document("brief.docx")[..500].to_vec(), "damaged"),
        ("screenshot.png", load_document("screenshot.png"), "neither text nor a document"),
    ] {
        read_uploaded(&run, name, bytes).await.assert_invalid(expected);
    }
}

#[tokio::test]
async fn a_decompression_bomb_is_rejected() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    let mut source = zip::ZipArchive::new(std::io::Cursor::new(load_document("brief.docx"))).unwrap();
    let mut bomb = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for index in 0..source.len() {
        let entry = source.by_index(index).unwrap();
        if entry.enclosed_name().is_some_and(|name| !name.ends_with("document.xml")) {
            bomb.raw_copy_file(entry).unwrap();
        }
    }
    bomb.start_file("word/document.xml", zip::write::SimpleFileOptions::default()).unwrap();
    bomb.write_all("<a>".repeat(1_000_000).as_bytes()).unwrap();
    read_uploaded(&run, "bomb.docx", bomb.finish().unwrap().into_inner()).await.assert_invalid("too large to convert");
}

#[tokio::test]
async fn a_deliverable_lists_the_damaged_files_that_its_agent_could_not_read() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    for name in ["encrypted.pdf", "screenshot.png", "brief.docx"] {
        read_uploaded(&run, name, load_document(name)).await;
    }
    run.complete_task().await;
    let expected = ["/task/encrypted.pdf: It is protected by a password. Attach a copy without one."];
    assert_eq!(task.get().await["deliverables"][0]["unread_files"], json!(expected));
}

#[tokio::test]
async fn a_document_cannot_be_overwritten_by_a_text_edit() {
    let project = Project::start().await;
    let (_, run) = project.start_task().await;
    upload_file(&run, "brief.docx", load_document("brief.docx")).await;
    let response = run.call_tool("append_file", json!({ "path": "brief.docx", "content": "More" })).await;
    response.assert_invalid("cannot be edited as text");
}

#[tokio::test]
async fn a_workbook_is_previewed_as_tables() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    upload_file(&run, "ledger.xlsx", load_document("ledger.xlsx")).await;
    let preview = task.backend.get(&task.build_path("filesystem/preview?path=ledger.xlsx")).await.expect_json();
    assert!(as_str(&preview["content"]["markdown"]).contains("<td>Jürgen Weiß</td>"), "{preview}");
}

#[tokio::test]
async fn a_pdf_in_a_knowledge_base_is_searchable() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let base = get_id(&backend.post("/ai/knowledge-bases", json!({ "name": "Invoices" })).await.expect_json());
    let form = reqwest::multipart::Form::new()
        .part("file", reqwest::multipart::Part::bytes(load_document("invoice.pdf")).file_name("invoice.pdf"));
    let path = format!("/ai/knowledge-bases/{base}/documents");
    backend.send(reqwest::Method::POST, &path, |request| request.multipart(form)).await.expect_json();
    backend.post(&format!("/ai/agents/{}/knowledge-bases/{base}", project.agent_id), json!({})).await.expect_json();
    let (_, run) = project.start_task().await;
    let result = run.call_tool("search_knowledge", json!({ "query": "billed" })).await.expect_json();
    assert!(as_str(&result["passages"][0]["text"]).contains("2,300.20 EUR"), "{result}");
}

#[tokio::test]
async fn a_host_without_the_executable_is_told_so() {
    let mut app = TestApp::create_unstarted().await;
    app.config.sandbox_program = app.directory.path().join("missing");
    app.serve().await;
    let project = Project::create(std::sync::Arc::new(app)).await;
    let (_, run) = project.start_task().await;
    read_uploaded(&run, "brief.docx", load_document("brief.docx")).await.assert_invalid("not on its PATH");
}
