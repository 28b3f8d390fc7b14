//! Task and assignment statuses, outcomes and agent roles.

use std::fmt;

use super::{ErrorCode, Result, StringEnum, response_types, string_enum};

response_types! {
    /// The status of a task.
    #[derive(Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum TaskStatus {
        /// New or reopened; no run has started.
        Pending,
        /// Its next assignment waits to be claimed.
        Available,
        /// Claimed, with no tool call yet.
        Claimed,
        /// An agent is working, or waits for an approval.
        InProgress,
        /// It waits for a person's answer.
        NeedsClarification,
        /// Terminal, with a deliverable.
        Completed,
        /// Terminal, until someone comments.
        Blocked,
        /// Terminal: the coordinator declined it.
        Rejected,
        /// Terminal: the work failed.
        Failed,
        /// Terminal: a person stopped it.
        Cancelled,
        /// A status from a newer server.
        #[serde(untagged)]
        #[cfg_attr(feature = "ssr", schemars(skip))]
        Unknown(String),
    }
}

impl TaskStatus {
    const KNOWN: [Self; 10] = [
        Self::Pending,
        Self::Available,
        Self::Claimed,
        Self::InProgress,
        Self::NeedsClarification,
        Self::Completed,
        Self::Blocked,
        Self::Rejected,
        Self::Failed,
        Self::Cancelled,
    ];

    /// Returns `true` if the task has ended, so that nothing is open on it.
    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Completed | Self::Blocked | Self::Rejected | Self::Failed | Self::Cancelled)
    }

    /// Returns `true` while the task waits for an agent to claim it.
    pub fn is_unclaimed(&self) -> bool {
        matches!(self, Self::Pending | Self::Available)
    }

    /// Returns the color of its badge, such as `green`.
    pub fn color(&self) -> &'static str {
        match self {
            Self::Available | Self::Claimed => "blue",
            Self::InProgress => "amber",
            Self::NeedsClarification => "yellow",
            Self::Completed => "green",
            Self::Blocked | Self::Rejected | Self::Failed => "red",
            Self::Pending | Self::Cancelled | Self::Unknown(_) => "gray",
        }
    }

    /// Derives the status of a task that has not ended from the statuses of its open `assignments`.
    pub fn from_open_assignments(assignments: impl Iterator<Item = AssignmentStatus>, has_started: bool) -> Self {
        use AssignmentStatus as A;
        let open: Vec<_> = assignments.collect();
        if open.is_empty() || open.contains(&A::AwaitingAnswer) {
            Self::NeedsClarification
        } else if open.contains(&A::InProgress) || open.contains(&A::AwaitingApproval) {
            Self::InProgress
        } else if open.contains(&A::Claimed) {
            Self::Claimed
        } else if has_started {
            Self::Available
        } else {
            Self::Pending
        }
    }
}

impl StringEnum for TaskStatus {
    fn as_str(&self) -> &str {
        match self {
            Self::Pending => "pending",
            Self::Available => "available",
            Self::Claimed => "claimed",
            Self::InProgress => "in_progress",
            Self::NeedsClarification => "needs_clarification",
            Self::Completed => "completed",
            Self::Blocked => "blocked",
            Self::Rejected => "rejected",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Unknown(value) => value,
        }
    }

    fn from_str(value: &str) -> Option<Self> {
        Self::KNOWN.into_iter().find(|status| status.as_str() == value)
    }
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

string_enum! {
    /// The status of an assignment.
    pub enum AssignmentStatus {
        /// A later stage, behind an earlier one.
        Pending = "pending",
        Available = "available",
        Claimed = "claimed",
        InProgress = "in_progress",
        AwaitingAnswer = "awaiting_answer",
        AwaitingApproval = "awaiting_approval",
        Completed = "completed",
        NeedsClarification = "needs_clarification",
        Blocked = "blocked",
        Rejected = "rejected",
        Failed = "failed",
        Preempted = "preempted",
        Cancelled = "cancelled",
    }
}

impl AssignmentStatus {
    /// Returns `true` while an agent holds its lease.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Claimed | Self::InProgress)
    }

    /// Returns `true` until the assignment has closed.
    pub fn is_open(self) -> bool {
        self.is_running() || self.is_waiting() || matches!(self, Self::Pending | Self::Available)
    }

    /// Returns `true` while it is suspended for a person's answer or approval.
    pub(crate) fn is_waiting(self) -> bool {
        matches!(self, Self::AwaitingAnswer | Self::AwaitingApproval)
    }
}

string_enum! {
    /// How a turn ended, in the agent's own report.
    pub enum Outcome {
        Completed = "completed",
        NeedsClarification = "needs_clarification",
        Blocked = "blocked",
        Rejected = "rejected",
        Failed = "failed",
    }
}

impl Outcome {
    pub(crate) fn task_status(self) -> TaskStatus {
        match self {
            Self::Completed => TaskStatus::Completed,
            Self::NeedsClarification => TaskStatus::NeedsClarification,
            Self::Blocked => TaskStatus::Blocked,
            Self::Rejected => TaskStatus::Rejected,
            Self::Failed => TaskStatus::Failed,
        }
    }

    pub(crate) fn assignment_status(self) -> AssignmentStatus {
        match self {
            Self::Completed => AssignmentStatus::Completed,
            Self::NeedsClarification => AssignmentStatus::NeedsClarification,
            Self::Blocked => AssignmentStatus::Blocked,
            Self::Rejected => AssignmentStatus::Rejected,
            Self::Failed => AssignmentStatus::Failed,
        }
    }
}

string_enum! {
    /// What a thread may do in its turn.
    pub enum AgentRole {
        Coordinator = "coordinator",
        Executor = "executor",
        Reviewer = "reviewer",
        /// A turn in a chat.
        Conversation = "conversation",
    }
}

impl AgentRole {
    /// Parses the `status` argument of `update_project_task`. Returns `Forbidden` if this role may not set it.
    pub fn parse_outcome(self, status: &str) -> Result<Outcome> {
        let is_allowed = |outcome: &Outcome| match self {
            Self::Coordinator | Self::Conversation => true,
            Self::Reviewer => matches!(outcome, Outcome::Blocked | Outcome::NeedsClarification | Outcome::Rejected),
            Self::Executor => matches!(outcome, Outcome::Blocked | Outcome::NeedsClarification),
        };
        Outcome::from_str(&status.trim().to_ascii_lowercase())
            .filter(is_allowed)
            .ok_or_else(|| self.build_forbidden_error(&format!("set the status `{status}`")))
    }

    /// Returns a `Forbidden` error for `action` that lists how this role may end its turn instead.
    pub fn build_forbidden_error(self, action: &str) -> super::Error {
        let alternatives = match self {
            Self::Coordinator => {
                "assign_project_task, abort_task, or update_project_task to completed, blocked, rejected, failed or needs_clarification"
            }
            Self::Conversation => "reply, or update_project_task with a task_key",
            Self::Executor => "finish_assignment, abort_task, or update_project_task to blocked or needs_clarification",
            Self::Reviewer => {
                "finish_assignment, abort_task, or update_project_task to blocked, needs_clarification or rejected"
            }
        };
        ErrorCode::Forbidden
            .with_message(format!("The {self} may not {action}. It may end its turn with {alternatives}."))
    }
}
