//! Single-use links that invite a person to a project.

use std::{net::IpAddr, time::Duration};

use crate::{
    model::{
        ActorId, Done, Error, ErrorCode, Invitation, Invite, InviteId, MemberRole, NewAccount, NewActor, NewInvite,
        Page, Pagination, ProjectId, Result, Validator, limits,
    },
    server::{
        board::{
            Board, Caller, IssuedSession,
            auth::{
                accounts::{normalize_email, validate_sign_in_details},
                sign_in::start_session,
            },
            begin,
        },
        json, secret,
        store::{
            ChangeEvent, Record, Tx, UnixMillis,
            actors::{self, ActorRow},
            credentials::CredentialKind,
            invites::{self, InviteRow},
            members, new_id, projects,
        },
    },
};

const INVITE_LIFETIME: Duration = Duration::from_hours(7 * 24);

fn invalid_invite_error() -> Error {
    ErrorCode::NotFound.with_message("This invite has expired, was revoked or was already used. Ask for a new one.")
}

impl Board {
    /// Creates a link that adds one person to the project. Its token is not stored, so a replayed response omits the
    /// URL.
    pub async fn create_invite(&self, caller: &Caller, project_id: ProjectId, new: NewInvite) -> Result<Invite> {
        self.authorize(caller, project_id, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "create_invite", project_id, new);
        if projects::lock(command.conn(), project_id).await?.archived_at.is_some() {
            return Err(ErrorCode::Conflict.with_message("The project is archived. Unarchive it first."));
        }
        let token = secret::generate_token()?;
        let invite = InviteRow {
            id: new_id(),
            hash: secret::sha256(&token),
            project_id,
            role: new.role,
            created_by: caller.author().name,
            created_by_actor_id: caller.actor_id(),
            expires_at: UnixMillis::now() + INVITE_LIFETIME,
        };
        invite.insert(command.conn()).await?;
        Ok(Invite {
            url: Some(format!("{}/invite/link#{token}", self.config().origin())),
            ..command.commit(invite.into()).await?
        })
    }

    pub async fn list_invites(
        &self,
        caller: &Caller,
        project: ProjectId,
        pagination: Pagination,
    ) -> Result<Page<Invite>> {
        self.authorize(caller, project, MemberRole::Owner).await?;
        Ok(invites::list_page(&mut *self.database().read().await?, project, pagination).await?.map(Into::into))
    }

    pub async fn revoke_invite(&self, caller: &Caller, project: ProjectId, id: InviteId) -> Result<Done> {
        self.authorize(caller, project, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "revoke_invite", project, id);
        if !invites::delete(command.conn(), project, id).await? {
            return Err(Error::not_found("invite"));
        }
        command.commit(Done {}).await
    }

    /// Describes the invite `token` without consuming it.
    pub async fn get_invitation(&self, token: &str, caller: Option<&Caller>) -> Result<Invitation> {
        let invite = self.find_invite(token).await?;
        let project_name = projects::get(&mut *self.database().read().await?, invite.project_id).await?.name;
        let signed_in_as = caller.map(|caller| caller.author().name);
        Ok(Invitation { project_name, role: invite.role, invited_by: invite.created_by, signed_in_as })
    }

    /// Adds the signed-in person to the invite's project, and returns the project's id.
    pub async fn accept_invite(&self, caller: &Caller, token: &str) -> Result<ProjectId> {
        let person = caller.require_person()?;
        let invite = self.find_invite(token).await?;
        let mut tx = self.database().write().await?;
        // A member who already has this role or a higher one keeps it, and does not consume the invite.
        if members::find_role(tx.conn(), invite.project_id, person.id).await? < Some(invite.role) {
            consume_invite(&mut tx, &invite, person.id).await?;
        }
        tx.commit().await?;
        Ok(invite.project_id)
    }

    /// Creates `account`, adds it to the invite's project and signs it in. Failures are rate limited by
    /// `client_address`.
    pub async fn accept_invite_with_new_account(
        &self,
        token: &str,
        account: NewAccount,
        client_address: IpAddr,
    ) -> Result<(ProjectId, IssuedSession)> {
        let attempt = self.sign_in_limits().begin_attempt(None, Some(client_address))?;
        let invite = self.find_invite(token).await?;
        json::check_storable(&json::to_value(&account)?)?;
        let mut validator = Validator::default();
        let name = validator.validate_line("name", &account.name, limits::MAX_NAME_CHARS);
        let email = normalize_email(&account.email);
        validate_sign_in_details(Some(&email), Some(&account.password), &mut validator);
        validator.finish()?;
        let external_key = new_id::<ActorId>().to_string();
        let person = ActorRow {
            email: Some(email.clone()),
            password_hash: Some(secret::hash_password(&account.password).await?),
            ..ActorRow::new(NewActor {
                subject_type: "taskwatch".into(),
                external_key,
                display_name: Some(name),
                metadata: None,
            })
        };

        let mut tx = self.database().write().await?;
        if actors::find_by_email(tx.conn(), &email).await?.is_some() {
            return Err(ErrorCode::Conflict
                .with_message("An account with this email exists. Sign in, then open the invite again."));
        }
        person.insert(tx.conn()).await?;
        consume_invite(&mut tx, &invite, person.id).await?;
        attempt.succeed();
        Ok((invite.project_id, start_session(tx, CredentialKind::PasswordSession, person.id).await?))
    }

    async fn find_invite(&self, token: &str) -> Result<InviteRow> {
        invites::find(&mut *self.database().read().await?, &secret::sha256(token.trim()))
            .await?
            .ok_or_else(invalid_invite_error)
    }
}

/// Deletes `invite` and gives `actor` its role. Fails if it was already used or revoked.
async fn consume_invite(tx: &mut Tx, invite: &InviteRow, actor: ActorId) -> Result<()> {
    if !invites::delete(tx.conn(), invite.project_id, invite.id).await? {
        return Err(invalid_invite_error());
    }
    tx.publish_on_commit(ChangeEvent::AccessChanged);
    members::set_role(tx.conn(), invite.project_id, actor, invite.role).await
}
