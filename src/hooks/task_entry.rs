//! The cache entry for one task.

use std::time::Duration;

use futures::FutureExt;
use leptos::prelude::*;
use reactive_stores::Store;

use super::{
    Mutations, PollOptions,
    initial_load::InitialLoad,
    mutations::fingerprint_request,
    poller::{PollSource, Poller},
    task_state::{self, TaskState, TaskStateStoreFields},
};
use crate::{
    api,
    model::{ErrorCode, MemberRole, RequestFuture, Result, TaskAction, TaskRef, TaskUpdate, Topic, Version},
};

/// One task's state, poller and mutations, shared by every hook that subscribes to it.
#[derive(Clone, Copy)]
pub struct TaskEntry {
    pub task: TaskRef,
    pub state: Store<TaskState>,
    pub initial_load: InitialLoad<TaskUpdate>,
    pub poller: Poller,
    pub mutations: Mutations,
    /// The subscriber id and poll options of each mounted hook.
    pub subscribers: StoredValue<Vec<(u64, PollOptions)>>,
}

impl PartialEq for TaskEntry {
    /// Compares by identity: each entry has its own error signal.
    fn eq(&self, other: &Self) -> bool {
        self.poller.error == other.poller.error
    }
}

impl TaskEntry {
    pub fn new(task: TaskRef) -> Self {
        let state = Store::new(TaskState::default());
        let poller = Poller::new();
        let initial_load = InitialLoad::new(
            move || api::poll_task(task.project_id, task.task_id, None),
            move |response| match response {
                Ok(update) => task_state::apply_update(state, None, update),
                Err(error) => drop(poller.error.try_set(Some(error))),
            },
        );
        let entry = Self {
            task,
            state,
            initial_load,
            poller,
            mutations: Mutations::persistent(&task.task_id),
            subscribers: StoredValue::new(Vec::new()),
        };
        poller.start(entry, move || initial_load.is_done());
        entry
    }

    /// Calls `send` with the cached version and an operation id, and applies the response. `request` is the fingerprint
    /// that identifies a retry.
    pub fn mutate<F>(self, request: String, send: impl FnOnce(Option<Version>, String) -> F + 'static) -> RequestFuture
    where
        F: Future<Output = Result<TaskUpdate>> + 'static,
    {
        self.mutations.send(request, async move |operation_id| {
            self.send_and_apply(async |cached_version| send(cached_version, operation_id).await).await
        })
    }

    /// Calls `send` with the cached version, and applies the response to the entry.
    pub async fn send_and_apply(self, send: impl AsyncFnOnce(Option<Version>) -> Result<TaskUpdate>) -> Result<()> {
        let cached_version = task_state::get_version(self.state);
        let response = send(cached_version).await;
        // The cached status is stale: the page offered an action that the task no longer allows.
        if response.as_ref().is_err_and(|error| error.code == ErrorCode::TaskClosed) {
            drop(self.poller.refetch());
        }
        task_state::apply_update(self.state, cached_version, response?);
        self.poller.record_mutation_response();
        Ok(())
    }

    pub fn act(self, action: TaskAction) -> RequestFuture {
        self.mutate(fingerprint_request(&action, &[]), move |cached_version, id| {
            api::act_on_task(self.task, action, cached_version, Some(id))
        })
    }

    /// Returns the interval and `revalidate_on_focus` of each subscriber that polls in the task's current status.
    fn list_poll_settings(&self) -> Vec<(Duration, bool)> {
        let status = self.state.item().with_untracked(|item| item.as_ref().map(|item| item.status.clone()));
        let get_settings = |(_, options): &(u64, PollOptions)| {
            Some((options.get_interval(status.as_ref())?, options.revalidate_on_focus))
        };
        self.subscribers.with_value(|subscribers| subscribers.iter().filter_map(get_settings).collect())
    }
}

impl PollSource for TaskEntry {
    fn fetch(&self) -> RequestFuture {
        let Self { task, state, .. } = *self;
        let cached_version = task_state::get_version(state);
        let apply = move |response: Result<TaskUpdate>| {
            if response.as_ref().is_err_and(|error| error.code == ErrorCode::NotFound) {
                task_state::clear(state);
            }
            response.map(|update| task_state::apply_update(state, cached_version, update))
        };
        api::poll_task(task.project_id, task.task_id, cached_version).map(apply).boxed_local()
    }

    fn interval(&self) -> Option<Duration> {
        self.list_poll_settings().into_iter().map(|(interval, _)| interval).min()
    }

    fn revalidates_on_focus(&self) -> bool {
        self.list_poll_settings().into_iter().any(|(_, on_focus)| on_focus)
    }

    fn topic(&self) -> Option<Topic> {
        self.subscribers
            .with_value(|subscribers| subscribers.iter().any(|(_, options)| options.push))
            .then_some(Topic::Task(self.task))
    }

    fn version(&self) -> Option<Version> {
        task_state::get_version(self.state)
    }

    fn role(&self) -> Option<MemberRole> {
        self.state.role().try_get_untracked().flatten()
    }
}
