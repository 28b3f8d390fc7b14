//! Queries on `notifications`.

use crate::{
    model::{
        ActorId, AgentId, CallToAction, Notification, NotificationId, NotificationList, NumericId, Page, Pagination,
        ProjectId, Result, Severity, TaskId,
    },
    server::store::{ChangeEvent, Conn, Record, Tx, UnixMillis, new_id, record, sql},
};

record! {
    pub struct NotificationRow in "notifications" {
        id: NotificationId,
        actor_id: ActorId,
        project_id: Option<ProjectId>,
        task_id: Option<TaskId>,
        /// The id of the request, task or agent that this waits on. It is marked as read when that wait ends.
        wait_id: Option<i64>,
        is_read: bool,
        severity: Severity,
        created_at: UnixMillis,
        title: String,
        body: String,
        ctas: Vec<CallToAction>,
    }
}

impl NotificationRow {
    /// Creates a template without an id or a recipient, for [`Self::send`].
    pub fn new(title: String, body: String, severity: Severity, ctas: Vec<CallToAction>) -> Self {
        Self {
            id: NotificationId::default(),
            actor_id: ActorId::default(),
            project_id: None,
            task_id: None,
            wait_id: None,
            is_read: false,
            severity,
            created_at: UnixMillis::now(),
            title,
            body,
            ctas,
        }
    }

    /// Stores and returns one copy for each of `recipients`.
    pub async fn send(&self, tx: &mut Tx, recipients: Vec<ActorId>) -> Result<Vec<Self>> {
        let copies: Vec<_> =
            recipients.into_iter().map(|actor_id| Self { id: new_id(), actor_id, ..self.clone() }).collect();
        for copy in &copies {
            copy.insert(tx.conn()).await?;
            tx.publish_on_commit(ChangeEvent::NotificationsChanged(copy.actor_id));
        }
        Ok(copies)
    }
}

impl From<NotificationRow> for Notification {
    fn from(row: NotificationRow) -> Self {
        let NotificationRow { id, actor_id, title, body, severity, ctas, is_read, created_at, .. } = row;
        Self {
            id,
            user_id: actor_id,
            title,
            body,
            severity,
            ctas,
            is_read,
            created_at: created_at.into(),
            project_name: None,
        }
    }
}

/// Returns the last `limit` notifications of `actor`, with the unread count.
///
/// They include project names only if `actor` is a member of several projects.
pub async fn list_latest(conn: &mut Conn, actor: ActorId, limit: u32) -> Result<NotificationList> {
    let rows: Vec<NotificationRow> =
        sql!(NotificationRow, "WHERE actor_id = $1 ORDER BY id DESC LIMIT $2", actor, limit + 1)
            .fetch_all(conn)
            .await?;
    let names_query =
        sql!("SELECT id, name FROM projects WHERE id IN (SELECT project_id FROM members WHERE actor_id = $1)", actor);
    let names: Vec<(ProjectId, String)> = names_query.fetch_all(conn).await?;
    let with_project_name = |row: NotificationRow| {
        let project = names.iter().find(|(id, _)| names.len() > 1 && Some(*id) == row.project_id);
        Notification { project_name: project.map(|(_, name)| name.clone()), ..row.into() }
    };
    Ok(NotificationList {
        has_more: rows.len() > limit as usize,
        notifications: rows.into_iter().take(limit as usize).map(with_project_name).collect(),
        unread_count: sql!("SELECT COUNT(*) FROM notifications WHERE actor_id = $1 AND is_read = 0", actor)
            .fetch_one(conn, "count")
            .await?,
    })
}

pub async fn list_page(conn: &mut Conn, actor: ActorId, window: Pagination) -> Result<Page<NotificationRow>> {
    sql!(NotificationRow, "WHERE actor_id = $1", actor).fetch_page(conn, "id DESC", window).await
}

/// Marks the notification `id` of `actor` as read, or all of them if it is `None`.
pub async fn mark_read(conn: &mut Conn, actor: ActorId, id: Option<NotificationId>) -> Result<()> {
    sql!(
        "UPDATE notifications SET is_read = 1 WHERE actor_id = $1 AND is_read = 0 AND ($2 IS NULL OR id = $2)",
        actor,
        id
    )
    .execute(conn)
    .await?;
    Ok(())
}

/// Marks the notifications of `task` with `wait_id` as read, and returns their recipients.
pub async fn mark_read_by_wait_id(conn: &mut Conn, task: TaskId, wait_id: i64) -> Result<Vec<ActorId>> {
    sql!(
        "UPDATE notifications SET is_read = 1 WHERE task_id = $1 AND wait_id = $2 AND is_read = 0 RETURNING actor_id",
        task,
        wait_id
    )
    .fetch_all(conn)
    .await
}

/// Marks the notifications about the absence of `agent` as read, and returns their recipients.
pub async fn mark_absence_read(conn: &mut Conn, agent: AgentId) -> Result<Vec<ActorId>> {
    sql!("UPDATE notifications SET is_read = 1 WHERE task_id IS NULL AND wait_id = $1 AND is_read = 0 RETURNING actor_id", agent.raw())
        .fetch_all(conn)
        .await
}

/// Deletes the notifications of `actor` about `project`.
pub async fn delete_by_project(conn: &mut Conn, project: ProjectId, actor: ActorId) -> Result<()> {
    sql!("DELETE FROM notifications WHERE actor_id = $1 AND project_id = $2", actor, project).execute(conn).await?;
    Ok(())
}
