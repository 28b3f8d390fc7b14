//! Routes for tasks, with their comments and files.

use aide::axum::ApiRouter;
use axum::{Json, extract::State, http::HeaderMap, routing::get};

use super::{
    JsonResult,
    download::Download,
    extract::{FilePath, JsonBody, Paging, PathParams, QueryParams, path_params},
    multipart::JsonOrMultipart,
    projects::ProjectPath,
    routes, zip,
};
use crate::{
    model::{
        AnswerSubmission, ApprovalSubmission, Assignment, AssignmentId, BoardColumn, Comment, CommentEdit, CommentId,
        Done, Event, FileContent, FileRef, ListingQuery, NewComment, NewTask, Page, Pagination, Preview, ProjectId,
        Result, Task, TaskAction, TaskEdit, TaskFilter, TaskId, TaskOrder, TaskRef, TaskScope, WorkspaceListing,
        request_types,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        GET "/ai/actor-projects/{project_id}/board/items" => list_tasks, "List tasks, newest first";
        POST "/ai/actor-projects/{project_id}/board/items" => create_task, "Create a task";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}" => get_task, "Get a task";
        DELETE "/ai/actor-projects/{project_id}/board/items/{task_id}" => delete_task, "Delete a task and its files for good";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/update" => update_task, "Edit or reopen a task";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/cancel" => cancel_task, "Cancel a task";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/archive" => archive_task, "Archive a task and cancel its open work";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/unarchive" => unarchive_task, "Unarchive a task";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/answer" => answer_question, "Answer the pending question";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/approval" => decide_approval, "Decide the pending approval";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/assignments" => list_assignments, "List assignments, oldest first";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/comments" => list_comments, "List comments, oldest first";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/comments" => post_comment, "Comment";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/comments/{comment_id}/update" => edit_comment, "Edit your own comment";
        DELETE "/ai/actor-projects/{project_id}/board/items/{task_id}/comments/{comment_id}" => delete_comment, "Delete your own comment";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/history" => list_events, "List who did what, newest first";
        DELETE "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem/file" => remove_upload, "Remove an upload";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem/preview" => preview_file, "Get a file's start, ready to show";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem/view" => view_file, "Get a file to show in a page";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem/zip" => download_zip, "Download the workspace, or one deliverable, as a zip";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem" => list_files, "List a workspace folder";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem/file" => read_file, "Read the first MiB of a file";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/filesystem/download" => download_file, "Download a file";
    }
}

/// Returns the read-only routes that a file pass may access.
pub fn file_routes() -> axum::Router<Board> {
    let build_path = |route| format!("/ai/actor-projects/{{project_id}}/board/items/{{task_id}}/filesystem/{route}");
    axum::Router::new()
        .route(&build_path("view"), get(view_file))
        .route(&build_path("download"), get(download_file))
        .route(&build_path("zip"), get(download_zip))
}

path_params! {
    CommentPath { project_id: ProjectId, task_id: TaskId, comment_id: CommentId }
}

request_types! {
    struct TaskQuery {
        /// Words that must all occur in the key, title or description.
        search: Option<String>,
        column: Option<BoardColumn>,
        sort: Option<TaskOrder>,
        include_archived: Option<bool>,
        /// 100 by default, 1,000 at most.
        limit: Option<u32>,
        offset: Option<u32>,
    }

    struct ZipQuery {
        /// Selects the deliverable of this assignment, as it was delivered.
        assignment_id: Option<AssignmentId>,
    }
}

async fn list_tasks(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    QueryParams(query): QueryParams<TaskQuery>,
) -> JsonResult<Page<Task>> {
    let filter = TaskFilter {
        search: query.search.unwrap_or_default(),
        column: query.column,
        order: query.sort.unwrap_or_default(),
        shelf: if query.include_archived == Some(true) { TaskScope::All } else { TaskScope::Active },
    };
    board.list_tasks(&caller, path.project_id, &filter, Pagination::new(query.limit, query.offset)?).await.map(Json)
}

async fn create_task(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    body: JsonOrMultipart<NewTask>,
) -> JsonResult<Task> {
    let (task, uploads) = body.read(&board, &caller, path.project_id).await?;
    board.create_task(&caller, path.project_id, task, uploads).await.map(Json)
}

async fn get_task(board: State<Board>, caller: Caller, PathParams(task): PathParams<TaskRef>) -> JsonResult<Task> {
    board.get_task(&caller, task).await.map(Json)
}

