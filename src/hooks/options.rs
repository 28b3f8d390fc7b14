//! Polling and push options for the hooks.

use std::{sync::Arc, time::Duration};

use crate::model::TaskStatus;

/// The default time from the end of one fetch to the start of the next.
pub const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(15);

type IntervalByStatus = Arc<dyn Fn(&TaskStatus) -> Option<Duration> + Send + Sync>;

/// Configures when a hook refetches. If several hooks watch one task, the shortest interval applies.
#[derive(Clone)]
pub struct PollOptions {
    interval: Duration,
    interval_by_status: Option<IntervalByStatus>,
    pub(super) revalidate_on_focus: bool,
    pub(super) push: bool,
}

impl Default for PollOptions {
    fn default() -> Self {
        Self { interval: DEFAULT_POLL_INTERVAL, interval_by_status: None, revalidate_on_focus: false, push: true }
    }
}

impl PollOptions {
    /// Sets the time from the end of one fetch to the start of the next. The default is 15 s.
    pub fn interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// Overrides the interval for the statuses for which `select_interval` returns `Some`. Polling still stops at a
    /// terminal status.
    pub fn interval_by_status(
        self,
        select_interval: impl Fn(&TaskStatus) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        Self { interval_by_status: Some(Arc::new(select_interval)), ..self }
    }

    /// Also refetches when the window gains focus. Off by default.
    pub fn revalidate_on_focus(self, revalidate_on_focus: bool) -> Self {
        Self { revalidate_on_focus, ..self }
    }

    /// Also refetches as soon as the server pushes a change. On by default.
    pub fn push(self, push: bool) -> Self {
        Self { push, ..self }
    }

    /// Returns the poll interval for a task in `status`, or `None` if polling should stop.
    pub(super) fn get_interval(&self, status: Option<&TaskStatus>) -> Option<Duration> {
        match status {
            Some(status) if status.is_terminal() => None,
            Some(status) => self
                .interval_by_status
                .as_ref()
                .and_then(|select_interval| select_interval(status))
                .or(Some(self.interval)),
            None => Some(self.interval),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_overrides_interval_unless_terminal() {
        let short_interval = Duration::from_secs(2);
        let options = PollOptions::default()
            .interval_by_status(move |status| (*status != TaskStatus::Pending).then_some(short_interval));
        assert_eq!(options.get_interval(Some(&TaskStatus::InProgress)), Some(short_interval));
        assert_eq!(options.get_interval(Some(&TaskStatus::Pending)), Some(DEFAULT_POLL_INTERVAL));
        assert_eq!(options.get_interval(Some(&TaskStatus::Completed)), None);
    }
}
