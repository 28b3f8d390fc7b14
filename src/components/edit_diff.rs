//! Diffs a form against the values that it was loaded with, so that an edit never overwrites a concurrent change.

use leptos::prelude::*;
use serde_json::Value;

use super::form::{RequestState, format_error};
use crate::{
    client::tr,
    model::{Error, ErrorCode, JsonObject, text},
};

/// Serializes `value` to a JSON object, which is empty if `value` is not an object.
pub fn to_object(value: impl serde::Serialize) -> JsonObject {
    match serde_json::to_value(value) {
        Ok(Value::Object(fields)) => fields,
        _ => JsonObject::new(),
    }
}

/// Normalizes `value` for comparison. A form cannot distinguish a missing value from an empty string, or preserve line
/// endings.
fn normalize(value: Option<&Value>) -> Value {
    match value {
        None | Some(Value::Null) => "".into(),
        Some(Value::String(text)) => text::normalize_line_endings(text).into(),
        Some(other) => other.clone(),
    }
}

/// Returns the `fields` that differ from `baseline`, with their baseline values under `expected`, or `None` if all
/// match.
pub fn diff_fields(baseline: &JsonObject, fields: &JsonObject) -> Option<JsonObject> {
    let is_changed = |(name, value): &(&String, &Value)| normalize(Some(value)) != normalize(baseline.get(*name));
    let mut changed: JsonObject =
        fields.iter().filter(is_changed).map(|(name, value)| (name.clone(), value.clone())).collect();
    let expected: JsonObject =
        changed.keys().filter_map(|name| Some((name.clone(), baseline.get(name)?.clone()))).collect();
    (!changed.is_empty()).then(|| {
        changed.insert("expected".into(), expected.into());
        changed
    })
}

/// Updates `baseline` to the current values in the conflict `error`, so that the next save overwrites them.
pub fn accept_conflicts(baseline: &mut JsonObject, error: &Error) {
    baseline.extend(
        error.details.iter().filter_map(|field_error| Some((field_error.field.clone(), field_error.current.clone()?))),
    );
}

/// Renders the error of `request_state`. For a conflict, it includes the other user's values.
pub fn render_edit_error(request_state: RequestState) -> AnyView {
    let render = |error: Error| {
        let render_value = |value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            view! {
                <blockquote class="tw-text" dir="auto" tabindex="0">
                    {if text.is_empty() { tr("(empty)").into() } else { text }}
                </blockquote>
            }
        };
        let values: Vec<_> =
            error.details.iter().filter_map(|field_error| field_error.current.as_ref().map(render_value)).collect();
        if error.code != ErrorCode::Conflict || values.is_empty() {
            return view! {
                <p class="tw-error" role="alert">
                    {format_error(&error)}
                </p>
            }
            .into_any();
        }
        view! {
            <div class="tw-conflict" role="alert">
                <p>{format_error(&error)} " " {tr("Saving again replaces this with yours:")}</p>
                {values}
            </div>
        }
        .into_any()
    };
    (move || request_state.error.get().map(render)).into_any()
}
