//! Projects, members and invites.

use super::{
    ActorId, AgentId, InviteId, JsonObject, NotifyLevel, ProjectId, ThreadId, Timestamp, request_types, response_types,
    string_enum,
};

string_enum! {
    /// Each role may do all that the one before it may.
    #[derive(PartialOrd, Ord)]
    pub enum MemberRole {
        Viewer = "viewer",
        Member = "member",
        Owner = "owner",
    }
}

string_enum! {
    /// Whether a project or a thread is in use.
    pub enum ProjectStatus {
        Active = "active",
        Archived = "archived",
    }
}

response_types! {
    pub struct Project {
        pub id: ProjectId,
        /// The actor that it was created for.
        pub actor_id: ActorId,
        pub name: String,
        pub description: Option<String>,
        pub status: ProjectStatus,
        pub coordinator_thread_id: ThreadId,
        pub remind_after_minutes: u32,
        pub metadata: JsonObject,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
        pub archived_at: Option<Timestamp>,
    }

    pub struct ProjectLink {
        pub id: ProjectId,
        pub name: String,
        pub description: Option<String>,
        pub role: MemberRole,
    }

    pub struct ProjectBoard {
        pub id: ProjectId,
        pub project_id: ProjectId,
        pub actor_id: ActorId,
        pub title: String,
        pub status: ProjectStatus,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
        pub archived_at: Option<Timestamp>,
    }

    pub struct Member {
        pub actor_id: ActorId,
        pub name: String,
        pub role: MemberRole,
        pub notify: NotifyLevel,
    }

    pub struct Invite {
        pub id: InviteId,
        pub role: MemberRole,
        pub created_by: String,
        pub expires_at: Timestamp,
        /// Present only in the first response to its creation.
        pub url: Option<String>,
    }

    /// What the holder of an invite link is offered.
    pub struct Invitation {
        pub project_name: String,
        pub role: MemberRole,
        pub invited_by: String,
        /// The name of the person who is signed in, if anyone is.
        pub signed_in_as: Option<String>,
    }
}

request_types! {
    #[derive(Default)]
    pub struct NewProject {
        pub name: String,
        /// The coordinator. Only administrators and backend keys may name one.
        pub agent_id: Option<AgentId>,
        pub description: Option<String>,
        /// Only `active`.
        pub status: Option<ProjectStatus>,
        pub metadata: Option<JsonObject>,
    }

    /// A field that is left out stays as it is.
    #[derive(Default)]
    pub struct ProjectEdit {
        pub name: Option<String>,
        pub description: Option<String>,
        /// Archiving cancels the project's open tasks.
        pub status: Option<ProjectStatus>,
        /// How long a question or approval may wait before people are told again; 0 for never, and a day at first.
        pub remind_after_minutes: Option<u32>,
        /// Fields with the values that you last read. If one has changed since, the update is a 409.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub expected: Option<JsonObject>,
    }

    pub struct NewInvite {
        pub role: MemberRole,
    }

    /// An account for someone who accepts an invite without one.
    pub struct NewAccount {
        pub name: String,
        pub email: String,
        pub password: String,
    }

    pub struct Membership {
        pub actor_id: ActorId,
        pub role: MemberRole,
    }
}

impl From<Project> for ProjectBoard {
    fn from(project: Project) -> Self {
        let Project { id, actor_id, name, status, created_at, updated_at, archived_at, .. } = project;
        Self { id, project_id: id, actor_id, title: name, status, created_at, updated_at, archived_at }
    }
}
