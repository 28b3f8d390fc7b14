//! The panels of a task's page that are loaded on demand, as one lazy chunk.

use leptos::prelude::*;

use super::{FetchError, schedule};
use crate::{
    client::tr,
    components::{EditTaskForm, HistoryList, JournalView, MessageList, WorkspaceBrowser},
    hooks::{MessageQuery, PollOptions, UseProjectTaskBoardItemReturn},
    lazy_chunk::lazy_chunk,
    model::{MessageSource, Result, Task, TaskRef, WorkspacePath},
};

#[derive(Clone, Copy)]
pub enum Panel {
    /// The edit form, with its `on_close` callback.
    Editor(Callback<()>),
    Files,
    History,
    Journal,
    Activity,
    /// A recurring task's occurrences.
    Runs,
}

type PanelProps = (Panel, TaskRef, Memo<Task>, UseProjectTaskBoardItemReturn);

lazy_chunk!(pub TASK_PANELS = task_tools, render_panel: PanelProps);

fn render_panel((panel, task, item, task_query): PanelProps) -> AnyView {
    let journal_size = move || {
        let files = task_query.task_workspace.get().files;
        files.into_iter().find(|file| file.path == WorkspacePath::JOURNAL).and_then(|file| file.size_bytes).unwrap_or(0)
    };
    match panel {
        Panel::Editor(on_close) => view! {
            <EditTaskForm
                task=item.get_untracked()
                on_save=task_query.update_item
                on_preview=schedule::create_preview_callback()
                on_close
            />
        }.into_any(),
        Panel::Files => view! { <WorkspaceBrowser task listing=task_query.task_workspace on_list=task_query.list_task_workspace_directory /> }.into_any(),
        Panel::History => view! { <HistoryList version=Signal::derive(move || item.read().state_version) on_list=task_query.list_history /> }.into_any(),
        Panel::Journal => view! { <JournalView size_bytes=Signal::derive(journal_size) on_read=task_query.get_task_workspace_file /> }.into_any(),
        Panel::Activity => render_activity(task),
        Panel::Runs => schedule::render_occurrences(task),
    }
}

/// Renders the messages about `task` from all threads.
fn render_activity(task: TaskRef) -> AnyView {
    let message_query = MessageQuery::new(MessageSource::Task(task), PollOptions::default());
    let messages = message_query.messages();
    let drafts = message_query.drafts();
    let is_empty = move || !message_query.query.is_loading() && messages.read().is_empty() && drafts.read().is_empty();
    view! {
        <FetchError
            error=Signal::derive(move || message_query.query.error())
            has_data=false.into()
            on_retry=message_query.refetch()
        />
        <MessageList messages drafts has_more=message_query.has_more() on_load_more=message_query.load_more() />
        <p class="tw-hint" hidden=move || !is_empty()>
            {tr("The agents' messages and tool calls appear here.")}
        </p>
    }
    .into_any()
}
