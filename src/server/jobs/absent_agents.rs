//! Notifies people about agents that have stopped connecting.

use std::time::Duration;

use crate::server::Board;

const POLL_INTERVAL: Duration = Duration::from_mins(1);

/// Reports absent agents every minute. Sleeps first, so that agents can reconnect after a server restart.
pub async fn run(board: Board) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        if let Err(error) = board.announce_absent_agents().await {
            tracing::warn!(%error, "announcing absent agents failed and will be retried");
        }
    }
}
