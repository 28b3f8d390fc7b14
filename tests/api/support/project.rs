//! Fixtures for a project, its tasks and their runs.

use std::sync::Arc;

use super::*;

/// A project with an owner, and a coordinator whose agent is named `lead`.
pub struct Project {
    pub app: Arc<TestApp>,
    pub id: String,
    pub path: String,
    pub owner_id: String,
    pub agent_id: String,
    /// A client with the key of the coordinator's agent.
    pub agent: Client,
}

/// A handle to a task, with clients for the backend and for the agent.
pub struct Task {
    pub backend: Client,
    pub agent: Client,
    pub id: String,
    pub project_id: String,
    pub key: String,
    pub path: String,
}

/// A handle to a run, through which a test calls tools as the agent.
#[derive(Clone)]
pub struct Run {
    pub agent: Client,
    /// The response to the claim that started the run.
    pub claim: Value,
}

impl Project {
    /// Starts a server and creates a project on it.
    pub async fn start() -> Self {
        Self::create(Arc::new(TestApp::start().await)).await
    }

    /// Creates a project on `app`, with a new owner and a new agent.
    pub async fn create(app: Arc<TestApp>) -> Self {
        let owner = app.create_actor("Owner").await;
        let (agent_id, agent) = app.create_agent(json!({ "name": "lead" })).await;
        let id = get_id(
            &app.backend
                .post(
                    &format!("/ai/actor-projects?actor_id={owner}"),
                    json!({ "name": "Ledger", "agent_id": agent_id }),
                )
                .await
                .expect_json(),
        );
        Self { app, path: format!("/ai/actor-projects/{id}"), id, owner_id: owner, agent_id, agent }
    }

    pub async fn post(&self, subpath: &str, body: Value) -> TestResponse {
        self.app.backend.post(&format!("{}/{subpath}", self.path), body).await
    }

    pub async fn get(&self, subpath: &str) -> Value {
        self.app.backend.get(&format!("{}/{subpath}", self.path)).await.expect_json()
    }

    /// Simulates a crash and restarts the server on a new port. Recreate `Task` handles with `wrap_task` afterward.
    pub async fn restart(&mut self) {
        let app = Arc::get_mut(&mut self.app).unwrap();
        app.stop().await;
        app.serve().await;
    }

    pub async fn configure_agent(&self, settings: Value) -> TestResponse {
        self.app.backend.patch(&format!("/ai/agents/{}", self.agent_id), settings).await
    }

    /// Replaces the agent's approval rules with `rules`, given as `(pattern, action)`.
    pub async fn set_approval_rules(&self, rules: &[(&str, &str)]) {
        let rules: Vec<_> =
            rules.iter().map(|(pattern, action)| json!({ "pattern": pattern, "action": action })).collect();
        self.configure_agent(json!({ "tool_approval_rules": rules })).await.expect_json();
    }

    /// Creates a thread whose only capability tag is `title`, and returns its id.
    pub async fn create_lane(&self, title: &str, purpose: &str) -> String {
        get_id(
            &self
                .post("threads", json!({ "title": title, "thread_purpose": purpose, "capability_tags": [title] }))
                .await
                .expect_json(),
        )
    }

    /// Adds a new actor with `role`. Returns the actor id and a signed-in client.
    pub async fn add_member(&self, name: &str, role: &str) -> (String, Client) {
        let actor = self.app.create_actor(name).await;
        self.post("members", json!({ "actor_id": actor, "role": role })).await.expect_json();
        (actor.clone(), self.app.sign_in(&actor).await)
    }

    pub async fn create_task(&self) -> Task {
        self.wrap_task(&self.post("board/items", json!({ "title": "Reconcile December" })).await.expect_json())
    }

    /// Returns a handle to `task`, a task as the API returns it.
    pub fn wrap_task(&self, task: &Value) -> Task {
        Task {
            backend: self.app.backend.clone(),
            agent: self.agent.clone(),
            id: get_id(task),
            project_id: self.id.clone(),
            key: as_str(&task["task_key"]).into(),
            path: format!("{}/board/items/{}", self.path, get_id(task)),
        }
    }

    /// Creates a task and claims it as the coordinator.
    pub async fn start_task(&self) -> (Task, Run) {
        let task = self.create_task().await;
        let run = task.claim().await;
        (task, run)
    }

    /// Creates a task that the coordinator has assigned to lanes, with one stage for each of `tags`.
    pub async fn create_assigned_task(&self, tags: &[&str], parallel: bool) -> Task {
        let (task, run) = self.start_task().await;
        run.assign(tags, parallel).await.expect_json();
        task
    }
}

impl Task {
    /// Returns the URL path of `subpath` under this task.
    pub fn build_path(&self, subpath: &str) -> String {
        format!("{}/{subpath}", self.path)
    }

