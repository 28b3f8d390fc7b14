//! Operations on an active run: tool calls, lease renewal and release.

use std::time::Duration;

use serde_json::Value;
use tracing::field::display;

use crate::{
    model::{
        AssignmentStatus, Done, ErrorCode, Result, RunId, RunRelease, RunWait, ToolList, Validator, WakeReason, limits,
        text,
    },
    server::{
        board::{Board, Caller, begin},
        cache::change_notifier::ChangeKey,
        store::{
            ChangeEvent, Record, Tx, UnixMillis,
            agents::{self, AgentRow},
            assignments::{self, AssignmentRow},
            calls::CallRow,
            runs::{self, RunRow},
        },
        task_transaction::TaskTransaction,
        tools::{self, ToolContext},
        workspace::staged_io::StagedIo,
    },
};

/// Fails with the error code that ended `run`, if it has ended.
pub(super) fn require_active(run: &RunRow) -> Result<()> {
    let Some(code) = run.ended else { return Ok(()) };
    let reason = match code {
        ErrorCode::Preempted => {
            "This run was preempted because a person commented or changed something. Stop using it, and claim again to read what is new."
        }
        ErrorCode::Cancelled => {
            "This run was cancelled. Stop working on the task, and make no more calls with this run."
        }
        ErrorCode::LeaseExpired => "This run's lease ran out. Claim again, and send heartbeats during long work.",
        ErrorCode::IterationCap => "This run went past the agent's max_iterations, and its assignment has failed.",
        ErrorCode::RunSuspended => "This run ended when it asked a person. The reply comes with a later claim.",
        _ => "This run has ended. Claim again for more work.",
    };
    Err(code.with_message(reason))
}

impl Board {
    /// Returns the agent tools. It updates the agent's `last_seen_at`, so a client can test a new key without claiming.
    pub async fn list_tools(&self, caller: &Caller) -> Result<&'static ToolList> {
        self.load_and_touch_agent(caller.require_agent()?).await?;
        Ok(tools::list())
    }

    /// Calls the tool `name` in `run`. A rejected call is still recorded and counted.
    pub async fn call_tool(&self, caller: &Caller, run: RunId, name: &str, arguments: Value) -> Result<Value> {
        let (agent, run) = self.find_run(caller, run).await?;
        let tool = tools::find(name);
        let result = async { self.try_call_tool(caller, &agent, &run, tool.clone()?, &arguments, None).await }.await;
        if let Err(error) = &result
            && error.is_client_error()
            && error.code != ErrorCode::IdempotencyConflict
        {
            // The rejected call was rolled back, but it still renews the lease and counts toward the cap.
            let mut tx = self.database().write().await?;
            let (mut context, mut run) = self.lock_run(&mut tx, agent, &run).await?;
            let is_over_cap = !count_call(caller, &mut run, &context.agent, tool.ok());
            run.update(context.transaction.conn()).await?;
            if is_over_cap {
                fail_at_iteration_cap(&mut context, "tool").await?;
            } else {
                if error.code == ErrorCode::ToolDenied {
                    context.record_denial(name, &arguments).await?;
                }
                context
                    .record_call(&text::truncate_chars(name, limits::MAX_NAME_CHARS), &arguments, Err(&error.message))
                    .await?;
            }
            context.transaction.save().await?;
            tx.commit().await?;
            run.ended = is_over_cap.then_some(ErrorCode::IterationCap);
            require_active(&run)?;
        }
        result
    }

    /// Runs `tool` in one transaction, which also stores the result in `model_call`, if given.
    ///
    /// If the tool needs a blob read or write, that is done outside the transaction and the call is retried.
    pub(super) async fn try_call_tool(
        &self,
        caller: &Caller,
        agent: &AgentRow,
        run: &RunRow,
        tool: &tools::ToolDefinition,
        arguments: &Value,
        mut model_call: Option<&mut CallRow>,
    ) -> Result<Value> {
        self.database().require_free_space()?;
        let staged = StagedIo::default();
        loop {
            let attempt = async {
                let mut command = begin!(self, caller, "call_tool", run.id, tool.name, arguments);
                let (mut context, mut run) = self.lock_run(&mut command.tx, agent.clone(), run).await?;
                context.transaction.staged = staged.clone();
                if !count_call(caller, &mut run, agent, Some(tool)) {
                    return Err(ErrorCode::IterationCap.with_message("Past the iteration cap."));
                }
                run.update(context.transaction.conn()).await?;
                context.lease_expires_at = Some(run.lease_expires_at.into());
                let call = tool.parse(context.role, arguments)?;
                mark_started(&mut context).await?;
                let result = context.run_with_policy(tool, arguments, call).await?;
                if let Some(call) = model_call.as_deref_mut() {
                    context.transaction.store_call_result(call, Ok(&result)).await?;
                }
                context.transaction.save().await?;
                command.commit(result).await
            };
            let result = attempt.await;
            if self.stage_missing(&staged).await? {
                continue;
            }
            // An agent with a key can still download a file that has no text, such as an image.
            if let Some(file) = staged.take_unread_file().filter(|file| caller.is_runner() || !file.cause.is_intact()) {
                self.record_unread_file(file.task_id, &file.path, &file.cause.reason).await?;
            }
            return result;
        }
    }

    /// Renews the lease, then waits up to `wait.wait_seconds` or a third of the lease. Fails as soon as the run ends.
    pub async fn wait_on_run(&self, caller: &Caller, run: RunId, wait: RunWait) -> Result<Done> {
        let mut validator = Validator::default();
        validator.validate_range("wait_seconds", wait.wait_seconds, 0, limits::MAX_CLAIM_WAIT_SECONDS);
        validator.finish()?;
        let (agent, run) = self.find_run(caller, run).await?;
        let mut changes = self.caches().notifier.subscribe(ChangeKey::Task(run.task_id));
        let mut tx = self.database().write().await?;
        let (mut context, run) = self.lock_run(&mut tx, agent, &run).await?;
        run.update(context.transaction.conn()).await?;
        tx.commit().await?;

        let max_wait = Duration::from_millis(run.lease_millis.unsigned_abs() / 3);
        let mut timeout = std::pin::pin!(tokio::time::sleep(
            max_wait.min(Duration::from_secs(wait.wait_seconds.unwrap_or(0).into()))
        ));
        loop {
            tokio::select! {
                _ = changes.changed() => {
                    require_active(&runs::get(&mut *self.database().read().await?, run.id, run.agent_id).await?)?;
                }
                () = &mut timeout => return Ok(Done {}),
                () = self.closed() => return Ok(Done {}),
            }
        }
    }

    /// Queues the run's assignment again. With a `failure`, it goes behind the agent's other assignments.
    pub async fn release_run(&self, caller: &Caller, run: RunId, release: RunRelease) -> Result<Done> {
        let mut validator = Validator::default();
        let failure = validator.validate_optional_text("failure", release.failure.as_deref());
        validator.finish()?;
        let (agent, run) = self.find_run(caller, run).await?;
        let mut command = begin!(self, caller, "release_run", run.id);
        let (mut context, run) = self.lock_run(&mut command.tx, agent, &run).await?;
        if failure.is_some() {
            agents::set_failure(context.transaction.conn(), context.agent.id, failure).await?;
            context.transaction.tx().publish_on_commit(ChangeEvent::SettingsChanged);
            let demote = |row: &mut AssignmentRow| {
                row.status = AssignmentStatus::Available;
                row.priority = assignments::DEMOTED_PRIORITY;
            };
            context.transaction.update_assignment(run.assignment_id, demote).await?;
        } else {
            context.transaction.replace_assignment(run.assignment_id, WakeReason::Retry).await?;
        }
        context.transaction.save().await?;
        command.commit(Done {}).await
    }

    /// Returns the calling agent and its run, which may have ended. Adds the task and run ids to the tracing span.
    pub(in crate::server::board) async fn find_run(&self, caller: &Caller, run: RunId) -> Result<(AgentRow, RunRow)> {
        let agent = self.load_and_touch_agent(caller.require_agent()?).await?;
        let run = runs::get(&mut *self.database().read().await?, run, agent.id).await?;
        tracing::Span::current().record("task_id", display(run.task_id)).record("run_id", display(run.id));
        Ok((agent, run))
    }

    /// Locks the task of `run`, and reloads the run with a renewed lease that the caller must store. Fails if it has
    /// ended.
    pub(in crate::server::board) async fn lock_run<'t>(
        &'t self,
        tx: &'t mut Tx,
        agent: AgentRow,
        run: &RunRow,
    ) -> Result<(ToolContext<'t>, RunRow)> {
        let mut transaction = TaskTransaction::begin(self.config(), tx, run.task_id).await?;
        let mut run = runs::get(transaction.conn(), run.id, agent.id).await?;
        require_active(&run)?;
        run.renew_lease();
        let assignment = transaction.get_assignment(run.assignment_id)?.clone();
        Ok((ToolContext::new(transaction, &assignment, agent), run))
    }
}

