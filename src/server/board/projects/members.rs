//! Project members, with their roles and notification levels.

use crate::{
    model::{
        ActorId, Done, Error, ErrorCode, Member, MemberRole, Membership, NotifyLevel, Page, Pagination, ProjectId,
        Result,
    },
    server::{
        board::{Board, Caller, begin, command_transaction::CommandTransaction},
        store::{ChangeEvent, actors, credentials, invites, members, notifications, projects},
    },
};

impl Board {
    pub async fn list_members(
        &self,
        caller: &Caller,
        project: ProjectId,
        pagination: Pagination,
    ) -> Result<Page<Member>> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        members::list_page(&mut *self.database().read().await?, project, pagination).await
    }

    /// Adds a member or changes their role.
    pub async fn set_member(&self, caller: &Caller, project: ProjectId, membership: Membership) -> Result<Member> {
        self.authorize(caller, project, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "set_member", project, membership);
        projects::lock(command.conn(), project).await?;
        let actor = actors::get(command.conn(), membership.actor_id).await?;
        members::set_role(command.conn(), project, actor.id, membership.role).await?;
        require_owner(&mut command, project).await?;
        if membership.role != MemberRole::Owner {
            invites::delete_by_creator(command.conn(), project, actor.id).await?;
        }
        let notify = members::get_notify_level(command.conn(), project, actor.id).await?;
        command.commit(Member { actor_id: actor.id, name: actor.name().into(), role: membership.role, notify }).await
    }

    /// Removes `actor` from `project`, and deletes their invites, embed tokens and notifications for it.
    pub async fn remove_member(&self, caller: &Caller, project: ProjectId, actor: ActorId) -> Result<Done> {
        self.authorize(caller, project, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "remove_member", project, actor);
        projects::lock(command.conn(), project).await?;
        if !members::delete(command.conn(), project, actor).await? {
            return Err(Error::not_found("member"));
        }
        require_owner(&mut command, project).await?;
        invites::delete_by_creator(command.conn(), project, actor).await?;
        credentials::delete_embed_tokens(command.conn(), project, actor).await?;
        notifications::delete_by_project(command.conn(), project, actor).await?;
        command.tx.publish_on_commit(ChangeEvent::NotificationsChanged(actor));
        command.commit(Done {}).await
    }

    /// Sets the caller's own notification level for `project`.
    pub async fn set_notify_level(&self, caller: &Caller, project: ProjectId, level: NotifyLevel) -> Result<Done> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        let actor = caller.require_actor()?;
        let mut command = begin!(self, caller, "set_notify_level", project, level);
        members::set_notify_level(command.conn(), project, actor, level).await?;
        command.commit(Done {}).await
    }
}

/// Fails with `Conflict` if `project` has no owner left. Also invalidates cached roles on commit.
async fn require_owner(command: &mut CommandTransaction, project: ProjectId) -> Result<()> {
    command.tx.publish_on_commit(ChangeEvent::AccessChanged);
    if !members::has_owner(command.conn(), project).await? {
        return Err(ErrorCode::Conflict.with_message("A project needs an owner. Make someone else one first."));
    }
    Ok(())
}
