//! Background repairs that keep tasks from getting stuck: lease expiry and reconciliation.

use std::time::Duration;

use futures::future::BoxFuture;
use tracing::Instrument;

use super::{Board, command_transaction::CommandTransaction};
use crate::{
    model::{AssignmentStatus, ErrorCode, EventKind, Result, TaskId, TaskStatus, WakeReason, limits},
    server::{
        OrInternal, recurrence,
        store::{
            UnixMillis, assignments,
            runs::{self, RunRow},
            settings,
            tasks::{self, TaskRow},
            threads,
        },
        task_transaction::{SYSTEM_AUTHOR_NAME, TaskTransaction},
    },
};

/// A heartbeat older than this means that no server was running. It is two ticks of the lease expiry job.
const SERVER_HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(500);
/// Another server's clock may be ahead by this much without its next runs counting as postponed.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);

impl Board {
    /// Renews every active run's lease after this server's outage, unless another server kept serving the agents.
    pub async fn renew_leases_after_outage(&self) -> Result<()> {
        let mut tx = self.database().write().await?;
        if !settings::get_latest_time(tx.conn(), settings::SWEPT_AT).await?.is_within(SERVER_HEARTBEAT_TIMEOUT) {
            runs::renew_all_leases(tx.conn()).await?;
        }
        tx.commit().await
    }

    /// Stores the current time, from which other servers know that this one is running. Does nothing on SQLite.
    pub async fn record_heartbeat(&self) -> Result<()> {
        if !self.database().is_shared() {
            return Ok(());
        }
        let mut tx = self.database().write().await?;
        settings::set_to_now(tx.conn(), settings::SWEPT_AT).await?;
        tx.commit().await
    }

    /// Ends each run whose lease has expired, and requeues or fails its assignment.
    pub async fn expire_leases(&self) -> Result<()> {
        let expired = runs::list_expired(&mut *self.database().read().await?).await?;
        self.update_each_task(expired, |run| run.task_id, |transaction, run| Box::pin(expire_run(transaction, run)))
            .await
    }

    /// Commits `command` and then reconciles, in a Tokio task that continues if the client disconnects.
    ///
    /// The command has succeeded even if reconciling fails, and a background job retries it.
    pub(super) async fn commit_and_reconcile<T: serde::Serialize + Send + 'static>(
        &self,
        command: CommandTransaction,
        response: T,
    ) -> Result<T> {
        let board = self.clone();
        let task = tokio::spawn(async move {
            let response = command.commit(response).await?;
            if let Err(error) = board.reconcile().await {
                tracing::warn!(%error, "reconciling open work failed and will be retried");
            }
            Ok(response)
        });
        task.await.or_internal()?
    }

    pub(in crate::server) fn uses_sqlite(&self) -> bool {
        !self.database().is_shared()
    }

    pub(in crate::server) async fn update_disk_reserve(&self) {
        self.database().update_disk_reserve().await;
    }

    pub(in crate::server) fn get_wal_bytes(&self) -> u64 {
        self.database().get_wal_bytes()
    }

    /// Copies SQLite's write-ahead log into the database file and empties it, waiting at most `timeout` for readers.
    pub async fn truncate_wal(&self, timeout: Duration) -> Result<()> {
        self.database().truncate_wal(timeout).await
    }

    /// Corrects leases and next runs that are too far in the future, as they are after the clock is set back.
    pub async fn repair_future_deadlines(&self) -> Result<()> {
        let mut tx = self.database().write().await?;
        runs::cap_leases(tx.conn()).await?;
        tx.commit().await?;
        let now = UnixMillis::now();
        let scheduled = tasks::list_scheduled(&mut *self.database().read().await?).await?;
        let postponed = scheduled.into_iter().filter(|(_, schedule, next_run_at)| {
            recurrence::next_occurrence(schedule, now + MAX_CLOCK_SKEW).is_some_and(|expected| expected < *next_run_at)
        });
        let recompute = |task: &mut TaskRow| {
            let schedule = task.schedule.as_ref().filter(|_| task.next_run_at.is_some());
            task.next_run_at = schedule.and_then(|schedule| recurrence::next_occurrence(schedule, now));
        };
        self.update_each_task(
            postponed.collect(),
            |(task, ..)| *task,
            move |transaction, _| {
                recompute(transaction.task_mut());
                Box::pin(async { Ok(()) })
            },
        )
        .await
    }

    /// Cancels or reassigns open work whose project or thread has changed.
    ///
    /// Each task has its own transaction, so it is safe to run again after a crash.
    pub async fn reconcile(&self) -> Result<()> {
        let archived_project_tasks = tasks::list_open_in_archived_projects(&mut *self.database().read().await?).await?;
        let cancelled = self
            .update_each_task(
                archived_project_tasks,
                |task| *task,
                |transaction, _| Box::pin(cancel_archived_project_task(transaction)),
            )
            .await;
        let misassigned = assignments::list_tasks_to_reassign(&mut *self.database().read().await?).await?;
        self.update_each_task(misassigned, |task| *task, |transaction, _| Box::pin(reassign_open_work(transaction)))
            .await
            .and(cancelled)
    }

    /// Applies `update` to the task of each of `items`, in one transaction per item, and returns the first error.
    ///
    /// A failure does not stop the remaining items. A deleted task is skipped.
    pub(super) async fn update_each_task<T>(
        &self,
        items: Vec<T>,
        get_task_id: fn(&T) -> TaskId,
        update: impl for<'a> Fn(&'a mut TaskTransaction<'_>, T) -> BoxFuture<'a, Result<()>>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for item in items {
            let span = tracing::error_span!("item", task_id = %get_task_id(&item));
            let update_task = async {
                let mut tx = self.database().write().await?;
                let mut transaction = match TaskTransaction::begin(self.config(), &mut tx, get_task_id(&item)).await {
                    Err(error) if error.code == ErrorCode::NotFound => return Ok(()),
                    result => result?,
                };
                update(&mut transaction, item).await?;
                transaction.save().await?;
                tx.commit().await
            };
            outcome = outcome.and(update_task.instrument(span).await);
        }
        outcome
    }

    /// Drops change channels that have no subscriber, and expired sign-in attempts.
    pub fn evict_idle_entries(&self) {
        self.caches().notifier.evict_unwatched();
        self.sign_in_limits().evict_expired();
    }
}

