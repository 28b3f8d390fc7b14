//! The tools that end a turn.

use serde_json::Value;

use super::{TASK_ROLES, TaskAccess, Tool, ToolContext};
use crate::{
    model::{AgentRole, ErrorCode, Handoff, JsonObject, Outcome, Result, Stage, Validator, limits, request_types},
    server::{
        json,
        store::threads::{self, ThreadRow},
        task_transaction::AssignmentResult,
    },
};

/// Ends your turn with a status. A coordinator sets the task's status: completed (with at least one artifact), blocked,
/// rejected, failed or needs_clarification. A lane may report blocked or needs_clarification, and a reviewer also
/// rejected, which hands the task back to the coordinator. A chat acts as the coordinator would.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[schemars(extend("required" = ["status", "result_summary"]))]
pub struct UpdateProjectTask {
    #[schemars(with = "Outcome")]
    status: String,
    #[serde(flatten)]
    handoff: Handoff,
}

/// Ends a lane's turn with its result. The next stage starts, or else the coordinator.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[schemars(extend("required" = ["result_summary"]))]
pub struct FinishAssignment(#[schemars(with = "Handoff")] Handoff);

request_types! {
    /// Queues work on lanes and ends your turn. You are woken with their results.
    pub struct AssignProjectTask {
        assignments: Vec<Stage>,
        /// By default the stages run in order.
        parallel: Option<bool>,
    }

    /// Gives up because something outside your reach is in the way. From a coordinator this blocks the task.
    pub struct AbortTask {
        outcome: Option<AbortOutcome>,
        reason: String,
    }

    #[serde(rename_all = "snake_case")]
    pub enum AbortOutcome {
        Blocked,
    }
}

impl Tool for UpdateProjectTask {
    const NAME: &str = "update_project_task";
    const TASK_ACCESS: TaskAccess = TaskAccess::Write;
    const ENDS_TURN: bool = true;

    /// Deserializes the handoff separately, because `flatten` would drop field names from error messages.
    fn parse_arguments(arguments: &Value) -> Result<Self> {
        let mut fields: JsonObject = json::deserialize(arguments)?;
        let status_field: JsonObject = fields.remove_entry("status").into_iter().collect();
        Ok(Self {
            handoff: json::deserialize(Value::Object(fields))?,
            ..json::deserialize(Value::Object(status_field))?
        })
    }

    fn authorize(&self, role: AgentRole) -> Result<()> {
        role.parse_outcome(&self.status)?;
        Ok(())
    }

    async fn validate(self, context: &mut ToolContext<'_>) -> Result<()> {
        let outcome = context.role.parse_outcome(&self.status)?;
        context.transaction.validate_handoff(&self.handoff, outcome, outcome == Outcome::Completed).await?;
        Ok(())
    }

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        if context.transaction.task().schedule.is_some() {
            return Err(ErrorCode::Conflict
                .with_message("This task waits on a schedule, so only a person can change its status."));
        }
        let outcome = context.role.parse_outcome(&self.status)?;
        let report = context.transaction.accept_handoff(&self.handoff, outcome, outcome == Outcome::Completed).await?;
        let assignment = match context.role {
            AgentRole::Conversation => {
                context.transaction.take_over_as_coordinator(&context.to_message_author()).await?
            }
            _ => context.assignment_id,
        };
        context.transaction.report_result(assignment, report).await?;
        context.build_ended_result().await
    }
}

impl Tool for FinishAssignment {
    const NAME: &str = "finish_assignment";
    const ENDS_TURN: bool = true;
    const ROLES: &[AgentRole] = &[AgentRole::Executor, AgentRole::Reviewer];

    async fn validate(self, context: &mut ToolContext<'_>) -> Result<()> {
        context.transaction.validate_handoff(&self.0, Outcome::Completed, false).await?;
        Ok(())
    }

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let report = context.transaction.accept_handoff(&self.0, Outcome::Completed, false).await?;
        context.transaction.report_result(context.assignment_id, report).await?;
        context.build_ended_result().await
    }
}

impl Tool for AbortTask {
    const NAME: &str = "abort_task";
    const ROLES: &[AgentRole] = TASK_ROLES;
    const ENDS_TURN: bool = true;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let mut validator = Validator::default();
        let reason = validator.validate_required_text("reason", &self.reason);
        context
            .transaction
            .report_result(
                context.assignment_id,
                validator.into_result(AssignmentResult::without_payload(Outcome::Blocked, reason))?,
            )
            .await?;
        context.build_ended_result().await
    }
}

impl Tool for AssignProjectTask {
    const NAME: &str = "assign_project_task";
    const ENDS_TURN: bool = true;
    const ROLES: &[AgentRole] = &[AgentRole::Coordinator];

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let project = context.transaction.task().project_id;
        let mut lanes = threads::list_active(context.transaction.conn(), project).await?;
        lanes.retain(|lane| lane.is_assignable());

        let mut validator = Validator::default();
        validator.require(!self.assignments.is_empty(), "assignments", "needs at least one stage");
        let mut stages = Vec::new();
        if validator.validate_max("assignments", self.assignments.len(), limits::MAX_STAGES, "stages") {
            for (index, stage) in self.assignments.iter().enumerate() {
                let instructions = validator
                    .validate_required_text(&format!("assignments[{index}].instructions"), &stage.instructions);
                match find_lane(stage, &lanes) {
                    Ok(lane) => stages.push((lane.clone(), instructions)),
                    Err(reason) => validator.add_error(&format!("assignments[{index}]"), reason),
                }
            }
        }
        let assignments = context
            .transaction
            .assign_lanes(context.assignment_id, validator.into_result(stages)?, self.parallel == Some(true))
            .await?;
        let mut result = context.build_ended_result().await?;
        result["assignments"] = json::to_value(assignments)?;
        Ok(result)
    }
}

/// Returns the first of `lanes` with the id and tags that `stage` requires, or a validation message.
fn find_lane<'a>(stage: &Stage, lanes: &'a [ThreadRow]) -> Result<&'a ThreadRow, String> {
    let tags = stage.capability_tags.as_deref().unwrap_or_default();
    let has_tag = |lane: &ThreadRow, tag: &String| {
        lane.capability_tags.iter().any(|lane_tag| lane_tag.to_lowercase() == tag.trim().to_lowercase())
    };
    let is_match =
        |lane: &&ThreadRow| stage.thread_id.is_none_or(|id| id == lane.id) && tags.iter().all(|tag| has_tag(lane, tag));
    let criteria = match stage.thread_id {
        None if tags.is_empty() => return Err("needs a thread_id or capability_tags".into()),
        None => format!("the tags {}", tags.join(", ")),
        Some(id) if tags.is_empty() => format!("the id {id}"),
        Some(id) => format!("the id {id} and the tags {}", tags.join(", ")),
    };
    lanes.iter().find(is_match).ok_or_else(|| {
        format!("finds no lane with {criteria} that has an agent and accepts assignments; see list_threads")
    })
}
