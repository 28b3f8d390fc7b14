//! The task cache, which shares one entry among all hooks that subscribe to the same task.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use leptos::prelude::*;
use or_poisoned::OrPoisoned;
use reactive_stores::Store;

use super::{
    PollOptions,
    poller::{PollSource, Poller},
    socket::Socket,
    task_entry::TaskEntry,
    task_state::TaskState,
};
use crate::{
    client::{self, Options},
    model::{ProjectId, Result, TaskId, TaskRef, TaskUpdate, Version},
};

#[derive(Clone)]
struct TaskCache {
    owner: Owner,
    shared: Arc<Mutex<CacheEntries>>,
}

#[derive(Default)]
struct CacheEntries {
    by_task: HashMap<TaskRef, (Owner, TaskEntry)>,
    last_subscriber_id: u64,
}

/// Like [`provide_taskwatch`], with `options` for a mounted or remote board, or for translations. A page has one set of
/// options.
pub fn provide_taskwatch_with_options(options: Options) {
    client::provide_options(options);
    provide_taskwatch();
    super::token::watch_token();
}

/// Provides the cache and the WebSocket that all hooks in this component's descendants share.
pub fn provide_taskwatch() {
    client::double_click::install_guard();
    Socket::provide();
    let cache = TaskCache { owner: Owner::new(), shared: Arc::default() };
    provide_context(QueryInvalidator { cache: StoredValue::new(cache.clone()), refetch_trigger: Trigger::new() });
    provide_context(cache);
}

impl TaskCache {
    fn lock_entries(&self) -> MutexGuard<'_, CacheEntries> {
        self.shared.lock().or_poisoned()
    }

    /// Returns the entry for `task`, and subscribes to it until the current owner is cleaned up. The entry is disposed
    /// of with its last subscriber.
    fn subscribe(&self, task: TaskRef, options: PollOptions) -> TaskEntry {
        let mut entries = self.lock_entries();
        entries.last_subscriber_id += 1;
        let subscriber_id = entries.last_subscriber_id;
        let &mut (_, entry) = entries.by_task.entry(task).or_insert_with(|| {
            let owner = self.owner.child();
            let entry = owner.with(|| untrack(|| TaskEntry::new(task)));
            (owner, entry)
        });
        update_subscribers(entry, |subscribers| subscribers.push((subscriber_id, options)));

        let cache = self.clone();
        on_cleanup(move || {
            update_subscribers(entry, |subscribers| subscribers.retain(|(id, _)| *id != subscriber_id));
            if entry.subscribers.try_with_value(Vec::is_empty) != Some(false) {
                let removed = cache.lock_entries().by_task.remove(&task);
                if let Some((owner, _)) = removed {
                    owner.cleanup();
                }
            }
        });
        entry
    }
}

/// Applies `update` to the subscribers of `entry`, and restarts its timer if the poll interval changed.
fn update_subscribers(entry: TaskEntry, update: impl FnOnce(&mut Vec<(u64, PollOptions)>)) {
    if cfg!(feature = "ssr") || entry.subscribers.is_disposed() {
        entry.subscribers.try_update_value(update);
        return;
    }
    let previous_interval = entry.interval();
    entry.subscribers.update_value(update);
    if entry.interval() != previous_interval {
        entry.poller.schedule();
    }
}

/// A hook's subscription to the task that its input signals currently identify.
#[derive(Clone, Copy)]
pub struct TaskSubscription(Memo<TaskEntry>);

impl TaskSubscription {
    pub fn new(project_id: Signal<ProjectId>, task_id: Signal<TaskId>, options: PollOptions) -> Self {
        let cache = use_context::<TaskCache>()
            .expect("call provide_taskwatch() above the components that use Taskwatch's hooks");
        let task = Memo::new(move |_| TaskRef { project_id: project_id.get(), task_id: task_id.get() });
        let entry = Memo::new(move |_| cache.subscribe(task.get(), options.clone()));
        // Subscribing eagerly makes the server and the browser create their resources in the same order.
        entry.get_untracked();
        Self(entry)
    }

    pub fn entry(self) -> TaskEntry {
        self.0.get_untracked()
    }

    /// Derives a signal from the current entry. On the server, `read` gets an empty entry until the initial load is
    /// done.
    pub fn derive_signal<T: Send + Sync + 'static>(
        self,
        read: impl Fn(TaskEntry) -> T + Send + Sync + 'static,
    ) -> Signal<T> {
        Signal::derive(move || {
            let entry = self.0.get();
            read(if entry.initial_load.suspend() {
                entry
            } else {
                TaskEntry { state: Store::default(), poller: Poller::new(), ..entry }
            })
        })
    }

    pub fn derive_field<T: Send + Sync + 'static>(
        self,
        read: impl Fn(Store<TaskState>) -> T + Send + Sync + 'static,
    ) -> Signal<T> {
        self.derive_signal(move |entry| read(entry.state))
    }

    pub fn derive_loading(self) -> Signal<bool> {
        self.derive_signal(|entry| !entry.initial_load.is_done())
    }
}

/// Updates the mounted hooks after a mutation that none of them sent.
#[derive(Clone, Copy)]
pub struct QueryInvalidator {
    cache: StoredValue<TaskCache>,
    pub(super) refetch_trigger: Trigger,
}

impl QueryInvalidator {
    /// Calls `send` with the cached version of `task`, and applies the response to its entry if it is cached.
    pub async fn mutate_task(
        self,
        task: TaskRef,
        send: impl AsyncFnOnce(Option<Version>) -> Result<TaskUpdate>,
    ) -> Result<TaskRef> {
        match self
            .cache
            .try_with_value(|cache| cache.lock_entries().by_task.get(&task).map(|(_, entry)| *entry))
            .flatten()
        {
            Some(entry) => entry.send_and_apply(send).await?,
            None => {
                send(None).await?;
            }
        }
        Ok(task)
    }

    /// Makes every mounted hook refetch.
    pub fn refetch_all(self) {
        self.refetch_trigger.notify();
    }
}
