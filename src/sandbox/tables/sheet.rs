//! Reads the cells of a delimited file, or of one sheet of a workbook.

use std::{fs, io::Cursor, path::Path};

use anyhow::{Context, bail, ensure};
use calamine::{Data, Dimensions, Range, Reader, SheetVisible, Sheets};
use rusqlite::types::Value;

use crate::server::{
    sandbox::TableSource,
    text::{delimited, encoding},
};

pub const DAMAGED_REASON: &str = "It is damaged, protected by a password, or neither text nor a workbook.";
/// Finding formulas parses the sheet again, so it is done only up to this many cells.
const MAX_CHECKED_CELLS: usize = 200_000;

/// The error for a file whose bytes cannot be read, as opposed to a wrong argument.
#[derive(Debug)]
pub struct Damaged;

impl std::fmt::Display for Damaged {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(DAMAGED_REASON)
    }
}

/// The non-blank rows of a file. An empty cell is `Null`, and a workbook's date is ISO 8601 text.
pub struct Sheet {
    pub rows: Vec<Vec<Value>>,
    /// `None` for a workbook.
    pub delimiter: Option<u8>,
}

/// Reads the file at `path`. A workbook is recognized by its content, because exports often have the wrong extension.
pub fn read(path: &Path, source: &TableSource, notes: &mut Vec<String>) -> anyhow::Result<Sheet> {
    let bytes = fs::read(path)?;
    if encoding::is_document(&bytes) {
        return read_workbook(&bytes, source.sheet.as_deref(), notes);
    }
    ensure!(source.sheet.is_none(), "it is not a workbook, so it has no sheets");
    let text = encoding::decode(&bytes, true).context(Damaged)?;
    drop(bytes);
    let (delimiter, rows) = delimited::parse(&text, usize::MAX);
    let to_value = |cell: String| if cell.is_empty() { Value::Null } else { Value::Text(cell) };
    let rows = rows.into_iter().map(|row| row.into_iter().map(to_value).collect()).collect();
    Ok(Sheet { rows, delimiter: Some(delimiter) })
}

fn read_workbook(bytes: &[u8], requested_name: Option<&str>, notes: &mut Vec<String>) -> anyhow::Result<Sheet> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).ok().context(Damaged)?;
    let names = workbook.sheet_names();
    let found = match requested_name {
        Some(requested) => names.iter().position(|name| name.trim().to_lowercase() == requested.trim().to_lowercase()),
        None => workbook.sheets_metadata().iter().position(|sheet| sheet.visible == SheetVisible::Visible),
    };
    let Some(index) = found else { bail!("it has no such sheet; its sheets are {names:?}") };
    if requested_name.is_none() && names.len() > 1 {
        notes.push(format!("read the sheet {:?} of {names:?}; choose another with path#Sheet.", names[index]));
    }
    let name = &names[index];
    let mut range = workbook.worksheet_range(name).ok().context(Damaged)?;
    if range.width() * range.height() <= MAX_CHECKED_CELLS {
        let formulas = workbook.worksheet_formula(name).unwrap_or_default();
        let (top, left) = formulas.start().unwrap_or_default();
        let has_no_result = |(row, column, _): &(usize, usize, &String)| {
            range.get_value((top + *row as u32, left + *column as u32)).is_none_or(|value| *value == Data::Empty)
        };
        if let count @ 1.. = formulas.used_cells().filter(has_no_result).count() {
            notes.push(format!(
                "{count} formulas have no saved result, and are null. Save the file in a spreadsheet to compute them."
            ));
        }
        let merged = match &mut workbook {
            Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(name).unwrap_or_default(),
            Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name).unwrap_or_default(),
            _ => Vec::new(),
        };
        fill_merged_cells(&mut range, &merged);
    }
    let rows = range.rows().map(|row| row.iter().map(convert_cell).collect::<Vec<_>>());
    Ok(Sheet { rows: rows.filter(|row| !row.iter().all(super::is_empty)).collect(), delimiter: None })
}

/// Copies the label or date of each merged region down its rows. A merged amount applies once, so it is not copied.
fn fill_merged_cells(range: &mut Range<Data>, regions: &[Dimensions]) {
    let last_row = range.end().map_or(0, |(row, _)| row);
    for Dimensions { start, end } in regions {
        if let Some(value @ (Data::String(_) | Data::DateTime(_))) = range.get_value(*start).cloned() {
            for row in start.0 + 1..=end.0.min(last_row) {
                range.set_value((row, start.1), value.clone());
            }
        }
    }
}

fn convert_cell(cell: &Data) -> Value {
    match cell {
        Data::Int(integer) => Value::Real(*integer as f64),
        Data::Float(real) => Value::Real(*real),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            Value::Text(format_duration(time.as_f64()))
        }
        Data::DateTime(time) => Value::Text(match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        }),
        other => match crate::model::text::trim(&other.to_string()) {
            "" => Value::Null,
            text => Value::Text(text.into()),
        },
    }
}

/// Formats a number of `days` as HH:MM:SS.
fn format_duration(days: f64) -> String {
    let seconds = (days.abs() * 86_400.0).round() as u64;
    let sign = if days < 0.0 { "-" } else { "" };
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
