//! The routes and pages of the Taskwatch app.

mod board;
mod browser_agent;
mod chats;
mod desktop_notifications;
#[cfg(feature = "hydrate")]
mod element;
mod home;
mod inbox;
mod invite;
mod layout;
mod page_metadata;
mod projects;
mod routes;
mod session;
mod settings;
mod shortcuts;
mod sign_in;
mod task;

use leptos::prelude::*;
use leptos_router::{components::Router, hooks::use_params_map};

use crate::hooks::provide_taskwatch;

/// The root component: provides the shared contexts and renders the routes.
#[component]
pub fn App() -> impl IntoView {
    leptos_meta::provide_meta_context();
    provide_taskwatch();
    page_metadata::provide_page_context();
    Effect::new(|| {
        if let Some(html) = document().document_element() {
            let _ = html.set_attribute("data-hydrated", "");
        }
    });
    view! {
        <Router>
            <routes::AppRoutes />
        </Router>
    }
}

/// Returns the route parameter `name` as an id. An invalid one becomes the default id, which results in a 404.
fn use_id<T>(name: &'static str) -> Memo<T>
where
    T: std::str::FromStr + Copy + Default + PartialEq + Send + Sync + 'static,
{
    let params = use_params_map();
    // During navigation, the old page briefly sees the new page's parameters.
    Memo::new(move |previous| {
        params.read().get_str(name).map_or(previous.copied().unwrap_or_default(), |id| id.parse().unwrap_or_default())
    })
}

/// Returns the value of `name` in the raw query string `search`. The router's own query map decodes each value twice.
fn get_query_value(search: &str, name: &str) -> Option<String> {
    let value = search.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_encoding::percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into())
}

/// The wasm entry point: loads the chunks that the server rendered, then hydrates the page.
#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn hydrate() -> Result<(), wasm_bindgen::JsError> {
    console_error_panic_hook::set_once();
    routes::LISTS.load_if_rendered().await?;
    routes::FORMS.load_if_rendered().await?;
    crate::views::TASK_PANELS.load_if_rendered().await?;
    crate::views::QUESTION.load_if_rendered().await?;
    crate::views::APPROVAL.load_if_rendered().await?;
    leptos::mount::hydrate_body(App);
    Ok(())
}
