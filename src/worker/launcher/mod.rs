//! `taskwatch worker`: launches a command for each claim.

/// Prints a line to stderr. Unlike `eprintln!`, it does not panic once the terminal has closed.
macro_rules! print_status {
    ($($argument:tt)*) => {{
        let _terminal_closed = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($argument)*)));
    }};
}

mod backoff;
mod environment;
mod permission;
mod process;
#[cfg(unix)]
mod supervisor;
mod sync_rules;
mod tool_proxy;
mod turn;
mod workspace_sync;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::Mutex;
pub use process::CommandLine;
#[cfg(unix)]
pub use supervisor::supervise;
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::sync::CancellationToken;
use workspace_sync::WorkspaceSync;

use super::{Client, Run, client::RETRY_DELAY};
use crate::model::{ErrorCode, ProjectId, TaskId, ThreadId, ToolDescription, ToolList, WakeReason};

/// How long shutdown waits for active turns to stop their commands and release their runs.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(30);

/// The working directory of each task and thread. A chat has no task.
type Workspaces = HashMap<(Option<TaskId>, ThreadId), Arc<tokio::sync::Mutex<WorkspaceSync>>>;

/// The state that all turns share.
struct Launcher {
    command: CommandLine,
    tools: Vec<ToolDescription>,
    /// Retained while a thread waits for a person, so that files which are never synced survive until it resumes.
    workspaces: Mutex<Workspaces>,
    backoff: Mutex<backoff::Backoff>,
    shutdown: CancellationToken,
}

/// Claims assignments and runs `command` for each, at most `jobs` at a time.
///
/// When `shutdown_signal` resolves or the server rejects a claim, it stops each command and releases its run.
pub async fn run_worker(
    client: Client,
    command: CommandLine,
    project_id: Option<ProjectId>,
    jobs: usize,
    shutdown_signal: impl Future<Output = std::io::Result<()>>,
) -> anyhow::Result<()> {
    let ToolList { tools } =
        client.get("/agent/tools").await.context("cannot connect; check --url and TASKWATCH_AGENT_KEY")?;
    let launcher = Arc::new(Launcher {
        command,
        tools,
        workspaces: Mutex::default(),
        backoff: Mutex::default(),
        shutdown: CancellationToken::new(),
    });
    let mut turns = JoinSet::new();
    print_status!("Waiting for work.");
    let outcome = tokio::select! {
        result = run_claim_loop(&client, &launcher, project_id, jobs, &mut turns) => result,
        result = shutdown_signal => result.map_err(Into::into),
    };
    launcher.shutdown.cancel();
    let _timed_out = tokio::time::timeout(RELEASE_TIMEOUT, turns.join_all()).await;
    outcome
}

/// Spawns a task in `turns` for each claim. Returns only on a client error, such as a revoked key.
async fn run_claim_loop(
    client: &Client,
    launcher: &Arc<Launcher>,
    project_id: Option<ProjectId>,
    jobs: usize,
    turns: &mut JoinSet<()>,
) -> anyhow::Result<()> {
    let semaphore = Arc::new(Semaphore::new(jobs));
    let mut is_connected = true;
    loop {
        while turns.try_join_next().is_some() {}
        let permit = semaphore.clone().acquire_owned().await?;
        launcher.wait_for_backoff().await;
        let claimed = client.claim(project_id).await;
        let was_connected = std::mem::replace(&mut is_connected, claimed.is_ok());
        match claimed {
            // This claim was already long-polling when the command failed.
            Ok(Some(run)) if let Some(failure) = launcher.get_current_failure() => {
                let _lease_expires_instead = run.release(Some(failure)).await;
            }
            Ok(Some(run)) => {
                let launcher = launcher.clone();
                turns.spawn(async move {
                    launcher.take_turn(run).await;
                    drop(permit);
                });
            }
            Ok(None) => {}
            Err(error) if error.is_client_error() => return Err(error.into()),
            Err(error) => {
                if was_connected {
                    print_status!("{error} Trying again.");
                }
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}

impl Launcher {
    /// Returns the command's last failure while its backoff lasts.
    fn get_current_failure(&self) -> Option<String> {
        self.backoff.lock().get_delay().map(|(_, failure)| failure.into())
    }

    async fn wait_for_backoff(&self) {
        let get_resume_time = || self.backoff.lock().get_delay().map(|(resume_time, _)| resume_time);
        while let Some(resume_time) = get_resume_time() {
            // Another run's success ends the delay early.
            tokio::time::sleep_until(resume_time.min(tokio::time::Instant::now() + RETRY_DELAY)).await;
        }
    }

    /// Runs one turn and prints how it ended. Deletes the working directory unless the turn will resume.
    async fn take_turn(&self, run: Run) {
        let name = run.claim.task.as_ref().map_or("Chat".into(), |task| task.task_key.clone());
        print_status!("{name}: starting as {} ({}).", run.claim.role, run.claim.reason);
        let key = (run.claim.assignment.board_item_id, run.claim.thread_id);
        if run.claim.reason == WakeReason::Reopened {
            // The turn that ended the task may still be exiting, and its unsent files must not reach this one.
            self.workspaces.lock().remove(&key);
        }
        let workspace = self.workspaces.lock().entry(key).or_default().clone();

        let end_reason = turn::run_turn(run, self, &workspace).await;
        let status = match end_reason.code {
            ErrorCode::RunSuspended => "waiting for a person",
            ErrorCode::RunEnded => "its turn is over",
            ErrorCode::Preempted => "interrupted, and queued again",
            ErrorCode::Cancelled => "cancelled",
            _ => end_reason.message.trim_end_matches('.'),
        };
        print_status!("{name}: {status}.");
        let mut workspaces = self.workspaces.lock();
        let will_resume =
            matches!(end_reason.code, ErrorCode::RunSuspended | ErrorCode::Preempted | ErrorCode::LeaseExpired);
        if !will_resume && Arc::strong_count(&workspace) == 2 {
            workspaces.remove(&key);
        }
    }
}
