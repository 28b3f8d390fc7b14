//! The hook for one task and its actions.

use futures::{
    FutureExt,
    future::{BoxFuture, ready},
};
use leptos::prelude::*;
use wasm_bindgen::JsCast;

use super::{PollOptions, cache::TaskSubscription, task_state::TaskStateStoreFields};
use crate::{
    api,
    model::{
        ActorId, AgentPresence, AnswerSubmission, ApprovalDecision, ApprovalSubmission, Assignment, Error, ErrorCode,
        Event, FileContent, FileRef, ListingQuery, MemberRole, Page, Preview, ProjectId, RequestFuture, Task,
        TaskAction, TaskEdit, TaskId, WorkspaceListing,
    },
};

/// Watches one task, and acts on it.
///
/// It refetches every 15 s until a terminal status, and whenever the server pushes a change.
/// All hooks on one task share one timer and one request.
///
/// ```no_run
/// # use leptos::prelude::*;
/// # use taskwatch::{components::StatusBadge, hooks::use_project_task_board_item, types::{ProjectId, TaskId}};
/// #[component]
/// fn Status(project_id: ProjectId, task_id: TaskId) -> impl IntoView {
///     let task = use_project_task_board_item(project_id, task_id);
///     view! {
///         <Suspense>{move || task.item.get().map(|item| view! { <StatusBadge status=item.status /> })}</Suspense>
///     }
/// }
/// ```
///
/// On the server it loads the task once. Its callbacks are for the browser.
pub fn use_project_task_board_item(
    project_id: impl Into<Signal<ProjectId>>,
    task_id: impl Into<Signal<TaskId>>,
) -> UseProjectTaskBoardItemReturn {
    use_project_task_board_item_with_options(project_id, task_id, PollOptions::default())
}

/// Like [`use_project_task_board_item`], with custom poll `options`.
pub fn use_project_task_board_item_with_options(
    project_id: impl Into<Signal<ProjectId>>,
    task_id: impl Into<Signal<TaskId>>,
    options: PollOptions,
) -> UseProjectTaskBoardItemReturn {
    let subscription = TaskSubscription::new(project_id.into(), task_id.into(), options);
    let act = move |action| subscription.entry().act(action);
    let get_cached_item = move || subscription.entry().state.item().get_untracked();

    UseProjectTaskBoardItemReturn {
        item: subscription.derive_field(|state| state.item().get()),
        assignments: subscription.derive_field(|state| state.assignments().get()),
        task_workspace: subscription.derive_field(|state| state.workspace().get()),
        role: subscription.derive_field(|state| state.role().get()),
        viewer_id: subscription.derive_field(|state| state.viewer_id().get()),
        waits_for: subscription.derive_field(|state| state.waits_for().get()),
        loading: subscription.derive_loading(),
        loaded: Callback::new(move |()| subscription.entry().initial_load.wait_until_done().boxed()),
        error: subscription.derive_signal(|entry| entry.poller.error.get()),
        submit_answer: Callback::new(move |mut answer: AnswerSubmission| {
            answer.pending_question_id =
                answer.pending_question_id.or_else(|| Some(get_cached_item()?.pending_question?.id));
            act(TaskAction::Answer(answer))
        }),
        submit_approval: Callback::new(move |approvals| {
            match get_cached_item().and_then(|item| item.pending_approval) {
                Some(pending) => act(TaskAction::Approve(ApprovalSubmission {
                    request_message_id: pending.request_message_id,
                    approvals,
                })),
                None => ready(Err(ErrorCode::StaleRequest.with_message("No approval is pending on this task.")))
                    .boxed_local(),
            }
        }),
        update_item: Callback::new(move |edit| act(TaskAction::Edit(edit))),
        cancel_item: Callback::new(move |()| act(TaskAction::Cancel)),
        archive_item: Callback::new(move |()| act(TaskAction::Archive)),
        unarchive_item: Callback::new(move |()| act(TaskAction::Unarchive)),
        act: Callback::new(act),
        remove_upload: Callback::new(move |path| act(TaskAction::RemoveUpload(path))),
        list_history: Callback::new(move |offset| api::list_history(subscription.entry().task, offset).boxed_local()),
        preview_task_workspace_file: Callback::new(move |file| {
            api::preview_task_file(subscription.entry().task, file).boxed_local()
        }),
        get_task_workspace_file: Callback::new(move |file| {
            api::read_task_file(subscription.entry().task, file).boxed_local()
        }),
        list_task_workspace_directory: Callback::new(move |query| {
            api::list_task_files(subscription.entry().task, query).boxed_local()
        }),
        download_task_workspace_file: Callback::new(move |file: FileRef| {
            start_download(&untrack(|| crate::client::get_file_url(&file.download_url(subscription.entry().task))))
        }),
        refetch: Callback::new(move |()| subscription.entry().poller.refetch()),
    }
}

