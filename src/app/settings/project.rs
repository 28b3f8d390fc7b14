//! The project settings page, and a task's delete button.

use leptos::prelude::*;
use serde_json::json;

use super::{
    ChangeForm, EditForm, SecretKind, lanes, parse_u32_field, render_confirm_button, render_list, render_page,
    render_row, render_section, render_text_field, render_textarea, use_settings,
};
use crate::{
    api,
    app::{projects::render_project_breadcrumb, use_id},
    client::get_task_url,
    components::{
        LocalTime,
        edit_diff::to_object,
        form::{FormSubmission, render_select},
        rows::render_immutable_rows,
    },
    model::{
        ExecutorKind, Grant, GrantMatch, Invite, Member, MemberRole, Membership, NewInvite, NotifyLevel, ProjectId,
        ProjectSettings, ProjectStatus, SettingsChange, StringEnum, TaskRef, Timestamp,
    },
};

const ROLE_OPTIONS: [(&str, &str); 3] = [("viewer", "Viewer"), ("member", "Member"), ("owner", "Owner")];

fn parse_role(role: &str) -> MemberRole {
    MemberRole::from_str(role).unwrap_or(MemberRole::Viewer)
}

#[component]
pub fn ProjectSettingsPage() -> impl IntoView {
    let project_id = use_id::<ProjectId>("project_id");
    let settings = move || {
        let id = project_id.get();
        render_page(
            "Project settings",
            use_settings(move || api::get_project_settings(id)),
            // The viewer's role decides which sections exist.
            move |settings| {
                let role = Memo::new(move |_| settings.read().role);
                render_immutable_rows(
                    move || vec![role.get()],
                    MemberRole::to_string,
                    move |role| untrack(|| render_sections(id, settings, role)),
                )
            },
        )
    };
    view! {
        <div class="app-column">{render_project_breadcrumb(project_id)}</div>
        {settings}
    }
}

fn render_general_form(id: ProjectId, settings: Signal<ProjectSettings>) -> AnyView {
    let saved = move || {
        let ProjectSettings { name, description, remind_after_minutes, .. } = &*settings.read();
        json!({ "name": name, "description": description, "remind_after_minutes": remind_after_minutes })
    };
    let read = |form: &FormSubmission| {
        let minutes = parse_u32_field(form, "remind_after_minutes")?;
        Ok(
            json!({ "name": form.get_text("name"), "description": form.get_text("description"), "remind_after_minutes": minutes }),
        )
    };
    view! {
        <EditForm
            draft_key=format!("project:{id}")
            saved
            read
            to_change=move |fields| SettingsChange::EditProject(id, fields)
        >
            {render_text_field("Name", "name", settings.get().name)}
            {render_textarea("Description", "description", settings.get().description)}
            {render_text_field(
                "Minutes until people are reminded of an open question or approval; 0 for never",
                "remind_after_minutes",
                settings.read().remind_after_minutes.to_string(),
            )}
        </EditForm>
    }
    .into_any()
}

/// Renders a form with one `<select>`. `to_change` receives the selected value.
fn render_choice_form(
    label: String,
    saved: Signal<&'static str>,
    options: [(&'static str, &'static str); 3],
    to_change: impl Fn(&str) -> SettingsChange + Send + Sync + 'static,
) -> AnyView {
    view! {
        <EditForm
            saved=move || json!({ "choice": saved.get() })
            read=|form| Ok(json!({ "choice": form.get_text("choice") }))
            to_change=move |fields| to_change(fields["choice"].as_str().unwrap_or_default())
        >
            {render_select(&label, "choice", saved.get(), options)}
        </EditForm>
    }
    .into_any()
}

/// Renders the sections that a member with `role` may see.
fn render_sections(id: ProjectId, settings: Signal<ProjectSettings>, role: MemberRole) -> AnyView {
    let is_owner = role == MemberRole::Owner;
    let notifications = render_choice_form(
        "Notify me about".into(),
        Signal::derive(move || settings.read().notify.as_str()),
        [("all", "All tasks"), ("mine", "Tasks that I created"), ("none", "Nothing")],
        move |level| SettingsChange::SetNotifyLevel(id, NotifyLevel::from_str(level).unwrap_or(NotifyLevel::All)),
    );
    let mut sections = Vec::new();
    sections.extend(is_owner.then(|| render_section("General", "", render_general_form(id, settings))));
    sections.extend((role >= MemberRole::Member).then(|| {
        render_section("Your notifications", "Sent when a task waits for a person, and when it ends.", notifications)
    }));
    sections.push(render_section(
        "Members",
        "Viewers read. Members also create, answer and approve. Owners also manage this page.",
        render_members(id, settings, is_owner),
    ));
    sections.extend(is_owner.then(|| {
        render_section("Invites", "Each link admits one person, within a week.", render_invites(id, settings))
    }));
    sections.extend(is_owner.then(|| {
        render_section(
            "Coordinator and lanes",
            "The coordinator takes every task, and hands stages to lanes by their tags.",
            lanes::render_lanes(id, settings),
        )
    }));
    sections.push(render_section(
        "Always allowed",
        "Calls that a thread may make without asking. They are added from an approval card.",
        render_grants(id, settings, role),
    ));
    sections.extend(is_owner.then(|| {
        render_section(
            "Archive",
            "Archiving hides the project and cancels its open tasks. It can then be deleted.",
            render_archive_button(id, settings),
        )
    }));
    let is_archived = Memo::new(move |_| settings.read().is_archived);
    let deletion = move || {
        (is_owner && is_archived.get()).then(|| {
            let button = render_confirm_button("Delete", "project".into(), SettingsChange::DeleteProject(id));
            render_section(
                "Delete",
                "Deleting removes the project, with every task, chat and file, for good.",
                view! { <div class="app-danger">{button}</div> },
            )
        })
    };
    (sections, deletion).into_any()
}

