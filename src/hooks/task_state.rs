//! The cached state of one task, and how a response is merged into it.

use std::sync::Arc;

use leptos::prelude::*;
use reactive_stores::Store;

use crate::{
    client::draft_storage,
    model::{
        ActorId, AgentPresence, Assignment, Comment, CommentId, CommentPage, MemberRole, Task, TaskSnapshot,
        TaskUpdate, Version, WorkspaceListing,
    },
};

/// The cached state of one task. Its fields are unkeyed and set only when they differ, so a view updates only for the
/// fields that it reads.
#[derive(Default, Store)]
pub struct TaskState {
    item: Option<Task>,
    assignments: Vec<Assignment>,
    comments: CommentPage,
    workspace: WorkspaceListing,
    role: Option<MemberRole>,
    viewer_id: Option<ActorId>,
    waits_for: Option<AgentPresence>,
}

/// Sets `field` to `value`, and notifies its subscribers only if the value differs.
pub fn set_if_changed<T: PartialEq + 'static>(field: impl Write<Value = T>, value: T) {
    field.try_maybe_update(|cached| (*cached != value, *cached = value));
}

pub fn get_version(state: Store<TaskState>) -> Option<Version> {
    state.item().try_with_untracked(|item| item.as_ref().map(|item| item.state_version)).flatten()
}

/// Merges `update` into `state`, unless it is older than the cached version. `request_version` is the version that the
/// request sent.
pub fn apply_update(state: Store<TaskState>, request_version: Option<Version>, update: TaskUpdate) {
    let cached = get_version(state);
    let response_version = update.snapshot.as_ref().map(|snapshot| snapshot.item.state_version).or(request_version);
    if state.is_disposed() || response_version < cached {
        return;
    }
    set_if_changed(state.role(), Some(update.role));
    set_if_changed(state.waits_for(), update.waits_for);
    let Some(snapshot) = update.snapshot.filter(|_| response_version > cached) else { return };
    if update.viewer_id.is_some() {
        draft_storage::set_owner(update.viewer_id);
    }
    set_if_changed(state.viewer_id(), update.viewer_id);
    let TaskSnapshot { item, assignments, comments, workspace } = Arc::unwrap_or_clone(snapshot);
    let comments = state.comments().with_untracked(|cached| merge_comments(cached, update.earlier_comments, comments));
    set_if_changed(state.comments(), comments);
    set_if_changed(state.assignments(), assignments);
    set_if_changed(state.workspace(), workspace);
    set_if_changed(state.item(), Some(item));
}

/// Clears `state`, after the task is deleted or the user has lost access to it.
pub fn clear(state: Store<TaskState>) {
    if !state.is_disposed() {
        set_if_changed(state.item(), None);
        set_if_changed(state.assignments(), Vec::new());
        set_if_changed(state.comments(), CommentPage::default());
        set_if_changed(state.workspace(), WorkspaceListing::default());
        set_if_changed(state.role(), None);
        set_if_changed(state.waits_for(), None);
    }
}

/// Returns `latest`, preceded by the older `cached` comments with `changed` applied. If `changed` is `None`, the older
/// comments may be stale and are dropped.
fn merge_comments(cached: &CommentPage, changed: Option<Vec<Comment>>, latest: CommentPage) -> CommentPage {
    let (Some(changed), Some(oldest_cached), Some(first_latest)) =
        (changed, cached.comments.first(), latest.comments.first())
    else {
        return latest;
    };
    let mut comments: Vec<_> = cached.comments.iter().filter(|comment| comment.id < first_latest.id).cloned().collect();
    for comment in changed.into_iter().filter(|comment| comment.id >= oldest_cached.id) {
        match comments.binary_search_by_key(&comment.id, |cached| cached.id) {
            Ok(index) => comments[index] = comment,
            Err(index) => comments.insert(index, comment),
        }
    }
    comments.retain(|comment| comment.deleted_at.is_none());
    let has_more = if comments.is_empty() { latest.has_more } else { cached.has_more };
    comments.extend(latest.comments);
    CommentPage { comments, has_more }
}

/// Prepends `earlier`, the page before the comment `before`, unless that is no longer the first cached comment.
pub fn prepend_comments(state: Store<TaskState>, before: CommentId, earlier: CommentPage) {
    state.comments().try_update(|cached| {
        if cached.comments.first().is_some_and(|first| first.id == before) {
            cached.comments.splice(..0, earlier.comments);
            cached.has_more = earlier.has_more;
        }
    });
}
