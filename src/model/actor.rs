//! Actors, their accounts, sign-in tickets and API keys.

use super::{ActorId, JsonObject, KeyId, ProjectLink, Timestamp, request_types, response_types, string_enum};

response_types! {
    /// A person or a service.
    pub struct Actor {
        pub id: ActorId,
        pub subject_type: String,
        pub external_key: String,
        pub display_name: Option<String>,
        pub metadata: JsonObject,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
    }

    pub struct ActorLookup {
        pub actor: Option<Actor>,
    }

    /// The person who is signed in.
    pub struct Viewer {
        pub id: ActorId,
        pub name: String,
        pub email: Option<String>,
        pub is_admin: bool,
        /// False in a session that began with a ticket.
        pub may_set_password: bool,
        pub has_password: bool,
        pub projects: Vec<ProjectLink>,
    }

    /// The response to opening a sign-in link or a ticket.
    pub struct Redemption {
        /// True for a link to an account that has a password, which is how one is reset.
        pub is_password_reset: bool,
    }

    pub struct Ticket {
        /// Null in a replayed response, because idempotency records store no secrets.
        pub ticket: Option<String>,
        /// Seconds since 1970.
        pub expires_at: i64,
        /// Opening it signs a browser in, once.
        pub url: Option<String>,
    }

    pub struct NewKey {
        pub id: KeyId,
        /// Shown once. Null in a replayed response, because idempotency records store no secrets.
        pub key: Option<String>,
    }

    pub struct Key {
        pub id: KeyId,
        pub name: String,
        pub created_at: Timestamp,
    }

    /// The empty response to a successful write.
    pub struct Done {}
}

string_enum! {
    pub enum TicketType {
        AgentAccess = "agent_access",
        Impersonation = "impersonation",
    }
}

request_types! {
    pub struct NewActor {
        pub subject_type: String,
        pub external_key: String,
        pub display_name: Option<String>,
        pub metadata: Option<JsonObject>,
    }

    pub struct ActorKey {
        pub subject_type: String,
        pub external_key: String,
    }

    pub struct NewTicket {
        pub actor_id: ActorId,
        /// Both types sign the browser in as the actor.
        pub ticket_type: Option<TicketType>,
        /// Seconds; 600 by default, a week at most.
        pub expires_in: Option<u32>,
    }

    pub struct KeyRequest {
        pub name: Option<String>,
    }

    /// A field that is left out stays as it is.
    #[derive(Default)]
    pub struct AccountEdit {
        pub name: Option<String>,
        pub email: Option<String>,
        pub password: Option<String>,
        /// Needed to change the email or password, except just after signing in by link.
        pub current_password: Option<String>,
        /// Fields with the values that you last read. If one has changed since, the update is a 409.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub expected: Option<JsonObject>,
    }
}
