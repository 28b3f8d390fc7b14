//! Calls every route, server function and subscription as each kind of restricted caller.

use reqwest::Method;

use crate::support::*;

/// Returns a request for each operation of `/openapi.json`, with real ids in its path and a body that deserializes.
pub async fn list_operations(project: &Project, task: &Task, run: &Run) -> Vec<(Method, String, Value)> {
    let document = project.app.anonymous_client().get("/openapi.json").await.expect_json();
    let mut operations = Vec::new();
    for (template, item) in document["paths"].as_object().unwrap() {
        let ids = [
            ("project_id", project.id.as_str()),
            ("task_id", &task.id),
            ("agent_id", &project.agent_id),
            ("member_id", &project.owner_id),
            ("thread_id", as_str(&run.claim["thread_id"])),
            ("run_id", as_str(&run.claim["run_id"])),
            ("name", "heartbeat"),
            ("token", "guessed"),
            ("key_id", "1"),
            ("grant_id", "1"),
            ("invite_id", "1"),
            ("comment_id", "1"),
            ("base_id", "1"),
            ("document_id", "1"),
            ("server_id", "1"),
            ("webhook_id", "1"),
            ("delivery_id", "1"),
            ("model", "a%2Fb"),
        ];
        let path = ids.iter().fold(template.clone(), |path, (name, id)| path.replace(&format!("{{{name}}}"), id));
        let (query, body) = match template.rsplit('/').next().unwrap() {
            "preview" if template == "/schedules/preview" => {
                ("", json!({ "schedule_kind": "interval", "interval_seconds": 60 }))
            }
            "file" | "files" | "{token}" | "download" | "view" | "preview" => ("?path=TASK.md", json!({})),
            "lookup" => ("?subject_type=a&external_key=b", json!({})),
            "actors" => ("", json!({ "subject_type": "a", "external_key": "b" })),
            "tickets" => ("", json!({ "actor_id": project.owner_id })),
            "members" => ("", json!({ "actor_id": project.owner_id, "role": "viewer" })),
            "invites" => ("", json!({ "role": "owner" })),
            "update" if template.contains("comment_id") => ("", json!({ "body": "New" })),
            "notifications" if template == "/notifications" => {
                ("", json!({ "user_id": project.owner_id, "title": "t", "body": "b" }))
            }
            "notifications" => ("", json!({ "notify": "none" })),
            "tokens" => ("", json!({ "actor_id": project.owner_id, "project_id": project.id })),
            "run" => ("", json!({ "execution_type": { "cancel": {} } })),
            "providers" => ("", json!({ "kind": "openai", "api_key": "k" })),
            "mcp-servers" => ("", json!({ "name": "a", "url": "http://127.0.0.1:1" })),
            "model-prices" => ("", json!({ "model": "a/b", "input_micros": 1, "output_micros": 1 })),
            "budget" => ("", json!({ "monthly_micros": 1 })),
            "usage" => ("", json!({ "model": "a/b", "cost_micros": 1 })),
            "webhooks" => ("", json!({ "url": "http://127.0.0.1:1" })),
            "items" => ("", json!({ "title": "New" })),
            "actor-projects" => ("", json!({ "name": "New", "agent_id": project.agent_id })),
            "approval" => ("", json!({ "request_message_id": "1", "approvals": [] })),
            _ => ("", json!({})),
        };
        let methods = item.as_object().unwrap().keys().map(|method| method.to_uppercase().parse::<Method>().unwrap());
        operations.extend(methods.map(|method| (method, format!("{path}{query}"), body.clone())));
    }
    assert!(operations.len() > 50);
    operations
}

/// Returns a request for each server function that takes `task` or its project.
pub fn list_server_functions(task: &Task) -> Vec<(Method, String, Value)> {
    let filter = json!({ "search": "", "shelf": "active", "order": "newest" });
    let task_functions = [
        ("earlier-comments", json!({ "before": "1" })),
        ("files", json!({ "query": {} })),
        ("file", json!({ "file": { "path": "TASK.md" } })),
        ("preview", json!({ "file": { "path": "TASK.md" } })),
        ("history", json!({ "offset": 0 })),
        ("occurrences", json!({ "limit": 1 })),
        ("act", json!({ "action": "cancel" })),
        ("comment", json!({ "comment": { "body": "Hello" } })),
    ];
    let project_functions = [
        ("tasks", json!({ "filter": filter, "limit": 5, "offset": 0 })),
        ("board", json!({ "filter": filter })),
        ("project-settings", json!({})),
        ("project-costs", json!({})),
        ("operation", json!({ "operation_id": "a" })),
        ("chats", json!({})),
        ("start-chat", json!({ "message": "Hello" })),
        ("create-task", json!({ "task": { "title": "New" } })),
    ];
    let with_argument = |field: &'static str, value: Value| {
        move |(name, mut body): (&str, Value)| {
            body[field] = value.clone();
            (Method::POST, format!("/_taskwatch/{name}"), body)
        }
    };
    let messages = json!({ "of": { "task": task.reference() }, "range": {} });
    let mut calls =
        vec![(Method::GET, task.poll_url(), Value::Null), (Method::POST, "/_taskwatch/messages".into(), messages)];
    calls.extend(task_functions.map(with_argument("task", task.reference())));
    calls.extend(project_functions.map(with_argument("project_id", json!(task.project_id))));
    calls
}