    /// Returns the URL that the task page polls.
    pub fn poll_url(&self) -> String {
        format!("/_taskwatch/task?project_id={}&task_id={}", self.project_id, self.id)
    }

    /// Returns the ids that identify this task to server functions and subscriptions.
    pub fn reference(&self) -> Value {
        json!({ "project_id": self.project_id, "task_id": self.id })
    }

    pub async fn get(&self) -> Value {
        self.backend.get(&self.path).await.expect_json()
    }

    pub async fn get_status(&self) -> String {
        as_str(&self.get().await["status"]).into()
    }

    /// Waits until the task has `status`, and returns the task.
    pub async fn wait_for_status(&self, status: &str) -> Value {
        wait_until(async || Some(self.get().await).filter(|task| task["status"] == status)).await
    }

    /// Waits until the task's `field` is not null, and returns its value.
    pub async fn wait_for_field(&self, field: &str) -> Value {
        wait_until(async || Some(self.get().await[field].take()).filter(|pending| !pending.is_null())).await
    }

    /// Returns the first 1,000 rows of the list at `subpath`.
    pub async fn list(&self, subpath: &str) -> Value {
        self.backend.get(&self.build_path(&format!("{subpath}?limit=1000"))).await.expect_json()["data"].take()
    }

    pub async fn post(&self, subpath: &str, body: Value) -> TestResponse {
        self.backend.post(&self.build_path(subpath), body).await
    }

    pub async fn post_comment(&self, body: &str) -> Value {
        self.post("comments", json!({ "body": body })).await.expect_json()
    }

    /// Submits `approvals` as the decision on the pending approval request.
    pub async fn decide_approval(&self, approvals: Value) -> TestResponse {
        let request = self.get().await["pending_approval"]["request_message_id"].take();
        self.post("approval", json!({ "request_message_id": request, "approvals": approvals })).await
    }

    /// Downloads a workspace file. `query` is its path, optionally followed by more query parameters.
    pub async fn download(&self, query: &str) -> TestResponse {
        self.backend.get(&self.build_path(&format!("filesystem/download?path={query}"))).await
    }

    pub async fn read_journal(&self) -> String {
        self.download("JOURNAL.md").await.text()
    }

    /// Returns `[task, assignments, comments, files, journal, history]`.
    ///
    /// Tests compare two snapshots to show that a rejected request changed nothing.
    pub async fn snapshot_state(&self) -> Value {
        let files = self.backend.get(&self.build_path("filesystem?recursive=true")).await.expect_json();
        json!([
            self.get().await,
            self.list("assignments").await,
            self.list("comments").await,
            files,
            self.read_journal().await,
            self.list("history").await
        ])
    }

    /// Claims an assignment of this task. Returns `None` if none is available within `wait_seconds`.
    pub async fn try_claim(&self, wait_seconds: u32) -> Option<Run> {
        let response =
            self.agent.post("/agent/claim", json!({ "task_key": self.key, "wait_seconds": wait_seconds })).await;
        (response.status != 204).then(|| Run { agent: self.agent.clone(), claim: response.expect_json() })
    }

    pub async fn claim(&self) -> Run {
        self.try_claim(0).await.expect("the task should have a claimable assignment")
    }

    /// Returns `true` if the task has a claimable assignment. As a side effect, claims it.
    pub async fn has_work(&self) -> bool {
        self.try_claim(0).await.is_some()
    }
}

impl Run {
    /// Returns the URL path of `subpath` under this run.
    pub fn build_path(&self, subpath: &str) -> String {
        format!("/agent/runs/{}/{subpath}", as_str(&self.claim["run_id"]))
    }

    pub async fn call_tool(&self, tool: &str, arguments: Value) -> TestResponse {
        self.agent.post(&self.build_path(&format!("tools/{tool}")), arguments).await
    }

    pub async fn send_heartbeat(&self) -> TestResponse {
        self.call_tool("heartbeat", json!({})).await
    }

    pub async fn write_file(&self, path: &str, content: &str) -> TestResponse {
        self.call_tool("write_file", json!({ "path": path, "content": content })).await
    }

    /// Calls `assign_project_task` with one stage for each of `tags`.
    pub async fn assign(&self, tags: &[&str], parallel: bool) -> TestResponse {
        let stages: Vec<_> =
            tags.iter().map(|tag| json!({ "capability_tags": [tag], "instructions": format!("Do {tag}") })).collect();
        self.call_tool("assign_project_task", json!({ "assignments": stages, "parallel": parallel })).await
    }

    pub async fn finish_assignment(&self) {
        self.call_tool("finish_assignment", json!({ "result_summary": SUMMARY })).await.expect_json();
    }

    /// Writes `result.md` and completes the task with it as the artifact.
    pub async fn complete_task(&self) {
        self.write_file("result.md", "# Result").await.expect_json();
        self.call_tool("update_project_task", build_completion()).await.expect_json();
    }
}
