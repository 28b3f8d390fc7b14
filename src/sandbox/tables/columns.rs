//! Infers each column's type. A column that can be read in two ways stays text.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use rusqlite::types::Value;

use super::{
    MAX_QUOTED_CHARS,
    dates::{self, DateOrder},
    header::take_column_names,
    numbers::{self, DecimalMark},
    sheet::Sheet,
    to_text,
    totals::remove_totals,
};
use crate::model::text::truncate_chars;

/// Enough cells to tell a column of words from one of numbers with a stray word.
const SAMPLE_CELLS: usize = 1000;
const DECIMAL_MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const DATE_ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];
/// In a column of numbers or dates, this means that there is no value. Accounting formats print zero as a dash.
static MISSING_MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^(\p{Sc}?\s*[-–—]\s*\p{Sc}?|n/?a|null)$").expect("the pattern is valid"));
/// Columns with such a name hold identifiers. Other numbers are `REAL`, so that division does not truncate.
static IDENTIFIER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(\b|_)(id|no|nr|number|code|year|jahr|zip|plz)(\b|_)|nummer|#|(?-i:[a-z]I[dD]$)")
        .expect("the pattern is valid")
});
/// The serial numbers that Excel gives the dates from 1982 to 2063.
const SERIAL_DATES: std::ops::Range<f64> = 30_000.0..60_000.0;

pub struct Table {
    pub columns: Vec<Column>,
    pub row_count: usize,
}

pub struct Column {
    pub name: String,
    pub sql_type: &'static str,
    pub values: Vec<Value>,
}

/// How a column's cells parse under each of two conventions.
enum Readings<T> {
    /// Some cell parses under neither.
    Invalid,
    /// They parse under only one convention, which is then evidence for the other columns.
    Only(T),
    /// They parse under both, with the same result.
    Same,
    Ambiguous,
}

impl Table {
    /// Builds the table of `sheet`. `notes` gets a sentence for each row that is left out and each column in doubt.
    pub fn infer(sheet: Sheet, notes: &mut Vec<String>) -> anyhow::Result<Self> {
        let mut columns = split_columns(sheet.rows, notes)?;
        let as_numbers: Vec<_> =
            columns.iter().map(|column| column.try_readings(DECIMAL_MARKS, numbers::parse)).collect();
        let as_dates: Vec<_> = columns.iter().map(|column| column.try_readings(DATE_ORDERS, dates::parse)).collect();
        // Where commas separate the cells, the decimal mark is a point.
        let file_mark = find_convention(&as_numbers).or((sheet.delimiter == Some(b',')).then_some(DecimalMark::Point));
        let file_order = find_convention(&as_dates);

        for ((column, as_number), as_date) in columns.iter_mut().zip(as_numbers).zip(as_dates) {
            let note = if let Some(mark) = as_number.choose(DECIMAL_MARKS[0], file_mark) {
                column.convert_numbers(mark)
            } else if let Some(order) = as_date.choose(DATE_ORDERS[0], file_order)
                && column.count_typed_numbers() == 0
            {
                column.convert_dates(order);
                None
            } else {
                column.describe_doubt(&as_number, &as_date)
            };
            notes.extend(note.map(|note| format!("the column {:?} {note}", column.name)));
            if column.sql_type == "TEXT" {
                for value in column.values.iter_mut().filter(|value| matches!(value, Value::Real(_))) {
                    *value = to_text(value).into();
                }
            }
        }
        Ok(Self { row_count: columns[0].values.len(), columns })
    }
}

/// Transposes the data of `rows` into named columns.
fn split_columns(mut rows: Vec<Vec<Value>>, notes: &mut Vec<String>) -> anyhow::Result<Vec<Column>> {
    let names = take_column_names(&mut rows, notes)?;
    remove_totals(&mut rows, notes);
    let create_column = |name| Column { name, sql_type: "TEXT", values: Vec::with_capacity(rows.len()) };
    let mut columns: Vec<_> = names.into_iter().map(create_column).collect();
    for row in rows {
        let cells = row.into_iter().chain(std::iter::repeat(Value::Null));
        columns.iter_mut().zip(cells).for_each(|(column, cell)| column.values.push(cell));
    }
    Ok(columns)
}

/// Returns the convention of the columns that allow only one, unless they disagree.
fn find_convention<T: Copy + PartialEq>(columns: &[Readings<T>]) -> Option<T> {
    let mut conventions =
        columns.iter().filter_map(|column| if let Readings::Only(only) = column { Some(*only) } else { None });
    conventions.next().filter(|first| conventions.all(|other| other == *first))
}

impl<T: Copy> Readings<T> {
    /// Returns the convention to parse with: `any` if it makes no difference, and that of the file if it is ambiguous.
    fn choose(&self, any: T, file_convention: Option<T>) -> Option<T> {
        match self {
            Self::Invalid => None,
            Self::Only(convention) => Some(*convention),
            Self::Same => Some(any),
            Self::Ambiguous => file_convention,
        }
    }
}

