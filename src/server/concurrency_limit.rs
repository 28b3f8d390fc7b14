//! A semaphore that rejects requests instead of queueing them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::model::{ErrorCode, Result};

/// Bounds how many requests use one resource at a time. `name` appears in errors and metrics.
pub struct ConcurrencyLimit {
    pub name: &'static str,
    capacity: usize,
    semaphore: Arc<Semaphore>,
}

impl ConcurrencyLimit {
    pub fn new(name: &'static str, capacity: usize) -> Self {
        Self { name, capacity, semaphore: Arc::new(Semaphore::new(capacity)) }
    }

    /// Returns a permit, which is released on drop, or `Unavailable` if all are in use.
    pub fn try_acquire(&self) -> Result<OwnedSemaphorePermit> {
        self.semaphore.clone().try_acquire_owned().map_err(|_| {
            let Self { name, capacity, .. } = self;
            ErrorCode::Unavailable
                .with_message(format!("The server is at its limit of {capacity} {name}. Try again in a moment."))
        })
    }

    /// Returns the number of permits in use.
    pub fn active_count(&self) -> usize {
        self.capacity - self.semaphore.available_permits()
    }
}
