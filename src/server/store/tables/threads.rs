//! Queries on `threads`: coordinators, lanes and chats.

use crate::{
    model::{AgentId, JsonObject, Page, Pagination, ProjectId, Result, Thread, ThreadId, ThreadPurpose},
    server::store::{Conn, UnixMillis, new_id, projects, record, sql},
};

record! {
    pub struct ThreadRow in "threads" {
        id: ThreadId,
        project_id: ProjectId,
        agent_id: Option<AgentId>,
        title: String,
        purpose: ThreadPurpose,
        responsibility: Option<String>,
        capability_tags: Vec<String>,
        accepts_assignments: bool,
        system_instructions: Option<String>,
        metadata: JsonObject,
        created_at: UnixMillis,
        updated_at: UnixMillis,
        archived_at: Option<UnixMillis>,
    }
}

impl ThreadRow {
    pub fn new(project_id: ProjectId, purpose: ThreadPurpose, title: String, agent_id: Option<AgentId>) -> Self {
        let now = UnixMillis::now();
        Self {
            id: new_id(),
            project_id,
            agent_id,
            title,
            purpose,
            responsibility: None,
            capability_tags: Vec::new(),
            accepts_assignments: purpose.is_lane(),
            system_instructions: None,
            metadata: JsonObject::new(),
            created_at: now,
            updated_at: now,
            archived_at: None,
        }
    }

    /// Returns `true` for an active lane that has an agent and accepts assignments.
    pub fn is_assignable(&self) -> bool {
        self.purpose.is_lane() && self.accepts_assignments && self.agent_id.is_some() && self.archived_at.is_none()
    }
}

impl From<ThreadRow> for Thread {
    fn from(row: ThreadRow) -> Self {
        Self {
            id: row.id,
            project_id: row.project_id,
            agent_id: row.agent_id,
            title: row.title,
            thread_purpose: row.purpose,
            responsibility: row.responsibility,
            capability_tags: row.capability_tags,
            accepts_assignments: row.accepts_assignments,
            system_instructions: row.system_instructions,
            status: projects::get_status(row.archived_at),
            metadata: row.metadata,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
            archived_at: row.archived_at.map(Into::into),
            chat: None,
        }
    }
}

pub async fn get(conn: &mut Conn, id: ThreadId) -> Result<ThreadRow> {
    sql!(ThreadRow, "WHERE id = $1", id).fetch_one(conn, "thread").await
}

/// Returns the thread `id`, and locks its row until the transaction ends.
pub async fn lock(conn: &mut Conn, id: ThreadId) -> Result<ThreadRow> {
    sql!(ThreadRow, "WHERE id = $1", id).for_update(conn).fetch_one(conn, "thread").await
}

pub async fn get_coordinator(conn: &mut Conn, project: ProjectId) -> Result<ThreadRow> {
    sql!(ThreadRow, "WHERE id = (SELECT coordinator_thread_id FROM projects WHERE id = $1)", project)
        .fetch_one(conn, "project")
        .await
}

/// Lists the coordinator and the lanes of `project` that are not archived.
pub async fn list_active(conn: &mut Conn, project: ProjectId) -> Result<Vec<ThreadRow>> {
    sql!(ThreadRow, "WHERE project_id = $1 AND archived_at IS NULL AND purpose <> 'conversation' ORDER BY id", project)
        .fetch_all(conn)
        .await
}

/// Lists the id and title of the newest `limit` chats of `project` that are not archived.
pub async fn list_latest_chats(conn: &mut Conn, project: ProjectId, limit: u32) -> Result<Vec<(ThreadId, String)>> {
    sql!(
        "SELECT id, title FROM threads WHERE project_id = $1 AND archived_at IS NULL AND purpose = 'conversation'
         ORDER BY id DESC LIMIT $2",
        project,
        limit
    )
    .fetch_all(conn)
    .await
}

pub async fn list_page(
    conn: &mut Conn,
    project: ProjectId,
    include_archived: bool,
    window: Pagination,
) -> Result<Page<ThreadRow>> {
    sql!(ThreadRow, "WHERE project_id = $1 AND ($2 = 1 OR archived_at IS NULL)", project, include_archived)
        .fetch_page(conn, "id", window)
        .await
}
