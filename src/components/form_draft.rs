//! Preserves a form's input until the server has acknowledged it.
//!
//! Text is in the tab's storage, and survives a reload. Files and the state of a request are in memory, and survive
//! navigation within the app.

use std::{cell::RefCell, sync::Arc};

use futures::FutureExt;
use js_sys::Reflect;
use leptos::{html::Form, prelude::*};
use wasm_bindgen::JsValue;

use super::{
    file_picker::FileSelection,
    form::RequestState,
    notices::{Notice, Notices},
};
use crate::{
    client::{
        draft_storage::{self, OWNER_CHANGE_COUNT},
        tr_format,
    },
    model::{ErrorCode, RequestFuture, RequestId},
};

/// A mounted form's handle on its draft.
#[derive(Clone, Copy)]
pub struct FormDraft {
    pub form: NodeRef<Form>,
    pub request_state: RequestState,
    pub files: FileSelection,
    /// Disposed of when the form is unmounted.
    shared: StoredValue<Arc<SharedState>>,
}

/// The part of a draft that outlives its form.
struct SharedState {
    key: String,
    owner_change_count: u32,
    request_state: RequestState,
    files: FileSelection,
    /// The form that was mounted last.
    form: StoredValue<NodeRef<Form>>,
    /// The text of the fields that were typed in.
    typed_text: StoredValue<String>,
    _reactive_owner: Owner,
}

thread_local! {
    static SHARED_STATES: RefCell<Vec<Arc<SharedState>>> = RefCell::default();
}

impl SharedState {
    fn new(key: String) -> Arc<Self> {
        let reactive_owner = if cfg!(feature = "ssr") { Owner::new() } else { Owner::default() };
        Arc::new(reactive_owner.clone().with(|| Self {
            key,
            owner_change_count: OWNER_CHANGE_COUNT.get(),
            request_state: RequestState::new(),
            files: FileSelection::new(),
            form: StoredValue::default(),
            typed_text: StoredValue::default(),
            _reactive_owner: reactive_owner,
        }))
    }

    /// Returns the state for `key`. Discards states that are empty and unmounted, or that belong to another user.
    fn get_or_create(key: String) -> Arc<Self> {
        if cfg!(feature = "ssr") {
            return Self::new(key);
        }
        SHARED_STATES.with_borrow_mut(|states| {
            states.retain(|state| {
                let has_content = !state.files.get().is_empty() || state.request_state.error.read_untracked().is_some();
                state.owner_change_count == OWNER_CHANGE_COUNT.get() && (has_content || Arc::strong_count(state) > 1)
            });
            states
                .iter()
                .find(|state| state.key == key)
                .cloned()
                .unwrap_or_else(|| states.push_mut(Self::new(key)).clone())
        })
    }

    fn get_files_key(&self) -> String {
        [&self.key, ":files"].concat()
    }

    fn discard(&self) {
        draft_storage::set(&self.key, "");
        draft_storage::set(&self.get_files_key(), "");
        self.typed_text.set_value(String::new());
    }

    /// Shows the typed text in a notice if the request `id` turns out to be closed.
    fn report_abandoned(&self, notices: Option<Notices>, id: RequestId) {
        let typed_text = self.typed_text.get_value();
        if let Some(notices) = notices.filter(|_| !typed_text.is_empty()) {
            notices.add(Notice::ClosedRequest { id, typed_text });
        }
    }
}

/// Returns the names of the properties that hold the current and the initial state of `field`.
fn get_state_properties(field: &JsValue) -> [JsValue; 2] {
    let kind = Reflect::get(field, &"type".into()).ok().and_then(|kind| kind.as_string());
    let is_checkable = matches!(kind.as_deref(), Some("radio" | "checkbox"));
    if is_checkable { ["checked", "defaultChecked"] } else { ["value", "defaultValue"] }.map(Into::into)
}

/// Returns the state of `field` if it differs from the initial one.
fn get_changed_state(field: &JsValue) -> Option<JsValue> {
    let [current, initial] = get_state_properties(field).map(|property| Reflect::get(field, &property).ok());
    current.filter(|current| Some(current) != initial.as_ref())
}

impl FormDraft {
    /// Creates the handle for the draft `key`, which is restored once `form` is mounted.
    pub fn new(key: String) -> Self {
        let shared = SharedState::get_or_create(key);
        let form = NodeRef::new();
        shared.form.set_value(form);
        let draft =
            Self { form, request_state: shared.request_state, files: shared.files, shared: StoredValue::new(shared) };
        Effect::new(move |_| form.get().and_then(|_| draft.restore()));
        Effect::new(move |previous: Option<()>| draft.store_file_names(previous.is_none()));
        draft
    }

