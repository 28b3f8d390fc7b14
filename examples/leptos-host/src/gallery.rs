//! Each component in each state, on sample data and without a board. `?marked` replaces every string.

use std::{future::ready, sync::LazyLock};

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taskwatch::{Options, components::*, hooks::provide_taskwatch_with_options, types::*};

const STATUSES: [&str; 11] = [
    "pending",
    "available",
    "claimed",
    "in_progress",
    "needs_clarification",
    "completed",
    "blocked",
    "rejected",
    "failed",
    "cancelled",
    "on_hold",
];
const ASSIGNMENT_STATUSES: [&str; 8] =
    ["pending", "available", "in_progress", "awaiting_answer", "awaiting_approval", "completed", "preempted", "failed"];

static SAMPLES: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("samples.json")).expect("valid samples"));

fn load_sample_with<T: DeserializeOwned>(name: &str, changes: Value) -> T {
    let mut sample = SAMPLES[name].clone();
    changes.as_object().into_iter().flatten().for_each(|(field, value)| sample[field] = value.clone());
    serde_json::from_value(sample).expect("a sample of this type")
}

fn load_sample<T: DeserializeOwned>(name: &str) -> T {
    load_sample_with(name, Value::Null)
}

fn load_sample_per_status<T: DeserializeOwned>(name: &str, statuses: &[&str]) -> Vec<T> {
    statuses
        .iter()
        .zip(1..)
        .map(|(status, id)| load_sample_with(name, json!({ "id": id.to_string(), "status": status })))
        .collect()
}

/// Returns a callback that fails, to show the component's error state.
fn create_failing_callback<In: 'static, Out: 'static>() -> Callback<In, RequestFuture<Out>> {
    Callback::new(|_| {
        Box::pin(ready(Err(ErrorCode::Forbidden.with_message("The gallery has no board.")))) as RequestFuture<Out>
    })
}

fn create_sample_callback<In: 'static, Out: DeserializeOwned + 'static>(
    name: &'static str,
) -> Callback<In, RequestFuture<Out>> {
    Callback::new(move |_| Box::pin(ready(Ok(load_sample(name)))) as RequestFuture<Out>)
}

fn render_section(name: &'static str, states: impl IntoView + 'static) -> AnyView {
    view! {
        <h2>{name}</h2>
        <div style="display: grid; grid-template-columns: minmax(0, 1fr); gap: 12px">{states}</div>
    }
    .into_any()
}

#[component]
pub fn Gallery() -> impl IntoView {
    static MARKED: LazyLock<Value> = LazyLock::new(|| {
        let english: Vec<String> =
            serde_json::from_str(include_str!("../../../docs/strings.json")).expect("a list of strings");
        english.into_iter().map(|text| (text.clone(), format!("«{text}»"))).collect()
    });
    let is_marked = use_query_map().read_untracked().get_str("marked").is_some();
    provide_taskwatch_with_options(
        Options::default().strings(move |english| MARKED[english].as_str().filter(|_| is_marked)),
    );

    let task = load_sample::<Task>("task").reference();
    let badge = |item: Task| {
        view! {
            <StatusBadge status=item.status />
            " "
        }
    };
    let panel = |status, assignments: Vec<Assignment>, waits_for: Option<AgentPresence>| {
        view! { <StatusPanel task={load_sample_with::<Task>("task", json!({ "status": status }))} assignments waits_for /> }
    };
    let absent = |last_seen_at| {
        Some(AgentPresence { name: Some("Bookkeeper".into()), last_seen_at, is_connected: false, is_failing: false })
    };
    let panels = [
        panel("pending", vec![], None),
        panel("pending", vec![], absent(None)),
        panel("available", vec![], absent(Some(load_sample::<Task>("task").created_at))),
        panel("in_progress", vec![load_sample("assignment")], None),
        panel("blocked", vec![], None),
        panel("failed", vec![], None),
    ];
    let comments: Vec<Comment> =
        vec![load_sample("comment"), load_sample_with("comment", json!({ "id": "2", "interrupt": false }))];
    let thread = |comments: Vec<Comment>, status: TaskStatus| view! { <CommentsThread task comments status on_post=create_failing_callback() /> };
    let bell = view! {
        <NotificationBell
            notifications={load_sample::<Vec<Notification>>("notifications")}
            unread_count=1u32
            has_more=false
            on_load_more=create_failing_callback()
            on_read=create_failing_callback()
            on_read_all=create_failing_callback()
        />
    };
    let sections = vec![
        render_section("StatusBadge", view! { <p>{load_sample_per_status("task", &STATUSES).into_iter().map(badge).collect_view()}</p> }),
        render_section("StatusPanel", panels),
        render_section("PendingQuestionCard", view! { <PendingQuestionCard question=load_sample("question") on_answer=create_failing_callback() /> }),
        render_section(
            "ApprovalCard",
            [false, true]
                .map(|read_only| view! { <ApprovalCard approval=load_sample("approval") on_decide=create_failing_callback() read_only /> }),
        ),
        render_section("DeliverableCard", view! { <DeliverableCard task deliverable=load_sample("deliverable") /> }),
        render_section("CommentsThread", [thread(comments, TaskStatus::InProgress), thread(vec![], TaskStatus::Completed)]),
        render_section(
            "AssignmentsList",
            view! { <AssignmentsList task assignments={load_sample_per_status::<Assignment>("assignment", &ASSIGNMENT_STATUSES)} /> },
        ),
        render_section(
            "WorkspaceBrowser",
            view! { <WorkspaceBrowser task listing={load_sample::<WorkspaceListing>("listing")} on_list=create_failing_callback() /> },
        ),
        render_section(
            "JournalView",
            [0u64, 60].map(|size_bytes| view! { <JournalView size_bytes on_read=create_sample_callback("journal") /> }),
        ),
        render_section("HistoryList", view! { <HistoryList version=Version::default() on_list=create_sample_callback("history") /> }),
        render_section("MessageList", view! { <MessageList messages={load_sample::<Vec<Message>>("messages")} /> }),
        render_section(
            "MessageForm",
            view! { <MessageForm draft_key="gallery".into() on_send=create_failing_callback() on_stop=create_failing_callback() is_busy=true /> },
        ),
        render_section(
            "TaskRows",
            view! { <TaskRows tasks={load_sample_per_status::<TaskSummary>("summary", &STATUSES[3..7])} on_act=create_failing_callback() /> },
        ),
        render_section(
            "NewTaskForm",
            view! { <NewTaskForm project_id=task.project_id on_create=create_failing_callback() on_created=Callback::new(drop) /> },
        ),
        render_section(
            "EditTaskForm",
            view! { <EditTaskForm task=load_sample("task") on_save=create_failing_callback() on_close=Callback::new(drop) /> },
        ),
        render_section("NotificationBell", bell),
    ];
    view! {
        <h1>"Gallery"</h1>
        {sections}
    }
}
