//! Tasks, and the requests that create and edit them.

use super::{
    Attachments, Deliverable, Error, JsonObject, PendingApproval, PendingQuestion, ProjectId, Result, SafeHtml,
    Schedule, ScheduleInput, ScheduleKind, StringEnum, TaskId, TaskRef, TaskStatus, ThreadId, Timestamp, Validator,
    Version, limits, request_types, response_types,
};

response_types! {
    /// One request on a project's board.
    pub struct Task {
        /// Unique on this board.
        pub id: TaskId,
        /// A project has one board, which shares its id.
        pub board_id: ProjectId,
        /// Its project.
        pub project_id: ProjectId,
        /// Its short name in its project, such as `TASK-12`.
        pub task_key: String,
        /// One line of at most 300 characters.
        pub title: String,
        /// Markdown.
        pub description: String,
        /// The description, rendered.
        pub description_html: SafeHtml,
        /// Its current status.
        pub status: TaskStatus,
        /// The summary or reason behind the status.
        pub status_reason: Option<String>,
        /// Higher is claimed first.
        pub priority: i32,
        /// The working agent's latest progress line.
        pub progress: Option<String>,
        /// Input and output tokens of the models that the server ran for it.
        pub tokens_used: u64,
        /// Set only by the hook: the formatted cost of its model calls, such as `$0.42` or `Unpriced`.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "ssr", schemars(skip))]
        pub estimated_cost: Option<String>,
        /// Why its work waits for a budget or a provider's usage limit, while it does.
        pub pause_reason: Option<String>,
        /// The thread whose turn it is.
        pub assigned_thread_id: Option<ThreadId>,
        /// The oldest open question.
        pub pending_question: Option<PendingQuestion>,
        /// The oldest open approval.
        pub pending_approval: Option<PendingApproval>,
        /// Oldest first. The list only grows.
        pub deliverables: Vec<Deliverable>,
        /// The attached files.
        pub metadata: Attachments,
        /// Present while it waits for its time, and on a template.
        pub schedule: Option<Schedule>,
        /// The template that created it.
        pub schedule_id: Option<TaskId>,
        /// The time that it was started for.
        pub scheduled_for: Option<Timestamp>,
        /// Always empty.
        pub mounts: JsonObject,
        /// The name of its creator.
        pub created_by: String,
        /// Increases with every change to the task or to what is shown with it.
        pub state_version: Version,
        /// When it was created.
        pub created_at: Timestamp,
        /// When it last changed.
        pub updated_at: Timestamp,
        /// When the task reached its terminal status.
        pub completed_at: Option<Timestamp>,
        /// When it was archived, while it is.
        pub archived_at: Option<Timestamp>,
    }

    /// What a list shows of a task.
    pub struct TaskSummary {
        /// Unique on this board.
        pub id: TaskId,
        /// Its project.
        pub project_id: ProjectId,
        /// Its short name in its project, such as `TASK-12`.
        pub task_key: String,
        /// One line of at most 300 characters.
        pub title: String,
        /// Its current status.
        pub status: TaskStatus,
        /// True while an approval is open.
        pub awaits_approval: bool,
        /// True while it is archived.
        pub is_archived: bool,
        /// Higher is claimed first.
        pub priority: i32,
        /// What it waits for, its progress or its result, shortened.
        pub headline: Option<String>,
        /// Increases with every change to the task or to what is shown with it.
        pub state_version: Version,
        /// When it last changed.
        pub updated_at: Timestamp,
    }
}

request_types! {
    /// A task to create.
    #[derive(Default)]
    pub struct NewTask {
        /// One line of at most 300 characters.
        pub title: String,
        /// Markdown.
        pub description: Option<String>,
        /// Only `pending`.
        pub status: Option<String>,
        /// Higher is claimed first; 0 by default.
        pub priority: Option<i32>,
        /// Another task of the project, whose attachments this one also gets.
        pub attachments_from: Option<TaskId>,
        /// Makes it wait for a time, or recur.
        pub schedule_kind: Option<ScheduleKind>,
        /// RFC 3339. Required for `once`; for the others, nothing runs before it.
        pub next_run_at: Option<String>,
        /// For `interval`; at least 60.
        pub interval_seconds: Option<u32>,
        /// For `cron`: minute, hour, day of the month, month and day of the week.
        pub cron: Option<String>,
        /// For `cron`: a name such as Europe/Berlin.
        pub time_zone: Option<String>,
    }

    /// A field that is left out stays as it is.
    #[derive(Default)]
    pub struct TaskEdit {
        /// One line of at most 300 characters.
        pub title: Option<String>,
        /// Markdown.
        pub description: Option<String>,
        /// Only `pending`, which reopens a task that has ended.
        pub status: Option<String>,
        /// Higher is claimed first.
        pub priority: Option<i32>,
        /// With the next four, changes the schedule of a task that has one.
        pub schedule_kind: Option<ScheduleKind>,
        /// RFC 3339. Required for `once`; for the others, nothing runs before it.
        pub next_run_at: Option<String>,
        /// For `interval`; at least 60.
        pub interval_seconds: Option<u32>,
        /// For `cron`: minute, hour, day of the month, month and day of the week.
        pub cron: Option<String>,
        /// For `cron`: a name such as Europe/Berlin.
        pub time_zone: Option<String>,
        /// True starts a one-off task now, and stops a template.
        pub clear_schedule: Option<bool>,
        /// Pauses or resumes a schedule.
        pub paused: Option<bool>,
        /// Fields with the values that you last read. If one has changed since, the update is a 409.
        /// `next_run_at` is compared with the schedule's `starts_at`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub expected: Option<JsonObject>,
    }
}

