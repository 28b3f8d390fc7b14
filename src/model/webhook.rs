//! Webhooks and their deliveries.

use super::{DeliveryId, ProjectId, Timestamp, WebhookId, request_types, response_types, string_enum};

string_enum! {
    pub enum WebhookFormat {
        Json = "json",
        Slack = "slack",
        Ntfy = "ntfy",
    }
}

string_enum! {
    pub enum WebhookEvent {
        Question = "task.question",
        Approval = "task.approval",
        Status = "task.status",
        Deliverable = "task.deliverable",
    }
}

impl WebhookEvent {
    pub const ALL: [Self; 4] = [Self::Question, Self::Approval, Self::Status, Self::Deliverable];
}

request_types! {
    pub struct NewWebhook {
        pub url: String,
        /// `json` by default.
        pub format: Option<WebhookFormat>,
        /// All by default.
        pub events: Option<Vec<WebhookEvent>>,
        /// Every project by default.
        pub project_id: Option<ProjectId>,
    }
}

response_types! {
    pub struct Webhook {
        pub id: WebhookId,
        /// Only the origin, because the rest of such a URL is often a secret.
        pub target: String,
        /// The last four characters of a URL whose path and query have 16 or more, to tell two targets apart.
        pub url_suffix: Option<String>,
        pub format: WebhookFormat,
        pub events: Vec<WebhookEvent>,
        pub project_id: Option<ProjectId>,
        /// Signs its deliveries. It is given once, on creation.
        pub secret: Option<String>,
        /// True after a restore without the secret key: the webhook must be added again, and `target` is empty.
        pub is_secret_lost: bool,
        /// When the target answered 410. No more events are queued until a delivery is resent.
        pub disabled_at: Option<Timestamp>,
        pub created_at: Timestamp,
    }

    pub struct Delivery {
        /// The `webhook-id` header is this id with the prefix `msg_`.
        pub id: DeliveryId,
        pub event: WebhookEvent,
        /// The task's key and title.
        pub subject: String,
        pub attempts: u32,
        /// The result of the last attempt.
        pub result: Option<String>,
        pub next_attempt_at: Option<Timestamp>,
        pub delivered_at: Option<Timestamp>,
        pub created_at: Timestamp,
    }
}
