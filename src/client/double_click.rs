//! Prevents one double click from activating two controls.

use std::sync::Once;

use leptos::prelude::window;
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Element, MouseEvent};

/// Selects buttons and links inside an element with a `tw-` class, which excludes a host's own controls.
const CONTROL_SELECTOR: &str = "[class*='tw-'] :is(button, a)";

/// Installs [`add_listener`]'s guard, once for the page. It does nothing on the server.
pub fn install_guard() {
    static INSTALLED: Once = Once::new();
    if cfg!(target_arch = "wasm32") {
        INSTALLED.call_once(add_listener);
    }
}

/// Adds a listener that cancels a double click's second click if it targets a different control than the first.
///
/// The first click can remove a row or show a progress bar, which moves a different control under the pointer.
fn add_listener() {
    let mut first_control = None;
    let listener = Closure::<dyn FnMut(MouseEvent)>::new(move |event: MouseEvent| {
        // The composed path reaches into the custom element's shadow root.
        let target = event.composed_path().get(0).dyn_into::<Element>().ok();
        let control = target.and_then(|target| target.closest(CONTROL_SELECTOR).ok()?);
        if event.detail() <= 1 {
            first_control = control;
        } else if control.is_some() && control != first_control {
            event.prevent_default();
            event.stop_immediate_propagation();
        }
    });
    let listener = listener.into_js_value();
    let _ = window().add_event_listener_with_callback_and_bool("click", listener.unchecked_ref(), true);
}
