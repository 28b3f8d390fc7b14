//! Creates, updates, deletes and lists agents, and controls which projects may use them.

use super::providers;
use crate::{
    model::{
        Agent, AgentId, AgentSettings, Done, JsonObject, Page, Pagination, Project, ProjectId, Result, Validator,
        limits, require_unchanged,
    },
    server::{
        approval_policy,
        board::{Board, Caller, begin},
        store::{
            ChangeEvent, Record, Tx, UnixMillis,
            agents::{self, AgentRow},
            grants, new_id, projects,
        },
    },
};

const DEFAULT_MAX_ITERATIONS: u32 = 200;
const DEFAULT_TOKEN_BUDGET: u32 = 5_000_000;
const MIN_CONTEXT_TOKENS: u32 = 2000;
const MAX_CONTEXT_TOKENS: u32 = 10_000_000;

/// Validates `settings` and applies them to `agent`, which the caller then stores.
async fn apply_settings(tx: &mut Tx, settings: AgentSettings, agent: &mut AgentRow) -> Result<()> {
    require_unchanged(settings.expected.as_ref(), Agent::from(agent.clone()))?;
    if let Some(model) = settings.model.filter(|model| Some(model) != agent.model.as_ref()) {
        agent.model = providers::validate_model(tx.conn(), &model).await?;
        tx.publish_on_commit(ChangeEvent::AssignmentAvailable(agent.id));
        tx.publish_on_commit(ChangeEvent::AccessChanged);
    }
    let mut validator = Validator::default();
    agent.name = validator.validate_line("name", settings.name.as_ref().unwrap_or(&agent.name), limits::MAX_NAME_CHARS);
    agent.description =
        validator.validate_optional_text("description", settings.description.or(agent.description.take()).as_deref());
    agent.system_prompt = validator
        .validate_optional_text("system_prompt", settings.system_prompt.or(agent.system_prompt.take()).as_deref());
    if let Some(rules) = settings.tool_approval_rules {
        approval_policy::validate_rules(&rules, &mut validator);
        agent.approval_rules = rules;
    }
    validator.validate_json_size("configuration", &settings.configuration, limits::MAX_METADATA_BYTES);
    if let Some(configuration) = settings.configuration {
        agent.configuration = configuration;
    }
    validator.validate_range("max_iterations", settings.max_iterations, 1, 1_000_000);
    validator.validate_range("lease_seconds", settings.lease_seconds, 1, limits::MAX_LEASE_SECONDS);
    validator.validate_range("token_budget", settings.token_budget, 1, u32::MAX);
    if let Some(context_tokens) = settings.context_tokens {
        agent.context_tokens = Some(context_tokens).filter(|token_count| *token_count > 0);
        validator.validate_range("context_tokens", agent.context_tokens, MIN_CONTEXT_TOKENS, MAX_CONTEXT_TOKENS);
    }
    agent.token_budget = settings.token_budget.unwrap_or(agent.token_budget);
    agent.max_iterations = settings.max_iterations.unwrap_or(agent.max_iterations);
    agent.lease_seconds = settings.lease_seconds.or(agent.lease_seconds);
    agent.updated_at = UnixMillis::now();
    validator.finish()
}

impl Board {
    pub async fn create_agent(&self, caller: &Caller, settings: AgentSettings) -> Result<Agent> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "create_agent", settings);
        let mut agent = AgentRow {
            id: new_id(),
            name: String::new(),
            description: None,
            system_prompt: None,
            model: None,
            token_budget: DEFAULT_TOKEN_BUDGET,
            context_tokens: None,
            configuration: JsonObject::new(),
            approval_rules: Vec::new(),
            max_iterations: DEFAULT_MAX_ITERATIONS,
            lease_seconds: None,
            last_seen_at: None,
            failure: None,
            is_absence_announced: false,
            created_at: UnixMillis::now(),
            updated_at: UnixMillis::now(),
        };
        apply_settings(&mut command.tx, settings, &mut agent).await?;
        agent.insert(command.conn()).await?;
        command.commit(agent.into()).await
    }

    pub async fn update_agent(&self, caller: &Caller, id: AgentId, settings: AgentSettings) -> Result<Agent> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "update_agent", id, settings);
        let mut agent = agents::lock(command.conn(), id).await?;
        apply_settings(&mut command.tx, settings, &mut agent).await?;
        agent.update(command.conn()).await?;
        command.commit(agent.into()).await
    }

    /// Deletes the agent and its threads' grants, and fails its open assignments.
    pub async fn delete_agent(&self, caller: &Caller, id: AgentId) -> Result<Done> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "delete_agent", id);
        agents::lock(command.conn(), id).await?;
        agents::delete(command.conn(), id).await?;
        grants::delete_for_threads_without_agent(command.conn()).await?;
        command.tx.publish_on_commit(ChangeEvent::AccessChanged);
        self.commit_and_reconcile(command, Done {}).await
    }

    pub async fn get_agent(&self, caller: &Caller, id: AgentId) -> Result<Agent> {
        caller.require_manager()?;
        Ok(agents::get(&mut *self.database().read().await?, id).await?.into())
    }

    /// Lists the agents whose name contains `search`, ignoring case.
    pub async fn list_agents(
        &self,
        caller: &Caller,
        search: Option<&str>,
        pagination: Pagination,
    ) -> Result<Page<Agent>> {
        caller.require_manager()?;
        // Filtered here because SQLite folds the case of ASCII only.
        let search_text = search.unwrap_or_default().trim().to_lowercase();
        let mut matching = agents::list_all(&mut *self.database().read().await?).await?;
        matching.retain(|agent| agent.name.to_lowercase().contains(&search_text));
        Ok(pagination.paginate(matching).map(Into::into))
    }

    pub async fn list_agent_projects(
        &self,
        caller: &Caller,
        agent: AgentId,
        pagination: Pagination,
    ) -> Result<Page<Project>> {
        caller.require_manager()?;
        let mut conn = self.database().read().await?;
        agents::get(&mut conn, agent).await?;
        Ok(projects::list_page_by_agent(&mut conn, agent, pagination).await?.map(Into::into))
    }

    /// Allows the owners of `project` to assign `agent` to its threads, or revokes that and removes it from them.
    pub async fn set_agent_allowed(
        &self,
        caller: &Caller,
        agent: AgentId,
        project: ProjectId,
        is_allowed: bool,
    ) -> Result<Done> {
        caller.require_manager()?;
        let mut command = begin!(self, caller, "set_agent_allowed", agent, project, is_allowed);
        agents::get(command.conn(), agent).await?;
        projects::get(command.conn(), project).await?;
        if is_allowed {
            agents::allow_in_project(command.conn(), project, agent).await?;
        } else {
            agents::remove_from_project(command.conn(), project, agent).await?;
            grants::delete_for_threads_without_agent(command.conn()).await?;
        }
        self.commit_and_reconcile(command, Done {}).await
    }
}
