//! Tests of sessions, tickets, passwords and sign-in rate limits.

use sqlx::Row;

use crate::support::*;

const PASSWORD: &str = "correct horse café";

async fn set_password(client: &Client, account: Value) -> TestResponse {
    client.post("/_taskwatch/change-settings", json!({ "change": { "account": account } })).await
}

async fn sign_in(app: &TestApp, email: &str, password: &str) -> TestResponse {
    app.anonymous_client().post("/_taskwatch/sign-in", json!({ "email": email, "password": password })).await
}

#[tokio::test]
async fn a_page_redirects_to_sign_in_without_a_session() {
    let app = TestApp::start().await;
    assert_eq!(
        app.anonymous_client().get("/projects/1?x=2").await.header("location"),
        "/sign-in?next=%2Fprojects%2F1%3Fx%3D2"
    );
}

#[tokio::test]
async fn a_page_has_strict_security_headers() {
    let app = TestApp::start().await;
    let page = app.sign_in_as_admin().await.get("/").await;
    let policy = page.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'none'; script-src 'nonce-") && !policy.contains("unsafe-inline"),
        "{policy}"
    );
    assert_eq!((page.status, page.header("cache-control")), (200, "no-store"));
}

#[tokio::test]
async fn the_health_check_requires_no_session() {
    let app = TestApp::start().await;
    assert_eq!(app.anonymous_client().get("/healthz").await.expect_json(), json!({ "status": "ready" }));
}

#[tokio::test]
async fn a_ticket_is_valid_only_for_one_redemption() {
    let app = TestApp::start().await;
    let actor = app.create_actor("Person").await;
    let url = app.create_ticket_link(&actor).await;
    app.anonymous_client().with_key(url.rsplit('#').next().unwrap()).get("/ai/actor-projects").await.assert_error(
        401,
        "unauthenticated",
        "not valid",
    );
    let (first, second) = tokio::join!(app.redeem_link(&url), app.redeem_link(&url));
    let (accepted, rejected) = if first.status == 200 { (first, second) } else { (second, first) };
    assert!(accepted.header("set-cookie").contains("HttpOnly; SameSite=Lax"));
    rejected.assert_error(401, "unauthenticated", "already used");
}

#[tokio::test]
async fn an_expired_ticket_is_rejected() {
    let app = TestApp::start().await;
    let actor = app.create_actor("Person").await;
    let expired_url = app.create_ticket_link(&actor).await;
    let backdate_tickets = "UPDATE credentials SET expires_at = expires_at - 600001 WHERE kind = 'ticket'";
    sqlx::query(backdate_tickets).execute(&mut app.connect_database().await).await.unwrap();
    app.redeem_link(&expired_url).await.assert_error(401, "unauthenticated", "expired");
}

#[tokio::test]
async fn a_backend_key_has_only_backend_permissions_until_revoked() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    let key = admin.post("/backend-keys", json!({ "name": "Billing" })).await.expect_json();
    let backend = app.anonymous_client().with_key(as_str(&key["key"]));
    backend.get("/ai/agents").await.expect_json();
    backend.post("/backend-keys", json!({})).await.assert_error(403, "forbidden", "administrator");

    admin.delete(&format!("/backend-keys/{}", get_id(&key))).await.expect_json();
    backend.get("/ai/agents").await.assert_error(401, "unauthenticated", "revoked");
}

#[tokio::test]
async fn a_ticket_session_never_has_administrator_permissions() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    let ticket_session = app.sign_in(&get_id(&admin.get("/_taskwatch/viewer").await.expect_json()["data"])).await;
    ticket_session.get("/ai/agents").await.assert_error(403, "forbidden", "administrator");
    set_password(&ticket_session, json!({ "email": "a@example.com", "password": PASSWORD })).await.assert_error(
        403,
        "forbidden",
        "ticket",
    );
}

#[tokio::test]
async fn there_is_no_default_password() {
    let app = TestApp::start().await;
    let _admin = app.sign_in_as_admin().await;
    sign_in(&app, "", "").await.assert_error(401, "unauthenticated", "wrong");
}

#[tokio::test]
async fn an_invalid_password_update_is_rejected() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    set_password(&admin, json!({ "email": "admin@example.com", "password": "short" }))
        .await
        .assert_invalid("at least 10 characters");
    set_password(&admin, json!({ "password": PASSWORD })).await.assert_invalid("email is needed");
}

#[tokio::test]
async fn changing_the_password_revokes_other_sessions() {
    let app = TestApp::start().await;
    let admin = app.sign_in_as_admin().await;
    set_password(&admin, json!({ "email": "admin@example.com", "password": PASSWORD })).await.expect_json();

    let password_session =
        app.anonymous_client().with_session(&sign_in(&app, " Admin@Example.COM", "correct horse cafe\u{301}").await);
    set_password(&password_session, json!({ "password": "another password" })).await.assert_invalid("current_password");
    set_password(&password_session, json!({ "password": "another password", "current_password": PASSWORD }))
        .await
        .expect_json();
    admin.get("/ai/agents").await.assert_error(401, "unauthenticated", "revoked");
    password_session.get("/ai/agents").await.expect_json();
}

