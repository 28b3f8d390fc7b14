//! Renders the page's notices. They are a lazy chunk, because most visits show none.

use futures::FutureExt;
use gloo_timers::callback::Timeout;
use leptos::{prelude::*, task::spawn_local};

use crate::{
    api,
    client::{tr, tr_format},
    components::{
        form::RequestState,
        notices::{Notice, Notices},
        rows::render_immutable_rows,
    },
    hooks::{Mutations, QueryInvalidator},
    lazy_chunk::lazy_chunk,
    model::{InputRequestState, RequestId, Result, TaskAction, TaskEdit, TaskRef},
};

const UNDO_TIMEOUT_MILLIS: u32 = 20_000;

lazy_chunk!(NOTICES = notices, render_notices: Notices);

/// Provides [`Notices`] and returns their view, unless an enclosing view has done so.
pub fn provide_notices() -> AnyView {
    if use_context::<Notices>().is_some() {
        return ().into_any();
    }
    let notices = Notices(RwSignal::new(Vec::new()));
    provide_context(notices);
    let has_notices = Memo::<bool>::new(move |_| !notices.0.read().is_empty());
    (move || has_notices.get().then(|| NOTICES.view(notices))).into_any()
}

fn render_notices(notices: Notices) -> AnyView {
    let render = move |(key, notice): (u32, Notice)| {
        let dismiss = Callback::new(move |()| notices.0.update(|entries| entries.retain(|(other, _)| *other != key)));
        match notice {
            Notice::Undo { task, task_key, was_cancelled, was_archived } => {
                render_undo(task, &task_key, was_cancelled, was_archived, dismiss)
            }
            Notice::ClosedRequest { id, typed_text } => render_closed_request(id, typed_text, dismiss),
            Notice::NoPassword { sign_out } => render_notice(
                view! {
                    <p>"You have no password, so only a new sign-in link would let you back in."</p>
                    <a class="tw-button tw-primary" href="/account" on:click=move |_| dismiss.run(())>
                        "Set a password"
                    </a>
                    <button type="button" class="tw-button" on:click=move |_| sign_out.run(())>
                        "Sign out anyway"
                    </button>
                }
                .into_any(),
                dismiss,
            ),
        }
    };
    let rows = render_immutable_rows(move || notices.0.get(), |(key, _)| key.to_string(), render);
    view! {
        <div class="tw-root tw-notices" aria-live="polite">
            {rows}
        </div>
    }
    .into_any()
}

fn render_notice(content: AnyView, dismiss: Callback<()>) -> AnyView {
    view! {
        <section class="tw-notice" aria-label=tr("Notice")>
            {content}
            <button type="button" class="tw-remove" aria-label=tr("Dismiss") on:click=move |_| dismiss.run(())></button>
        </section>
    }
    .into_any()
}

/// Renders a notice whose button reverts an archive or cancellation. It expires after `UNDO_TIMEOUT_MILLIS`.
fn render_undo(
    task: TaskRef,
    task_key: &str,
    was_cancelled: bool,
    was_archived: bool,
    dismiss: Callback<()>,
) -> AnyView {
    let request = RequestState::new();
    let mutations = Mutations::new();
    let invalidator = expect_context::<QueryInvalidator>();
    let expiry = StoredValue::new_local(Some(Timeout::new(UNDO_TIMEOUT_MILLIS, move || dismiss.run(()))));
    let refetch = Callback::new(move |()| {
        invalidator.refetch_all();
        futures::future::ok(()).boxed_local()
    });
    let undo = move |_| {
        expiry.set_value(None);
        let actions = [
            was_archived.then_some(TaskAction::Unarchive),
            was_cancelled.then(|| TaskAction::Edit(TaskEdit::reopen())),
        ];
        let apply_actions = move || async move {
            for action in actions.into_iter().flatten() {
                if request.is_busy.is_disposed() {
                    break;
                }
                mutations.act_on_task(task, action, refetch).await?;
            }
            Ok(())
        };
        request.send(apply_actions, move |()| dismiss.run(()));
    };
    let text =
        if was_archived { tr_format("Archived {}.", &[&task_key]) } else { tr_format("Cancelled {}.", &[&task_key]) };
    let content = view! {
        <p>{text}</p>
        <button type="button" class="tw-button" aria-busy=request.aria_busy() on:click=undo>
            {tr("Undo")}
        </button>
        {request.render_error()}
    };
    render_notice(content.into_any(), dismiss)
}

/// Renders `typed_text`, the user's unsent response, if the request `id` was withdrawn or decided by another user.
fn render_closed_request(id: RequestId, typed_text: String, dismiss: Callback<()>) -> AnyView {
    let heading = RwSignal::new(None);
    spawn_local(api::get_request_state(id).map(move |state| {
        match state {
            Ok(InputRequestState::Decided(name)) => {
                heading.try_set(Some(tr_format("{} replied first. You had typed:", &[&name])))
            }
            Ok(InputRequestState::Withdrawn) => {
                heading.try_set(Some(tr("The request was withdrawn. You had typed:").into()))
            }
            // The draft is still stored, or the viewer no longer has access to the request.
            Ok(InputRequestState::Open | InputRequestState::DecidedByCaller) | Err(_) => dismiss.try_run(()).and(None),
        };
    }));
    let content = move |heading: String| {
        let content = view! {
            <p>{heading}</p>
            <blockquote class="tw-text" dir="auto" tabindex="0">
                {typed_text.clone()}
            </blockquote>
        };
        render_notice(content.into_any(), dismiss)
    };
    (move || heading.get().map(&content)).into_any()
}
