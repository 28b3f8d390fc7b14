//! Tokenizes text and ranks it with BM25. This is done here because the two databases fold and rank differently.
//!
//! Terms and weights are stored, so a change to how they are made needs a migration.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

const MAX_PASSAGE_BYTES: usize = 1500;
const TYPICAL_PASSAGE_TERMS: f64 = 180.0;
const MAX_TERM_BYTES: usize = 64;
const BM25_K1: f64 = 1.2;
const BM25_B: f64 = 0.75;
const WEIGHT_SCALE: f64 = 1000.0;

/// A term's weight in each passage that has it, by the passage's position.
pub type Weights = Vec<(u32, u16)>;

/// Returns `text` in uppercase and normalized, without Latin accents.
pub fn fold(text: &str) -> String {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    text.nfkd().filter(|c| !is_accent(c)).flat_map(char::to_uppercase).nfc().collect()
}

/// Like [`fold`], and also replaces the Latin letters that Unicode does not decompose, as in “Łódź”.
pub fn fold_for_task_search(text: &str) -> String {
    const REPLACEMENTS: [(char, &str); 9] =
        [('Ł', "L"), ('Ø', "O"), ('Đ', "D"), ('Ð', "D"), ('Ħ', "H"), ('Ŧ', "T"), ('Æ', "AE"), ('Œ', "OE"), ('Þ', "TH")];
    let folded = fold(text);
    if folded.is_ascii() {
        return folded;
    }
    REPLACEMENTS.into_iter().fold(folded, |text, (letter, replacement)| text.replace(letter, replacement))
}

/// Returns `true` for Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which spaces do not delimit each word.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3041}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7a3}' | '\u{20000}'..='\u{3ffff}')
}

/// Returns the English stem of each word, and for unspaced scripts each character and each bigram.
pub fn extract_terms(text: &str) -> Vec<String> {
    let (stemmer, mut terms) = (Stemmer::create(Algorithm::English), Vec::new());
    let characters: Vec<_> = fold(text).to_lowercase().chars().collect();
    let is_in_word = |c: char| c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c);
    for word in characters.split(|c| !is_in_word(*c)) {
        for run in word.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            if is_unspaced(run[0]) {
                terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
            } else {
                let stem = stemmer.stem(&String::from_iter(run)).into_owned();
                terms.push(stem[..stem.floor_char_boundary(MAX_TERM_BYTES)].into());
            }
        }
    }
    terms
}

/// Splits `text` before a heading if possible, or else after a paragraph, a line, a sentence or a word.
pub fn split_passages(mut text: &str) -> Vec<&str> {
    let mut passages = Vec::new();
    while text.len() > MAX_PASSAGE_BYTES {
        let window = &text[..text.floor_char_boundary(MAX_PASSAGE_BYTES)];
        let find_boundary = |separator: &str| {
            window.rfind(separator).filter(|offset| *offset > MAX_PASSAGE_BYTES / 4).map(|offset| offset + 1)
        };
        let end = ["\n#", "\n\n", "\n", ". ", " "].into_iter().find_map(find_boundary).unwrap_or(window.len());
        passages.push(&text[..end]);
        text = &text[end..];
    }
    passages.push(text);
    passages
}

/// Returns the weights of each term in `passages`, each of which also counts as containing `title`.
///
/// Lengths are normalized by a constant, so that adding a document changes no stored weight.
pub fn build_index(title: &str, passages: &[&str]) -> HashMap<String, Weights> {
    let (title, mut index) = (extract_terms(title), HashMap::<String, Weights>::new());
    for (passage, position) in passages.iter().zip(0..) {
        let passage_terms = [extract_terms(passage), title.clone()].concat();
        let damping = BM25_K1 * (1.0 - BM25_B + BM25_B * passage_terms.len() as f64 / TYPICAL_PASSAGE_TERMS);
        let mut counts = HashMap::<String, f64>::new();
        passage_terms.into_iter().for_each(|term| *counts.entry(term).or_default() += 1.0);
        for (term, count) in counts {
            let weight = count * (BM25_K1 + 1.0) / (count + damping);
            index.entry(term).or_default().push((position, (weight * WEIGHT_SCALE) as u16));
        }
    }
    index
}

/// Returns what `weight` adds to a passage's score, when `match_count` of `passage_count` passages have the term.
pub fn score_term(weight: u16, match_count: usize, passage_count: u32) -> f64 {
    let idf = ((f64::from(passage_count) + 1.0) / (match_count as f64 + 0.5)).ln().max(0.0);
    idf * f64::from(weight) / WEIGHT_SCALE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_ignore_case_accents_and_word_forms() {
        assert_eq!(extract_terms("CAFÉ invoices"), extract_terms("cafe Invoice"));
    }

    #[test]
    fn unspaced_scripts_yield_characters_and_bigrams() {
        assert_eq!(extract_terms("東京"), ["東", "京", "東京"]);
    }

    #[test]
    fn passages_are_bounded_and_cover_the_text() {
        let text = "Größe und Gewicht. ".repeat(400);
        let parts = split_passages(&text);
        assert!(parts.iter().all(|part| part.len() <= MAX_PASSAGE_BYTES));
        assert_eq!(parts.concat(), text);
    }

    #[test]
    fn a_rare_term_scores_higher_than_a_common_one() {
        assert!(score_term(1000, 1, 100) > score_term(1000, 50, 100));
    }
}
