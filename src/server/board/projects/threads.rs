//! Threads (lanes and chats) and their tool grants.

use crate::{
    model::{
        AgentId, Assignment, Done, Error, ErrorCode, Grant, GrantId, MemberRole, Page, Pagination, ProjectId, Result,
        Thread, ThreadId, ThreadPurpose, ThreadSettings, Validator, limits, require_unchanged,
    },
    server::{
        board::{Board, Caller, begin, command_transaction::CommandTransaction},
        store::{
            ChangeEvent, Conn, Record, UnixMillis, agents, assignments, grants,
            tasks::{self, TaskRow},
            threads::{self, ThreadRow},
        },
    },
};

/// Allows `agent` in `project` if `caller` is a manager. For any other caller, requires that it is already allowed.
pub(super) async fn allow_agent(conn: &mut Conn, caller: &Caller, project: ProjectId, agent: AgentId) -> Result<()> {
    if caller.is_manager() {
        agents::get(conn, agent).await?;
        agents::allow_in_project(conn, project, agent).await
    } else if agents::is_allowed(conn, project, agent).await? {
        Ok(())
    } else {
        Err(ErrorCode::Forbidden.with_message("This project may not use that agent. An administrator can allow it."))
    }
}

/// Validates `settings` and applies them to `thread`, which the caller then stores. A new agent deletes the thread's
/// grants.
async fn apply_settings(
    conn: &mut Conn,
    caller: &Caller,
    settings: ThreadSettings,
    thread: &mut ThreadRow,
) -> Result<()> {
    require_unchanged(settings.expected.as_ref(), Thread::from(thread.clone()))?;
    let mut validator = Validator::default();
    thread.title =
        validator.validate_line("title", settings.title.as_ref().unwrap_or(&thread.title), limits::MAX_NAME_CHARS);
    thread.responsibility = validator
        .validate_optional_text("responsibility", settings.responsibility.or(thread.responsibility.take()).as_deref());
    let instructions = settings.system_instructions.or(thread.system_instructions.take());
    thread.system_instructions = validator.validate_optional_text("system_instructions", instructions.as_deref());
    if let Some(tags) = settings
        .capability_tags
        .filter(|tags| validator.validate_max("capability_tags", tags.len(), limits::MAX_TAGS, "tags"))
    {
        thread.capability_tags =
            tags.iter().map(|tag| validator.validate_line("capability_tags", tag, limits::MAX_NAME_CHARS)).collect();
    }
    validator.require(
        settings.thread_purpose.is_none_or(|purpose| purpose == thread.purpose),
        "thread_purpose",
        "cannot change",
    );
    validator.require(settings.reusable != Some(false), "reusable", "can only be true: every lane serves many tasks");
    validator.validate_json_size("metadata", &settings.metadata, limits::MAX_METADATA_BYTES);
    validator.finish()?;

    if let Some(agent) = settings.agent_id.filter(|agent| Some(*agent) != thread.agent_id) {
        allow_agent(conn, caller, thread.project_id, agent).await?;
        grants::delete_by_thread(conn, thread.id).await?;
        thread.agent_id = Some(agent);
    }
    if let Some(metadata) = settings.metadata {
        thread.metadata = metadata;
    }
    thread.accepts_assignments = settings.accepts_assignments.unwrap_or(thread.accepts_assignments);
    thread.updated_at = UnixMillis::now();
    Ok(())
}

/// Converts `thread` to its response type. For a chat, this includes the state of its turn.
pub(super) async fn describe_thread(conn: &mut Conn, thread: ThreadRow) -> Result<Thread> {
    let chat = match thread.purpose {
        ThreadPurpose::Conversation => Some(tasks::get(conn, tasks::get_chat_task_id(thread.id)).await?.into()),
        _ => None,
    };
    Ok(Thread { chat, ..thread.into() })
}

/// Returns the role needed to apply `settings`. Members may manage chats, but only owners set an agent or its
/// instructions.
fn get_required_role(purpose: ThreadPurpose, settings: &ThreadSettings) -> MemberRole {
    let has_no_owner_settings = settings.agent_id.is_none() && settings.system_instructions.is_none();
    if purpose == ThreadPurpose::Conversation && has_no_owner_settings { MemberRole::Member } else { MemberRole::Owner }
}

/// Inserts a lane or chat, which has the coordinator's agent by default. A chat also gets its backing task row.
pub(super) async fn insert_thread(
    conn: &mut Conn,
    caller: &Caller,
    project: ProjectId,
    settings: ThreadSettings,
) -> Result<ThreadRow> {
    let purpose = settings.thread_purpose.unwrap_or(ThreadPurpose::Execution);
    if purpose == ThreadPurpose::Coordinator {
        return Err(Error::invalid(
            "thread_purpose",
            "must be `execution`, `review` or `conversation`: a project has one coordinator",
        ));
    }
    let coordinator = threads::get_coordinator(conn, project).await?;
    let mut thread = ThreadRow::new(project, purpose, String::new(), coordinator.agent_id);
    apply_settings(conn, caller, settings, &mut thread).await?;
    thread.insert(conn).await?;
    if purpose == ThreadPurpose::Conversation {
        TaskRow::for_chat(&thread).insert(conn).await?;
    }
    Ok(thread)
}