    /// Creates a draft of a response to the question or approval `id`, whose card is unmounted if someone else responds
    /// first.
    pub fn for_request(name: &str, id: RequestId) -> Self {
        let draft = Self::new(format!("{name}:{id}"));
        if !cfg!(feature = "ssr") {
            let shared = draft.shared.get_value();
            let notices = use_context::<Notices>();
            on_cleanup(move || {
                if !shared.request_state.is_busy.get_untracked() {
                    shared.report_abandoned(notices, id);
                }
            });
        }
        draft
    }

    fn list_fields(self) -> Option<Vec<JsValue>> {
        let fields = self.form.get_untracked()?.query_selector_all("textarea, input:not([type=file])").ok()?;
        Some((0..fields.length()).filter_map(|index| fields.get(index)).map(Into::into).collect())
    }

    /// Restores the stored draft into the form. Text that was typed before hydration takes precedence.
    fn restore(self) -> Option<()> {
        let fields = self.list_fields()?;
        if fields.iter().any(|field| get_changed_state(field).is_some()) {
            return self.save();
        }
        let saved: js_sys::Array = js_sys::JSON::parse(&draft_storage::get(&self.shared.get_value().key)?).ok()?.into();
        for (field, state) in fields.iter().zip(saved) {
            Reflect::set(field, &get_state_properties(field)[0], &state).ok()?;
        }
        self.save();
        self.form.get_untracked()?.closest("details").ok()??.set_attribute("open", "").ok()
    }

    /// Stores the form's fields.
    pub fn save(self) -> Option<()> {
        let fields = self.list_fields()?;
        let shared = self.shared.get_value();
        let typed: Vec<_> = fields.iter().filter_map(|field| get_changed_state(field)?.as_string()).collect();
        shared.typed_text.set_value(typed.join("\n"));
        let states: js_sys::Array =
            fields.iter().filter_map(|field| Reflect::get(field, &get_state_properties(field)[0]).ok()).collect();
        draft_storage::set(&shared.key, &js_sys::JSON::stringify(&states).ok()?.as_string()?)
    }

    /// Stores the selected files' names. On the first run, it reports the files that were lost in a reload.
    fn store_file_names(self, is_first_run: bool) {
        let names = self.files.get_names();
        let key = self.shared.get_value().get_files_key();
        if let Some(lost_names) = draft_storage::get(&key).filter(|_| is_first_run && names.is_empty()) {
            let message = tr_format("The page was reloaded, so attach these files again: {}", &[&lost_names]);
            self.request_state.error.set(Some(ErrorCode::Invalid.with_message(message)));
        }
        draft_storage::set(&key, &names);
    }

    /// Handles the form's `input` event: clears the error and saves the draft.
    pub fn handle_input(self) {
        self.request_state.clear_error();
        self.save();
    }

    /// Clears the error and deletes the stored draft.
    pub fn discard(self) {
        self.request_state.clear_error();
        self.shared.get_value().discard();
    }

    /// Starts a request unless one is in flight. If it succeeds, the draft is discarded and the form is reset.
    ///
    /// `on_sent` then runs, if this form is still mounted.
    pub fn send<T: 'static>(self, start: impl FnOnce() -> RequestFuture<T>, on_sent: impl FnOnce(T) + 'static) {
        let shared = self.shared.get_value();
        let sent_files = self.files.get();
        self.request_state.send(start, move |value| {
            shared.discard();
            shared.files.remove_sent(&sent_files);
            if let Some(form) = shared.form.get_value().try_get_untracked().flatten() {
                form.reset();
            }
            if !self.shared.is_disposed() {
                on_sent(value);
            }
        });
    }

    /// Like [`Self::send`], for a draft from [`Self::for_request`]. If the request fails after the form is unmounted,
    /// the typed text is shown in a notice.
    pub fn send_response(self, id: RequestId, notices: Option<Notices>, start: impl FnOnce() -> RequestFuture) {
        let shared = self.shared.get_value();
        let report = move |result: &crate::model::Result<()>| {
            if result.is_err() && self.shared.is_disposed() {
                shared.report_abandoned(notices, id);
            }
        };
        self.send(|| start().inspect(report).boxed_local(), drop);
    }
}