impl Task {
    /// Returns `true` if the task has a recurring schedule.
    pub(crate) fn is_template(&self) -> bool {
        self.schedule.as_ref().is_some_and(|schedule| schedule.kind != ScheduleKind::Once)
    }

    /// Returns the task's project id and task id.
    pub fn reference(&self) -> TaskRef {
        TaskRef { project_id: self.project_id, task_id: self.id }
    }

    /// Returns the edit that would give every editable field its current value.
    pub(crate) fn to_edit(&self) -> TaskEdit {
        let edit = TaskEdit {
            title: Some(self.title.clone()),
            description: Some(self.description.clone()),
            priority: Some(self.priority),
            ..TaskEdit::default()
        };
        edit.with_schedule(self.schedule.as_ref().map(ScheduleInput::from).unwrap_or_default())
    }
}

impl TaskSummary {
    /// Returns the task's project id and task id.
    pub fn reference(&self) -> TaskRef {
        TaskRef { project_id: self.project_id, task_id: self.id }
    }
}

impl NewTask {
    /// Returns the request with normalized text, or else its validation errors.
    pub(crate) fn validate(&self) -> Result<Self> {
        let mut validator = Validator::default();
        let task = Self {
            title: validator.validate_line("title", &self.title, limits::MAX_TITLE_CHARS),
            description: validator.validate_optional_text("description", self.description.as_deref()),
            status: validate_status(self.status.as_deref(), &mut validator),
            ..self.clone()
        };
        validator.into_result(task)
    }
}

impl TaskEdit {
    /// Creates the edit that reopens a task that has ended.
    pub fn reopen() -> Self {
        Self { status: Some(TaskStatus::Pending.to_string()), ..Self::default() }
    }

    /// Returns the edit with normalized text, or else its validation errors.
    pub(crate) fn validate(&self) -> Result<Self> {
        let mut validator = Validator::default();
        let edit = Self {
            title: self.title.as_deref().map(|title| validator.validate_line("title", title, limits::MAX_TITLE_CHARS)),
            description: self
                .description
                .as_deref()
                .map(|description| validator.validate_text("description", description)),
            status: validate_status(self.status.as_deref(), &mut validator),
            ..self.clone()
        };
        validator.into_result(edit)
    }
}

/// Implements the conversions to and from [`ScheduleInput`]. Its fields are flattened because a form has no nesting.
macro_rules! impl_schedule_conversions {
    ($($request:ty),+) => {$(
        impl $request {
            pub(crate) fn to_schedule_input(&self) -> ScheduleInput {
                let Self { schedule_kind, next_run_at, interval_seconds, cron, time_zone, .. } = self.clone();
                ScheduleInput { schedule_kind, next_run_at, interval_seconds, cron, time_zone }
            }

            /// Replaces the schedule fields with those of `schedule`.
            pub fn with_schedule(self, schedule: ScheduleInput) -> Self {
                let ScheduleInput { schedule_kind, next_run_at, interval_seconds, cron, time_zone } = schedule;
                Self { schedule_kind, next_run_at, interval_seconds, cron, time_zone, ..self }
            }
        }
    )+};
}
impl_schedule_conversions!(NewTask, TaskEdit);

/// Normalizes `status`, and records an error unless it is `pending`.
fn validate_status(status: Option<&str>, validator: &mut Validator) -> Option<String> {
    let status = status?.trim().to_ascii_lowercase();
    validator.require(
        status == TaskStatus::Pending.as_str(),
        "status",
        "can only be set to `pending`; agents set the others",
    );
    Some(status)
}

/// Returns the key of the task with `number`, such as `TASK-12`.
pub fn format_task_key(number: i64) -> String {
    format!("TASK-{number}")
}

/// Returns the number in `key`, ignoring case and outer whitespace.
pub fn parse_task_key(key: &str) -> Result<i64> {
    let number = key.trim().to_ascii_uppercase().strip_prefix("TASK-").and_then(|number| number.parse().ok());
    number.ok_or_else(|| Error::invalid("task_key", "must look like TASK-12"))
}
