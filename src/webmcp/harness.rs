//! An in-memory [`Host`] for tests.

use std::{
    any::Any,
    cell::RefCell,
    collections::HashMap,
    rc::{Rc, Weak},
};

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{Abort, Description, Handler, Host};

/// Replaces the browser in tests. A second guard on a clone sees the same idempotency keys, as after a reload.
#[derive(Clone, Default)]
pub struct Harness(Rc<HarnessState>);

#[derive(Default)]
struct HarnessState {
    tools: RefCell<Vec<Weak<RegisteredTool>>>,
    records: RefCell<HashMap<String, String>>,
}

struct RegisteredTool {
    description: Description,
    handler: Handler,
}

impl Harness {
    fn list_registered(&self) -> Vec<Rc<RegisteredTool>> {
        self.0.tools.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    /// Returns the registered tools, oldest first.
    pub fn tools(&self) -> Vec<Description> {
        self.list_registered().iter().map(|tool| tool.description.clone()).collect()
    }

    /// Calls a tool as an agent would. The call starts when its future is first polled.
    ///
    /// # Panics
    ///
    /// If no tool named `name` is registered.
    pub fn invoke(&self, name: &str, input: Value) -> LocalBoxFuture<'static, Value> {
        self.invoke_with_abort(name, input, Abort::default())
    }

    /// [`invoke`](Self::invoke) with a signal that the test can abort.
    pub fn invoke_with_abort(&self, name: &str, input: Value, abort: Abort) -> LocalBoxFuture<'static, Value> {
        let tool = self.list_registered().into_iter().rfind(|tool| tool.description.name == name);
        let tool = tool.unwrap_or_else(|| panic!("no tool named {name} is registered"));
        (tool.handler)(input, abort)
    }
}

impl Host for Harness {
    fn register(&self, description: &Description, handler: Handler) -> Box<dyn Any> {
        let tool = Rc::new(RegisteredTool { description: description.clone(), handler });
        self.0.tools.borrow_mut().push(Rc::downgrade(&tool));
        Box::new(tool)
    }

    fn load(&self, key: &str) -> Option<String> {
        self.0.records.borrow().get(key).cloned()
    }

    fn save(&self, key: &str, record: Option<&str>) -> bool {
        let mut records = self.0.records.borrow_mut();
        match record {
            Some(record) => records.insert(key.into(), record.into()),
            None => records.remove(key),
        };
        true
    }
}
