//! Background jobs, and the supervisor that restarts them.

mod absent_agents;
mod cleanup;
mod clock_monitor;
mod disk_usage;
mod lease_expiry;
mod paused_work;
mod scheduler;
mod webhook_delivery;

use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Board, llm::dispatcher};

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// Runs every job until the board closes.
pub async fn run(board: Board) {
    let start = |name, job: fn(Board) -> BoxFuture<'static, ()>| {
        let board = board.clone();
        supervise(name, move || job(board.clone()))
    };
    let jobs = [
        start("lease expiry", |board| Box::pin(lease_expiry::run(board))),
        start("model dispatch", |board| Box::pin(async move { dispatcher::run(&board).await })),
        start("webhook delivery", |board| Box::pin(async move { webhook_delivery::run(&board).await })),
        start("schedules", |board| Box::pin(scheduler::run(board))),
        start("paused work", |board| Box::pin(paused_work::run(board))),
        start("clean-up", |board| Box::pin(cleanup::run(board))),
        start("clock monitor", |board| Box::pin(clock_monitor::run(board))),
        start("absent agents", |board| Box::pin(absent_agents::run(board))),
        start("SQLite disk use", |board| Box::pin(disk_usage::run(board))),
    ];
    board.run_until_closed(join_all(jobs)).await;
}

/// Runs the job that `start` returns in its own task, and starts it again after a panic. Dropping this stops the job.
async fn supervise(name: &str, start: impl Fn() -> BoxFuture<'static, ()>) {
    while let Err(error) =
        AbortOnDropHandle::new(tokio::spawn(start().instrument(tracing::error_span!("job", name)))).await
    {
        tracing::error!(job = name, %error, "a background job panicked and will be restarted");
        tokio::time::sleep(RESTART_DELAY).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    };

    #[tokio::test]
    async fn a_job_is_restarted_after_a_panic() {
        let start_count = Arc::new(AtomicU32::new(0));
        let start = || -> super::BoxFuture<'static, ()> {
            let is_first_start = start_count.fetch_add(1, Ordering::Relaxed) == 0;
            Box::pin(async move { assert!(!is_first_start, "the first start panics") })
        };
        super::supervise("test", start).await;
        assert_eq!(start_count.load(Ordering::Relaxed), 2);
    }
}
