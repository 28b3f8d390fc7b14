//! Queries on `credentials`: API keys, sessions, sign-in links, tickets and embed tokens.

use crate::{
    model::{ActorId, AgentId, Key, KeyId, Page, Pagination, ProjectId, Result, TokenScope, string_enum},
    server::store::{Conn, UnixMillis, record, sql},
};

string_enum! {
    pub enum CredentialKind {
        BackendKey = "backend_key",
        AgentKey = "agent_key",
        /// Never stored: the server, running an agent that has a model.
        Runner = "runner",
        /// Single-use. The command line prints it, and it can reset a password.
        Link = "link",
        /// Single-use. A backend creates it, and it never grants an administrator's permissions.
        Ticket = "ticket",
        LinkSession = "link_session",
        TicketSession = "ticket_session",
        PasswordSession = "password_session",
        /// Never stored: a user whom the host app has signed in.
        HostSession = "host_session",
        /// Never stored: the app that the server is mounted in.
        Host = "host",
        Embed = "embed",
    }
}

record! {
    pub struct CredentialRow in "credentials" {
        id: KeyId,
        hash: String,
        kind: CredentialKind,
        name: String,
        actor_id: Option<ActorId>,
        agent_id: Option<AgentId>,
        expires_at: Option<UnixMillis>,
        created_at: UnixMillis,
        /// Present for an embed token, as is `file_pass`.
        scope: Option<TokenScope>,
        file_pass: Option<String>,
    }
}

impl CredentialRow {
    /// Creates a credential that exists only in memory, with a default id and no hash.
    pub fn transient(kind: CredentialKind, name: &str) -> Self {
        Self {
            id: KeyId::default(),
            hash: String::new(),
            kind,
            name: name.into(),
            actor_id: None,
            agent_id: None,
            expires_at: None,
            created_at: UnixMillis::default(),
            scope: None,
            file_pass: None,
        }
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= UnixMillis::now())
    }
}

impl From<CredentialRow> for Key {
    fn from(row: CredentialRow) -> Self {
        Self { id: row.id, name: row.name, created_at: row.created_at.into() }
    }
}

pub async fn find(conn: &mut Conn, hash: &str) -> Result<Option<CredentialRow>> {
    sql!(CredentialRow, "WHERE hash = $1", hash).fetch_optional(conn).await
}

/// Returns a page of the keys of `agent`, or of the backend keys if it is `None`.
pub async fn list_keys(conn: &mut Conn, agent: Option<AgentId>, window: Pagination) -> Result<Page<CredentialRow>> {
    let keys = match agent {
        Some(agent) => sql!(CredentialRow, "WHERE agent_id = $1", agent),
        None => sql!(CredentialRow, "WHERE kind = $1", CredentialKind::BackendKey),
    };
    keys.fetch_page(conn, "id", window).await
}

/// Deletes the credential `id`. Returns `true` if it existed.
pub async fn delete(conn: &mut Conn, id: KeyId) -> Result<bool> {
    Ok(sql!("DELETE FROM credentials WHERE id = $1", id).execute(conn).await? == 1)
}

/// Deletes the key `id` of `agent`, or the backend key `id` if `agent` is `None`. Returns `true` if it existed.
pub async fn delete_key(conn: &mut Conn, id: KeyId, agent: Option<AgentId>) -> Result<bool> {
    let delete = match agent {
        Some(agent) => sql!("DELETE FROM credentials WHERE id = $1 AND agent_id = $2", id, agent),
        None => sql!("DELETE FROM credentials WHERE id = $1 AND kind = $2", id, CredentialKind::BackendKey),
    };
    Ok(delete.execute(conn).await? == 1)
}

/// Deletes every credential of `actor` except `kept_id`.
pub async fn delete_all_except(conn: &mut Conn, actor: ActorId, kept_id: KeyId) -> Result<()> {
    sql!("DELETE FROM credentials WHERE actor_id = $1 AND id <> $2", actor, kept_id).execute(conn).await?;
    Ok(())
}

/// Deletes `actor`'s embed tokens for `project`, so that they stay invalid if the actor becomes a member again.
pub async fn delete_embed_tokens(conn: &mut Conn, project: ProjectId, actor: ActorId) -> Result<()> {
    let scope = format!(r#"%"project_id":"{project}"%"#);
    sql!("DELETE FROM credentials WHERE actor_id = $1 AND scope LIKE $2", actor, scope).execute(conn).await?;
    Ok(())
}

pub async fn has_link_session(conn: &mut Conn, actor: ActorId) -> Result<bool> {
    sql!(
        "SELECT id FROM credentials WHERE actor_id = $1 AND kind = $2 AND expires_at > $3",
        actor,
        CredentialKind::LinkSession,
        UnixMillis::now()
    )
    .exists(conn)
    .await
}

/// Returns the token with `file_pass` that expires last.
pub async fn find_by_file_pass(conn: &mut Conn, file_pass: &str) -> Result<Option<CredentialRow>> {
    sql!(CredentialRow, "WHERE file_pass = $1 ORDER BY expires_at DESC LIMIT 1", file_pass).fetch_optional(conn).await
}

pub async fn find_unexpired_by_scope(
    conn: &mut Conn,
    actor: ActorId,
    scope: TokenScope,
) -> Result<Option<CredentialRow>> {
    sql!(
        CredentialRow,
        "WHERE actor_id = $1 AND scope = $2 AND expires_at > $3 LIMIT 1",
        actor,
        scope,
        UnixMillis::now()
    )
    .fetch_optional(conn)
    .await
}
