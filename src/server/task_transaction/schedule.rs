//! Scheduled tasks, and recurring templates that create a task for each occurrence.

use super::{SYSTEM_AUTHOR_NAME, TaskCreator, TaskTransaction};
use crate::{
    model::{
        Error, ErrorCode, EventDetail, EventKind, NewTask, Result, Schedule, ScheduleInput, ScheduleKind, TaskEdit,
        TaskStatus, WakeReason, format_task_key,
    },
    server::{
        recurrence,
        store::{
            Record, UnixMillis, comments,
            occurrences::{self, OccurrenceRow},
        },
        workspace::Upload,
    },
};

fn not_scheduled_error() -> Error {
    ErrorCode::Conflict.with_message("This task does not wait on a schedule. Only a new task can be given one.")
}

impl TaskTransaction<'_> {
    /// Sets `schedule` and computes `next_run_at`. Occurrences in the past are not run.
    pub(super) fn apply_schedule(&mut self, schedule: Schedule) {
        let task = self.task_mut();
        task.next_run_at = recurrence::next_occurrence(&schedule, UnixMillis::now()).filter(|_| !schedule.paused);
        task.status_reason = Some(recurrence::describe(&schedule));
        task.schedule = Some(schedule);
    }

    fn get_active_schedule(&self) -> Result<Schedule> {
        self.task.schedule.clone().filter(|_| !self.task.status.is_terminal()).ok_or_else(not_scheduled_error)
    }

    /// Applies the schedule fields of `edit`. Clearing a one-time schedule starts the task, and clearing a recurring
    /// one cancels the template.
    pub async fn edit_schedule(&mut self, edit: &TaskEdit, author_name: &str) -> Result<()> {
        let timing = edit.to_schedule_input();
        let should_clear = edit.clear_schedule == Some(true);
        if timing == ScheduleInput::default()
            && edit.paused.is_none()
            && !(should_clear && self.get_active_schedule().is_ok())
        {
            return Ok(());
        }
        let old = self.get_active_schedule()?;
        match (should_clear, old.kind) {
            (true, _) if timing != ScheduleInput::default() => {
                return Err(Error::invalid("clear_schedule", "cannot come with a new schedule"));
            }
            (true, ScheduleKind::Once) => return self.run_now(author_name).await,
            (true, _) => {
                return self
                    .close_task_as_system(TaskStatus::Cancelled, format!("{author_name} ended the schedule."))
                    .await;
            }
            _ => {}
        }
        let new = recurrence::build_schedule(timing, Some(&old), UnixMillis::now())?.unwrap_or(old.clone());
        let new = Schedule { paused: edit.paused.unwrap_or(old.paused), ..new };
        if new != old {
            let details = vec![EventDetail::from_text("Now", &recurrence::describe(&new))];
            self.record_event(author_name, EventKind::Scheduled, "changed the schedule".into(), details).await?;
            self.apply_schedule(new);
        }
        Ok(())
    }

    /// Starts a one-time task early, or creates an extra occurrence of a template.
    pub async fn run_now(&mut self, author_name: &str) -> Result<()> {
        let schedule = self.get_active_schedule()?;
        let id = self.task.id;
        self.record_event(author_name, EventKind::Scheduled, "ran it ahead of its time".into(), Vec::new()).await?;
        if schedule.kind == ScheduleKind::Once {
            return self.start_scheduled_task(UnixMillis::now()).await;
        }
        match occurrences::find_open_task_number(self.conn(), id).await? {
            Some(number) => {
                Err(ErrorCode::Conflict
                    .with_message(format!("The last run, {}, is still open.", format_task_key(number))))
            }
            None => self.create_occurrence(&schedule, UnixMillis::now()).await,
        }
    }

    /// Starts the task or creates an occurrence if `next_run_at` has passed. Of several missed occurrences, only the
    /// latest runs.
    pub async fn run_if_due(&mut self, now: UnixMillis) -> Result<()> {
        let Some((schedule, due)) = self.task.schedule.clone().zip(self.task.next_run_at.filter(|due| *due <= now))
        else {
            return Ok(());
        };
        if schedule.kind == ScheduleKind::Once {
            self.record_event(
                SYSTEM_AUTHOR_NAME,
                EventKind::Scheduled,
                "started the task at its time".into(),
                Vec::new(),
            )
            .await?;
            return self.start_scheduled_task(due).await;
        }
        let occurrence_time = recurrence::latest_occurrence(&schedule, due, now);
        if occurrence_time > due {
            let reason = "Missed while the server was down, with any slots up to the next line.".into();
            self.skip_occurrence(due, reason).await?;
        }
        self.task_mut().next_run_at = recurrence::next_occurrence(&schedule, UnixMillis(now.0 + 1));
        self.create_occurrence(&schedule, occurrence_time).await
    }

    /// Removes the one-time schedule and queues the coordinator.
    async fn start_scheduled_task(&mut self, time: UnixMillis) -> Result<()> {
        let task = self.task_mut();
        task.schedule = None;
        task.next_run_at = None;
        task.status_reason = None;
        task.scheduled_for = Some(time);
        self.queue_coordinator(WakeReason::Created).await
    }

    async fn skip_occurrence(&mut self, scheduled_for: UnixMillis, reason: String) -> Result<()> {
        let row =
            OccurrenceRow { schedule_id: self.task_mut().id, scheduled_for, task_id: None, skipped: Some(reason) };
        row.insert_if_absent(self.conn()).await?;
        Ok(())
    }

    /// Creates a task from this template, with the last completed occurrence as its input. Records a skip instead if
    /// the previous occurrence is still open.
    async fn create_occurrence(&mut self, schedule: &Schedule, occurrence_time: UnixMillis) -> Result<()> {
        let template = self.task_mut().clone();
        if occurrences::exists(self.conn(), template.id, occurrence_time).await? {
            return Ok(());
        }
        if let Some(number) = occurrences::find_open_task_number(self.conn(), template.id).await? {
            return self
                .skip_occurrence(
                    occurrence_time,
                    format!("Skipped, because {} was still open.", format_task_key(number)),
                )
                .await;
        }
        let mut comments = comments::list_with_attachments(self.conn(), template.id).await?;
        comments.sort_by_key(|comment| comment.id);
        let attachments =
            template.attachments.into_iter().chain(comments.into_iter().flat_map(|comment| comment.attachments));
        let uploads = attachments.map(Upload::from).collect();
        let new = NewTask {
            title: recurrence::format_occurrence_title(&template.title, schedule, occurrence_time),
            description: Some(template.description),
            priority: Some(template.priority),
            ..NewTask::default()
        };
        let creator =
            TaskCreator { name: template.created_by, actor_id: template.created_by_actor_id, family_id: None };
        let mut transaction = TaskTransaction::create(self.config, self.tx, template.project_id, &new, creator).await?;
        transaction.task.attachments = transaction.attach_uploads(uploads).await?;
        if let Some(previous) = occurrences::find_last_completed_task(transaction.conn(), template.id).await? {
            transaction.add_input(previous).await?;
        }
        transaction.task.schedule_id = Some(template.id);
        transaction.task.scheduled_for = Some(occurrence_time);
        let task_id = Some(transaction.save().await?.id);
        OccurrenceRow { schedule_id: template.id, scheduled_for: occurrence_time, task_id, skipped: None }
            .insert(self.conn())
            .await
    }
}
