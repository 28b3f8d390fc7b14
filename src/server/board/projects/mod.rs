//! Projects, with their members, threads and settings pages.

pub mod budgets;
pub mod chats;
pub mod costs;
pub mod invites;
pub mod management;
pub mod members;
pub mod prices;
pub mod settings;
pub mod settings_changes;
pub mod threads;
