//! Creates credentials, and manages backend keys and agent keys.

use std::time::Duration;

use crate::{
    model::{
        ActorId, AgentId, Done, Error, Key, KeyId, KeyRequest, NewKey, Page, Pagination, Result, Validator, limits,
    },
    server::{
        board::{Board, Caller, begin},
        secret,
        store::{
            ChangeEvent, Conn, Record, UnixMillis, agents,
            credentials::{self, CredentialKind, CredentialRow},
            new_id,
        },
    },
};

/// The parameters of a key, token or session to create.
pub(super) struct NewCredential {
    pub kind: CredentialKind,
    pub name: String,
    pub actor_id: Option<ActorId>,
    pub agent_id: Option<AgentId>,
    pub lifetime: Option<Duration>,
}

impl NewCredential {
    pub fn for_actor(kind: CredentialKind, actor: ActorId, lifetime: Duration) -> Self {
        Self { kind, name: String::new(), actor_id: Some(actor), agent_id: None, lifetime: Some(lifetime) }
    }

    /// Generates a token and stores its hash. Returns the token and the stored row.
    pub async fn insert(self, conn: &mut Conn) -> Result<(String, CredentialRow)> {
        let Self { kind, name, actor_id, agent_id, lifetime } = self;
        let token = secret::generate_token()?;
        let created_at = UnixMillis::now();
        let expires_at = lifetime.map(|lifetime| created_at + lifetime);
        let row = CredentialRow {
            id: new_id(),
            hash: secret::sha256(&token),
            kind,
            name,
            actor_id,
            agent_id,
            expires_at,
            created_at,
            scope: None,
            file_pass: None,
        };
        row.insert(conn).await?;
        Ok((token, row))
    }
}

/// Requires a manager for the keys of `agent`, and an administrator for backend keys.
fn authorize_key_management(caller: &Caller, agent: Option<AgentId>) -> Result<()> {
    if agent.is_some() { caller.require_manager() } else { caller.require_admin() }
}

/// Each of these methods manages the keys of `agent`, or backend keys if `agent` is `None`.
impl Board {
    /// Creates a key. Its token is not stored, so a replayed response omits it.
    pub async fn create_key(&self, caller: &Caller, agent: Option<AgentId>, request: KeyRequest) -> Result<NewKey> {
        authorize_key_management(caller, agent)?;
        let mut command = begin!(self, caller, "create_key", agent, request);
        let (kind, default_name) = match agent {
            Some(agent) => (CredentialKind::AgentKey, agents::get(command.conn(), agent).await?.name),
            None => (CredentialKind::BackendKey, "Backend".into()),
        };
        let mut validator = Validator::default();
        let name = validator.validate_line("name", &request.name.unwrap_or(default_name), limits::MAX_NAME_CHARS);
        let credential =
            validator.into_result(NewCredential { kind, name, actor_id: None, agent_id: agent, lifetime: None })?;
        let (token, row) = credential.insert(command.conn()).await?;
        let response = command.commit(NewKey { id: row.id, key: None }).await?;
        Ok(NewKey { key: Some(token), ..response })
    }

    pub async fn list_keys(
        &self,
        caller: &Caller,
        agent: Option<AgentId>,
        pagination: Pagination,
    ) -> Result<Page<Key>> {
        authorize_key_management(caller, agent)?;
        let mut conn = self.database().read().await?;
        if let Some(agent) = agent {
            agents::get(&mut conn, agent).await?;
        }
        Ok(credentials::list_keys(&mut conn, agent, pagination).await?.map(Into::into))
    }

    pub async fn delete_key(&self, caller: &Caller, agent: Option<AgentId>, key: KeyId) -> Result<Done> {
        authorize_key_management(caller, agent)?;
        let mut command = begin!(self, caller, "delete_key", agent, key);
        if !credentials::delete_key(command.conn(), key, agent).await? {
            return Err(Error::not_found("key"));
        }
        command.tx.publish_on_commit(ChangeEvent::AccessChanged);
        command.commit(Done {}).await
    }
}
