//! Claims: an agent takes its next assignment and starts a run.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::runs::require_active;
use crate::{
    model::{
        AgentId, AssignmentId, AssignmentStatus, Claim, ClaimRequest, ErrorCode, EventKind, Result, TaskId, Validator,
        limits, parse_task_key,
    },
    server::{
        board::{
            Board, Caller,
            command_transaction::{BeginOutcome, CommandTransaction},
        },
        cache::change_notifier::ChangeKey,
        store::{
            self, ChangeEvent, Record, UnixMillis,
            agents::{self, AgentRow},
            assignments, comments, messages, new_id, occurrences, receipts,
            runs::{self, RunRow},
            threads,
        },
        task_transaction::TaskTransaction,
    },
};

const MAX_CLAIM_MESSAGES: u32 = 100;
const MAX_CLAIM_COMMENTS: u32 = 200;
const MAX_CLAIM_HANDOFFS: u32 = 100;
/// The minimum interval between writes of an agent's `last_seen_at`.
const LAST_SEEN_WRITE_INTERVAL: Duration = Duration::from_secs(15);
/// The lease limit for runs that the server executes. It is short because a crashed server's work waits this long.
const MAX_RUNNER_LEASE_SECONDS: u32 = 15;

impl Board {
    /// Claims the calling agent's next assignment, waiting up to `request.wait_seconds`. Returns `None` on timeout or
    /// shutdown.
    pub async fn claim(&self, caller: &Caller, request: ClaimRequest) -> Result<Option<Claim>> {
        let agent = caller.require_agent()?;
        let mut validator = Validator::default();
        validator.validate_range("wait_seconds", request.wait_seconds, 0, limits::MAX_CLAIM_WAIT_SECONDS);
        validator.finish()?;
        let deadline = Instant::now() + Duration::from_secs(request.wait_seconds.unwrap_or(0).into());
        let task_number = request.task_key.as_deref().map(parse_task_key).transpose()?;

        if let Some(project) = request.project_id
            && !agents::is_allowed(&mut *self.database().read().await?, project, agent).await?
        {
            return Err(ErrorCode::NotFound.with_message(format!("No project {project} may use this agent.")));
        }

        let mut work_changes = self.caches().notifier.subscribe(ChangeKey::AgentQueue(agent));
        loop {
            if let Some(claim) = self.try_claim(caller, agent, &request, task_number).await? {
                return Ok(Some(claim));
            }
            let _permit = self.listeners().try_acquire()?;
            tokio::select! {
                _ = work_changes.changed() => self.revalidate_credential(caller).await?,
                () = sleep_until(deadline) => return Ok(None),
                () = self.closed() => return Ok(None),
            }
        }
    }

    /// Claims the next assignment of `agent` without waiting. A replay returns the original claim if its run is still
    /// active.
    pub(super) async fn try_claim(
        &self,
        caller: &Caller,
        agent: AgentId,
        request: &ClaimRequest,
        task_number: Option<i64>,
    ) -> Result<Option<Claim>> {
        self.database().require_free_space()?;
        let agent = self.load_and_touch_agent(agent).await?;
        match (&agent.model, caller.is_runner()) {
            (Some(model), false) => {
                let reason =
                    format!("The server runs this agent itself, with {model}. Clear its model to claim with a key.");
                return Err(ErrorCode::Conflict.with_message(reason));
            }
            (None, true) => return Ok(None),
            _ => {}
        }
        loop {
            let mut conn = self.database().read().await?;
            let is_replay = match &caller.idempotency_key {
                Some(key) => receipts::find(&mut conn, &caller.idempotency_owner(), key).await?.is_some(),
                None => false,
            };
            if !is_replay
                && assignments::find_next_available(&mut conn, agent.id, request.project_id, task_number)
                    .await?
                    .is_none()
            {
                return Ok(None);
            }
            drop(conn);

            let mut command = match self.begin::<Claim>(caller, ("claim", request)).await? {
                BeginOutcome::New(command) => *command,
                BeginOutcome::Replay(claim) => {
                    require_active(&runs::get(&mut *self.database().read().await?, claim.run_id, agent.id).await?)?;
                    return Ok(Some(claim));
                }
            };
            let Some((assignment, task)) =
                assignments::find_next_available(command.conn(), agent.id, request.project_id, task_number).await?
            else {
                return Ok(None);
            };
            if let Some(claim) = self.start_run(&mut command, &agent, task, assignment).await? {
                return command.commit(claim).await.map(Some);
            }
        }
    }

