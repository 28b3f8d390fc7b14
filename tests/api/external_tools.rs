//! Tests of tools on external MCP servers, called by the server's agent loop.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use crate::support::*;

/// The name under which the model sees the tool `send.it` of the server `Mail`.
const TOOL: &str = "mail__send_it";

/// Starts a mock MCP server of an older protocol revision, and attaches it to the agent.
///
/// Only `tools/call` requests are queued for the test.
async fn attach_mcp_server(project: &Project) -> MockServer {
    let server = MockServer::start(|request| {
        let schema = json!({ "type": "object", "properties": { "to": { "type": "string" } }, "required": ["to"] });
        respond_as_mcp_server(
            request,
            json!([{ "name": "send.it", "description": "Sends a letter.", "inputSchema": schema }]),
        )
    })
    .await;
    attach_server(project, server).await
}

/// Answers `request` as a server that has `tools`. Returns `None` for `tools/call`.
fn respond_as_mcp_server(request: &Value, tools: Value) -> Option<Response> {
    let server_info = json!({ "name": "mail", "version": "1" });
    let (field, value) = match as_str(&request["method"]) {
        "tools/call" => return None,
        _ if request["id"].is_null() => return Some(StatusCode::ACCEPTED.into_response()),
        "initialize" => (
            "result",
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": server_info }),
        ),
        "tools/list" => ("result", json!({ "tools": tools })),
        _ => ("error", json!({ "code": -32601, "message": "Method not found" })),
    };
    Some(Json(json!({ "jsonrpc": "2.0", "id": request["id"], field: value })).into_response())
}

/// Attaches `server` to the agent under the name `Mail`.
async fn attach_server(project: &Project, server: MockServer) -> MockServer {
    let settings = json!({ "name": "Mail", "url": format!("{}/mcp", server.origin), "token": "mail-token" });
    let path = format!("/ai/agents/{}/mcp-servers", project.agent_id);
    project.app.backend.post(&path, settings.clone()).await.assert_error(403, "forbidden", "administrator");
    assert!(
        !project
            .app
            .sign_in_as_admin()
            .await
            .post(&path, settings)
            .await
            .expect_json()
            .to_string()
            .contains("mail-token")
    );
    server
}

fn send_tool_result(call: MockRequest, result_text: &str, is_error: bool) {
    let result = json!({ "content": [{ "type": "text", "text": result_text }], "isError": is_error });
    assert!(
        call.responder
            .send(Json(json!({ "jsonrpc": "2.0", "id": call.body["id"], "result": result })).into_response())
            .is_ok()
    );
}

#[tokio::test]
async fn an_external_tool_call_follows_the_approval_policy() {
    let (project, model) = Project::start_with_model("anthropic").await;
    let server = attach_mcp_server(&project).await;
    let task = project.create_task().await;
    let request = model.next_request().await;
    assert!(request.has_tool(TOOL));
    request.respond_with_call(TOOL, json!({ "to": "everyone" }));
    task.wait_for_field("pending_approval").await;
    assert!(server.has_no_requests().await);

    let build_decision = |arguments| json!([{ "tool_name": TOOL, "mode": "allow_always", "arguments": arguments }]);
    task.decide_approval(build_decision(json!({ "to": 7 }))).await.assert_invalid("do not fit the tool's schema");
    task.decide_approval(build_decision(json!({ "to": "accounts" }))).await.expect_json();
    let call = server.next_request().await;
    assert_eq!(
        (&call.body["params"]["name"], &call.body["params"]["arguments"]),
        (&json!("send.it"), &json!({ "to": "accounts" }))
    );
    assert_eq!(call.head.headers["authorization"], "Bearer mail-token");
    send_tool_result(call, "Sent.", false);

    let request = model.next_request().await;
    request.assert_result(0, TOOL, "Sent.");
    request.respond_with_call(TOOL, json!({ "to": "nobody" }));
    send_tool_result(server.next_request().await, "No such address.", true);
    let request = model.next_request().await;
    request.assert_result(0, TOOL, "Error: No such address.");

    project.set_approval_rules(&[("^mail__", "deny")]).await;
    request.respond_with_call(TOOL, json!({ "to": "accounts" }));
    model.next_request().await.assert_result(0, TOOL, "policy");
    assert!(server.has_no_requests().await);
}

