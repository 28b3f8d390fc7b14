//! The WebMCP tools that create or modify tasks.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ToolUser,
    confirmation::{self, ConfirmationQueue},
    input::{IdScope, InputFields, RouteIds},
    reads::fetch_snapshot,
};
use crate::{
    api,
    hooks::{QueryInvalidator, new_operation_id},
    model::{AnswerSubmission, Error, MemberRole, NewComment, NewTask, ProjectId, Result, TaskAction, TaskId, TaskRef},
    webmcp::{Annotations, Call, Recovery, Tool, ToolError},
};

/// The JSON Schema `properties` of `answer_question`. The next three constants are those of the other tools.
const ANSWER_PROPERTIES: &str = r#"{"pending_question_id":{"type":"string","description":"pending_question.id from get_task."},
"freeform_text":{"type":"string","description":"In place of answers."},
"answers":{"type":"array","items":{"type":"object","required":["question_id","value"],"properties":{"question_id":{"type":"string"},
"value":{"type":"object","description":"{kind, value} with the question's kind; {kind, values} for multi_choice; {kind, accepted} for confirm."}}}}}"#;
const DECISION_PROPERTIES: &str = r#"{"request_message_id":{"type":"string","description":"From pending_approval in get_task."},
"approvals":{"type":"array","description":"A call that is left out is denied.","items":{"type":"object","required":["tool_name","mode"],"properties":{
"tool_name":{"type":"string"},"tool_id":{"type":"string"},"mode":{"type":"string","enum":["allow_once","allow_always","deny"]},
"reason":{"type":"string"},"arguments":{"type":"object","description":"Replaces the call's arguments."}}}}}"#;
const NEW_TASK_PROPERTIES: &str = r#"{"title":{"type":"string"},"description":{"type":"string","description":"Markdown."},"priority":{"type":"integer"}}"#;
const COMMENT_PROPERTIES: &str = r#"{"body":{"type":"string","description":"Markdown."},"interrupt":{"type":"boolean","description":"False posts a note that wakes nobody."},
"reopen":{"type":"boolean","description":"True also reopens a task that has ended."}}"#;

/// The parsed input of a mutating tool. `operation_id` is its idempotency key.
#[derive(Serialize)]
pub struct Mutation {
    operation_id: String,
    change: MutationKind,
}

#[derive(Serialize)]
enum MutationKind {
    Create(ProjectId, NewTask),
    Comment(TaskRef, NewComment),
    Act(TaskRef, TaskAction),
}

/// The output of a mutating tool.
#[derive(Serialize, Deserialize)]
pub struct MutationResult {
    project_id: ProjectId,
    task_id: TaskId,
    url: String,
    operation_id: String,
}

type MutationCall = Call<Mutation, ToolUser>;

impl Mutation {
    fn project_id(&self) -> ProjectId {
        match self.change {
            MutationKind::Create(project, _) => project,
            MutationKind::Comment(task, _) | MutationKind::Act(task, _) => task.project_id,
        }
    }

    fn to_result(&self, task: TaskRef) -> MutationResult {
        MutationResult {
            project_id: task.project_id,
            task_id: task.task_id,
            url: task.page_url(),
            operation_id: self.operation_id.clone(),
        }
    }

    /// Converts `error` to a tool error. Only a client error proves that nothing changed, so any other is ambiguous.
    fn to_tool_error(&self, error: Error) -> ToolError {
        if error.is_client_error() {
            return error.into();
        }
        ToolError::ambiguous(format!("{error} To check, call again with operation_id \"{}\".", self.operation_id))
    }

    /// Returns the task in the server's idempotency record for this operation, or `None` if it was not applied.
    async fn find_applied_task(&self) -> Result<Option<TaskRef>> {
        let task_id = api::find_operation(self.project_id(), self.operation_id.clone()).await?;
        Ok(task_id.map(|task_id| TaskRef { project_id: self.project_id(), task_id }))
    }
}

