//! The inbox: every task that needs a user, with inline forms to respond.

use futures::FutureExt;
use leptos::{html::Li, prelude::*, task::tick};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use crate::{
    api,
    components::{
        ApprovalCard, CommentForm, LoadMore, PendingQuestionCard, Time,
        form::RequestState,
        notices::with_undo,
        render_state_tags,
        rows::{render_immutable_rows, render_keyed_rows},
    },
    hooks::{Mutations, PollOptions, Query},
    model::{
        AbsentAgent, ApprovalSubmission, InboxItem, PendingApproval, ProjectQueue, RequestFuture, SetupProgress,
        TaskAction, Topic, limits,
    },
    views::{FetchError, create_arguments_loader, render_skeleton},
};

const PAGE_SIZE: u32 = 25;

/// Lists unavailable agents and the tasks that need the viewer, across all of the viewer's projects.
#[component]
pub fn InboxList(
    #[prop(into)] includes_unclaimed: Signal<bool>,
    /// Renders the guide that is shown above the list until a new installation is set up.
    setup: Callback<Signal<SetupProgress>, AnyView>,
) -> impl IntoView {
    let limit = StoredValue::new(PAGE_SIZE);
    let fetch = move || api::get_inbox(includes_unclaimed.get(), limit.get_value());
    let query = Query::new(Some(Topic::Inbox), PollOptions::default(), fetch)
        .refetch_on_change(move || includes_unclaimed.get());
    let refetch = Callback::new(move |()| query.refetch());
    let mutations = Mutations::persistent(&"inbox");
    let items = Signal::derive(move || query.with(|inbox| inbox.items.clone()));
    let absent_agents = Memo::new(move |_| query.with(|inbox| inbox.absent_agents.clone()));
    let paused_queues = Memo::new(move |_| query.with(|inbox| inbox.paused_queues.clone()));
    let total = move || query.with(|inbox| inbox.total);
    let has_more =
        Signal::derive(move || query.with(|inbox| inbox.items.len() < inbox.total.min(limits::MAX_PAGE_ROWS) as usize));
    let on_load = Callback::new(move |()| {
        limit.update_value(|limit| *limit = limits::MAX_PAGE_ROWS.min(*limit + PAGE_SIZE));
        query.refetch()
    });

    let progress = Memo::new(move |previous: Option<&Option<SetupProgress>>| {
        query.with(|inbox| inbox.setup.clone()).or_else(|| previous.cloned().flatten())
    });
    let is_setting_up = Memo::new(move |_| query.with(|inbox| inbox.setup.is_some()));
    let render_guide = move || {
        is_setting_up.get().then(|| {
            setup.run(Signal::derive(move || progress.get().expect("progress is set while is_setting_up is true")))
        })
    };
    let count = move || match total() {
        0 => String::new(),
        1 => "1 task waits for you.".into(),
        total => format!("{total} tasks wait for you, oldest first."),
    };
    view! {
        <Suspense fallback=render_skeleton>
            <FetchError
                error=Signal::derive(move || query.error())
                has_data=Signal::derive(move || total() != 0)
                on_retry=refetch
            />
            {render_guide}
            <ul class="tw-inbox" aria-label="Absent agents" hidden=move || absent_agents.read().is_empty()>
                {move || absent_agents.get().into_iter().map(render_absent_agent).collect_view()}
            </ul>
            <ul class="tw-inbox" aria-label="Paused work" hidden=move || paused_queues.read().is_empty()>
                {move || paused_queues.get().into_iter().map(render_paused_queue).collect_view()}
            </ul>
            <p class="tw-hint tw-count" role="status">
                {count}
            </p>
            <ol class="tw-inbox" aria-label="Needs you">
                {render_keyed_rows(
                    items,
                    |item| item.task.id.to_string(),
                    move |item| render_item(item, mutations, refetch),
                )}
            </ol>
            <div
                class="tw-empty tw-all-clear"
                hidden=move || {
                    total() != 0 || !absent_agents.read().is_empty() || !paused_queues.read().is_empty()
                        || is_setting_up.get() || query.error().is_some()
                }
            >
                <strong>"Nothing needs you"</strong>
                <p>"Questions, approvals and stuck tasks from all your projects appear here."</p>
            </div>
            <LoadMore label="Show more" has_more on_load />
        </Suspense>
    }
}

/// Renders a link to a project's queued tasks.
fn render_queue(ProjectQueue { project_id, project_name, task_count }: ProjectQueue) -> AnyView {
    let count = if task_count == 1 { "1 task waits".into() } else { format!("{task_count} tasks wait") };
    let href = format!("/projects/{project_id}?state=queued&view=list");
    view! { <a href=href>{count} " in " <bdi>{project_name}</bdi></a> }.into_any()
}

/// Renders a card for a project whose work waits for `reason`, which is a budget or a usage limit.
fn render_paused_queue((queue, reason): (ProjectQueue, String)) -> AnyView {
    let costs_url = format!("/projects/{}/costs", queue.project_id);
    view! {
        <li>
            <div class="tw-card tw-stuck">
                <div class="app-absence">
                    <h2>"Work is paused"</h2>
                    <p class="tw-hint tw-text" dir="auto">
                        {reason}
                    </p>
                    {render_queue(queue)}
                </div>
                <a class="tw-button" href=costs_url>
                    "Costs"
                </a>
            </div>
        </li>
    }
    .into_any()
}

