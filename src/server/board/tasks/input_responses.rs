//! Applies people's answers to questions and their decisions on approval requests.

use serde_json::Value;

use crate::{
    model::{
        AnswerSubmission, ApprovalAction, ApprovalMode, ApprovalOutcome, ApprovalSubmission, AssignmentStatus, Error,
        ErrorCode, GrantDuration, Result, Resume,
    },
    server::{
        approval_policy::{self, GrantScope, ToolCall, ToolExecutor},
        json,
        store::{
            ChangeEvent, Record, UnixMillis, agents,
            calls::{CallRow, CallState},
            grants::GrantRow,
            new_id,
            providers::{self, McpServerRow},
            requests::{self, RequestBody, RequestRow},
        },
        task_transaction::TaskTransaction,
        tools::{self, ToolContext},
    },
};

fn stale_request_error(request_kind: &str) -> Error {
    ErrorCode::StaleRequest
        .with_message(format!("That {request_kind} is not open on this task. Fetch the task to see what it waits for."))
}

/// Returns `request` if it is open. Fails with `AlreadyDecided` if someone responded, and otherwise with
/// `StaleRequest`.
fn require_open(request: Option<RequestRow>, request_kind: &str) -> Result<RequestRow> {
    match request {
        Some(RequestRow { decided_by: Some(name), is_question, .. }) => {
            let verb = if is_question { "answered" } else { "decided" };
            Err(ErrorCode::AlreadyDecided.with_message(format!("{name} has already {verb} this {request_kind}.")))
        }
        Some(request) if request.closed_at.is_none() => Ok(request),
        _ => Err(stale_request_error(request_kind)),
    }
}

/// Validates `submission` against the open question, and resumes the assignment that asked it.
pub async fn apply_answer(
    transaction: &mut TaskTransaction<'_>,
    submission: &AnswerSubmission,
    author_name: &str,
) -> Result<()> {
    let task = transaction.task().id;
    let request = match submission.pending_question_id {
        Some(id) => requests::find(transaction.conn(), task, id).await?,
        None if transaction.task().requests_overlapped => {
            return Err(ErrorCode::StaleRequest
                .with_message("Several requests have been open on this task, so pending_question_id is required."));
        }
        None => requests::find_last_question(transaction.conn(), task).await?,
    };
    let request = require_open(request.filter(|request| request.is_question), "question")?;
    let RequestBody::Question(pending) = &request.body else { return Err(stale_request_error("question")) };
    let reply = submission.validate(&pending.questions)?;
    let waiting_call = transaction.find_suspended_call(request.assignment_id).await?;
    let result = json::to_value(&reply)?;
    transaction.resume_assignment(request, author_name, reply).await?;
    match waiting_call {
        Some(mut call) => transaction.store_call_result(&mut call, Ok(&result)).await,
        None => Ok(()),
    }
}

