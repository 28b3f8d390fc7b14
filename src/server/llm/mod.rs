//! Runs the agents that have a model: dispatcher, agent loop, provider client, prompt and external tools.

mod agent_loop;
mod chat_completions;
mod client;
pub mod dispatcher;
mod errors;
mod external_tools;
mod media;
mod model_test;
mod prompt;
mod results;
mod schemas;
mod think_tags;
mod tokens;
mod tool_calls;
mod toolbox;