#[tokio::test]
async fn sign_in_attempts_are_rate_limited() {
    let app = TestApp::start().await;
    let responses = futures::future::join_all((0..12).map(|_| sign_in(&app, "admin@example.com", "guess"))).await;
    let limited =
        responses.iter().find(|response| response.status != 401).expect("an attempt should exceed the rate limit");
    limited.assert_error(429, "rate_limited", "Wait a minute");
}

#[tokio::test]
async fn successful_sign_ins_are_not_limited() {
    let app = TestApp::start().await;
    set_password(&app.sign_in_as_admin().await, json!({ "email": "admin@example.com", "password": PASSWORD }))
        .await
        .expect_json();
    for _ in 0..35 {
        sign_in(&app, "admin@example.com", PASSWORD).await.expect_json();
    }
}

#[tokio::test]
async fn failures_count_for_the_client_address_that_a_trusted_proxy_reports() {
    let mut app = TestApp::create_unstarted().await;
    app.config.trusted_proxies = vec!["10.0.0.0/8".parse().unwrap()];
    app.serve().await;
    let redeem_invalid_token = async |forwarded_for: &str| {
        let client = app.anonymous_client().with_header("x-forwarded-for", forwarded_for);
        client.post("/_taskwatch/redeem", json!({ "token": "guess" })).await.status
    };
    for index in 0..30 {
        // The client chose the first entry, and the last is a second proxy.
        assert_eq!(redeem_invalid_token(&format!("198.51.100.{index}, 192.0.2.1, 10.0.0.{index}")).await, 401);
    }
    assert_eq!(redeem_invalid_token("192.0.2.1").await, 429);
    assert_eq!(redeem_invalid_token("192.0.2.2").await, 401);
}

#[tokio::test]
async fn the_session_cookie_is_secure_behind_a_tls_proxy() {
    let app = TestApp::start().await;
    let token = json!({ "token": app.create_admin_link().await.rsplit(['/', '#']).next() });
    let proxied = app
        .anonymous_client()
        .with_header("host", "tasks.example.com")
        .with_header("origin", "https://tasks.example.com");
    assert!(proxied.post("/_taskwatch/redeem", token).await.header("set-cookie").contains("; Secure"));
}

#[tokio::test]
async fn no_credential_is_stored_as_plain_text() {
    let project = Project::start().await;
    let app = &project.app;
    let keys = format!("/ai/agents/{}/keys", project.agent_id);
    let key = app.backend.with_idempotency_key("key").post(&keys, json!({})).await.expect_json();
    assert_eq!(
        app.backend.with_idempotency_key("key").post(&keys, json!({})).await.expect_json(),
        json!({ "id": key["id"], "key": null })
    );
    let ticket = app
        .backend
        .with_idempotency_key("ticket")
        .post("/session/tickets", json!({ "actor_id": project.owner_id }))
        .await
        .expect_json();
    let admin = app.sign_in_as_admin().await;
    set_password(
        &admin.with_idempotency_key("password"),
        json!({ "email": "admin@example.com", "password": PASSWORD }),
    )
    .await
    .expect_json();

    let stored = "SELECT hash || name FROM credentials UNION ALL SELECT fingerprint || reply FROM receipts
                  UNION ALL SELECT password_hash FROM actors WHERE password_hash IS NOT NULL";
    let stored: String = sqlx::query(stored)
        .fetch_all(&mut app.connect_database().await)
        .await
        .unwrap()
        .iter()
        .map(|row| row.get::<String, _>(0))
        .collect();
    let session = admin.headers["cookie"].to_str().unwrap().split_once('=').unwrap().1;
    for secret in [as_str(&key["key"]), as_str(&ticket["ticket"]), session, PASSWORD, BACKEND_KEY] {
        assert!(!stored.contains(secret), "{secret}");
    }
    assert!(stored.contains("$argon2id$"));
}

#[tokio::test]
async fn each_host_user_is_a_separate_viewer() {
    let mut app = TestApp::create_unstarted().await;
    app.config = app.config.clone().sign_in_with(async |request| {
        let name = request.headers.get("user")?.to_str().ok()?.to_string();
        Some(taskwatch::User { key: name.clone(), name })
    });
    app.serve().await;
    for name in ["First", "Second", "First", "Second"] {
        assert_eq!(
            app.anonymous_client().with_header("user", name).get("/_taskwatch/viewer").await.expect_json()["data"]["name"],
            name
        );
    }
}
