//! A bounded list of a guard's recent calls.

use std::{
    cell::{Cell, RefCell},
    fmt,
    rc::Rc,
};

use serde::Serialize;

use super::activity::{Invocation, Lifecycle, Listeners, Subscription};

const DEFAULT_MAX_INVOCATIONS: usize = 20;

/// The contents of a [`Feed`] at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Snapshot {
    /// The first of `invocations`.
    pub latest: Option<Invocation>,
    /// Newest first, by when each was first observed.
    pub invocations: Vec<Invocation>,
}

/// Selects the calls that a [`Feed`] keeps.
#[derive(Clone, Debug)]
pub struct ActivityOptions {
    tool_name: Option<String>,
    max_invocations: usize,
}

/// The error for a `max_invocations` of zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InvalidCap;

impl fmt::Display for InvalidCap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("max_invocations must be positive")
    }
}

impl std::error::Error for InvalidCap {}

impl Default for ActivityOptions {
    fn default() -> Self {
        Self { tool_name: None, max_invocations: DEFAULT_MAX_INVOCATIONS }
    }
}

impl ActivityOptions {
    /// Keeps only the calls of the tool with exactly this name.
    pub fn tool_name(self, name: impl Into<String>) -> Self {
        Self { tool_name: Some(name.into()), ..self }
    }

    /// Keeps at most `max_invocations` calls. The default is 20.
    pub fn max_invocations(self, max_invocations: usize) -> Result<Self, InvalidCap> {
        (max_invocations > 0).then_some(Self { max_invocations, ..self }).ok_or(InvalidCap)
    }

    pub(super) fn matches(&self, invocation: &Invocation) -> bool {
        self.tool_name.as_ref().is_none_or(|name| *name == invocation.name)
    }
}

/// A guard's recent calls, independent of any UI framework. Clones share one feed, which observes until it is disposed
/// of or dropped.
#[derive(Clone)]
pub struct Feed(Rc<FeedState>);

#[derive(Default)]
struct FeedState {
    invocations: RefCell<Vec<Invocation>>,
    /// Calls that were evicted while running. Their later updates must not insert them again.
    evicted_ids: RefCell<Vec<u64>>,
    listeners: Listeners<Snapshot>,
    subscription: Cell<Option<Subscription>>,
}

impl Feed {
    pub(super) fn new(lifecycle: &Lifecycle, options: ActivityOptions) -> Self {
        let state = Rc::<FeedState>::default();
        let weak = Rc::downgrade(&state);
        state.subscription.set(Some(lifecycle.observers.add(move |invocation| {
            if let Some(feed) = weak
                .upgrade()
                .map(Self)
                .filter(|feed| options.matches(invocation) && feed.record(invocation, options.max_invocations))
            {
                feed.0.listeners.notify(&feed.snapshot());
            }
        })));
        Self(state)
    }

    /// Inserts or updates `invocation`, and evicts the oldest calls beyond `max_invocations`. Returns `true` if the
    /// feed changed.
    fn record(&self, invocation: &Invocation, max_invocations: usize) -> bool {
        let mut invocations = self.0.invocations.borrow_mut();
        let mut evicted_ids = self.0.evicted_ids.borrow_mut();
        if evicted_ids.contains(&invocation.invocation_id) {
            evicted_ids.retain(|id| *id != invocation.invocation_id || !invocation.phase.is_terminal());
            return false;
        }
        match invocations.iter_mut().find(|existing| existing.invocation_id == invocation.invocation_id) {
            Some(existing) => existing.clone_from(invocation),
            None => invocations.insert(0, invocation.clone()),
        }
        let excess = max_invocations.min(invocations.len())..;
        evicted_ids.extend(
            invocations
                .drain(excess)
                .filter(|evicted| !evicted.phase.is_terminal())
                .map(|evicted| evicted.invocation_id),
        );
        true
    }

    /// Returns the feed's current contents.
    pub fn snapshot(&self) -> Snapshot {
        let invocations = self.0.invocations.borrow().clone();
        Snapshot { latest: invocations.first().cloned(), invocations }
    }

    /// Calls `listener` after each change. It cannot change a call's outcome.
    pub fn subscribe(&self, listener: impl Fn(&Snapshot) + 'static) -> Subscription {
        self.0.listeners.add(listener)
    }

    /// Stops observing and keeps the last snapshot. It cancels no call, and is idempotent.
    pub fn dispose(&self) {
        self.0.subscription.take();
    }
}
