//! Refetches on a timer and on push, with backoff after errors. It pauses while the tab is hidden.

use std::{pin::pin, rc::Rc, time::Duration};

use futures::future::{Either, select};
use gloo_timers::{callback::Timeout, future::sleep};
use leptos::{ev, prelude::*};
use send_wrapper::SendWrapper;

use super::{mutations::spawn_detached, socket::Socket};
use crate::{
    api::unreachable_server_error,
    model::{Error, ErrorCode, MemberRole, RequestFuture, Result, Topic, TopicState, Version},
};

const INITIAL_RETRY_DELAY: Duration = Duration::from_secs(2);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// The time limit for a fetch. Without it, a request that hangs would stop polling permanently.
const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// The data that a [`Poller`] keeps up to date.
pub trait PollSource: 'static {
    /// Fetches the data and applies the response.
    fn fetch(&self) -> RequestFuture;
    /// Returns the poll interval, or `None` to stop polling.
    fn interval(&self) -> Option<Duration>;
    fn revalidates_on_focus(&self) -> bool;
    /// Returns `true` for notifications, which are fetched even while the tab is hidden.
    fn is_notifications(&self) -> bool {
        false
    }
    /// Returns the topic to subscribe to, or `None` to disable push.
    fn topic(&self) -> Option<Topic>;
    /// Returns the version of the cached data.
    fn version(&self) -> Option<Version>;
    /// Returns the user's cached role, if the topic is a task.
    fn role(&self) -> Option<MemberRole> {
        None
    }
}

struct PollerState {
    source: Rc<dyn PollSource>,
    timer: Option<Timeout>,
    failure_count: u32,
    /// Whether a fetch was deferred because the tab was hidden.
    is_overdue: bool,
    is_fetching: bool,
    /// The state that was pushed during a fetch, which that fetch may have missed.
    deferred_push: Option<TopicState>,
    /// Incremented by each fetch and mutation response. Only the latest may report an error or set the timer.
    generation: u64,
}

impl PollerState {
    /// Returns `false`, and marks the fetch as overdue, if the tab is hidden. Notifications are exempt, because they
    /// bring the user back to the tab.
    fn may_fetch_now(&mut self) -> bool {
        self.is_overdue = document().hidden() && !self.source.is_notifications();
        !self.is_overdue
    }
}

/// Schedules the fetches of one [`PollSource`]. It lives as long as the reactive owner that created it.
#[derive(Clone, Copy)]
pub struct Poller {
    /// `None` on the server, and until the first effect has run.
    state: StoredValue<Option<SendWrapper<PollerState>>>,
    /// The error of the latest fetch. The previously fetched data is kept.
    pub error: RwSignal<Option<Error>>,
}

impl Poller {
    pub fn new() -> Self {
        Self { state: StoredValue::new(None), error: RwSignal::new(None) }
    }

    /// Starts polling `source` once `is_loaded` returns `true`.
    pub fn start(self, source: impl PollSource + Copy, is_loaded: impl Fn() -> bool + 'static) {
        Effect::new(move || {
            if is_loaded() {
                untrack(|| self.run(Rc::new(source)));
            }
        });
    }

    /// Starts the timer, subscribes to push and adds the window's event listeners.
    fn run(self, source: Rc<dyn PollSource>) {
        let topic = source.topic();
        let failure_count = u32::from(self.error.read().is_some());
        let state = PollerState {
            source,
            timer: None,
            failure_count,
            is_overdue: false,
            is_fetching: false,
            deferred_push: None,
            generation: 0,
        };
        self.state.set_value(Some(SendWrapper::new(state)));
        self.schedule();
        if let Some(topic) = topic {
            expect_context::<Socket>().subscribe(topic, move |topic_state| self.handle_push(topic_state));
        }
        let refetch_trigger = expect_context::<super::QueryInvalidator>().refetch_trigger;
        Effect::watch(move || refetch_trigger.track(), move |(), _, _| drop(self.refetch()), false);
        let listeners = [
            window_event_listener(ev::visibilitychange, move |_| {
                self.refetch_if(|state| state.is_overdue && state.may_fetch_now())
            }),
            window_event_listener(ev::online, move |_| self.refetch_if(|state| state.failure_count > 0)),
            window_event_listener(ev::focus, move |_| self.refetch_if(|state| state.source.revalidates_on_focus())),
        ];
        on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
    }

