//! Assignment state transitions: how work moves between the coordinator and the lanes.

use super::{SYSTEM_AUTHOR_NAME, TaskTransaction, require_active_project};
use crate::{
    model::{
        Assignment, AssignmentId, AssignmentStatus, ErrorCode, EventDetail, EventKind, NumericId, Result,
        ResultPayload, TaskStatus, WakeReason, limits,
    },
    server::store::{
        ChangeEvent, Record, UnixMillis,
        assignments::AssignmentRow,
        calls, new_id, requests, runs, tasks,
        threads::{self, ThreadRow},
    },
};

impl TaskTransaction<'_> {
    /// Applies `update` to the open assignment `id` and stores it.
    ///
    /// Ends its run if it is no longer running. If it closes, also fails its open calls and withdraws its requests.
    pub async fn update_assignment(
        &mut self,
        id: AssignmentId,
        update: impl FnOnce(&mut AssignmentRow),
    ) -> Result<AssignmentRow> {
        use AssignmentStatus as Status;
        let mut row = self.get_assignment(id)?.clone();
        let was_waiting = row.status.is_waiting();
        let was_usage_limited = row.usage_limited_since.is_some();
        update(&mut row);
        row.updated_at = UnixMillis::now();

        if row.status != Status::Available {
            row.clear_pause();
        }
        if was_usage_limited && (row.usage_limited_since.is_none() || !row.status.is_open()) {
            self.mark_notifications_read(id.raw()).await?;
        }
        if let Some(run) = row.run_id.take_if(|_| !row.status.is_running()) {
            let reason = match row.status {
                Status::AwaitingAnswer | Status::AwaitingApproval => ErrorCode::RunSuspended,
                Status::Preempted => ErrorCode::Preempted,
                Status::Cancelled => ErrorCode::Cancelled,
                _ => ErrorCode::RunEnded,
            };
            runs::mark_ended(self.conn(), run, reason).await?;
        }
        if !row.status.is_open() {
            row.completed_at = Some(row.updated_at);
            self.abandon_calls(&row).await?;
            if was_waiting {
                for request in requests::withdraw(self.tx.conn(), row.task_id, id).await? {
                    self.mark_notifications_read(request.raw()).await?;
                }
                self.requests_changed = true;
            }
        }
        row.update(self.conn()).await?;
        self.open.retain(|open| open.id != id);
        self.track_assignment(row.clone());
        Ok(row)
    }

    pub(super) async fn set_assignment_status(
        &mut self,
        id: AssignmentId,
        status: AssignmentStatus,
    ) -> Result<AssignmentRow> {
        self.update_assignment(id, |row| row.status = status).await
    }

    /// Ends the run of assignment `id` with `reason`, for a cause that its next status would not imply.
    pub async fn end_run(&mut self, id: AssignmentId, reason: ErrorCode) -> Result<()> {
        let run = self.open.iter_mut().find(|open| open.id == id).and_then(|open| open.run_id.take());
        match run {
            Some(run) => runs::mark_ended(self.conn(), run, reason).await,
            None => Ok(()),
        }
    }

    /// Adds `row` to `self.open` if it is open, and wakes its agent on commit if it can be claimed.
    fn track_assignment(&mut self, row: AssignmentRow) {
        self.is_changed = true;
        let is_claimable = row.status == AssignmentStatus::Available && row.pause_reason.is_none();
        if let Some(agent) = row.agent_id.filter(|_| is_claimable) {
            self.tx.publish_on_commit(ChangeEvent::AssignmentAvailable(agent));
        }
        if row.status.is_open() {
            self.open.insert(self.open.partition_point(|open| open.id < row.id), row);
        }
        self.task.pause_reason = self.open.iter().find_map(|open| open.pause_reason.clone());
    }

    fn find_assignment_ids(&self, predicate: impl Fn(&AssignmentRow) -> bool) -> Vec<AssignmentId> {
        self.open.iter().filter(|open| predicate(open)).map(|open| open.id).collect()
    }

    /// Builds an available assignment for `thread`, without storing it.
    pub(super) fn new_assignment(&self, thread: &ThreadRow, reason: WakeReason) -> AssignmentRow {
        let now = UnixMillis::now();
        AssignmentRow {
            id: new_id(),
            task_id: self.task.id,
            project_id: self.task.project_id,
            thread_id: thread.id,
            agent_id: thread.agent_id,
            role: thread.purpose.role(),
            status: AssignmentStatus::Available,
            stage: 0,
            priority: self.task.priority,
            reason,
            run_id: None,
            lost_leases: 0,
            pause_reason: None,
            retry_at: None,
            usage_limited_since: None,
            claimed_at: None,
            started_at: None,
            completed_at: None,
            created_at: now,
            updated_at: now,
            thread_title: thread.title.clone(),
            agent_name: None,
            outcome: None,
            instructions: None,
            resume: None,
            summary: None,
            payload: ResultPayload::default(),
        }
    }

    pub(super) async fn insert_assignment(&mut self, row: AssignmentRow) -> Result<()> {
        row.insert(self.conn()).await?;
        self.track_assignment(row);
        Ok(())
    }

    /// Queues a coordinator turn, or blocks the task if its family has exceeded `MAX_UNATTENDED_TURNS`.
    pub(super) async fn queue_coordinator(&mut self, reason: WakeReason) -> Result<()> {
        self.flush().await?;
        if tasks::increment_unattended_turns(self.tx.conn(), self.task.family_id).await? > limits::MAX_UNATTENDED_TURNS
        {
            let max_turns = limits::MAX_UNATTENDED_TURNS;
            let message = format!(
                "Stopped after {max_turns} coordinator turns with no person involved. Comment to let it continue."
            );
            return self.close_task_as_system(TaskStatus::Blocked, message).await;
        }
        let coordinator = threads::get_coordinator(self.tx.conn(), self.task.project_id).await?;
        self.insert_assignment(self.new_assignment(&coordinator, reason)).await
    }

    /// Completes the `coordinator` assignment and queues `stages`, each a lane with its instructions.
    pub async fn assign_lanes(
        &mut self,
        coordinator: AssignmentId,
        stages: Vec<(ThreadRow, String)>,
        parallel: bool,
    ) -> Result<Vec<Assignment>> {
        let author_name =
            self.set_assignment_status(coordinator, AssignmentStatus::Completed).await?.agent_name.unwrap_or_default();
        let details =
            stages.iter().map(|(lane, instructions)| EventDetail::from_text(&lane.title, instructions)).collect();
        self.record_event(&author_name, EventKind::Assigned, "handed the work to lanes".into(), details).await?;
        self.task_mut().status_reason = None;
        for ((lane, instructions), position) in stages.into_iter().zip(0..) {
            let stage = if parallel { 0 } else { position };
            let status = if stage == 0 { AssignmentStatus::Available } else { AssignmentStatus::Pending };
            let queued = self.new_assignment(&lane, WakeReason::Assigned);
            self.insert_assignment(AssignmentRow { stage, status, instructions: Some(instructions), ..queued }).await?;
        }
        Ok(self.open.iter().cloned().map(Into::into).collect())
    }

    /// Starts the next stage, or else the coordinator, once `closed` and its parallel assignments have all closed.
    ///
    /// Later stages are canceled unless `closed` completed.
    pub(super) async fn advance_stage(&mut self, closed: &AssignmentRow) -> Result<()> {
        if closed.status != AssignmentStatus::Completed {
            for later in self.find_assignment_ids(|open| open.stage > closed.stage) {
                self.set_assignment_status(later, AssignmentStatus::Cancelled).await?;
            }
        }
        if self.open.iter().any(|open| open.status != AssignmentStatus::Pending) {
            return Ok(());
        }
        match self.open.iter().min_by_key(|open| open.stage) {
            Some(next) => {
                self.set_assignment_status(next.id, AssignmentStatus::Available).await?;
                Ok(())
            }
            None => self.queue_coordinator(WakeReason::Handoff).await,
        }
    }

    /// Replaces every running assignment with a new one, so that its agent reads what changed.
    pub async fn preempt_running_assignments(&mut self, reason: WakeReason) -> Result<()> {
        for running in self.find_assignment_ids(|open| open.status.is_running()) {
            self.replace_assignment(running, reason).await?;
        }
        Ok(())
    }

    /// Preempts assignment `id` and queues a new one with the same thread, stage and instructions.
    pub async fn replace_assignment(&mut self, id: AssignmentId, reason: WakeReason) -> Result<()> {
        let thread = self.get_assignment(id)?.thread_id;
        let thread = threads::get(self.conn(), thread).await?;
        let replacement = self.new_assignment(&thread, reason);
        // Approvals apply only to the original agent, so a reassignment does not inherit allowed calls.
        if reason != WakeReason::Reassigned {
            calls::transfer_allowed(self.conn(), id, replacement.id).await?;
        }
        let mut old = self.set_assignment_status(id, AssignmentStatus::Preempted).await?;
        old.reassign(replacement.agent_id);
        let AssignmentRow { stage, instructions, resume, .. } = old;
        self.insert_assignment(AssignmentRow { stage, instructions, resume, ..replacement }).await
    }

    pub(super) async fn close_all_assignments(&mut self, status: AssignmentStatus) -> Result<()> {
        for open in self.find_assignment_ids(|_| true) {
            self.set_assignment_status(open, status).await?;
        }
        Ok(())
    }

    /// Sets the terminal `status` and cancels every open assignment.
    pub async fn close_task(&mut self, status: TaskStatus, reason: String) -> Result<()> {
        self.close_all_assignments(AssignmentStatus::Cancelled).await?;
        let task = self.task_mut();
        task.status = status;
        task.status_reason = Some(reason);
        task.completed_at = Some(UnixMillis::now());
        task.next_run_at = None;
        Ok(())
    }

    /// Calls `close_task`, and records it as a history event by `SYSTEM_AUTHOR_NAME`.
    pub async fn close_task_as_system(&mut self, status: TaskStatus, reason: String) -> Result<()> {
        let details = vec![EventDetail::from_text("Reason", &reason)];
        self.record_event(SYSTEM_AUTHOR_NAME, EventKind::Stopped, format!("marked the task {status}"), details).await?;
        self.close_task(status, reason).await
    }

    /// Returns a task with no open assignments to its coordinator, or to its schedule.
    pub async fn restart_task(&mut self, reason: WakeReason) -> Result<()> {
        if self.task.archived_at.is_some() {
            return Err(ErrorCode::Conflict.with_message("The task is archived. Unarchive it first."));
        }
        self.reset_to_pending(reason).await?;
        match self.task.schedule.clone() {
            Some(schedule) => self.apply_schedule(schedule),
            None => self.queue_coordinator(reason).await?,
        }
        Ok(())
    }

    /// Resets the status to `Pending` and restarts the token budget. Fails if the project is archived.
    pub(super) async fn reset_to_pending(&mut self, reason: WakeReason) -> Result<()> {
        require_active_project(self.tx.conn(), self.task.project_id).await?;
        let task = self.task_mut();
        task.status = TaskStatus::Pending;
        task.has_started = reason != WakeReason::Reopened;
        task.status_reason = None;
        task.completed_at = None;
        task.tokens_before_restart = task.tokens_used;
        Ok(())
    }

    /// Returns `true` if the coordinator reported `NeedsClarification` without a question, so any comment answers it.
    pub fn is_awaiting_comment(&self) -> bool {
        self.task.status == TaskStatus::NeedsClarification && self.open.is_empty()
    }

    pub async fn set_priority(&mut self, priority: i32) -> Result<()> {
        self.task_mut().priority = priority;
        for open in self.find_assignment_ids(|_| true) {
            self.update_assignment(open, |row| row.priority = priority).await?;
        }
        Ok(())
    }
}
