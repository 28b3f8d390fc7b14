//! Queries on `members`: each actor's role and notification level in a project.

use crate::{
    model::{ActorId, AgentId, Member, MemberRole, NotifyLevel, Page, Pagination, ProjectId, Result},
    server::store::{Conn, sql},
};

pub async fn find_role(conn: &mut Conn, project: ProjectId, actor: ActorId) -> Result<Option<MemberRole>> {
    sql!("SELECT role FROM members WHERE project_id = $1 AND actor_id = $2", project, actor).fetch_optional(conn).await
}

/// Sets the role of `actor` in `project`, and adds the membership if there is none.
pub async fn set_role(conn: &mut Conn, project: ProjectId, actor: ActorId, role: MemberRole) -> Result<()> {
    sql!(
        "INSERT INTO members (project_id, actor_id, role, notify) VALUES ($1, $2, $3, 'all')
         ON CONFLICT (project_id, actor_id) DO UPDATE SET role = $3",
        project,
        actor,
        role
    )
    .execute(conn)
    .await?;
    Ok(())
}

pub async fn delete(conn: &mut Conn, project: ProjectId, actor: ActorId) -> Result<bool> {
    Ok(sql!("DELETE FROM members WHERE project_id = $1 AND actor_id = $2", project, actor).execute(conn).await? == 1)
}

pub async fn has_owner(conn: &mut Conn, project: ProjectId) -> Result<bool> {
    sql!("SELECT actor_id FROM members WHERE project_id = $1 AND role = $2", project, MemberRole::Owner)
        .exists(conn)
        .await
}

pub async fn list_page(conn: &mut Conn, project: ProjectId, window: Pagination) -> Result<Page<Member>> {
    let rows = sql!(
        "SELECT actor_id, COALESCE(display_name, external_key), role, notify FROM members JOIN actors ON id = actor_id WHERE project_id = $1",
        project
    );
    Ok(rows.fetch_page(conn, "actor_id", window).await?.map(|(actor_id, name, role, notify)| Member {
        actor_id,
        name,
        role,
        notify,
    }))
}

pub async fn get_notify_level(conn: &mut Conn, project: ProjectId, actor: ActorId) -> Result<NotifyLevel> {
    sql!("SELECT notify FROM members WHERE project_id = $1 AND actor_id = $2", project, actor)
        .fetch_one(conn, "member")
        .await
}

pub async fn set_notify_level(conn: &mut Conn, project: ProjectId, actor: ActorId, level: NotifyLevel) -> Result<()> {
    sql!("UPDATE members SET notify = $3 WHERE project_id = $1 AND actor_id = $2", project, actor, level)
        .execute(conn)
        .await?;
    Ok(())
}

/// Lists the owners and members whose notification level covers a task that `creator` created.
pub async fn list_recipients(conn: &mut Conn, project: ProjectId, creator: Option<ActorId>) -> Result<Vec<ActorId>> {
    sql!(
        "SELECT actor_id FROM members
         WHERE project_id = $1 AND role <> 'viewer' AND (notify = 'all' OR notify = 'mine' AND actor_id = $2)",
        project,
        creator
    )
    .fetch_all(conn)
    .await
}

/// Lists the owners and members whose notification level covers a task in `project` that is queued for `agent`.
pub async fn list_waiting_for(conn: &mut Conn, project: ProjectId, agent: AgentId) -> Result<Vec<ActorId>> {
    sql!(
        "SELECT actor_id FROM members WHERE project_id = $1 AND role <> 'viewer' AND (notify = 'all' OR notify = 'mine' AND actor_id IN (
             SELECT created_by_actor_id FROM assignments JOIN tasks ON tasks.id = task_id
             WHERE assignments.status = 'available' AND agent_id = $2 AND tasks.project_id = $1))",
        project,
        agent
    )
    .fetch_all(conn)
    .await
}
