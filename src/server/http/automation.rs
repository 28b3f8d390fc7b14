//! Routes for schedules and webhooks.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    extract::{JsonBody, Paging, PathParams, QueryParams, path_params},
    routes,
};
use crate::{
    model::{
        Delivery, DeliveryId, Done, NewWebhook, Occurrence, Page, ScheduleInput, SchedulePreview, Task, TaskAction,
        TaskRef, Webhook, WebhookId,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        POST "/schedules/preview" => preview_schedule, "List the first runs of a schedule, without creating it";
        POST "/ai/actor-projects/{project_id}/board/items/{task_id}/run-now" => run_now, "Start a scheduled task, or a template's next, at once";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/occurrences" => list_occurrences, "List a template's tasks and skips, newest first";
        GET "/webhooks" => list_webhooks, "List webhooks (administrators only)";
        POST "/webhooks" => create_webhook, "Add a webhook (administrators only)";
        DELETE "/webhooks/{webhook_id}" => delete_webhook, "Remove a webhook with its deliveries (administrators only)";
        GET "/webhooks/{webhook_id}/deliveries" => list_deliveries, "List deliveries, newest first (administrators only)";
        POST "/webhooks/{webhook_id}/deliveries/{delivery_id}/resend" => resend_delivery, "Send a delivery again (administrators only)";
    }
}

path_params! {
    WebhookPath { webhook_id: WebhookId }
    DeliveryPath { webhook_id: WebhookId, delivery_id: DeliveryId }
}

async fn preview_schedule(
    board: State<Board>,
    caller: Caller,
    JsonBody(timing): JsonBody<ScheduleInput>,
) -> JsonResult<SchedulePreview> {
    board.preview_schedule(&caller, timing).map(Json)
}

async fn run_now(board: State<Board>, caller: Caller, PathParams(task): PathParams<TaskRef>) -> JsonResult<Task> {
    board.apply_task_action(&caller, task, TaskAction::RunNow, Vec::new()).await.map(Json)
}

async fn list_occurrences(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Occurrence>> {
    Ok(Json(board.list_occurrences(&caller, task, paging.to_pagination()?).await?.data))
}

async fn list_webhooks(
    board: State<Board>,
    caller: Caller,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Webhook>> {
    board.list_webhooks(&caller, paging.to_pagination()?).await.map(Json)
}

async fn create_webhook(
    board: State<Board>,
    caller: Caller,
    JsonBody(new): JsonBody<NewWebhook>,
) -> JsonResult<Webhook> {
    board.create_webhook(&caller, new).await.map(Json)
}

async fn delete_webhook(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<WebhookPath>,
) -> JsonResult<Done> {
    board.delete_webhook(&caller, path.webhook_id).await.map(Json)
}

async fn list_deliveries(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<WebhookPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Delivery>> {
    board.list_deliveries(&caller, path.webhook_id, paging.to_pagination()?).await.map(Json)
}

async fn resend_delivery(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<DeliveryPath>,
) -> JsonResult<Delivery> {
    board.resend_delivery(&caller, path.webhook_id, path.delivery_id).await.map(Json)
}