async fn delete_task(board: State<Board>, caller: Caller, PathParams(task): PathParams<TaskRef>) -> JsonResult<Done> {
    board.delete_task(&caller, task).await.map(Json)
}

async fn update_task(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    body: JsonOrMultipart<TaskEdit>,
) -> JsonResult<Task> {
    let (edit, uploads) = body.read(&board, &caller, task.project_id).await?;
    board.apply_task_action(&caller, task, TaskAction::Edit(edit), uploads).await.map(Json)
}

async fn apply_action(board: &Board, caller: &Caller, task: TaskRef, action: TaskAction) -> JsonResult<Task> {
    board.apply_task_action(caller, task, action, Vec::new()).await.map(Json)
}

async fn cancel_task(board: State<Board>, caller: Caller, PathParams(task): PathParams<TaskRef>) -> JsonResult<Task> {
    apply_action(&board, &caller, task, TaskAction::Cancel).await
}

async fn archive_task(board: State<Board>, caller: Caller, PathParams(task): PathParams<TaskRef>) -> JsonResult<Task> {
    apply_action(&board, &caller, task, TaskAction::Archive).await
}

async fn unarchive_task(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
) -> JsonResult<Task> {
    apply_action(&board, &caller, task, TaskAction::Unarchive).await
}

async fn answer_question(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    JsonBody(answer): JsonBody<AnswerSubmission>,
) -> JsonResult<Task> {
    apply_action(&board, &caller, task, TaskAction::Answer(answer)).await
}

async fn decide_approval(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    JsonBody(decision): JsonBody<ApprovalSubmission>,
) -> JsonResult<Task> {
    apply_action(&board, &caller, task, TaskAction::Approve(decision)).await
}

async fn list_assignments(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Assignment>> {
    board.list_assignments(&caller, task, paging.to_pagination()?).await.map(Json)
}

async fn list_comments(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Comment>> {
    board.list_comments(&caller, task, paging.to_pagination()?).await.map(Json)
}

async fn post_comment(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    body: JsonOrMultipart<NewComment>,
) -> JsonResult<Comment> {
    let (comment, uploads) = body.read(&board, &caller, task.project_id).await?;
    board.post_comment(&caller, task, comment, uploads).await.map(Json)
}

async fn list_files(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(query): QueryParams<ListingQuery>,
) -> JsonResult<WorkspaceListing> {
    board.list_files(&caller, task, &query).await.map(Json)
}

async fn read_file(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(file): QueryParams<FileRef>,
) -> JsonResult<FileContent> {
    board.read_file(&caller, task, &file).await.map(Json)
}

async fn download_file(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(file): QueryParams<FileRef>,
    headers: HeaderMap,
) -> Result<Download> {
    Download::attachment(&board, &board.open_file(&caller, task, &file).await?, &headers).await
}

async fn view_file(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(file): QueryParams<FileRef>,
    headers: HeaderMap,
) -> Result<Download> {
    Download::inline(&board, &board.open_file(&caller, task, &file).await?, &headers).await
}

async fn preview_file(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(file): QueryParams<FileRef>,
) -> JsonResult<Preview> {
    board.preview_file(&caller, task, &file).await.map(Json)
}

async fn download_zip(
    State(board): State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(query): QueryParams<ZipQuery>,
) -> Result<Download> {
    let (name, files) = board.open_all_files(&caller, task, query.assignment_id).await?;
    Download::zip(&name, zip::stream(board, files)?)
}

async fn remove_upload(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(file): QueryParams<FilePath>,
) -> JsonResult<Task> {
    apply_action(&board, &caller, task, TaskAction::RemoveUpload(file.path)).await
}

async fn edit_comment(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<CommentPath>,
    JsonBody(edit): JsonBody<CommentEdit>,
) -> JsonResult<Task> {
    let task = TaskRef { project_id: path.project_id, task_id: path.task_id };
    apply_action(&board, &caller, task, TaskAction::EditComment(path.comment_id, edit)).await
}

async fn delete_comment(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<CommentPath>,
) -> JsonResult<Task> {
    let task = TaskRef { project_id: path.project_id, task_id: path.task_id };
    apply_action(&board, &caller, task, TaskAction::DeleteComment(path.comment_id)).await
}

async fn list_events(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Event>> {
    board.list_events(&caller, task, paging.to_pagination()?).await.map(Json)
}
