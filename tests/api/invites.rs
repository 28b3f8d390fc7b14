//! Tests of project invites.

use crate::support::*;

/// Creates an invite for `role` as `inviter`, and returns its `id` and `token`.
async fn create_invite(project: &Project, inviter: &Client, role: &str) -> Value {
    let invite = inviter.post(&format!("{}/invites", project.path), json!({ "role": role })).await.expect_json();
    json!({ "id": invite["id"], "token": as_str(&invite["url"]).rsplit('#').next() })
}

async fn accept_invite(client: &Client, invite: &Value, account: Value) -> TestResponse {
    client.post("/_taskwatch/accept-invite", json!({ "token": invite["token"], "account": account })).await
}

fn build_account(email: &str) -> Value {
    json!({ "name": "Newcomer", "email": email, "password": "a long password" })
}

#[tokio::test]
async fn an_invite_adds_one_member_with_its_role() {
    let project = Project::start().await;
    let anonymous = project.app.anonymous_client();
    let owner = project.app.sign_in(&project.owner_id).await;
    let invite = create_invite(&project, &owner, "member").await;
    accept_invite(&owner, &invite, Value::Null).await.expect_json();
    accept_invite(&anonymous, &invite, build_account("not an address")).await.assert_invalid("email must look like");

    let (first, second) = tokio::join!(
        accept_invite(&anonymous, &invite, build_account("a@example.com")),
        accept_invite(&anonymous, &invite, build_account("b@example.com"))
    );
    let (accepted, rejected, email) =
        if first.status == 200 { (first, second, "A@example.com") } else { (second, first, "B@example.com") };
    rejected.assert_error(404, "not_found", "already used");
    assert_eq!(
        anonymous.with_session(&accepted).get("/_taskwatch/viewer").await.expect_json()["data"]["is_admin"],
        false
    );
    assert_eq!(pluck(&project.get("members").await["data"], "role"), json!(["owner", "member"]));

    let owner_invite = create_invite(&project, &owner, "owner").await;
    accept_invite(&anonymous, &owner_invite, build_account(email)).await.assert_error(409, "conflict", "Sign in");
    accept_invite(&anonymous.with_session(&accepted), &owner_invite, Value::Null).await.expect_json();
    assert_eq!(pluck(&project.get("members").await["data"], "role"), json!(["owner", "owner"]));
}

#[tokio::test]
async fn an_invite_is_invalid_once_revoked_expired_or_its_creator_is_removed() {
    let project = Project::start().await;
    let backend = &project.app.backend;
    let (inviter_id, inviter) = project.add_member("Leaver", "owner").await;
    let invites = [
        create_invite(&project, backend, "viewer").await,
        create_invite(&project, backend, "member").await,
        create_invite(&project, &inviter, "owner").await,
    ];
    backend.delete(&format!("{}/invites/{}", project.path, get_id(&invites[0]))).await.expect_json();
    sqlx::query("UPDATE invites SET expires_at = 0 WHERE role = 'member'")
        .execute(&mut project.app.connect_database().await)
        .await
        .unwrap();
    backend.delete(&format!("{}/members/{inviter_id}", project.path)).await.expect_json();
    for invite in &invites {
        accept_invite(&inviter, invite, Value::Null).await.assert_error(404, "not_found", "invite has expired");
    }
}
