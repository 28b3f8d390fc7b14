//! Tests of the WebMCP activity feed and its Leptos hooks.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use leptos::prelude::{GetUntracked, Owner};
use taskwatch::webmcp::{Phase::*, Resolution::*, *};

use crate::support::{guard_fixture::*, json};

/// Returns the id and phase of each invocation in `snapshot`. Asserts that `latest` is the first of them.
fn list_phases(snapshot: Snapshot) -> Vec<(u64, Phase)> {
    assert_eq!(snapshot.latest.as_ref(), snapshot.invocations.first());
    snapshot.invocations.iter().map(|call| (call.invocation_id, call.phase)).collect()
}

/// Subscribes to `feed` and records the latest invocation of each snapshot.
fn record_invocations(feed: &Feed) -> (Rc<RefCell<Vec<Invocation>>>, Subscription) {
    let recorded = Rc::<RefCell<Vec<_>>>::default();
    let sink = recorded.clone();
    (recorded, feed.subscribe(move |snapshot| sink.borrow_mut().extend(snapshot.latest.clone())))
}

#[test]
fn verified_becomes_true_only_in_a_verify_step() {
    let fixture = GuardFixture::new();
    let (recorded, _subscription) = record_invocations(&fixture.feed);
    let take_states =
        || recorded.take().iter().map(|call| (call.phase, call.verified, call.resolution)).collect::<Vec<_>>();
    let before = [Running, AwaitingConfirmation, Running].map(|phase| (phase, false, None));
    let executed = Some(Executed);
    fixture.call_order("a");
    assert_eq!(
        take_states(),
        [before, [(Verifying, false, executed), (Verifying, true, executed), (Succeeded, true, executed)]].concat()
    );
    fixture.call_browse();
    assert_eq!(take_states(), [(Running, false, None), (Verifying, false, executed), (Succeeded, false, executed)]);
}

#[test]
fn overlapping_calls_are_ordered_by_first_observation() {
    let fixture = GuardFixture::new();
    let first = fixture.start_order_paused_at("a", "confirm");
    let second = fixture.start_order_paused_at("b", "execute");
    let late_feed = fixture.guard.activity(ActivityOptions::default());
    second.finish();
    assert_eq!(list_phases(fixture.feed.snapshot()), [(2, Succeeded), (1, AwaitingConfirmation)]);
    first.finish();
    assert_eq!(list_phases(fixture.feed.snapshot()), [(2, Succeeded), (1, Succeeded)]);
    assert_eq!(list_phases(late_feed.snapshot()), [(1, Succeeded), (2, Succeeded)]);
}

#[test]
fn max_invocations_rejects_zero() {
    assert_eq!(ActivityOptions::default().max_invocations(0).err(), Some(InvalidCap));
}

#[test]
fn a_feed_retains_only_the_newest_calls_that_match_its_filter() {
    let fixture = GuardFixture::new();
    let capped = fixture.guard.activity(ActivityOptions::default().max_invocations(2).unwrap());
    let [exact, prefix] =
        ["order", "ord"].map(|name| fixture.guard.activity(ActivityOptions::default().tool_name(name)));
    let slow = fixture.start_order_paused_at("a", "execute");
    for _ in 0..21 {
        fixture.call_browse();
    }
    slow.finish();
    assert_eq!(list_phases(capped.snapshot()), [(22, Succeeded), (21, Succeeded)]);
    assert_eq!((list_phases(exact.snapshot()), list_phases(prefix.snapshot())), (vec![(1, Succeeded)], vec![]));
    assert_eq!(list_phases(fixture.feed.snapshot()).len(), 20);
}

#[test]
fn disposing_a_feed_does_not_cancel_a_call() {
    let fixture = GuardFixture::new();
    let call = fixture.start_order_paused_at("a", "execute");
    let (recorded, _subscription) = record_invocations(&fixture.feed);
    fixture.feed.dispose();
    fixture.feed.dispose();
    assert_eq!(call.finish()["receipt"], SECRET);
    assert_eq!((list_phases(fixture.feed.snapshot()), recorded.take()), (vec![(1, Running)], vec![]));
}

#[test]
fn an_observer_that_panics_or_disposes_its_feed_does_not_affect_the_call() {
    let fixture = GuardFixture::new();
    let other = fixture.guard.activity(ActivityOptions::default());
    let disposed = other.clone();
    let _faulty_subscriptions =
        [fixture.feed.subscribe(|_| panic!("a broken observer")), other.subscribe(move |_| disposed.dispose())];
    let (recorded, _subscription) = record_invocations(&fixture.feed);
    assert_eq!(fixture.call_order("a")["receipt"], SECRET);
    assert_eq!((recorded.take().pop().unwrap().phase, list_phases(other.snapshot())), (Succeeded, vec![(1, Running)]));
}

#[test]
fn a_snapshot_contains_no_input_output_context_or_error() {
    let fixture = GuardFixture::new();
    let (recorded, _subscription) = record_invocations(&fixture.feed);
    for outcome in ["yes", "error", "ambiguous"] {
        fixture.set_outcomes(&[("execute", outcome), ("recover", "error")]);
        assert!(fixture.call_order(&format!("{SECRET} {outcome}")).to_string().contains(SECRET));
    }
    assert!(!format!("{:?}", recorded.take()).contains(SECRET));
    let latest = json!(fixture.feed.snapshot())["latest"].take();
    let fields: Vec<_> = latest.as_object().unwrap().keys().collect();
    assert_eq!(
        fields,
        ["invocation_id", "name", "phase", "verified", "resolution", "started_at", "updated_at", "duration_ms"]
    );
}

#[test]
fn unmounting_a_component_stops_its_hooks_but_not_a_shared_feed() {
    let fixture = GuardFixture::new();
    let app = Owner::new();
    let refetch_count = Rc::new(Cell::new(0));
    app.with(|| provide_tool_guard(|| fixture.guard.clone()));
    fixture.call_order("before");

    let component = app.child();
    let counter = refetch_count.clone();
    let (component_activity, shared_activity) = component.with(|| {
        on_verified(ActivityOptions::default(), move || counter.update(|count| count + 1));
        (use_tool_activity(ActivityOptions::default()), use_feed(&fixture.feed))
    });
    fixture.call_order("during");
    fixture.call_browse();
    assert_eq!(
        (
            list_phases(component_activity.get_untracked()).len(),
            list_phases(shared_activity.get_untracked()).len(),
            refetch_count.get()
        ),
        (2, 3, 1)
    );

    component.cleanup();
    fixture.call_order("after");
    assert_eq!(
        (list_phases(app.child().with(|| use_feed(&fixture.feed)).get_untracked()).len(), refetch_count.get()),
        (4, 1)
    );
}
