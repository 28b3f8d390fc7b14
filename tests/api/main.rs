//! Integration tests that call a real server over HTTP.
//!
//! The server uses SQLite and a local directory, unless `TASKWATCH_TEST_POSTGRES` and `TASKWATCH_TEST_S3` are set.

mod absent_agents;
mod access;
mod access_table;
mod agent_loop;
mod approvals;
mod chats;
mod claims;
mod cleanup;
mod comments;
mod concurrent_edits;
mod embed_tokens;
mod exact_numbers;
mod example_agent;
mod external_tools;
mod files;
mod handoffs;
mod history;
mod idempotency;
mod imports;
mod invites;
mod knowledge;
mod lanes;
mod limits;
mod lists;
mod load;
mod notifications;
mod page_sizes;
mod previews;
mod push;
mod questions;
mod races;
mod random_commands;
mod replicas;
mod revocation;
mod schedules;
mod secrets;
mod sign_in;
mod snapshots;
mod status;
mod strings;
mod support;
mod tool_activity;
mod tool_guard;
mod webhooks;
