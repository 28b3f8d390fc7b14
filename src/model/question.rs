//! Questions that an agent asks a person, and their validation.

use std::collections::HashSet;

use super::{RequestId, ThreadId, Timestamp, Validator, limits, parse_date, request_types, response_types};

request_types! {
    /// One question for a person.
    pub struct Question {
        /// Unique among the questions asked together.
        pub id: String,
        /// Plain text.
        pub text: String,
        /// What an answer must be.
        pub answer_kind: AnswerKind,
    }

    /// What an answer must be.
    #[serde(tag = "kind", rename_all = "snake_case")]
    pub enum AnswerKind {
        /// Any text.
        FreeText {
            /// Shown in the empty field.
            #[serde(skip_serializing_if = "Option::is_none")]
            placeholder: Option<String>,
            /// In characters.
            #[serde(skip_serializing_if = "Option::is_none")]
            max_length: Option<u32>,
        },
        /// One of the choices.
        SingleChoice {
            /// What can be chosen.
            choices: Vec<Choice>,
            /// Also accepts any text.
            #[serde(skip_serializing_if = "Option::is_none")]
            allow_other: Option<bool>,
        },
        /// Several of the choices.
        MultiChoice {
            /// What can be chosen.
            choices: Vec<Choice>,
            /// The minimum number of selections.
            #[serde(skip_serializing_if = "Option::is_none")]
            min_selected: Option<u32>,
            /// The maximum number of selections.
            #[serde(skip_serializing_if = "Option::is_none")]
            max_selected: Option<u32>,
        },
        /// Yes or no.
        YesNo {},
        /// A number.
        Number {
            /// The minimum value.
            #[serde(skip_serializing_if = "Option::is_none")]
            min: Option<f64>,
            /// The maximum value.
            #[serde(skip_serializing_if = "Option::is_none")]
            max: Option<f64>,
            /// Shown after the field.
            #[serde(skip_serializing_if = "Option::is_none")]
            unit: Option<String>,
        },
        /// A calendar date.
        Date {
            /// `YYYY-MM-DD`
            #[serde(skip_serializing_if = "Option::is_none")]
            min_date: Option<String>,
            /// `YYYY-MM-DD`
            #[serde(skip_serializing_if = "Option::is_none")]
            max_date: Option<String>,
        },
        /// One of two labeled buttons.
        Confirm {
            /// The label of the confirm button.
            confirm_label: String,
            /// The label of the cancel button.
            cancel_label: String,
        },
    }

    /// One thing that can be chosen.
    pub struct Choice {
        /// What the answer holds.
        pub value: String,
        /// What the person sees.
        pub label: String,
        /// A line under the label.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub description: Option<String>,
    }
}

response_types! {
    /// Questions that wait for a person's answer.
    pub struct PendingQuestion {
        /// Unique on this board.
        pub id: RequestId,
        /// They are answered together.
        pub questions: Vec<Question>,
        /// Why they are asked, as plain text.
        pub context: Option<String>,
        /// When it was asked.
        pub asked_at: Timestamp,
        /// The thread that waits for the reply.
        pub asked_by_thread_id: ThreadId,
        /// The agent's name at the time.
        pub asked_by_agent_name: String,
    }
}

/// Records an error in `validator` for each of `questions` that is malformed or that no answer could satisfy.
pub fn validate_questions(questions: &[Question], validator: &mut Validator) {
    validator.require(!questions.is_empty(), "questions", "needs at least one question");
    if !validator.validate_max("questions", questions.len(), limits::MAX_QUESTIONS, "questions") {
        return;
    }
    validator.validate_json_size("questions", &questions, limits::MAX_QUESTIONS_BYTES);
    let mut ids = HashSet::new();
    for (index, question) in questions.iter().enumerate() {
        let field = |name: &str| format!("questions[{index}].{name}");
        validator.validate_line(&field("id"), &question.id, limits::MAX_NAME_CHARS);
        validator.require(ids.insert(&question.id), &field("id"), "is used twice");
        validator.validate_required_text(&field("text"), &question.text);
        question.answer_kind.validate(&field("answer_kind"), validator);
    }
}

impl AnswerKind {
    /// Returns its serialized `kind` tag.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::FreeText { .. } => "free_text",
            Self::SingleChoice { .. } => "single_choice",
            Self::MultiChoice { .. } => "multi_choice",
            Self::YesNo {} => "yes_no",
            Self::Number { .. } => "number",
            Self::Date { .. } => "date",
            Self::Confirm { .. } => "confirm",
        }
    }

    fn validate(&self, kind_field: &str, validator: &mut Validator) {
        let field = |name: &str| format!("{kind_field}.{name}");
        match self {
            Self::FreeText { max_length, .. } => {
                validator.require(*max_length != Some(0), &field("max_length"), "must be at least 1")
            }
            Self::SingleChoice { choices, allow_other } => {
                validate_choices(choices, *allow_other == Some(true), &field("choices"), validator)
            }
            Self::MultiChoice { choices, min_selected, max_selected } => {
                validate_choices(choices, false, &field("choices"), validator);
                let min = min_selected.unwrap_or(0);
                validator.require(
                    min as usize <= choices.len(),
                    &field("min_selected"),
                    "is more than there are choices",
                );
                validator.require(
                    is_ordered(&Some(min), max_selected),
                    &field("min_selected"),
                    "is more than max_selected",
                );
            }
            Self::YesNo {} => {}
            Self::Number { min, max, .. } => validator.require(is_ordered(min, max), &field("min"), "is more than max"),
            Self::Date { min_date, max_date } => {
                for (name, date) in [("min_date", min_date), ("max_date", max_date)] {
                    let is_date = date.as_deref().is_none_or(|date| parse_date(date).is_some());
                    validator.require(is_date, &field(name), "must be a real date, written YYYY-MM-DD");
                }
                validator.require(is_ordered(min_date, max_date), &field("min_date"), "is after max_date");
            }
            Self::Confirm { confirm_label, cancel_label } => {
                validator.validate_line(&field("confirm_label"), confirm_label, limits::MAX_NAME_CHARS);
                validator.validate_line(&field("cancel_label"), cancel_label, limits::MAX_NAME_CHARS);
            }
        }
    }
}

/// Returns `true` if `min <= max`, or if either is `None`.
fn is_ordered<T: PartialOrd>(min: &Option<T>, max: &Option<T>) -> bool {
    min.as_ref().zip(max.as_ref()).is_none_or(|(min, max)| min <= max)
}

fn validate_choices(choices: &[Choice], may_be_empty: bool, field: &str, validator: &mut Validator) {
    validator.require(may_be_empty || !choices.is_empty(), field, "needs at least one choice");
    if !validator.validate_max(field, choices.len(), limits::MAX_CHOICES, "choices") {
        return;
    }
    let mut values = HashSet::new();
    for (index, choice) in choices.iter().enumerate() {
        let value_field = format!("{field}[{index}].value");
        validator.validate_required_text(&value_field, &choice.value);
        validator.require(values.insert(&choice.value), &value_field, "is used twice");
        validator.validate_required_text(&format!("{field}[{index}].label"), &choice.label);
    }
}
