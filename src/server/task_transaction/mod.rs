//! A task that is locked for the duration of a database transaction. Every write to a task goes through it.

mod assignments;
mod calls;
mod chat;
mod comments;
mod files;
mod handoff;
mod history;
mod input_requests;
mod inputs;
mod messages;
mod notifications;
mod savepoint;
mod schedule;
mod usage;
mod webhooks;

pub use calls::UNKNOWN_OUTCOME;
pub use comments::PreparedComment;
pub use handoff::AssignmentResult;
pub use history::SYSTEM_AUTHOR_NAME;
pub use messages::MessageAuthor;

use super::Config;
use crate::{
    model::{
        ActorId, AssignmentId, AssignmentStatus, BoardColumn, Error, ErrorCode, EventKind, NewTask, ProjectId, Result,
        TaskId, TaskRef, TaskStatus, WakeReason,
    },
    server::{
        recurrence,
        store::{
            self, ChangeEvent, Conn, Record, Sql, Tx, UnixMillis,
            assignments::AssignmentRow,
            new_id, projects, task_lists,
            tasks::{self, TaskRow},
        },
        text::markdown,
        workspace::staged_io::StagedIo,
    },
};

/// A locked task and its open assignments. Changes to the task row are written by [`Self::save`].
pub struct TaskTransaction<'t> {
    pub config: &'t Config,
    tx: &'t mut Tx,
    /// The storage I/O that the command has done outside the transaction.
    pub staged: StagedIo,
    task: TaskRow,
    /// The task's open assignments, oldest first.
    open: Vec<AssignmentRow>,
    /// The person who issued the command, if any.
    pub actor_id: Option<ActorId>,
    /// Skips the status notification. Set in bulk operations, which would otherwise flood every member.
    pub suppresses_notifications: bool,
    /// The state at the start of the transaction, which `save` compares with the final state.
    initial_state: TaskListState,
    is_changed: bool,
    /// Whether an input request was opened or closed since the last `recompute_status`.
    requests_changed: bool,
    /// Statements that the next `flush` sends in one batch.
    deferred_statements: Vec<Sql>,
}

/// The task fields that determine its position in lists and which notifications are sent.
#[derive(Default, PartialEq)]
struct TaskListState {
    /// `None` for a task that is being created.
    status: Option<TaskStatus>,
    /// The status, if the task has no open assignment and no active schedule.
    idle_status: Option<TaskStatus>,
    /// The column in which the task waits for an agent or a person. `waiting_since` is reset when this changes.
    waiting_column: Option<BoardColumn>,
    /// The column, and whether the task is archived.
    list_position: Option<(BoardColumn, bool)>,
}

impl TaskListState {
    fn from_task(task: &TaskRow, open: &[AssignmentRow]) -> Self {
        let is_scheduled = task.schedule.is_some() && !task.status.is_terminal();
        let is_waiting = matches!(task.board_column, BoardColumn::Queued | BoardColumn::NeedsYou) && !is_scheduled
            || matches!(task.status, TaskStatus::Blocked | TaskStatus::Failed);
        Self {
            status: Some(task.status.clone()),
            list_position: Some((task.board_column, task.archived_at.is_some())),
            idle_status: (open.is_empty() && !is_scheduled).then(|| task.status.clone()),
            waiting_column: (is_waiting && task.archived_at.is_none() && task.chat_thread_id().is_none())
                .then_some(task.board_column),
        }
    }
}

/// The person or agent that creates a task.
pub struct TaskCreator {
    pub name: String,
    pub actor_id: Option<ActorId>,
    /// Set when an agent creates it while working on another task.
    pub family_id: Option<TaskId>,
}

impl<'t> TaskTransaction<'t> {
    /// Locks `task` in `tx` and loads its open assignments.
    pub async fn begin(config: &'t Config, tx: &'t mut Tx, task: TaskId) -> Result<Self> {
        let task = tasks::lock(tx.conn(), task).await?;
        tx.primary_task_id.get_or_insert(task.id);
        let open = store::assignments::list_open(tx.conn(), task.id).await?;
        let initial_state = TaskListState::from_task(&task, &open);
        Ok(Self {
            config,
            tx,
            task,
            open,
            actor_id: None,
            suppresses_notifications: false,
            initial_state,
            staged: StagedIo::default(),
            is_changed: false,
            requests_changed: false,
            deferred_statements: Vec::new(),
        })
    }

