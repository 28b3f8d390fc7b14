//! Creates sessions from sign-in links, tickets and passwords.

use std::{net::IpAddr, sync::Arc, time::Duration};

use super::{accounts::normalize_email, keys::NewCredential};
use crate::{
    model::{ActorId, Error, ErrorCode, NewTicket, Redemption, Result, Ticket, Validator},
    server::{
        Config,
        board::{Board, Caller, begin},
        secret,
        store::{
            ChangeEvent, Database, Tx, actors,
            credentials::{self, CredentialKind},
            settings,
        },
    },
};

pub const SESSION_LIFETIME: Duration = Duration::from_hours(30 * 24);
const LINK_LIFETIME: Duration = Duration::from_hours(24);
const DEFAULT_TICKET_SECONDS: u32 = 10 * 60;
const MAX_TICKET_SECONDS: u32 = 7 * 24 * 60 * 60;

/// A new session. `token` is the value for its cookie.
pub struct IssuedSession {
    pub token: String,
}

/// Returns the sign-in URL for `token`. The token is in the fragment, which browsers do not send, so no proxy logs it.
fn format_sign_in_url(origin: &str, token: &str) -> String {
    format!("{origin}/sign-in/link#{token}")
}

/// Creates a one-time link for the account `email`, or else the first administrator, while a server may be running.
///
/// It needs neither the file storage nor the secret key, and no server can have cached the new link.
pub async fn create_login_link_beside_server(
    config: &Config,
    email: Option<&str>,
    origin: Option<&str>,
) -> anyhow::Result<String> {
    let database = Database::open(&config.database_url, config.queue_length, Arc::new(|_| ())).await?;
    Ok(insert_login_link(&database, config, email, origin).await?)
}

/// Stores a one-time link and returns its URL. If `origin` is `None`, it uses the origin of the latest server start.
async fn insert_login_link(
    database: &Database,
    config: &Config,
    email: Option<&str>,
    origin: Option<&str>,
) -> Result<String> {
    let mut tx = database.write().await?;
    let actor = match email {
        Some(email) => actors::find_by_email(tx.conn(), &normalize_email(email)).await?,
        None => actors::find_first_admin(tx.conn()).await?,
    };
    let actor = actor.ok_or_else(|| Error::not_found("account"))?;
    let (token, _) = NewCredential::for_actor(CredentialKind::Link, actor.id, LINK_LIFETIME).insert(tx.conn()).await?;
    let last_origin = settings::get(tx.conn(), settings::ORIGIN).await?;
    tx.commit().await?;
    Ok(format_sign_in_url(origin.or(last_origin.as_deref()).unwrap_or(config.origin()), &token))
}

impl Board {
    /// Creates a one-time ticket that signs an actor in. Its token is not stored, so a replayed response omits it.
    pub async fn create_ticket(&self, caller: &Caller, request: NewTicket) -> Result<Ticket> {
        caller.require_manager()?;
        let mut validator = Validator::default();
        validator.validate_range("expires_in", request.expires_in, 1, MAX_TICKET_SECONDS);
        validator.finish()?;
        let lifetime = Duration::from_secs(request.expires_in.unwrap_or(DEFAULT_TICKET_SECONDS).into());

        let mut command = begin!(self, caller, "create_ticket", request);
        let actor = actors::get(command.conn(), request.actor_id).await?;
        let (token, row) =
            NewCredential::for_actor(CredentialKind::Ticket, actor.id, lifetime).insert(command.conn()).await?;
        let expires_at = row.expires_at.unwrap_or_default().0 / 1000;
        command.commit(Ticket { ticket: None, expires_at, url: None }).await?;
        Ok(Ticket { url: Some(format_sign_in_url(self.config().origin(), &token)), ticket: Some(token), expires_at })
    }

    /// Stores this server's origin, for links that the command line prints later.
    pub async fn store_origin(&self) -> Result<()> {
        let mut tx = self.database().write().await?;
        settings::set(tx.conn(), settings::ORIGIN, self.config().origin()).await?;
        tx.commit().await
    }

    /// Creates a one-time link for the account `email`, or else the first administrator. It performs no authorization.
    pub async fn create_login_link(&self, email: Option<&str>, origin: Option<&str>) -> Result<String> {
        insert_login_link(self.database(), self.config(), email, origin).await
    }

    /// Exchanges a link or ticket `token` for a session.
    ///
    /// A link for an account other than that of `signed_in` fails with `Conflict`, and stays valid.
    pub async fn redeem_sign_in_token(
        &self,
        token: &str,
        client_address: IpAddr,
        signed_in: Option<&Caller>,
    ) -> Result<(IssuedSession, Redemption)> {
        let reject = || {
            self.sign_in_limits().begin_attempt(None, Some(client_address))?;
            Err(ErrorCode::Unauthenticated.with_message("This sign-in link has expired or was already used."))
        };
        let credential = credentials::find(&mut *self.database().read().await?, &secret::sha256(token.trim())).await?;
        let Some(link) = credential.filter(|link| !link.has_expired()) else { return reject() };
        let (kind, actor) = match (link.kind, link.actor_id) {
            (CredentialKind::Link, Some(actor)) => (CredentialKind::LinkSession, actor),
            (CredentialKind::Ticket, Some(actor)) => (CredentialKind::TicketSession, actor),
            _ => return reject(),
        };
        let mut tx = self.database().write().await?;
        let account = actors::get(tx.conn(), actor).await?;
        let is_link = link.kind == CredentialKind::Link;
        if let Some(other) = signed_in.and_then(Caller::actor).filter(|other| is_link && other.id != actor) {
            let message = format!("This link is for {}, and you are signed in as {}.", account.name(), other.name());
            return Err(ErrorCode::Conflict.with_message(message));
        }
        if !credentials::delete(tx.conn(), link.id).await? {
            return reject();
        }
        let redemption = Redemption { is_password_reset: is_link && account.password_hash.is_some() };
        Ok((start_session(tx, kind, actor).await?, redemption))
    }

    /// Creates a session from `email` and `password`. Failures are rate limited by account and by `client_address`.
    pub async fn sign_in(&self, email: &str, password: &str, client_address: IpAddr) -> Result<IssuedSession> {
        let email = normalize_email(email);
        let attempt = self.sign_in_limits().begin_attempt(Some(&email), Some(client_address))?;
        let actor = actors::find_by_email(&mut *self.database().read().await?, &email).await?;
        let is_match =
            secret::verify_password(password, actor.as_ref().and_then(|actor| actor.password_hash.as_deref())).await?;
        let actor = actor
            .filter(|_| is_match)
            .ok_or_else(|| ErrorCode::Unauthenticated.with_message("The email or password is wrong."))?;
        attempt.succeed();
        start_session(self.database().write().await?, CredentialKind::PasswordSession, actor.id).await
    }

    pub async fn sign_out(&self, caller: &Caller) -> Result<()> {
        caller.require_person()?;
        let mut tx = self.database().write().await?;
        credentials::delete(tx.conn(), caller.credential().id).await?;
        tx.publish_on_commit(ChangeEvent::AccessChanged);
        tx.commit().await
    }
}

/// Stores a session for `actor` and commits `tx`.
pub(in crate::server::board) async fn start_session(
    mut tx: Tx,
    kind: CredentialKind,
    actor: ActorId,
) -> Result<IssuedSession> {
    let (token, _) = NewCredential::for_actor(kind, actor, SESSION_LIFETIME).insert(tx.conn()).await?;
    tx.commit().await?;
    Ok(IssuedSession { token })
}
