//! Tests of webhook formats, delivery and reminders.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};

use crate::support::*;

/// A task title with Slack markup, which must be delivered as plain text.
const MARKUP_TITLE: &str = "<!channel> <https://example.com|*a*> & @here";

/// Creates a webhook with `settings` that posts to a new mock server. Returns the server and the deliveries path.
async fn create_webhook(admin: &Client, mut settings: Value) -> (MockServer, String) {
    let server = MockServer::start(|_| None).await;
    settings["url"] = format!("{}/secret-topic", server.origin).into();
    let webhook = admin.post("/webhooks", settings).await.expect_json();
    (server, format!("/webhooks/{}/deliveries", get_id(&webhook)))
}

#[tokio::test]
async fn chat_formats_deliver_plain_text_with_a_link_to_the_request() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let (_unresponsive_server, _) = &create_webhook(&admin, json!({})).await;
    let (slack, _) = create_webhook(&admin, json!({ "format": "slack" })).await;
    let (ntfy, _) = create_webhook(&admin, json!({ "format": "ntfy" })).await;
    let task = project.wrap_task(&project.post("board/items", json!({ "title": MARKUP_TITLE })).await.expect_json());
    let questions = [("a", "Which one?"), ("b", "When?")]
        .map(|(id, text)| json!({ "id": id, "text": text, "answer_kind": { "kind": "yes_no" } }));
    task.claim().await.call_tool("ask_user", json!({ "questions": questions })).await.expect_json();
    let request_path = format!("/tasks/{}#request-{}", task.id, get_id(&task.get().await["pending_question"]));

    let message = slack.next_request().await.body;
    let text_block = &message["blocks"][0]["text"];
    let link = as_str(&message["blocks"][1]["text"]["text"]);
    assert_eq!((&text_block["type"], &message["mrkdwn"]), (&json!("plain_text"), &json!(false)));
    for rendered in [&text_block["text"], &message["text"]] {
        assert!(
            as_str(rendered).contains("&lt;!channel&gt; &lt;https://example.com|*a*&gt; &amp; @here"),
            "{rendered}"
        );
    }
    assert!(link.ends_with(&format!("{request_path}|Open {}>", task.key)), "{link}");

    let MockRequest { head, body, .. } = ntfy.next_request().await;
    assert_eq!(
        (head.uri.path(), as_str(&body["topic"]), as_str(&body["message"])),
        ("/", "secret-topic", "Which one?\nWhen?")
    );
    assert!(
        as_str(&body["title"]).ends_with(MARKUP_TITLE) && as_str(&body["click"]).ends_with(&request_path),
        "{body}"
    );
    let listed = admin.get("/webhooks").await.text();
    assert!(!listed.contains("secret-topic") && !listed.contains("whsec_"), "{listed}");
}

#[tokio::test]
async fn a_redirected_delivery_is_retried_at_its_own_url_with_a_stable_id() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let redirect_target = MockServer::start(|_| None).await;
    let (server, deliveries) =
        create_webhook(&admin, json!({ "events": ["task.approval"], "project_id": project.id })).await;
    for project in [&Project::create(project.app.clone()).await, &project] {
        project
            .start_task()
            .await
            .1
            .call_tool("request_approval", build_approval_request(&["send"]))
            .await
            .expect_json();
    }
    let wait_for_attempts = async |attempts: u32| {
        let list = async || {
            Some(admin.get(&deliveries).await.expect_json()).filter(|list| list["data"][0]["attempts"] == attempts)
        };
        let mut list = wait_until(list).await;
        assert_eq!(list["total"], 1);
        list["data"][0].take()
    };

    let first = server.next_request().await;
    assert_eq!(first.body["data"]["task"]["project_id"], project.id);
    first.responder.send(Redirect::temporary(&redirect_target.origin).into_response()).unwrap();
    assert_eq!(wait_for_attempts(1).await["result"], "307 Temporary Redirect; redirects are not followed");
    server.next_request().await.responder.send(StatusCode::NO_CONTENT.into_response()).unwrap();
    let delivered = wait_for_attempts(2).await;
    assert!(delivered["delivered_at"].is_string() && delivered["next_attempt_at"].is_null(), "{delivered}");

    admin.post(&format!("{deliveries}/{}/resend", get_id(&delivered)), json!({})).await.expect_json();
    let resent = server.next_request().await;
    assert_eq!((&resent.head.headers["webhook-id"], &resent.body), (&first.head.headers["webhook-id"], &first.body));
    assert!(redirect_target.has_no_requests().await);
}

