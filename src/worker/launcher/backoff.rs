//! Exponential backoff for a command that fails before doing any work, as with no credit or a mistyped flag.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::model::AssignmentId;

const MIN_DELAY: Duration = Duration::from_secs(2);
const MAX_DELAY: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Backoff {
    consecutive_failures: u32,
    /// When claims resume, and the failure that delayed them.
    delay: Option<(Instant, String)>,
    success_count: u64,
    /// For each assignment that has failed, `success_count` at that time.
    failures: HashMap<AssignmentId, u64>,
}

impl Backoff {
    /// Returns when the next claim may be made and the failure that delays it, or `None` if it may be made now.
    pub fn get_delay(&self) -> Option<(Instant, &str)> {
        let (resume_time, failure) = self.delay.as_ref()?;
        (*resume_time > Instant::now()).then_some((*resume_time, failure))
    }

    /// Records that the command did work on `assignment`, which resets the delay.
    pub fn record_success(&mut self, assignment: AssignmentId) {
        self.failures.remove(&assignment);
        self.success_count += 1;
        self.consecutive_failures = 0;
        self.delay = None;
    }

    /// Records an early failure on `assignment`, and returns the delay before the next claim.
    ///
    /// Returns `None` if the command has succeeded elsewhere since it last failed on `assignment`, which is then the
    /// likely cause.
    pub fn record_failure(&mut self, assignment: AssignmentId, failure: &str) -> Option<Duration> {
        if self.failures.remove(&assignment).is_some_and(|previous_count| previous_count < self.success_count) {
            return None;
        }
        self.failures.insert(assignment, self.success_count);
        let delay = MIN_DELAY.saturating_mul(2u32.saturating_pow(self.consecutive_failures)).min(MAX_DELAY);
        self.consecutive_failures += 1;
        self.delay = Some((Instant::now() + delay, failure.into()));
        Some(delay)
    }
}
