//! Queries for the settings pages.

use std::collections::HashMap;

use serde_json::json;

use crate::{
    model::{
        AgentDetails, AgentId, AgentSummary, ApprovalAction, ApprovalRule, KnowledgeBase, KnowledgeBaseId,
        KnowledgeBaseSummary, KnowledgeDetails, Member, MemberRole, Pagination, ProjectId, ProjectSettings, Result,
        ServerSettings, Thread, ThreadSummary, Topic, Validator, Versioned, limits,
    },
    server::{
        approval_policy::{self, ToolCall, ToolExecutor},
        board::{Board, Caller},
        json, secret,
        store::{
            actors,
            agents::{self, AgentRow},
            members, projects, threads,
        },
        tools,
    },
};

const LARGEST_PAGE: Pagination = Pagination::first(limits::MAX_PAGE_ROWS);

fn summarize_agents(agents: Vec<AgentRow>) -> Vec<AgentSummary> {
    agents
        .into_iter()
        .map(|agent| AgentSummary {
            id: agent.id,
            name: agent.name,
            model: agent.model,
            last_seen_at: agent.last_seen_at.map(Into::into),
            is_failing: agent.failure.is_some(),
        })
        .collect()
}

impl Board {
    /// Returns the data for a project's settings page. Only an owner gets its invites.
    pub async fn get_project_settings(&self, caller: &Caller, id: ProjectId) -> Result<Versioned<ProjectSettings>> {
        self.read_versioned(caller, Topic::Settings, self.read_project_settings(caller, id)).await
    }

    async fn read_project_settings(&self, caller: &Caller, id: ProjectId) -> Result<ProjectSettings> {
        let role = self.authorize(caller, id, MemberRole::Viewer).await?;
        let project = self.get_project(caller, id).await?;
        let to_summary = |thread: Thread| ThreadSummary {
            id: thread.id,
            title: thread.title,
            purpose: thread.thread_purpose,
            agent_id: thread.agent_id,
            capability_tags: thread.capability_tags,
            system_instructions: thread.system_instructions,
        };
        let (notify, agents, threads) = {
            let mut conn = self.database().read().await?;
            let agents = if caller.is_manager() {
                agents::list_all(&mut conn).await?
            } else {
                agents::list_allowed(&mut conn, id).await?
            };
            let threads =
                threads::list_active(&mut conn, id).await?.into_iter().map(Thread::from).map(to_summary).collect();
            (
                members::get_notify_level(&mut conn, id, caller.require_actor()?).await?,
                summarize_agents(agents),
                threads,
            )
        };
        let mut members = self.list_members(caller, id, LARGEST_PAGE).await?.data;
        self.disambiguate_names(&mut members, role).await?;
        Ok(ProjectSettings {
            name: project.name,
            description: project.description,
            is_archived: project.archived_at.is_some(),
            role,
            notify,
            remind_after_minutes: project.remind_after_minutes,
            agents,
            members,
            invites: if role == MemberRole::Owner {
                self.list_invites(caller, id, LARGEST_PAGE).await?.data
            } else {
                Vec::new()
            },
            threads,
            grants: self.list_grants(caller, id, LARGEST_PAGE).await?.data,
        })
    }

    /// Appends an identifier to each name that several `members` share. Only an owner sees emails and external keys.
    async fn disambiguate_names(&self, members: &mut [Member], viewer_role: MemberRole) -> Result<()> {
        let mut name_counts = HashMap::<String, u32>::new();
        for member in members.iter() {
            *name_counts.entry(member.name.clone()).or_default() += 1;
        }
        for member in members.iter_mut().filter(|member| name_counts[&member.name] > 1) {
            let identifier = if viewer_role == MemberRole::Owner {
                let actor = actors::get(&mut *self.database().read().await?, member.actor_id).await?;
                actor.email.unwrap_or(actor.external_key)
            } else {
                member.actor_id.to_string()
            };
            member.name = format!("{} ({identifier})", member.name);
        }
        Ok(())
    }

    /// Returns the id and name of each of the caller's archived projects.
    pub async fn list_archived_projects(&self, caller: &Caller) -> Result<Vec<(ProjectId, String)>> {
        let projects = self.list_projects(caller, true, LARGEST_PAGE).await?.data.into_iter();
        Ok(projects.filter(|project| project.archived_at.is_some()).map(|project| (project.id, project.name)).collect())
    }

    /// Returns the data for the administrator's settings page.
    pub async fn get_server_settings(&self, caller: &Caller) -> Result<ServerSettings> {
        caller.require_admin()?;
        let backend_keys = self.list_keys(caller, None, LARGEST_PAGE).await?.data;
        let providers = self.list_providers(caller).await?;
        let knowledge_bases = self.summarize_knowledge_bases(caller, &[]).await?;
        let webhooks = self.list_webhooks(caller, LARGEST_PAGE).await?.data;
        let mut conn = self.database().read().await?;
        let projects = projects::list_page(&mut conn, None, false, LARGEST_PAGE)
            .await?
            .map(|project| (project.id, project.name))
            .data;
        let accounts = actors::list_with_email(&mut conn, LARGEST_PAGE)
            .await?
            .map(|actor| (actor.name().into(), actor.email.unwrap_or_default()))
            .data;
        Ok(ServerSettings {
            agents: summarize_agents(agents::list_all(&mut conn).await?),
            providers,
            knowledge_bases,
            backend_keys,
            webhooks,
            projects,
            accounts,
            origin: self.config().origin().into(),
            ntfy_topic: secret::generate_token()?[..27].into(),
        })
    }

