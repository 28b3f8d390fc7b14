//! Renders one question's controls, and reads the answer from them.

use leptos::prelude::*;

use super::form::FormSubmission;
use crate::{
    client::{tr, tr_format},
    model::{AnswerKind, AnswerValue, Choice, MISSING_ANSWER_MESSAGE, Question, Result, text},
};

const OTHER_VALUE: &str = "other";

fn render_option(
    kind: &'static str,
    name: &str,
    value: String,
    label: String,
    description: Option<String>,
) -> impl IntoView + use<> {
    view! {
        <label class="tw-option">
            <input type=kind name=name.to_string() value=value />
            <span dir="auto">{label} {description.map(|text| view! { <small>{text}</small> })}</span>
        </label>
    }
}

/// Renders `choices` as inputs of type `kind`. Each input's value is its index, so the form cannot alter the agent's
/// values.
fn render_options(kind: &'static str, name: &str, choices: Vec<Choice>) -> impl IntoView + use<> {
    choices
        .into_iter()
        .enumerate()
        .map(|(index, choice)| render_option(kind, name, index.to_string(), choice.label, choice.description))
        .collect_view()
}

fn render_binary_choice(name: &str, yes: String, no: String) -> AnyView {
    let choice = |value: bool, label| render_option("radio", name, value.to_string(), label, None);
    view! { <div class="tw-options tw-inline">{choice(true, yes)} {choice(false, no)}</div> }.into_any()
}

fn format_range<T: std::fmt::Display>(min: &Option<T>, max: &Option<T>) -> Option<String> {
    match (min, max) {
        (Some(min), Some(max)) => Some(tr_format("{} to {}", &[min, max])),
        (Some(min), None) => Some(tr_format("{} or more", &[min])),
        (None, Some(max)) => Some(tr_format("up to {}", &[max])),
        (None, None) => None,
    }
}

/// Describes the constraints of `kind` for the user, if it has any.
pub fn format_hint(kind: &AnswerKind) -> Option<String> {
    match kind {
        AnswerKind::FreeText { max_length, .. } => max_length.map(|max| tr_format("Up to {} characters", &[&max])),
        AnswerKind::MultiChoice { min_selected, max_selected, .. } => Some(
            format_range(min_selected, max_selected)
                .map_or(tr("Choose any").into(), |range| tr_format("Choose {}", &[&range])),
        ),
        AnswerKind::Number { min, max, .. } => format_range(&min.map(text::DisplayFloat), &max.map(text::DisplayFloat))
            .map(|range| tr_format("Enter {}", &[&range])),
        AnswerKind::Date { min_date: Some(min), max_date: None } => Some(tr_format("From {}", &[min])),
        AnswerKind::Date { min_date, max_date } => {
            format_range(min_date, max_date).map(|range| tr_format("Pick a day: {}", &[&range]))
        }
        _ => None,
    }
}

pub fn render_controls(name: String, Question { text, answer_kind, .. }: Question) -> AnyView {
    match answer_kind {
        AnswerKind::FreeText { placeholder, .. } => {
            view! { <textarea name=name rows="2" dir="auto" aria-label=text placeholder=placeholder></textarea> }
                .into_any()
        }
        AnswerKind::SingleChoice { choices, allow_other } => {
            let other = (allow_other == Some(true)).then(|| {
                view! {
                    <div class="tw-reveal">
                        {render_option("radio", &name, OTHER_VALUE.into(), tr("Other").into(), None)}
                        <input type="text" name=format!("{name}-other") dir="auto" aria-label=tr("Your own choice") />
                    </div>
                }
            });
            view! { <div class="tw-options">{render_options("radio", &name, choices)} {other}</div> }.into_any()
        }
        AnswerKind::MultiChoice { choices, .. } => {
            view! { <div class="tw-options">{render_options("checkbox", &name, choices)}</div> }.into_any()
        }
        AnswerKind::YesNo {} => render_binary_choice(&name, tr("Yes").into(), tr("No").into()),
        AnswerKind::Confirm { confirm_label, cancel_label } => render_binary_choice(&name, confirm_label, cancel_label),
        // `type="number"` would silently drop a typed comma. The decimal keypad on phones has no minus key.
        AnswerKind::Number { min, unit, .. } => {
            let input_mode = min.is_some_and(|min| min >= 0.0).then_some("decimal");
            view! {
                <div class="tw-short">
                    <input type="text" name=name inputmode=input_mode aria-label=text />
                    <span>{unit}</span>
                </div>
            }
            .into_any()
        }
        AnswerKind::Date { min_date, max_date } => view! {
            <div class="tw-short">
                <input type="date" name=name min=min_date max=max_date aria-label=text />
            </div>
        }
        .into_any(),
    }
}

/// Reads and validates the answer in the field `name`. The error is a message for the user.
pub fn read_answer(form: &FormSubmission, name: &str, kind: &AnswerKind) -> Result<AnswerValue, String> {
    let require_value = || form.get(name).filter(|value| !value.trim().is_empty()).ok_or(MISSING_ANSWER_MESSAGE);
    let get_choice_value =
        |choices: &[Choice], index: &str| Some(choices.get(index.parse::<usize>().ok()?)?.value.clone());
    let value = match kind {
        AnswerKind::FreeText { .. } => AnswerValue::FreeText { value: require_value()? },
        AnswerKind::SingleChoice { choices, .. } => AnswerValue::SingleChoice {
            value: get_choice_value(choices, &require_value()?)
                .unwrap_or_else(|| form.get_text(&format!("{name}-other"))),
        },
        AnswerKind::MultiChoice { choices, .. } => AnswerValue::MultiChoice {
            values: form.get_all(name).iter().filter_map(|index| get_choice_value(choices, index)).collect(),
        },
        AnswerKind::YesNo {} => AnswerValue::YesNo { value: require_value()? == "true" },
        AnswerKind::Confirm { .. } => AnswerValue::Confirm { accepted: require_value()? == "true" },
        AnswerKind::Number { .. } => AnswerValue::Number { value: text::parse_number(&require_value()?)? },
        AnswerKind::Date { .. } => AnswerValue::Date { value: require_value()? },
    };
    value.validate(kind)
}
