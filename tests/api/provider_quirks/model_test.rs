//! Tests of the route behind a model's Test button.

use crate::support::*;

/// Tests the agent's model, which answers its requests with `respond`.
async fn test_model(project: &Project, respond: impl Future<Output = ()>) -> (bool, String) {
    let path = format!("/ai/agents/{}/test-model", project.agent_id);
    let outcome = tokio::join!(project.app.backend.post(&path, json!({})), respond).0.expect_json();
    (outcome["is_ok"] == true, as_str(&outcome["message"]).into())
}

async fn report_word(model: &MockModel, word: &str) {
    model.next_request().await.respond_with_call("report_word", json!({ "word": word }));
}

#[tokio::test]
async fn a_model_that_calls_the_tool_passes() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        let (is_ok, message) = test_model(&project, report_word(&model, "harbor")).await;
        assert!(is_ok, "{kind}: {message}");
    }
}

#[tokio::test]
async fn a_rejected_key_is_reported() {
    let (project, model) = Project::start_with_model("gemini").await;
    let reject = async { model.next_request().await.respond_with_error(400, "API_KEY_INVALID", PROVIDER_KEY) };
    let (is_ok, message) = test_model(&project, reject).await;
    assert!(!is_ok && message.starts_with("scripted refused its API key."), "{message}");
}

#[tokio::test]
async fn a_server_that_drops_the_start_of_a_long_prompt_is_reported() {
    let (project, model) = Project::start_with_model("openai_compatible").await;
    project.configure_agent(json!({ "context_tokens": 8000 })).await.expect_json();
    let respond = async {
        report_word(&model, "harbor").await;
        report_word(&model, "unknown").await;
    };
    let (is_ok, message) = test_model(&project, respond).await;
    assert!(!is_ok && message.contains("probably under 8,000 tokens"), "{message}");
}

#[tokio::test]
async fn an_agent_without_a_model_cannot_be_tested() {
    let project = Project::start().await;
    let path = format!("/ai/agents/{}/test-model", project.agent_id);
    project.app.backend.post(&path, json!({})).await.assert_invalid("must be saved");
}
