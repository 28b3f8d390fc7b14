//! Board columns, and the filter and sort order of task lists.

use super::{Result, TaskStatus, TaskSummary, Validator, limits, request_types, response_types, string_enum};

string_enum! {
    /// The board column that shows a task.
    pub enum BoardColumn {
        Queued = "queued",
        Working = "working",
        NeedsYou = "needs_you",
        Done = "done",
        Stopped = "stopped",
    }
}

impl BoardColumn {
    /// All columns, in display order.
    pub const ALL: [Self; 5] = [Self::NeedsYou, Self::Queued, Self::Working, Self::Done, Self::Stopped];

    /// Returns the column for a task with `status`.
    pub(crate) fn from_status(status: &TaskStatus, awaits_approval: bool) -> Self {
        match status {
            TaskStatus::Completed => Self::Done,
            _ if status.is_terminal() => Self::Stopped,
            _ if awaits_approval => Self::NeedsYou,
            TaskStatus::NeedsClarification => Self::NeedsYou,
            _ if status.is_unclaimed() => Self::Queued,
            _ => Self::Working,
        }
    }

    /// Returns the column's English heading.
    pub fn label(self) -> &'static str {
        match self {
            Self::Queued => "Queued",
            Self::Working => "Working",
            Self::NeedsYou => "Needs you",
            Self::Done => "Done",
            Self::Stopped => "Stopped",
        }
    }
}

string_enum! {
    /// How a list of tasks is sorted.
    #[derive(Default)]
    pub enum TaskOrder {
        #[default]
        Newest = "newest",
        Oldest = "oldest",
        Updated = "updated",
        Priority = "priority",
    }
}

string_enum! {
    /// The subset of a project's tasks to list.
    #[derive(Default)]
    pub enum TaskScope {
        #[default]
        Active = "active",
        /// Active tasks that the caller created.
        Mine = "mine",
        Archived = "archived",
        All = "all",
    }
}

request_types! {
    /// Which tasks a list holds, and in what order.
    #[derive(Default, Eq, Hash)]
    pub struct TaskFilter {
        /// Words that must all occur in the key, title or description, in any case.
        pub search: String,
        /// Only tasks in this column.
        pub column: Option<BoardColumn>,
        /// Active tasks by default.
        pub shelf: TaskScope,
        /// Newest first by default.
        pub order: TaskOrder,
    }
}

response_types! {
    /// The first page of a list of tasks.
    #[derive(Default)]
    pub struct TaskList {
        pub tasks: Vec<TaskSummary>,
        pub total: u32,
    }
}

impl TaskFilter {
    /// Rejects a `search` that has too many characters or words.
    pub(crate) fn validate(&self) -> Result<()> {
        const MAX_SEARCH_WORDS: usize = 20;
        let mut validator = Validator::default();
        validator.validate_max("search", self.search.chars().count(), limits::MAX_TITLE_CHARS, "characters");
        validator.validate_max("search", self.search.split_whitespace().count(), MAX_SEARCH_WORDS, "words");
        validator.finish()
    }
}
