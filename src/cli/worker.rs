//! The `worker` subcommand.

use anyhow::Context;
use clap::Args;
use url::Url;

use super::{options, serve::wait_for_stop_signal};
use crate::{
    model::ProjectId,
    worker::{
        Client,
        launcher::{self, CommandLine},
    },
};

#[derive(Args)]
pub struct WorkerOptions {
    /// The board [default: http://127.0.0.1:3000].
    #[arg(long, env = "TASKWATCH_URL", value_name = "URL")]
    url: Option<Url>,
    /// Takes only this project's work.
    #[arg(long, value_name = "ID", value_parser = |id: &str| id.parse::<ProjectId>().map_err(|_| "not an id"))]
    project: Option<ProjectId>,
    /// How many commands may run at once.
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Passes this variable on to the command, which otherwise gets only the usual ones. Repeat it, or use commas.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    env: Vec<String>,
    /// It gets the prompt on standard input. {mcp_config}, {mcp_url}, {tools_url}, {prompt_file} and {claim_file} are filled in.
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

/// Runs the command in `options` for each claim, until a stop signal.
pub async fn run(options: WorkerOptions) -> anyhow::Result<()> {
    // An environment variable instead of a flag, because other users can read a process's arguments.
    let key = std::env::var("TASKWATCH_AGENT_KEY")
        .context("set TASKWATCH_AGENT_KEY to a key from the agent's settings page")?;
    let origin = match options.url {
        Some(url) => {
            anyhow::ensure!(matches!(url.scheme(), "http" | "https"), "--url must start with http:// or https://");
            url.origin().ascii_serialization()
        }
        None => options::format_local_origin(options::get_default_address()?),
    };
    let client = Client::new(&origin, key.trim())?;
    let command = CommandLine::new(&options.command, &options.env)?;
    launcher::run_worker(client, command, options.project, options.jobs.into(), wait_for_stop_or_hangup()).await
}

/// Resolves on SIGINT or SIGTERM, and on SIGHUP if stderr is a terminal. Under `nohup` it is not one.
async fn wait_for_stop_or_hangup() -> std::io::Result<()> {
    #[cfg(unix)]
    if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
        let mut hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
        return tokio::select! {
            _ = hangup.recv() => Ok(()),
            result = wait_for_stop_signal() => result,
        };
    }
    wait_for_stop_signal().await
}
