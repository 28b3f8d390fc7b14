//! Topic subscriptions and versioned reads. A subscriber is authorized again before every message.

use std::time::Duration;

use futures::{FutureExt, Stream, future::select_all};
use tokio::{
    sync::{Semaphore, watch},
    time::Instant,
};

use super::{Board, Caller};
use crate::{
    model::{MemberRole, MessageSource, PushMessage, Result, Topic, TopicState, Version, Versioned},
    server::cache::change_notifier::ChangeKey,
};

/// The minimum interval between pushes for a topic other than a task or messages.
const LIST_PUSH_INTERVAL: Duration = Duration::from_millis(200);
/// The minimum interval between pushes for [`Topic::Messages`].
const MESSAGE_PUSH_INTERVAL: Duration = Duration::from_millis(80);
const SETTINGS_KEYS: [ChangeKey; 2] = [ChangeKey::Access, ChangeKey::Settings];

struct TopicSubscription {
    board: Board,
    caller: Caller,
    topic: Topic,
    receivers: Vec<watch::Receiver<Version>>,
    last_sent: Option<(TopicState, Instant)>,
}

impl Board {
    /// Streams the state of `topic`: immediately, and after each change. After an error, the client should subscribe
    /// again.
    pub fn subscribe(&self, caller: &Caller, topic: Topic) -> impl Stream<Item = Result<PushMessage>> + use<> {
        let subscription = TopicSubscription {
            board: self.clone(),
            caller: caller.clone(),
            topic,
            receivers: Vec::new(),
            last_sent: None,
        };
        futures::stream::unfold(subscription, async |mut subscription| {
            Some((subscription.next_message().await, subscription))
        })
    }

    /// Returns the result of `read` with the version of `topic`. The version is read first, so the data is at least
    /// that new.
    pub(super) async fn read_versioned<T>(
        &self,
        caller: &Caller,
        topic: Topic,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Versioned<T>> {
        let version = self.caches().notifier.get_latest_version(&self.authorize_topic(caller, topic).await?);
        Ok(Versioned { version, data: read.await? })
    }

    /// Returns the result of `read`, which must authorize the caller itself, with the version of [`Topic::Settings`].
    pub async fn read_versioned_settings<T>(&self, read: impl Future<Output = Result<T>>) -> Result<Versioned<T>> {
        let version = self.caches().notifier.get_latest_version(&SETTINGS_KEYS);
        Ok(Versioned { version, data: read.await? })
    }

    /// Checks that `caller` may read `topic`, and returns the change keys that `topic` depends on.
    async fn authorize_topic(&self, caller: &Caller, topic: Topic) -> Result<Vec<ChangeKey>> {
        Ok(match topic {
            Topic::Task(task) => {
                self.authorize_task(caller, task, MemberRole::Viewer).await?;
                vec![ChangeKey::Task(task.task_id)]
            }
            Topic::Project(id) => {
                self.authorize(caller, id, MemberRole::Viewer).await?;
                vec![ChangeKey::Project(id)]
            }
            Topic::Messages(source) => {
                self.authorize_messages(caller, source).await?;
                match source {
                    MessageSource::Task(task) => vec![ChangeKey::TaskMessages(task.task_id)],
                    MessageSource::Thread(thread) => vec![ChangeKey::ThreadMessages(thread)],
                }
            }
            Topic::Notifications => vec![ChangeKey::Notifications(caller.require_actor()?)],
            Topic::Account => {
                caller.require_person()?;
                vec![ChangeKey::Access]
            }
            Topic::Settings => {
                caller.require_person()?;
                SETTINGS_KEYS.into()
            }
            Topic::Inbox => self
                .get_viewer(caller)
                .await?
                .projects
                .iter()
                .map(|project| ChangeKey::Project(project.id))
                .chain([ChangeKey::Access])
                .collect(),
        })
    }
}

impl TopicSubscription {
    /// Waits until the topic's state differs from the last one sent. The first call returns the current state.
    async fn next_message(&mut self) -> Result<PushMessage> {
        loop {
            if let Some((_, sent_at)) = self.last_sent {
                let _changed = select_all(self.receivers.iter_mut().map(|receiver| receiver.changed().boxed())).await;
                match self.topic {
                    Topic::Task(_) => {}
                    Topic::Messages(_) => tokio::time::sleep_until(sent_at + MESSAGE_PUSH_INTERVAL).await,
                    _ => tokio::time::sleep_until(sent_at + LIST_PUSH_INTERVAL).await,
                }
            }
            // Boxed, so that an idle socket does not reserve memory for this future.
            let state = Box::pin(self.refresh_state()).await?;
            if self.last_sent.is_none_or(|(sent, _)| sent != state) {
                self.last_sent = Some((state, Instant::now()));
                return Ok(PushMessage::At(self.topic, state));
            }
        }
    }

    /// Revalidates the credential and reads the topic's state, which is the default state if access is denied.
    async fn refresh_state(&mut self) -> Result<TopicState> {
        // One change can wake every socket, and together they would fill the database's queue.
        static CONCURRENT_REFRESHES: Semaphore = Semaphore::const_new(64);
        let _permit = CONCURRENT_REFRESHES.acquire().await;
        self.receivers = vec![self.board.caches().notifier.subscribe(ChangeKey::Access)];
        self.board.revalidate_credential(&self.caller).await?;
        match self.subscribe_and_read().await {
            Err(error) if error.is_client_error() => Ok(TopicState::default()),
            result => result,
        }
    }

    /// Subscribes to the topic's change keys and then reads its state, so that no change is missed between the two.
    async fn subscribe_and_read(&mut self) -> Result<TopicState> {
        let Self { board, caller, .. } = self;
        let keys = board.authorize_topic(caller, self.topic).await?;
        self.receivers.extend(keys.iter().map(|key| board.caches().notifier.subscribe(*key)));
        match self.topic {
            Topic::Task(task) => {
                let (role, head) = board.authorize_task(caller, task, MemberRole::Viewer).await?;
                Ok(TopicState { version: Some(head.version), role: Some(role) })
            }
            _ => Ok(TopicState { version: Some(board.caches().notifier.get_latest_version(&keys)), role: None }),
        }
    }
}