/// Renders a card for an agent that is unassigned, disconnected or failing, with links to its queued tasks.
fn render_absent_agent(AbsentAgent { id, name, last_seen_at, is_failing, queues }: AbsentAgent) -> AnyView {
    let (heading, cause) = match (name, last_seen_at) {
        (None, _) => ("No agent is chosen".into(), "An owner chooses one in the project's settings.".into_any()),
        (Some(name), _) if is_failing => {
            (format!("{name} cannot work"), "Its runs fail before doing any work.".into_any())
        }
        (Some(name), None) => (format!("{name} is not running"), "It has never connected.".into_any()),
        (Some(name), Some(at)) => (
            format!("{name} is not running"),
            view! {
                "It was last seen "
                <Time at />
                "."
            }
            .into_any(),
        ),
    };
    let is_admin = super::session::use_session().viewer().is_some_and(|viewer| viewer.is_admin);
    let settings = id.filter(|_| is_admin).map(|id| {
        view! {
            <a class="tw-button" href=format!("/settings/agents/{id}")>
                "Agent settings"
            </a>
        }
    });
    view! {
        <li>
            <div class="tw-card tw-stuck">
                <div class="app-absence">
                    <h2 dir="auto">{heading}</h2>
                    <p class="tw-hint">{cause}</p>
                    {queues.into_iter().map(render_queue).collect_view()}
                </div>
                {settings}
            </div>
        </li>
    }
    .into_any()
}

/// Wraps `mutation` so that, if it removes the focused element, the focus moves to `item` or else to a sibling.
fn preserve_focus(item: Option<Element>, mutation: RequestFuture) -> RequestFuture {
    let sibling =
        item.as_ref().and_then(|item| item.next_element_sibling().or_else(|| item.previous_element_sibling()));
    let future = async move {
        mutation.await?;
        tick().await;
        let is_focus_lost = document().active_element().is_none_or(|focused| focused.tag_name() == "BODY");
        if let Some(next) =
            [item, sibling].into_iter().flatten().find(|element| is_focus_lost && element.is_connected())
        {
            let _ = next.unchecked_into::<HtmlElement>().focus();
        }
        Ok(())
    };
    future.boxed_local()
}

/// Renders one task with its open questions and approvals. A task with neither gets archive and reply controls.
fn render_item(item: Signal<InboxItem>, mutations: Mutations, refetch: Callback<(), RequestFuture>) -> impl IntoView {
    let element = NodeRef::<Li>::new();
    let archive_request = RequestState::new();
    let summary = Memo::new(move |_| item.read().task.clone());
    let (task, key) = summary.with_untracked(|task| (task.reference(), task.task_key.clone()));
    let with_focus = move |mutation| preserve_focus(element.get_untracked().map(Into::into), mutation);
    let act = move |action| with_focus(mutations.act_on_task(task, action, refetch));
    let status = Memo::new(move |_| summary.read().status.clone());

    let on_answer = Callback::new(move |answer| act(TaskAction::Answer(answer)));
    let render_question = move |question| view! { <PendingQuestionCard question on_answer /> }.into_any();
    let render_approval = move |approval: PendingApproval| {
        let request_message_id = approval.request_message_id;
        let on_decide = Callback::new(move |approvals| {
            act(TaskAction::Approve(ApprovalSubmission { request_message_id, approvals }))
        });
        view! { <ApprovalCard approval on_decide on_load_arguments=create_arguments_loader() /> }.into_any()
    };
    let is_stuck = Memo::new(move |_| {
        item.with(|item| item.questions.is_empty() && item.approvals.is_empty() && !item.has_omitted_requests)
    });
    let act_with_undo = with_undo(task, key.clone(), move || !status.read().is_terminal(), Callback::new(act));
    let render_stuck_actions = move || {
        let on_post =
            Callback::new(move |(comment, files)| with_focus(mutations.post_comment(task, comment, files, refetch)));
        let archive = move |_| archive_request.send(|| act_with_undo.run(TaskAction::Archive), drop);
        view! {
            <div class="tw-card tw-stuck">
                <p class="tw-text" dir="auto">
                    {move || summary.read().headline.clone()}
                </p>
                <button type="button" class="tw-button" aria-busy=archive_request.aria_busy() on:click=archive>
                    "Archive"
                </button>
                <details class="tw-more">
                    <summary>"Reply"</summary>
                    <CommentForm task status=status.into() on_post />
                </details>
                {archive_request.render_error()}
            </div>
        }
    };
    let render_omitted_link = move || {
        view! {
            <div class="tw-card tw-stuck">
                <p class="tw-text" dir="auto">
                    {move || summary.read().headline.clone()}
                </p>
                <a class="tw-button" href=task.page_url()>
                    "Open to reply"
                </a>
            </div>
        }
    };
    view! {
        <li tabindex="-1" node_ref=element>
            <header>
                <h2>
                    <a href=task.page_url() dir="auto">
                        {move || summary.read().title.clone()}
                    </a>
                </h2>
                {render_state_tags(summary.into())}
                <span class="tw-hint">
                    <bdi>{item.read_untracked().project_name.clone()}</bdi>
                    " · "
                    {key}
                    " · "
                    {move || view! { <Time at=item.read().waiting_since.clone() /> }}
                </span>
            </header>
            {render_immutable_rows(
                move || item.read().questions.clone(),
                |question| question.id.to_string(),
                render_question,
            )}
            {render_immutable_rows(
                move || item.read().approvals.clone(),
                |approval| approval.request_message_id.to_string(),
                render_approval,
            )}
            {move || is_stuck.get().then(render_stuck_actions)}
            {move || item.read().has_omitted_requests.then(render_omitted_link)}
        </li>
    }
}
