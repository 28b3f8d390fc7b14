//! Three ways to show one task.

use leptos::{prelude::*, task::spawn_local};
use leptos_router::hooks::use_params_map;
use taskwatch::{Options, components::*, hooks::*, types::TaskRef, views::TaskPage};

fn parse_task_ref() -> TaskRef {
    let params = use_params_map().get_untracked();
    let id = |name| params.get(name).unwrap_or_default();
    TaskRef { project_id: id("project").parse().unwrap_or_default(), task_id: id("task").parse().unwrap_or_default() }
}

/// The host's own page, from hooks and components.
#[component]
pub fn FromHooks() -> impl IntoView {
    provide_taskwatch_with_options(Options::mounted(crate::PREFIX));
    let task = parse_task_ref();
    let task_state = use_project_task_board_item(task.project_id, task.task_id);
    // Memos, so that a card keeps what was typed for as long as its request is open.
    let question = Memo::new(move |_| task_state.item.get()?.pending_question);
    let approval = Memo::new(move |_| task_state.item.get()?.pending_approval);
    let deliverables = Signal::derive(move || task_state.item.get().map(|item| item.deliverables).unwrap_or_default());
    view! {
        <Suspense>
            {move || task_state.error.get().map(|error| view! { <p role="alert">{error.message}</p> })}
            {move || {
                task_state.item.get().map(|item| view! { <h1>{item.title} " " <StatusBadge status=item.status /></h1> })
            }}
            {move || {
                question
                    .get()
                    .map(|question| view! { <PendingQuestionCard question on_answer=task_state.submit_answer /> })
            }}
            {move || {
                approval.get().map(|approval| view! { <ApprovalCard approval on_decide=task_state.submit_approval /> })
            }} <DeliverablesList task deliverables />
        </Suspense>
    }
}

/// The ready-made page, with a class and a slot of the host's.
#[component]
pub fn Whole() -> impl IntoView {
    provide_taskwatch_with_options(Options::mounted(crate::PREFIX));
    let TaskRef { project_id, task_id } = parse_task_ref();
    view! { <TaskPage project_id task_id class="ours" aside=|| view! { <a href="/">"Back to the host"</a> } /> }
}

/// Returns the board's URL and a token. With a board elsewhere, you would make this call over HTTP with a backend key.
#[server]
async fn create_token(task: TaskRef) -> Result<(String, String), ServerFnError> {
    let (board, _, actor) = crate::server::get_request_context().await?;
    let scope = serde_json::json!({ "actor_id": actor, "project_id": task.project_id, "task_id": task.task_id });
    let response = board.call(axum::http::Method::POST, "/embed/tokens", scope).await?;
    Ok((crate::PREFIX.into(), response["token"].as_str().unwrap_or_default().into()))
}

/// The same page by an embed token, as for a board on another server.
#[component]
pub fn Remote() -> impl IntoView {
    let task = parse_task_ref();
    let first = Resource::new(|| (), move |()| create_token(task));
    let page =
        move || Suspend::new(async move { first.await.map(|(board, token)| view! { <WithToken board token task /> }) });
    view! { <Suspense>{page}</Suspense> }
}

#[component]
fn WithToken(board: String, token: String, task: TaskRef) -> impl IntoView {
    let token = RwSignal::new(token);
    let renew = move || {
        spawn_local(async move {
            if let Ok((_, new_token)) = create_token(task).await {
                token.try_set(new_token);
            }
        })
    };
    provide_taskwatch_with_options(Options::remote(&board, token).on_token_needed(renew));
    view! { <TaskPage project_id=task.project_id task_id=task.task_id /> }
}
