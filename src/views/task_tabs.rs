//! The tabs of a task's page.

use leptos::{ev::KeyboardEvent, prelude::*};
use wasm_bindgen::JsCast;

use super::task_panels::{Panel, TASK_PANELS};
use crate::{
    client::tr,
    components::{CommentsThread, OwnComments},
    hooks::{UseProjectTaskBoardItemCommentsReturn, UseProjectTaskBoardItemReturn},
    model::{Task, TaskRef},
};

/// The comments, files, history, journal and activity tabs. Comments stay mounted while hidden, to keep their draft.
#[component]
pub fn TaskTabs(
    task: TaskRef,
    item: Memo<Task>,
    task_query: UseProjectTaskBoardItemReturn,
    comments_query: UseProjectTaskBoardItemCommentsReturn,
    read_only: Signal<bool>,
    autofocus: bool,
) -> impl IntoView {
    let selected_index = RwSignal::new(0);
    let labels = [tr("Comments"), tr("Files"), tr("History"), tr("Journal"), tr("Activity")];
    let render_tab = move |(index, label): (usize, &'static str)| {
        let is_selected = move || selected_index.get() == index;
        view! {
            <button
                type="button"
                role="tab"
                aria-selected=move || if is_selected() { "true" } else { "false" }
                tabindex=move || if is_selected() { "0" } else { "-1" }
                on:click=move |_| selected_index.set(index)
            >
                {label}
            </button>
        }
    };
    let on_keydown = move |event: KeyboardEvent| {
        let offset = match event.key().as_str() {
            "ArrowRight" => 1,
            "ArrowLeft" => labels.len() - 1,
            _ => return,
        };
        selected_index.update(|index| *index = (*index + offset) % labels.len());
        let list = event_target::<web_sys::Element>(&event).parent_element();
        if let Some(tab) = list.and_then(|list| list.children().item(selected_index.get_untracked() as u32)) {
            let _ = tab.unchecked_into::<web_sys::HtmlElement>().focus();
        }
    };
    let render_lazy_panel = move || {
        let panel = [None, Some(Panel::Files), Some(Panel::History), Some(Panel::Journal), Some(Panel::Activity)]
            [selected_index.get()];
        panel.map(|panel| TASK_PANELS.view((panel, task, item, task_query)))
    };
    view! {
        <div class="tw-tabs" role="tablist" aria-label=tr("Details") on:keydown=on_keydown>
            {labels.into_iter().enumerate().map(render_tab).collect_view()}
        </div>
        <div role="tabpanel" aria-label=move || labels[selected_index.get()]>
            <div hidden=move || selected_index.get() != 0>
                <CommentsThread
                    task
                    comments=comments_query.comments
                    status=Signal::derive(move || item.read().status.clone())
                    has_more=comments_query.has_more
                    on_load_more=comments_query.load_more
                    on_post=comments_query.post_comment
                    is_waiting=Signal::derive(move || {
                        item.with(|item| item.pending_question.is_some() || item.pending_approval.is_some())
                    })
                    notes_only=Signal::derive(move || item.read().is_template())
                    own=OwnComments {
                        viewer_id: task_query.viewer_id,
                        edit: comments_query.edit_comment,
                        delete: comments_query.delete_comment,
                    }
                    read_only
                    autofocus
                />
            </div>
            {render_lazy_panel}
        </div>
    }
}
