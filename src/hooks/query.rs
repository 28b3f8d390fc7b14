//! A value that is rendered on the server, then kept up to date by polling and push.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use leptos::prelude::*;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    PollOptions,
    initial_load::InitialLoad,
    poller::{PollSource, Poller},
    task_state::set_if_changed,
};
use crate::model::{Error, ErrorCode, RequestFuture, Result, Topic, Version, Versioned};

type FetchFn<T> = Arc<dyn Fn() -> BoxFuture<'static, Result<Versioned<T>>> + Send + Sync>;

/// The bounds on the data of a [`Query`].
pub trait QueryData: Clone + Default + PartialEq + Send + Sync + Serialize + DeserializeOwned + 'static {}
impl<T: Clone + Default + PartialEq + Send + Sync + Serialize + DeserializeOwned + 'static> QueryData for T {}

struct QueryState<T> {
    fetch: FetchFn<T>,
    options: PollOptions,
    version: Option<Version>,
    /// Only the latest request's response is stored, because the query's arguments can change.
    latest_request_id: u64,
}

/// The cached result of a fetch function, with its error and its poller.
pub struct Query<T: QueryData> {
    data: RwSignal<T>,
    topic: Option<Topic>,
    state: StoredValue<QueryState<T>>,
    initial_load: InitialLoad<Versioned<T>>,
    poller: Poller,
}

impl<T: QueryData> Clone for Query<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: QueryData> Copy for Query<T> {}

impl<T: QueryData> Query<T> {
    /// Starts the initial load with `fetch`. If `topic` is `None`, the query neither polls nor subscribes to push.
    pub fn new<F>(topic: Option<Topic>, options: PollOptions, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Versioned<T>>> + Send + 'static,
    {
        let fetch: FetchFn<T> = Arc::new(move || untrack(&fetch).boxed());
        let data = RwSignal::new(T::default());
        let poller = Poller::new();
        let state = StoredValue::new(QueryState { fetch: fetch.clone(), options, version: None, latest_request_id: 0 });
        let apply = move |response: Result<Versioned<T>>| match response {
            Ok(response) => {
                state.try_update_value(|state| state.version = Some(response.version));
                set_if_changed(data, response.data);
            }
            Err(error) => set_if_changed(poller.error, Some(error)),
        };
        let initial_load = untrack(|| InitialLoad::new(move || fetch(), apply));
        let query = Self { data, topic, state, initial_load, poller };
        poller.start(query, move || initial_load.is_done());
        query
    }

    /// Refetches whenever the value of `key` changes. The previous data stays until the response arrives.
    pub fn refetch_on_change<K: Clone + PartialEq + 'static>(self, key: impl Fn() -> K + 'static) -> Self {
        let mut fetched_key = untrack(&key);
        Effect::new(move || {
            let current_key = key();
            if self.initial_load.is_done() && std::mem::replace(&mut fetched_key, current_key.clone()) != current_key {
                drop(self.refetch());
            }
        });
        self
    }

    /// Calls `read` with the data, subscribes to it, and suspends until the initial load is done.
    pub fn with<U>(self, read: impl FnOnce(&T) -> U) -> U {
        if self.initial_load.suspend() { self.data.with(read) } else { read(&T::default()) }
    }

    /// Applies `update` to the cached data. Returns `None` if the query has been disposed of.
    pub fn update<U>(self, update: impl FnOnce(&mut T) -> U) -> Option<U> {
        self.data.try_update(update)
    }

    /// Calls `read` with the data, without subscribing or suspending. Returns `None` if the query has been disposed of.
    pub fn peek<U>(self, read: impl FnOnce(&T) -> U) -> Option<U> {
        self.data.try_with_untracked(read)
    }

    /// Returns a future that resolves when the initial load has succeeded or failed.
    pub fn wait_until_loaded(self) -> BoxFuture<'static, ()> {
        self.initial_load.wait_until_done().boxed()
    }

    pub fn is_loading(self) -> bool {
        self.initial_load.suspend();
        !self.initial_load.is_done()
    }

    pub fn error(self) -> Option<Error> {
        self.initial_load.suspend().then(|| self.poller.error.get()).flatten()
    }

    pub fn refetch(self) -> RequestFuture {
        self.poller.refetch()
    }
}

impl<T> Query<Option<T>>
where
    Option<T>: QueryData,
{
    /// Creates a query for data that has no default value, and so is `None` until it has loaded.
    pub fn new_optional<F: Future<Output = Result<Versioned<T>>> + Send + 'static>(
        topic: Topic,
        options: PollOptions,
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        Self::new(Some(topic), options, move || {
            fetch().map(|response| response.map(|Versioned { version, data }| Versioned { version, data: Some(data) }))
        })
    }

    /// Creates a query without polling or push, for data that only the current user's actions change.
    pub fn new_manual<F: Future<Output = Result<T>> + Send + 'static>(
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        Self::new(None, PollOptions::default(), move || {
            fetch().map(|response| Ok(Versioned { version: Version::default(), data: Some(response?) }))
        })
    }
}

impl<T: QueryData> PollSource for Query<T> {
    fn fetch(&self) -> RequestFuture {
        let Self { data, state, .. } = *self;
        state.update_value(|state| state.latest_request_id += 1);
        let (request_id, fetch) = state.with_value(|state| (state.latest_request_id, state.fetch.clone()));
        let store = move |version, value| {
            if state.try_with_value(|state| state.latest_request_id == request_id) == Some(true) {
                state.update_value(|state| state.version = version);
                set_if_changed(data, value);
            }
        };
        let apply = move |response: Result<Versioned<T>>| {
            // The resource was deleted, or the user has lost access to it.
            if response.as_ref().is_err_and(|error| error.code == ErrorCode::NotFound) {
                store(None, T::default());
            }
            response.map(|response| store(Some(response.version), response.data))
        };
        fetch().map(apply).boxed_local()
    }

    fn interval(&self) -> Option<Duration> {
        self.topic.and(self.state.with_value(|state| state.options.get_interval(None)))
    }

    fn revalidates_on_focus(&self) -> bool {
        self.state.with_value(|state| state.options.revalidate_on_focus)
    }

    fn is_notifications(&self) -> bool {
        self.topic == Some(Topic::Notifications)
    }

    fn topic(&self) -> Option<Topic> {
        self.topic.filter(|_| self.state.with_value(|state| state.options.push))
    }

    fn version(&self) -> Option<Version> {
        self.state.with_value(|state| state.version)
    }
}
