//! Queries on `projects`.

use crate::{
    model::{
        ActorId, AgentId, JsonObject, Page, Pagination, Project, ProjectId, ProjectLink, ProjectStatus, Result,
        ThreadId,
    },
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct ProjectRow in "projects" {
        id: ProjectId,
        actor_id: ActorId,
        name: String,
        description: Option<String>,
        coordinator_thread_id: ThreadId,
        metadata: JsonObject,
        remind_after_minutes: u32,
        created_at: UnixMillis,
        updated_at: UnixMillis,
        archived_at: Option<UnixMillis>,
    }
}

pub fn get_status(archived_at: Option<UnixMillis>) -> ProjectStatus {
    if archived_at.is_some() { ProjectStatus::Archived } else { ProjectStatus::Active }
}

impl From<ProjectRow> for Project {
    fn from(row: ProjectRow) -> Self {
        Self {
            id: row.id,
            actor_id: row.actor_id,
            name: row.name,
            description: row.description,
            status: get_status(row.archived_at),
            coordinator_thread_id: row.coordinator_thread_id,
            metadata: row.metadata,
            remind_after_minutes: row.remind_after_minutes,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
            archived_at: row.archived_at.map(Into::into),
        }
    }
}

pub async fn get(conn: &mut Conn, id: ProjectId) -> Result<ProjectRow> {
    sql!(ProjectRow, "WHERE id = $1", id).fetch_one(conn, "project").await
}

/// Returns the project `id`, and locks its row until the transaction ends.
pub async fn lock(conn: &mut Conn, id: ProjectId) -> Result<ProjectRow> {
    sql!(ProjectRow, "WHERE id = $1", id).for_update(conn).fetch_one(conn, "project").await
}

/// Returns a page of the projects of which `actor` is a member, or of all if it is `None`.
pub async fn list_page(
    conn: &mut Conn,
    actor: Option<ActorId>,
    include_archived: bool,
    window: Pagination,
) -> Result<Page<ProjectRow>> {
    sql!(
        ProjectRow,
        "WHERE ($1 IS NULL OR id IN (SELECT project_id FROM members WHERE actor_id = $1)) AND ($2 = 1 OR archived_at IS NULL)",
        actor,
        include_archived
    )
    .fetch_page(conn, "id", window)
    .await
}

/// Returns a page of the projects that allow `agent`.
pub async fn list_page_by_agent(conn: &mut Conn, agent: AgentId, window: Pagination) -> Result<Page<ProjectRow>> {
    sql!(ProjectRow, "WHERE id IN (SELECT project_id FROM project_agents WHERE agent_id = $1)", agent)
        .fetch_page(conn, "id", window)
        .await
}

/// Lists the active projects of `actor`, each with its role.
pub async fn list_links(conn: &mut Conn, actor: ActorId) -> Result<Vec<ProjectLink>> {
    let rows = sql!(
        "SELECT id, name, description, role FROM members JOIN projects ON id = project_id
         WHERE members.actor_id = $1 AND archived_at IS NULL ORDER BY id",
        actor
    );
    let to_link = |(id, name, description, role)| ProjectLink { id, name, description, role };
    Ok(rows.fetch_all(conn).await?.into_iter().map(to_link).collect())
}

/// Increments and returns the task counter of `project`.
pub async fn allocate_task_number(conn: &mut Conn, project: ProjectId) -> Result<i64> {
    sql!(
        "INSERT INTO task_numbers (project_id, last_number) VALUES ($1, 1)
         ON CONFLICT (project_id) DO UPDATE SET last_number = task_numbers.last_number + 1 RETURNING last_number",
        project
    )
    .fetch_one(conn, "project")
    .await
}