#[tokio::test]
async fn only_an_administrator_can_create_a_webhook() {
    let project = Project::start().await;
    let webhook = json!({ "url": "http://127.0.0.1:1" });
    for client in [&project.app.backend, &project.app.sign_in(&project.owner_id).await] {
        client.post("/webhooks", webhook.clone()).await.assert_error(403, "forbidden", "administrator");
    }
}

#[tokio::test]
async fn an_invalid_webhook_url_is_rejected() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    admin.post("/webhooks", json!({ "url": "mailto:a@example.com" })).await.assert_invalid("url");
    admin.post("/webhooks", json!({ "url": "http://127.0.0.1:1", "format": "ntfy" })).await.assert_invalid("topic");
}

#[tokio::test]
async fn a_reminder_is_sent_for_an_open_request_without_resolving_it() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let owner = project.app.sign_in(&project.owner_id).await;
    let (server, deliveries) = create_webhook(&admin, json!({ "events": ["task.question"] })).await;
    project.post("update", json!({ "remind_after_minutes": 30 })).await.expect_json();
    let (task, run) = project.start_task().await;
    run.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    assert_eq!(server.next_request().await.body["data"]["reminder"], false);
    owner.post("/notifications/read", json!({})).await.expect_json();
    let before = task.get().await;
    let count_deliveries_after = async |minutes| {
        project
            .app
            .board()
            .send_reminders(jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes))
            .await
            .unwrap();
        admin.get(&deliveries).await.expect_json()["total"].take()
    };

    assert_eq!(
        [count_deliveries_after(28).await, count_deliveries_after(31).await, count_deliveries_after(45).await],
        [1, 2, 2]
    );
    assert_eq!(server.next_request().await.body["data"]["reminder"], true);
    assert!(owner.get("/notifications").await.text().contains("Still waiting"));
    assert_eq!(task.get().await, before);
    task.post("cancel", json!({})).await.expect_json();
    assert_eq!(count_deliveries_after(500).await, 2);
}

#[tokio::test]
async fn a_webhook_that_receives_410_is_disabled_until_a_resend() {
    let project = Project::start().await;
    let admin = project.app.sign_in_as_admin().await;
    let (server, deliveries) = create_webhook(&admin, json!({})).await;
    project.create_task().await;
    server.next_request().await.responder.send(StatusCode::GONE.into_response()).unwrap();
    let is_disabled = async || admin.get("/webhooks").await.expect_json()["data"][0]["disabled_at"].is_string();
    wait_until(async || is_disabled().await.then_some(())).await;
    project.create_task().await;
    let listed = admin.get(&deliveries).await.expect_json();
    assert_eq!((&listed["total"], &listed["data"][0]["next_attempt_at"]), (&json!(1), &Value::Null));

    admin.post(&format!("{deliveries}/{}/resend", get_id(&listed["data"][0])), json!({})).await.expect_json();
    assert!(!is_disabled().await);
}

#[tokio::test]
async fn an_invalid_or_guessable_ntfy_topic_is_rejected() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    for (url, expected) in [("https://ntfy.sh/my-topic", "at least 16"), ("http://127.0.0.1:1/a b", "up to 64 letters")]
    {
        admin.post("/webhooks", json!({ "url": url, "format": "ntfy" })).await.assert_invalid(expected);
    }
}
