//! Answers to questions, and their validation.

use super::{
    AnswerKind, Choice, Error, Question, RequestId, Result, Resume, Validator, limits, number, parse_date,
    request_types, text,
};

request_types! {
    /// Either `answers` to every question, or `freeform_text`.
    #[derive(Default)]
    pub struct AnswerSubmission {
        /// One for each question.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub answers: Option<Vec<Answer>>,
        /// At most 4,000 characters.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub freeform_text: Option<String>,
        /// The id of the question that was shown. Guards against answering a different one.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub pending_question_id: Option<RequestId>,
    }

    /// The answer to one question.
    pub struct Answer {
        /// The `id` of its question.
        pub question_id: String,
        /// Of the question's kind.
        pub value: AnswerValue,
    }

    /// An answer, of the same kind as its question.
    #[serde(tag = "kind", rename_all = "snake_case")]
    pub enum AnswerValue {
        /// Any text.
        FreeText {
            /// The submitted value.
            value: String,
        },
        /// One choice's `value` or, where others are allowed, any text.
        SingleChoice {
            /// The submitted value.
            value: String,
        },
        /// Several choices.
        MultiChoice {
            /// The `value` of each selected choice.
            values: Vec<String>,
        },
        /// True for yes.
        YesNo {
            /// The submitted value.
            value: bool,
        },
        /// Within the question's bounds.
        Number {
            /// The submitted value.
            value: f64,
        },
        /// Written YYYY-MM-DD.
        Date {
            /// The submitted value.
            value: String,
        },
        /// One of two labeled buttons.
        Confirm {
            /// True for the confirm button.
            accepted: bool,
        },
    }
}

impl AnswerSubmission {
    /// Validates the submission against `questions`, and returns the normalized answers in question order.
    ///
    /// The `field` of each error is its question's id.
    pub fn validate(&self, questions: &[Question]) -> Result<Resume> {
        let mut validator = Validator::default();
        let freeform = self.freeform_text.as_deref().map(text::trim).filter(|text| !text.is_empty());
        let answers = self.answers.as_deref().filter(|answers| !answers.is_empty());
        match (answers, freeform) {
            (Some(_), Some(_)) => Err(Error::invalid("answers", "and freeform_text cannot both be given")),
            (None, None) => Err(Error::invalid("answers", "or freeform_text is required")),
            (None, Some(freeform)) => {
                let freeform = text::normalize_line_endings(freeform);
                validate_freeform_length(&freeform, &mut validator);
                validator.into_result(Resume { freeform_text: Some(freeform), ..Resume::default() })
            }
            (Some(answers), None) => {
                let answers = validate_answers(answers, questions, &mut validator);
                validator.into_result(Resume { answers: Some(answers), ..Resume::default() })
            }
        }
    }
}

/// Records an error if the trimmed `freeform` is longer than [`limits::MAX_FREEFORM_CHARS`].
pub fn validate_freeform_length(freeform: &str, validator: &mut Validator) {
    validator.validate_max(
        "freeform_text",
        text::trim(freeform).chars().count(),
        limits::MAX_FREEFORM_CHARS,
        "characters",
    );
}

/// Requires exactly one valid answer for each of `questions`, and returns those answers in question order.
fn validate_answers(answers: &[Answer], questions: &[Question], validator: &mut Validator) -> Vec<Answer> {
    if !validator.validate_max("answers", answers.len(), limits::MAX_QUESTIONS, "answers") {
        return Vec::new();
    }
    for answer in answers {
        let was_asked = questions.iter().any(|question| question.id == answer.question_id);
        validator.require(was_asked, &answer.question_id, "is not one of the questions asked");
    }
    let validate_answer = |question: &Question| {
        let mut matching = answers.iter().filter(|answer| answer.question_id == question.id);
        let value = match (matching.next(), matching.next()) {
            (Some(answer), None) => {
                answer.value.normalize_choices(&question.answer_kind).validate(&question.answer_kind)
            }
            (None, _) => Err(MISSING_ANSWER_MESSAGE.into()),
            _ => Err("is answered twice".into()),
        };
        let value = value.map_err(|reason| validator.add_error(&question.id, reason)).ok()?;
        Some(Answer { question_id: question.id.clone(), value })
    };
    questions.iter().filter_map(validate_answer).collect()
}

/// The validation message for a question that has no answer.
pub const MISSING_ANSWER_MESSAGE: &str = "needs an answer";

impl AnswerValue {
    /// Formats the answer as the person saw it, with the labels and unit of `kind`.
    pub fn describe(&self, kind: &AnswerKind) -> String {
        let get_label = |value: &String| match kind {
            AnswerKind::SingleChoice { choices, .. } | AnswerKind::MultiChoice { choices, .. } => {
                choices.iter().find(|choice| choice.value == *value).map_or(value, |choice| &choice.label).clone()
            }
            _ => value.clone(),
        };
        match (self, kind) {
            (Self::FreeText { value } | Self::SingleChoice { value } | Self::Date { value }, _) => get_label(value),
            (Self::MultiChoice { values }, _) if values.is_empty() => "None".into(),
            (Self::MultiChoice { values }, _) => values.iter().map(get_label).collect::<Vec<_>>().join(", "),
            (Self::Number { value }, AnswerKind::Number { unit: Some(unit), .. }) => {
                format!("{} {unit}", text::DisplayFloat(*value))
            }
            (Self::Number { value }, _) => text::DisplayFloat(*value).to_string(),
            (Self::Confirm { accepted }, AnswerKind::Confirm { confirm_label, cancel_label }) => {
                if *accepted { confirm_label } else { cancel_label }.clone()
            }
            (Self::YesNo { value } | Self::Confirm { accepted: value }, _) => if *value { "Yes" } else { "No" }.into(),
        }
    }