/// The expected status for each caller: anonymous, a viewer, another project's owner, another project's agent, and
/// another task's embed token.
type Statuses = [u16; 5];

const PUBLIC: Statuses = [200; 5];
const PROJECT_READ: Statuses = [401, 200, 404, 403, 404];
/// Like `PROJECT_READ`, but closed to every embed token.
const MEMBER_READ: Statuses = [401, 200, 404, 403, 403];
const PROJECT_WRITE: Statuses = [401, 403, 404, 403, 404];
const PERSONAL: Statuses = [401, 200, 200, 403, 403];
const CALCULATION: Statuses = [401, 200, 200, 403, 200];
const SERVER: Statuses = [401, 403, 403, 403, 403];
const RUN: Statuses = [401, 403, 403, 404, 403];

/// Returns the expected statuses of a request from `list_operations` or `list_server_functions`.
fn get_expected_statuses(method: &Method, path: &str) -> Statuses {
    let is_in_project = path.starts_with("/ai/actor-projects/") || path.contains("-threads/");
    match (method.as_str(), path.split('?').next().unwrap()) {
        (_, "/_taskwatch/act" | "/_taskwatch/comment" | "/_taskwatch/create-task" | "/_taskwatch/start-chat") => {
            PROJECT_WRITE
        }
        (_, "/_taskwatch/project-settings" | "/_taskwatch/project-costs") => MEMBER_READ,
        (_, path) if path.starts_with("/_taskwatch/") => PROJECT_READ,
        (_, "/agent/claim") => [401, 403, 403, 204, 403],
        (_, "/agent/tools") => [401, 403, 403, 200, 403],
        // A file link is its own credential.
        (_, "/agent/files/guessed") => [401; 5],
        (_, path) if path.starts_with("/agent/runs/") => RUN,
        ("GET", "/ai/actor-projects" | "/notifications") | ("POST", "/notifications/read") => PERSONAL,
        (_, "/schedules/preview") => CALCULATION,
        ("GET", path)
            if is_in_project && ["/costs", "/cost", "/usage", "/budget"].iter().any(|end| path.ends_with(end)) =>
        {
            MEMBER_READ
        }
        ("GET", path) if is_in_project && !path.ends_with("/invites") => PROJECT_READ,
        (_, path) if is_in_project && path.ends_with("/notifications") => PROJECT_READ,
        _ if is_in_project => PROJECT_WRITE,
        _ => SERVER,
    }
}

/// Returns the endpoints that neither `list_operations` nor `list_server_functions` covers, with their statuses.
///
/// Sign-out is last, because it ends the sessions.
fn list_other_endpoints(project: &Project, chat: &str, approval: &Value) -> Vec<(Method, String, Value, Statuses)> {
    let gets = [
        ("/healthz", PUBLIC),
        ("/openapi.json", PUBLIC),
        ("/taskwatch.css", PUBLIC),
        ("/embed.js", PUBLIC),
        ("/metrics", SERVER),
        ("/mcp", [401, 403, 403, 405, 403]),
        ("/_taskwatch/viewer", PERSONAL),
        ("/_taskwatch/inbox?includes_unclaimed=true&limit=5", PERSONAL),
    ];
    let request_id = &approval["request_message_id"];
    let invalid_token = json!({ "token": "guessed" });
    let functions = [
        ("chat", json!({ "thread_id": chat, "action": { "cancel": {} } }), PROJECT_WRITE),
        ("messages", json!({ "of": { "thread": chat }, "range": {} }), PROJECT_READ),
        ("request-state", json!({ "request_id": request_id }), PROJECT_READ),
        (
            "call-arguments",
            json!({ "request_id": request_id, "tool_id": approval["tools"][0]["tool_id"] }),
            PROJECT_READ,
        ),
        ("change-settings", json!({ "change": { "delete_project": project.id } }), PROJECT_WRITE),
        ("preview-schedule", json!({ "timing": { "schedule_kind": "interval", "interval_seconds": 60 } }), CALCULATION),
        ("notifications", json!({}), PERSONAL),
        ("mark-read", json!({}), PERSONAL),
        ("archived-projects", json!({}), PERSONAL),
        ("server-settings", json!({}), SERVER),
        ("agent", json!({ "agent_id": project.agent_id }), SERVER),
        ("test-model", json!({ "agent_id": project.agent_id }), SERVER),
        ("server-costs", json!({}), SERVER),
        ("change-costs", json!({ "change": { "set_budget": [project.id, null] } }), PROJECT_WRITE),
        ("knowledge", json!({ "base_id": "1" }), SERVER),
        ("deliveries", json!({ "webhook_id": "1" }), SERVER),
        ("try-rules", json!({ "rules": [], "tool_name": "a" }), SERVER),
        ("token", json!({}), [401, 403, 403, 403, 200]),
        ("sign-in", json!({ "email": "a@example.com", "password": "guessed" }), [401; 5]),
        ("redeem", invalid_token.clone(), [401; 5]),
        ("invite", invalid_token.clone(), [404; 5]),
        ("accept-invite", invalid_token, [401, 404, 404, 403, 403]),
        ("sign-out", json!({}), [200, 200, 200, 403, 403]),
    ];
    let gets = gets.map(|(path, statuses)| (Method::GET, path.into(), Value::Null, statuses));
    let posts = functions.map(|(name, body, statuses)| (Method::POST, format!("/_taskwatch/{name}"), body, statuses));
    gets.into_iter().chain(posts).collect()
}

