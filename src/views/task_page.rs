//! A task's page.

use leptos::prelude::*;

use super::{
    load_state::{FetchError, render_after_load, render_skeleton},
    schedule,
    task_header::TaskHeader,
    task_panels::{Panel, TASK_PANELS},
    task_requests::{APPROVAL, QUESTION},
    task_tabs::TaskTabs,
};
use crate::{
    client::{rewrite_html_urls, tr, tr_with_name},
    components::{
        AssignmentsList, DeliverablesList, FileActions, StatusPanel, Time, get_edit_draft_key, render_attachment_rows,
        root_classes,
    },
    hooks::{
        PollOptions, UseProjectTaskBoardItemCommentsReturn, UseProjectTaskBoardItemReturn,
        use_project_task_board_item_comments_with_options, use_project_task_board_item_with_options,
    },
    model::{MemberRole, ProjectId, Task, TaskId, TaskRef},
};

/// The form that is initially open on a task's page.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum InitialForm {
    /// No form.
    #[default]
    None,
    /// The form that edits the task.
    Editor,
    /// The comment form, focused.
    Comment,
}

/// The complete page of one task, which updates as the task changes.
#[component]
pub fn TaskPage(
    #[prop(into)] project_id: Signal<ProjectId>,
    #[prop(into)] task_id: Signal<TaskId>,
    #[prop(optional)] options: PollOptions,
    #[prop(optional)] opens: InitialForm,
    /// Additional classes for the root element.
    #[prop(optional)]
    class: &'static str,
    /// Shown between the header and the open question or approval.
    #[prop(optional, into)]
    above: ViewFn,
    /// Shown beside the task, under its assignments.
    #[prop(optional, into)]
    aside: ViewFn,
) -> impl IntoView {
    let task_query = use_project_task_board_item_with_options(project_id, task_id, options.clone());
    let comments_query = use_project_task_board_item_comments_with_options(project_id, task_id, options);
    let notices = super::provide_notices();
    let loaded_task = Memo::new(move |_| task_query.item.with(|item| item.as_ref().map(Task::reference)));
    let has_data = Signal::derive(move || loaded_task.read().is_some());
    let content = move || {
        view! {
            <FetchError error=task_query.error has_data on_retry=task_query.refetch />
            {move || {
                loaded_task
                    .get()
                    .map(|task| {
                        view! {
                            <LoadedTask task task_query comments_query opens slots=[above.clone(), aside.clone()] />
                        }
                    })
            }}
        }
        .into_any()
    };
    view! {
        <div class=root_classes("tw-page", class)>
            <div hidden=move || cfg!(feature = "ssr") || !task_query.loading.get()>{render_skeleton()}</div>
            {render_after_load(task_query.loaded.run(()), Box::new(content))}
            {notices}
        </div>
    }
}

/// The page content, built once per task. Each section reads its own memo, so a refetch rerenders only what changed.
#[component]
fn LoadedTask(
    task: TaskRef,
    task_query: UseProjectTaskBoardItemReturn,
    comments_query: UseProjectTaskBoardItemCommentsReturn,
    opens: InitialForm,
    slots: [ViewFn; 2],
) -> impl IntoView {
    let [above, aside] = slots.map(|slot| untrack(|| slot.run()));
    let item = Memo::new(move |previous: Option<&Task>| {
        task_query
            .item
            .get()
            .or_else(|| previous.cloned())
            .expect("LoadedTask is rendered only after the task has loaded")
    });
    let read_only = Signal::<bool>::from(Memo::<bool>::new(move |_| task_query.role.get() < Some(MemberRole::Member)));
    let is_editing = RwSignal::new(opens == InitialForm::Editor);
    Effect::new(move || {
        if crate::client::draft_storage::get(&get_edit_draft_key(task.task_id)).is_some() {
            is_editing.set(true);
        }
    });
    let may_remove = move |uploader| {
        task_query.role.get() == Some(MemberRole::Owner) || !read_only.get() && uploader == task_query.viewer_id.get()
    };
    provide_context(FileActions {
        preview: task_query.preview_task_workspace_file,
        remove: task_query.remove_upload,
        may_remove: Callback::new(may_remove),
    });

    provide_context(schedule::TemplateContext { task_query, comments_query, read_only });

    let question = Memo::new(move |_| item.read().pending_question.clone());
    let approval = Memo::new(move |_| item.read().pending_approval.clone());
    let deliverables = Memo::new(move |_| item.read().deliverables.clone());
    let description = Memo::new(move |_| {
        item.with(|item| (rewrite_html_urls(&item.description_html), item.metadata.attachments.clone()))
    });
    let (created_by, created_at) = item.with_untracked(|item| (item.created_by.clone(), item.created_at.clone()));

    let render_editor = move || {
        let on_close = Callback::new(move |()| is_editing.set(false));
        is_editing.get().then(|| TASK_PANELS.view((Panel::Editor(on_close), task, item, task_query)))
    };
    let render_description = move || {
        let (html, attachments) = description.get();
        view! {
            <div class="tw-markdown" dir="auto" inner_html=html></div>
            {render_attachment_rows(task, &attachments)}
        }
    };

    view! {
        <article class="tw-task">
            <TaskHeader item task_query read_only on_edit=Callback::new(move |()| is_editing.set(true)) />
            <div class="tw-task-main">
                {above} {render_editor}
                {move || question.get().map(|question| QUESTION.view((question, task_query, read_only)))}
                {move || approval.get().map(|approval| APPROVAL.view((approval, task_query, read_only)))}
                <StatusPanel task=item assignments=task_query.assignments waits_for=task_query.waits_for />
                {schedule::render_controls(
                    item,
                    task_query.act,
                    Callback::new(move |()| is_editing.set(true)),
                    read_only,
                )}
                {schedule::render_relations(
                    task,
                    item,
                    move || TASK_PANELS.view((Panel::Runs, task, item, task_query)),
                )} <DeliverablesList task deliverables /> <section class="tw-brief" aria-label=tr("Request")>
                    <header>
                        <h2>{tr_with_name("Requested by {}", created_by)}</h2>
                        <Time at=created_at />
                    </header>
                    {render_description}
                </section>
                <TaskTabs task item task_query comments_query read_only autofocus=opens == InitialForm::Comment />
            </div>
            <section class="tw-task-side" aria-label=tr("Work")>
                <h2>{tr("Work")}</h2>
                <AssignmentsList task assignments=task_query.assignments />
                {aside}
            </section>
        </article>
    }
}
