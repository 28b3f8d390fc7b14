//! Health checks and metrics.

use std::time::Duration;

use super::{Board, Caller};
use crate::{
    model::{ErrorCode, Result},
    server::{
        OrInternal,
        store::{backlog, settings},
    },
};

const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Awaits `read`, or fails with `Unavailable` after [`HEALTH_CHECK_TIMEOUT`].
async fn with_timeout<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    let to_error = |_| ErrorCode::Unavailable.with_message("The database did not answer within 2 s.");
    tokio::time::timeout(HEALTH_CHECK_TIMEOUT, read).await.map_err(to_error)?
}

impl Board {
    /// Succeeds if the database responds and its disk has free space.
    pub async fn check_health(&self) -> Result<()> {
        self.database().require_free_space()?;
        with_timeout(async { settings::get(&mut *self.database().read().await?, settings::BOARD_ID).await }).await?;
        Ok(())
    }

    /// Returns [`Self::encode_metrics`] if `caller` is an administrator or a backend.
    pub async fn get_metrics(&self, caller: &Caller) -> Result<String> {
        caller.require_manager()?;
        self.encode_metrics().await
    }

    /// Encodes the metrics as OpenMetrics text, without authorization. They contain only counts.
    pub async fn encode_metrics(&self) -> Result<String> {
        let backlog = with_timeout(async { backlog::count(&mut *self.database().read().await?).await }).await.ok();
        let concurrency_limits = [
            &self.database().read_limit,
            &self.database().write_limit,
            self.uploads(),
            self.zip_downloads(),
            self.listeners(),
            self.page_renders(),
        ];
        self.metrics().encode(backlog, &concurrency_limits).or_internal()
    }
}
