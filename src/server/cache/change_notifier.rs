//! Wakes long-polling claims and WebSocket subscriptions when the data that they watch changes.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    model::{ActorId, AgentId, ProjectId, TaskId, ThreadId, Version},
    server::store::new_id,
};

/// Identifies data that can be watched for changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ChangeKey {
    Task(TaskId),
    /// Any task of the project.
    Project(ProjectId),
    TaskCounts(ProjectId),
    Notifications(ActorId),
    /// The messages of every thread on a task.
    TaskMessages(TaskId),
    ThreadMessages(ThreadId),
    /// The assignments that this agent can claim.
    AgentQueue(AgentId),
    AnyAgentQueue,
    Access,
    Settings,
    Delivery,
}

impl ChangeKey {
    /// Returns `true` for keys of unbounded cardinality. Their channels exist only while they have a receiver.
    fn is_ephemeral(self) -> bool {
        matches!(self, Self::Task(_) | Self::TaskMessages(_) | Self::ThreadMessages(_))
    }
}

/// Holds the version of the last change to each key. Versions increase with time, across restarts too.
pub struct ChangeNotifier {
    channels: Mutex<HashMap<ChangeKey, watch::Sender<Version>>>,
    /// The version of a key that has no channel.
    base_version: watch::Sender<Version>,
}

impl Default for ChangeNotifier {
    fn default() -> Self {
        Self { channels: Mutex::default(), base_version: watch::Sender::new(new_id()) }
    }
}

impl ChangeNotifier {
    /// Gives `key` a new version, and wakes its subscribers.
    pub fn notify(&self, key: ChangeKey) {
        let mut channels = self.channels.lock();
        if let Some(channel) = channels.get(&key) {
            channel.send_replace(new_id());
        } else if !key.is_ephemeral() {
            channels.insert(key, watch::Sender::new(new_id()));
        }
    }

    /// Gives every key a new version, and wakes all subscribers.
    pub fn notify_all(&self) {
        let channels = self.channels.lock();
        let version = new_id();
        for channel in channels.values().chain([&self.base_version]) {
            channel.send_replace(version);
        }
    }

    /// Returns a receiver of the versions of `key`.
    pub fn subscribe(&self, key: ChangeKey) -> watch::Receiver<Version> {
        // A recent change to an ephemeral key may not have been recorded.
        let initial_version = || if key.is_ephemeral() { new_id() } else { *self.base_version.borrow() };
        self.channels.lock().entry(key).or_insert_with(|| watch::Sender::new(initial_version())).subscribe()
    }

    /// Returns the greatest version among `keys`.
    pub fn get_latest_version(&self, keys: &[ChangeKey]) -> Version {
        let channels = self.channels.lock();
        keys.iter().filter_map(|key| Some(*channels.get(key)?.borrow())).max().unwrap_or(*self.base_version.borrow())
    }

    /// Removes the channels of ephemeral keys that have no receiver.
    pub fn evict_unwatched(&self) {
        self.channels.lock().retain(|key, channel| !key.is_ephemeral() || channel.receiver_count() > 0);
    }
}
