//! The observable state of tool calls, which excludes their input, output, context and error text.

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind},
    rc::{Rc, Weak},
};

use serde::Serialize;

/// The state of a call, which is safe to show on the page.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The call is in progress.
    Running,
    /// The user is being asked to confirm.
    AwaitingConfirmation,
    /// The call has a result, which is not yet verified.
    Verifying,
    /// The call succeeded. Label it as verified only if [`Invocation::verified`] is `true`.
    Succeeded,
    /// The call was declined or aborted, which is not an error.
    Declined,
    /// The call failed.
    Failed,
    /// The call may have taken effect, so do not offer a retry.
    Unknown,
}

impl Phase {
    /// Returns `true` if the call has ended.
    pub fn is_terminal(self) -> bool {
        !matches!(self, Self::Running | Self::AwaitingConfirmation | Self::Verifying)
    }
}

/// Where a call's result came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// From `execute`.
    Executed,
    /// From an earlier call with the same key.
    Replayed,
    /// From `recover`.
    Recovered,
}

/// One call of one tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Invocation {
    /// Unique within its guard.
    pub invocation_id: u64,
    /// The tool's name.
    pub name: String,
    /// The call's current phase.
    pub phase: Phase,
    /// `true` once the tool's `verify` step has passed.
    pub verified: bool,
    /// The source of the result, or `None` until there is one.
    pub resolution: Option<Resolution>,
    /// When the call started, in milliseconds since the Unix epoch.
    pub started_at: u64,
    /// When the call last changed, in milliseconds since the Unix epoch.
    pub updated_at: u64,
    /// The milliseconds from `started_at` to `updated_at`.
    pub duration_ms: u64,
}

type Listener<T> = dyn Fn(&T);

/// A list of listeners, each of which lives as long as its [`Subscription`].
pub(super) struct Listeners<T>(RefCell<Vec<Weak<Listener<T>>>>);

/// Keeps a listener registered until it is dropped.
#[must_use = "dropping it unsubscribes"]
pub struct Subscription {
    _listener: Box<dyn std::any::Any>,
}

impl<T> Default for Listeners<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: 'static> Listeners<T> {
    pub fn add(&self, listener: impl Fn(&T) + 'static) -> Subscription {
        let listener: Rc<Listener<T>> = Rc::new(listener);
        let mut listeners = self.0.borrow_mut();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Rc::downgrade(&listener));
        Subscription { _listener: Box::new(listener) }
    }

    /// Calls each listener with `event`. A listener may subscribe, unsubscribe or panic without affecting the others.
    pub fn notify(&self, event: &T) {
        let listeners = self.0.borrow().clone();
        for listener in listeners.iter().filter_map(Weak::upgrade) {
            let _ = catch_unwind(AssertUnwindSafe(|| listener(event)));
        }
    }
}

/// A guard's call observers and invocation id counter.
#[derive(Default)]
pub(super) struct Lifecycle {
    pub observers: Listeners<Invocation>,
    last_id: Cell<u64>,
}

/// Publishes each phase change of one call to the observers.
pub(super) struct ProgressPublisher {
    lifecycle: Rc<Lifecycle>,
    invocation: Invocation,
}

fn get_unix_millis() -> u64 {
    if cfg!(target_arch = "wasm32") {
        js_sys::Date::now() as u64
    } else {
        std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
    }
}

impl ProgressPublisher {
    pub fn start(lifecycle: Rc<Lifecycle>, name: String) -> Self {
        lifecycle.last_id.update(|id| id + 1);
        let invocation_id = lifecycle.last_id.get();
        let started_at = get_unix_millis();
        let phase = Phase::Running;
        let invocation = Invocation {
            invocation_id,
            name,
            phase,
            verified: false,
            resolution: None,
            started_at,
            updated_at: started_at,
            duration_ms: 0,
        };
        lifecycle.observers.notify(&invocation);
        Self { lifecycle, invocation }
    }

    pub fn set_phase(&mut self, phase: Phase) {
        self.invocation.phase = phase;
        self.invocation.updated_at = get_unix_millis().max(self.invocation.updated_at);
        self.invocation.duration_ms = self.invocation.updated_at - self.invocation.started_at;
        self.lifecycle.observers.notify(&self.invocation);
    }

    pub fn set_resolution(&mut self, resolution: Resolution) {
        self.invocation.resolution = Some(resolution);
        self.set_phase(Phase::Verifying);
    }

    pub fn mark_verified(&mut self) {
        self.invocation.verified = true;
        self.set_phase(Phase::Verifying);
    }

    pub fn resolution(&self) -> Option<Resolution> {
        self.invocation.resolution
    }
}
