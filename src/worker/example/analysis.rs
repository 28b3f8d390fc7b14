//! Counts the words, sentences, lines and terms of texts.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::plan::Plan;
use crate::model::text;

const MAX_TERM_CHARS: usize = 40;
const STOP_WORDS: &str = "a all also an and are as at be been but by can did do for from had has have he her his i if in into is it its \
                            me my no not of on or our she so than that the their them then there these they this to up us was we were \
                            what when which who will with would you your";

/// The counts for one text.
#[derive(Clone, Serialize, Deserialize)]
pub struct TextCounts {
    pub name: String,
    pub words: usize,
    pub sentences: usize,
    /// Lines that are not blank.
    pub lines: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Analysis {
    pub texts: Vec<TextCounts>,
    pub top_terms: Vec<(String, usize)>,
    /// Files that could not be measured, each with the reason.
    pub skipped: Vec<(String, String)>,
}

/// Splits `text` into words, normalizing case, Unicode composition and apostrophes.
pub fn split_terms(text: &str) -> impl Iterator<Item = String> {
    text.unicode_words().map(|word| word.to_lowercase().replace('’', "'").nfc().collect())
}

/// Accumulates an [`Analysis`], one text at a time.
#[derive(Default)]
pub struct Analyzer {
    pub analysis: Analysis,
    term_counts: HashMap<String, usize>,
}

impl Analyzer {
    /// Counts the text in `bytes`, or records it as skipped if it is not text.
    pub fn add_text(&mut self, name: String, bytes: &[u8]) {
        let (content, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed || content.contains('\0') {
            self.analysis.skipped.push((name, "it is not UTF-8 or UTF-16 text".into()));
            return;
        }
        let content = text::normalize_line_endings(&content);
        let mut words = 0;
        for term in split_terms(&content) {
            words += 1;
            *self.term_counts.entry(term).or_default() += 1;
        }
        // A single line break is only wrapping, so it ends no sentence.
        let lines: Vec<_> = content.lines().map(text::trim).collect();
        let sentences =
            lines.split(|line| line.is_empty()).map(|paragraph| paragraph.join(" ").unicode_sentences().count()).sum();
        self.analysis.texts.push(TextCounts {
            name,
            words,
            sentences,
            lines: lines.iter().filter(|line| !line.is_empty()).count(),
        });
    }

    /// Ranks the terms, excluding stop words and those that `plan` ignores, and returns the analysis.
    pub fn finish(mut self, plan: &Plan) -> Analysis {
        for excluded in STOP_WORDS.split(' ').chain(plan.ignored.iter().map(String::as_str)) {
            self.term_counts.remove(excluded);
        }
        let mut ranked: Vec<_> =
            self.term_counts.into_iter().filter(|(term, _)| term.contains(char::is_alphabetic)).collect();
        ranked.sort_unstable_by(|(a, a_count), (b, b_count)| b_count.cmp(a_count).then_with(|| a.cmp(b)));
        let top_terms = ranked
            .into_iter()
            .take(plan.top)
            .map(|(term, count)| (text::truncate_chars(&term, MAX_TERM_CHARS), count))
            .collect();
        Analysis { top_terms, ..self.analysis }
    }
}

impl Analysis {
    pub fn count_words(&self) -> usize {
        self.texts.iter().map(|text| text.words).sum()
    }
}