fn start_download(url: &str) {
    let link: web_sys::HtmlAnchorElement =
        document().create_element("a").expect("creating an `a` element should succeed").unchecked_into();
    link.set_href(url);
    link.set_download("");
    link.click();
}

/// The signals and callbacks of [`use_project_task_board_item`]. A mutation starts when its callback runs, and
/// continues even if the returned future is dropped.
#[derive(Clone, Copy)]
pub struct UseProjectTaskBoardItemReturn {
    /// The task, or `None` until it has loaded.
    pub item: Signal<Option<Task>>,
    /// The latest 100 assignments, oldest first.
    pub assignments: Signal<Vec<Assignment>>,
    /// The first 100 files of the whole workspace.
    pub task_workspace: Signal<WorkspaceListing>,
    /// The signed-in user's role in the project.
    pub role: Signal<Option<MemberRole>>,
    /// The current user's actor id.
    pub viewer_id: Signal<Option<ActorId>>,
    /// The agent that an unclaimed task waits for.
    pub waits_for: Signal<Option<AgentPresence>>,
    /// `true` until the initial load has succeeded or failed.
    pub loading: Signal<bool>,
    /// Resolves when `loading` ends. Awaiting it in a `Suspend` renders once on the server, where `<Suspense>` takes
    /// three passes.
    pub loaded: Callback<(), BoxFuture<'static, ()>>,
    /// The error of the latest fetch. The other signals keep their last values.
    pub error: Signal<Option<Error>>,
    /// Answers the open question.
    pub submit_answer: Callback<AnswerSubmission, RequestFuture>,
    /// Decides the pending approval, and fails when there is none.
    pub submit_approval: Callback<Vec<ApprovalDecision>, RequestFuture>,
    /// Edits the task, or reopens it.
    pub update_item: Callback<TaskEdit, RequestFuture>,
    /// Cancels the task, which ends all of its runs immediately.
    pub cancel_item: Callback<(), RequestFuture>,
    /// Archives the task, and cancels its open work.
    pub archive_item: Callback<(), RequestFuture>,
    /// Restores an archived task.
    pub unarchive_item: Callback<(), RequestFuture>,
    /// Sends any of the mutations above as a `TaskAction`.
    pub act: Callback<TaskAction, RequestFuture>,
    /// Removes the attachment at the given path.
    pub remove_upload: Callback<String, RequestFuture>,
    /// Fetches a page of events, newest first, from the given offset.
    pub list_history: Callback<u32, RequestFuture<Page<Event>>>,
    /// Fetches a preview of the start of a file.
    pub preview_task_workspace_file: Callback<FileRef, RequestFuture<Preview>>,
    /// Fetches a file's first MiB.
    pub get_task_workspace_file: Callback<FileRef, RequestFuture<FileContent>>,
    /// Fetches one page of a directory listing.
    pub list_task_workspace_directory: Callback<ListingQuery, RequestFuture<WorkspaceListing>>,
    /// Starts downloading a file in the browser.
    pub download_task_workspace_file: Callback<FileRef>,
    /// Fetches now, and restarts the timer.
    pub refetch: Callback<(), RequestFuture>,
}
