//! A live board for long tasks handed to AI agents, and the hooks and components that put it in your own Leptos app.
//!
#![doc = include_str!("../docs/embedding.md")]
// Imports point one way: `cli → app → views → hooks → api → server → model`.
// Components depend only on the model and the client environment.
#![recursion_limit = "256"]
// Only the `bundle` build uses every item, so only that build reports dead code.
#![cfg_attr(not(feature = "bundle"), allow(dead_code, unused_imports))]

#[cfg(feature = "ssr")]
mod agent_prompt;
mod api;
#[cfg(feature = "app")]
mod app;
#[cfg(feature = "bundle")]
#[doc(hidden)]
pub mod cli;
mod client;
pub mod components;
pub mod hooks;
mod lazy_chunk;
mod model;
#[cfg(feature = "ssr")]
mod mount;
#[cfg(feature = "bundle")]
mod sandbox;
#[cfg(feature = "ssr")]
#[allow(missing_docs, reason = "only `testing` makes the board reachable")]
mod server;
#[cfg(feature = "ssr")]
mod transport;
pub mod types;
pub mod views;
#[cfg(feature = "bundle")]
mod web;
pub mod webmcp;
#[cfg(feature = "bundle")]
#[doc(hidden)]
pub mod worker;

#[cfg(feature = "ssr")]
pub use crate::mount::Taskwatch;
#[cfg(feature = "ssr")]
pub use crate::server::Config;
#[cfg(feature = "ssr")]
pub use crate::server::User;
pub use crate::{
    client::Options,
    hooks::{provide_taskwatch, provide_taskwatch_with_options},
};

/// What the integration tests need in order to run a server in their own process. It is not a stable API.
#[cfg(feature = "bundle")]
#[doc(hidden)]
pub mod testing {
    pub use crate::{server::Board, web::serve};
}
