//! Claims assignments for the agents that have a model, and spawns an agent loop for each.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::Semaphore, task::JoinSet, time::sleep};

use super::agent_loop;
use crate::{
    model::{AgentId, Result},
    server::Board,
    transport::HttpClients,
};

/// The limit on concurrent runs. More would mostly hit the provider's rate limit.
const MAX_RUNS_PER_AGENT: usize = 8;
/// The fallback when no change event arrives, so that a failed claim is retried.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// Starts runs whenever work is available. Dropping this future aborts every run.
pub async fn run(board: &Board) {
    let mut work_events = board.subscribe_to_work();
    let mut runs = JoinSet::new();
    let mut semaphores = HashMap::new();
    let http_clients = HttpClients::default();
    loop {
        if let Err(error) = start_runs(board, &http_clients, &mut runs, &mut semaphores).await {
            tracing::warn!(%error, "claiming LLM runs failed and will be retried");
        }
        tokio::select! {
            _ = work_events.changed() => {}
            Some(_) = runs.join_next() => {}
            () = sleep(POLL_INTERVAL) => {}
        }
    }
}

/// Claims and spawns runs until each agent has no more work or no free permit.
async fn start_runs(
    board: &Board,
    http_clients: &HttpClients,
    runs: &mut JoinSet<()>,
    semaphores: &mut HashMap<AgentId, Arc<Semaphore>>,
) -> Result<()> {
    for agent in board.list_llm_agents_with_work().await? {
        let semaphore = semaphores.entry(agent).or_insert_with(|| Arc::new(Semaphore::new(MAX_RUNS_PER_AGENT)));
        while let Ok(permit) = semaphore.clone().try_acquire_owned()
            && let Some(run) = board.claim_llm_run(agent).await?
        {
            let http_clients = http_clients.clone();
            runs.spawn(async move {
                agent_loop::execute_run(run, http_clients).await;
                drop(permit);
            });
        }
    }
    Ok(())
}
