//! Authenticates tokens, and authorizes access to projects and tasks.

use std::sync::Arc;

use tracing::field::display;

use crate::{
    model::{ActorId, Error, ErrorCode, MemberRole, ProjectId, Result, TaskId, TaskRef, TokenScope},
    server::{
        board::{Board, Caller},
        cache::Identity,
        secret,
        store::{
            actors,
            credentials::{self, CredentialKind, CredentialRow},
            members, projects,
            tasks::{self, TaskHead},
        },
    },
};

fn invalid_token_error() -> Error {
    ErrorCode::Unauthenticated
        .with_message("This key, token or session is not valid: it may have expired or been revoked.")
}

impl Board {
    /// Returns the caller that the key, embed token or session `token` belongs to.
    pub async fn authenticate(&self, token: &str) -> Result<Caller> {
        self.get_identity(&secret::sha256(token.trim())).await.map(Caller::from_identity)
    }

    /// Fails if `caller`'s credential has expired or been revoked since a long-running request began.
    pub async fn revalidate_credential(&self, caller: &Caller) -> Result<()> {
        let is_stored = !matches!(
            caller.credential().kind,
            CredentialKind::Host | CredentialKind::HostSession | CredentialKind::Runner
        );
        if is_stored {
            self.get_identity(&caller.credential().hash).await?;
        }
        Ok(())
    }

    /// Returns the identity for the token `hash`, from the cache if possible.
    ///
    /// Every request starts here or in [`Self::authenticate_host_user`], so this first applies other servers' change
    /// events.
    pub(in crate::server::board) async fn get_identity(&self, hash: &str) -> Result<Arc<Identity>> {
        self.database().sync_change_events().await;
        let identity = self.caches().identities.get_or_load(hash.into(), self.load_identity(hash)).await?;
        if identity.credential.has_expired() { Err(invalid_token_error()) } else { Ok(identity) }
    }

    /// Reads the identity for `hash`. One-time links and tickets are rejected: they must be redeemed for a session.
    async fn load_identity(&self, hash: &str) -> Result<Arc<Identity>> {
        if self.admin_key_hash() == Some(hash) {
            let credential =
                CredentialRow { hash: hash.into(), ..CredentialRow::transient(CredentialKind::BackendKey, "Backend") };
            return Ok(Arc::new(Identity { credential, person: None }));
        }
        let mut conn = self.database().read().await?;
        let credential = credentials::find(&mut conn, hash).await?;
        let is_reusable =
            |credential: &CredentialRow| !matches!(credential.kind, CredentialKind::Link | CredentialKind::Ticket);
        let credential = credential.filter(is_reusable).ok_or_else(invalid_token_error)?;
        let person = match credential.actor_id {
            Some(actor) => Some(actors::get(&mut conn, actor).await?),
            None => None,
        };
        Ok(Arc::new(Identity { credential, person }))
    }

    /// Makes a backend `caller` act on behalf of `actor`, whose role then applies. Any other caller may name only
    /// itself.
    pub async fn act_as(&self, mut caller: Caller, actor: ActorId) -> Result<Caller> {
        if caller.is_backend() {
            caller.on_behalf_of = Some(Arc::new(actors::get(&mut *self.database().read().await?, actor).await?));
        } else if caller.actor_id() != Some(actor) {
            return Err(ErrorCode::Forbidden.with_message("Only a backend key may name another actor_id."));
        }
        Ok(caller)
    }

    /// Returns `caller`'s role in `project`, or `Forbidden` if it is below `required_role`.
    ///
    /// A non-member gets `NotFound`, as for a project that does not exist.
    pub(in crate::server::board) async fn authorize(
        &self,
        caller: &Caller,
        project: ProjectId,
        required_role: MemberRole,
    ) -> Result<MemberRole> {
        self.authorize_scoped(caller, project, None, required_role).await
    }

    /// Authorizes access to `project`, or to `task` in it. An embed token limits both the resources and the role of its
    /// actor.
    async fn authorize_scoped(
        &self,
        caller: &Caller,
        project: ProjectId,
        task: Option<TaskId>,
        required_role: MemberRole,
    ) -> Result<MemberRole> {
        caller.reject_agent()?;
        let max_role = match caller.scope() {
            Some(scope)
                if scope.project_id != project || scope.task_id.is_some_and(|scope_task| Some(scope_task) != task) =>
            {
                return Err(Error::not_found(if task.is_some() { "task" } else { "project" }));
            }
            Some(TokenScope { read_only: true, .. }) => MemberRole::Viewer,
            Some(_) => MemberRole::Member,
            None => MemberRole::Owner,
        };
        let actor = caller.actor_id();
        let load_role = async {
            let mut conn = self.database().read().await?;
            match actor {
                Some(actor) => members::find_role(&mut conn, project, actor).await,
                None => projects::get(&mut conn, project).await.map(|_| Some(MemberRole::Owner)),
            }
        };
        let role = self
            .caches()
            .roles
            .get_or_load((project, actor), load_role)
            .await?
            .ok_or_else(|| Error::not_found("project"))?
            .min(max_role);
        if role < required_role {
            return Err(ErrorCode::Forbidden
                .with_message(format!("This needs the project's {required_role} role; yours is {role}.")));
        }
        Ok(role)
    }

    /// Like [`Self::authorize`], and also checks that the task is in the project and returns its cached head.
    pub(in crate::server::board) async fn authorize_task(
        &self,
        caller: &Caller,
        task: TaskRef,
        required_role: MemberRole,
    ) -> Result<(MemberRole, TaskHead)> {
        let role = self.authorize_scoped(caller, task.project_id, Some(task.task_id), required_role).await?;
        tracing::Span::current().record("task_id", display(task.task_id));
        let load_head = async { tasks::get_head(&mut *self.database().read().await?, task.task_id).await };
        let head = self.caches().task_heads.get_or_load(task.task_id, load_head).await?;
        if head.project_id == task.project_id { Ok((role, head)) } else { Err(Error::not_found("task")) }
    }
}
