//! Leptos hooks for a guard and its feed. They do nothing during server rendering.

use std::rc::Rc;

use leptos::prelude::*;
use send_wrapper::SendWrapper;

use super::{ActivityOptions, Exposure, Feed, Guard, Phase, Snapshot, ToolError, activity::Lifecycle};

/// Wraps a context value that is not `Send`.
#[derive(Clone)]
struct LocalContext<T>(SendWrapper<T>);

/// Returns the `T` that [`provide_tool_guard`] provided, or `None` on the server.
fn use_provided<T: Clone + 'static>() -> Option<T> {
    if is_server() {
        return None;
    }
    Some(use_context::<LocalContext<T>>().expect("call provide_tool_guard() above this component").0.take())
}

fn is_server() -> bool {
    Owner::current_shared_context().is_some_and(|context| !context.is_browser())
}

/// Drops `value` when the current reactive owner is cleaned up.
fn keep_while_mounted(value: impl Sized + 'static) {
    let value = SendWrapper::new(value);
    on_cleanup(move || drop(value));
}

/// Creates a guard with `create_guard`, and provides it to this component's descendants.
pub fn provide_tool_guard<C: 'static>(create_guard: impl FnOnce() -> Guard<C>) {
    if !is_server() {
        let guard = create_guard();
        provide_context(LocalContext(SendWrapper::new(guard.core.lifecycle.clone())));
        provide_context(LocalContext(SendWrapper::new(guard)));
    }
}

/// Exposes tools while this component is mounted. They are registered again when a signal that `expose` reads changes.
pub fn use_tools<C: 'static>(expose: impl Fn(&Guard<C>) -> Result<Vec<Exposure>, ToolError> + 'static) {
    let Some(guard) = use_provided::<Guard<C>>() else { return };
    Effect::new(move || match expose(&guard) {
        Ok(exposures) => keep_while_mounted(exposures),
        Err(error) => leptos::logging::warn!("{error}"),
    });
}

/// Returns a signal of the guard's calls since this component mounted.
pub fn use_tool_activity(options: ActivityOptions) -> Signal<Snapshot> {
    use_provided::<Rc<Lifecycle>>().map_or_else(Signal::default, |lifecycle| use_feed(&Feed::new(&lifecycle, options)))
}

/// Returns a signal of the snapshots of `feed`, which may predate and outlive this component.
pub fn use_feed(feed: &Feed) -> Signal<Snapshot> {
    let snapshot = RwSignal::new(feed.snapshot());
    keep_while_mounted((feed.clone(), feed.subscribe(move |latest| drop(snapshot.try_set(latest.clone())))));
    snapshot.into()
}

/// Runs `refetch` once for each call that ends verified, for a tool that does not update the page's data itself.
pub fn on_verified(options: ActivityOptions, refetch: impl Fn() + 'static) {
    let Some(lifecycle) = use_provided::<Rc<Lifecycle>>() else { return };
    keep_while_mounted(lifecycle.observers.add(move |call| {
        if call.phase == Phase::Succeeded && call.verified && options.matches(call) {
            refetch();
        }
    }));
}
