//! The [`Host`] that registers tools with the browser's WebMCP API.

use std::any::Any;

use js_sys::{Function, JSON, Object, Promise, Reflect};
use serde_json::Value;
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use wasm_bindgen_futures::{JsFuture, future_to_promise, spawn_local};
use web_sys::{AbortController, AbortSignal, Storage};

use super::{Abort, Description, Handler, Host};

/// Registers tools with `document.modelContext`, and stores idempotency keys in `sessionStorage`. Without WebMCP it
/// registers nothing.
#[derive(Clone, Copy, Default)]
pub struct Browser;

/// Returns the property `name` of `object` if it is truthy.
fn get_property(object: &JsValue, name: &str) -> Option<JsValue> {
    Reflect::get(object, &name.into()).ok().filter(JsValue::is_truthy)
}

fn get_model_context() -> Option<JsValue> {
    get_property(&web_sys::window()?.document()?.into(), "modelContext")
}

fn get_storage() -> Option<Storage> {
    web_sys::window()?.session_storage().ok()?
}

impl Browser {
    /// Returns `true` if the browser supports WebMCP.
    pub fn is_supported() -> bool {
        cfg!(target_arch = "wasm32") && get_model_context().is_some()
    }
}

/// Unregisters a tool when dropped.
struct Registration(AbortController);

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Calls `handler` for the browser. Values are converted through JSON text, because the browser loses a `Map` and fails
/// on a `BigInt`.
fn execute_handler(handler: &Handler, input: &JsValue, options: &JsValue) -> Promise {
    let input = JSON::stringify(input).ok().and_then(|text| serde_json::from_str(&text.as_string()?).ok());
    let abort = Abort::default();
    let signal = get_property(options, "signal").map(AbortSignal::unchecked_from_js);
    if let Some(signal) = signal {
        if signal.aborted() {
            abort.abort();
        } else {
            let abort = abort.clone();
            let on_abort = Closure::<dyn Fn()>::new(move || abort.abort());
            signal.set_onabort(Some(on_abort.into_js_value().unchecked_ref()));
        }
    }
    let call = handler(input.unwrap_or(Value::Object(Default::default())), abort);
    future_to_promise(async { JSON::parse(&call.await.to_string()) })
}

fn register_tool(description: &Description, handler: Handler) -> Option<Registration> {
    let context = get_model_context()?;
    let controller = AbortController::new().ok()?;
    let tool = JSON::parse(&serde_json::to_string(description).ok()?).ok()?;
    let options = Object::new();
    // The garbage collector owns the closure, because a call may outlive its registration.
    let closure = Closure::<dyn Fn(JsValue, JsValue) -> Promise>::new(move |input, options| {
        execute_handler(&handler, &input, &options)
    });
    Reflect::set(&tool, &"execute".into(), &closure.into_js_value()).ok()?;
    Reflect::set(&options, &"signal".into(), &controller.signal()).ok()?;

    let registration_result = Function::from(get_property(&context, "registerTool")?).call2(&context, &tool, &options);
    let signal = controller.signal();
    spawn_local(async move {
        let registered = async { JsFuture::from(Promise::resolve(&registration_result?)).await };
        if let Some(error) = registered.await.err().filter(|_| !signal.aborted()) {
            web_sys::console::warn_2(&"WebMCP rejected a tool registration:".into(), &error);
        }
    });
    Some(Registration(controller))
}

impl Host for Browser {
    fn register(&self, description: &Description, handler: Handler) -> Box<dyn Any> {
        Box::new(register_tool(description, handler))
    }

    fn load(&self, key: &str) -> Option<String> {
        get_storage()?.get_item(key).ok()?
    }

    fn save(&self, key: &str, record: Option<&str>) -> bool {
        get_storage().is_some_and(|storage| {
            record.map_or_else(|| storage.remove_item(key), |record| storage.set_item(key, record)).is_ok()
        })
    }
}
