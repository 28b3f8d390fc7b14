//! Runs one turn: launches the command, renews the lease and reports the outcome.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Context;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{Mutex, watch},
    time::timeout,
};

use super::{
    Launcher,
    process::{Child, ProcessOutput},
    sync_rules,
    tool_proxy::ToolProxy,
    workspace_sync::{WorkspaceSync, create_private_directory},
};
use crate::{
    agent_prompt,
    model::{Claim, Error, ErrorCode, text},
    worker::Run,
};

/// How long a command has to exit after it ends its own run.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// A command that fails within this time, with no tool call and no changed file, could not work at all.
const EARLY_FAILURE_TIMEOUT: Duration = Duration::from_secs(60);
/// The byte budget from which the limits of the prompt's sections are derived.
const PROMPT_BUDGET_BYTES: usize = 200_000;

/// How a launch of the command ended.
enum LaunchOutcome {
    /// The run or the worker ended first.
    Interrupted,
    Exited(ProcessOutput),
    FailedEarly(ProcessOutput),
}

/// Runs the command for `run` while renewing its lease, and returns the error that says why the run ended.
pub async fn run_turn(run: Run, launcher: &Launcher, workspace: &Arc<Mutex<WorkspaceSync>>) -> Error {
    let run = Arc::new(run);
    let (end_sender, end_receiver) = watch::channel(None);
    let renew_lease = async {
        let end_reason = run.renew_lease_until_ended().await;
        end_sender.send_replace(Some(end_reason.code));
        end_reason
    };
    let work = async {
        let assignment = run.claim.assignment.id;
        let (tool, arguments) = match (launch_command(&run, launcher, workspace, end_receiver).await, &run.claim.task) {
            (Ok(LaunchOutcome::Interrupted), _) if launcher.shutdown.is_cancelled() => {
                let _lease_expires_instead = run.release(None).await;
                return;
            }
            (Ok(LaunchOutcome::Interrupted), _) => return,
            (Ok(LaunchOutcome::Exited(output)), None)
                if output.status.success() && !text::trim(&output.stdout).is_empty() =>
            {
                ("reply", json!({ "text": output.stdout }))
            }
            (Ok(LaunchOutcome::FailedEarly(output)), Some(_)) => {
                let failure = output.describe();
                let delay = launcher.backoff.lock().record_failure(assignment, &failure);
                match delay {
                    Some(delay) => {
                        print_status!(
                            "The command failed before doing any work. Trying again in {} s.",
                            delay.as_secs()
                        );
                        let _lease_expires_instead = run.release(Some(failure)).await;
                        return;
                    }
                    None => build_abort_call(&run.claim, failure),
                }
            }
            (Ok(LaunchOutcome::Exited(output) | LaunchOutcome::FailedEarly(output)), _) => {
                build_abort_call(&run.claim, output.describe())
            }
            (Err(error), _) => build_abort_call(&run.claim, format!("The worker could not run its command: {error:#}")),
        };
        match run.call_tool(tool, arguments.clone()).await {
            Ok(()) => {
                print_status!(
                    "{}",
                    arguments["reason"].as_str().and_then(|reason| reason.lines().next()).unwrap_or("Replied.")
                )
            }
            // The command ended the run itself.
            Err(error) if error.code.is_run_over() => {}
            Err(error) => print_status!("Cannot report to the board: {error}"),
        }
    };
    let mut renew_lease = pin!(renew_lease);
    let mut work = pin!(work);
    tokio::select! {
        end_reason = &mut renew_lease => {
            work.await;
            end_reason
        }
        // If the server rejected the report, stop renewing the lease, so that its expiry ends the run.
        () = &mut work => timeout(EXIT_GRACE_PERIOD, renew_lease)
            .await
            .unwrap_or_else(|_| ErrorCode::LeaseExpired.with_message("left until its lease runs out")),
    }
}

/// Returns the tool call that ends the turn with `reason`: `abort_task` on a task, or `reply` in a chat.
fn build_abort_call(claim: &Claim, reason: String) -> (&'static str, serde_json::Value) {
    match claim.task {
        Some(_) => ("abort_task", json!({ "reason": reason })),
        None => ("reply", json!({ "text": reason })),
    }
}