#[tokio::test]
async fn an_interrupted_call_is_reported_as_unknown_without_a_retry() {
    let (mut project, model) = Project::start_with_model("openai").await;
    project.configure_agent(json!({ "lease_seconds": 3 })).await.expect_json();
    let server = attach_mcp_server(&project).await;
    let task = project.create_task().await;
    model.next_request().await.respond_with_message(
        "",
        &[(TOOL, json!({ "to": "accounts" })), ("write_file", json!({ "path": "after.md", "content": "x" }))],
    );
    task.wait_for_field("pending_approval").await;
    task.decide_approval(json!([{ "tool_name": TOOL, "mode": "allow_always" }])).await.expect_json();
    let _pending_call = server.next_request().await;
    let stored_task = task.get().await;

    project.restart().await;
    let task = project.wrap_task(&stored_task);
    let request = model.next_request().await;
    request.assert_result(1, TOOL, "outcome is unknown").assert_result(0, "write_file", "after.md");
    assert!(task.list("messages").await.to_string().contains("outcome is unknown") && server.has_no_requests().await);

    request.respond_with_call(TOOL, json!({ "to": "sales" }));
    let _pending_call = server.next_request().await;
    task.post_comment("Stop sending.").await;
    model.next_request().await.assert_result(0, TOOL, "outcome is unknown");
    assert!(server.has_no_requests().await);
}

#[tokio::test]
async fn an_unreachable_server_is_reported_without_failing_the_task() {
    let (project, model) = Project::start_with_model("openai_compatible").await;
    let closed_address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let settings = json!({ "name": "mail", "url": format!("http://{closed_address}/mcp?secret=hush") });
    project
        .app
        .sign_in_as_admin()
        .await
        .post(&format!("/ai/agents/{}/mcp-servers", project.agent_id), settings)
        .await
        .expect_json();
    let task = project.create_task().await;
    let request = model.next_request().await;
    assert!(!request.assert_contains("mail cannot be used").prompt().contains("hush"));
    request.respond_with_message("", &build_completion_calls());
    task.wait_for_status("completed").await;
}

#[tokio::test]
async fn a_server_that_rejects_its_token_is_reported_with_its_status() {
    let (project, model) = Project::start_with_model("openai").await;
    let server = MockServer::start(|_| Some(StatusCode::UNAUTHORIZED.into_response())).await;
    let settings = json!({ "name": "mail", "url": server.origin, "token": "wrong" });
    project
        .app
        .sign_in_as_admin()
        .await
        .post(&format!("/ai/agents/{}/mcp-servers", project.agent_id), settings)
        .await
        .expect_json();
    project.create_task().await;
    assert!(!model.next_request().await.assert_contains("401 Unauthorized").prompt().contains("rmcp::"));
}

#[tokio::test]
async fn a_grant_does_not_transfer_to_another_server_of_the_same_name() {
    let (project, model) = Project::start_with_model("anthropic").await;
    let server = attach_mcp_server(&project).await;
    let task = project.create_task().await;
    model.next_request().await.respond_with_call(TOOL, json!({ "to": "accounts" }));
    task.wait_for_field("pending_approval").await;
    task.decide_approval(json!([{ "tool_name": TOOL, "mode": "allow_always" }])).await.expect_json();
    send_tool_result(server.next_request().await, "Sent.", false);
    model.next_request().await.respond_with_message("", &build_completion_calls());
    task.wait_for_status("completed").await;

    let replacement = attach_mcp_server(&project).await;
    assert_eq!(project.get("grants").await["total"], 0);
    let task = project.create_task().await;
    model.next_request().await.respond_with_call(TOOL, json!({ "to": "accounts" }));
    task.wait_for_field("pending_approval").await;
    assert!(replacement.has_no_requests().await);
}

#[tokio::test]
async fn an_approval_does_not_transfer_to_another_server_of_the_same_name() {
    let (project, model) = Project::start_with_model("anthropic").await;
    let _server = attach_mcp_server(&project).await;
    let task = project.create_task().await;
    model.next_request().await.respond_with_call(TOOL, json!({ "to": "accounts" }));
    task.wait_for_field("pending_approval").await;
    let replacement = attach_mcp_server(&project).await;
    task.decide_approval(json!([{ "tool_name": TOOL, "mode": "allow_always" }])).await.expect_json();
    assert_eq!(project.get("grants").await["total"], 0);
    model.next_request().await.assert_result(0, TOOL, "removed or replaced");
    assert!(replacement.has_no_requests().await);
}

