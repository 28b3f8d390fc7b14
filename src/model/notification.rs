//! Notifications and their validation.

use super::{
    ActorId, NotificationId, ProjectId, Timestamp, Validator, limits, request_types, response_types, string_enum, text,
};

const MAX_BODY_CHARS: usize = 2000;

string_enum! {
    /// The severity of a notification.
    pub enum Severity {
        Info = "info",
        Success = "success",
        Warning = "warning",
        Error = "error",
    }
}

string_enum! {
    /// Which of a project's tasks notify a member.
    pub enum NotifyLevel {
        All = "all",
        /// Those that they created.
        Mine = "mine",
        None = "none",
    }
}

response_types! {
    /// A notification for one person.
    pub struct Notification {
        /// Unique on this board.
        pub id: NotificationId,
        /// The recipient.
        pub user_id: ActorId,
        /// One line of at most 300 characters.
        pub title: String,
        /// Plain text.
        pub body: String,
        /// Its severity.
        pub severity: Severity,
        /// Its links.
        pub ctas: Vec<CallToAction>,
        /// Also becomes true once the task no longer waits for the person.
        pub is_read: bool,
        /// When it was created.
        pub created_at: Timestamp,
        /// Set only by the hook, for a person who has several projects.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "ssr", schemars(skip))]
        pub project_name: Option<String>,
    }

    /// A person's latest notifications, newest first.
    #[derive(Default)]
    pub struct NotificationList {
        pub notifications: Vec<Notification>,
        pub has_more: bool,
        /// Counts all unread notifications, not only those listed.
        pub unread_count: u32,
    }
}

request_types! {
    /// A link on a notification.
    pub struct CallToAction {
        /// Its text.
        pub label: String,
        /// A path on the board, or an http or https URL.
        pub payload: String,
    }

    pub struct NewNotification {
        /// An actor's id.
        pub user_id: Option<ActorId>,
        pub user_ids: Option<Vec<ActorId>>,
        /// Reaches the project's owners and members who take all its notifications.
        pub project_id: Option<ProjectId>,
        pub title: String,
        pub body: String,
        pub severity: Option<Severity>,
        pub ctas: Option<Vec<CallToAction>>,
    }
}

/// Returns the normalized `title` and `body`, and records their errors in `validator`.
pub fn validate_notification(title: &str, body: &str, validator: &mut Validator) -> (String, String) {
    let body = validator.validate_text("body", text::trim(body));
    validator.validate_max("body", body.chars().count(), MAX_BODY_CHARS, "characters");
    (validator.validate_line("title", title, limits::MAX_TITLE_CHARS), body)
}
