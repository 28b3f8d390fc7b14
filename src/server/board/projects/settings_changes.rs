//! Dispatches each change from a settings page to the command that the HTTP API also uses.

use crate::{
    model::{
        AgentSettings, KeyRequest, KnowledgeBaseSettings, NewProject, Result, SettingsChange, SettingsChangeResult,
        Validator, limits,
    },
    server::{
        board::{Board, Caller, IfExists},
        json,
    },
};

impl Board {
    /// Applies `change`. The result has a new secret to show or a page to open, if the change produces one.
    pub async fn change_settings(&self, caller: &Caller, change: SettingsChange) -> Result<SettingsChangeResult> {
        use SettingsChange::*;
        let show_secret =
            |secret| Ok(SettingsChangeResult { secret, origin: self.config().origin().into(), page: None });
        let redirect_to =
            |page: String| Ok(SettingsChangeResult { page: Some(page), ..SettingsChangeResult::default() });
        match change {
            CreateProject(new) => {
                return redirect_to(format!("/projects/{}", self.create_project(caller, new).await?.id));
            }
            CreateAgent(settings) => {
                return redirect_to(format!("/settings/agents/{}", self.create_agent(caller, settings).await?.id));
            }
            DeleteProject(id) => {
                self.delete_project(caller, id).await?;
                return redirect_to("/projects".into());
            }
            DeleteTask(task) => {
                self.delete_task(caller, task).await?;
                return redirect_to(format!("/projects/{}", task.project_id));
            }
            DeleteAgent(id) => {
                self.delete_agent(caller, id).await?;
                return redirect_to("/settings".into());
            }
            CreateKnowledgeBase(agent, name) => {
                let settings = KnowledgeBaseSettings { name: Some(name), ..KnowledgeBaseSettings::default() };
                return redirect_to(format!(
                    "/settings/knowledge/{}",
                    self.create_knowledge_base(caller, agent, settings).await?.id
                ));
            }
            DeleteKnowledgeBase(id) => {
                self.delete_knowledge_base(caller, id).await?;
                return redirect_to("/settings".into());
            }
            ArchiveChat(project, id) => {
                self.set_thread_archived(caller, id, true).await?;
                return redirect_to(format!("/projects/{project}/chats"));
            }
            CreateWebhook(new) => return show_secret(self.create_webhook(caller, new).await?.secret),
            CreateInvite(project, new) => return show_secret(self.create_invite(caller, project, new).await?.url),
            CreateKey(agent, request) => return show_secret(self.create_key(caller, agent, request).await?.key),
            CreateLoginLink(email) => {
                caller.require_admin()?;
                return show_secret(Some(self.create_login_link(Some(&email), None).await?));
            }
            SetUp { project, agent } => return show_secret(self.run_initial_setup(caller, project, agent).await?),
            Account(edit) => {
                self.update_account(caller, json::deserialize(edit)?).await?;
            }
            EditProject(id, edit) => {
                self.update_project(caller, id, json::deserialize(edit)?).await?;
            }
            SetNotifyLevel(project, level) => {
                self.set_notify_level(caller, project, level).await?;
            }
            SetMember(project, membership) => {
                self.set_member(caller, project, membership).await?;
            }
            RemoveMember(project, actor) => {
                self.remove_member(caller, project, actor).await?;
            }
            RevokeInvite(project, id) => {
                self.revoke_invite(caller, project, id).await?;
            }
            CreateLane(project, settings) => {
                self.create_thread(caller, project, json::deserialize(settings)?).await?;
            }
            EditThread(id, settings) => {
                self.update_thread(caller, id, json::deserialize(settings)?).await?;
            }
            ArchiveLane(id) => {
                self.set_thread_archived(caller, id, true).await?;
            }
            RevokeGrant(project, id) => {
                self.revoke_grant(caller, project, id).await?;
            }
            EditAgent(id, settings) => {
                self.update_agent(caller, id, json::deserialize(settings)?).await?;
            }
            AllowAgent(agent, project, is_allowed) => {
                self.set_agent_allowed(caller, agent, project, is_allowed).await?;
            }
            AddProvider(new) => {
                self.set_provider(caller, new, IfExists::Fail).await?;
            }
            SetProvider(new) => {
                self.set_provider(caller, new, IfExists::Replace).await?;
            }
            DeleteProvider(name) => {
                self.delete_provider(caller, &name).await?;
            }
            AddMcpServer(agent, new) => {
                self.set_mcp_server(caller, agent, new, IfExists::Fail).await?;
            }
            DeleteMcpServer(agent, id) => {
                self.delete_mcp_server(caller, agent, id).await?;
            }
            AttachKnowledgeBase(agent, id, is_attached) => {
                self.set_knowledge_base_attached(caller, agent, id, is_attached).await?;
            }
            DeleteDocument(base, id) => {
                self.delete_document(caller, base, id).await?;
            }
            DeleteWebhook(id) => {
                self.delete_webhook(caller, id).await?;
            }
            Resend(webhook, id) => {
                self.resend_delivery(caller, webhook, id).await?;
            }
            DeleteKey(agent, id) => {
                self.delete_key(caller, agent, id).await?;
            }
        }
        Ok(SettingsChangeResult::default())
    }

    /// Creates an agent, a project and an agent key, and returns the key.
    ///
    /// Each of the three commands has its own idempotency key, derived from the caller's.
    async fn run_initial_setup(&self, caller: &Caller, project: String, agent: String) -> Result<Option<String>> {
        let mut validator = Validator::default();
        let project = validator.validate_line("project", &project, limits::MAX_NAME_CHARS);
        let agent = validator.validate_line("agent", &agent, limits::MAX_NAME_CHARS);
        validator.finish()?;
        let caller_for_step = |name: &str| Caller {
            idempotency_key: caller.idempotency_key.as_ref().map(|key| format!("{key}:{name}")),
            ..caller.clone()
        };
        let agent = self
            .create_agent(&caller_for_step("agent"), AgentSettings { name: Some(agent), ..AgentSettings::default() })
            .await?
            .id;
        self.create_project(
            &caller_for_step("project"),
            NewProject { name: project, agent_id: Some(agent), ..NewProject::default() },
        )
        .await?;
        Ok(self.create_key(&caller_for_step("key"), Some(agent), KeyRequest { name: None }).await?.key)
    }
}
