//! Form helpers. Input stays in the DOM and is read on submit, so a refetch never overwrites it.
//!
//! Forms use `method="dialog"`, which submits nothing before hydration.

use js_sys::Reflect;
use leptos::{
    ev::{MouseEvent, SubmitEvent},
    prelude::*,
    task::spawn_local,
};
use wasm_bindgen::JsCast;
use web_sys::{Element, FormData, HtmlElement, HtmlFormElement, KeyboardEvent};

use crate::{
    client::{tr, tr_format, tr_message},
    model::{Error, FieldError, RequestFuture, Result},
};

/// A snapshot of a form's values.
#[derive(Clone)]
pub struct FormSubmission {
    pub form: HtmlFormElement,
    data: FormData,
    /// The `value` of the button that was pressed.
    pub button: Option<String>,
}

impl FormSubmission {
    /// Reads the form that fired `event`, and prevents its native submission.
    pub fn from_event(event: &SubmitEvent) -> Self {
        event.prevent_default();
        let submission =
            Self::from_element(&event_target(event)).expect("the target of a submit event should be a form");
        Self { button: event.submitter().and_then(|button| button.get_attribute("value")), ..submission }
    }

    /// Reads the current values of the form that contains `element`.
    pub fn from_element(element: &Element) -> Option<Self> {
        let form: HtmlFormElement = element.closest("form").ok()??.unchecked_into();
        Some(Self { data: FormData::new_with_form(&form).ok()?, form, button: None })
    }

    /// Returns the value of the field `name`, or `None` if it is missing or empty.
    pub fn get_non_empty(&self, name: &str) -> Option<String> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.data.get(name).as_string()
    }

    /// Returns the value of the field `name`, or an empty string if it is missing.
    pub fn get_text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    pub fn get_all(&self, name: &str) -> Vec<String> {
        self.data.get_all(name).iter().filter_map(|value| value.as_string()).collect()
    }

    pub fn focus(&self, name: &str) {
        focus_field(&self.form, name);
    }
}

fn find_field(form: &HtmlFormElement, name: &str) -> Option<HtmlElement> {
    form.query_selector(&format!("[name='{name}']")).ok().flatten().map(JsCast::unchecked_into)
}

pub fn focus_field(form: &HtmlFormElement, name: &str) {
    if let Some(field) = find_field(form, name) {
        let _ = field.focus();
    }
}

pub fn get_field_value(form: &HtmlFormElement, name: &str) -> String {
    find_field(form, name).and_then(|field| Reflect::get(&field, &"value".into()).ok()?.as_string()).unwrap_or_default()
}

pub fn set_field_value(form: &HtmlFormElement, name: &str, value: &str) {
    if let Some(field) = find_field(form, name) {
        let _ = Reflect::set(&field, &"value".into(), &value.into());
    }
}

/// Renders a `<select>` from `options`, which are pairs of a value and its label.
pub fn render_select<'a>(
    label: &str,
    name: &'static str,
    selected_value: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> AnyView {
    fn build(label: &str, name: &'static str, selected_value: &str, options: Vec<(&str, &str)>) -> AnyView {
        let option = |(value, label): (&str, &str)| {
            view! {
                <option value=value.to_string() selected=value == selected_value>
                    {label.to_string()}
                </option>
            }
        };
        view! {
            <select name=name aria-label=label.to_string()>
                {options.into_iter().map(option).collect_view()}
            </select>
        }
        .into_any()
    }
    build(label, name, selected_value, options.into_iter().collect())
}

/// Like [`render_select`], for reactive `options`. They are keyed by value, so the selection survives changes to other
/// options.
pub fn render_dynamic_select(
    label: &'static str,
    name: &'static str,
    selected_value: String,
    options: Signal<Vec<(String, String)>>,
) -> AnyView {
    let option = move |option: Signal<(String, String)>| {
        let value = option.get_untracked().0;
        view! {
            <option selected=value == selected_value value=value.clone()>
                {move || option.get().1}
            </option>
        }
    };
    view! {
        <select name=name aria-label=label>
            {super::rows::render_keyed_rows(options, |(value, _)| value.clone(), option)}
        </select>
    }
    .into_any()
}

