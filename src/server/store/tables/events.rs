//! Queries on `events`, the history of each task.

use crate::{
    model::{ActorId, Event, EventDetail, EventId, EventKind, Page, Pagination, Result, TaskId},
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct EventRow in "events" {
        id: EventId,
        task_id: TaskId,
        created_at: UnixMillis,
        kind: EventKind,
        by_name: String,
        by_actor_id: Option<ActorId>,
        summary: String,
        details: Vec<EventDetail>,
    }
}

impl From<EventRow> for Event {
    fn from(row: EventRow) -> Self {
        let EventRow { id, kind, by_name, by_actor_id, summary, details, created_at, .. } = row;
        Self { id, kind, by: by_name, by_actor_id, summary, details, created_at: created_at.into() }
    }
}

/// Returns a page of the events of `task`, newest first.
pub async fn list_page(conn: &mut Conn, task: TaskId, window: Pagination) -> Result<Page<EventRow>> {
    sql!(EventRow, "WHERE task_id = $1", task).fetch_page(conn, "id DESC", window).await
}