    /// Starts a run on the assignment `id` and builds its claim. Returns `None` if another request claimed it first.
    async fn start_run(
        &self,
        command: &mut CommandTransaction,
        agent: &AgentRow,
        task_id: TaskId,
        id: AssignmentId,
    ) -> Result<Option<Claim>> {
        let mut transaction = TaskTransaction::begin(self.config(), &mut command.tx, task_id).await?;
        if !transaction
            .get_assignment(id)
            .is_ok_and(|open| open.status == AssignmentStatus::Available && open.agent_id == Some(agent.id))
        {
            return Ok(None);
        }
        let lease_seconds = agent.lease_seconds.unwrap_or(self.config().lease_seconds);
        let lease_millis = 1000
            * i64::from(if agent.model.is_some() {
                lease_seconds.min(MAX_RUNNER_LEASE_SECONDS)
            } else {
                lease_seconds
            });
        let now = UnixMillis::now();
        let agent_id = agent.id;
        let mut run = RunRow {
            id: new_id(),
            task_id,
            assignment_id: id,
            agent_id,
            lease_millis,
            lease_expires_at: now,
            calls: 0,
            ended: None,
        };
        run.renew_lease();
        run.insert(transaction.conn()).await?;

        let resume = transaction.get_assignment(id)?.resume.clone();
        let assignment = transaction
            .update_assignment(id, |row| {
                row.status = AssignmentStatus::Claimed;
                row.run_id = Some(run.id);
                row.agent_name = Some(agent.name.clone());
                row.claimed_at.get_or_insert(now);
                if let Some(resume) = &mut row.resume {
                    resume.redelivered = true;
                }
            })
            .await?;
        transaction.task_mut().has_started = true;
        transaction
            .record_event(
                &agent.name,
                EventKind::Claimed,
                format!("took a turn as {}", assignment.thread_title),
                Vec::new(),
            )
            .await?;
        let inputs = transaction.refresh_inputs().await?;
        let task = transaction.save().await?;

        let conn = command.conn();
        let thread = threads::get(conn, assignment.thread_id).await?;
        let time_zone = match task.schedule_id {
            Some(schedule_id) => occurrences::find_time_zone(conn, schedule_id).await?,
            None => None,
        };
        let prompts =
            [agent.system_prompt.as_deref().or(agent.description.as_deref()), thread.system_instructions.as_deref()];
        Ok(Some(Claim {
            run_id: run.id,
            lease_expires_at: run.lease_expires_at.into(),
            role: assignment.role,
            reason: assignment.reason,
            thread_id: thread.id,
            system_prompt: prompts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"),
            instructions: assignment.instructions.clone(),
            journal_tail: store::journal::get_tail(conn, task_id).await?,
            messages: convert_rows(messages::list_latest(conn, task_id, thread.id, MAX_CLAIM_MESSAGES).await?),
            comments: convert_rows(comments::list_latest_unresolved(conn, task_id, MAX_CLAIM_COMMENTS).await?),
            handoffs: convert_rows(assignments::list_latest_handoffs(conn, task_id, MAX_CLAIM_HANDOFFS).await?),
            assignment: assignment.into(),
            task: task.chat_thread_id().is_none().then(|| task.into()),
            time_zone,
            inputs,
            resume,
        }))
    }

    /// Loads the calling agent and updates its `last_seen_at`. Clears its announced absence unless it is failing.
    pub(super) async fn load_and_touch_agent(&self, id: AgentId) -> Result<AgentRow> {
        let agent = agents::get(&mut *self.database().read().await?, id).await?;
        if !agent.last_seen_at.is_some_and(|seen| seen.is_within(LAST_SEEN_WRITE_INTERVAL)) {
            let mut tx = self.database().write().await?;
            agents::mark_seen(tx.conn(), id).await?;
            if agent.last_seen_at.is_none() {
                tx.publish_on_commit(ChangeEvent::AccessChanged);
            }
            tx.commit().await?;
        }
        if agent.is_absence_announced && agent.failure.is_none() {
            self.clear_absence(id).await?;
        }
        Ok(agent)
    }
}

fn convert_rows<T: Into<U>, U>(rows: Vec<T>) -> Vec<U> {
    rows.into_iter().map(Into::into).collect()
}