/// Cancels the task without notifications, unless it has already ended.
async fn cancel_archived_project_task(transaction: &mut TaskTransaction<'_>) -> Result<()> {
    if transaction.task().status.is_terminal() {
        return Ok(());
    }
    transaction.suppresses_notifications = true;
    transaction.close_task_as_system(TaskStatus::Cancelled, "The project was archived.".into()).await
}

/// Ends `run` if its lease is still expired. Requeues its assignment, or fails it after too many consecutive expiries.
async fn expire_run(transaction: &mut TaskTransaction<'_>, run: RunRow) -> Result<()> {
    // A tool call may have renewed or ended the run since it was listed.
    let run = runs::get(transaction.conn(), run.id, run.agent_id).await?;
    if run.ended.is_some() || run.lease_expires_at > UnixMillis::now() {
        return Ok(());
    }
    transaction.end_run(run.assignment_id, ErrorCode::LeaseExpired).await?;
    let lost_leases = transaction.get_assignment(run.assignment_id)?.lost_leases + 1;
    if lost_leases >= limits::MAX_LOST_LEASES {
        let reason = format!("The agent went silent and lost its lease {lost_leases} times in a row.");
        return transaction.fail_assignment(run.assignment_id, reason).await;
    }
    let summary = "offered the work again, because the agent went silent".into();
    transaction.record_event(SYSTEM_AUTHOR_NAME, EventKind::LeaseLost, summary, Vec::new()).await?;
    transaction
        .update_assignment(run.assignment_id, |row| {
            row.status = AssignmentStatus::Available;
            row.reason = WakeReason::Retry;
            row.lost_leases = lost_leases;
        })
        .await?;
    Ok(())
}

/// Moves each open assignment to its thread's current agent, or fails it if the thread is archived or has no agent.
async fn reassign_open_work(transaction: &mut TaskTransaction<'_>) -> Result<()> {
    for assignment in transaction.open_assignments().to_vec() {
        // Failing an earlier stage drops the later ones.
        if transaction.get_assignment(assignment.id).is_err() {
            continue;
        }
        let thread = threads::get(transaction.conn(), assignment.thread_id).await?;
        if thread.archived_at.is_some() {
            let thread_kind = if thread.purpose.is_lane() { "lane" } else { "chat" };
            transaction
                .fail_assignment(assignment.id, format!("The {thread_kind} “{}” was archived.", thread.title))
                .await?;
        } else if thread.agent_id == assignment.agent_id {
            continue;
        } else if thread.agent_id.is_none() {
            transaction.fail_assignment(assignment.id, format!("The agent of “{}” was removed.", thread.title)).await?;
        } else if matches!(assignment.status, AssignmentStatus::Pending | AssignmentStatus::Available) {
            transaction.update_assignment(assignment.id, |row| row.reassign(thread.agent_id)).await?;
        } else {
            transaction.replace_assignment(assignment.id, WakeReason::Reassigned).await?;
        }
    }
    Ok(())
}
