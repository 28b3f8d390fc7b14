//! A form that edits a stored record.

use std::sync::Arc;

use leptos::{
    html::Form,
    prelude::*,
    task::{spawn_local, tick},
};
use serde_json::Value;

use super::change_form::use_submit_change;
use crate::{
    client::draft_storage,
    components::{
        edit_diff::{accept_conflicts, diff_fields, render_edit_error, to_object},
        form::{FormSubmission, RequestState, focus_field, set_field_value},
        rows::render_immutable_rows,
    },
    model::{ErrorCode, JsonObject, Result, SettingsChange},
};

/// Fields that the server never returns. They are cleared after a save.
const WRITE_ONLY_FIELDS: [&str; 3] = ["password", "current_password", "api_key"];

type ReadFields = Arc<dyn Fn(&FormSubmission) -> Result<Value> + Send + Sync>;
type FieldsToChange = Arc<dyn Fn(JsonObject) -> SettingsChange + Send + Sync>;

/// A form that submits only the changed fields, and shows a conflict if another user has changed one of them.
///
/// While it has no unsaved changes, it rebuilds its children whenever the server's values change.
#[component]
pub fn EditForm(
    #[prop(default = "Save")] button: &'static str,
    /// Returns an object with the server's values, under the request's field names.
    saved: impl Fn() -> Value + Send + Sync + 'static,
    /// Returns the form's values in the same shape.
    read: impl Fn(&FormSubmission) -> Result<Value> + Send + Sync + 'static,
    /// Builds the request from the changed fields, which include their `expected` previous values.
    to_change: impl Fn(JsonObject) -> SettingsChange + Send + Sync + 'static,
    #[prop(optional, into)] is_hidden: Signal<bool>,
    /// Identifies the record. With it, unsaved text in a `<textarea>` survives navigation and a reload.
    #[prop(optional)]
    draft_key: Option<String>,
    children: ChildrenFn,
) -> impl IntoView {
    render_edit_form(button, draft_key, Box::new(saved), Arc::new(read), Arc::new(to_change), is_hidden, children)
}

/// The reactive state of an [`EditForm`].
#[derive(Clone, Copy)]
struct EditState {
    element: NodeRef<Form>,
    read: StoredValue<ReadFields>,
    server_values: Memo<JsonObject>,
    /// The `server_values` that the form last adopted.
    adopted_values: StoredValue<JsonObject>,
    /// The values that the fields are compared with: `adopted_values`, updated by each save and conflict.
    baseline: StoredValue<JsonObject>,
    /// Incremented to rebuild the fields.
    generation: RwSignal<u32>,
    /// `true` from an increment of `generation` until the DOM is updated.
    is_rebuilding: StoredValue<bool>,
    request: RequestState,
    is_unchanged: RwSignal<bool>,
    draft_key: StoredValue<Option<String>>,
    has_draft: RwSignal<bool>,
}

impl EditState {
    /// Returns the form's current values, or `None` if it is unmounted or a value is invalid.
    fn read_fields(self) -> Option<JsonObject> {
        let form = FormSubmission::from_element(self.element.try_get_untracked()??.as_ref())?;
        self.read.get_value()(&form).ok().map(to_object)
    }

    /// Adopts newer server values unless the form has unsaved changes, and updates `is_unchanged`.
    fn synchronize(self) {
        if self.request.is_busy.try_get_untracked() != Some(false) || self.is_rebuilding.get_value() {
            return;
        }
        let fields = self.read_fields();
        let server_values = self.server_values.get_untracked();
        let matches = |values: &JsonObject| fields.as_ref().is_some_and(|fields| diff_fields(values, fields).is_none());
        let mut is_unchanged = self.baseline.with_value(matches);
        if server_values != self.adopted_values.get_value() && (is_unchanged || matches(&server_values)) {
            if !matches(&server_values) {
                self.rebuild_fields();
            }
            self.adopted_values.set_value(server_values.clone());
            self.baseline.set_value(server_values);
            is_unchanged = true;
        }
        self.is_unchanged.set(is_unchanged);
        if let Some(fields) = fields {
            self.store_draft(&fields);
        }
    }

    /// Stores the changed `fields` with their baseline values, or deletes the draft if there are none.
    fn store_draft(self, fields: &JsonObject) -> Option<()> {
        let key = self.draft_key.get_value()?;
        let changed = self.baseline.with_value(|baseline| diff_fields(baseline, fields));
        self.has_draft.set(changed.is_some());
        draft_storage::set(&key, &changed.map(|changed| Value::from(changed).to_string()).unwrap_or_default())
    }