/// Counts a call of `tool`, and returns `true` if `run` is within `max_iterations`.
///
/// Heartbeats do not count, nor do the calls of a run that the server executes, whose cap is on model calls.
fn count_call(caller: &Caller, run: &mut RunRow, agent: &AgentRow, tool: Option<&tools::ToolDefinition>) -> bool {
    if caller.is_runner() {
        return true;
    }
    if !tool.is_some_and(tools::ToolDefinition::is_heartbeat) {
        run.calls += 1;
    }
    run.calls <= agent.max_iterations
}

/// Ends the run with `IterationCap` and fails its assignment. `call_kind` is `tool` or `model`, for the message.
pub(super) async fn fail_at_iteration_cap(context: &mut ToolContext<'_>, call_kind: &str) -> Result<()> {
    let reason = format!(
        "Stopped after {} {call_kind} calls in one run, the agent's max_iterations.",
        context.agent.max_iterations
    );
    context.transaction.end_run(context.assignment_id, ErrorCode::IterationCap).await?;
    context.transaction.fail_assignment(context.assignment_id, reason).await
}

/// Moves a claimed assignment to `InProgress`, and clears the agent's failure and the demotions that it caused.
pub(in crate::server::board) async fn mark_started(context: &mut ToolContext<'_>) -> Result<()> {
    if context.transaction.get_assignment(context.assignment_id)?.status == AssignmentStatus::Claimed {
        if context.agent.failure.is_some() {
            agents::set_failure(context.transaction.conn(), context.agent.id, None).await?;
            assignments::restore_priorities(context.transaction.conn(), context.agent.id).await?;
            context.transaction.tx().publish_on_commit(ChangeEvent::SettingsChanged);
        }
        let priority = context.transaction.task().priority;
        let start = |row: &mut AssignmentRow| {
            row.status = AssignmentStatus::InProgress;
            row.priority = priority;
            row.started_at.get_or_insert(UnixMillis::now());
        };
        context.transaction.update_assignment(context.assignment_id, start).await?;
    }
    Ok(())
}
