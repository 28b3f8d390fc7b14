//! Tests of conversation threads.

use crate::support::*;

/// A conversation thread, and the client of the user who sends its messages.
struct Chat {
    client: Client,
    path: String,
}

impl Chat {
    async fn start(project: &Project, client: &Client) -> Self {
        let settings = json!({ "title": "Planning", "thread_purpose": "conversation" });
        let thread = get_id(&client.post(&format!("{}/threads", project.path), settings).await.expect_json());
        Self { client: client.clone(), path: format!("/ai/actor-project-threads/{thread}") }
    }

    /// Posts `action` as the `execution_type` of a run request.
    async fn run(&self, action: Value) -> TestResponse {
        self.client.post(&format!("{}/run", self.path), json!({ "execution_type": action })).await
    }

    async fn send_message(&self, message: &str) -> TestResponse {
        self.run(json!({ "new_message": { "message": message } })).await
    }

    async fn get(&self) -> Value {
        self.client.get(&self.path).await.expect_json()
    }

    async fn list_message_texts(&self, query: &str) -> Value {
        pluck(
            &pluck(&self.client.get(&format!("{}/messages{query}", self.path)).await.expect_json()["data"], "content"),
            "text",
        )
    }
}

/// Claims the agent's next assignment, which need not belong to a task.
async fn claim_next(project: &Project) -> Run {
    Run { agent: project.agent.clone(), claim: project.agent.post("/agent/claim", json!({})).await.expect_json() }
}

#[tokio::test]
async fn a_chat_sends_a_webhook_only_for_its_question() {
    let project = Project::start().await;
    let webhook_server = MockServer::start(|_| None).await;
    let admin = project.app.sign_in_as_admin().await;
    let webhook_id = get_id(&admin.post("/webhooks", json!({ "url": webhook_server.origin })).await.expect_json());
    let chat = Chat::start(&project, &project.add_member("Member", "member").await.1).await;
    chat.send_message("Plan the week").await.expect_json();
    claim_next(&project).await.call_tool("ask_user", build_yes_no_question()).await.expect_json();

    let data = webhook_server.next_request().await.body["data"].take();
    let thread = get_id(&chat.get().await);
    assert_eq!((get_id(&data["chat"]), &data["task"]), (thread.clone(), &Value::Null));
    assert!(as_str(&data["url"]).contains(&format!("/chats/{thread}#request-")), "{data}");
    assert_eq!(admin.get(&format!("/webhooks/{webhook_id}/deliveries")).await.expect_json()["total"], 1);
}

#[tokio::test]
async fn a_chat_can_complete_a_task_that_it_created() {
    let project = Project::start().await;
    let chat = Chat::start(&project, &project.add_member("Member", "member").await.1).await;
    chat.send_message("Add a task for the rent").await.expect_json();
    let run = claim_next(&project).await;
    assert_eq!((&run.claim["task"], &run.claim["role"]), (&Value::Null, &json!("conversation")));
    assert_eq!(pluck(&run.claim["messages"], "text"), json!(["Add a task for the rent"]));

    let task = project
        .wrap_task(&run.call_tool("create_project_task", json!({ "title": "Pay the rent" })).await.expect_json());
    assert_eq!(pluck(&project.get("board/items").await["data"], "title"), json!(["Pay the rent"]));
    let coordinator_run = task.claim().await;
    run.write_file("result.md", "x").await.assert_invalid("task_key is required");
    run.call_tool("write_file", json!({ "task_key": task.key, "path": "result.md", "content": "Paid" }))
        .await
        .expect_json();
    let mut handoff = build_completion();
    handoff["task_key"] = task.key.clone().into();
    run.call_tool("update_project_task", handoff).await.expect_json();

    assert_eq!(as_array(&task.wait_for_status("completed").await["deliverables"]).len(), 1);
    assert_eq!(pluck(&task.list("assignments").await, "status"), json!(["cancelled", "completed"]));
    assert_eq!(coordinator_run.send_heartbeat().await.status, 409);
    assert_eq!(
        chat.list_message_texts("?limit=1").await,
        json!([format!("I marked {} as completed. {SUMMARY}", task.key)])
    );
    assert_eq!(chat.get().await["turn_status"], "completed");
}

