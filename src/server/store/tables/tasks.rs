//! Queries on `tasks`. A chat also has a row there, which holds its turns.

use crate::{
    model::{
        ActorId, Attachment, Attachments, BoardColumn, ChatState, Deliverable, JsonObject, NumericId, PendingApproval,
        PendingQuestion, ProjectId, Result, SafeHtml, Schedule, Task, TaskId, TaskRef, TaskStatus, ThreadId, Version,
        chat_url, format_task_key,
    },
    server::store::{Conn, Sql, UnixMillis, engine::dialect, record, sql, threads},
};

record! {
    pub struct TaskRow in "tasks" {
        id: TaskId,
        project_id: ProjectId,
        /// Negative on the row that holds a chat's turns.
        number: i64,
        /// The user-created task from which agents derived this one, or else its own id.
        family_id: TaskId,
        version: Version,
        status: TaskStatus,
        board_column: BoardColumn,
        /// When it began to wait for a user or an agent.
        waiting_since: Option<UnixMillis>,
        priority: i32,
        /// `false` until a run starts, and again after a reopen.
        has_started: bool,
        /// `true` once two requests have been open at the same time.
        requests_overlapped: bool,
        journal_bytes: u64,
        tokens_used: u64,
        /// The value of `tokens_used` when a user last restarted it. The token budget counts from there.
        tokens_before_restart: u64,
        assigned_thread_id: Option<ThreadId>,
        /// For a chat, the author of the last message, whose permissions the turn has.
        created_by: String,
        created_by_actor_id: Option<ActorId>,
        created_at: UnixMillis,
        updated_at: UnixMillis,
        completed_at: Option<UnixMillis>,
        archived_at: Option<UnixMillis>,
        title: String,
        progress: Option<String>,
        status_reason: Option<String>,
        /// Copied from the oldest paused assignment.
        pause_reason: Option<String>,
        /// The oldest open approval.
        approval: Option<PendingApproval>,
        /// The oldest open question.
        question: Option<PendingQuestion>,
        description: String,
        description_html: SafeHtml,
        attachments: Vec<Attachment>,
        deliverables: Vec<Deliverable>,
        /// The schedule, whose `next_run_at` is stored in the column of that name.
        schedule: Option<Schedule>,
        next_run_at: Option<UnixMillis>,
        schedule_id: Option<TaskId>,
        scheduled_for: Option<UnixMillis>,
    }
}

impl TaskRow {
    pub fn new(id: TaskId, project_id: ProjectId, number: i64, title: String) -> Self {
        let now = UnixMillis::now();
        Self {
            id,
            project_id,
            number,
            family_id: id,
            version: Version::default(),
            status: TaskStatus::Pending,
            board_column: BoardColumn::Queued,
            waiting_since: None,
            priority: 0,
            has_started: false,
            requests_overlapped: false,
            journal_bytes: 0,
            tokens_used: 0,
            tokens_before_restart: 0,
            assigned_thread_id: None,
            created_by: String::new(),
            created_by_actor_id: None,
            created_at: now,
            updated_at: now,
            completed_at: None,
            archived_at: None,
            title,
            progress: None,
            status_reason: None,
            pause_reason: None,
            approval: None,
            question: None,
            description: String::new(),
            description_html: SafeHtml::default(),
            attachments: Vec::new(),
            deliverables: Vec::new(),
            schedule: None,
            next_run_at: None,
            schedule_id: None,
            scheduled_for: None,
        }
    }

    /// Creates the idle row for the chat `thread`. It has the highest priority, because a user waits for each turn.
    pub fn for_chat(thread: &threads::ThreadRow) -> Self {
        let row = Self::new(get_chat_task_id(thread.id), thread.project_id, -thread.id.raw(), thread.title.clone());
        Self { status: TaskStatus::Completed, completed_at: Some(row.created_at), priority: i32::MAX, ..row }
    }

    /// Returns the conversation thread if this is a chat's row, and `None` for a task.
    pub fn chat_thread_id(&self) -> Option<ThreadId> {
        (self.number < 0).then(|| ThreadId::from_raw(self.id.raw()))
    }

    pub fn page_url(&self) -> String {
        self.chat_thread_id().map_or_else(|| self.reference().page_url(), |thread| chat_url(self.project_id, thread))
    }

    pub fn reference(&self) -> TaskRef {
        TaskRef { project_id: self.project_id, task_id: self.id }
    }
}

