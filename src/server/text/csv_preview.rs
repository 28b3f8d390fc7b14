//! Builds the preview of a delimited file from its start.

use super::delimited;
use crate::model::{Table, text};

const MAX_ROWS: usize = 200;
const MAX_COLUMNS: usize = 60;
const MAX_CELL_CHARS: usize = 1000;

/// Returns the table in `source`, and `true` if any of it is omitted. If `is_truncated`, `source` may end in mid-row.
pub fn parse_table(source: &str, is_truncated: bool) -> (Table, bool) {
    let (_, mut rows) = delimited::parse(source, 2 * MAX_ROWS);
    if is_truncated && rows.len() > 1 {
        rows.pop();
    }
    let title_rows = rows.drain(..delimited::count_title_rows(&rows, String::is_empty));
    let caption = title_rows.map(|row| text::truncate_chars(text::trim(&row.join(" ")), MAX_CELL_CHARS)).collect();

    let width =
        rows.iter().filter_map(|row| row.iter().rposition(|cell| !cell.is_empty())).max().map_or(0, |last| last + 1);
    let is_partial = is_truncated
        || rows.len() > MAX_ROWS + 1
        || width > MAX_COLUMNS
        || rows.iter().flatten().any(|cell| cell.chars().count() > MAX_CELL_CHARS);
    let format_row = |row: &Vec<String>| {
        (0..width.min(MAX_COLUMNS))
            .map(|index| row.get(index).map_or(String::new(), |cell| text::truncate_chars(cell, MAX_CELL_CHARS)))
            .collect()
    };
    (Table { caption, rows: rows.iter().take(MAX_ROWS + 1).map(format_row).collect() }, is_partial)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_commas_do_not_split_semicolon_separated_cells() {
        assert_eq!(
            parse_table("item;sum\nlamp;1,5\ndesk;2,5\n", false).0.rows,
            [["item", "sum"], ["lamp", "1,5"], ["desk", "2,5"]]
        );
    }

    #[test]
    fn the_incomplete_row_of_a_truncated_file_is_omitted() {
        let (table, is_partial) = parse_table("a,b\n1,2\n3,", true);
        assert_eq!(table.rows, [["a", "b"], ["1", "2"]]);
        assert!(is_partial);
    }
}
