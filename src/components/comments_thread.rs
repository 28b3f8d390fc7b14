//! A task's comments, with their editors.

use leptos::prelude::*;

use super::{
    CommentForm, LoadMore, Time,
    form::{ConfirmButton, FormSubmission, escape_html, focus_field, submit_on_shortcut},
    form_draft::FormDraft,
    render_attachment_rows, root_classes,
    rows::render_keyed_rows,
};
use crate::{
    client::{rewrite_html_urls, tr, tr_format},
    model::{ActorId, Author, AuthorKind, Comment, CommentId, Files, NewComment, RequestFuture, TaskRef, TaskStatus},
};

/// The callbacks that let a user edit and delete their own comments.
#[derive(Clone, Copy)]
pub struct OwnComments {
    /// The current user's actor id.
    pub viewer_id: Signal<Option<ActorId>>,
    /// Saves a comment, given its id and its new body.
    pub edit: Callback<(CommentId, String), RequestFuture>,
    /// Deletes the comment with the given id.
    pub delete: Callback<CommentId, RequestFuture>,
}

/// Lists a task's comments, oldest first, above the form for a new one.
#[component]
pub fn CommentsThread(
    task: TaskRef,
    #[prop(into)] comments: Signal<Vec<Comment>>,
    /// The task's status, which determines whether a comment goes to the agent or reopens the task.
    #[prop(into)]
    status: Signal<TaskStatus>,
    on_post: Callback<(NewComment, Files), RequestFuture>,
    /// `true` while a question or an approval is open.
    #[prop(optional, into)]
    is_waiting: Signal<bool>,
    /// Allows only notes, for a schedule's template, which has no agent.
    #[prop(optional, into)]
    notes_only: Signal<bool>,
    #[prop(optional)] own: Option<OwnComments>,
    #[prop(optional, into)] has_more: Signal<bool>,
    #[prop(optional)] on_load_more: Option<Callback<(), RequestFuture>>,
    #[prop(optional, into)] read_only: Signal<bool>,
    /// Focuses the comment field on mount.
    #[prop(optional)]
    autofocus: bool,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    // The controls need hydration to work, and would be a sixth of the page's server rendering time.
    let is_hydrated = RwSignal::new(false);
    Effect::new(move || is_hydrated.set(true));
    view! {
        <section class=root_classes("tw-comments", class) aria-label=tr("Comments")>
            {on_load_more.map(|on_load| view! { <LoadMore label=tr("Show earlier comments") has_more on_load /> })}
            <ol class:tw-read-only=read_only>
                {render_keyed_rows(
                    comments,
                    |comment| comment.id.to_string(),
                    move |comment| render_comment(task, comment, own, is_hydrated),
                )}
            </ol>
            <div hidden=read_only>
                <CommentForm task status is_waiting notes_only on_post autofocus />
            </div>
        </section>
    }
}

fn render_comment(
    task: TaskRef,
    comment: Signal<Comment>,
    own: Option<OwnComments>,
    is_hydrated: RwSignal<bool>,
) -> impl IntoView {
    let (id, actor_id, author, created_at) = comment
        .with_untracked(|comment| (comment.id, comment.actor_id, comment.author.clone(), comment.created_at.clone()));
    let tag = move || {
        let comment = comment.read();
        let state = match &*comment {
            Comment { author: Author { kind: AuthorKind::Agent, .. }, .. } => tr("Agent"),
            Comment { resolved_at: Some(_), .. } => tr("Resolved"),
            Comment { interrupt: false, .. } => tr("Note"),
            _ => tr("To agent"),
        };
        if comment.edited_at.is_some() { tr_format("{} · edited", &[&state]) } else { state.into() }
    };
    let is_editing = RwSignal::new(false);
    let controls = move || {
        own.filter(|own| actor_id.is_some() && is_hydrated.get() && own.viewer_id.get_untracked() == actor_id).map(
            |own| {
                if crate::client::draft_storage::get(&get_draft_key(id)).is_some() {
                    is_editing.set(true);
                }
                view! {
                    <span class="tw-own">
                        <button
                            type="button"
                            class="tw-link"
                            aria-label=tr("Edit comment")
                            on:click=move |_| is_editing.set(true)
                        >
                            {tr("Edit")}
                        </button>
                        <ConfirmButton
                            label=tr("Delete")
                            of=tr("comment").into()
                            on_confirm=Callback::new(move |()| own.delete.run(id))
                        />
                    </span>
                }
            },
        )
    };
    let get_content =
        move || comment.with(|comment| (rewrite_html_urls(&comment.body_html), comment.metadata.attachments.clone()));
    let memoized_content = (!cfg!(feature = "ssr")).then(|| Memo::new(move |_| get_content()));
    let body = move || match own.filter(|_| is_editing.get()) {
        Some(own) => render_editor(comment.get_untracked(), own, is_editing),
        None => {
            let (html, attachments) = memoized_content.map_or_else(get_content, |content| content.get());
            view! {
                <div class="tw-markdown" dir="auto" inner_html=html></div>
                {render_attachment_rows(task, &attachments)}
            }
            .into_any()
        }
    };
    view! {
        <li class="tw-comment" data-author=author.kind.as_str()>
            <header>
                <strong dir="auto">{author.name}</strong>
                <span class="tw-tag">{tag}</span>
                <Time at=created_at />
                {controls}
            </header>
            {body}
        </li>
    }
}

fn get_draft_key(comment: CommentId) -> String {
    format!("edit:{comment}")
}

fn render_editor(comment: Comment, own: OwnComments, is_editing: RwSignal<bool>) -> AnyView {
    let draft = FormDraft::new(get_draft_key(comment.id));
    let request_state = draft.request_state;
    Effect::new(move || {
        if let Some(form) = draft.form.get() {
            focus_field(&form, "body");
        }
    });
    let discard = move |_| {
        draft.discard();
        is_editing.set(false);
    };
    let save = move |event| {
        let body = FormSubmission::from_event(&event).get_text("body");
        draft.send(|| own.edit.run((comment.id, body)), move |()| is_editing.set(false));
    };
    view! {
        <form
            method="dialog"
            class="tw-stack"
            node_ref=draft.form
            on:input=move |_| draft.handle_input()
            on:submit=save
            on:keydown=submit_on_shortcut
        >
            <textarea
                name="body"
                rows="3"
                dir="auto"
                aria-label=tr("Edited comment")
                inner_html=escape_html(&comment.body)
            ></textarea>
            {request_state.render_error()}
            <div class="tw-actions">
                <button type="button" class="tw-button" on:click=discard>
                    {tr("Discard")}
                </button>
                <button class="tw-button tw-primary" aria-busy=request_state.aria_busy()>
                    {tr("Save comment")}
                </button>
            </div>
        </form>
    }
    .into_any()
}
