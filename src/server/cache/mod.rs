//! In-memory caches. Everything except partial messages can be reloaded from the database.

pub mod change_notifier;
mod partial_messages;
mod read_through;

use std::sync::Arc;

use change_notifier::{ChangeKey, ChangeNotifier};
use partial_messages::PartialMessages;
use quick_cache::{Weighter, sync::Cache};
use read_through::ReadThroughCache;
use tokio_util::sync::CancellationToken;

use crate::{
    model::{
        ActorId, KeyId, MemberRole, NotificationList, Pagination, ProjectId, TaskFilter, TaskId, TaskList,
        TaskSnapshot, Version, Viewer,
    },
    server::{
        page_budget::EstimateBytes,
        store::{ChangeEvent, actors::ActorRow, credentials::CredentialRow, tasks::TaskHead},
    },
};

const MAX_SNAPSHOT_CACHE_BYTES: u64 = 16 * 1024 * 1024;
const TYPICAL_SNAPSHOT_BYTES: u64 = 16 * 1024;

const MAX_LIST_CACHE_ROWS: u64 = 10_000;

/// Identifies a task list. The actor is the viewer, and is present only if the list depends on them.
pub type TaskListKey = (ProjectId, TaskFilter, Option<ActorId>);

/// The credential and user that a token authenticates.
#[derive(Debug)]
pub struct Identity {
    pub credential: CredentialRow,
    /// Present for a session and for an embed token.
    pub person: Option<ActorRow>,
}

/// This process's caches, which change events invalidate.
pub struct Caches {
    /// Keyed by token hash.
    pub identities: ReadThroughCache<String, Arc<Identity>>,
    /// Project roles. The actor is `None` for a backend key, which has a role in every project that exists.
    pub roles: ReadThroughCache<(ProjectId, Option<ActorId>), Option<MemberRole>>,
    /// Keyed by credential and actor, because all of a host's sessions have the same credential id.
    pub viewers: ReadThroughCache<(KeyId, ActorId), Arc<Viewer>>,
    /// The first page of each actor's notifications, which every page shows.
    pub notification_lists: ReadThroughCache<ActorId, Arc<NotificationList>>,
    pub task_heads: ReadThroughCache<TaskId, TaskHead>,
    /// Task snapshots. They need no invalidation, because one is used only while its version equals the task's.
    pub snapshots: Cache<TaskId, Arc<TaskSnapshot>, SizeWeighter>,
    /// Task list pages, keyed by the project's version, so that all tabs that a change wakes share one query.
    pub task_lists: Cache<(Version, TaskListKey, Pagination), Arc<TaskList>, SizeWeighter>,
    /// The total of each task list. Counting is the only part of a list whose cost grows with the board.
    pub task_counts: Cache<(Version, TaskListKey), u32>,
    pub partial_messages: PartialMessages,
    /// Canceled when the server begins to shut down.
    pub shutdown: CancellationToken,
    pub notifier: ChangeNotifier,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            identities: ReadThroughCache::default(),
            roles: ReadThroughCache::default(),
            viewers: ReadThroughCache::default(),
            task_heads: ReadThroughCache::default(),
            snapshots: Cache::with_weighter(
                (MAX_SNAPSHOT_CACHE_BYTES / TYPICAL_SNAPSHOT_BYTES) as usize,
                MAX_SNAPSHOT_CACHE_BYTES,
                SizeWeighter,
            ),
            task_lists: Cache::with_weighter(MAX_LIST_CACHE_ROWS as usize / 20, MAX_LIST_CACHE_ROWS, SizeWeighter),
            task_counts: Cache::new(1000),
            partial_messages: PartialMessages::default(),
            shutdown: CancellationToken::new(),
            notifier: ChangeNotifier::default(),
            notification_lists: ReadThroughCache::default(),
        }
    }
}

