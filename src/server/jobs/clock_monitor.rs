//! Repairs deadlines that were computed while the system clock was ahead.

use std::time::Duration;

use crate::server::{Board, store::UnixMillis};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Smaller backward steps, such as NTP corrections, are ignored: they delay a deadline by at most this much.
const TOLERANCE: Duration = Duration::from_secs(5);

/// Repairs deadlines whenever the clock steps back by more than [`TOLERANCE`]. `Board::open` does so at startup.
pub async fn run(board: Board) {
    let mut latest_time = UnixMillis::now();
    loop {
        let now = UnixMillis::now();
        if now + TOLERANCE >= latest_time {
            latest_time = latest_time.max(now);
        } else {
            match board.repair_future_deadlines().await {
                Ok(()) => latest_time = now,
                Err(error) => tracing::warn!(%error, "repairing deadlines failed and will be retried"),
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
