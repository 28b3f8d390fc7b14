//! Routes for notifications.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    extract::{JsonBody, Paging, QueryParams},
    routes,
};
use crate::{
    model::{Done, NewNotification, Notification, NotificationId, Page, request_types},
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        POST "/notifications" => send_notification, "Notify people";
        GET "/notifications" => list_notifications, "List an actor's notifications, newest first";
        POST "/notifications/read" => mark_read, "Mark one of an actor's notifications as read, or all";
    }
}

request_types! {
    #[schemars(rename = "Reading")]
    struct MarkReadRequest {
        /// All of them, if left out.
        id: Option<NotificationId>,
    }
}

async fn send_notification(
    board: State<Board>,
    caller: Caller,
    JsonBody(new): JsonBody<NewNotification>,
) -> JsonResult<Page<Notification>> {
    board.send_notification(&caller, new).await.map(Json)
}

async fn list_notifications(
    board: State<Board>,
    caller: Caller,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Notification>> {
    board.list_notifications(&caller, paging.to_pagination()?).await.map(Json)
}

async fn mark_read(
    board: State<Board>,
    caller: Caller,
    JsonBody(request): JsonBody<MarkReadRequest>,
) -> JsonResult<Done> {
    board.mark_read(&caller, request.id).await.map(Json)
}
