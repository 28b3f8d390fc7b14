//! Sets the document title and the response status, which views do only in the standalone app.

use leptos::prelude::*;
use leptos_meta::Title;

use crate::{
    components::{HasAppPages, form::escape_html},
    model::ErrorCode,
    views::PageMetadata,
};

/// Provides the contexts that tell views and components that they are in the standalone app.
pub fn provide_page_context() {
    provide_context(PageMetadata { render_title, set_status: set_response_status });
    provide_context(HasAppPages);
}

/// Context with the unread notification count, which prefixes the document title.
#[derive(Clone, Copy)]
pub struct UnreadCount(pub Signal<u32>);

fn render_title(text: Signal<String>) -> AnyView {
    let unread = use_context::<UnreadCount>();
    // The server renders the title last, when `text` may already be disposed.
    let initial_text = text.get_untracked();
    let title = move || {
        let unread = unread.and_then(|UnreadCount(count)| count.try_get()).filter(|count| *count > 0);
        let unread = unread.map(|count| format!("({count}) ")).unwrap_or_default();
        let text = text.try_get().unwrap_or_else(|| initial_text.clone());
        format!("{unread}{} · Taskwatch", if cfg!(feature = "ssr") { escape_html(&text) } else { text })
    };
    view! { <Title text=title /> }.into_any()
}

/// Sets the HTTP status of the server-rendered response from `code`. Does nothing in the browser.
pub fn set_response_status(code: ErrorCode) {
    #[cfg(feature = "ssr")]
    if let (Some(response), Ok(status)) = (use_context::<leptos_axum::ResponseOptions>(), code.http_status().try_into())
    {
        response.set_status(status);
    }
    #[cfg(not(feature = "ssr"))]
    let _ = code;
}