/// A button for an irreversible action, which runs `on_confirm` only on a second click. `of` names the action's target
/// for screen readers.
#[component]
pub fn ConfirmButton(label: &'static str, of: String, on_confirm: Callback<(), RequestFuture>) -> impl IntoView {
    // Reference-counted, because leaving the page blurs the button just before its owner is cleaned up.
    let is_armed = ArcRwSignal::new(false);
    let request_state = RequestState::new();
    let [armed_on_click, armed_on_blur, armed_for_label] = [(); 3].map(|()| is_armed.clone());
    let on_click = move |event: MouseEvent| {
        if !armed_on_click.get_untracked() {
            armed_on_click.set(true);
        } else if event.detail() <= 1 {
            // The second click of a double click does not confirm.
            armed_on_click.set(false);
            request_state.send(|| on_confirm.run(()), drop);
        }
    };
    let text = move || {
        if armed_for_label.get() { tr_format("Really {}", &[&label.to_ascii_lowercase()]) } else { label.into() }
    };
    let button_text = text.clone();
    view! {
        <button
            type="button"
            class="tw-link"
            class:tw-armed=is_armed
            aria-label=move || format!("{} {of}", text())
            on:click=on_click
            on:blur=move |_| armed_on_blur.set(false)
        >
            {button_text}
        </button>
        {request_state.render_error()}
    }
}

/// The busy flag and the last error of one control's request.
#[derive(Clone, Copy)]
pub struct RequestState {
    pub is_busy: RwSignal<bool>,
    pub error: RwSignal<Option<Error>>,
}

impl RequestState {
    pub fn new() -> Self {
        Self { is_busy: RwSignal::new(false), error: RwSignal::new(None) }
    }

    /// Starts a request with `start`, unless one is in flight. `on_success` runs only if the control is still mounted.
    pub fn send<T, F>(self, start: impl FnOnce() -> F, on_success: impl FnOnce(T) + 'static)
    where
        F: Future<Output = Result<T>> + 'static,
    {
        if self.is_busy.get_untracked() {
            return;
        }
        self.is_busy.set(true);
        self.error.set(None);
        let request = start();
        spawn_local(async move {
            let result = request.await;
            if self.is_busy.try_set(false).is_some() {
                return;
            }
            match result {
                Ok(value) => on_success(value),
                Err(error) => self.error.set(Some(error)),
            }
        });
    }

    pub fn clear_error(self) {
        self.error.maybe_update(|error| error.take().is_some());
    }

    /// Returns the reactive value for `aria-busy`. Disabling the button instead would lose the keyboard focus.
    pub fn aria_busy(self) -> impl Fn() -> Option<&'static str> + Copy + Send + Sync {
        move || self.is_busy.get().then_some("true")
    }

    /// Renders the last error, if any, as an alert.
    pub fn render_error(self) -> impl IntoView {
        move || {
            self.error.get().map(|error| {
                view! {
                    <p class="tw-error" role="alert">
                        {format_error(&error)}
                    </p>
                }
            })
        }
    }
}

/// Formats `error` for the user, turning each field error such as `freeform_text is over…` into a sentence.
pub fn format_error(error: &Error) -> String {
    let format_sentence = |field_error: &FieldError| {
        let field = match field_error.field.as_str() {
            "body" => tr("The comment").into(),
            "freeform_text" => tr("Your answer").into(),
            field => capitalize(&field.replace('_', " ")),
        };
        tr_message(format!("{field} {}.", field_error.message))
    };
    if error.details.is_empty() {
        tr_message(error.message.clone())
    } else {
        error.details.iter().map(format_sentence).collect::<Vec<_>>().join(" ")
    }
}

/// Converts the first character of `text` to uppercase, if it is ASCII.
pub fn capitalize(text: &str) -> String {
    let mut text = text.to_string();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// Clicks the form's primary button if `event` is Ctrl+Enter or ⌘+Enter.
pub fn submit_on_shortcut(event: KeyboardEvent) {
    if event.key() != "Enter" || !(event.ctrl_key() || event.meta_key()) || event.is_composing() {
        return;
    }
    let form = event_target::<HtmlElement>(&event).closest("form").ok().flatten();
    if let Some(Ok(Some(button))) = form.map(|form| form.query_selector(".tw-primary")) {
        event.prevent_default();
        button.unchecked_into::<HtmlElement>().click();
    }
}

/// Escapes `text` for a `<textarea>` or `<title>`, whose content Leptos does not escape on the server.
pub fn escape_html(text: &str) -> String {
    html_escape::encode_text_minimal(text).into_owned()
}