impl Caches {
    /// Invalidates the entries that `events` affect, and then notifies subscribers, so that they read the new data.
    pub fn apply_events(&self, events: &[ChangeEvent]) {
        for event in events {
            match *event {
                ChangeEvent::TaskChanged(task) => {
                    self.task_heads.invalidate(&task.task_id);
                    self.notifier.notify(ChangeKey::Task(task.task_id));
                    self.notifier.notify(ChangeKey::Project(task.project_id));
                }
                ChangeEvent::MessagesChanged(task, thread) => {
                    self.notifier.notify(ChangeKey::TaskMessages(task));
                    self.notifier.notify(ChangeKey::ThreadMessages(thread));
                }
                ChangeEvent::AssignmentAvailable(agent) => {
                    self.notifier.notify(ChangeKey::AgentQueue(agent));
                    self.notifier.notify(ChangeKey::AnyAgentQueue);
                }
                ChangeEvent::NotificationsChanged(actor) => {
                    self.notification_lists.invalidate(&actor);
                    self.notifier.notify(ChangeKey::Notifications(actor));
                }
                ChangeEvent::AccessChanged => {
                    self.identities.invalidate_all();
                    self.roles.invalidate_all();
                    self.viewers.invalidate_all();
                    // Notifications show their projects' names.
                    self.notification_lists.invalidate_all();
                    self.notifier.notify(ChangeKey::Access);
                }
                ChangeEvent::TaskCountsChanged(project) => self.notifier.notify(ChangeKey::TaskCounts(project)),
                ChangeEvent::SettingsChanged => self.notifier.notify(ChangeKey::Settings),
                ChangeEvent::DeliveryQueued => self.notifier.notify(ChangeKey::Delivery),
                ChangeEvent::MessageStreamed(id, ref delta) => {
                    self.partial_messages.apply_delta(id, delta.as_ref());
                    self.apply_events(&[ChangeEvent::MessagesChanged(id.task, id.thread)]);
                }
                ChangeEvent::ListenerDisconnected => self.reset(true),
                ChangeEvent::InvalidateAll => {
                    self.reset(false);
                    self.notifier.notify_all();
                }
            }
        }
    }

    /// Returns the version of `key` to cache a read under, or `None` while the listener is disconnected.
    ///
    /// Call it before that read.
    pub fn get_version(&self, key: ChangeKey) -> Option<Version> {
        (!self.task_heads.is_paused()).then(|| self.notifier.get_latest_version(&[key]))
    }

    /// Clears the caches, and pauses or resumes caching according to `is_paused`.
    fn reset(&self, is_paused: bool) {
        self.identities.reset(is_paused);
        self.roles.reset(is_paused);
        self.viewers.reset(is_paused);
        self.task_heads.reset(is_paused);
        self.notification_lists.reset(is_paused);
        self.snapshots.clear();
        self.task_lists.clear();
    }
}

/// Weighs a snapshot by its estimated bytes, and a task list by its rows.
#[derive(Clone)]
pub struct SizeWeighter;

impl Weighter<TaskId, Arc<TaskSnapshot>> for SizeWeighter {
    fn weight(&self, _: &TaskId, snapshot: &Arc<TaskSnapshot>) -> u64 {
        const ROW_BYTES: usize = 512;
        let TaskSnapshot { item, assignments, comments, workspace } = &**snapshot;
        let text_bytes = item.description.len()
            + item.description_html.len()
            + item.deliverables.iter().map(EstimateBytes::estimate_bytes).sum::<usize>()
            + comments.comments.iter().map(EstimateBytes::estimate_bytes).sum::<usize>()
            + assignments.iter().map(EstimateBytes::estimate_bytes).sum::<usize>();
        let request_bytes =
            serde_json::to_vec(&(&item.pending_question, &item.pending_approval)).map_or(0, |json| json.len());
        let row_count =
            2 + item.deliverables.len() + assignments.len() + comments.comments.len() + workspace.files.len();
        (text_bytes + request_bytes + row_count * ROW_BYTES) as u64
    }
}

impl Weighter<(Version, TaskListKey, Pagination), Arc<TaskList>> for SizeWeighter {
    fn weight(&self, _: &(Version, TaskListKey, Pagination), list: &Arc<TaskList>) -> u64 {
        list.tasks.len() as u64 + 1
    }
}
