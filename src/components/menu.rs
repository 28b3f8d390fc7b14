//! A dropdown menu.

use leptos::{ev::MouseEvent, html::Details, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

/// A dropdown panel, built when it opens. It closes on Escape, or on a click on a link or a `.tw-choice` in it.
#[component]
pub(crate) fn Menu(
    class: &'static str,
    summary: AnyView,
    #[prop(into)] label: Signal<String>,
    children: ChildrenFn,
) -> impl IntoView {
    let menu = NodeRef::<Details>::new();
    let is_open = RwSignal::new(false);
    let sync_open_state = move || is_open.set(menu.get().is_some_and(|menu| menu.open()));
    // It may have been opened before hydration.
    Effect::new(sync_open_state);
    let close = move || {
        let Some(menu) = menu.get_untracked() else { return };
        menu.set_open(false);
        if let Some(summary) = menu.first_element_child() {
            let _ = summary.unchecked_into::<HtmlElement>().focus();
        }
    };
    let close_after_choice = move |event: MouseEvent| {
        if matches!(event_target::<Element>(&event).closest("a, .tw-choice"), Ok(Some(_))) {
            close();
        }
    };
    view! {
        <details
            class=["tw-menu ", class].concat()
            node_ref=menu
            on:toggle=move |_| untrack(sync_open_state)
            on:keydown=move |event| {
                if event.key() == "Escape" {
                    close()
                }
            }
        >
            <summary class="tw-button" aria-label=label>
                {summary}
            </summary>
            <div on:click=close_after_choice>{move || is_open.get().then(|| children())}</div>
        </details>
    }
}
