//! Notifications, the inbox and webhooks.

pub mod inbox;
pub mod user_notifications;
pub mod webhooks;
