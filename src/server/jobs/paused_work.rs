//! Pauses and resumes the work that waits for a budget or a provider's usage limit.

use std::time::Duration;

use crate::server::Board;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Updates paused work every second.
pub async fn run(board: Board) {
    loop {
        if let Err(error) = board.update_paused_work(jiff::Timestamp::now()).await {
            tracing::warn!(%error, "pausing or resuming work failed and will be retried");
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
