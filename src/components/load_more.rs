//! The pagination button.

use leptos::prelude::*;

use super::form::RequestState;
use crate::model::RequestFuture;

/// A button that loads the next page of a list. It is hidden unless `has_more`.
#[component]
pub fn LoadMore(label: &'static str, has_more: Signal<bool>, on_load: Callback<(), RequestFuture>) -> impl IntoView {
    let request_state = RequestState::new();
    view! {
        <div class="tw-load-more" hidden=move || !has_more.get()>
            <button
                type="button"
                class="tw-button"
                aria-busy=request_state.aria_busy()
                on:click=move |_| request_state.send(|| on_load.run(()), drop)
            >
                {label}
            </button>
            {request_state.render_error()}
        </div>
    }
}
