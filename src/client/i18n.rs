//! Translates UI strings with the host's table.

use std::{fmt::Display, sync::atomic::Ordering};

use leptos::prelude::*;

use super::options::{HAS_HOST_OPTIONS, get_options};

fn get_translation(english: &str) -> Option<&'static str> {
    HAS_HOST_OPTIONS.load(Ordering::Relaxed).then(get_options)?.strings.as_ref()?(english)
}

/// Returns the host's translation of `english`, or `english` itself. docs/strings.json lists every key.
pub fn tr(english: &'static str) -> &'static str {
    get_translation(english).unwrap_or(english)
}

/// Like [`tr`], for a message that is built at run time, such as a server error.
pub fn tr_message(english: String) -> String {
    get_translation(&english).map_or(english, Into::into)
}

/// Translates `english`, and replaces each `{}` with the next of `values`.
pub fn tr_format(english: &'static str, values: &[&dyn Display]) -> String {
    let mut parts = tr(english).split("{}");
    let start = parts.next().unwrap_or_default().to_string();
    parts.enumerate().fold(start, |text, (index, part)| {
        format!("{text}{}{part}", values.get(index).unwrap_or(&(&"" as &dyn Display)))
    })
}

/// Translates `english`, and replaces its `{}` with `name`. A `<bdi>` isolates the name's text direction.
pub fn tr_with_name(english: &'static str, name: String) -> AnyView {
    tr_with_view(english, view! { <bdi>{name}</bdi> }.into_any())
}

/// Translates `english`, and replaces its `{}` with `content`.
pub fn tr_with_view(english: &'static str, content: AnyView) -> AnyView {
    let (before, after) = tr(english).split_once("{}").unwrap_or((tr(english), ""));
    let non_empty = |text: &'static str| (!text.is_empty()).then_some(text);
    (non_empty(before), content, non_empty(after)).into_any()
}
