//! Creates, updates and lists projects.

use super::threads::allow_agent;
use crate::{
    model::{
        MemberRole, NewProject, Page, Pagination, Project, ProjectEdit, ProjectId, ProjectStatus, Result,
        ThreadPurpose, Validator, limits, require_unchanged,
    },
    server::{
        board::{Board, Caller, begin},
        store::{
            ChangeEvent, Record, UnixMillis, invites, members, new_id,
            projects::{self, ProjectRow},
            threads::ThreadRow,
        },
    },
};

const DEFAULT_REMINDER_MINUTES: u32 = 24 * 60;
const MAX_REMINDER_MINUTES: u32 = 366 * 24 * 60;

impl Board {
    /// Creates a project and its coordinator thread, with the caller's actor as owner.
    pub async fn create_project(&self, caller: &Caller, new: NewProject) -> Result<Project> {
        let owner = caller.require_actor()?;
        let mut validator = Validator::default();
        let name = validator.validate_line("name", &new.name, limits::MAX_NAME_CHARS);
        let description = validator.validate_optional_text("description", new.description.as_deref());
        validator.require(new.status != Some(ProjectStatus::Archived), "status", "must be `active` for a new project");
        validator.validate_json_size("metadata", &new.metadata, limits::MAX_METADATA_BYTES);
        validator.finish()?;

        let mut command = begin!(self, caller, "create_project", new);
        let id = new_id();
        let now = UnixMillis::now();
        let coordinator = ThreadRow::new(id, ThreadPurpose::Coordinator, "Coordinator".into(), new.agent_id);
        let project = ProjectRow {
            id,
            actor_id: owner,
            name,
            description,
            coordinator_thread_id: coordinator.id,
            metadata: new.metadata.unwrap_or_default(),
            remind_after_minutes: DEFAULT_REMINDER_MINUTES,
            created_at: now,
            updated_at: now,
            archived_at: None,
        };
        project.insert(command.conn()).await?;
        if let Some(agent) = new.agent_id {
            allow_agent(command.conn(), caller, id, agent).await?;
        }
        coordinator.insert(command.conn()).await?;
        members::set_role(command.conn(), id, owner, MemberRole::Owner).await?;
        command.tx.publish_on_commit(ChangeEvent::AccessChanged);
        command.commit(project.into()).await
    }

    /// Applies `edit`. Archiving also deletes the project's invites and cancels its open tasks.
    pub async fn update_project(&self, caller: &Caller, id: ProjectId, edit: ProjectEdit) -> Result<Project> {
        self.authorize(caller, id, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "update_project", id, edit);
        let mut project = projects::lock(command.conn(), id).await?;
        require_unchanged(edit.expected.as_ref(), Project::from(project.clone()))?;
        let mut validator = Validator::default();
        project.name = validator.validate_line("name", &edit.name.unwrap_or(project.name), limits::MAX_NAME_CHARS);
        project.description =
            validator.validate_optional_text("description", edit.description.or(project.description).as_deref());
        validator.validate_range("remind_after_minutes", edit.remind_after_minutes, 0, MAX_REMINDER_MINUTES);
        project.remind_after_minutes = edit.remind_after_minutes.unwrap_or(project.remind_after_minutes);
        validator.finish()?;
        project.updated_at = UnixMillis::now();
        project.archived_at = match edit.status {
            Some(ProjectStatus::Archived) => project.archived_at.or(Some(project.updated_at)),
            Some(ProjectStatus::Active) => None,
            None => project.archived_at,
        };
        project.update(command.conn()).await?;
        command.tx.publish_on_commit(ChangeEvent::AccessChanged);
        if edit.status != Some(ProjectStatus::Archived) {
            return command.commit(project.into()).await;
        }
        invites::delete_by_project(command.conn(), id).await?;
        self.commit_and_reconcile(command, project.into()).await
    }

    pub async fn get_project(&self, caller: &Caller, id: ProjectId) -> Result<Project> {
        self.authorize(caller, id, MemberRole::Viewer).await?;
        Ok(projects::get(&mut *self.database().read().await?, id).await?.into())
    }

    /// Lists the projects of the caller's actor, or all projects for a backend that names no actor.
    pub async fn list_projects(
        &self,
        caller: &Caller,
        include_archived: bool,
        pagination: Pagination,
    ) -> Result<Page<Project>> {
        caller.reject_scoped()?;
        let mut conn = self.database().read().await?;
        Ok(projects::list_page(&mut conn, caller.actor_id(), include_archived, pagination).await?.map(Into::into))
    }
}
