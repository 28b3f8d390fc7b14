//! Server functions for the cost pages.

use leptos::{prelude::*, server_fn::codec::Json};

#[cfg(feature = "ssr")]
use super::request_context::authenticate;
use crate::model::{CostChange, Done, Error, ProjectCosts, ProjectId, Result, ServerCosts, Versioned};

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "project-costs", input = Json, output = super::JsonResponse)]
pub async fn get_project_costs(project_id: ProjectId, month: Option<String>) -> Result<Versioned<ProjectCosts>, Error> {
    let (board, caller) = authenticate().await?;
    let read = async {
        Ok(ProjectCosts {
            role: board.authorize_costs(&caller, project_id).await?,
            report: board.get_cost_report(&caller, Some(project_id), month.as_deref()).await?,
            budget: board.get_budget(&caller, project_id).await?,
        })
    };
    board.read_versioned_settings(read).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "server-costs", input = Json, output = super::JsonResponse)]
pub async fn get_server_costs(month: Option<String>) -> Result<Versioned<ServerCosts>, Error> {
    let (board, caller) = authenticate().await?;
    let read = async {
        Ok(ServerCosts {
            report: board.get_cost_report(&caller, None, month.as_deref()).await?,
            price_list: board.list_prices(&caller).await?,
        })
    };
    board.read_versioned_settings(read).await
}

#[server(client = super::BoardClient, prefix = "/_taskwatch", endpoint = "change-costs", input = Json, output = super::JsonResponse)]
pub async fn change_cost_settings(change: CostChange) -> Result<Done, Error> {
    let (board, caller) = authenticate().await?;
    match change {
        CostChange::SetBudget(project, edit) => board.set_budget(&caller, project, edit).await.map(|_| Done {}),
        CostChange::SetPrice(price) => board.set_price(&caller, price).await.map(|_| Done {}),
        CostChange::DeletePrice(model) => board.delete_price(&caller, &model).await,
    }
}
