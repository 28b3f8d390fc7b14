//! The authenticated caller of a request, and checks on the kind of its credential.

use std::sync::Arc;

use crate::{
    model::{ActorId, AgentId, Author, AuthorKind, Error, ErrorCode, Result, TokenScope, Validator, limits},
    server::{
        cache::Identity,
        store::{
            actors::ActorRow,
            credentials::{CredentialKind, CredentialRow},
        },
    },
};

/// The authenticated identity that makes a request, with the request's idempotency key.
#[derive(Clone)]
pub struct Caller {
    pub(in crate::server::board) identity: Arc<Identity>,
    /// The actor that a backend key acts for.
    pub(in crate::server::board) on_behalf_of: Option<Arc<ActorRow>>,
    pub(in crate::server::board) idempotency_key: Option<String>,
}

impl Caller {
    /// Returns the caller that the server uses to run `agent`, which has a model.
    pub(in crate::server) fn for_runner(agent: AgentId) -> Self {
        let credential =
            CredentialRow { agent_id: Some(agent), ..CredentialRow::transient(CredentialKind::Runner, "") };
        Self::from_identity(Arc::new(Identity { credential, person: None }))
    }

    pub(in crate::server::board) fn from_identity(identity: Arc<Identity>) -> Self {
        Self { identity, on_behalf_of: None, idempotency_key: None }
    }

    /// Returns `true` if the server itself is running an agent.
    pub(in crate::server::board) fn is_runner(&self) -> bool {
        self.credential().kind == CredentialKind::Runner
    }

    /// Validates `key` and sets it as the request's idempotency key.
    pub fn with_idempotency_key(mut self, key: Option<&str>) -> Result<Self> {
        let mut validator = Validator::default();
        self.idempotency_key = key.map(|key| validator.validate_line("Idempotency-Key", key, limits::MAX_NAME_CHARS));
        validator.into_result(self)
    }

    pub(in crate::server::board) fn credential(&self) -> &CredentialRow {
        &self.identity.credential
    }

    /// Returns the signed-in person, or the actor that a backend acts for.
    pub(super) fn actor(&self) -> Option<&ActorRow> {
        self.identity.person.as_ref().or(self.on_behalf_of.as_deref())
    }

    pub fn actor_id(&self) -> Option<ActorId> {
        self.actor().map(|actor| actor.id)
    }

    /// Returns the author to record for this caller's writes: the actor, or else the key.
    pub(in crate::server::board) fn author(&self) -> Author {
        match self.actor() {
            Some(actor) => Author { kind: AuthorKind::Person, name: actor.name().into() },
            None => Author { kind: AuthorKind::Backend, name: self.credential().name.clone() },
        }
    }

    /// Returns the namespace of this caller's idempotency keys: its person, its agent, or else its key.
    pub(in crate::server::board) fn idempotency_owner(&self) -> String {
        match (&self.identity.person, self.credential().agent_id) {
            (Some(person), _) => format!("actor:{}", person.id),
            (_, Some(agent)) => format!("agent:{agent}"),
            _ => format!("key:{}", self.credential().id),
        }
    }

    /// Returns the caller for the host application that the server is mounted in.
    pub(super) fn for_host() -> Self {
        Self::from_identity(Arc::new(Identity {
            credential: CredentialRow::transient(CredentialKind::Host, "Backend"),
            person: None,
        }))
    }

    /// Returns the error for a page that authenticates with anything but an embed token.
    pub fn embed_token_required_error() -> Error {
        ErrorCode::Forbidden.with_message("A page must use an embed token, and never a key.")
    }

    /// Returns the scope of an embed token, or `None` for any other credential.
    pub fn scope(&self) -> Option<TokenScope> {
        self.credential().scope
    }

    /// Rejects embed tokens and agent keys. Guards operations that are not confined to one project.
    pub(in crate::server::board) fn reject_scoped(&self) -> Result<()> {
        self.reject_agent()?;
        if self.scope().is_some() {
            return Err(ErrorCode::Forbidden.with_message("An embed token reaches only its own task or project."));
        }
        Ok(())
    }

    pub(super) fn is_backend(&self) -> bool {
        matches!(self.credential().kind, CredentialKind::BackendKey | CredentialKind::Host)
    }

    pub(super) fn is_admin(&self) -> bool {
        self.credential().kind == CredentialKind::Host
            || self.is_local_session() && self.identity.person.as_ref().is_some_and(|person| person.is_admin)
    }

    /// Returns `true` for a session created from a link or password, and `false` if another application authenticated
    /// the person.
    pub(super) fn is_local_session(&self) -> bool {
        matches!(self.credential().kind, CredentialKind::LinkSession | CredentialKind::PasswordSession)
    }

    /// Returns `true` for an administrator or a backend.
    pub(in crate::server::board) fn is_manager(&self) -> bool {
        self.is_admin() || self.is_backend()
    }

    pub(in crate::server::board) fn require_admin(&self) -> Result<()> {
        if !self.is_admin() {
            return Err(ErrorCode::Forbidden.with_message("Only an administrator may do this."));
        }
        Ok(())
    }

    pub(in crate::server::board) fn require_manager(&self) -> Result<()> {
        if !self.is_manager() {
            return Err(ErrorCode::Forbidden.with_message("Only an administrator or a backend key may do this."));
        }
        Ok(())
    }

    /// Returns the signed-in person. Rejects keys and embed tokens.
    pub(in crate::server::board) fn require_person(&self) -> Result<&ActorRow> {
        self.reject_scoped()?;
        self.identity
            .person
            .as_ref()
            .ok_or_else(|| ErrorCode::Forbidden.with_message("Only a person who is signed in may do this."))
    }

    /// Returns the id of the signed-in person, or of the actor that a backend acts for. Rejects embed tokens.
    pub(in crate::server::board) fn require_actor(&self) -> Result<ActorId> {
        self.reject_scoped()?;
        self.actor_id().ok_or_else(|| Error::invalid("actor_id", "is required with a backend key"))
    }

    /// Returns the id of the caller's agent. Rejects every other kind of caller.
    pub fn require_agent(&self) -> Result<AgentId> {
        self.credential()
            .agent_id
            .ok_or_else(|| ErrorCode::Forbidden.with_message("/mcp and the routes under /agent need an agent key."))
    }

    pub(in crate::server::board) fn reject_agent(&self) -> Result<()> {
        match self.credential().agent_id {
            Some(_) => {
                Err(ErrorCode::Forbidden.with_message("An agent key reaches only /mcp and the routes under /agent."))
            }
            None => Ok(()),
        }
    }
}
