//! The menu of actions on a task.

use leptos::prelude::*;

use super::{form::RequestState, menu::Menu, notices::with_undo};
use crate::{
    client::tr,
    model::{RequestFuture, TaskAction, TaskEdit, TaskRef, TaskStatus},
};

/// A menu of the actions that a member can take on `task`, apart from answering it.
#[component]
pub fn TaskMenu(
    task: TaskRef,
    task_key: String,
    /// The button's accessible name.
    label: String,
    #[prop(into)] status: Signal<TaskStatus>,
    #[prop(into)] is_archived: Signal<bool>,
    on_act: Callback<TaskAction, RequestFuture>,
    /// Opens the editor. Without it, "Edit" is a link to the task's page.
    #[prop(optional)]
    on_edit: Option<Callback<()>>,
) -> impl IntoView {
    let action_state = RequestState::new();
    let has_pages = use_context::<HasAppPages>().is_some();
    let on_act = with_undo(task, task_key, move || !status.read().is_terminal(), on_act);
    let render_button = move |label: &'static str, run: Callback<()>| {
        view! {
            <button type="button" class="tw-choice" on:click=move |_| run.run(())>
                {label}
            </button>
        }
        .into_any()
    };
    let render_action = move |label, action: TaskAction| {
        render_button(label, Callback::new(move |()| action_state.send(|| on_act.run(action.clone()), drop)))
    };
    let render_link = |label: &'static str, href: String| view! { <a href=href>{label}</a> }.into_any();
    let state = Memo::new(move |_| (status.read().is_terminal(), is_archived.get()));
    let entries = move || {
        let mut entries = Vec::from_iter(on_edit.map(|edit| render_button(tr("Edit"), edit)));
        if has_pages {
            entries.extend(on_edit.is_none().then(|| render_link(tr("Edit"), task.page_url() + "?open=editor")));
            entries
                .push(render_link(tr("Duplicate"), format!("/projects/{}/new?from={}", task.project_id, task.task_id)));
        }
        match state.get() {
            (_, true) => entries.push(render_action(tr("Unarchive"), TaskAction::Unarchive)),
            (true, _) => {
                entries.extend(
                    (has_pages && on_edit.is_none())
                        .then(|| render_link(tr("Request changes"), task.page_url() + "?open=comment")),
                );
                entries.extend([
                    render_action(tr("Reopen"), TaskAction::Edit(TaskEdit::reopen())),
                    render_action(tr("Archive"), TaskAction::Archive),
                ]);
            }
            (false, _) => entries.extend([
                render_action(tr("Cancel task"), TaskAction::Cancel),
                render_action(tr("Cancel and archive"), TaskAction::Archive),
            ]),
        }
        entries
    };
    view! {
        <Menu class="tw-task-menu" summary=().into_any() label>
            {entries}
        </Menu>
        {action_state.render_error()}
    }
}

/// Context marker that indicates that Taskwatch's own pages exist and can be linked to.
#[derive(Clone, Copy)]
pub struct HasAppPages;