    /// Lists the knowledge bases, and flags those that are in `attached`.
    async fn summarize_knowledge_bases(
        &self,
        caller: &Caller,
        attached: &[KnowledgeBase],
    ) -> Result<Vec<KnowledgeBaseSummary>> {
        let to_summary = |base: KnowledgeBase| KnowledgeBaseSummary {
            is_attached: attached.iter().any(|attached| attached.id == base.id),
            id: base.id,
            name: base.name,
            documents: base.documents_count,
        };
        Ok(self.list_knowledge_bases(caller, None, LARGEST_PAGE).await?.map(to_summary).data)
    }

    /// Returns the data for a knowledge base's settings page.
    pub async fn get_knowledge_details(&self, caller: &Caller, id: KnowledgeBaseId) -> Result<KnowledgeDetails> {
        let name = self.get_knowledge_base(caller, id).await?.name;
        Ok(KnowledgeDetails { name, documents: self.list_documents(caller, id, LARGEST_PAGE).await?.data })
    }

    /// Returns the data for an agent's settings page.
    pub async fn get_agent_details(&self, caller: &Caller, id: AgentId) -> Result<AgentDetails> {
        let agent = self.get_agent(caller, id).await?;
        let keys = self.list_keys(caller, Some(id), LARGEST_PAGE).await?.data;
        let allowed = self.list_agent_projects(caller, id, LARGEST_PAGE).await?.data;
        let projects = projects::list_page(&mut *self.database().read().await?, None, false, LARGEST_PAGE).await?;
        let attached = self.list_knowledge_bases(caller, Some(id), LARGEST_PAGE).await?.data;
        Ok(AgentDetails {
            model: agent.model,
            token_budget: agent.token_budget,
            context_tokens: agent.context_tokens,
            providers: self.list_providers(caller).await?,
            mcp_servers: self.list_mcp_servers(caller, id).await?,
            knowledge_bases: self.summarize_knowledge_bases(caller, &attached).await?,
            origin: self.config().origin().into(),
            name: agent.name,
            system_prompt: agent.system_prompt,
            max_iterations: agent.max_iterations,
            lease_seconds: agent.lease_seconds,
            default_lease_seconds: self.config().lease_seconds,
            failure: agent.failure,
            rules: agent.tool_approval_rules,
            last_seen_at: agent.last_seen_at,
            keys,
            projects: projects
                .map(|project| {
                    (project.id, project.name, allowed.iter().any(|allowed_project| allowed_project.id == project.id))
                })
                .data,
        })
    }

    /// Returns a sentence that explains how `rules`, which need not be saved, would treat a call of `tool_name`.
    ///
    /// `arguments` is a JSON object, a shell line that stands for `{"command": …}`, or empty.
    pub fn explain_rules(
        &self,
        caller: &Caller,
        rules: &[ApprovalRule],
        tool_name: &str,
        arguments: &str,
    ) -> Result<String> {
        caller.require_manager()?;
        let mut validator = Validator::default();
        approval_policy::validate_rules(rules, &mut validator);
        let tool_name = validator.validate_line("tool_name", tool_name, limits::MAX_NAME_CHARS);
        let arguments = validator.validate_text("arguments", arguments);
        validator.finish()?;
        let arguments = match arguments.trim() {
            "" => json!({}),
            object if object.starts_with('{') => json::parse(object.as_bytes())?,
            command => json!({ "command": command }),
        };
        let executor = match tools::find(&tool_name) {
            Ok(tool) if !tool.uses_approval_policy => return Ok("Allowed: no rule applies to this board tool.".into()),
            Ok(_) => ToolExecutor::Server,
            Err(_) => ToolExecutor::Agent,
        };
        let decision = approval_policy::apply_rules(rules, &ToolCall::new(&tool_name, executor, &(&arguments).into()))?;
        let action = match decision.action {
            ApprovalAction::Allow => "Allowed",
            ApprovalAction::Review => "Reviewed by a person",
            ApprovalAction::Deny => "Denied",
        };
        let rule_names: Vec<_> = decision.rule_indices.iter().map(|index| format!("rule {}", index + 1)).collect();
        Ok(if !rule_names.is_empty() {
            format!("{action}, by {}.", rule_names.join(" and "))
        } else if decision.is_unverifiable {
            format!("{action}: the line has a substitution, a redirect or other syntax that rules cannot check.")
        } else if executor == ToolExecutor::Server {
            format!("{action}: no rule matches, and it is one of the board's own tools.")
        } else if arguments.get("command").is_some() {
            format!("{action}: a command matches no rule.")
        } else {
            format!("{action}: no rule matches.")
        })
    }
}
