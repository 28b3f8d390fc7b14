//! Removes the rows that sum other rows, which a query would otherwise count twice.

use std::sync::LazyLock;

use regex::Regex;
use rusqlite::types::Value;

use super::{
    is_empty,
    numbers::{self, DecimalMark},
    quote_row,
};

/// A longer cell is a description and not a label.
const MAX_LABEL_BYTES: usize = 60;
/// A printed total may differ by this much from the sum of its rounded rows.
const TOLERANCE: f64 = 0.011;

/// Returns `true` if a cell of `row` has a word that totals are labeled with.
fn has_total_label(row: &[Value]) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(sub|sous-)?tota(l|le|ls|al)\b|\b(sum|somme|suma|netto)\b|summe\b|\bgesamt|ergebnis\b|合計|小計|合计|итого")
            .expect("the pattern is valid")
    });
    row.iter().any(|cell| matches!(cell, Value::Text(text) if text.len() <= MAX_LABEL_BYTES && LABEL.is_match(text)))
}

fn parse_cell(cell: &Value, mark: DecimalMark) -> Option<f64> {
    match cell {
        Value::Real(real) => Some(*real),
        Value::Text(text) => numbers::parse(text, mark).map(|number| number.value),
        _ => None,
    }
}

/// Returns `true` for each of `rows` that is a candidate and sums either all rows above it or those since the last total.
///
/// Half of a row's numbers must match, because a total row can also hold an average or a rate.
fn find_sum_rows(rows: &[Vec<Value>], is_candidate: &[bool], mark: DecimalMark) -> Vec<bool> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut group_sums = vec![0.0; width];
    let mut total_sums = vec![0.0; width];
    let check_row = |(index, row): (usize, &Vec<Value>)| {
        let numbers = row.iter().enumerate().filter_map(|(column, cell)| Some((column, parse_cell(cell, mark)?)));
        let numbers: Vec<_> = numbers.filter(|(_, number)| *number != 0.0).collect();
        let is_sum = |(column, number): &&(usize, f64)| {
            [&group_sums, &total_sums].iter().any(|sums| (sums[*column] - number).abs() < TOLERANCE)
        };
        if is_candidate[index] && !numbers.is_empty() && 2 * numbers.iter().filter(is_sum).count() >= numbers.len() {
            group_sums.fill(0.0);
            return true;
        }
        for (column, number) in numbers {
            group_sums[column] += number;
            total_sums[column] += number;
        }
        false
    };
    rows.iter().enumerate().map(check_row).collect()
}

/// Removes the totals and subtotals from the data `rows`, and adds a note on them and on any row that may be one.
pub fn remove_totals(rows: &mut Vec<Vec<Value>>, notes: &mut Vec<String>) {
    let count_filled = |row: &Vec<Value>| row.iter().filter(|cell| !is_empty(cell)).count();
    let has_label: Vec<_> = rows.iter().map(|row| has_total_label(row)).collect();
    let mut is_candidate = has_label.clone();
    // An unlabeled total is the last row, below at least two, and leaves cells empty that the first row fills.
    let has_sparse_last_row = rows.len() > 2 && rows.last().map(count_filled) < rows.first().map(count_filled);
    if has_sparse_last_row && rows[rows.len() - 1].first().is_some_and(is_empty) {
        is_candidate[rows.len() - 1] = true;
    }
    if !is_candidate.contains(&true) {
        return;
    }
    let [with_point, with_comma] =
        [DecimalMark::Point, DecimalMark::Comma].map(|mark| find_sum_rows(rows, &is_candidate, mark));
    let mut is_total: Vec<_> = with_point.into_iter().zip(with_comma).map(|(point, comma)| point || comma).collect();
    // A labeled total can differ from the sum, as when it leaves out hidden rows.
    if has_sparse_last_row && has_label[rows.len() - 1] && !std::mem::replace(&mut is_total[rows.len() - 1], true) {
        notes.push("its last row is labeled as a total, but is not the sum of the rows above it.".into());
    }

    if let Some(index) = (0..rows.len()).find(|index| has_label[*index] && !is_total[*index]) {
        notes.push(format!(
            "kept {:?}, which is labeled like a total but is not a sum of rows above it.",
            quote_row(&rows[index])
        ));
    }
    if let Some(index) = is_total.iter().rposition(|is_total| *is_total) {
        let count = is_total.iter().filter(|is_total| **is_total).count();
        notes.push(format!("skipped {count} rows of totals, the last being {:?}.", quote_row(&rows[index])));
    }
    let mut is_total = is_total.into_iter();
    rows.retain(|_| is_total.next() != Some(true));
}
