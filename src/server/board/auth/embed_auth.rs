//! Authenticates another application's users, by embed token or by the host's own sign-in.

use std::{sync::Arc, time::Duration};

use super::keys::NewCredential;
use crate::{
    model::{
        EmbedToken, Error, ErrorCode, MemberRole, NewActor, NewEmbedToken, Result, TaskRef, TokenInfo, TokenScope,
        Validator, limits, text,
    },
    server::{
        User,
        board::{Board, Caller, begin},
        cache::Identity,
        secret,
        store::{
            ChangeEvent, Record, UnixMillis,
            actors::{self, ActorRow},
            credentials::{self, CredentialKind, CredentialRow},
        },
    },
};

const DEFAULT_TOKEN_SECONDS: u32 = 10 * 60;
const MAX_TOKEN_SECONDS: u32 = 24 * 60 * 60;
const HOST_SUBJECT_TYPE: &str = "user";

impl Board {
    /// Creates a token that limits a project member to one project or task. A replayed response omits the token.
    pub async fn create_embed_token(&self, caller: &Caller, request: NewEmbedToken) -> Result<EmbedToken> {
        if !caller.is_backend() {
            return Err(ErrorCode::Forbidden.with_message("Only a backend key may make an embed token."));
        }
        let mut validator = Validator::default();
        validator.validate_range("expires_in", request.expires_in, 1, MAX_TOKEN_SECONDS);
        validator.finish()?;
        let lifetime = Duration::from_secs(request.expires_in.unwrap_or(DEFAULT_TOKEN_SECONDS).into());
        let NewEmbedToken { actor_id, project_id, task_id, .. } = request;
        let member = self.act_as(caller.clone(), actor_id).await?;
        self.authorize(&member, project_id, MemberRole::Viewer).await.map_err(|error| match error.code {
            ErrorCode::NotFound => error.code.with_message("There is no such project with this actor as a member."),
            _ => error,
        })?;
        if let Some(task_id) = task_id {
            self.authorize_task(&member, TaskRef { project_id, task_id }, MemberRole::Viewer).await?;
        }

        let mut command = begin!(self, caller, "create_embed_token", request);
        let scope = TokenScope { project_id, task_id, read_only: request.read_only == Some(true) };
        // A renewal keeps the file pass, so that a playing video keeps its URL.
        let existing_pass = credentials::find_unexpired_by_scope(command.conn(), actor_id, scope)
            .await?
            .and_then(|token| token.file_pass);
        let (token, row) =
            NewCredential::for_actor(CredentialKind::Embed, actor_id, lifetime).insert(command.conn()).await?;
        let row = CredentialRow {
            scope: Some(scope),
            file_pass: Some(existing_pass.map_or_else(secret::generate_token, Ok)?),
            ..row
        };
        row.update(command.conn()).await?;
        let response =
            command.commit(EmbedToken { token: None, expires_at: row.expires_at.unwrap_or_default().into() }).await?;
        Ok(EmbedToken { token: Some(token), ..response })
    }

    /// Returns the scope, expiry and file pass of `caller`'s embed token. Rejects any other credential.
    pub fn describe_token(&self, caller: &Caller) -> Result<TokenInfo> {
        match caller.credential() {
            CredentialRow { scope: Some(scope), file_pass: Some(pass), expires_at: Some(expiry), .. } => {
                let millis_left = u32::try_from(expiry.0 - UnixMillis::now().0).unwrap_or(0);
                Ok(TokenInfo { scope: *scope, expires_at: (*expiry).into(), millis_left, file_pass: pass.clone() })
            }
            _ => Err(Caller::embed_token_required_error()),
        }
    }

    /// Returns a `Caller` with the full permissions of the embed token that has `pass`. Use it only for read-only file
    /// routes.
    pub async fn authenticate_file_pass(&self, pass: &str) -> Result<Caller> {
        let token =
            credentials::find_by_file_pass(&mut *self.database().read().await?, &pass.replace('\0', "")).await?;
        Ok(Caller::from_identity(self.get_identity(&token.map(|token| token.hash).unwrap_or_default()).await?))
    }

    /// Returns the caller for the host application, after applying other servers' change events.
    pub async fn authenticate_host(&self) -> Caller {
        self.database().sync_change_events().await;
        Caller::for_host()
    }

    /// Returns the caller for the host's `user`. Creates their actor if needed, and updates its display name.
    pub async fn authenticate_host_user(&self, user: &User) -> Result<Caller> {
        self.database().sync_change_events().await;
        let mut validator = Validator::default();
        let key = validator.validate_line("The user's key", &user.key, limits::MAX_NAME_CHARS);
        let name = validator.into_result(text::truncate_chars(
            &text::join_lines(&user.name.replace('\0', "")),
            limits::MAX_NAME_CHARS - 1,
        ))?;
        let name = Some(name).filter(|name| !name.is_empty());
        let existing = actors::find(&mut *self.database().read().await?, HOST_SUBJECT_TYPE, &key).await?;
        let actor = match existing {
            Some(actor) if actor.display_name == name => actor,
            _ => {
                let mut tx = self.database().write().await?;
                let new_actor = NewActor {
                    subject_type: HOST_SUBJECT_TYPE.into(),
                    external_key: key.clone(),
                    display_name: None,
                    metadata: None,
                };
                ActorRow::new(new_actor).insert_if_absent(tx.conn()).await?;
                let actor =
                    actors::find(tx.conn(), HOST_SUBJECT_TYPE, &key).await?.ok_or_else(|| Error::not_found("actor"))?;
                let actor = ActorRow { display_name: name, ..actor };
                actor.update(tx.conn()).await?;
                tx.publish_on_commit(ChangeEvent::AccessChanged);
                tx.commit().await?;
                actor
            }
        };
        let credential = CredentialRow::transient(CredentialKind::HostSession, "");
        Ok(Caller::from_identity(Arc::new(Identity { credential, person: Some(actor) })))
    }
}
