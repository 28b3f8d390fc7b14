//! Routes for projects, with their members, invites and grants.

use aide::axum::ApiRouter;
use axum::{Json, extract::State};

use super::{
    JsonResult,
    extract::{ArchivePaging, JsonBody, Paging, PathParams, QueryParams, path_params},
    routes,
};
use crate::{
    model::{
        ActorId, Done, Grant, GrantId, Invite, InviteId, Member, Membership, NewInvite, NewProject, NotifyLevel, Page,
        Project, ProjectBoard, ProjectEdit, ProjectId, ProjectStatus, request_types,
    },
    server::{Board, board::Caller},
};

pub fn routes() -> ApiRouter<Board> {
    routes! {
        GET "/ai/actor-projects" => list_projects, "List an actor's projects";
        POST "/ai/actor-projects" => create_project, "Create a project owned by actor_id";
        GET "/ai/actor-projects/{project_id}" => get_project, "Get a project";
        DELETE "/ai/actor-projects/{project_id}" => delete_project, "Delete a project and all that it holds for good";
        POST "/ai/actor-projects/{project_id}/update" => update_project, "Update a project";
        POST "/ai/actor-projects/{project_id}/archive" => archive_project::<true>, "Archive a project and cancel its open tasks";
        POST "/ai/actor-projects/{project_id}/unarchive" => archive_project::<false>, "Unarchive a project";
        GET "/ai/actor-projects/{project_id}/board" => get_board, "Get a project's board";
        GET "/ai/actor-projects/{project_id}/members" => list_members, "List members";
        POST "/ai/actor-projects/{project_id}/members" => set_member, "Add a member or change their role";
        DELETE "/ai/actor-projects/{project_id}/members/{member_id}" => remove_member, "Remove a member, by actor id";
        POST "/ai/actor-projects/{project_id}/notifications" => set_notify_level, "Choose which of a project's tasks notify you";
        GET "/ai/actor-projects/{project_id}/invites" => list_invites, "List unused invites";
        POST "/ai/actor-projects/{project_id}/invites" => create_invite, "Make an invite link";
        DELETE "/ai/actor-projects/{project_id}/invites/{invite_id}" => revoke_invite, "Revoke an invite";
        GET "/ai/actor-projects/{project_id}/grants" => list_grants, "List the tools that are always allowed";
        DELETE "/ai/actor-projects/{project_id}/grants/{grant_id}" => revoke_grant, "Revoke a grant";
    }
}

path_params! {
    pub ProjectPath { project_id: ProjectId }
    MemberPath { project_id: ProjectId, member_id: ActorId }
    GrantPath { project_id: ProjectId, grant_id: GrantId }
    InvitePath { project_id: ProjectId, invite_id: InviteId }
}

request_types! {
    struct NotifyChoice {
        notify: NotifyLevel,
    }
}

async fn list_projects(
    board: State<Board>,
    caller: Caller,
    QueryParams(paging): QueryParams<ArchivePaging>,
) -> JsonResult<Page<Project>> {
    board.list_projects(&caller, paging.includes_archived(), paging.to_pagination()?).await.map(Json)
}

async fn create_project(
    board: State<Board>,
    caller: Caller,
    JsonBody(project): JsonBody<NewProject>,
) -> JsonResult<Project> {
    board.create_project(&caller, project).await.map(Json)
}

async fn get_project(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
) -> JsonResult<Project> {
    board.get_project(&caller, path.project_id).await.map(Json)
}

async fn delete_project(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
) -> JsonResult<Done> {
    board.delete_project(&caller, path.project_id).await.map(Json)
}

async fn update_project(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    JsonBody(edit): JsonBody<ProjectEdit>,
) -> JsonResult<Project> {
    board.update_project(&caller, path.project_id, edit).await.map(Json)
}

async fn archive_project<const ARCHIVED: bool>(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
) -> JsonResult<Project> {
    let status = Some(if ARCHIVED { ProjectStatus::Archived } else { ProjectStatus::Active });
    board.update_project(&caller, path.project_id, ProjectEdit { status, ..ProjectEdit::default() }).await.map(Json)
}

async fn get_board(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
) -> JsonResult<ProjectBoard> {
    Ok(Json(board.get_project(&caller, path.project_id).await?.into()))
}

async fn list_members(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Member>> {
    board.list_members(&caller, path.project_id, paging.to_pagination()?).await.map(Json)
}

async fn set_member(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    JsonBody(member): JsonBody<Membership>,
) -> JsonResult<Member> {
    board.set_member(&caller, path.project_id, member).await.map(Json)
}

async fn remove_member(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<MemberPath>,
) -> JsonResult<Done> {
    board.remove_member(&caller, path.project_id, path.member_id).await.map(Json)
}

async fn list_grants(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Grant>> {
    board.list_grants(&caller, path.project_id, paging.to_pagination()?).await.map(Json)
}

async fn revoke_grant(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<GrantPath>,
) -> JsonResult<Done> {
    board.revoke_grant(&caller, path.project_id, path.grant_id).await.map(Json)
}

async fn set_notify_level(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    JsonBody(choice): JsonBody<NotifyChoice>,
) -> JsonResult<Done> {
    board.set_notify_level(&caller, path.project_id, choice.notify).await.map(Json)
}

async fn list_invites(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    QueryParams(paging): QueryParams<Paging>,
) -> JsonResult<Page<Invite>> {
    board.list_invites(&caller, path.project_id, paging.to_pagination()?).await.map(Json)
}

async fn create_invite(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<ProjectPath>,
    JsonBody(invite): JsonBody<NewInvite>,
) -> JsonResult<Invite> {
    board.create_invite(&caller, path.project_id, invite).await.map(Json)
}

async fn revoke_invite(
    board: State<Board>,
    caller: Caller,
    PathParams(path): PathParams<InvitePath>,
) -> JsonResult<Done> {
    board.revoke_invite(&caller, path.project_id, path.invite_id).await.map(Json)
}