/// Builds the mutating tools. Answering, deciding an approval and canceling require confirmation by the user.
pub fn build_tools(
    route_ids: RouteIds,
    confirmations: ConfirmationQueue,
    invalidator: QueryInvalidator,
) -> [Tool<Mutation, MutationResult, ToolUser>; 5] {
    let build_tool = |name,
                      description,
                      mut schema: Value,
                      parse_fields: fn(&mut InputFields) -> Result<MutationKind, ToolError>| {
        schema["properties"]["operation_id"] = serde_json::json!({ "type": "string", "description": "Unique to this change, across all tools. Repeat it only to retry." });
        let parse = move |input| {
            let mut fields = InputFields::new(route_ids, input)?;
            let operation_id = fields.take("operation_id")?.unwrap_or_else(new_operation_id);
            parse_fields(&mut fields).and_then(|change| fields.finish(Mutation { operation_id, change }))
        };
        Tool::with_parser(name, description, schema, parse, async move |call| {
            send_mutation(&call.input, invalidator).await.map_err(|error| call.input.to_tool_error(error))
        })
        .authorize(async |call: &MutationCall| {
            Ok(call
                .context
                .projects
                .iter()
                .any(|project| project.id == call.input.project_id() && project.role >= MemberRole::Member))
        })
        .idempotency_key(|call| Some(format!("{}:{}", call.context.id, call.input.operation_id)))
        .recover(async |call| {
            Ok(call
                .input
                .find_applied_task()
                .await?
                .map_or(Recovery::NotApplied, |task| Recovery::Recovered(call.input.to_result(task))))
        })
        .verify(async |call, result| {
            verify_mutation(&call.input, result).await.map_err(|error| call.input.to_tool_error(error))
        })
    };
    let with_confirmation = |tool: Tool<Mutation, MutationResult, ToolUser>| {
        tool.annotations(Annotations { consequential: true, ..Annotations::default() }).confirm(async move |call| {
            match &call.input.change {
                MutationKind::Act(task, action) => Ok(confirmations
                    .request_confirmation(confirmation::build_proposal(&fetch_snapshot(*task).await?.item, action)?)
                    .await),
                _ => Ok(false),
            }
        })
    };
    [
        build_tool(
            "create_task",
            "Hands a new task to the project's agents.",
            route_ids.build_schema(IdScope::Project, NEW_TASK_PROPERTIES, &["title"]),
            |fields| Ok(MutationKind::Create(fields.take_project()?, fields.take_remaining::<NewTask>()?.validate()?)),
        ),
        build_tool(
            "post_comment",
            "Comments on a task, which interrupts its agent if one is at work. It also wakes a blocked task.",
            route_ids.build_schema(IdScope::Task, COMMENT_PROPERTIES, &["body"]),
            |fields| {
                Ok(MutationKind::Comment(fields.take_task()?, fields.take_remaining::<NewComment>()?.validate(false)?))
            },
        ),
        with_confirmation(build_tool(
            "answer_question",
            "Answers a task's open question, once the person has confirmed.",
            route_ids.build_schema(IdScope::Task, ANSWER_PROPERTIES, &["pending_question_id"]),
            |fields| match (fields.take_task()?, fields.take_remaining::<AnswerSubmission>()?) {
                (_, AnswerSubmission { pending_question_id: None, .. }) => {
                    Err(Error::invalid("pending_question_id", "is required").into())
                }
                (task, answer) => Ok(MutationKind::Act(task, TaskAction::Answer(answer))),
            },
        )),
        with_confirmation(build_tool(
            "decide_approval",
            "Allows or denies the calls that a task waits on, once the person has confirmed.",
            route_ids.build_schema(IdScope::Task, DECISION_PROPERTIES, &["request_message_id", "approvals"]),
            |fields| Ok(MutationKind::Act(fields.take_task()?, TaskAction::Approve(fields.take_remaining()?))),
        )),
        with_confirmation(build_tool(
            "cancel_task",
            "Cancels a task, once the person has confirmed.",
            route_ids.build_schema(IdScope::Task, "{}", &[]),
            |fields| Ok(MutationKind::Act(fields.take_task()?, TaskAction::Cancel)),
        )),
    ]
}

async fn send_mutation(mutation: &Mutation, invalidator: QueryInvalidator) -> Result<MutationResult> {
    let id = Some(mutation.operation_id.clone());
    let task = match &mutation.change {
        MutationKind::Create(project, new) => api::create_task(*project, new.clone(), id).await?.reference(),
        MutationKind::Comment(task, comment) => {
            invalidator
                .mutate_task(*task, async |cached_version| {
                    api::post_comment(*task, comment.clone(), cached_version, id).await
                })
                .await?
        }
        MutationKind::Act(task, action) => {
            invalidator
                .mutate_task(*task, async |cached_version| {
                    api::act_on_task(*task, action.clone(), cached_version, id).await
                })
                .await?
        }
    };
    Ok(mutation.to_result(task))
}

/// Returns `true` if the server has applied `mutation`.
///
/// The task may have changed since, so this checks only the idempotency record and that the request is closed.
async fn verify_mutation(mutation: &Mutation, result: &MutationResult) -> Result<bool> {
    let Some(task) = mutation.find_applied_task().await?.filter(|task| task.task_id == result.task_id) else {
        return Ok(false);
    };
    Ok(match &mutation.change {
        MutationKind::Create(..) => true,
        MutationKind::Comment(target, _) | MutationKind::Act(target, TaskAction::Cancel) => *target == task,
        MutationKind::Act(target, action) => {
            *target == task && confirmation::find_open_request(&fetch_snapshot(task).await?.item, action).is_none()
        }
    })
}
