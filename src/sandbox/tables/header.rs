//! Separates a sheet's header from its data.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use rusqlite::types::Value;

use super::{
    dates::{self, DateOrder},
    is_empty,
    numbers::{self, DecimalMark},
    quote_row, to_text,
};
use crate::{model::text::join_lines, server::text::delimited::count_title_rows};

const MAX_COLUMNS: usize = 1000;
/// A header may have these numbers as labels.
const YEARS: std::ops::Range<f64> = 1900.0..2100.0;

#[derive(PartialEq)]
enum CellKind {
    Label,
    Number,
    Date,
}

fn classify_cell(cell: &Value) -> CellKind {
    let text = to_text(cell);
    let number = [DecimalMark::Point, DecimalMark::Comma].into_iter().find_map(|mark| numbers::parse(&text, mark));
    match number {
        Some(number) if !(text.len() == 4 && YEARS.contains(&number.value)) => CellKind::Number,
        _ if [DateOrder::DayFirst, DateOrder::MonthFirst]
            .into_iter()
            .any(|order| dates::parse(&text, order).is_some()) =>
        {
            CellKind::Date
        }
        _ => CellKind::Label,
    }
}

/// Returns `true` if `first` is data: it has numbers or dates, and in the same columns as `second`.
fn is_data_row(first: &[Value], second: &[Value]) -> bool {
    let kinds = first
        .iter()
        .zip(second)
        .filter(|(a, b)| !is_empty(a) && !is_empty(b))
        .map(|(a, b)| (classify_cell(a), classify_cell(b)));
    let kinds: Vec<_> = kinds.collect();
    kinds.iter().all(|(a, b)| a == b) && kinds.iter().any(|(kind, _)| *kind != CellKind::Label)
}

/// Removes title rows, the header and its repetitions from `rows`, and returns a unique name for each column.
pub fn take_column_names(rows: &mut Vec<Vec<Value>>, notes: &mut Vec<String>) -> anyhow::Result<Vec<String>> {
    let title_count = count_title_rows(rows, is_empty);
    if title_count > 0 {
        notes.push(format!("skipped {title_count} rows above the header, starting with {:?}.", quote_row(&rows[0])));
        rows.drain(..title_count);
    }
    let last_index = rows.iter().filter_map(|row| row.iter().rposition(|cell| !is_empty(cell))).max();
    let width = last_index.context("it is empty")? + 1;
    ensure!(width <= MAX_COLUMNS, "it is over the limit of {MAX_COLUMNS} columns: it has {width}");

    let header = if rows.len() > 1 && is_data_row(&rows[0], &rows[1]) {
        notes.push("it has no header, so its columns are numbered.".into());
        Vec::new()
    } else {
        rows.remove(0)
    };
    let repetition_count = rows.extract_if(.., |row| width > 1 && *row == header).count();
    if repetition_count > 0 {
        notes.push(format!("skipped {repetition_count} repetitions of the header."));
    }

    let mut used_names = HashSet::new();
    let create_name = |index: usize| {
        let label = join_lines(&header.get(index).map(to_text).unwrap_or_default());
        let base = if label.is_empty() { format!("column_{}", index + 1) } else { label };
        let mut candidates = std::iter::once(base.clone()).chain((2..).map(|suffix| format!("{base}_{suffix}")));
        candidates.find(|name| used_names.insert(name.to_lowercase())).unwrap_or_default()
    };
    Ok((0..width).map(create_name).collect())
}
