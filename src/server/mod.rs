//! The server: storage, the board's commands and queries, background jobs and the HTTP interfaces.

mod approval_policy;
pub mod board;
mod budget;
mod cache;
mod concurrency_limit;
mod config;
pub mod http;
mod internal_error;
pub mod jobs;
mod json;
mod llm;
mod metrics;
mod page_budget;
mod recurrence;
mod retry_after;
pub(crate) mod sandbox;
mod secret;
mod store;
mod task_transaction;
pub(crate) mod text;
mod tools;
mod workspace;

pub use board::{Board, create_login_link_beside_server};
pub use config::{Config, DATABASE_FILE, DEFAULT_LEASE_SECONDS, DEFAULT_QUEUE_LENGTH, User};
pub(crate) use internal_error::{OrInternal, internal};
pub use secret::generate_token;
pub use store::{acquire_sqlite_lock, backup, permissions, secret_key};
