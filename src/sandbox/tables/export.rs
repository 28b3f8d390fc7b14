//! Writes a query's whole result as CSV or XLSX, in which no text becomes a formula.

use std::{fs::File, io::Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet};
use serde_json::Value;

use crate::server::sandbox::{OUTPUT_FILE, OutputFormat};

/// A spreadsheet evaluates a CSV cell that starts with one of these.
const FORMULA_PREFIXES: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
/// Column widths are fitted to this many rows, which bounds the time that it takes.
const AUTOFIT_ROWS: u32 = 200;

pub enum Exporter {
    Csv(Box<csv::Writer<File>>),
    Xlsx { sheet: Box<Worksheet>, row_index: u32, date_format: Box<Format> },
}

impl Exporter {
    /// Starts [`OUTPUT_FILE`] with a header row of `columns`.
    pub fn create(format: OutputFormat, columns: &[String]) -> anyhow::Result<Self> {
        let mut exporter = match format {
            OutputFormat::Csv => {
                let mut file = File::create(OUTPUT_FILE)?;
                // Without a byte-order mark, Excel assumes a legacy encoding.
                file.write_all("\u{feff}".as_bytes())?;
                Self::Csv(csv::Writer::from_writer(file).into())
            }
            OutputFormat::Xlsx => {
                let mut sheet = Box::new(Worksheet::new());
                sheet.set_row_format(0, &Format::new().set_bold())?.set_freeze_panes(1, 0)?;
                Self::Xlsx { sheet, row_index: 0, date_format: Format::new().set_num_format("yyyy-mm-dd").into() }
            }
        };
        exporter.write_row(&columns.iter().map(|name| name.as_str().into()).collect::<Vec<_>>())?;
        Ok(exporter)
    }

    pub fn write_row(&mut self, values: &[Value]) -> anyhow::Result<()> {
        match self {
            Self::Csv(writer) => writer.write_record(values.iter().map(|value| match value {
                Value::String(text) if text.starts_with(FORMULA_PREFIXES) => format!("'{text}"),
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                number => number.to_string(),
            }))?,
            Self::Xlsx { sheet, row_index, date_format } => {
                for (value, column_index) in values.iter().zip(0..) {
                    match value {
                        Value::String(text) if let Some(date) = parse_iso_date(text) => {
                            sheet.write_datetime_with_format(*row_index, column_index, date, date_format)?
                        }
                        Value::String(text) => sheet.write_string(*row_index, column_index, text)?,
                        Value::Number(number) => sheet.write(*row_index, column_index, number.as_f64())?,
                        _ => continue,
                    };
                }
                *row_index += 1;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> anyhow::Result<()> {
        match self {
            Self::Csv(mut writer) => writer.flush()?,
            Self::Xlsx { mut sheet, .. } => {
                sheet.set_autofit_max_row(AUTOFIT_ROWS).autofit();
                let mut workbook = Workbook::new();
                workbook.push_worksheet(*sheet);
                workbook.save(OUTPUT_FILE)?;
            }
        }
        Ok(())
    }
}

/// Returns the date if `text` is exactly `YYYY-MM-DD`, within Excel's range.
fn parse_iso_date(text: &str) -> Option<ExcelDateTime> {
    let date = text.parse::<jiff::civil::Date>().ok().filter(|date| date.to_string() == text)?;
    ExcelDateTime::from_ymd(date.year().try_into().ok()?, date.month() as u8, date.day() as u8).ok()
}