    /// Replaces each loosely spelled choice with its exact value. This is separate from [`Self::validate`], which the
    /// question card calls, to keep Unicode case tables out of that card's wasm chunk.
    fn normalize_choices(&self, kind: &AnswerKind) -> Self {
        match (self, kind) {
            (Self::SingleChoice { value }, AnswerKind::SingleChoice { choices, .. }) => {
                Self::SingleChoice { value: normalize_choice(value, choices) }
            }
            (Self::MultiChoice { values }, AnswerKind::MultiChoice { choices, .. }) => {
                Self::MultiChoice { values: values.iter().map(|value| normalize_choice(value, choices)).collect() }
            }
            _ => self.clone(),
        }
    }

    /// Validates the value against `kind`. Returns the normalized value, or else the validation message.
    pub fn validate(&self, kind: &AnswerKind) -> Result<Self, String> {
        match (self, kind) {
            (Self::FreeText { value }, AnswerKind::FreeText { max_length, .. }) => {
                Ok(Self::FreeText { value: validate_free_text(value, *max_length)? })
            }
            (Self::SingleChoice { value }, AnswerKind::SingleChoice { choices, allow_other }) => {
                let value = match find_choice(value, choices) {
                    Err(_) if *allow_other == Some(true) => validate_free_text(value, None)?,
                    found => found?,
                };
                Ok(Self::SingleChoice { value })
            }
            (Self::MultiChoice { values }, AnswerKind::MultiChoice { choices, min_selected, max_selected }) => {
                let mut selected = Vec::new();
                for value in values {
                    let value = find_choice(value, choices)?;
                    if selected.contains(&value) {
                        return Err(format!("has `{value}` twice"));
                    }
                    selected.push(value);
                }
                let count = selected.len() as u32;
                validate_bounds(&count, min_selected, max_selected, ["needs at least", "allows at most"])
                    .map_err(|reason| reason + " selected")?;
                Ok(Self::MultiChoice { values: selected })
            }
            (Self::Number { value }, AnswerKind::Number { min, max, .. }) => {
                if !value.is_finite() {
                    return Err("must be a number".into());
                }
                if value.abs() >= number::MAX_EXACT_INTEGER {
                    return Err(number::TOO_MANY_DIGITS.into());
                }
                let [min, max] = [min, max].map(|bound| bound.map(text::DisplayFloat));
                validate_bounds(&text::DisplayFloat(*value), &min, &max, ["must be at least", "must be at most"])?;
                Ok(self.clone())
            }
            (Self::Date { value }, AnswerKind::Date { min_date, max_date }) => {
                let value = text::trim(value).to_string();
                parse_date(&value).ok_or("must be a real date, written YYYY-MM-DD")?;
                validate_bounds(&value, min_date, max_date, ["must not be before", "must not be after"])?;
                Ok(Self::Date { value })
            }
            (Self::YesNo { .. }, AnswerKind::YesNo {}) | (Self::Confirm { .. }, AnswerKind::Confirm { .. }) => {
                Ok(self.clone())
            }
            _ => Err(format!("needs an answer of kind {}", kind.as_str())),
        }
    }
}

/// Checks `value` against the optional inclusive bounds. The error is the matching prefix followed by the bound.
fn validate_bounds<T: PartialOrd + std::fmt::Display>(
    value: &T,
    min: &Option<T>,
    max: &Option<T>,
    [below_prefix, above_prefix]: [&str; 2],
) -> Result<(), String> {
    match (min, max) {
        (Some(min), _) if value < min => Err(format!("{below_prefix} {min}")),
        (_, Some(max)) if value > max => Err(format!("{above_prefix} {max}")),
        _ => Ok(()),
    }
}

/// Normalizes a free-text answer, and rejects one that is empty or too long.
fn validate_free_text(value: &str, max_chars: Option<u32>) -> Result<String, String> {
    let value = text::normalize_line_endings(text::trim(value));
    let length = value.chars().count();
    match max_chars {
        _ if value.is_empty() => Err(MISSING_ANSWER_MESSAGE.into()),
        Some(max) if length > max as usize => Err(format!("is over the limit of {max} characters: it has {length}")),
        _ if value.len() > limits::MAX_TEXT_BYTES => Err("is over the limit of 64 KiB".into()),
        _ => Ok(value),
    }
}

/// Returns `value` if it is exactly the value of one of `choices`.
fn find_choice(value: &str, choices: &[Choice]) -> Result<String, String> {
    if choices.iter().any(|choice| choice.value == value) {
        return Ok(value.into());
    }
    Err(format!("has `{}`, which is not one of the choices", text::truncate_chars(value, 80)))
}

/// Returns the value of the only choice that equals `value`, ignoring case and outer whitespace, or else `value`.
fn normalize_choice(value: &str, choices: &[Choice]) -> String {
    let fold = |text: &str| text::trim(text).to_lowercase();
    let folded = fold(value);
    let mut matches = choices.iter().filter(|choice| fold(&choice.value) == folded);
    match (matches.next(), matches.next()) {
        (Some(choice), None) => choice.value.clone(),
        _ => value.into(),
    }
}
