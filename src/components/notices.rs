//! Notices, which stay on the page after the control that caused them is unmounted.

use futures::{FutureExt, TryFutureExt};
use leptos::prelude::*;

use crate::model::{RequestFuture, RequestId, TaskAction, TaskRef};

#[derive(Clone)]
pub enum Notice {
    /// Offers to undo canceling a task, archiving it, or both.
    Undo { task: TaskRef, task_key: String, was_cancelled: bool, was_archived: bool },
    /// The card of the request `id` was unmounted with unsent text. Nothing is shown if the request is still open.
    ClosedRequest { id: RequestId, typed_text: String },
    /// Warns a user without a password before they sign out.
    NoPassword { sign_out: Callback<()> },
}

/// Context that holds the page's notices, each with a unique key.
#[derive(Clone, Copy)]
pub struct Notices(pub RwSignal<Vec<(u32, Notice)>>);

impl Notices {
    /// Adds `notice` under a new key, and removes all earlier notices except those of closed requests.
    pub fn add(self, notice: Notice) {
        self.0.try_update(|notices| {
            let key = notices.last().map_or(0, |(key, _)| key + 1);
            notices.retain(|(_, existing)| matches!(existing, Notice::ClosedRequest { .. }));
            notices.push((key, notice));
        });
    }
}

/// Wraps `act` in a callback that offers to undo an action that canceled or archived `task`.
pub fn with_undo(
    task: TaskRef,
    task_key: String,
    is_open: impl Fn() -> bool + Send + Sync + 'static,
    act: Callback<TaskAction, RequestFuture>,
) -> Callback<TaskAction, RequestFuture> {
    let notices = use_context::<Notices>();
    Callback::new(move |action| {
        let was_archived = matches!(action, TaskAction::Archive);
        let is_undoable = was_archived || matches!(action, TaskAction::Cancel);
        let notice = Notice::Undo { task, task_key: task_key.clone(), was_cancelled: untrack(&is_open), was_archived };
        let offer_undo = move |()| {
            if is_undoable && let Some(notices) = notices {
                notices.add(notice);
            }
        };
        act.run(action).map_ok(offer_undo).boxed_local()
    })
}
