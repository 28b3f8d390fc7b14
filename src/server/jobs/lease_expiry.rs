//! Makes assignments available again when their leases expire.

use std::time::Duration;

use tokio::time::MissedTickBehavior;

use crate::{
    model::Result,
    server::{Board, store::UnixMillis},
};

const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// A longer gap between sweeps means that this server or its database was unavailable.
const OUTAGE_THRESHOLD: Duration = Duration::from_secs(5);
const RECONCILE_INTERVAL: Duration = Duration::from_secs(60);

pub async fn run(board: Board) {
    let mut ticks = tokio::time::interval(SWEEP_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut sweeper = Sweeper::default();
    loop {
        ticks.tick().await;
        if let Err(error) = sweeper.sweep(&board).await {
            tracing::warn!(%error, "the lease sweep failed and will be retried");
        }
    }
}

/// The times of the last sweep and reconciliation. They are wall-clock times, because a monotonic clock stops while
/// the machine is suspended.
#[derive(Default)]
struct Sweeper {
    swept_at: UnixMillis,
    reconciled_at: UnixMillis,
}

impl Sweeper {
    /// Records a heartbeat and expires leases. After an outage it renews them first, since agents could not.
    async fn sweep(&mut self, board: &Board) -> Result<()> {
        if !self.swept_at.is_within(OUTAGE_THRESHOLD) {
            board.renew_leases_after_outage().await?;
        }
        // If the database cannot be written, the next sweep counts as following an outage.
        self.swept_at = UnixMillis::default();
        board.record_heartbeat().await?;
        self.swept_at = UnixMillis::now();
        // One task that keeps failing must not stop the later steps.
        let expiry_result = board.expire_leases().await;
        if !self.reconciled_at.is_within(RECONCILE_INTERVAL) || self.reconciled_at > UnixMillis::now() {
            self.reconciled_at = UnixMillis::now();
            board.evict_idle_entries();
            board.reconcile().await?;
        }
        expiry_result
    }
}
