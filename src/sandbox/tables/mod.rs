//! Runs a read-only SQL query over delimited files and workbooks, in an in-memory SQLite database.

mod columns;
mod dates;
mod export;
mod header;
mod numbers;
mod sheet;
mod totals;

use anyhow::{Context, anyhow, ensure};
use rusqlite::{
    Connection,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    types::{Value, ValueRef},
};

use self::{columns::Table, export::Exporter};
use crate::server::sandbox::{QueryError, QueryResult, TableQuery, get_input_name};

/// The rows that a result shows. `output_path` gets all of them.
const MAX_SHOWN_ROWS: usize = 200;
const MAX_SHOWN_BYTES: usize = 24 * 1024;
/// How much of a cell or a row a note quotes.
const MAX_QUOTED_CHARS: usize = 80;
/// The rows of an Excel sheet, without its header.
const MAX_RESULT_ROWS: u64 = 1_048_575;

/// Loads the tables of `query`, runs its SQL, and writes the output file if it asks for one.
pub fn run_query(query: &TableQuery) -> Result<QueryResult, QueryError> {
    let mut unreadable_path = None;
    try_query(query, &mut unreadable_path).map_err(|error| QueryError {
        message: format!("{error:#}"),
        unreadable_file: unreadable_path.map(|path| (path, sheet::DAMAGED_REASON.into())),
    })
}

/// Like [`run_query`]. If a file is damaged, it sets `unreadable_path`.
fn try_query(query: &TableQuery, unreadable_path: &mut Option<String>) -> anyhow::Result<QueryResult> {
    let mut database = Connection::open_in_memory()?;
    database.pragma_update(None, "temp_store", "MEMORY")?;
    // SQLite would otherwise read a misspelled "column" as a string, whose sum is 0.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;

    let mut result = QueryResult::default();
    for (index, source) in query.tables.iter().enumerate() {
        let mut notes = Vec::new();
        let table = sheet::read(get_input_name(index).as_ref(), source, &mut notes)
            .inspect_err(|error| *unreadable_path = error.is::<sheet::Damaged>().then(|| source.path.clone()))
            .and_then(|sheet| Table::infer(sheet, &mut notes))
            .with_context(|| format!("`{}` cannot be read as a table", source.path))?;
        let definition = insert_table(&mut database, &source.name, table)?;
        result.tables.push(definition);
        result.notes.extend(notes.into_iter().map(|note| format!("{}: {note}", source.name)));
    }
    database.authorizer(Some(|context: AuthContext| match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Function { .. } | AuthAction::Recursive => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }))?;
    select_rows(&database, query, &mut result)?;
    Ok(result)
}

fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Creates and fills the table `name`. Returns its definition, from which a model learns the columns.
fn insert_table(database: &mut Connection, name: &str, table: Table) -> anyhow::Result<String> {
    let columns: Vec<_> =
        table.columns.iter().map(|column| format!("{} {}", quote_identifier(&column.name), column.sql_type)).collect();
    let name = quote_identifier(name);
    let definition = format!("{name}({})", columns.join(", "));
    let transaction = database.transaction()?;
    transaction.execute(&format!("CREATE TABLE {definition}"), [])?;
    let placeholders = vec!["?"; columns.len()].join(",");
    let mut insert = transaction.prepare(&format!("INSERT INTO {name} VALUES ({placeholders})"))?;
    for index in 0..table.row_count {
        insert.execute(rusqlite::params_from_iter(table.columns.iter().map(|column| &column.values[index])))?;
    }
    drop(insert);
    transaction.commit()?;
    Ok(format!("{definition}, {} rows", table.row_count))
}

/// Runs the SQL of `query`, and adds its columns, its first rows and its row count to `result`.
fn select_rows(database: &Connection, query: &TableQuery, result: &mut QueryResult) -> anyhow::Result<()> {
    let tables = format!("{}. {}", result.tables.join("; "), result.notes.join(" "));
    let explain = |error| {
        anyhow!("The SQL must be one SQLite SELECT, and it failed: {error}. The tables are {}", tables.trim_end())
    };
    let mut statement = database.prepare(&query.sql).map_err(explain)?;
    ensure!(statement.readonly() && statement.column_count() > 0, "The SQL must be one SQLite SELECT.");
    result.columns = statement.column_names().map(Into::into).collect();
    let mut exporter = query.output_format.map(|format| Exporter::create(format, &result.columns)).transpose()?;

    let mut shown_bytes = 0;
    let mut rows = statement.query([]).map_err(explain)?;
    while let Some(row) = rows.next().map_err(explain)? {
        result.row_count += 1;
        ensure!(result.row_count <= MAX_RESULT_ROWS, "The result is over the limit of {MAX_RESULT_ROWS} rows.");
        if result.truncated && exporter.is_none() {
            continue;
        }
        let values =
            (0..result.columns.len()).map(|index| to_json(row.get_ref(index)?)).collect::<Result<Vec<_>, _>>()?;
        if let Some(exporter) = &mut exporter {
            exporter.write_row(&values)?;
        }
        if !result.truncated {
            shown_bytes += serde_json::to_vec(&values)?.len();
            result.truncated = result.rows.len() == MAX_SHOWN_ROWS || shown_bytes > MAX_SHOWN_BYTES;
            result.rows.extend((!result.truncated).then_some(values));
        }
    }
    exporter.map_or(Ok(()), Exporter::finish)
}

/// Converts `value`. A real is rounded to 15 significant digits, as in a spreadsheet, so that 0.1 + 0.2 is 0.3.
fn to_json(value: ValueRef) -> anyhow::Result<serde_json::Value> {
    Ok(match value {
        ValueRef::Null => serde_json::Value::Null,
        ValueRef::Integer(integer) => integer.into(),
        ValueRef::Real(real) => match format!("{real:.14e}").parse::<f64>()? {
            whole if whole.fract() == 0.0 && whole.abs() < 1e15 => (whole as i64).into(),
            rounded => rounded.into(),
        },
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).replace('\0', "").into(),
    })
}

/// Returns `true` for a cell without a value.
fn is_empty(cell: &Value) -> bool {
    *cell == Value::Null
}

fn to_text(cell: &Value) -> String {
    match cell {
        Value::Text(text) => text.clone(),
        Value::Real(real) => real.to_string(),
        _ => String::new(),
    }
}

/// Returns the start of `row`, for a note.
fn quote_row(row: &[Value]) -> String {
    let cells: Vec<_> = row.iter().filter(|cell| !is_empty(cell)).map(to_text).collect();
    crate::model::text::truncate_chars(&cells.join(" | "), MAX_QUOTED_CHARS)
}
