//! Deletes expired rows and unused blobs.

use std::time::Duration;

use crate::server::Board;

const CLEANUP_INTERVAL: Duration = Duration::from_hours(1);
const RETRY_DELAY: Duration = Duration::from_mins(1);

/// Runs cleanup at startup, every hour and after each deletion. An incomplete cleanup is retried after a minute.
pub async fn run(board: Board) {
    loop {
        let outcome =
            board.clean_up().await.inspect_err(|error| tracing::warn!(%error, "clean-up failed and will be retried"));
        let delay = if outcome == Ok(true) { CLEANUP_INTERVAL } else { RETRY_DELAY };
        let _woken_early = tokio::time::timeout(delay, board.cleanup_trigger().notified()).await;
    }
}
