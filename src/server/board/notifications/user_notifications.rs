//! Sends and lists user notifications, and marks them as read.

use std::sync::Arc;

use crate::{
    model::{
        CallToAction, Done, NewNotification, Notification, NotificationId, NotificationList, Page, Pagination, Result,
        Severity, Topic, Validator, Versioned, limits, validate_notification,
    },
    server::{
        board::{Board, Caller, begin},
        store::{
            ChangeEvent, actors, members,
            notifications::{self, NotificationRow},
            projects,
        },
    },
};

const DEFAULT_PAGE_ROWS: u32 = 10;
const MAX_CALLS_TO_ACTION: usize = 5;

fn validate_calls_to_action(ctas: &[CallToAction], validator: &mut Validator) {
    validator.validate_max("ctas", ctas.len(), MAX_CALLS_TO_ACTION, "links");
    for CallToAction { label, payload } in ctas.iter().take(MAX_CALLS_TO_ACTION) {
        validator.validate_line("ctas.label", label, limits::MAX_NAME_CHARS);
        let is_link = ["/", "https://", "http://"].iter().any(|prefix| payload.starts_with(prefix))
            && payload.len() <= 2 * limits::MAX_PATH_BYTES;
        validator.require(is_link, "ctas.payload", "must be a path or an http or https URL, of at most 2048 bytes");
    }
}

impl Board {
    /// Sends a notification to the actors in `new`, and to the members of its project who receive notifications.
    pub async fn send_notification(&self, caller: &Caller, new: NewNotification) -> Result<Page<Notification>> {
        caller.require_manager()?;
        self.database().require_free_space()?;
        let mut validator = Validator::default();
        let (title, body) = validate_notification(&new.title, &new.body, &mut validator);
        let ctas = new.ctas.clone().unwrap_or_default();
        validate_calls_to_action(&ctas, &mut validator);
        let mut recipients: Vec<_> = new.user_ids.iter().flatten().chain(&new.user_id).copied().collect();
        validator.validate_max("user_ids", recipients.len(), limits::MAX_PAGE_ROWS as usize, "people");
        validator.require(
            !recipients.is_empty() || new.project_id.is_some(),
            "user_id",
            "or user_ids or project_id is required",
        );
        let notification =
            validator.into_result(NotificationRow::new(title, body, new.severity.unwrap_or(Severity::Info), ctas))?;

        let mut command = begin!(self, caller, "send_notification", new);
        for &actor in &recipients {
            actors::get(command.conn(), actor).await?;
        }
        if let Some(project) = new.project_id {
            projects::get(command.conn(), project).await?;
            recipients.extend(members::list_recipients(command.conn(), project, None).await?);
        }
        recipients.sort();
        recipients.dedup();
        let sent =
            NotificationRow { project_id: new.project_id, ..notification }.send(&mut command.tx, recipients).await?;
        let count = sent.len() as u32;
        command.commit(Pagination::first(count).to_page(sent, count).map(Into::into)).await
    }

    /// Returns the caller's newest `limit` notifications. If `limit` is `None`, returns the cached first page.
    pub async fn list_latest_notifications(
        &self,
        caller: &Caller,
        limit: Option<u32>,
    ) -> Result<Versioned<Arc<NotificationList>>> {
        let actor = caller.require_actor()?;
        let pagination = Pagination::new(limit.or(Some(DEFAULT_PAGE_ROWS)), None)?;
        let read = async {
            notifications::list_latest(&mut *self.database().read_snapshot().await?, actor, pagination.limit)
                .await
                .map(Arc::new)
        };
        let read = async {
            if limit.is_none() { self.caches().notification_lists.get_or_load(actor, read).await } else { read.await }
        };
        self.read_versioned(caller, Topic::Notifications, read).await
    }

    pub async fn list_notifications(&self, caller: &Caller, pagination: Pagination) -> Result<Page<Notification>> {
        let actor = caller.require_actor()?;
        Ok(notifications::list_page(&mut *self.database().read().await?, actor, pagination).await?.map(Into::into))
    }

    /// Marks the notification `id` as read, or all of the caller's if `id` is `None`.
    pub async fn mark_read(&self, caller: &Caller, id: Option<NotificationId>) -> Result<Done> {
        let actor = caller.require_actor()?;
        let mut command = begin!(self, caller, "mark_read", id);
        notifications::mark_read(command.conn(), actor, id).await?;
        command.tx.publish_on_commit(ChangeEvent::NotificationsChanged(actor));
        command.commit(Done {}).await
    }
}