    /// Restores each `<textarea>` of the stored draft, and its baseline, so that an edit made since is a conflict.
    fn restore_draft(self) -> Option<()> {
        let draft: JsonObject = serde_json::from_str(&draft_storage::get(&self.draft_key.get_value()?)?).ok()?;
        let form = self.element.get_untracked()?;
        for (name, expected) in draft.get("expected")?.as_object()? {
            if let Ok(Some(_)) = form.query_selector(&format!("textarea[name='{name}']")) {
                set_field_value(&form, name, draft.get(name)?.as_str().unwrap_or_default());
                self.baseline.write_value().insert(name.clone(), expected.clone());
            }
        }
        Some(())
    }

    /// Rebuilds the fields from the server's values, and restores the focus.
    fn rebuild_fields(self) {
        let Some(form) = self.element.get_untracked() else { return };
        let focused = document().active_element().filter(|element| form.contains(Some(element)));
        self.generation.update(|generation| *generation += 1);
        self.is_rebuilding.set_value(true);
        spawn_local(async move {
            tick().await;
            if let Some(name) = focused.and_then(|element| element.get_attribute("name")) {
                focus_field(&form, &name);
            }
            self.is_rebuilding.try_set_value(false);
            self.synchronize();
        });
    }
}

/// The body of [`EditForm`]. It is not generic, so that it is compiled once for all forms.
fn render_edit_form(
    button: &'static str,
    draft_key: Option<String>,
    saved: Box<dyn Fn() -> Value + Send + Sync>,
    read: ReadFields,
    to_change: FieldsToChange,
    is_hidden: Signal<bool>,
    children: ChildrenFn,
) -> AnyView {
    let server_values = Memo::new(move |_| to_object(saved()));
    let state = EditState {
        element: NodeRef::new(),
        read: StoredValue::new(read.clone()),
        server_values,
        adopted_values: StoredValue::new(server_values.get_untracked()),
        baseline: StoredValue::new(server_values.get_untracked()),
        generation: RwSignal::new(0),
        is_rebuilding: StoredValue::new(false),
        request: RequestState::new(),
        is_unchanged: RwSignal::new(true),
        draft_key: StoredValue::new(draft_key),
        has_draft: RwSignal::new(false),
    };
    let send = use_submit_change();
    let request = state.request;
    let has_saved = RwSignal::new(false);
    Effect::new(move |previous_run: Option<()>| {
        if previous_run.is_none() {
            state.restore_draft();
        }
        server_values.track();
        request.is_busy.track();
        if let Some(error) = request.error.get() {
            state.baseline.update_value(|baseline| accept_conflicts(baseline, &error));
        }
        untrack(|| state.synchronize());
    });

    let on_submit = move |event| {
        let form = FormSubmission::from_event(&event);
        has_saved.set(false);
        let changed = match read(&form) {
            Ok(fields) => state.baseline.with_value(|baseline| diff_fields(baseline, &to_object(fields))),
            Err(error) => return request.error.set(Some(error)),
        };
        let Some(changed) = changed else {
            request.clear_error();
            return has_saved.set(true);
        };
        let change = to_change(changed.clone());
        let on_saved = move |_| {
            for name in WRITE_ONLY_FIELDS {
                set_field_value(&form.form, name, "");
            }
            state.baseline.update_value(|baseline| {
                for (name, value) in baseline {
                    if let Some(sent) = changed.get(name) {
                        value.clone_from(sent);
                    }
                }
            });
            has_saved.set(true);
            state.synchronize();
        };
        request.send(|| send.run(change), on_saved);
    };
    // A click can add, move or remove fields without an `input` event, and the DOM is updated a tick later.
    let synchronize_after_tick = move || {
        spawn_local(async move {
            tick().await;
            state.synchronize();
        });
    };
    let on_input = move |_| {
        // A conflict error stays visible while the user resolves it.
        request.error.maybe_update(|error| error.take_if(|error| error.code != ErrorCode::Conflict).is_some());
        synchronize_after_tick();
    };
    let fields =
        render_immutable_rows(move || vec![state.generation.get()], u32::to_string, move |_| untrack(|| children()));
    let status = move || {
        let is_saved = has_saved.get() && state.is_unchanged.get();
        state.has_draft.get().then_some("Unsaved changes").or(is_saved.then_some("Saved."))
    };
    view! {
        <form
            method="dialog"
            class="app-form"
            hidden=is_hidden
            node_ref=state.element
            on:submit=on_submit
            on:input=on_input
            on:click=move |_| synchronize_after_tick()
        >
            {fields}
            <div class="tw-actions">
                <button class="tw-button" aria-busy=request.aria_busy()>
                    {button}
                </button>
                <span class="tw-hint" role="status">
                    {status}
                </span>
            </div>
            {render_edit_error(request)}
        </form>
    }
    .into_any()
}
