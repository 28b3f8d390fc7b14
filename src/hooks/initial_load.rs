//! A hook's first fetch, which runs during server rendering.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use futures::FutureExt;
use leptos::{prelude::*, reactive::computed::suspense::SuspenseContext, task::spawn_local};
use serde::{Serialize, de::DeserializeOwned};

use crate::{api::ResponseCodec, client, model::Result};

/// A hook's first fetch, as a `Resource` that the server renders. Later responses bypass it, because a view that reads
/// a resource is rebuilt when it refetches, and would lose its drafts.
pub struct InitialLoad<T: Send + Sync + 'static> {
    /// `None` for a remote board, which only the browser can reach.
    resource: Option<Resource<Result<T>, ResponseCodec>>,
    /// Whether the load has ended. It is not a signal, because reading one panics while another thread writes it.
    is_done: StoredValue<Arc<AtomicBool>>,
    finished: Trigger,
}

impl<T: Send + Sync> Clone for InitialLoad<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for InitialLoad<T> {}

impl<T: Clone + Send + Sync + Serialize + DeserializeOwned> InitialLoad<T> {
    /// Starts `fetch`, and passes its result to `apply`.
    pub fn new<F>(
        fetch: impl Fn() -> F + Send + Sync + 'static,
        apply: impl Fn(Result<T>) + Copy + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let load = Self { resource: None, is_done: StoredValue::default(), finished: Trigger::new() };
        let finish = move |response: Result<T>| {
            apply(response);
            load.is_done.try_with_value(|is_done| is_done.store(true, Ordering::Release));
            load.finished.notify();
        };
        if client::get_options().token.is_some() {
            Effect::new(move || spawn_local(untrack(&fetch).map(finish)));
            return load;
        }
        let resource = Resource::new_with_options(
            || (),
            move |()| fetch().inspect(move |response| finish(response.clone())),
            false,
        );
        // On hydration the fetch does not run, because its response is embedded in the page.
        if !cfg!(feature = "ssr")
            && let Some(response) = resource.into_future().now_or_never()
        {
            finish(response);
        }
        Self { resource: Some(resource), ..load }
    }

    pub fn is_done(self) -> bool {
        self.finished.track();
        self.is_done.try_with_value(|is_done| is_done.load(Ordering::Acquire)).unwrap_or(true)
    }

    pub async fn wait_until_done(self) {
        if let Some(resource) = self.resource.filter(|_| !untrack(|| self.is_done())) {
            resource.ready().await;
        }
    }

    /// Makes an enclosing `<Suspense>` wait for the load. Returns `true` if the hook's signals may be read. On the
    /// server they may not until the load is done, because it writes them from another thread.
    pub fn suspend(self) -> bool {
        let is_done = self.is_done();
        if let Some(resource) = self.resource.filter(|_| !is_done && use_context::<SuspenseContext>().is_some()) {
            resource.with(|_| ());
        }
        is_done || !cfg!(feature = "ssr") || self.is_done()
    }
}
