//! The project list and the new task page.

use leptos::prelude::*;
use leptos_router::hooks::{use_navigate, use_query_map};

use super::{
    session::use_session,
    settings::{ChangeForm, render_text_field, use_settings},
    use_id,
};
use crate::{
    api,
    components::NewTaskForm,
    hooks::{Mutations, Query},
    model::{NewProject, ProjectId, SettingsChange, Task},
    views::{PageTitle, render_after_load, schedule},
};

#[component]
pub fn ProjectsPage() -> impl IntoView {
    let session = use_session();
    let archived = use_settings(api::get_archived_projects);
    let render_card = |href: String, name: String, note: Option<String>| {
        view! {
            <li>
                <a class="tw-card" href=href>
                    <strong dir="auto">{name}</strong>
                    <span class="tw-hint" dir="auto">
                        {note}
                    </span>
                </a>
            </li>
        }
        .into_any()
    };
    let render_cards = move || {
        let active = session.viewer().map(|viewer| viewer.projects.clone()).unwrap_or_default().into_iter();
        let active =
            active.map(|project| render_card(format!("/projects/{}", project.id), project.name, project.description));
        let archived = archived.with(Clone::clone).unwrap_or_default().into_iter();
        active
            .chain(
                archived
                    .map(|(id, name)| render_card(format!("/projects/{id}/settings"), name, Some("Archived".into()))),
            )
            .collect_view()
    };
    view! {
        <PageTitle text="Projects" />
        <header class="app-heading">
            <h1>"Projects"</h1>
        </header>
        <ul class="app-projects">
            <Transition>{render_cards}</Transition>
        </ul>
        <section class="app-section app-column">
            <h2>"New project"</h2>
            <ChangeForm
                button="Create project"
                to_change=|form| Ok(
                    SettingsChange::CreateProject(NewProject {
                        name: form.get_text("name"),
                        ..NewProject::default()
                    }),
                )
            >
                {render_text_field("Project name", "name", String::new())}
            </ChangeForm>
        </section>
    }
}

/// Renders a breadcrumb that links to the project `project_id`.
pub fn render_project_breadcrumb(project_id: Memo<ProjectId>) -> impl IntoView {
    let session = use_session();
    let link = move || {
        let project = session.find_project(project_id.get())?;
        Some(view! {
            <a href=format!("/projects/{}", project.id) dir="auto">
                {project.name}
            </a>
        })
    };
    view! {
        <nav class="app-crumbs" aria-label="Breadcrumb">
            {render_after_load(session.wait_until_loaded(), Box::new(move || link.into_any()))}
        </nav>
    }
}

/// Renders a form that creates a task and navigates to it. `original` prefills the fields.
pub fn render_new_task_form(project_id: ProjectId, original: Option<Task>, autofocus: bool) -> AnyView {
    let mutations = Mutations::persistent(&project_id);
    let navigate = use_navigate();
    let on_create = Callback::new(move |(task, files)| mutations.create_task(project_id, task, files));
    let on_created = Callback::new(move |task: Task| navigate(&task.reference().page_url(), Default::default()));
    view! {
        <NewTaskForm
            project_id
            on_create
            on_created
            on_preview=schedule::create_preview_callback()
            original
            autofocus
        />
    }
    .into_any()
}

/// The page that creates a task. With `?from=TASK_ID`, the form is prefilled from that task.
#[component]
pub fn NewTaskPage() -> impl IntoView {
    let project_id = use_id::<ProjectId>("project_id");
    let query = use_query_map();
    let original_id = query.read_untracked().get_str("from").and_then(|id| id.parse().ok());
    let project = project_id.get_untracked();
    let original = Query::new_manual(move || async move {
        let Some(task) = original_id else { return Ok(None) };
        Ok(api::poll_task(project, task, None).await?.snapshot.map(|snapshot| snapshot.item.clone()))
    });
    let form = move || {
        (!original.is_loading())
            .then(|| render_new_task_form(project_id.get(), original.with(Clone::clone).flatten(), true))
    };
    view! {
        <PageTitle text="New task" />
        <div class="app-column">
            {render_project_breadcrumb(project_id)} <header class="app-heading">
                <h1>{if original_id.is_some() { "Duplicate task" } else { "New task" }}</h1>
            </header> <Suspense>{form}</Suspense>
        </div>
    }
}
