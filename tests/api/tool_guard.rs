//! Tests of the WebMCP tool guard: step order, idempotency, recovery and cancellation.

use futures::executor::block_on;
use taskwatch::webmcp::{Phase::*, Resolution::*, *};

use crate::support::{guard_fixture::*, json};

#[test]
fn a_replay_repeats_only_the_checks() {
    let fixture = GuardFixture::new();
    assert_eq!(fixture.call_order("a"), json!({ "receipt": SECRET, "resolution": "executed" }));
    assert_eq!(
        (fixture.take_log(), fixture.get_latest_state()),
        ("context authorize confirm execute verify".into(), (Succeeded, true, Some(Executed)))
    );

    let fixture = fixture.reload();
    assert_eq!(fixture.call_order("a"), json!({ "receipt": SECRET, "resolution": "replayed" }));
    assert_eq!(
        (fixture.take_log(), fixture.get_latest_state()),
        ("context authorize verify".into(), (Succeeded, true, Some(Replayed)))
    );
    for (step, code) in [("authorize", "authorization_denied"), ("verify", "verification_failed")] {
        fixture.set_outcomes(&[(step, "no")]);
        assert_eq!(fixture.call_order("a")["code"], code);
    }
    assert_eq!(fixture.steps.order_count.get(), 1);
}

#[test]
fn a_failed_step_stops_the_call_with_its_error_code() {
    let ambiguous_execute = ("execute", "ambiguous");
    for (outcomes, code, phase, last_steps) in [
        (&[("context", "error")][..], "out_of_stock", Failed, "context"),
        (&[("authorize", "no")], "authorization_denied", Failed, "context authorize"),
        (&[("confirm", "no")], "confirmation_declined", Declined, "authorize confirm"),
        (&[("execute", "error")], "out_of_stock", Failed, "confirm execute"),
        (&[ambiguous_execute, ("recover", "no")], "not_applied", Failed, "confirm execute recover"),
        (&[ambiguous_execute, ("recover", "error")], "outcome_unknown", Unknown, "confirm execute recover"),
        (&[("verify", "no")], "verification_failed", Failed, "execute verify"),
        (&[("verify", "ambiguous")], "outcome_unknown", Unknown, "execute verify"),
    ] {
        let fixture = GuardFixture::new();
        fixture.set_outcomes(outcomes);
        let result = fixture.call_order("a");
        assert_eq!(
            (&result["isError"], &result["code"], fixture.get_latest_state().0, fixture.get_latest_state().1),
            (&json!(true), &json!(code), phase, false)
        );
        assert!(fixture.take_log().ends_with(last_steps), "{outcomes:?}");
    }
}

#[test]
fn invalid_input_is_rejected_before_any_step() {
    let fixture = GuardFixture::new();
    let result = block_on(fixture.harness.invoke("order", json!({ "colour": 1 })));
    assert!(
        result["code"] == "invalid_input"
            && result["message"].to_string().contains("colour")
            && fixture.take_log().is_empty()
    );
}

#[test]
fn a_key_reused_with_different_input_is_rejected() {
    let fixture = GuardFixture::new();
    let reuse_key = || block_on(fixture.harness.invoke("order", json!({ "key": "a", "item": "other" })))["code"].take();
    let in_flight = fixture.start_order_paused_at("a", "execute");
    assert_eq!(reuse_key(), "invalid_input");
    in_flight.finish();
    assert_eq!((reuse_key(), fixture.steps.order_count.get()), (json!("invalid_input"), 1));
}

#[test]
fn a_call_with_an_unknown_outcome_is_executed_again_only_if_not_applied() {
    let fixture = GuardFixture::new();
    drop(fixture.start_order_paused_at("a", "execute"));
    let fixture = fixture.reload();
    fixture.take_log();
    fixture.set_outcomes(&[("recover", "ambiguous")]);
    assert_eq!(
        (&fixture.call_order("a")["code"], fixture.take_log()),
        (&json!("outcome_unknown"), "context authorize recover".into())
    );
    fixture.set_outcomes(&[("recover", "no")]);
    assert_eq!(
        (&fixture.call_order("a")["resolution"], fixture.take_log()),
        (&json!("executed"), "context authorize recover confirm execute verify".into())
    );

    fixture.set_outcomes(&[("execute", "ambiguous")]);
    fixture.call_order("b");
    assert_eq!(fixture.get_latest_state(), (Succeeded, true, Some(Recovered)));
}

#[test]
fn concurrent_calls_with_one_key_share_one_outcome() {
    for (outcome, first, second) in
        [("yes", "executed", "replayed"), ("no", "confirmation_declined", "confirmation_declined")]
    {
        let fixture = GuardFixture::new();
        fixture.set_outcomes(&[("confirm", outcome)]);
        let calls = [fixture.start_order_paused_at("a", "confirm"), fixture.start_order_paused_at("a", "confirm")];
        let results =
            calls.map(PausedCall::finish).map(|result| result.get("code").unwrap_or(&result["resolution"]).clone());
        assert_eq!((results, fixture.take_log().matches("confirm").count()), ([json!(first), json!(second)], 1));
    }
}

#[test]
fn an_abort_cancels_a_call_only_before_execute() {
    for (step, phase, order_count) in [
        ("context", Declined, 0),
        ("authorize", Declined, 0),
        ("confirm", Declined, 0),
        ("execute", Succeeded, 1),
        ("verify", Succeeded, 1),
    ] {
        let fixture = GuardFixture::new();
        let call = fixture.start_order_paused_at("a", step);
        call.abort.abort();
        call.finish();
        assert_eq!((fixture.get_latest_state().0, fixture.steps.order_count.get()), (phase, order_count), "{step}");
    }
}

#[test]
fn an_abort_does_not_cancel_another_call_with_the_same_key() {
    let fixture = GuardFixture::new();
    let leader = fixture.start_order_paused_at("a", "confirm");
    let follower = fixture.start_order_paused_at("a", "confirm");
    leader.abort.abort();
    assert_eq!((&leader.finish()["code"], &follower.finish()["resolution"]), (&json!("cancelled"), &json!("executed")));
}

#[test]
fn unregistering_a_tool_frees_its_name_without_cancelling_its_calls() {
    let mut fixture = GuardFixture::new();
    let build_duplicate_tool = || Tool::new("order", "", json!({}), async |_: &Call<u32, &str>| Ok(0));
    assert_eq!(fixture.guard.expose(build_duplicate_tool()).err().unwrap().code, "duplicate_tool");
    let call = fixture.start_order_paused_at("a", "execute");
    fixture.exposures.clear();
    assert_eq!((fixture.harness.tools(), &call.finish()["receipt"]), (Vec::new(), &json!(SECRET)));
    assert!(fixture.guard.expose(build_duplicate_tool()).is_ok());
}