impl Column {
    /// Returns the text cells that hold a value.
    fn iter_texts(&self) -> impl Iterator<Item = &str> {
        let texts =
            self.values.iter().filter_map(|value| if let Value::Text(text) = value { Some(&**text) } else { None });
        texts.filter(|text| !MISSING_MARK.is_match(text))
    }

    /// Counts the cells that a workbook stores as numbers.
    fn count_typed_numbers(&self) -> usize {
        self.values.iter().filter(|value| matches!(value, Value::Real(_))).count()
    }

    fn try_readings<T: Copy, V: PartialEq>(&self, conventions: [T; 2], parse: fn(&str, T) -> Option<V>) -> Readings<T> {
        let mut is_valid = [true; 2];
        let mut has_difference = false;
        for text in self.iter_texts() {
            let values = [0, 1].map(|index| is_valid[index].then(|| parse(text, conventions[index])).flatten());
            is_valid = values.each_ref().map(Option::is_some);
            has_difference |= values[0] != values[1];
            if is_valid == [false; 2] {
                return Readings::Invalid;
            }
        }
        match is_valid.iter().position(|is_valid| !is_valid) {
            Some(invalid_index) => Readings::Only(conventions[1 - invalid_index]),
            None if has_difference => Readings::Ambiguous,
            None => Readings::Same,
        }
    }

    /// Converts the column to numbers, unless it mixes units. Returns a note on its unit, if it has one.
    fn convert_numbers(&mut self, mark: DecimalMark) -> Option<String> {
        let mut units = BTreeSet::new();
        let parse_cell = |value: &Value| match value {
            Value::Text(text) => numbers::parse(text, mark).map(|number| {
                units.extend(Some(number.unit).filter(|unit| !unit.is_empty()));
                number.value
            }),
            Value::Real(real) => Some(*real),
            _ => None,
        };
        let parsed: Vec<_> = self.values.iter().map(parse_cell).collect();
        if units.len() > 1 {
            return Some(format!("stays text, because it mixes the units {units:?}. Do not sum it."));
        }
        let has_date_name = ["date", "datum", "due"].iter().any(|word| self.name.to_lowercase().contains(word));
        let mut note = units.first().map(|unit| format!("is in {unit}."));
        if parsed.iter().any(Option::is_some) {
            if has_date_name && parsed.iter().flatten().all(|number| SERIAL_DATES.contains(number)) {
                note.get_or_insert("may hold Excel's serial dates, which date(value + 2415018.5) converts.".into());
            }
            // The column's affinity turns each whole number into an integer.
            let is_integer =
                IDENTIFIER_NAME.is_match(&self.name) && parsed.iter().flatten().all(|number| number.fract() == 0.0);
            self.sql_type = if is_integer { "INTEGER" } else { "REAL" };
            self.values = parsed.into_iter().map(Value::from).collect();
        }
        note
    }

    fn convert_dates(&mut self, order: DateOrder) {
        // A type name that contains TEXT has text affinity.
        self.sql_type = "DATE_TEXT";
        for value in &mut self.values {
            if let Value::Text(text) = value {
                *value = dates::parse(text, order).into();
            }
        }
    }

    /// Returns why a column that looks like numbers or dates stays text, or `None` if it is plainly text.
    fn describe_doubt(&self, as_number: &Readings<DecimalMark>, as_date: &Readings<DateOrder>) -> Option<String> {
        let parse_number = |text: &str| DECIMAL_MARKS.map(|mark| numbers::parse(text, mark));
        let parse_date = |text: &str| DATE_ORDERS.map(|order| dates::parse(text, order));
        if let Readings::Ambiguous = as_number {
            let example =
                self.iter_texts().find(|text| matches!(parse_number(text), [point, comma] if point != comma))?;
            return Some(format!(
                "stays text, because the mark in {example:?} may be for thousands or decimals. Do not sum it."
            ));
        }
        if let Readings::Ambiguous = as_date {
            let example = self.iter_texts().find(|text| matches!(parse_date(text), [day, month] if day != month))?;
            return Some(format!("stays text, because {example:?} may have the day or the month first."));
        }
        let is_parsed = |text: &&str| parse_number(text) != [None, None] || parse_date(text) != [None, None];
        let sample: Vec<_> = self.iter_texts().take(SAMPLE_CELLS).collect();
        let typed_count = self.count_typed_numbers();
        // An amount in an unknown format still has a digit on each side of a decimal mark, and few letters.
        let is_like_amount = |text: &&str| {
            let has_decimals = text
                .as_bytes()
                .array_windows()
                .any(|[a, mark, b]| a.is_ascii_digit() && b".,".contains(mark) && b.is_ascii_digit());
            has_decimals && text.chars().filter(|c| c.is_alphabetic()).count() <= 3
        };
        let parsed_count = typed_count + sample.iter().filter(|text| is_parsed(text) || is_like_amount(text)).count();
        if 2 * parsed_count < typed_count + sample.len() {
            return None;
        }
        Some(match self.iter_texts().find(|text| !is_parsed(text)) {
            Some(text) => {
                format!("stays text, because of {:?}. Do not sum it.", truncate_chars(text, MAX_QUOTED_CHARS))
            }
            None => "stays text, because its cells mix formats. Do not sum it.".into(),
        })
    }
}
