//! Sets up the example project through the backend API, as an external client would.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    model::{ActorId, Agent, JsonObject, Key, NewKey, Page, Project, ProjectId, Result, Thread},
    worker::{Client, example},
};

const KEY_NAME: &str = "Demo";
const PROJECT_DESCRIPTION: &str =
    "Tasks here go to a scripted example agent, which uses no model. Attach text files, and it reports on their words.";

/// Returns `true` if `metadata`, an agent's configuration or a project's metadata, has the example's marker.
fn is_example(metadata: &JsonObject) -> bool {
    metadata.contains_key("taskwatch_example")
}

/// Finds or creates the example agent and project, starts the agent, and returns the project's id.
///
/// `turn_delay` is how long the agent waits before each turn.
pub async fn start_example(origin: &str, backend_key: &str, owner: ActorId, turn_delay: Duration) -> Result<ProjectId> {
    let backend = Client::new(origin, backend_key)?;
    let marker = json!({ "taskwatch_example": true });

    let agents: Page<Agent> = backend.get("/ai/agents?limit=1000").await?;
    let agent = match agents.data.into_iter().find(|agent| is_example(&agent.configuration)) {
        Some(agent) => agent,
        None => {
            backend
                .post("/ai/agents", &json!({ "name": example::NAME, "lease_seconds": 30, "configuration": marker }))
                .await?
        }
    };

    let projects: Page<Project> = backend.get(&format!("/ai/agents/{}/projects", agent.id)).await?;
    let project = match projects.data.into_iter().find(|project| is_example(&project.metadata)) {
        Some(project) => project,
        None => {
            let project = json!({ "name": "Example project", "description": PROJECT_DESCRIPTION, "agent_id": agent.id, "metadata": marker });
            backend.post(&format!("/ai/actor-projects?actor_id={owner}"), &project).await?
        }
    };
    let threads_path = format!("/ai/actor-projects/{}/threads", project.id);
    if backend.get::<Page<Thread>>(&threads_path).await?.total == 1 {
        backend
            .post::<Thread>(&threads_path, &json!({ "title": "Text analysis", "capability_tags": [example::LANE_TAG] }))
            .await?;
    }

    // Keys are stored hashed and cannot be read back, so each start replaces the previous key.
    let keys_path = format!("/ai/agents/{}/keys", agent.id);
    for old_key in backend.get::<Page<Key>>(&keys_path).await?.data.iter().filter(|key| key.name == KEY_NAME) {
        backend
            .send_json::<Value>(backend.build_request(Method::DELETE, &format!("{keys_path}/{}", old_key.id)))
            .await?;
    }
    let key: NewKey = backend.post(&keys_path, &json!({ "name": KEY_NAME })).await?;
    tokio::spawn(example::run_agent(Client::new(origin, &key.key.unwrap_or_default())?, turn_delay));
    Ok(project.id)
}