    /// Applies `update` to the state. Returns `None` if the poller has not started or has been disposed of.
    fn update_state<T>(self, update: impl FnOnce(&mut PollerState) -> T) -> Option<T> {
        self.state.try_update_value(|state| state.as_deref_mut().map(update)).flatten()
    }

    fn refetch_if(self, predicate: impl FnOnce(&mut PollerState) -> bool) {
        if self.update_state(predicate) == Some(true) {
            drop(self.refetch());
        }
    }

    /// Refetches if `topic_state` shows that the cached data is stale. A version of `None` means that access has ended,
    /// which the fetch then reports.
    fn handle_push(self, topic_state: TopicState) {
        let TopicState { version, role } = topic_state;
        self.refetch_if(|state| {
            if state.is_fetching {
                state.deferred_push = Some(topic_state);
                return false;
            }
            // A task's version is stored, so it is ordered. Other topics are versioned by each server's own clock.
            let cached_version = state.source.version();
            let is_task = matches!(state.source.topic(), Some(Topic::Task(_)));
            let is_stale = if is_task {
                version > cached_version || role != state.source.role()
            } else {
                version != cached_version
            };
            (version.is_none() || is_stale || state.failure_count > 0) && state.may_fetch_now()
        });
    }

    /// Fetches now, and schedules the next fetch from the end of this one.
    pub fn refetch(self) -> RequestFuture {
        let started_fetch = self.update_state(|state| {
            state.timer = None;
            state.is_overdue = false;
            state.is_fetching = true;
            state.generation += 1;
            (state.generation, state.source.fetch())
        });
        spawn_detached(self.await_fetch(started_fetch))
    }

    async fn await_fetch(self, started_fetch: Option<(u64, RequestFuture)>) -> Result<()> {
        let Some((generation, fetch)) = started_fetch else { return Ok(()) };
        let result = match select(fetch, pin!(sleep(FETCH_TIMEOUT))).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => Err(unreachable_server_error()),
        };
        if self.update_state(|state| state.generation == generation) == Some(true) {
            self.finish_fetch(result.clone().err());
        }
        result
    }

    /// Treats a mutation's response as a successful fetch, which supersedes any fetch in flight.
    pub fn record_mutation_response(self) {
        self.update_state(|state| state.generation += 1);
        self.finish_fetch(None);
    }

    /// Records a fetch's `error` or success, restarts the timer and handles any deferred push.
    fn finish_fetch(self, error: Option<Error>) {
        if error.as_ref().is_some_and(|error| error.code == ErrorCode::Unauthenticated) {
            super::token::handle_token_rejection();
        }
        let deferred_push = self.update_state(|state| {
            state.is_fetching = false;
            state.failure_count = if error.is_some() { state.failure_count + 1 } else { 0 };
            state.deferred_push.take()
        });
        self.error.try_maybe_update(|current| (*current != error, *current = error));
        self.schedule();
        if let Some(topic_state) = deferred_push.flatten() {
            self.handle_push(topic_state);
        }
    }

    /// Restarts the timer with the retry delay after a failure, or else with the current poll interval.
    pub fn schedule(self) {
        self.update_state(|state| {
            let get_retry_delay = |failure_count: u32| {
                INITIAL_RETRY_DELAY.saturating_mul(2u32.saturating_pow(failure_count)).min(MAX_RETRY_DELAY)
            };
            let delay = state.failure_count.checked_sub(1).map(get_retry_delay).or_else(|| state.source.interval());
            let tick = move || self.refetch_if(PollerState::may_fetch_now);
            state.timer = delay.map(|delay| Timeout::new(delay.as_millis().min(i32::MAX as u128) as u32, tick));
        });
    }
}