/// Syncs `workspace`, starts the tool proxy, and runs the command until it exits or is interrupted.
///
/// `end_receiver` receives the error code with which the run ends.
async fn launch_command(
    run: &Arc<Run>,
    launcher: &Launcher,
    workspace: &Arc<Mutex<WorkspaceSync>>,
    mut end_receiver: watch::Receiver<Option<ErrorCode>>,
) -> anyhow::Result<LaunchOutcome> {
    let Launcher { command, tools, shutdown, .. } = launcher;
    let mut workspace = workspace.clone().lock_owned().await;
    workspace.discard_missing_files()?;
    let directory = workspace.ensure_directory()?;
    // Upload an interrupted run's changes first, so that the download does not overwrite them.
    let _best_effort = workspace.push(run, &[]).await;
    workspace.pull(run).await?;
    let changes_before = workspace.change_count;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let proxy = Arc::new(ToolProxy::new(run.clone(), tools, workspace, listener.local_addr()?, command)?);

    // These files are outside the workspace, so that they are not synced, and readable only by this user.
    let config_directory = create_private_directory()?;
    let mcp_url = format!("{}mcp", proxy.url);
    let prompt = build_prompt(&run.claim);
    let server =
        json!({ "type": "http", "url": mcp_url, "headers": { "Authorization": format!("Bearer {}", proxy.token) } });
    let mut settings = vec![("mcp_url", mcp_url), ("tools_url", format!("{}tools", proxy.url))];
    for (setting, name, content) in [
        ("mcp_config", "mcp.json", json!({ "mcpServers": { "taskwatch": server } }).to_string()),
        ("prompt_file", "prompt.md", prompt),
        ("claim_file", "claim.json", json!(run.claim).to_string()),
    ] {
        tokio::fs::write(config_directory.path().join(name), content).await?;
        settings.push((setting, config_directory.path().join(name).to_string_lossy().into()));
    }
    let mut child =
        Child::start(command, &directory, &config_directory.path().join("prompt.md"), &settings, &proxy.token)?;
    let started_at = std::time::Instant::now();

    let supervise = async {
        let end_reason = tokio::select! {
            output = child.wait() => return output.map(Some),
            end_reason = end_receiver.wait_for(Option::is_some) => end_reason.ok().and_then(|end_reason| *end_reason),
            () = shutdown.cancelled() => None,
        };
        if matches!(end_reason, Some(ErrorCode::RunEnded | ErrorCode::RunSuspended)) {
            let _timed_out = timeout(EXIT_GRACE_PERIOD, child.wait()).await;
        }
        child.stop().await;
        Ok(None)
    };
    let output = tokio::select! {
        output = supervise => output,
        served = axum::serve(listener, proxy.clone().into_router()) => served.map(|()| None),
    };
    let is_early = started_at.elapsed() < EARLY_FAILURE_TIMEOUT;
    if end_receiver.borrow().is_none() {
        // Upload the command's remaining changes for the next run.
        let _best_effort = proxy.push(Vec::new()).await;
    }
    let mut workspace = proxy.close().await.context("the tool proxy was closed twice")?;
    if run.claim.task.is_some() {
        // Record deletions that were not synced, so that the next run sends them.
        workspace.find_changes(&[]).await?;
    }
    let has_worked = proxy.has_been_called() || workspace.change_count > changes_before;
    if has_worked {
        launcher.backoff.lock().record_success(run.claim.assignment.id);
    }
    Ok(match output? {
        None => LaunchOutcome::Interrupted,
        Some(output) if is_early && !has_worked && !output.status.success() => LaunchOutcome::FailedEarly(output),
        Some(output) => LaunchOutcome::Exited(output),
    })
}

fn build_prompt(claim: &Claim) -> String {
    let environment = match &claim.task {
        Some(task) => format!(
            "Your working folder is a copy of the task's workspace: /task/artifacts/a.md on the board is artifacts/a.md here. \
             {} The board's tools come from the MCP server `taskwatch`. \
             When one of them says that the run is suspended or ended, stop at once.\n\n{}",
            sync_rules::DESCRIPTION,
            agent_prompt::format_task(task, PROMPT_BUDGET_BYTES / 2)
        ),
        None => "The board's tools come from the MCP server `taskwatch`. Answer with its reply tool.\n".into(),
    };
    let role_instructions = agent_prompt::format_role_instructions(claim.role);
    let history = agent_prompt::format_thread_history(claim, PROMPT_BUDGET_BYTES / 4);
    let turn_context = agent_prompt::format_turn_context(claim, PROMPT_BUDGET_BYTES);
    format!("{}\n\n{role_instructions} {environment}{history}{turn_context}", claim.system_prompt).trim_start().into()
}
