//! Routes for threads and their messages.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};
use serde_json::{Value, json};

use super::{
    JsonResult,
    extract::{ArchivePaging, JsonBody, Paging, PathParams, QueryParams, path_params},
    projects::ProjectPath,
    routes,
};
use crate::{
    model::{
        AgentId, Assignment, ChatAction, Message, MessageId, MessageKind, MessageRange, MessageSource, Page, TaskRef,
        TaskStatus, Thread, ThreadId, ThreadSettings, Timestamp, request_types, response_types,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        GET "/ai/actor-projects/{project_id}/threads" => list_threads, "List the coordinator, the lanes and the chats";
        POST "/ai/actor-projects/{project_id}/threads" => create_thread, "Create a lane or a chat";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/messages" => list_task_messages, "List every thread's messages on a task";
        GET "/ai/actor-project-threads/{thread_id}" => get_thread, "Get a thread";
        POST "/ai/actor-project-threads/{thread_id}/update" => update_thread, "Update a thread, or give it another agent";
        POST "/ai/actor-project-threads/{thread_id}/archive" => archive_thread::<true>, "Archive a lane or a chat; its open assignments fail";
        POST "/ai/actor-project-threads/{thread_id}/unarchive" => archive_thread::<false>, "Unarchive a lane or a chat";
        GET "/ai/actor-project-threads/{thread_id}/assignments" => list_assignments, "List a thread's assignments";
        GET "/ai/actor-project-threads/{thread_id}/messages" => list_thread_messages, "List a thread's newest messages, or those after after_id";
        POST "/ai/actor-project-threads/{thread_id}/run" => run_thread, "Write, answer, decide or stop in a chat";
    }
}

path_params! {
    ThreadPath { thread_id: ThreadId }
}

request_types! {
    struct RunRequest {
        /// If given, it must be the chat's agent.
        agent_id: Option<AgentId>,
        execution_type: ChatAction,
    }
}

response_types! {
    #[schemars(rename = "RunReply")]
    struct RunResponse {
        /// Where the chat's turn now stands.
        status: TaskStatus,
        /// The id of a new message.
        conversation_id: Option<MessageId>,
    }

    struct MessageList {
        /// Oldest first.
        data: Vec<MessageRecord>,
        has_more: bool,
    }

    struct MessageRecord {
        id: MessageId,
        thread_id: ThreadId,
        message_type: MessageKind,
        /// `author`, `text`, `html` and `data`.
        content: Value,
        timestamp: Timestamp,
        created_at: Timestamp,
        updated_at: Timestamp,
    }
}

async fn list_threads(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    QueryParams(paging): QueryParams<ArchivePaging>,
) -> JsonResult<Page<Thread>> {
    board.list_threads(&caller, path.project_id, paging.includes_archived(), paging.to_pagination()?).await.map(Json)
}

async fn create_thread(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    JsonBody(settings): JsonBody<ThreadSettings>,
) -> JsonResult<Thread> {
    board.create_thread(&caller, path.project_id, settings).await.map(Json)
}

async fn get_thread(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ThreadPath>,
) -> JsonResult<Thread> {
    board.get_thread(&caller, path.thread_id).await.map(Json)
}

async fn update_thread(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ThreadPath>,
    JsonBody(settings): JsonBody<ThreadSettings>,
) -> JsonResult<Thread> {
    board.update_thread(&caller, path.thread_id, settings).await.map(Json)
}

async fn archive_thread<const ARCHIVED: bool>(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ThreadPath>,
) -> JsonResult<Thread> {
    board.set_thread_archived(&caller, path.thread_id, ARCHIVED).await.map(Json)
}

async fn list_assignments(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ThreadPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Assignment>> {
    board.list_thread_assignments(&caller, path.thread_id, paging.to_pagination()?).await.map(Json)
}

async fn list_thread_messages(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ThreadPath>,
    QueryParams(range): QueryParams<MessageRange>,
) -> JsonResult<MessageList> {
    board.list_messages(&caller, MessageSource::Thread(path.thread_id), range).await.map(build_message_list)
}

async fn list_task_messages(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(range): QueryParams<MessageRange>,
) -> JsonResult<MessageList> {
    board.list_messages(&caller, MessageSource::Task(task), range).await.map(build_message_list)
}

fn build_message_list((messages, has_more): (Vec<Message>, bool)) -> Json<MessageList> {
    let to_record = |Message { id, thread_id, kind, author, text, html, data, created_at }| MessageRecord {
        id,
        thread_id,
        message_type: kind,
        content: json!({ "author": author, "text": text, "html": html, "data": data }),
        timestamp: Timestamp::clone(&created_at),
        updated_at: Timestamp::clone(&created_at),
        created_at,
    };
    Json(MessageList { data: messages.into_iter().map(to_record).collect(), has_more })
}

async fn run_thread(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ThreadPath>,
    JsonBody(request): JsonBody<RunRequest>,
) -> JsonResult<RunResponse> {
    let (status, conversation_id) =
        board.apply_chat_action(&caller, path.thread_id, request.agent_id, request.execution_type).await?;
    Ok(Json(RunResponse { status, conversation_id }))
}
