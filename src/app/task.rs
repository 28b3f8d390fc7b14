//! The route of a task's page.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;

use super::{
    projects::render_project_breadcrumb,
    routes::{FORMS, FormPage},
    use_id,
};
use crate::{
    hooks::use_project_task_board_item,
    model::{MemberRole, ProjectId, TaskId, TaskRef},
    views::{InitialForm, TaskPage},
};

/// Renders the task in the URL. `?open=editor` or `?open=comment` selects the form that is initially open.
#[component]
pub fn TaskRoute() -> impl IntoView {
    let project_id = use_id::<ProjectId>("project_id");
    let task_id = use_id::<TaskId>("task_id");
    let opens = match use_query_map().read_untracked().get_str("open") {
        Some("editor") => InitialForm::Editor,
        Some("comment") => InitialForm::Comment,
        _ => InitialForm::None,
    };
    view! {
        {render_project_breadcrumb(project_id)}
        <TaskPage project_id task_id opens aside=move || render_deletion(project_id, task_id) />
    }
}

/// Renders the delete button for a project owner, only once the task is archived, so that deletion takes two steps.
fn render_deletion(project_id: Memo<ProjectId>, task_id: Memo<TaskId>) -> impl IntoView {
    let task_query = use_project_task_board_item(project_id, task_id);
    let is_archived = move || task_query.item.with(|item| item.as_ref().is_some_and(|item| item.archived_at.is_some()));
    let may_delete = Memo::new(move |_| task_query.role.get() == Some(MemberRole::Owner) && is_archived());
    let task = TaskRef { project_id: project_id.get_untracked(), task_id: task_id.get_untracked() };
    move || may_delete.get().then(|| FORMS.view(FormPage::Deletion(task)))
}