#[tokio::test]
async fn a_new_message_preempts_the_current_turn() {
    let project = Project::start().await;
    let chat = Chat::start(&project, &project.app.sign_in(&project.owner_id).await).await;
    let first = chat.send_message("One").await.expect_json()["conversation_id"].take();
    let replaced = claim_next(&project).await;
    chat.send_message("Two").await.expect_json();
    replaced.call_tool("reply", json!({ "text": "Late" })).await.assert_error(409, "preempted", "claim again");

    claim_next(&project).await.call_tool("reply", json!({ "text": "Done" })).await.expect_json();
    assert_eq!(chat.list_message_texts(&format!("?after_id={}&limit=1", as_str(&first))).await, json!(["Two"]));
}

#[tokio::test]
async fn an_answer_to_a_chat_question_resumes_the_turn() {
    let project = Project::start().await;
    let chat = Chat::start(&project, &project.app.sign_in(&project.owner_id).await).await;
    chat.send_message("One").await.expect_json();
    claim_next(&project).await.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    let question = chat.get().await["pending_question"]["id"].take();
    chat.run(json!({ "answer": { "pending_question_id": question, "freeform_text": "Yes" } })).await.expect_json();
    let run = claim_next(&project).await;
    assert_eq!(run.claim["resume"]["freeform_text"], "Yes");
    run.call_tool("reply", json!({ "text": "Done" })).await.expect_json();
}

#[tokio::test]
async fn cancelling_a_chat_turn_ends_its_run() {
    let project = Project::start().await;
    let chat = Chat::start(&project, &project.app.sign_in(&project.owner_id).await).await;
    chat.send_message("One").await.expect_json();
    let run = claim_next(&project).await;
    chat.run(json!({ "cancel": {} })).await.expect_json();
    run.send_heartbeat().await.assert_error(409, "cancelled", "Stop");
}

#[tokio::test]
async fn an_invalid_chat_message_is_rejected() {
    let project = Project::start().await;
    let chat = Chat::start(&project, &project.app.sign_in(&project.owner_id).await).await;
    chat.send_message(" \n").await.assert_invalid("message");
    chat.run(json!({ "new_message": { "message": "x", "files": [] } })).await.assert_error(
        400,
        "unsupported_field",
        "files",
    );
}

#[tokio::test]
async fn a_chat_turn_has_only_its_senders_permissions() {
    let project = Project::start().await;
    let (member, client) = project.add_member("Member", "member").await;
    let chat = Chat::start(&project, &client).await;
    chat.send_message("Make a task").await.expect_json();
    let run = claim_next(&project).await;
    project.post("members", json!({ "actor_id": member, "role": "viewer" })).await.expect_json();
    run.call_tool("create_project_task", json!({ "title": "x" })).await.assert_error(403, "forbidden", "sender");
    assert_eq!(chat.send_message("Again").await.status, 403);
}

#[tokio::test]
async fn a_task_run_cannot_read_another_task() {
    let project = Project::start().await;
    let own = project.create_task().await;
    let other = project.create_task().await;
    own.claim().await.call_tool("get_project_task", json!({ "task_key": other.key })).await.assert_error(
        403,
        "forbidden",
        "its own task",
    );
}

#[tokio::test]
async fn a_models_reply_is_stored_in_the_chat_history() {
    for kind in PROVIDERS {
        let (project, model) = Project::start_with_model(kind).await;
        let chat = Chat::start(&project, &project.app.sign_in(&project.owner_id).await).await;
        chat.send_message("What is open?").await.expect_json();
        model.next_request().await.respond_with_call("list_project_tasks", json!({}));
        model.next_request().await.respond_with_message("Nothing is **open**.", &[]);
        wait_until(async || (chat.get().await["turn_status"] == "completed").then_some(())).await;
        assert_eq!(
            chat.list_message_texts("").await,
            json!(["What is open?", "list_project_tasks", "Nothing is **open**."])
        );

        chat.send_message("Thanks").await.expect_json();
        let request = model.next_request().await;
        request
            .assert_contains("Owner: What is open?")
            .assert_contains("Nothing is **open**.")
            .assert_contains("Owner: Thanks");
        request.respond_with_error(401, "authentication_error", "No");
        wait_until(async || (chat.get().await["turn_status"] == "failed").then_some(())).await;
        assert!(chat.list_message_texts("?limit=1").await.to_string().contains("refused its API key"));
    }
}
