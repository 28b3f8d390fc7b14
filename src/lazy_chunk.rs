//! Lazy-loaded views. Only Taskwatch's own wasm bundle is split into chunks; a host's bundle contains every view.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use leptos::prelude::*;
use or_poisoned::OrPoisoned;

use crate::{
    client::tr,
    model::{Error, ErrorCode, RequestFuture, Result},
};

/// A wasm chunk that is fetched on first use, and builds a view from `Props`.
pub struct LazyChunk<Props> {
    pub name: &'static str,
    pub load: fn() -> RequestFuture<ViewBuilder<Props>>,
}

type ViewBuilder<Props> = fn(Props) -> AnyView;

/// Defines a [`LazyChunk`] constant: `lazy_chunk!(NAME = file_name, build: Props)`. Code that only `build` uses goes in
/// that chunk.
macro_rules! lazy_chunk {
    ($visibility:vis $constant:ident = $name:ident, $build:ident: $props:ty) => {
        $visibility const $constant: $crate::lazy_chunk::LazyChunk<$props> = {
            #[cfg(split)]
            #[leptos::wasm_split::wasm_split($name, wasm_split_path = leptos::wasm_split, fallible)]
            fn load() -> Result<fn($props) -> AnyView, leptos::wasm_split::SplitLoaderError> {
                Ok($build)
            }
            #[cfg(not(split))]
            async fn load() -> Result<fn($props) -> AnyView, ()> {
                Ok($build)
            }
            $crate::lazy_chunk::LazyChunk {
                name: stringify!($name),
                load: || Box::pin(async { load().await.map_err(|_| $crate::lazy_chunk::chunk_load_error()) }),
            }
        };
    };
}
pub(crate) use lazy_chunk;

/// Returns the error for a chunk that failed to load. A server upgrade removes the previous version's chunks.
pub fn chunk_load_error() -> Error {
    ErrorCode::Unreachable.with_message(tr("This could not be loaded. Trying again; if that fails, reload the page."))
}

/// Server-side context that collects the names of the chunks that a page renders. They must load before the page
/// hydrates.
#[derive(Clone, Default)]
pub struct RenderedChunks(Arc<Mutex<Vec<&'static str>>>);

impl RenderedChunks {
    pub fn take(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.0.lock().or_poisoned())
    }
}

impl<Props: Send + Sync + 'static> LazyChunk<Props> {
    /// Renders the chunk's view for `props`. Until the chunk has loaded, it renders a placeholder and retries after
    /// each failure.
    pub fn view(&self, props: Props) -> AnyView {
        if let Some(rendered) = cfg!(feature = "ssr").then(use_context::<RenderedChunks>).flatten() {
            rendered.0.lock().or_poisoned().push(self.name);
        }
        let mut loading = (self.load)();
        match (&mut loading).now_or_never() {
            Some(Ok(build)) => untrack(|| build(props)),
            first_result => {
                let load = self.load;
                let state = RwSignal::new(None);
                let mut attempt = first_result.map_or(loading, |result| Box::pin(std::future::ready(result)));
                leptos::task::spawn_local(async move {
                    loop {
                        if let Ok(build) = attempt.await {
                            state.try_set(Some(Ok(Box::new(move || build(props)) as DeferredView)));
                            return;
                        }
                        if !wait_to_retry(state).await {
                            return;
                        }
                        attempt = load();
                    }
                });
                render_when_loaded(state)
            }
        }
    }

    /// Loads the chunk if the server rendered it in this page.
    #[cfg(all(feature = "app", feature = "hydrate"))]
    pub async fn load_if_rendered(self) -> Result<()> {
        if let Ok(Some(_)) = document().query_selector(&["link[data-part=", self.name, "]"].concat()) {
            (self.load)().await?;
        }
        Ok(())
    }
}

type DeferredView = Box<dyn FnOnce() -> AnyView + Send + Sync>;

/// `None` while the chunk is loading.
type LoadState = RwSignal<Option<Result<DeferredView>>>;

/// Shows the load error, then waits before the next attempt. Returns `false` if the view has been unmounted.
async fn wait_to_retry(state: LoadState) -> bool {
    state.try_set(Some(Err(chunk_load_error())));
    gloo_timers::future::sleep(std::time::Duration::from_secs(5)).await;
    !state.is_disposed()
}

fn render_when_loaded(state: LoadState) -> AnyView {
    let view = move || {
        state.track();
        match state.write_untracked().take() {
            None => view! { <div aria-busy="true"></div> }.into_any(),
            Some(Ok(build)) => untrack(build),
            Some(Err(error)) => view! {
                <p class="tw-banner" role="alert">
                    {error.message}
                </p>
            }
            .into_any(),
        }
    };
    view.into_any()
}
