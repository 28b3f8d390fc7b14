//! Agents, their claims and runs, and their model providers.

pub mod absent_agents;
pub mod claims;
mod llm_files;
pub mod llm_runs;
pub mod management;
pub mod providers;
pub mod runs;
pub mod streaming_messages;
