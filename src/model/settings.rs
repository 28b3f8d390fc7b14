//! Request and response types of the settings pages.

use super::{
    ActorId, AgentId, AgentSettings, ApprovalRule, DeliveryId, DocumentId, Grant, GrantId, Invite, InviteId,
    JsonObject, Key, KeyId, KeyRequest, KnowledgeBaseId, KnowledgeDocument, McpServer, McpServerId, Member, MemberRole,
    Membership, NewInvite, NewMcpServer, NewProject, NewProvider, NewWebhook, NotifyLevel, ProjectId, Provider,
    TaskRef, ThreadId, ThreadPurpose, Timestamp, Webhook, WebhookId, request_types, response_types,
};

response_types! {
    pub struct ProjectSettings {
        pub name: String,
        pub description: Option<String>,
        pub is_archived: bool,
        pub role: MemberRole,
        pub notify: NotifyLevel,
        pub remind_after_minutes: u32,
        pub members: Vec<Member>,
        /// Empty for all but owners.
        pub invites: Vec<Invite>,
        pub threads: Vec<ThreadSummary>,
        /// The agents that the caller may assign to a thread.
        pub agents: Vec<AgentSummary>,
        pub grants: Vec<Grant>,
    }

    pub struct ThreadSummary {
        pub id: ThreadId,
        pub title: String,
        pub purpose: ThreadPurpose,
        pub agent_id: Option<AgentId>,
        pub capability_tags: Vec<String>,
        pub system_instructions: Option<String>,
    }

    pub struct AgentSummary {
        pub id: AgentId,
        pub name: String,
        pub model: Option<String>,
        pub last_seen_at: Option<Timestamp>,
        pub is_failing: bool,
    }

    pub struct ServerSettings {
        pub agents: Vec<AgentSummary>,
        pub providers: Vec<Provider>,
        pub knowledge_bases: Vec<KnowledgeBaseSummary>,
        pub backend_keys: Vec<Key>,
        pub webhooks: Vec<Webhook>,
        pub projects: Vec<(ProjectId, String)>,
        /// The name and email of everyone who signs in with one.
        pub accounts: Vec<(String, String)>,
        /// The start of the links that the server builds.
        pub origin: String,
        /// A random name to suggest for an ntfy topic.
        pub ntfy_topic: String,
    }

    pub struct KnowledgeBaseSummary {
        pub id: KnowledgeBaseId,
        pub name: String,
        pub documents: u32,
        /// On an agent's page: whether it searches this one.
        pub is_attached: bool,
    }

    pub struct KnowledgeDetails {
        pub name: String,
        pub documents: Vec<KnowledgeDocument>,
    }

    pub struct AgentDetails {
        pub name: String,
        pub system_prompt: Option<String>,
        pub model: Option<String>,
        pub token_budget: u32,
        pub context_tokens: Option<u32>,
        pub providers: Vec<Provider>,
        pub mcp_servers: Vec<McpServer>,
        pub knowledge_bases: Vec<KnowledgeBaseSummary>,
        /// The origin that agents connect to.
        pub origin: String,
        pub max_iterations: u32,
        pub lease_seconds: Option<u32>,
        pub default_lease_seconds: u32,
        pub failure: Option<String>,
        pub rules: Vec<ApprovalRule>,
        pub last_seen_at: Option<Timestamp>,
        pub keys: Vec<Key>,
        /// Every project, and whether it may use the agent.
        pub projects: Vec<(ProjectId, String, bool)>,
    }

    /// The result of a settings change.
    #[derive(Default)]
    pub struct SettingsChangeResult {
        /// A key or a link, shown once.
        pub secret: Option<String>,
        /// The origin to use the key with.
        pub origin: String,
        /// The path of the created resource's page.
        pub page: Option<String>,
    }
}

request_types! {
    /// A mutation that a settings page sends.
    #[serde(rename_all = "snake_case")]
    pub enum SettingsChange {
        /// The `JsonObject` of each edit has the changed fields of its request type, with `expected`.
        Account(JsonObject),
        CreateProject(NewProject),
        EditProject(ProjectId, JsonObject),
        DeleteProject(ProjectId),
        DeleteTask(TaskRef),
        SetNotifyLevel(ProjectId, NotifyLevel),
        SetMember(ProjectId, Membership),
        RemoveMember(ProjectId, ActorId),
        CreateInvite(ProjectId, NewInvite),
        RevokeInvite(ProjectId, InviteId),
        CreateLane(ProjectId, JsonObject),
        EditThread(ThreadId, JsonObject),
        ArchiveLane(ThreadId),
        ArchiveChat(ProjectId, ThreadId),
        RevokeGrant(ProjectId, GrantId),
        CreateAgent(AgentSettings),
        EditAgent(AgentId, JsonObject),
        DeleteAgent(AgentId),
        AllowAgent(AgentId, ProjectId, bool),
        /// Fails if the name is taken.
        AddProvider(NewProvider),
        SetProvider(NewProvider),
        DeleteProvider(String),
        /// Fails if the name is taken.
        AddMcpServer(AgentId, NewMcpServer),
        DeleteMcpServer(AgentId, McpServerId),
        /// With an agent, it is attached to that one.
        CreateKnowledgeBase(Option<AgentId>, String),
        DeleteKnowledgeBase(KnowledgeBaseId),
        AttachKnowledgeBase(AgentId, KnowledgeBaseId, bool),
        DeleteDocument(KnowledgeBaseId, DocumentId),
        CreateWebhook(NewWebhook),
        DeleteWebhook(WebhookId),
        Resend(WebhookId, DeliveryId),
        /// Without an agent, a backend key.
        CreateKey(Option<AgentId>, KeyRequest),
        DeleteKey(Option<AgentId>, KeyId),
        /// A sign-in link for the account with this email.
        CreateLoginLink(String),
        /// A first project with a new agent as its coordinator, and that agent's key.
        SetUp { project: String, agent: String },
    }
}
