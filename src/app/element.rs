//! The wasm side of `<taskwatch-task>`. Each element has its own module instance, and so its own token.

use std::collections::HashMap;

use js_sys::Function;
use leptos::{prelude::*, tachys::view::any_view::AnyViewState};
use serde::Serialize;
use wasm_bindgen::prelude::*;

use crate::{
    Options,
    hooks::{UseProjectTaskBoardItemReturn, provide_taskwatch_with_options, use_project_task_board_item},
    model::{Task, TaskRef},
    views::TaskPage,
};

/// The JSON that `element.js` passes to [`MountedTask::new`].
#[derive(serde::Deserialize)]
struct ElementSettings {
    base: String,
    task: TaskRef,
    push: bool,
    strings: HashMap<String, String>,
}

/// A task page mounted in a custom element. Calling `free()` from JavaScript unmounts it.
#[wasm_bindgen]
pub struct MountedTask {
    token: ArcRwSignal<String>,
    view: AnyViewState,
    owner: Owner,
}

impl Drop for MountedTask {
    fn drop(&mut self) {
        self.view.unmount();
        self.owner.cleanup();
    }
}

#[wasm_bindgen]
impl MountedTask {
    /// Mounts the task in `settings` under `parent`. `emit` receives an event's name and its detail as JSON.
    #[wasm_bindgen(constructor)]
    pub fn new(parent: web_sys::HtmlElement, settings: &str, token: String, emit: Function) -> Result<Self, JsError> {
        console_error_panic_hook::set_once();
        let ElementSettings { base, task, push, strings } = crate::api::decode_response(settings.as_bytes())?;
        let token = ArcRwSignal::new(token);
        let strings = &*Box::leak(Box::new(strings));
        let view_token = token.clone();
        // Mounted manually, because `mount_to` warns in a build that can also hydrate.
        let _ = any_spawner::Executor::init_wasm_bindgen();
        let owner = Owner::new();
        let view = owner.with(move || {
            let emit = StoredValue::new_local(emit);
            let emit = move |name: &str, detail: String| {
                if let Some(emit) = emit.try_get_value() {
                    let _ = emit.call2(&JsValue::NULL, &name.into(), &detail.into());
                }
            };
            let options =
                Options::remote(&base, view_token).strings(move |english| strings.get(english).map(String::as_str));
            let options = options.on_token_needed(move || emit("token-needed", "null".into()));
            provide_taskwatch_with_options(if push { options } else { options.without_push() });
            emit_task_events(use_project_task_board_item(task.project_id, task.task_id), emit);
            let mut view = view! { <TaskPage project_id=task.project_id task_id=task.task_id /> }.into_any().build();
            view.mount(&parent, None);
            view
        });
        Ok(Self { token, view, owner })
    }

    pub fn set_token(&self, token: String) {
        self.token.set(token);
    }
}

/// Calls `emit` whenever the task's status, question, approval, last deliverable or fetch error changes.
fn emit_task_events(task_query: UseProjectTaskBoardItemReturn, emit: impl Fn(&str, String) + Copy + 'static) {
    fn to_json(detail: &impl Serialize) -> Option<String> {
        serde_json::to_string(detail).ok()
    }
    let emit_on_change = |name: &'static str, detail: Memo<Option<String>>| {
        Effect::new(move || {
            if let Some(detail) = detail.get() {
                untrack(|| emit(name, detail));
            }
        });
    };
    let select_detail = |read: fn(&Task) -> Option<String>| Memo::new(move |_| read(task_query.item.read().as_ref()?));
    emit_on_change("status", select_detail(|task| to_json(&serde_json::json!({ "status": task.status }))));
    emit_on_change("question", select_detail(|task| to_json(task.pending_question.as_ref()?)));
    emit_on_change("approval", select_detail(|task| to_json(task.pending_approval.as_ref()?)));
    emit_on_change("deliverable", select_detail(|task| to_json(task.deliverables.last()?)));
    emit_on_change("error", Memo::new(move |_| to_json(&task_query.error.get()?)));
}
