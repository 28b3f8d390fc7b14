//! The report's options, from the person's answers and later comments.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Run, analysis::split_terms, load_json, report::pluralize, save_json};
use crate::model::{AnswerValue, Result, Resume, text};

const PLAN_PATH: &str = "/task/work/plan.json";
const DEFAULT_TOP_TERMS: usize = 10;
const MAX_TOP_TERMS: usize = 50;
const NUMBER_WORDS: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
/// Examples of the directives that [`Plan::apply_directives`] recognizes.
pub const DIRECTIVE_EXAMPLES: &str = "“top 5”, “ignore cat, dog” and “add sentences”";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Words,
    Sentences,
    Lines,
    Terms,
}

impl Measure {
    const ALL: [Self; 4] = [Self::Words, Self::Sentences, Self::Lines, Self::Terms];

    pub fn label(self) -> &'static str {
        match self {
            Self::Words => "Words",
            Self::Sentences => "Sentences",
            Self::Lines => "Lines",
            Self::Terms => "Top terms",
        }
    }

    /// Returns `true` if `text` contains this measure's name, in the singular or plural.
    fn is_named_in(self, text: &str) -> bool {
        let plural = self.label().trim_start_matches("Top ").to_lowercase();
        split_terms(text).any(|word| word == plural || Some(word.as_str()) == plural.strip_suffix('s'))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub measures: BTreeSet<Measure>,
    pub top: usize,
    pub ignored: BTreeSet<String>,
}

impl Default for Plan {
    fn default() -> Self {
        Self { measures: [Measure::Words, Measure::Terms].into(), top: DEFAULT_TOP_TERMS, ignored: BTreeSet::new() }
    }
}

impl Plan {
    pub fn build_questions() -> Value {
        let choices = Measure::ALL.map(|measure| json!({ "value": measure, "label": measure.label() }));
        json!([
            { "id": "measures", "text": "Which measures do you want?",
              "answer_kind": { "kind": "multi_choice", "choices": choices, "min_selected": 1 } },
            { "id": "top", "text": "How many top terms at most?",
              "answer_kind": { "kind": "number", "min": 1, "max": MAX_TOP_TERMS, "unit": "terms" } },
        ])
    }

    /// Builds a plan from the answers or free text in `resume`. Returns `None` if it has neither.
    pub fn from_resume(resume: &Resume) -> Option<Self> {
        let mut plan = Self::default();
        if let Some(text) = &resume.freeform_text {
            let named: BTreeSet<_> = Measure::ALL.into_iter().filter(|measure| measure.is_named_in(text)).collect();
            if !named.is_empty() {
                plan.measures = named;
            }
            plan.apply_directives(text);
            return Some(plan);
        }
        for answer in resume.answers.as_ref()? {
            match &answer.value {
                AnswerValue::MultiChoice { values } => plan.measures = serde_json::from_value(json!(values)).ok()?,
                AnswerValue::Number { value } => plan.top = *value as usize,
                _ => {}
            }
        }
        Some(plan)
    }

    /// Applies the directives in `text`, and returns a description of each one that it recognized.
    pub fn apply_directives(&mut self, text: &str) -> Vec<String> {
        static DIRECTIVE_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"(?i)\btop\s*([0-9]+|(?:{})\b)|\b(ignore|exclude|leave out|add)\b|\b(?:show|list|give|then)\b|[.;!?\n]", NUMBER_WORDS.join("|"))).expect("the directive pattern is a valid regex")
        });
        let matches: Vec<_> = DIRECTIVE_PATTERN.captures_iter(text).collect();
        let mut applied = Vec::new();
        for (index, directive) in matches.iter().enumerate() {
            // A verb's object runs to the next directive or the end of the sentence.
            let object = &text[directive.get_match().end()
                ..matches.get(index + 1).map_or(text.len(), |next| next.get_match().start())];
            if let Some(count) = directive.get(1) {
                let word_index = NUMBER_WORDS.iter().position(|word| word.eq_ignore_ascii_case(count.as_str()));
                self.top = word_index
                    .map_or(count.as_str().parse().unwrap_or(MAX_TOP_TERMS), |index| index + 1)
                    .clamp(1, MAX_TOP_TERMS);
                self.measures.insert(Measure::Terms);
                applied.push(format!("list the top {}", pluralize(self.top, "term")));
            } else if directive.get(2).is_some_and(|verb| verb.as_str().eq_ignore_ascii_case("add")) {
                for measure in Measure::ALL.into_iter().filter(|measure| measure.is_named_in(object)) {
                    self.measures.insert(measure);
                    applied.push(format!("add {}", measure.label().to_lowercase()));
                }
            } else if directive.get(2).is_some() {
                let is_filler =
                    |word: &String| ["the", "and", "word", "words", "term", "terms", "please"].contains(&word.as_str());
                let words: Vec<_> = split_terms(object).filter(|word| !is_filler(word)).collect();
                applied.extend((!words.is_empty()).then(|| format!("ignore {}", words.join(", "))));
                self.ignored.extend(words);
            }
        }
        applied
    }

    pub async fn load(run: &Run) -> Result<Option<Self>> {
        load_json(run, PLAN_PATH).await
    }

    /// Applies the claim's interrupting comments and saves the plan, then replies to those comments and resolves them.
    pub async fn apply_comments(&mut self, run: &Run) -> Result<()> {
        let comments: Vec<_> = run.claim.comments.iter().filter(|comment| comment.interrupt).collect();
        let mut applied: Vec<_> = comments.iter().flat_map(|comment| self.apply_directives(&comment.body)).collect();
        if comments.iter().any(|comment| !comment.metadata.attachments.is_empty()) {
            applied.push("measure the new files too".into());
        }
        save_json(run, PLAN_PATH, self).await?;
        if comments.is_empty() {
            return Ok(());
        }
        let reply = match applied.as_slice() {
            [] => {
                format!("I am a script, and found no direction that I know in that. I understand {DIRECTIVE_EXAMPLES}.")
            }
            directives => {
                format!("Understood: I will {}.", text::truncate_chars(&directives.join(", and "), 1000))
            }
        };
        run.call_tool("post_comment", json!({ "body": reply })).await?;
        run.call_tool(
            "resolve_comments",
            json!({ "comment_ids": comments.iter().map(|comment| comment.id).collect::<Vec<_>>() }),
        )
        .await
    }
}
