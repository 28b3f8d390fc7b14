//! One-off and recurring task schedules.

use super::{TaskSummary, Timestamp, request_types, response_types, string_enum};

/// The text before the time in the stored description of a one-off schedule.
pub const STARTS_AT_PREFIX: &str = "Starts at ";

string_enum! {
    /// How a task's time is given.
    pub enum ScheduleKind {
        Once = "once",
        Interval = "interval",
        Cron = "cron",
    }
}

response_types! {
    /// When a task starts or, if it recurs, when it makes its tasks.
    pub struct Schedule {
        /// A task that recurs is a template, and never runs itself.
        pub kind: ScheduleKind,
        /// Absent while it is paused, and once it has stopped.
        pub next_run_at: Option<Timestamp>,
        /// Nothing runs before this, and intervals count from it.
        pub starts_at: Timestamp,
        /// Present for `interval`.
        pub interval_seconds: Option<u32>,
        /// Present for `cron`.
        pub cron: Option<String>,
        /// Present for `cron`.
        pub time_zone: Option<String>,
        /// While true, occurrences are skipped.
        pub paused: bool,
    }

    /// One occurrence of a recurring schedule.
    pub struct Occurrence {
        pub scheduled_for: Timestamp,
        /// Its `headline` is the start of its result.
        pub task: Option<TaskSummary>,
        /// The task's estimated cost, formatted for display. Absent if it is unknown.
        pub cost: Option<String>,
        /// Why it has no task.
        pub skipped: Option<String>,
    }

    pub struct SchedulePreview {
        /// The first five run times.
        pub runs: Vec<Timestamp>,
    }
}

request_types! {
    /// The schedule fields of a request.
    #[derive(Default)]
    #[cfg_attr(feature = "ssr", schemars(rename = "Timing"))]
    pub struct ScheduleInput {
        /// Required with any of the others.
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
}

impl From<&Schedule> for ScheduleInput {
    fn from(schedule: &Schedule) -> Self {
        let Schedule { kind, starts_at, interval_seconds, cron, time_zone, .. } = schedule.clone();
        Self {
            schedule_kind: Some(kind),
            next_run_at: Some(starts_at.as_str().into()),
            interval_seconds,
            cron,
            time_zone,
        }
    }
}
