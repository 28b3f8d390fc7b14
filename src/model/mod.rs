//! Wire types, errors and pure rules. The browser and the server compile the same code.

mod words;

pub mod limits;

mod actor;
mod agent;
mod answer;
mod approval;
mod assignment;
mod board;
#[cfg(feature = "ssr")]
pub mod briefing;
mod claim;
mod comment;
mod compact_json;
mod embed;
mod error;
mod handoff;
mod history;
mod id;
mod inbox;
pub mod journal;
mod knowledge;
mod markdown;
mod message;
mod notification;
pub mod number;
mod page;
mod path;
mod preview;
mod project;
mod provider;
mod push;
mod question;
mod schedule;
mod settings;
mod snapshot;
mod status;
mod task;
pub mod text;
mod thread;
mod time;
mod upload;
mod webhook;
mod workspace;

pub use actor::*;
pub use agent::*;
pub use answer::*;
pub use approval::*;
pub use assignment::*;
pub use board::*;
pub use claim::*;
pub use comment::*;
pub use compact_json::*;
pub use embed::*;
pub use error::*;
pub use handoff::*;
pub use history::*;
pub use id::*;
pub use inbox::*;
pub use knowledge::*;
pub use markdown::*;
pub use message::*;
pub use notification::*;
pub use page::*;
pub use path::*;
pub use preview::*;
pub use project::*;
pub use provider::*;
pub use push::*;
pub use question::*;
pub use schedule::*;
pub use settings::*;
pub use snapshot::*;
pub use status::*;
pub use task::*;
pub use thread::*;
pub use time::*;
pub use upload::*;
pub use webhook::*;
pub use words::Word;
pub(crate) use words::{replies, requests, words};
pub use workspace::*;

/// A free-form JSON object.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;