    /// Inserts a task, and queues its coordinator unless it has a schedule.
    pub async fn create(
        config: &'t Config,
        tx: &'t mut Tx,
        project_id: ProjectId,
        new: &NewTask,
        creator: TaskCreator,
    ) -> Result<Self> {
        let new = new.validate()?;
        let schedule = recurrence::build_schedule(new.to_schedule_input(), None, UnixMillis::now())?;
        require_active_project(tx.conn(), project_id).await?;
        let number = projects::allocate_task_number(tx.conn(), project_id).await?;
        let id = new_id();
        let description = new.description.unwrap_or_default();
        let task = TaskRow {
            family_id: creator.family_id.unwrap_or(id),
            priority: new.priority.unwrap_or(0),
            created_by: creator.name,
            created_by_actor_id: creator.actor_id,
            description_html: markdown::render_for_task(TaskRef { project_id, task_id: id }, &description, &[]),
            description,
            ..TaskRow::new(id, project_id, number, new.title)
        };
        task.insert(tx.conn()).await?;
        tx.primary_task_id.get_or_insert(id);
        task_lists::update_search_index(tx.conn(), &task).await?;
        let initial_state = TaskListState::default();
        let name = task.created_by.clone();
        let actor_id = creator.actor_id.filter(|_| creator.family_id.is_none());
        let mut transaction = Self {
            config,
            tx,
            task,
            open: Vec::new(),
            actor_id,
            suppresses_notifications: false,
            initial_state,
            staged: StagedIo::default(),
            is_changed: true,
            requests_changed: false,
            deferred_statements: Vec::new(),
        };
        transaction.record_event(&name, EventKind::Created, "created the task".into(), Vec::new()).await?;
        match schedule {
            Some(schedule) => transaction.apply_schedule(schedule),
            None => transaction.queue_coordinator(WakeReason::Created).await?,
        }
        Ok(transaction)
    }

    pub fn conn(&mut self) -> &mut Conn {
        self.tx.conn()
    }

    /// Returns the database transaction, so that a second task can change atomically with this one.
    pub fn tx(&mut self) -> &mut Tx {
        self.tx
    }

    /// Queues `statement` for the next `flush`. Use it only for a write that nothing reads before then.
    pub fn defer_statement(&mut self, statement: Sql) {
        self.deferred_statements.push(statement);
    }

    /// Executes the deferred statements.
    async fn flush(&mut self) -> Result<()> {
        Sql::execute_all(std::mem::take(&mut self.deferred_statements), self.tx.conn()).await
    }

    pub fn task(&self) -> &TaskRow {
        &self.task
    }

    /// Returns the task for modification and marks it as changed, so that `save` increments its version.
    pub fn task_mut(&mut self) -> &mut TaskRow {
        self.is_changed = true;
        &mut self.task
    }

    pub fn open_assignments(&self) -> &[AssignmentRow] {
        &self.open
    }

    /// Returns the open assignment `id`, or `NotFound`.
    pub fn get_assignment(&self, id: AssignmentId) -> Result<&AssignmentRow> {
        self.open.iter().find(|open| open.id == id).ok_or_else(|| Error::not_found("open assignment"))
    }

    /// Recomputes the task's status, column and other derived fields from its assignments and input requests.
    pub async fn recompute_status(&mut self) -> Result<()> {
        if std::mem::take(&mut self.requests_changed) {
            self.refresh_pending_requests().await?;
        }
        if !self.task.status.is_terminal() && self.task.schedule.is_none() {
            self.task.status =
                TaskStatus::from_open_assignments(self.open.iter().map(|open| open.status), self.task.has_started);
        }
        self.task.board_column = BoardColumn::from_status(&self.task.status, self.task.approval.is_some());
        let running = self.open.iter().find(|open| open.status.is_running());
        if running.is_none() {
            self.task.progress = None;
        }
        let active = running.or_else(|| self.open.iter().find(|open| open.status != AssignmentStatus::Pending));
        self.task.assigned_thread_id = active.map(|active| active.thread_id);
        Ok(())
    }

    /// Writes the task if it changed, with its notifications, webhooks and change events. Does not commit.
    pub async fn save(mut self) -> Result<TaskRow> {
        if self.is_changed {
            self.recompute_status().await?;
            self.task.version = self.task.version.next();
            self.task.updated_at = UnixMillis::now();
            let state = TaskListState::from_task(&self.task, &self.open);
            if state.waiting_column != self.initial_state.waiting_column {
                self.task.waiting_since = state.waiting_column.map(|_| self.task.updated_at);
            }
            match self.task.chat_thread_id() {
                Some(thread) => self.tx.publish_on_commit(ChangeEvent::MessagesChanged(self.task.id, thread)),
                None => self.notify_about_status(&state).await?,
            }
            if state.status != self.initial_state.status {
                self.enqueue_status_webhooks(self.initial_state.status.clone()).await?;
            }
            self.defer_statement(self.task.update_statement());
            // Invalidate the totals first. Otherwise a list read between the two events would cache the old total.
            if state.list_position != self.initial_state.list_position {
                self.tx.publish_on_commit(ChangeEvent::TaskCountsChanged(self.task.project_id));
            }
            self.tx.publish_on_commit(ChangeEvent::TaskChanged(self.task.reference()));
        }
        self.flush().await?;
        Ok(self.task)
    }
}

/// Returns `Conflict` if `project` is archived.
async fn require_active_project(conn: &mut Conn, project: ProjectId) -> Result<()> {
    match projects::get(conn, project).await?.archived_at {
        Some(_) => Err(ErrorCode::Conflict.with_message("The project is archived. Unarchive it first.")),
        None => Ok(()),
    }
}
