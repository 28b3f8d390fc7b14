//! Guarded tools for browser agents, and a feed of their progress. This module is independent of tasks.
//!
#![doc = include_str!("../../docs/webmcp.md")]

mod abort;
mod activity;
mod browser;
mod feed;
mod guard;
mod harness;
mod hooks;
mod invocation;
mod keys;
mod tool;

pub use abort::Abort;
pub use activity::{Invocation, Phase, Resolution, Subscription};
pub use browser::Browser;
pub use feed::{ActivityOptions, Feed, InvalidCap, Snapshot};
pub use guard::{Exposure, Guard, Handler, Host};
pub use harness::Harness;
pub use hooks::{on_verified, provide_tool_guard, use_feed, use_tool_activity, use_tools};
pub use tool::{Annotations, Call, Description, Recovery, Tool, ToolError};