/// Applies the decisions in `submission`, stores any grants, and resumes the assignment that requested approval.
///
/// An allowed call of a built-in tool runs in `transaction`, which is then returned.
pub async fn apply_decisions<'t>(
    mut transaction: TaskTransaction<'t>,
    submission: &ApprovalSubmission,
    author_name: &str,
) -> Result<TaskTransaction<'t>> {
    let task = transaction.task().id;
    let project_id = transaction.task().project_id;
    let request = requests::find(transaction.conn(), task, submission.request_message_id).await?;
    let request = require_open(request.filter(|request| !request.is_question), "approval")?;
    let RequestBody::Approval { pending, settled, runs_here, input_schema, mcp_server_id } = request.body.clone()
    else {
        return Err(stale_request_error("approval"));
    };
    let mut outcomes = submission.validate(&pending.tools, author_name)?;

    let assignment = transaction.get_assignment(request.assignment_id)?.clone();
    let agent =
        agents::get(transaction.conn(), assignment.agent_id.ok_or_else(|| stale_request_error("approval"))?).await?;
    let servers = providers::list_mcp_servers(transaction.conn(), agent.id).await?;
    for (outcome, tool) in outcomes.iter_mut().zip(&pending.tools) {
        let is_requested_server = |server: &&McpServerRow| match mcp_server_id {
            Some(id) => server.id == id,
            None => tool.tool_name.starts_with(&format!("{}__", server.name)),
        };
        let executor = match servers.iter().find(is_requested_server) {
            _ if runs_here => ToolExecutor::Server,
            _ if input_schema.is_none() => ToolExecutor::Agent,
            Some(server) => ToolExecutor::McpServer(server.id),
            None => {
                let reason = "Its MCP server was removed or replaced while the call waited.".into();
                *outcome = tool.to_outcome(ApprovalMode::Deny, Some(reason), "policy");
                continue;
            }
        };
        // The arguments may have been edited, or the rules changed while the request waited.
        let call = ToolCall::new(&tool.tool_name, executor, &outcome.arguments);
        if approval_policy::apply_rules(&agent.approval_rules, &call)?.action == ApprovalAction::Deny {
            *outcome =
                tool.to_outcome(ApprovalMode::Deny, Some(approval_policy::format_denial(&tool.tool_name)), "policy");
        }
        if let Some(schema) = input_schema.as_ref().filter(|_| outcome.arguments != tool.arguments) {
            json::check_against_schema("arguments", &outcome.arguments, schema)?;
        }
        if outcome.mode == ApprovalMode::AllowAlways {
            let thread_id = assignment.thread_id;
            let tool_name = tool.tool_name.clone();
            let decision = submission.approvals.iter().find(|decision| decision.is_for(tool));
            let options = decision.and_then(|decision| decision.grant).unwrap_or_default();
            let scope = GrantScope::for_decision(&outcome.arguments, options.match_kind)?;
            let grant = GrantRow {
                id: new_id(),
                project_id,
                thread_id,
                tool_name,
                executor: executor.kind(),
                mcp_server_id: executor.mcp_server_id(),
                granted_by: author_name.into(),
                created_at: UnixMillis::now(),
                match_kind: scope.match_kind,
                scope_key: scope.key,
                scope: scope.description,
                task_id: (options.duration == Some(GrantDuration::Task)).then_some(task),
                last_used_at: None,
            };
            grant.insert_if_absent(transaction.conn()).await?;
            transaction.tx().publish_on_commit(ChangeEvent::SettingsChanged);
        }
    }
    outcomes.extend(settled);
    outcomes.sort_by(|a, b| a.tool_id.cmp(&b.tool_id));

    let waiting_call = transaction.find_suspended_call(assignment.id).await?;
    let to_resume = |approvals| Resume { approvals: Some(approvals), ..Resume::default() };
    transaction.resume_assignment(request, author_name, to_resume(outcomes.clone())).await?;

    // The call runs in the deciding transaction, which is what makes it run exactly once.
    if let Some(outcome) = outcomes.first_mut().filter(|outcome| runs_here && outcome.mode != ApprovalMode::Deny) {
        let tool = tools::find(&outcome.tool_name)?;
        let call = tool.parse(assignment.role, &outcome.arguments)?;
        let savepoint = transaction.create_savepoint().await?;
        let mut context = ToolContext::new(transaction, &assignment, agent);
        match context.run_tool(tool, &outcome.arguments, call).await {
            Ok(result) => outcome.result = Some(result),
            Err(error) if error.is_client_error() && outcome.arguments == pending.tools[0].arguments => {
                context.transaction.roll_back_to(savepoint).await?;
                outcome.error = Some(error);
            }
            // If edited arguments fail, the decision is rolled back so that the person can correct them.
            Err(error) => return Err(error),
        }
        transaction = context.transaction;
        if transaction.get_assignment(assignment.id).is_ok_and(|open| open.status == AssignmentStatus::Available) {
            transaction.update_assignment(assignment.id, |row| row.resume = Some(to_resume(outcomes.clone()))).await?;
        }
    }
    if let Some(call) = waiting_call {
        let is_stored_call = runs_here || input_schema.is_some();
        resolve_model_call(&mut transaction, call, &outcomes, is_stored_call).await?;
    }
    Ok(transaction)
}

/// Stores the result of the model's `call` that waited for `outcomes`, or marks it `Allowed` for the runner to send.
async fn resolve_model_call(
    transaction: &mut TaskTransaction<'_>,
    mut call: CallRow,
    outcomes: &[ApprovalOutcome],
    is_stored_call: bool,
) -> Result<()> {
    let Some(outcome) = outcomes.first().filter(|_| is_stored_call) else {
        return transaction.store_call_result(&mut call, Ok(&serde_json::json!({ "approvals": outcomes }))).await;
    };
    // The model's history then shows what really ran.
    call.arguments = Value::clone(&outcome.arguments);
    let result: Result<&Value, String> = match outcome {
        ApprovalOutcome { mode: ApprovalMode::Deny, decided_by, reason, .. } => {
            Err(format!("{decided_by} denied this call, so it was not run. {}", reason.as_deref().unwrap_or_default()))
        }
        ApprovalOutcome { error: Some(error), .. } => Err(error.message.clone()),
        ApprovalOutcome { result: Some(result), .. } => Ok(result),
        _ => return CallRow { state: CallState::Allowed, ..call }.update(transaction.conn()).await,
    };
    transaction.store_call_result(&mut call, result.as_ref().copied().map_err(|error| error.trim_end())).await
}
