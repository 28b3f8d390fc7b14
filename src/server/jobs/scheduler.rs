//! Starts scheduled tasks and sends reminders.

use std::time::Duration;

use crate::server::Board;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Runs due schedules and sends due reminders every second.
///
/// This is separate from lease expiry, which would mistake a long backlog for an outage.
pub async fn run(board: Board) {
    loop {
        let now = jiff::Timestamp::now();
        if let Err(error) = board.run_schedules(now).await.and(board.send_reminders(now).await) {
            tracing::warn!(%error, "a schedule or a reminder failed and will be retried");
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
