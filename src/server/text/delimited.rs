//! Parses CSV and TSV as people save them, detecting the delimiter and title rows.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use crate::model::text;

/// How much of a file decides its delimiter and its title rows.
const SAMPLE_ROWS: usize = 400;
const SAMPLE_BYTES: usize = 256 * 1024;
/// On a tie the later one wins: a comma is also common inside cells, and a tab never is.
const DELIMITERS: [u8; 4] = *b",|;\t";

type Rows = Vec<Vec<String>>;

/// Returns the delimiter of `source`, and its first `max_rows` non-blank rows with their cells trimmed.
pub fn parse(source: &str, max_rows: usize) -> (u8, Rows) {
    let source = text::normalize_line_endings(source);
    // Models often write a file as they would show it, inside a code fence.
    let fenced = source.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    let source = fenced.map_or(source.as_str(), |(_language, table)| table);
    // Excel's way to name the delimiter.
    let declared = source.split_once('\n').and_then(|(first, rest)| match first.trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', delimiter] => Some((*delimiter, rest)),
        _ => None,
    });
    let (delimiter, source) = declared.unwrap_or_else(|| (detect_delimiter(source), source));
    (delimiter, parse_rows(source, delimiter, max_rows))
}

fn detect_delimiter(source: &str) -> u8 {
    let sample = &source[..source.floor_char_boundary(SAMPLE_BYTES)];
    if is_column_of_decimals(sample) {
        return b';';
    }
    let candidates = DELIMITERS.into_iter().filter(|delimiter| !is_punctuation(sample, *delimiter));
    let scores =
        candidates.map(|delimiter| (delimiter, count_regular_rows(&parse_rows(sample, delimiter, SAMPLE_ROWS))));
    scores.filter(|(_, score)| *score > 0).max_by_key(|(_, score)| *score).map_or(b',', |(delimiter, _)| delimiter)
}

/// Returns `true` if `sample` is one header without a comma, above numbers with a decimal comma.
fn is_column_of_decimals(sample: &str) -> bool {
    static DECIMAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^-?\d[\d. ]*(,\d+)? ?\p{Sc}?$").expect("the pattern is valid"));
    let mut lines = sample.lines().map(text::trim).filter(|line| !line.is_empty()).take(SAMPLE_ROWS);
    lines.next().is_some_and(|header| !header.contains([',', ';', '\t', '|']))
        && lines.all(|line| DECIMAL.is_match(line))
}

/// Counts the rows above the header, such as a title or "Period:, Q1".
///
/// They have one or two cells at their start, and the first row below them has more.
pub fn count_title_rows<T>(rows: &[Vec<T>], is_empty: impl Fn(&T) -> bool) -> usize {
    let count_filled = |row: &Vec<T>| row.iter().filter(|cell| !is_empty(cell)).count();
    let sample = &rows[..rows.len().min(SAMPLE_ROWS)];
    let max_filled = sample.iter().map(count_filled).max().unwrap_or(0);
    // Two columns with a stray third cell have no preamble, so most rows from the first wider one must be wider too.
    let body = &sample[sample.iter().take_while(|row| count_filled(row) <= 2).count()..];
    let has_wide_body = body.len() > 1 && 2 * body.iter().filter(|row| count_filled(row) > 2).count() > body.len() + 1;
    let is_title = |row: &&Vec<T>| {
        // A header whose first cell is blank has one label less than its rows have cells.
        let starts_filled = row.first().is_some_and(|cell| !is_empty(cell));
        match count_filled(row) {
            1 => max_filled > 2 || max_filled == 2 && starts_filled,
            2 => (max_filled > 4 || starts_filled) && has_wide_body,
            _ => false,
        }
    };
    sample.iter().take_while(is_title).count()
}

/// Returns `true` if `delimiter` is punctuation inside the cells of one column, which a spreadsheet does not quote.
///
/// It is then always followed by a space, and the lines that have it do not form a regular table.
fn is_punctuation(source: &str, delimiter: u8) -> bool {
    let delimiter = char::from(delimiter);
    let lines: Vec<_> = source.lines().map(text::trim).filter(|line| !line.is_empty()).take(SAMPLE_ROWS).collect();
    let counts: Vec<_> = lines.iter().map(|line| line.matches(delimiter).count()).collect();
    let is_always_spaced = lines.iter().all(|line| line.split(delimiter).skip(1).all(|rest| rest.starts_with(' ')));
    // Lines with one delimiter each, below a line with none, are a column and its header, not a table and its title.
    let body = &counts[counts.iter().take_while(|count| **count == 0).count()..];
    let is_regular_table =
        body.len() > 1 && body.iter().all(|count| *count > 0) && (body.len() == counts.len() || body[0] > 1);
    matches!(delimiter, ';' | '|') && is_always_spaced && !is_regular_table
}

/// Returns `true` if every cell of tab-separated `source` that starts with a quote also ends with one.
///
/// Spreadsheets quote cells in this way. Other programs never quote, and a cell may then start with a quote.
fn has_quoted_cells(source: &str) -> bool {
    static QUOTED_TSV: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:(?:"(?:[^"]|"")*" *|[^"\t\n][^\t\n]*)?[\t\n])*$"#).expect("the pattern is valid")
    });
    QUOTED_TSV.is_match(&format!("{source}\n"))
}

/// Returns the first `max_rows` non-blank rows of `source`.
fn parse_rows(source: &str, delimiter: u8, max_rows: usize) -> Rows {
    let has_quoting = delimiter != b'\t' || has_quoted_cells(source);
    // People type a space after the delimiter, and the reader would then take a quote for part of the cell.
    let unspaced = char::from(delimiter).to_string();
    let spaced = format!("{unspaced} ");
    let outside_quotes = |(index, part): (usize, &str)| match part.strip_suffix(&spaced) {
        Some(start) if index % 2 == 0 => [start, &unspaced].concat(),
        _ => part.into(),
    };
    let source = source.split('"').enumerate().map(outside_quotes).collect::<Vec<_>>().join("\"");
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .quoting(has_quoting)
        .has_headers(false)
        .flexible(true)
        .from_reader(source.as_bytes());
    let rows =
        reader.records().flatten().map(|row| row.iter().map(|cell| text::trim(cell).to_string()).collect::<Vec<_>>());
    rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).take(max_rows).collect()
}

/// Returns how many `rows` share one width of two cells or more, or 0 if only one of several has it.
fn count_regular_rows(rows: &Rows) -> usize {
    let mut by_width = HashMap::new();
    rows.iter().filter(|row| row.len() > 1).for_each(|row| *by_width.entry(row.len()).or_insert(0) += 1);
    by_width.into_values().max().filter(|count| *count > 1 || rows.len() == 1).unwrap_or(0)
}
