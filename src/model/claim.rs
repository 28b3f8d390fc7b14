//! Types of the agent protocol: claims, runs and tool descriptions.

use super::{
    AgentRole, Answer, ApprovalOutcome, Artifact, Assignment, Comment, Message, ProjectId, RunId, StringEnum, Task,
    ThreadId, Timestamp, request_types, response_types, string_enum,
};

string_enum! {
    /// Why an assignment was queued.
    pub enum WakeReason {
        Created = "created",
        Reopened = "reopened",
        Assigned = "assigned",
        /// The lanes have finished or stopped; see `handoffs`.
        Handoff = "handoff",
        Answer = "answer",
        Approval = "approval",
        Comment = "comment",
        Edited = "edited",
        /// Someone wrote in the chat; see `messages`.
        Message = "message",
        /// The thread was given another agent.
        Reassigned = "reassigned",
        /// The last run lost its lease, or was released.
        Retry = "retry",
    }
}

request_types! {
    #[derive(Default)]
    pub struct ClaimRequest {
        /// 0 to 25. The call returns the moment work appears.
        pub wait_seconds: Option<u32>,
        pub project_id: Option<ProjectId>,
        pub task_key: Option<String>,
    }

    #[derive(Default)]
    pub struct RunRelease {
        /// Why the agent cannot work at all, such as a lack of credit. Its page shows this, and the turn goes to the
        /// back of the queue.
        pub failure: Option<String>,
    }

    pub struct RunWait {
        /// 0 to 25, and at most a third of the lease. The call returns the moment the run ends.
        pub wait_seconds: Option<u32>,
    }
}

response_types! {
    /// A run, with all that the agent needs to take its turn.
    pub struct Claim {
        pub run_id: RunId,
        pub lease_expires_at: Timestamp,
        pub role: AgentRole,
        pub reason: WakeReason,
        pub thread_id: ThreadId,
        pub assignment: Assignment,
        /// Absent for a chat turn.
        pub task: Option<Task>,
        /// The time zone of the schedule that created the task, if it has one, such as Europe/Berlin.
        #[serde(default)]
        pub time_zone: Option<String>,
        pub system_prompt: String,
        pub instructions: Option<String>,
        pub journal_tail: String,
        /// This thread's latest steps on this task, oldest first.
        pub messages: Vec<Message>,
        /// People's latest unresolved comments, oldest first.
        pub comments: Vec<Comment>,
        /// The lanes' latest results on this task, oldest first.
        pub handoffs: Vec<Assignment>,
        /// The results of earlier tasks that this one builds on, such as a schedule's last completed run.
        #[serde(default)]
        pub inputs: Vec<TaskInput>,
        pub resume: Option<Resume>,
    }

    /// The latest deliverable of another task.
    pub struct TaskInput {
        pub task_key: String,
        pub title: String,
        /// The handoff's summary, as Markdown.
        pub result_summary: String,
        /// What was learned, in one line.
        pub findings: Option<String>,
        /// What to watch for, in one line.
        pub cautions: Option<String>,
        /// What should follow, in one line.
        pub next: Option<String>,
        /// The files as delivered, with their read-only paths under `/task/inputs/<task_key>/`.
        pub artifacts: Vec<Artifact>,
    }

    /// The reply that a suspended assignment waited for.
    #[derive(Default)]
    pub struct Resume {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub answers: Option<Vec<Answer>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub freeform_text: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub approvals: Option<Vec<ApprovalOutcome>>,
        /// True when an earlier run received it, so an allowed call may already have run.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub redelivered: bool,
    }

    pub struct ToolDescription {
        pub name: String,
        pub description: String,
        pub roles: Vec<AgentRole>,
        pub input_schema: serde_json::Value,
    }

    pub struct ToolList {
        pub tools: Vec<ToolDescription>,
    }
}

impl ToolDescription {
    /// Returns the description as `role` sees it, or `None` if that role may not call the tool.
    ///
    /// `task_key` is required in a conversation, and removed for every other role.
    pub fn for_role(&self, role: AgentRole) -> Option<Self> {
        let mut tool = self.roles.contains(&role).then(|| self.clone())?;
        let properties = tool.input_schema["properties"].as_object_mut()?;
        if role != AgentRole::Conversation {
            properties.shift_remove("task_key");
        } else if properties.contains_key("task_key") {
            tool.require_argument("task_key");
        }
        Some(tool)
    }

    /// Adds `argument` to the input schema's `required` list.
    pub fn require_argument(&mut self, argument: &str) {
        let mut required = self.input_schema["required"].as_array().cloned().unwrap_or_default();
        required.push(argument.into());
        self.input_schema["required"] = required.into();
    }
}

string_enum! {
    /// The `run` field in the result of a tool call that finished its run.
    pub enum RunEnd {
        Ended = "ended",
        /// The assignment waits for a person.
        Suspended = "suspended",
    }
}

impl RunEnd {
    /// Returns how the call with this `result` finished its run, or `None` if the run continues.
    pub fn from_tool_result(result: &serde_json::Value) -> Option<Self> {
        StringEnum::from_str(result["run"].as_str()?)
    }
}