impl From<TaskRow> for Task {
    fn from(row: TaskRow) -> Self {
        Self {
            id: row.id,
            board_id: row.project_id,
            project_id: row.project_id,
            task_key: format_task_key(row.number),
            title: row.title,
            description: row.description,
            description_html: row.description_html,
            status: row.status,
            status_reason: row.status_reason,
            priority: row.priority,
            progress: row.progress,
            tokens_used: row.tokens_used,
            estimated_cost: None,
            pause_reason: row.pause_reason,
            assigned_thread_id: row.assigned_thread_id,
            pending_question: row.question,
            pending_approval: row.approval,
            deliverables: row.deliverables,
            metadata: Attachments { attachments: row.attachments },
            mounts: JsonObject::new(),
            schedule: row
                .schedule
                .map(|schedule| Schedule { next_run_at: row.next_run_at.map(Into::into), ..schedule }),
            schedule_id: row.schedule_id,
            scheduled_for: row.scheduled_for.map(Into::into),
            created_by: row.created_by,
            state_version: row.version,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
            completed_at: row.completed_at.map(Into::into),
            archived_at: row.archived_at.map(Into::into),
        }
    }
}

impl From<TaskRow> for ChatState {
    fn from(row: TaskRow) -> Self {
        Self {
            turn_status: row.status,
            progress: row.pause_reason.or(row.progress),
            pending_question: row.question,
            pending_approval: row.approval,
            tokens_used: row.tokens_used,
        }
    }
}

/// Returns the id of the row that holds the turns of the chat `thread`.
pub fn get_chat_task_id(thread: ThreadId) -> TaskId {
    TaskId::from_raw(thread.raw())
}

/// The fields of a task that a poll needs.
#[derive(Clone, Copy)]
pub struct TaskHead {
    pub project_id: ProjectId,
    pub version: Version,
    pub is_unclaimed: bool,
}

pub async fn get_head(conn: &mut Conn, id: TaskId) -> Result<TaskHead> {
    let (project_id, version, status): (_, _, TaskStatus) =
        sql!("SELECT project_id, version, status FROM tasks WHERE id = $1 AND number > 0", id)
            .fetch_one(conn, "task")
            .await?;
    Ok(TaskHead { project_id, version, is_unclaimed: status.is_unclaimed() })
}

pub async fn get(conn: &mut Conn, id: TaskId) -> Result<TaskRow> {
    sql!(TaskRow, "WHERE id = $1", id).fetch_one(conn, "task").await
}

pub async fn get_id_by_number(conn: &mut Conn, project: ProjectId, number: i64) -> Result<TaskId> {
    sql!("SELECT id FROM tasks WHERE project_id = $1 AND number = $2 AND number > 0", project, number)
        .fetch_one(conn, &format!("task in this project: {}", format_task_key(number)))
        .await
}

/// Returns the task `id`, locks its row, and advances the id generator past the ids of its related rows.
pub async fn lock(conn: &mut Conn, id: TaskId) -> Result<TaskRow> {
    let task = sql!(TaskRow, "WHERE id = $1", id).for_update(conn).fetch_one(conn, "task").await?;
    dialect::advance_id_generator(conn, id).await?;
    Ok(task)
}

/// Returns each task that has a next run, with its schedule and that time.
pub async fn list_scheduled(conn: &mut Conn) -> Result<Vec<(TaskId, Schedule, UnixMillis)>> {
    sql!("SELECT id, schedule, next_run_at FROM tasks WHERE next_run_at IS NOT NULL AND schedule IS NOT NULL")
        .fetch_all(conn)
        .await
}

/// Lists up to 200 tasks whose `next_run_at` is at or before `now`.
pub async fn list_due(conn: &mut Conn, now: UnixMillis) -> Result<Vec<TaskId>> {
    sql!("SELECT id FROM tasks WHERE next_run_at <= $1 ORDER BY next_run_at LIMIT 200", now).fetch_all(conn).await
}

pub async fn list_open_in_archived_projects(conn: &mut Conn) -> Result<Vec<TaskId>> {
    sql!("SELECT id FROM tasks WHERE completed_at IS NULL AND project_id IN (SELECT id FROM projects WHERE archived_at IS NOT NULL)")
        .fetch_all(conn)
        .await
}

/// Increments and returns the number of coordinator turns in `family` since a user last acted.
pub async fn increment_unattended_turns(conn: &mut Conn, family: TaskId) -> Result<i64> {
    sql!(
        "INSERT INTO task_families (id, unattended_turns) VALUES ($1, 1)
         ON CONFLICT (id) DO UPDATE SET unattended_turns = task_families.unattended_turns + 1 RETURNING unattended_turns",
        family
    )
    .fetch_one(conn, "task")
    .await
}

/// Returns the statement that resets the unattended turn count of `family`.
pub fn reset_unattended_turns_statement(family: TaskId) -> Sql {
    sql!("UPDATE task_families SET unattended_turns = 0 WHERE id = $1 AND unattended_turns > 0", family)
}