fn render_members(id: ProjectId, settings: Signal<ProjectSettings>, is_owner: bool) -> AnyView {
    let to_row = move |Member { actor_id, name, role: initial_role, .. }| {
        let key = format!("{actor_id}:{name}");
        let view = move || {
            let role = Signal::derive(move || {
                let members = &settings.read().members;
                members
                    .iter()
                    .find(|member| member.actor_id == actor_id)
                    .map_or(initial_role, |member| member.role)
                    .as_str()
            });
            let set_role =
                move |role: &str| SettingsChange::SetMember(id, Membership { actor_id, role: parse_role(role) });
            let controls = is_owner.then(|| {
                [
                    render_choice_form(format!("Role of {name}"), role, ROLE_OPTIONS, set_role),
                    render_confirm_button("Remove", name.clone(), SettingsChange::RemoveMember(id, actor_id)),
                ]
            });
            render_row(name.clone(), (!is_owner).then_some(role), controls.into_any())
        };
        (key, view.into())
    };
    render_list("Members", Signal::derive(move || settings.get().members.into_iter().map(to_row).collect()))
}

fn render_invites(id: ProjectId, settings: Signal<ProjectSettings>) -> AnyView {
    let to_row = move |invite: Invite| {
        let Invite { role, created_by, expires_at, .. } = invite;
        let view = move || {
            render_row(
                format!("Unused {role} invite"),
                view! {
                    "from "
                    {created_by.clone()}
                    ", until "
                    <LocalTime at=expires_at.clone() />
                },
                render_confirm_button("Revoke", "invite".into(), SettingsChange::RevokeInvite(id, invite.id)),
            )
        };
        (invite.id.to_string(), view.into())
    };
    view! {
        {render_list("Invites", Signal::derive(move || settings.get().invites.into_iter().map(to_row).collect()))}
        <ChangeForm
            button="Make invite link"
            secret_kind=SecretKind::Link
            to_change=move |form| Ok(
                SettingsChange::CreateInvite(
                    id,
                    NewInvite {
                        role: parse_role(&form.get_text("role")),
                    },
                ),
            )
        >
            {render_select("Role", "role", "member", ROLE_OPTIONS)}
        </ChangeForm>
    }
    .into_any()
}

/// Renders the calls that are always allowed. Members and owners can revoke them.
fn render_grants(id: ProjectId, settings: Signal<ProjectSettings>, role: MemberRole) -> AnyView {
    let rows = move || {
        let ProjectSettings { grants, threads, .. } = settings.get();
        let to_row = |grant: Grant| {
            let thread = threads
                .iter()
                .find(|thread| thread.id == grant.thread_id)
                .map_or("a chat or an archived lane", |thread| &thread.title);
            let executor = match grant.executor {
                ExecutorKind::Server => "the board's tool",
                ExecutorKind::Agent => "the agent's own tool",
                ExecutorKind::McpServer => "an MCP server's tool",
            };
            let name = match &grant.scope {
                Some(scope) => format!("{}: {scope}", grant.tool_name),
                None => grant.tool_name.clone(),
            };
            let calls = match grant.match_kind {
                GrantMatch::Command => "This command",
                GrantMatch::Exact => "Exactly these arguments",
                GrantMatch::Tool => "Every call",
            };
            let summary = format!("{calls} of {executor}, on {thread}, by {}. ", grant.granted_by);
            let key = format!("{}{}", grant.id, grant.last_used_at.as_ref().map_or("", Timestamp::as_str));
            let render = move || {
                let task_link = grant.task_id.map(|task_id| {
                    view! {
                        <a href=get_task_url(TaskRef { project_id: id, task_id })>"For one task"</a>
                        ". "
                    }
                });
                let last_use = match grant.last_used_at.clone() {
                    Some(at) => ("Last used ", view! { <LocalTime at /> }, ".").into_any(),
                    None => "No use is recorded.".into_any(),
                };
                let revoke = (role >= MemberRole::Member)
                    .then(|| render_confirm_button("Revoke", name.clone(), SettingsChange::RevokeGrant(id, grant.id)));
                render_row(name.clone(), (summary.clone(), task_link, last_use), revoke.into_any())
            };
            (key, render.into())
        };
        grants.into_iter().map(to_row).collect()
    };
    render_list("Grants", Signal::derive(rows))
}

fn render_archive_button(id: ProjectId, settings: Signal<ProjectSettings>) -> AnyView {
    let is_archived = Memo::new(move |_| settings.read().is_archived);
    let button = move || {
        let (label, status) =
            if is_archived.get() { ("Unarchive", ProjectStatus::Active) } else { ("Archive", ProjectStatus::Archived) };
        render_confirm_button(
            label,
            "project".into(),
            SettingsChange::EditProject(id, to_object(json!({ "status": status }))),
        )
    };
    view! { <div class="app-danger">{button}</div> }.into_any()
}

pub fn render_task_deletion(task: TaskRef) -> AnyView {
    view! {
        <div class="app-danger app-deletion">
            <p class="tw-hint">"Deleting removes this task, its comments and its files for good."</p>
            {render_confirm_button("Delete", "task".into(), SettingsChange::DeleteTask(task))}
        </div>
    }
    .into_any()
}
