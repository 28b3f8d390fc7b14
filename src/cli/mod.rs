//! The `taskwatch` command: argument parsing and subcommands.

mod backup;
mod demo;
mod log;
mod options;
mod serve;
mod worker;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{Parser, Subcommand};
use options::{ServeOptions, StorageOptions};

use crate::server::create_login_link_beside_server;

/// A live board for long tasks handed to AI agents.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How the log on stderr is written. TASKWATCH_LOG sets its level.
    #[arg(
        long,
        global = true,
        env = "TASKWATCH_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    log_format: log::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Runs the board.
    Serve(ServeOptions),
    /// Runs the board with an example project and a scripted example agent.
    Demo {
        #[command(flatten)]
        options: ServeOptions,
        /// How long the example agent pauses before each turn, so that a person can follow it.
        #[arg(long, env = "TASKWATCH_PACE_MS", default_value_t = 1500, value_parser = clap::value_parser!(u64).range(..=10_000))]
        pace_ms: u64,
    },
    /// Launches a command, such as a coding agent, for each claim. Its key goes in TASKWATCH_AGENT_KEY.
    Worker(worker::WorkerOptions),
    /// Prints a one-time sign-in link, with which a password can be reset.
    LoginLink {
        #[command(flatten)]
        storage: StorageOptions,
        /// Whose link it is. The administrator's by default.
        #[arg(long)]
        email: Option<String>,
    },
    /// Copies the board into a new directory, while its servers run.
    Backup {
        /// A new or empty directory.
        directory: PathBuf,
        #[command(flatten)]
        storage: StorageOptions,
    },
    /// Copies a backup into an empty database and its file storage.
    Restore {
        /// A directory that `backup` made.
        directory: PathBuf,
        #[command(flatten)]
        storage: StorageOptions,
    },
    /// Copies a stopped board to another database and file storage.
    Move {
        /// An empty database.
        #[arg(long, env = "TASKWATCH_TO_DATABASE_URL", hide_env_values = true, value_name = "URL")]
        to_database_url: String,
        /// file:///DIRECTORY or s3://BUCKET/PREFIX.
        #[arg(long, env = "TASKWATCH_TO_STORAGE_URL", hide_env_values = true, value_name = "URL")]
        to_storage_url: String,
        #[command(flatten)]
        storage: StorageOptions,
    },
    /// Runs a command for `worker`, and kills its descendants afterwards.
    #[cfg(unix)]
    #[command(hide = true)]
    Supervise {
        #[arg(last = true)]
        command: Vec<std::ffi::OsString>,
    },
    /// Converts a document or queries tables for a server.
    #[command(hide = true)]
    Sandbox,
}

/// Runs the subcommand in the process's arguments on a new Tokio runtime.
///
/// It is not `async` for its caller, so that the binary does not compile the library's futures a second time.
#[tokio::main]
pub async fn run() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    log::init(arguments.log_format)?;
    let result = match arguments.command {
        Command::Serve(options) => serve::run(options, None).await,
        Command::Demo { options, pace_ms } => serve::run(options, Some(Duration::from_millis(pace_ms))).await,
        Command::Worker(options) => worker::run(options).await,
        #[cfg(unix)]
        Command::Supervise { command } => return crate::worker::launcher::supervise(&command).await,
        Command::Sandbox => crate::sandbox::run(),
        Command::LoginLink { storage, email } => print_login_link(storage, email).await,
        Command::Backup { directory, storage } => backup::back_up(storage, &directory).await,
        Command::Restore { directory, storage } => backup::restore(storage, &directory).await,
        Command::Move { to_database_url, to_storage_url, storage } => {
            backup::move_board(storage, &to_database_url, &to_storage_url).await
        }
    };
    result?;
    Ok(ExitCode::SUCCESS)
}

async fn print_login_link(storage: StorageOptions, email: Option<String>) -> anyhow::Result<()> {
    let config = storage.to_existing_config()?;
    let origin = storage.public_url.as_ref().map(|_| config.origin());
    println!("{}", create_login_link_beside_server(&config, email.as_deref(), origin).await?);
    Ok(())
}
