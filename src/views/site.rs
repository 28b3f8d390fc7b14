//! Lets a view set the document title and response status in the standalone app.

use leptos::prelude::*;

use crate::model::ErrorCode;

/// Context with functions that set page-level metadata. A host app does not provide it, so its pages are unaffected.
#[derive(Clone, Copy)]
pub struct PageMetadata {
    pub render_title: fn(Signal<String>) -> AnyView,
    pub set_status: fn(ErrorCode),
}

/// Sets the document title to `text` if [`PageMetadata`] is provided.
#[component]
pub fn PageTitle(#[prop(into)] text: Signal<String>) -> impl IntoView {
    use_context::<PageMetadata>().map(|metadata| (metadata.render_title)(text))
}
