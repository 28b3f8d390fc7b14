//! Limits SQLite's disk usage.

use std::time::Duration;

use crate::server::Board;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The size at which the write-ahead log is truncated. SQLite resets it by itself only when it has no readers.
const MAX_WAL_BYTES: u64 = 16 << 20;
const WAL_CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(2);

/// Maintains SQLite's disk reserve, and truncates its write-ahead log when that exceeds [`MAX_WAL_BYTES`].
pub async fn run(board: Board) {
    let mut threshold_bytes = MAX_WAL_BYTES;
    while board.uses_sqlite() {
        tokio::time::sleep(POLL_INTERVAL).await;
        board.update_disk_reserve().await;
        if board.get_wal_bytes() > threshold_bytes {
            if let Err(error) = board.truncate_wal(WAL_CHECKPOINT_TIMEOUT).await {
                tracing::warn!(%error, "truncating the write-ahead log failed and will be retried");
            }
            // Back off: a long reader, such as a backup, prevents truncation, and each attempt blocks writes.
            threshold_bytes = board.get_wal_bytes() + MAX_WAL_BYTES;
        }
        threshold_bytes = threshold_bytes.min(board.get_wal_bytes() + MAX_WAL_BYTES);
    }
}
