//! The app's WebMCP tools, with their confirmation dialog and activity panel.

mod confirmation;
mod indicator;
mod input;
mod reads;
mod writes;

use std::sync::Arc;

use confirmation::ConfirmationQueue;
use input::RouteIds;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use super::session::Session;
use crate::{
    hooks::QueryInvalidator,
    lazy_chunk::lazy_chunk,
    model::{ErrorCode, Viewer},
    webmcp::{ActivityOptions, Browser, Guard, ToolError, on_verified, provide_tool_guard, use_tools},
};

/// The context that each tool call receives: the signed-in user.
type ToolUser = Arc<Viewer>;

/// Loads and renders the tools after hydration, if the browser supports WebMCP.
pub fn render_if_supported(session: Session) -> impl IntoView {
    let is_supported = RwSignal::new(false);
    Effect::new(move || is_supported.set(Browser::is_supported()));
    move || is_supported.get().then(|| BROWSER_AGENT.view(session))
}

lazy_chunk!(BROWSER_AGENT = browser_agent, render_browser_agent: Session);

/// Registers the tools for the current route while a user is signed in, and renders the dialog and activity panel.
fn render_browser_agent(session: Session) -> AnyView {
    let path = use_location().pathname;
    let confirmations = ConfirmationQueue::new();
    let invalidator = expect_context::<QueryInvalidator>();
    let route_ids = Memo::new(move |_| RouteIds::from_path(&path.read()));
    let is_signed_in = Memo::new(move |_| session.authenticated_viewer().is_some());
    let signed_out_error = || ToolError::new(ToolError::AUTHORIZATION_DENIED, "Nobody is signed in.");
    provide_tool_guard(|| {
        Guard::new(Browser, async move || untrack(|| session.authenticated_viewer()).ok_or_else(signed_out_error))
    });
    use_tools(move |guard| {
        if !is_signed_in.get() {
            return Ok(Vec::new());
        }
        let reads = reads::build_tools(route_ids.get()).map(|tool| guard.expose(tool));
        let writes = writes::build_tools(route_ids.get(), confirmations, invalidator).map(|tool| guard.expose(tool));
        reads.into_iter().chain(writes).collect()
    });
    // Lists, and a task whose response was lost, would otherwise be stale until the next push or poll.
    on_verified(ActivityOptions::default(), move || invalidator.refetch_all());
    view! {
        {confirmations.render_dialog()}
        {indicator::render_activity()}
    }
    .into_any()
}

impl From<crate::model::Error> for ToolError {
    fn from(error: crate::model::Error) -> Self {
        let code = match error.code {
            ErrorCode::Invalid | ErrorCode::UnsupportedField => Self::INVALID_INPUT,
            ErrorCode::Unauthenticated | ErrorCode::Forbidden => Self::AUTHORIZATION_DENIED,
            other => other.as_str(),
        };
        Self::new(code, error.message)
    }
}
