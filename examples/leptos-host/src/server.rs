//! The host's own sign-in, and its use of the backend API.

use std::collections::HashMap;

use axum::{
    Form,
    http::{HeaderMap, Method, header},
    response::{IntoResponse, Redirect},
};
use leptos::prelude::*;
use serde_json::{Value, json};
use taskwatch::{
    Taskwatch, User,
    types::{ActorId, ProjectId},
};

/// A placeholder that trusts any name in the cookie. Look the request's session up here instead.
pub fn find_user(headers: &HeaderMap) -> Option<User> {
    let name =
        headers.get(header::COOKIE)?.to_str().ok()?.split("; ").find_map(|cookie| cookie.strip_prefix("user="))?;
    Some(User { key: name.into(), name: name.into() })
}

pub async fn sign_in(Form(fields): Form<HashMap<String, String>>) -> impl IntoResponse {
    let name = fields.get("name").map_or("", String::as_str).replace(|c: char| !c.is_ascii_alphanumeric(), "");
    ([(header::SET_COOKIE, format!("user={name}; Path=/; HttpOnly; SameSite=Lax"))], Redirect::to("/"))
}

/// Finds the project, or creates it with an agent and prints that agent's key.
pub async fn ensure_project(board: &Taskwatch, origin: &str) -> anyhow::Result<ProjectId> {
    let mut project = board.call(Method::GET, "/ai/actor-projects", Value::Null).await?["data"][0]["id"].clone();
    if project.is_null() {
        let owner = board.actor_of(&User { key: "the host".into(), name: "Host".into() }).await?;
        let agent = board.call(Method::POST, "/ai/agents", json!({ "name": "Helper" })).await?["id"].clone();
        let key = board
            .call(Method::POST, &format!("/ai/agents/{}/keys", agent.as_str().unwrap_or_default()), json!({}))
            .await?;
        println!("Start an agent: TASKWATCH_AGENT_KEY={} python3 ../worker.py {origin}{}", key["key"], crate::PREFIX);
        let new = json!({ "name": "Requests", "agent_id": agent });
        project = board.call(Method::POST, &format!("/ai/actor-projects?actor_id={owner}"), new).await?["id"].clone();
    }
    Ok(serde_json::from_value(project)?)
}

/// Returns the board, its project, and the actor who makes this request.
pub async fn get_request_context() -> Result<(Taskwatch, ProjectId, ActorId), ServerFnError> {
    let (board, project) = expect_context::<(Taskwatch, ProjectId)>();
    let user = find_user(&leptos_axum::extract().await?).ok_or_else(|| ServerFnError::new("Sign in first."))?;
    let actor = board.actor_of(&user).await?;
    Ok((board, project, actor))
}
