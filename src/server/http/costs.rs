//! Routes for usage, cost reports, budgets and model prices.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    extract::{JsonBody, Paging, PathParams, QueryParams, path_params},
    projects::ProjectPath,
    routes,
};
use crate::{
    model::{
        Budget, BudgetEdit, CostReport, Done, ModelPrice, NewModelPrice, Page, PriceList, RunId, TaskRef, UsageRecord,
        UsageReport, UsageTotals, request_types,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        GET "/ai/costs" => get_server_costs, "Get a month's cost of all projects (administrators only)";
        GET "/ai/model-prices" => list_prices, "List the prices of models (administrators only)";
        POST "/ai/model-prices" => set_price, "Add or replace a model's price (administrators only)";
        DELETE "/ai/model-prices/{model}" => delete_price, "Remove a model's price; write `/` in its name as %2F (administrators only)";
        GET "/ai/actor-projects/{project_id}/costs" => get_project_costs, "Get a month's cost by day, task, schedule, agent and model";
        GET "/ai/actor-projects/{project_id}/budget" => get_budget, "Get the monthly budget and its use";
        POST "/ai/actor-projects/{project_id}/budget" => set_budget, "Set the monthly budget (owners only)";
        DELETE "/ai/actor-projects/{project_id}/budget" => delete_budget, "Remove the monthly budget (owners only)";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/cost" => get_task_cost, "Get a task's total tokens and cost";
        GET "/ai/actor-projects/{project_id}/board/items/{task_id}/usage" => list_usage, "List the tokens and cost of each of a task's model calls";
        POST "/agent/runs/{run_id}/usage" => report_usage, "Report tokens or a cost, also after the run has ended";
    }
}

path_params! {
    PricePath { model: String }
    UsagePath { run_id: RunId }
}

request_types! {
    struct MonthQuery {
        /// Such as 2027-01; the current month in UTC by default.
        month: Option<String>,
    }
}

async fn get_server_costs(
    board: State<Board>,
    caller: Caller,
    QueryParams(query): QueryParams<MonthQuery>,
) -> JsonResult<CostReport> {
    board.get_cost_report(&caller, None, query.month.as_deref()).await.map(Json)
}

async fn get_project_costs(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    QueryParams(query): QueryParams<MonthQuery>,
) -> JsonResult<CostReport> {
    board.get_cost_report(&caller, Some(path.project_id), query.month.as_deref()).await.map(Json)
}

async fn list_prices(board: State<Board>, caller: Caller) -> JsonResult<PriceList> {
    board.list_prices(&caller).await.map(Json)
}

async fn set_price(
    board: State<Board>,
    caller: Caller,
    JsonBody(price): JsonBody<NewModelPrice>,
) -> JsonResult<ModelPrice> {
    board.set_price(&caller, price).await.map(Json)
}

async fn delete_price(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<PricePath>,
) -> JsonResult<Done> {
    board.delete_price(&caller, &path.model).await.map(Json)
}

async fn get_budget(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
) -> JsonResult<Budget> {
    board.get_budget(&caller, path.project_id).await.map(Json)
}

async fn set_budget(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    JsonBody(edit): JsonBody<BudgetEdit>,
) -> JsonResult<Budget> {
    board.set_budget(&caller, path.project_id, Some(edit)).await.map(Json)
}

async fn delete_budget(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
) -> JsonResult<Budget> {
    board.set_budget(&caller, path.project_id, None).await.map(Json)
}

async fn get_task_cost(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
) -> JsonResult<UsageTotals> {
    board.get_task_cost(&caller, task).await.map(Json)
}

async fn list_usage(
    board: State<Board>,
    caller: Caller,
    PathParams(task): PathParams<TaskRef>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<UsageRecord>> {
    board.list_usage(&caller, task, paging.to_pagination()?).await.map(Json)
}

async fn report_usage(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<UsagePath>,
    JsonBody(report): JsonBody<UsageReport>,
) -> JsonResult<Done> {
    board.report_usage(&caller, path.run_id, report).await.map(Json)
}
