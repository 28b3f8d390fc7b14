//! Tests of knowledge bases and the `search_knowledge` tool.

use reqwest::{
    Method,
    multipart::{Form, Part},
};

use crate::support::*;

/// Creates a knowledge base, attaches it to the agent if `is_attached`, and returns its URL path.
async fn create_knowledge_base(project: &Project, is_attached: bool) -> String {
    let base =
        get_id(&project.app.backend.post("/ai/knowledge-bases", json!({ "name": "Handbook" })).await.expect_json());
    if is_attached {
        project
            .app
            .backend
            .post(&format!("/ai/agents/{}/knowledge-bases/{base}", project.agent_id), json!({}))
            .await
            .expect_json();
    }
    format!("/ai/knowledge-bases/{base}")
}

async fn upload_document(project: &Project, base: &str, name: &str, bytes: impl Into<Vec<u8>>) -> TestResponse {
    let form = Form::new().part("file", Part::bytes(bytes.into()).file_name(name.to_string()));
    project.app.backend.send(Method::POST, &format!("{base}/documents"), |request| request.multipart(form)).await
}

/// Returns the document name of each passage that matches `query`, in rank order.
async fn search_document_names(run: &Run, query: &str) -> Value {
    pluck(&run.call_tool("search_knowledge", json!({ "query": query })).await.expect_json()["passages"], "document")
}

#[tokio::test]
async fn a_search_ranks_only_attached_documents() {
    let project = Project::start().await;
    let own = create_knowledge_base(&project, true).await;
    let other = create_knowledge_base(&project, false).await;
    let travel = get_id(
        &upload_document(&project, &own, "travel.md", "Refunds for flights. A refunded flight needs the invoice.")
            .await
            .expect_json(),
    );
    upload_document(&project, &own, "office.md", "The office keeps each invoice for ten years.").await.expect_json();
    upload_document(&project, &other, "private.md", "Refund refund refund invoice").await.expect_json();

    let (_, run) = project.start_task().await;
    assert_eq!(search_document_names(&run, "REFUNDING an invoice?").await, json!(["travel.md", "office.md"]));
    assert_eq!(search_document_names(&run, "\"zebra\" OR (NEAR*").await, json!([]));
    project.app.backend.delete(&format!("{own}/documents/{travel}")).await.expect_json();
    assert_eq!(search_document_names(&run, "refund invoice").await, json!(["office.md"]));
    assert_eq!(project.app.backend.get(&own).await.expect_json()["documents_count"], 1);
    project.app.backend.delete(&own).await.expect_json();
    assert_eq!(search_document_names(&run, "invoice").await, json!([]));
}

#[tokio::test]
async fn a_search_matches_across_scripts_in_any_supported_encoding() {
    let project = Project::start().await;
    let base = create_knowledge_base(&project, true).await;
    let utf16: Vec<_> = "\u{feff}Le cafe\u{301} ferme\r\nà midi".encode_utf16().flat_map(u16::to_le_bytes).collect();
    upload_document(&project, &base, "fr.txt", utf16).await.expect_json();
    upload_document(&project, &base, "ko.txt", "환불은 영수증이 필요합니다").await.expect_json();
    upload_document(&project, &base, "zh.txt", "退款需要发票").await.expect_json();
    upload_document(&project, &base, "ru.txt", "Возврат денег").await.expect_json();
    let (_, run) = project.start_task().await;
    for (query, document) in [("CAFÉ", "fr.txt"), ("영수증", "ko.txt"), ("发票", "zh.txt"), ("возврат", "ru.txt")]
    {
        assert_eq!(search_document_names(&run, query).await, json!([document]), "{query}");
    }
}

#[tokio::test]
async fn a_search_returns_the_matching_passage_of_a_long_document() {
    let project = Project::start().await;
    let filler = "Ordinary words about nothing much.\n\n".repeat(2000);
    upload_document(
        &project,
        &create_knowledge_base(&project, true).await,
        "long.md",
        format!("{filler}The safe's code is 4711.\n\n{filler}"),
    )
    .await
    .expect_json();
    let results =
        project.start_task().await.1.call_tool("search_knowledge", json!({ "query": "safe code" })).await.expect_json();
    let passage = as_str(&results["passages"][0]["text"]);
    assert!(passage.contains("4711") && passage.len() < 4000, "{passage}");
}

#[tokio::test]
async fn an_invalid_document_is_rejected_with_the_reason() {
    let project = Project::start().await;
    let base = create_knowledge_base(&project, true).await;
    upload_document(&project, &base, "a.pdf", "%PDF-1.7")
        .await
        .assert_invalid("`a.pdf` cannot be added. It is damaged");
    upload_document(&project, &base, "a.bin", b"\x00\x01".to_vec()).await.assert_invalid("neither text nor a document");
    upload_document(&project, &base, "blank.md", " \n").await.assert_invalid("is empty");
    upload_document(&project, &base, "big.md", "a".repeat(2 * 1024 * 1024 + 1)).await.assert_error(
        413,
        "too_large",
        "2 MiB",
    );
    project.app.backend.post(&format!("{base}/documents"), json!({})).await.assert_invalid("file is required");
    assert_eq!(project.app.backend.get(&format!("{base}/documents")).await.expect_json()["total"], 0);
}

#[tokio::test]
async fn a_revised_document_can_replace_the_old_one() {
    let project = Project::start().await;
    let base = create_knowledge_base(&project, true).await;
    upload_document(&project, &base, "policy.md", "Refunds take a month.").await.expect_json();
    let upload_revision = async |if_exists: &'static str| {
        let form = Form::new()
            .text("if_exists", if_exists)
            .part("file", Part::text("Refunds take a week.").file_name("policy.md"));
        project.app.backend.send(Method::POST, &format!("{base}/documents"), |request| request.multipart(form)).await
    };
    upload_revision("fail").await.assert_error(409, "conflict", "already has “policy.md”");
    upload_revision("replace").await.expect_json();
    let passages =
        project.start_task().await.1.call_tool("search_knowledge", json!({ "query": "refunds" })).await.expect_json();
    assert_eq!(pluck(&passages["passages"], "text"), json!(["Refunds take a week."]));
    let totals = project.app.backend.get(&base).await.expect_json();
    assert_eq!((&totals["documents_count"], &totals["total_size"]), (&json!(1), &json!(20)));
}
