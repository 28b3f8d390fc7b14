//! Queries on `invites`.

use crate::{
    model::{ActorId, Invite, InviteId, MemberRole, Page, Pagination, ProjectId, Result},
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct InviteRow in "invites" {
        id: InviteId,
        hash: String,
        project_id: ProjectId,
        role: MemberRole,
        created_by: String,
        created_by_actor_id: Option<ActorId>,
        expires_at: UnixMillis,
    }
}

impl From<InviteRow> for Invite {
    fn from(row: InviteRow) -> Self {
        Self { id: row.id, role: row.role, created_by: row.created_by, expires_at: row.expires_at.into(), url: None }
    }
}

/// Returns the invite with the token hash `hash`, unless it has expired.
pub async fn find(conn: &mut Conn, hash: &str) -> Result<Option<InviteRow>> {
    sql!(InviteRow, "WHERE hash = $1 AND expires_at > $2", hash, UnixMillis::now()).fetch_optional(conn).await
}

pub async fn list_page(conn: &mut Conn, project: ProjectId, window: Pagination) -> Result<Page<InviteRow>> {
    sql!(InviteRow, "WHERE project_id = $1 AND expires_at > $2", project, UnixMillis::now())
        .fetch_page(conn, "id", window)
        .await
}

pub async fn delete(conn: &mut Conn, project: ProjectId, id: InviteId) -> Result<bool> {
    Ok(sql!("DELETE FROM invites WHERE project_id = $1 AND id = $2", project, id).execute(conn).await? == 1)
}

pub async fn delete_by_project(conn: &mut Conn, project: ProjectId) -> Result<()> {
    sql!("DELETE FROM invites WHERE project_id = $1", project).execute(conn).await?;
    Ok(())
}

/// Deletes the invites to `project` that `actor` created, so that a former owner cannot use one to rejoin.
pub async fn delete_by_creator(conn: &mut Conn, project: ProjectId, actor: ActorId) -> Result<()> {
    sql!("DELETE FROM invites WHERE project_id = $1 AND created_by_actor_id = $2", project, actor)
        .execute(conn)
        .await?;
    Ok(())
}
