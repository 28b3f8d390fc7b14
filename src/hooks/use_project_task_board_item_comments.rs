//! The hook for a task's comments.

use leptos::prelude::*;

use super::{
    PollOptions,
    cache::TaskSubscription,
    mutations::{fingerprint_request, spawn_detached},
    task_state::{TaskStateStoreFields, prepend_comments},
    upload::send_comment,
};
use crate::{
    api,
    model::{Comment, CommentEdit, CommentId, Files, NewComment, ProjectId, RequestFuture, TaskAction, TaskId},
};

/// Watches a task's comments, and posts new ones. It shares its timer and its request with
/// [`use_project_task_board_item`](super::use_project_task_board_item).
///
/// ```no_run
/// # use leptos::prelude::*;
/// # use taskwatch::{hooks::use_project_task_board_item_comments, types::{ProjectId, TaskId}};
/// #[component]
/// fn Nudge(project_id: ProjectId, task_id: TaskId) -> impl IntoView {
///     let thread = use_project_task_board_item_comments(project_id, task_id);
///     let nudge = move |_| drop(thread.create_comment.run(("Any news?".into(), Default::default())));
///     view! { <button on:click=nudge>"Nudge"</button> }
/// }
/// ```
///
/// On the server it loads the latest comments once. Its callbacks are for the browser.
pub fn use_project_task_board_item_comments(
    project_id: impl Into<Signal<ProjectId>>,
    task_id: impl Into<Signal<TaskId>>,
) -> UseProjectTaskBoardItemCommentsReturn {
    use_project_task_board_item_comments_with_options(project_id, task_id, PollOptions::default())
}

/// Like [`use_project_task_board_item_comments`], with custom poll `options`.
pub fn use_project_task_board_item_comments_with_options(
    project_id: impl Into<Signal<ProjectId>>,
    task_id: impl Into<Signal<TaskId>>,
    options: PollOptions,
) -> UseProjectTaskBoardItemCommentsReturn {
    let subscription = TaskSubscription::new(project_id.into(), task_id.into(), options);
    let post = move |comment: NewComment, files: Files| {
        let entry = subscription.entry();
        entry.mutate(fingerprint_request(&comment, &files.files), move |cached_version, id| {
            send_comment(entry.task, comment, files, cached_version, id)
        })
    };
    let post_as = move |build_comment: fn(String) -> NewComment| {
        Callback::new(move |(body, files)| post(build_comment(body), files))
    };

    UseProjectTaskBoardItemCommentsReturn {
        comments: subscription.derive_field(|state| state.comments().with(|page| page.comments.clone())),
        has_more: subscription.derive_field(|state| state.comments().with(|page| page.has_more)),
        load_more: Callback::new(move |()| {
            let entry = subscription.entry();
            let first_id = entry.state.comments().with_untracked(|page| page.comments.first().map(|first| first.id));
            spawn_detached(async move {
                let Some(before) = first_id else { return Ok(()) };
                api::list_earlier_comments(entry.task, before)
                    .await
                    .map(|earlier| prepend_comments(entry.state, before, earlier))
            })
        }),
        create_comment: post_as(NewComment::to_agent),
        create_note: post_as(NewComment::note),
        request_changes: post_as(NewComment::requesting_changes),
        edit_comment: Callback::new(move |(id, body)| {
            subscription.entry().act(TaskAction::EditComment(id, CommentEdit { body }))
        }),
        delete_comment: Callback::new(move |id| subscription.entry().act(TaskAction::DeleteComment(id))),
        post_comment: Callback::new(move |(comment, files)| post(comment, files)),
    }
}

/// The signals and callbacks of [`use_project_task_board_item_comments`]. A mutation starts when its callback runs, and
/// continues even if the returned future is dropped.
#[derive(Clone, Copy)]
pub struct UseProjectTaskBoardItemCommentsReturn {
    /// The loaded comments, oldest first. Initially these are the latest 30.
    pub comments: Signal<Vec<Comment>>,
    /// `true` if `load_more` has more to load.
    pub has_more: Signal<bool>,
    /// Loads 30 older comments.
    pub load_more: Callback<(), RequestFuture>,
    /// Posts a comment and interrupts the agent, so that it reads the comment.
    pub create_comment: Callback<(String, Files), RequestFuture>,
    /// Posts a comment without interrupting the agent.
    pub create_note: Callback<(String, Files), RequestFuture>,
    /// Posts a comment and reopens the task in one step.
    pub request_changes: Callback<(String, Files), RequestFuture>,
    /// Replaces the body of one of the signed-in user's own comments.
    pub edit_comment: Callback<(CommentId, String), RequestFuture>,
    /// Deletes a comment and its attachments.
    pub delete_comment: Callback<CommentId, RequestFuture>,
    /// Posts any of the three kinds of comment, as `CommentsThread` sends them.
    pub post_comment: Callback<(NewComment, Files), RequestFuture>,
}
