//! Single-key shortcuts, active while the focus is outside a text field.

use leptos::{ev, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent};

/// The list items that `j` and `k` move between.
const ITEM_SELECTOR: &str = ".tw-inbox > li, .tw-rows > li > a";
const TEXT_FIELD_SELECTOR: &str = "textarea, select, input:not([type=radio], [type=checkbox], [type=file])";

/// Handles shortcuts on the window until the current owner is disposed.
pub fn register_listener() {
    Effect::new(|| {
        let listener = window_event_listener(ev::keydown, |event| {
            if handle_keydown(&event).is_some() {
                event.prevent_default();
            }
        });
        on_cleanup(move || listener.remove());
    });
}

fn find_element(selector: &str) -> Option<HtmlElement> {
    document().query_selector(selector).ok().flatten().map(JsCast::unchecked_into)
}

/// Runs the shortcut for `event`. Returns `None` if there is none or it has no target.
fn handle_keydown(event: &KeyboardEvent) -> Option<()> {
    let focused: Element = event.target()?.dyn_into().ok()?;
    if event.ctrl_key() || event.meta_key() || event.alt_key() || focused.matches(TEXT_FIELD_SELECTOR).ok()? {
        return None;
    }
    match event.key().as_str() {
        "j" => move_focus(&focused, 1),
        "k" => move_focus(&focused, -1),
        "/" => find_element("input[type=search]")?.focus().ok(),
        "c" => find_element("[aria-keyshortcuts=c]").map(|link| link.click()),
        "Enter" => find_element(".tw-inbox > li:focus h2 a").map(|link| link.click()),
        _ => None,
    }
}

/// Focuses the list item `offset` positions from the one that contains `focused`, or else the first item.
fn move_focus(focused: &Element, offset: i32) -> Option<()> {
    let items = document().query_selector_all(ITEM_SELECTOR).ok()?;
    let current = (0..items.length()).find(|index| items.item(*index).is_some_and(|item| item.contains(Some(focused))));
    let next = current.map_or(Some(0), |index| index.checked_add_signed(offset))?;
    items.item(next)?.unchecked_into::<HtmlElement>().focus().ok()
}