/// Starts a task whose agent may call, without review, the tools of a server that answers with `respond`.
async fn start_task_with_tools(respond: fn(&Value) -> Option<Response>) -> (Project, MockModel, MockServer) {
    let (project, model) = Project::start_with_model("openai_compatible").await;
    let server = attach_server(&project, MockServer::start(respond).await).await;
    project.set_approval_rules(&[("^mail__", "allow")]).await;
    project.create_task().await;
    (project, model, server)
}

fn describe_tools(names: impl IntoIterator<Item = String>) -> Value {
    names.into_iter().map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })).collect()
}

#[tokio::test]
async fn a_model_pages_through_all_of_a_large_result() {
    let (_project, model, server) =
        start_task_with_tools(|request| respond_as_mcp_server(request, describe_tools(["export".into()]))).await;
    let expected: String = (0..12_000).map(|row| format!("{row},Müller,{}.50\n", row * 7)).collect();
    model.next_request().await.respond_with_call("mail__export", json!({}));
    send_tool_result(server.next_request().await, &expected, false);

    let notice = regex::Regex::new(r#"\n\[Truncated: .* call_id "(\d+)" and offset (\d+)\.\]$"#).unwrap();
    let mut received = String::new();
    loop {
        let request = model.next_request().await;
        let page = request.results.last().unwrap().1.clone();
        received += &notice.replace(&page, "");
        let Some(found) = notice.captures(&page) else { break };
        request.respond_with_call("read_result", json!({ "call_id": found[1], "offset": found[2] }));
    }
    assert!(received == expected, "received {} of {} bytes", received.len(), expected.len());
}

#[tokio::test]
async fn a_top_level_any_of_is_flattened_for_the_provider_and_still_enforced() {
    let (_project, model, server) = start_task_with_tools(|request| {
        let by_id = json!({ "properties": { "id": { "type": "integer" } }, "required": ["id"] });
        let by_tags = json!({ "properties": { "tags": { "type": "array" } }, "required": ["tags"] });
        respond_as_mcp_server(request, json!([{ "name": "find", "inputSchema": { "anyOf": [by_id, by_tags] } }]))
    })
    .await;
    let request = model.next_request().await;
    let properties = json!({ "id": { "type": "integer" }, "tags": { "type": "array", "items": {} } });
    assert_eq!(
        request.list_tools().iter().find(|tool| tool["name"] == "mail__find").unwrap()["parameters"],
        json!({ "type": "object", "properties": properties })
    );
    request.respond_with_call("mail__find", json!({}));
    let request = model.next_request().await;
    request.assert_result(0, "mail__find", "do not fit the tool's schema");
    request.respond_with_call("mail__find", json!({ "tags": r#"["due"]"# }));
    assert_eq!(server.next_request().await.body["params"]["arguments"], json!({ "tags": ["due"] }));
}

#[tokio::test]
async fn tools_past_the_providers_limit_can_be_found_and_called() {
    let (_project, model, server) = start_task_with_tools(|request| {
        respond_as_mcp_server(request, describe_tools((0..200).map(|index| format!("tool{index}"))))
    })
    .await;
    let request = model.next_request().await;
    assert_eq!((request.list_tools().len(), request.has_tool("mail__tool199")), (128, false));
    request.respond_with_call("find_tools", json!({ "query": "tool199" }));
    let request = model.next_request().await;
    request.assert_result(0, "find_tools", "mail__tool199");
    request.respond_with_call("call_tool", json!({ "name": "mail__tool199", "arguments": { "to": "sales" } }));
    let parameters = server.next_request().await.body["params"].take();
    assert_eq!((&parameters["name"], &parameters["arguments"]), (&json!("tool199"), &json!({ "to": "sales" })));
}

#[tokio::test]
async fn tools_whose_truncated_names_are_equal_are_both_offered() {
    let (_project, model, server) = start_task_with_tools(|request| {
        respond_as_mcp_server(request, describe_tools(["a", "b"].map(|suffix| "x".repeat(70) + suffix)))
    })
    .await;
    for (index, suffix) in ["a", "b"].into_iter().enumerate() {
        let request = model.next_request().await;
        let names = request.list_tools().into_iter().map(|tool| as_str(&tool["name"]).to_string());
        let name = names.filter(|name| name.starts_with("mail__")).nth(index).unwrap();
        assert_eq!(name.len(), 64);
        request.respond_with_call(&name, json!({}));
        let call = server.next_request().await;
        assert_eq!(call.body["params"]["name"], "x".repeat(70) + suffix);
        send_tool_result(call, "Done.", false);
    }
}
