//! Server functions for tasks.
//!
//! `held` is the task version that the client has cached. `operation_id` is a mutation's idempotency key.

use leptos::{
    prelude::*,
    server_fn::codec::{GetUrl, Json},
};

#[cfg(feature = "ssr")]
use super::request_context::{authenticate, authenticate_with_idempotency_key};
use crate::model::{
    CommentId, CommentPage, Error, Event, FileContent, FileRef, InputRequestState, ListingQuery, NewComment, NewTask,
    Occurrence, Page, Pagination, Preview, ProjectId, RequestId, Result, ScheduleInput, Task, TaskAction, TaskFilter,
    TaskId, TaskList, TaskRef, TaskUpdate, Timestamp, Version, Versioned, WorkspaceListing,
};

/// Returns the task's state, with a snapshot only if it has changed since version `held`.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "task", input = GetUrl, output = super::JsonResponse)]
pub async fn poll_task(project_id: ProjectId, task_id: TaskId, held: Option<Version>) -> Result<TaskUpdate, Error> {
    let (board, caller) = authenticate().await?;
    board.poll_task(&caller, TaskRef { project_id, task_id }, held).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "act", input = Json, output = super::JsonResponse)]
pub async fn act_on_task(
    task: TaskRef,
    action: TaskAction,
    held: Option<Version>,
    operation_id: Option<String>,
) -> Result<TaskUpdate, Error> {
    let (board, caller) = authenticate_with_idempotency_key(operation_id).await?;
    board.apply_task_action(&caller, task, action, Vec::new()).await?;
    board.poll_task(&caller, task, held).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "comment", input = Json, output = super::JsonResponse)]
pub async fn post_comment(
    task: TaskRef,
    comment: NewComment,
    held: Option<Version>,
    operation_id: Option<String>,
) -> Result<TaskUpdate, Error> {
    let (board, caller) = authenticate_with_idempotency_key(operation_id).await?;
    board.post_comment(&caller, task, comment, Vec::new()).await?;
    board.poll_task(&caller, task, held).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "earlier-comments", input = Json, output = super::JsonResponse)]
pub async fn list_earlier_comments(task: TaskRef, before: CommentId) -> Result<CommentPage, Error> {
    let (board, caller) = authenticate().await?;
    board.list_comments_before(&caller, task, before).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "files", input = Json, output = super::JsonResponse)]
pub async fn list_task_files(task: TaskRef, query: ListingQuery) -> Result<WorkspaceListing, Error> {
    let (board, caller) = authenticate().await?;
    board.list_files(&caller, task, &query).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "file", input = Json, output = super::JsonResponse)]
pub async fn read_task_file(task: TaskRef, file: FileRef) -> Result<FileContent, Error> {
    let (board, caller) = authenticate().await?;
    board.read_file(&caller, task, &file).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "preview", input = Json, output = super::JsonResponse)]
pub async fn preview_task_file(task: TaskRef, file: FileRef) -> Result<Preview, Error> {
    let (board, caller) = authenticate().await?;
    board.preview_file(&caller, task, &file).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "history", input = Json, output = super::JsonResponse)]
pub async fn list_history(task: TaskRef, offset: u32) -> Result<Page<Event>, Error> {
    let (board, caller) = authenticate().await?;
    board.list_abbreviated_events(&caller, task, offset).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "request-state", input = Json, output = super::JsonResponse)]
pub async fn get_request_state(request_id: RequestId) -> Result<InputRequestState, Error> {
    let (board, caller) = authenticate().await?;
    board.get_request_state(&caller, request_id).await
}

/// Returns the complete arguments of the call `tool_id` in the approval `request_id`.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "call-arguments", input = Json, output = super::JsonResponse)]
pub async fn get_call_arguments(request_id: RequestId, tool_id: String) -> Result<String, Error> {
    let (board, caller) = authenticate().await?;
    board.get_call_arguments(&caller, request_id, &tool_id).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "tasks", input = Json, output = super::JsonResponse)]
pub async fn list_tasks(
    project_id: ProjectId,
    filter: TaskFilter,
    limit: u32,
    offset: u32,
) -> Result<Versioned<TaskList>, Error> {
    let (board, caller) = authenticate().await?;
    board.list_task_summaries(&caller, project_id, &filter, Pagination::new(Some(limit), Some(offset))?).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "board", input = Json, output = super::JsonResponse)]
pub async fn get_board(project_id: ProjectId, filter: TaskFilter) -> Result<Versioned<Vec<TaskList>>, Error> {
    let (board, caller) = authenticate().await?;
    board.list_board_columns(&caller, project_id, &filter).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "create-task", input = Json, output = super::JsonResponse)]
pub async fn create_task(project_id: ProjectId, task: NewTask, operation_id: Option<String>) -> Result<Task, Error> {
    let (board, caller) = authenticate_with_idempotency_key(operation_id).await?;
    board.create_task(&caller, project_id, task, Vec::new()).await
}

/// Returns the task that the caller's mutation `operation_id` affected, or `None` if it was not committed.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "operation", input = Json, output = super::JsonResponse)]
pub async fn find_operation(project_id: ProjectId, operation_id: String) -> Result<Option<TaskId>, Error> {
    let (board, caller) = authenticate_with_idempotency_key(Some(operation_id)).await?;
    board.find_operation(&caller, project_id).await
}

/// Returns the first run times that `timing` would produce.
#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "preview-schedule", input = Json, output = super::JsonResponse)]
pub async fn preview_schedule(timing: ScheduleInput) -> Result<Vec<Timestamp>, Error> {
    let (board, caller) = authenticate().await?;
    Ok(board.preview_schedule(&caller, timing)?.runs)
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "occurrences", input = Json, output = super::JsonResponse)]
pub async fn list_occurrences(task: TaskRef, limit: u32) -> Result<Versioned<Page<Occurrence>>, Error> {
    let (board, caller) = authenticate().await?;
    board.list_occurrences(&caller, task, Pagination::new(Some(limit), None)?).await
}