#[tokio::test]
async fn every_endpoint_enforces_the_permissions_of_each_caller() {
    let project = Project::start().await;
    let sibling_task = project.create_task().await;
    let (task, run) = project.start_task().await;
    let (waiting_task, waiting_run) = project.start_task().await;
    waiting_run.call_tool("request_approval", build_approval_request(&["send"])).await.expect_json();
    let approval = waiting_task.wait_for_field("pending_approval").await;
    let chat = project.create_lane("Chat", "conversation").await;
    let other = Project::create(project.app.clone()).await;
    let token = json!({ "actor_id": project.owner_id, "project_id": project.id, "task_id": sibling_task.id });
    let token = project.app.backend.post("/embed/tokens", token).await.expect_json();
    let callers = [
        project.app.anonymous_client(),
        project.add_member("Viewer", "viewer").await.1,
        project.app.sign_in(&other.owner_id).await,
        other.agent.clone(),
        project.app.anonymous_client().with_key(as_str(&token["token"])),
    ];
    let before = task.snapshot_state().await;
    let mut mismatches = Vec::new();
    assert_eq!(pluck(&callers[2].get("/ai/actor-projects").await.expect_json()["data"], "id"), json!([other.id]));

    for (topic, expected) in [
        (json!({ "task": task.reference() }), PROJECT_READ),
        (json!({ "project": project.id }), PROJECT_READ),
        (json!({ "messages": { "task": task.reference() } }), PROJECT_READ),
        (json!({ "messages": { "thread": chat } }), PROJECT_READ),
        (json!("inbox"), PERSONAL),
        (json!("notifications"), PERSONAL),
        (json!("account"), PERSONAL),
    ] {
        for (caller, expected) in callers.iter().zip(expected) {
            let is_expected = match Socket::open(caller, json!([topic])).await {
                Ok(mut socket) => {
                    expected != 401 && socket.next_version().await.unwrap()[1].is_string() == (expected == 200)
                }
                Err(status) => status == expected,
            };
            mismatches.extend((!is_expected).then(|| format!("{topic}: expected the equivalent of status {expected}")));
        }
    }

    let listed = list_operations(&project, &task, &run).await.into_iter().chain(list_server_functions(&task));
    let listed =
        listed.map(|(method, path, body)| (method.clone(), path.clone(), body, get_expected_statuses(&method, &path)));
    let table: Vec<_> = listed.chain(list_other_endpoints(&project, &chat, &approval)).collect();
    for (function, _) in leptos::server_fn::axum::server_fn_paths() {
        assert!(table.iter().any(|(_, path, ..)| path.split('?').next() == Some(function)), "{function} has no row");
    }
    for (method, path, body, expected) in table {
        let get_status =
            async |client: &Client| client.send(method.clone(), &path, |request| request.json(&body)).await.status;
        let actual = futures::future::join_all(callers.iter().map(get_status)).await;
        let invalid_key_status = get_status(&project.app.anonymous_client().with_key("wrong")).await;
        mismatches.extend(
            (actual != expected || invalid_key_status != expected[0])
                .then(|| format!("{method} {path}: {actual:?}, {invalid_key_status}")),
        );
    }
    assert_eq!(mismatches, [""; 0]);
    assert_eq!(task.snapshot_state().await, before);
}
