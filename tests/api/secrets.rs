//! Tests that the secrets of providers, MCP servers and webhooks are stored encrypted.

use taskwatch::{Config, testing::Board};

use crate::support::*;

#[tokio::test]
async fn no_provider_key_mcp_secret_or_webhook_secret_is_stored_as_plain_text() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let webhook_server = MockServer::start(|_| None).await;
    let provider = json!({ "kind": "anthropic", "api_key": "provider-secret" });
    admin.with_idempotency_key("provider").post("/ai/providers", provider).await.expect_json();
    let server = json!({ "name": "crm", "url": "http://127.0.0.1:1/mcp?key=url-secret", "token": "token-secret" });
    admin
        .with_idempotency_key("server")
        .post(&format!("/ai/agents/{}/mcp-servers", project.agent_id), server)
        .await
        .expect_json();
    let webhook = json!({ "url": format!("{}/topic-secret", webhook_server.origin), "format": "ntfy" });
    let webhook = admin.with_idempotency_key("webhook").post("/webhooks", webhook).await.expect_json();
    project.start_task().await.1.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    assert_eq!(webhook_server.next_request().await.body["topic"], "topic-secret");

    let stored = project.app.dump_database_text().await;
    for secret in ["provider-secret", "url-secret", "token-secret", "topic-secret", as_str(&webhook["secret"])] {
        assert!(!stored.contains(secret), "{secret} is in the database");
    }
}

#[tokio::test]
async fn a_server_starts_only_with_the_key_of_its_database() {
    let mut app = TestApp::start().await;
    app.stop().await;
    let key_path = app.directory.path().join("secret.key");
    let key = std::fs::read_to_string(&key_path).unwrap();
    assert!(!app.dump_database_text().await.contains(key.trim()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&key_path.metadata().unwrap().permissions()) & 0o777, 0o600);

    std::fs::remove_file(&key_path).unwrap();
    for (secret_key, expected) in [
        (None, "TASKWATCH_SECRET_KEY is not set"),
        (Some("x".repeat(32)), "TASKWATCH_SECRET_KEY is not the one"),
        (Some("short".into()), "at least 32 characters"),
    ] {
        let mut config = app.config.clone();
        config.secret_key = secret_key;
        let error = format!("{:#}", Board::open(config).await.err().unwrap());
        assert!(error.contains(expected), "{error}");
    }
    assert!(!key_path.exists());
    app.config.secret_key = Some(key);
    app.serve().await;
    app.backend.get("/ai/providers").await.expect_json();
}

#[tokio::test]
async fn a_mounted_board_creates_its_data_directory() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("data");
    taskwatch::Taskwatch::start(Config::in_folder(&directory, "http://127.0.0.1".parse().unwrap()))
        .await
        .unwrap()
        .close();
    assert!(directory.join("taskwatch.db").exists());
}

#[tokio::test]
async fn changing_a_providers_base_url_requires_its_key() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    let provider = |port: u16| json!({ "kind": "openai_compatible", "base_url": format!("http://127.0.0.1:{port}") });
    let with_key = |mut provider: Value, key: &str| {
        provider["api_key"] = key.into();
        provider
    };
    admin.post("/ai/providers", with_key(provider(1), "secret")).await.expect_json();
    admin.post("/ai/providers", provider(2)).await.assert_invalid("api_key must be entered again");
    assert_eq!(admin.post("/ai/providers", provider(1)).await.expect_json()["has_key"], true);
    assert_eq!(admin.post("/ai/providers", with_key(provider(2), "")).await.expect_json()["has_key"], false);
}

#[tokio::test]
async fn a_provider_is_not_removed_while_an_agent_uses_it() {
    let (project, _model) = Project::start_with_model("openai").await;
    let admin = project.app.sign_in_as_admin().await;
    admin.delete("/ai/providers/scripted").await.assert_error(409, "conflict", "These agents use scripted: lead");
    project.configure_agent(json!({ "model": "" })).await.expect_json();
    admin.delete("/ai/providers/scripted").await.expect_json();
}
