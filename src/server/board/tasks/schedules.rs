//! Task schedules and reminders.

use crate::{
    model::{
        Error, MemberRole, Occurrence, Page, Pagination, Result, ScheduleInput, SchedulePreview, TaskRef, Topic,
        Versioned,
    },
    server::{
        board::{Board, Caller},
        recurrence,
        store::{UnixMillis, occurrences, requests, tasks},
    },
};

impl Board {
    /// Validates `timing` and returns the times of its first occurrences.
    pub fn preview_schedule(&self, caller: &Caller, timing: ScheduleInput) -> Result<SchedulePreview> {
        caller.reject_agent()?;
        let schedule = recurrence::build_schedule(timing, None, UnixMillis::now())?
            .ok_or_else(|| Error::invalid("schedule_kind", "is required"))?;
        Ok(SchedulePreview { runs: recurrence::preview_occurrences(&schedule, UnixMillis::now()) })
    }

    /// Lists the occurrences of the recurring `task`. They are separate tasks, so this requires access to the whole
    /// project. An embed token gets no costs.
    pub async fn list_occurrences(
        &self,
        caller: &Caller,
        task: TaskRef,
        pagination: Pagination,
    ) -> Result<Versioned<Page<Occurrence>>> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let read = async {
            let page = occurrences::list_page(&mut *self.database().read().await?, task.task_id, pagination).await?;
            Ok(page.map(|row| Occurrence { cost: row.cost.filter(|_| caller.scope().is_none()), ..row }))
        };
        self.read_versioned(caller, Topic::Project(task.project_id), read).await
    }

    /// Runs each scheduled task that is due at `now`. Does nothing while the disk is low on space.
    pub async fn run_schedules(&self, now: jiff::Timestamp) -> Result<()> {
        let now = UnixMillis(now.as_millisecond());
        if self.database().require_free_space().is_err() {
            return Ok(());
        }
        let due = tasks::list_due(&mut *self.database().read().await?, now).await?;
        self.update_each_task(due, |task| *task, |transaction, _| Box::pin(transaction.run_if_due(now))).await
    }

    /// Sends a reminder for each question or approval that is overdue at `now`.
    pub async fn send_reminders(&self, now: jiff::Timestamp) -> Result<()> {
        let now = UnixMillis(now.as_millisecond());
        let overdue = requests::list_due_for_reminder(&mut *self.database().read().await?, now).await?;
        self.update_each_task(
            overdue,
            |(task, _)| *task,
            |transaction, (_, request)| Box::pin(transaction.send_reminder(request, now)),
        )
        .await
    }
}
