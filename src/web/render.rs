//! Renders a page on one Tokio task, with everything that Leptos spawns for it.
//!
//! Reading a signal panics if another thread is writing it at that moment, and a hook's first load writes signals.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, LazyLock, OnceLock},
};

use any_spawner::{CustomExecutor, Executor, PinnedFuture, PinnedLocalFuture};
use axum::{
    body::{Body, to_bytes},
    extract::Request,
    response::Response,
};
use futures::{
    StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
    future::{Either, select},
};
use leptos::prelude::{Owner, provide_context};
use tokio::{runtime::Handle, sync::Semaphore};

use super::{assets, shell::render_shell};
use crate::{
    lazy_chunk::RenderedChunks,
    model::{ErrorCode, Result},
    server::Board,
};

tokio::task_local! {
    /// Sends spawned futures to the task that renders the current page.
    static SPAWN_SENDER: UnboundedSender<PinnedFuture<()>>;
}

/// A Leptos executor that polls futures on the current request's task, or on a new task outside a request.
struct RequestTaskExecutor;

impl CustomExecutor for RequestTaskExecutor {
    fn spawn(&self, future: PinnedFuture<()>) {
        match SPAWN_SENDER.try_get() {
            Ok(sender) => drop(sender.unbounded_send(future)),
            Err(_) => drop(tokio::spawn(future)),
        }
    }

    fn spawn_local(&self, future: PinnedLocalFuture<()>) {
        tokio::task::spawn_local(future);
    }

    fn poll_local(&self) {}
}

/// Sets [`RequestTaskExecutor`] as the global executor, unless one is already set.
pub fn install_executor() {
    let _ = Executor::init_custom_executor(RequestTaskExecutor);
}

/// Renders the page for `request` completely, and adds preload links for the lazy chunks that it uses.
pub async fn render_page(board: Board, request: Request) -> Result<Response> {
    // More concurrent renders would only use more memory and cause more CPU cache misses.
    static RENDER_SEMAPHORE: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(4 * Handle::current().metrics().num_workers()));
    let _queue_permit = board.page_renders().try_acquire()?;
    let _render_permit = RENDER_SEMAPHORE.acquire().await;
    let root_owner = Arc::new(OnceLock::<Owner>::new());
    let owner_cell = root_owner.clone();
    let chunks = RenderedChunks::default();
    let context_chunks = chunks.clone();
    let provide_contexts = move || {
        provide_context(board.clone());
        provide_context(context_chunks.clone());
        if let Some(owner) = Owner::current() {
            let _ = owner_cell.set(owner);
        }
    };
    let render = leptos_axum::render_app_async_with_context(provide_contexts, render_shell);
    let build_response = async {
        let (head, body) = render(request).await.into_parts();
        let html =
            to_bytes(body, usize::MAX).await.map_err(|error| ErrorCode::Internal.with_message(error.to_string()))?;
        let preloads = assets::format_preload_links(&chunks.take());
        let find_head_end = || html.windows(7).position(|tag| tag == b"</head>");
        let html = match (!preloads.is_empty()).then(find_head_end).flatten() {
            Some(index) => [&html[..index], preloads.as_bytes(), &html[index..]].concat().into(),
            None => html,
        };
        Ok(Response::from_parts(head, Body::from(html)))
    };
    let (sender, spawned) = unbounded();
    let build_response = pin!(build_response);
    let combined = select(build_response, spawned.for_each_concurrent(None, |future| future));
    let mut combined = pin!(SPAWN_SENDER.scope(sender, combined));
    // Leptos renders the title under the thread's current owner, which could otherwise be another request's.
    let with_root_owner = poll_fn(|context| match root_owner.get() {
        Some(owner) => owner.with(|| combined.as_mut().poll(context)),
        None => combined.as_mut().poll(context),
    });
    match with_root_owner.await {
        Either::Left((response, _)) => response,
        Either::Right(_) => unreachable!("the channel cannot close while SPAWN_SENDER is in scope"),
    }
}
