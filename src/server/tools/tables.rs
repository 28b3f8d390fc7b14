//! The tool that runs SQL over a task's tables.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{TaskAccess, Tool, ToolContext};
use crate::{
    model::{
        AgentRole, Error, ErrorCode, Result, Validator, WorkspacePath, get_extension, limits, request_types,
        text::format_byte_size,
    },
    server::{
        approval_policy::{ToolCall, ToolExecutor},
        json::to_value,
        sandbox::{MAX_INPUT_BYTES, OutputFormat, TableQuery, TableSource, Unreadable},
        store::blobs::Blob,
        workspace::{Content, require_writable, staged_io::UnreadFile},
    },
};

const MAX_TABLES: usize = 20;

request_types! {
    /// Runs one SQLite SELECT over CSV, TSV or Excel files. Use it for every sum, count or join, and ROUND money.
    /// Column names come from the header row, and dates are YYYY-MM-DD. Start with SELECT * … LIMIT 5, and read `notes`.
    pub struct QueryTables {
        /// Each table's name and its file, such as {"sales": "uploads/q1.xlsx#Sheet1"}.
        tables: BTreeMap<String, String>,
        sql: String,
        /// A .csv or .xlsx file to write the whole result to. Only its first 200 rows are returned.
        output_path: Option<String>,
    }
}

impl QueryTables {
    fn parse_output_path(&self) -> Result<Option<(WorkspacePath, OutputFormat)>> {
        let Some(path) = self.output_path.as_deref().filter(|path| !path.is_empty()) else { return Ok(None) };
        let path = WorkspacePath::parse(path)?;
        require_writable(&path)?;
        match get_extension(path.as_str()).as_str() {
            "csv" => Ok(Some((path, OutputFormat::Csv))),
            "xlsx" => Ok(Some((path, OutputFormat::Xlsx))),
            _ => Err(Error::invalid("output_path", "must end with .csv or .xlsx")),
        }
    }
}

/// Finds the file and the sheet of `reference`, which is `path` or `path#Sheet`. Either part may contain `#`.
async fn resolve_table(context: &mut ToolContext<'_>, name: &str, reference: &str) -> Result<(TableSource, Blob)> {
    let splits =
        reference.match_indices('#').take(4).map(|(index, _)| (&reference[..index], Some(&reference[index + 1..])));
    for (path, sheet) in [(reference, None)].into_iter().chain(splits) {
        let path = WorkspacePath::parse(path)?;
        let file = match context.transaction.open_file(&path).await {
            Err(error) if error.code == ErrorCode::NotFound => continue,
            file => file?,
        };
        let Content::Stored(blob) = file.content else {
            return Err(Error::invalid("tables", format!("has `{path}`, which is not a table")));
        };
        return Ok((TableSource { name: name.into(), path: path.to_string(), sheet: sheet.map(Into::into) }, blob));
    }
    Err(Error::not_found(&format!("file: {reference}")))
}

impl Tool for QueryTables {
    const NAME: &str = "query_tables";
    const TASK_ACCESS: TaskAccess = TaskAccess::Read;

    fn authorize(&self, _: AgentRole) -> Result<()> {
        let mut validator = Validator::default();
        validator.validate_max("tables", self.tables.len(), MAX_TABLES, "tables");
        validator.validate_required_text("sql", &self.sql);
        for name in self.tables.keys() {
            validator.validate_line("tables", name, limits::MAX_NAME_CHARS);
        }
        validator.finish()?;
        self.parse_output_path()?;
        Ok(())
    }

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let output = self.parse_output_path()?;
        let arguments = to_value(&self)?.into();
        let call = ToolCall::new(Self::NAME, ToolExecutor::Server, &arguments);
        if let Some((path, _)) = &output {
            context.require_not_denied(&call, "write_file", path.as_str()).await?;
            if context.transaction.task().status.is_terminal() {
                return Err(
                    ErrorCode::TaskClosed.with_message("The task has ended, so `output_path` cannot be written.")
                );
            }
        }
        let mut tables = Vec::new();
        let mut blobs = Vec::new();
        for (name, reference) in &self.tables {
            let (table, blob) = resolve_table(context, name, reference).await?;
            context.require_not_denied(&call, "read_file", &table.path).await?;
            tables.push(table);
            blobs.push(blob);
        }
        if blobs.iter().map(|blob| blob.size).sum::<u64>() > MAX_INPUT_BYTES {
            let limit = format_byte_size(MAX_INPUT_BYTES);
            return Err(ErrorCode::TooLarge.with_message(format!("The tables are over the limit of {limit} together.")));
        }

        let query = TableQuery { tables, sql: self.sql, output_format: output.as_ref().map(|(_, format)| *format) };
        let outcome = context.transaction.staged.query_tables(query, blobs)?.map_err(|error| {
            if let Some((path, reason)) = error.unreadable_file {
                let cause = Unreadable { reason, needs_ocr: false };
                context.transaction.staged.set_unread_file(UnreadFile {
                    task_id: context.transaction.task().id,
                    path,
                    cause,
                });
            }
            ErrorCode::Invalid.with_message(error.message)
        })?;
        let mut result = to_value(outcome.result)?;
        if let Some(((path, _), blob)) = output.zip(outcome.output) {
            let artifact = to_value(context.transaction.put_file(&path, &blob).await?)?;
            result.as_object_mut().map(|fields| fields.shift_insert(0, "output".into(), artifact));
        }
        Ok(result)
    }
}