impl Board {
    pub async fn create_thread(&self, caller: &Caller, project: ProjectId, settings: ThreadSettings) -> Result<Thread> {
        let purpose = settings.thread_purpose.unwrap_or(ThreadPurpose::Execution);
        self.authorize(caller, project, get_required_role(purpose, &settings)).await?;
        let mut command = begin!(self, caller, "create_thread", project, settings);
        let thread = insert_thread(command.conn(), caller, project, settings).await?;
        let thread = describe_thread(command.conn(), thread).await?;
        command.commit(thread).await
    }

    pub async fn update_thread(&self, caller: &Caller, id: ThreadId, settings: ThreadSettings) -> Result<Thread> {
        let thread = self.authorize_thread(caller, id, MemberRole::Member).await?;
        self.authorize(caller, thread.project_id, get_required_role(thread.purpose, &settings)).await?;
        let mut command = begin!(self, caller, "update_thread", id, settings);
        let mut thread = threads::lock(command.conn(), id).await?;
        apply_settings(command.conn(), caller, settings, &mut thread).await?;
        self.store_thread(command, thread).await
    }

    pub async fn set_thread_archived(&self, caller: &Caller, id: ThreadId, is_archived: bool) -> Result<Thread> {
        let thread = self.authorize_thread(caller, id, MemberRole::Member).await?;
        self.authorize(caller, thread.project_id, get_required_role(thread.purpose, &ThreadSettings::default()))
            .await?;
        if thread.purpose == ThreadPurpose::Coordinator {
            return Err(ErrorCode::Conflict.with_message("The coordinator thread lasts as long as its project."));
        }
        let mut command = begin!(self, caller, "set_thread_archived", id, is_archived);
        let mut thread = threads::lock(command.conn(), id).await?;
        thread.updated_at = UnixMillis::now();
        thread.archived_at = thread.archived_at.or(Some(thread.updated_at)).filter(|_| is_archived);
        self.store_thread(command, thread).await
    }

    /// Stores `thread`, commits `command`, and reconciles the open assignments.
    async fn store_thread(&self, mut command: CommandTransaction, thread: ThreadRow) -> Result<Thread> {
        thread.update(command.conn()).await?;
        command.tx.publish_on_commit(ChangeEvent::MessagesChanged(tasks::get_chat_task_id(thread.id), thread.id));
        let thread = describe_thread(command.conn(), thread).await?;
        self.commit_and_reconcile(command, thread).await
    }

    pub async fn get_thread(&self, caller: &Caller, id: ThreadId) -> Result<Thread> {
        let thread = self.authorize_thread(caller, id, MemberRole::Viewer).await?;
        describe_thread(&mut *self.database().read().await?, thread).await
    }

    pub async fn list_threads(
        &self,
        caller: &Caller,
        project: ProjectId,
        include_archived: bool,
        pagination: Pagination,
    ) -> Result<Page<Thread>> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        let mut conn = self.database().read().await?;
        let page = threads::list_page(&mut conn, project, include_archived, pagination).await?;
        let mut threads = Vec::new();
        for thread in page.data {
            threads.push(describe_thread(&mut conn, thread).await?);
        }
        Ok(pagination.to_page(threads, page.total))
    }

    pub async fn list_thread_assignments(
        &self,
        caller: &Caller,
        id: ThreadId,
        pagination: Pagination,
    ) -> Result<Page<Assignment>> {
        self.authorize_thread(caller, id, MemberRole::Viewer).await?;
        Ok(assignments::list_page_by_thread(&mut *self.database().read().await?, id, pagination).await?.map(Into::into))
    }

    pub async fn list_grants(
        &self,
        caller: &Caller,
        project: ProjectId,
        pagination: Pagination,
    ) -> Result<Page<Grant>> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        Ok(grants::list_page(&mut *self.database().read().await?, project, pagination).await?.map(Into::into))
    }

    pub async fn revoke_grant(&self, caller: &Caller, project: ProjectId, grant: GrantId) -> Result<Done> {
        self.authorize(caller, project, MemberRole::Member).await?;
        let mut command = begin!(self, caller, "revoke_grant", project, grant);
        if !grants::delete(command.conn(), project, grant).await? {
            return Err(Error::not_found("grant"));
        }
        command.commit(Done {}).await
    }

    /// Returns the thread `id` if `caller` has `required_role` in its project. A non-member gets `NotFound`.
    pub(super) async fn authorize_thread(
        &self,
        caller: &Caller,
        id: ThreadId,
        required_role: MemberRole,
    ) -> Result<ThreadRow> {
        caller.reject_agent()?;
        let thread = threads::get(&mut *self.database().read().await?, id).await?;
        match self.authorize(caller, thread.project_id, required_role).await {
            Err(error) if error.code == ErrorCode::NotFound => Err(Error::not_found("thread")),
            result => result.map(|_| thread),
        }
    }
}
