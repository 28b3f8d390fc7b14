//! The guard, which exposes tools to a host and runs their calls.

use std::{any::Any, cell::RefCell, rc::Rc};

use futures::{FutureExt, future::LocalBoxFuture};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Abort, ActivityOptions, Call, Description, Feed, Tool, ToolError,
    activity::Lifecycle,
    invocation,
    keys::KeyStore,
    tool::{BoundCall, ErasedSteps, StepFuture},
};

/// Runs one call. A failure is a result too: `{isError: true, code, message}`.
pub type Handler = Rc<dyn Fn(Value, Abort) -> LocalBoxFuture<'static, Value>>;

/// Registers tools and stores idempotency keys. See [`Browser`](super::Browser) and [`Harness`](super::Harness).
pub trait Host {
    /// Registers a tool until the returned value is dropped.
    fn register(&self, description: &Description, handler: Handler) -> Box<dyn Any>;

    /// Returns the record saved under `key`, including one saved before a reload.
    fn load(&self, key: &str) -> Option<String>;

    /// Saves `record` under `key`, or removes the key if it is `None`. Returns `true` on success.
    fn save(&self, key: &str, record: Option<&str>) -> bool;
}

/// Runs every call of an app's tools through the same steps. Clones share one guard.
pub struct Guard<C> {
    context: Rc<dyn Fn() -> StepFuture<C>>,
    pub(super) core: Rc<GuardCore>,
}

/// The part of a guard that does not depend on the context type.
pub(super) struct GuardCore {
    host: Rc<dyn Host>,
    tool_names: RefCell<Vec<String>>,
    pub keys: KeyStore,
    pub lifecycle: Rc<Lifecycle>,
}

impl<C> Clone for Guard<C> {
    fn clone(&self) -> Self {
        Self { context: self.context.clone(), core: self.core.clone() }
    }
}

impl<C: 'static> Guard<C> {
    /// Creates a guard on `host`. `context` is called once per tool call, to supply the session.
    pub fn new(host: impl Host + 'static, context: impl AsyncFn() -> Result<C, ToolError> + 'static) -> Self {
        let host: Rc<dyn Host> = Rc::new(host);
        let context = Rc::new(context);
        let context = move || {
            let context = context.clone();
            async move { context().await }.boxed_local()
        };
        let core = GuardCore {
            keys: KeyStore::new(host.clone()),
            host,
            tool_names: RefCell::default(),
            lifecycle: Rc::default(),
        };
        Self { context: Rc::new(context), core: Rc::new(core) }
    }

    /// Registers `tool` until the returned [`Exposure`] is dropped. Fails if a tool with that name is already exposed.
    pub fn expose<I: 'static, O: Serialize + DeserializeOwned + 'static>(
        &self,
        tool: Tool<I, O, C>,
    ) -> Result<Exposure, ToolError> {
        let guard = self.clone();
        let tool = Rc::new(tool);
        let description = tool.description.clone();
        let handler = move |input, abort: Abort| {
            let context = guard.context.clone();
            let call_tool = tool.clone();
            let call_abort = abort.clone();
            let prepare = async move {
                let input = (call_tool.parse)(input)?;
                let call = Call { input, context: context().await?, abort: call_abort };
                Ok(Box::new(BoundCall { tool: call_tool, call: Rc::new(call) }) as Box<dyn ErasedSteps>)
            };
            invocation::run_call(guard.core.clone(), tool.description.name.clone(), prepare.boxed_local(), abort)
                .boxed_local()
        };
        self.core.clone().register(description, Rc::new(handler))
    }

    /// Returns a feed of this guard's calls from now on.
    pub fn activity(&self, options: ActivityOptions) -> Feed {
        Feed::new(&self.core.lifecycle, options)
    }
}

impl GuardCore {
    fn register(self: Rc<Self>, description: Description, handler: Handler) -> Result<Exposure, ToolError> {
        if self.tool_names.borrow().contains(&description.name) {
            return Err(ToolError::new(
                "duplicate_tool",
                format!("A tool named {} is exposed already.", description.name),
            ));
        }
        self.tool_names.borrow_mut().push(description.name.clone());
        Ok(Exposure { _registration: self.host.register(&description, handler), name: description.name, core: self })
    }
}

/// Keeps a tool registered. Dropping it unregisters the tool; calls in progress continue.
#[must_use = "dropping it unregisters the tool"]
pub struct Exposure {
    _registration: Box<dyn Any>,
    name: String,
    core: Rc<GuardCore>,
}

impl Drop for Exposure {
    fn drop(&mut self) {
        self.core.tool_names.borrow_mut().retain(|name| *name != self.name);
    }
}
