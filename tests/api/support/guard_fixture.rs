//! A guarded WebMCP tool, independent of tasks, whose steps a test can stub and pause.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use futures::{
    FutureExt,
    channel::oneshot,
    executor::block_on,
    future::{LocalBoxFuture, Shared},
};
use taskwatch::webmcp::*;

use super::{Value, json};

/// A marker in inputs, outputs, contexts and errors that must not appear in the activity feed.
pub const SECRET: &str = "s3cret";

#[derive(serde::Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
struct Order {
    key: Option<String>,
    item: Option<String>,
}

/// The state shared by the stubs of the tool's steps.
#[derive(Default)]
pub struct MockSteps {
    /// The steps that have run, in order.
    log: RefCell<Vec<&'static str>>,
    /// The stubbed outcome of each step: `no`, `error` or `ambiguous`. The default is `yes`.
    outcomes: RefCell<HashMap<&'static str, &'static str>>,
    /// For each paused step, the channel whose closing resumes it.
    gates: RefCell<HashMap<&'static str, Shared<oneshot::Receiver<()>>>>,
    /// The number of successful `execute` steps.
    pub order_count: Cell<u32>,
}

impl MockSteps {
    /// Logs `step`, waits for its gate if it has one, and returns its stubbed outcome.
    async fn run_step(&self, step: &'static str) -> Result<bool, ToolError> {
        self.log.borrow_mut().push(step);
        let gate = self.gates.borrow_mut().remove(step);
        if let Some(gate) = gate {
            let _released = gate.await;
        }
        match self.outcomes.borrow().get(step).copied().unwrap_or("yes") {
            "ambiguous" => Err(ToolError::ambiguous(SECRET)),
            "error" => Err(ToolError::new("out_of_stock", SECRET)),
            outcome => Ok(outcome == "yes"),
        }
    }
}

/// A guard that exposes the tools `order` and `browse` to a test harness.
pub struct GuardFixture {
    pub harness: Harness,
    pub guard: Guard<&'static str>,
    pub feed: Feed,
    pub steps: Rc<MockSteps>,
    pub exposures: Vec<Exposure>,
}

impl GuardFixture {
    pub fn new() -> Self {
        Self::with_state(Harness::default(), Rc::default())
    }

    /// Simulates a page reload: replaces the guard and the feed, and keeps the harness's storage.
    pub fn reload(self) -> Self {
        Self::with_state(self.harness, self.steps)
    }

    /// Exposes `order`, which has every step, and `browse`, which has only `execute`.
    fn with_state(harness: Harness, steps: Rc<MockSteps>) -> Self {
        let [context, execute, authorize, confirm, recover, verify] = [(); 6].map(|()| steps.clone());
        let guard = Guard::new(harness.clone(), async move || context.run_step("context").await.map(|_| SECRET));
        let place_order = async move |_: &Call<Order, &str>| {
            execute.run_step("execute").await?;
            execute.order_count.update(|order_count| order_count + 1);
            Ok(json!({ "receipt": SECRET }))
        };
        let order = Tool::new("order", "Orders.", json!({ "type": "object" }), place_order)
            .authorize(async move |_| authorize.run_step("authorize").await)
            .confirm(async move |_| confirm.run_step("confirm").await)
            .idempotency_key(|call| call.input.key.clone())
            .recover(async move |_| {
                if recover.run_step("recover").await? {
                    Ok(Recovery::Recovered(json!({ "receipt": SECRET })))
                } else {
                    Ok(Recovery::NotApplied)
                }
            })
            .verify(async move |_, _| verify.run_step("verify").await);
        let browse = Tool::new("browse", "Browses.", json!({ "type": "object" }), async |_: &Call<Value, &str>| {
            Ok(SECRET.to_string())
        });
        let exposures = vec![guard.expose(order).unwrap(), guard.expose(browse).unwrap()];
        Self { feed: guard.activity(ActivityOptions::default()), harness, guard, steps, exposures }
    }

    /// Replaces the stubbed outcomes with `outcomes`, given as `(step, outcome)`.
    pub fn set_outcomes(&self, outcomes: &[(&'static str, &'static str)]) {
        self.steps.outcomes.replace(outcomes.iter().copied().collect());
    }

    /// Returns the steps that ran since the last call, separated by spaces, and clears the log.
    pub fn take_log(&self) -> String {
        self.steps.log.take().join(" ")
    }

    pub fn call_order(&self, key: &str) -> Value {
        block_on(self.harness.invoke("order", json!({ "key": key, "item": SECRET })))
    }

    pub fn call_browse(&self) -> Value {
        block_on(self.harness.invoke("browse", json!({})))
    }

    /// Starts an `order` call with the idempotency key `key`, paused at `step` until `PausedCall::finish`.
    pub fn start_order_paused_at(&self, key: &str, step: &'static str) -> PausedCall {
        let (gate, gate_receiver) = oneshot::channel();
        let abort = Abort::default();
        self.steps.gates.borrow_mut().insert(step, gate_receiver.shared());
        let mut call = self.harness.invoke_with_abort("order", json!({ "key": key, "item": SECRET }), abort.clone());
        assert_eq!((&mut call).now_or_never(), None);
        self.steps.gates.borrow_mut().remove(step);
        PausedCall { call, gate, abort }
    }

    /// Returns the `phase`, `verified` and `resolution` of the latest invocation.
    pub fn get_latest_state(&self) -> (Phase, bool, Option<Resolution>) {
        self.feed.snapshot().latest.map(|call| (call.phase, call.verified, call.resolution)).unwrap()
    }
}

/// A tool call that is paused at one step.
pub struct PausedCall {
    call: LocalBoxFuture<'static, Value>,
    gate: oneshot::Sender<()>,
    pub abort: Abort,
}

impl PausedCall {
    /// Resumes the call and returns its result.
    pub fn finish(self) -> Value {
        drop(self.gate);
        self.call.now_or_never().expect("the call should complete once its gate is dropped")
    }
}
