//! Fits tool results into a prompt. A result is truncated only here, with a notice of how to read the rest.

use serde_json::Value;

use super::toolbox::READ_RESULT;
use crate::server::store::calls::{CallRow, CallState};

pub const READ_FILE: &str = "read_file";
/// The smallest useful page.
const MIN_PAGE_BYTES: usize = 200;
/// A page's path, size and offset.
const PAGE_HEADER_BYTES: usize = 400;

/// The space for one call's result.
#[derive(Clone, Copy)]
pub struct ResultLimit {
    /// The text in one page of `read_file` or `read_result`.
    pub page_bytes: usize,
}

impl ResultLimit {
    /// Divides `total_bytes` among the `call_count` calls of one message.
    pub fn new(total_bytes: usize, call_count: usize) -> Self {
        Self { page_bytes: (total_bytes / 2 / call_count.max(1)).max(MIN_PAGE_BYTES) }
    }

    /// Twice a page, because JSON escapes each quote and line break.
    fn max_bytes(self) -> usize {
        2 * self.page_bytes + PAGE_HEADER_BYTES
    }

    pub fn is_exceeded_by(self, call: &CallRow) -> bool {
        call.result.as_ref().is_some_and(|result| result.len() > self.max_bytes())
    }

    /// Returns the `arguments` of `read_file` with a `limit` of at most one page.
    pub fn bound_read_arguments(self, arguments: &Value) -> Value {
        let mut arguments = arguments.clone();
        let limit = &arguments["limit"];
        if limit.is_null() || limit.as_u64().is_some_and(|limit| limit > self.page_bytes as u64) {
            arguments["limit"] = self.page_bytes.into();
        }
        arguments
    }

    /// Formats the result of `call` for the prompt.
    pub fn format_result(self, call: &CallRow) -> String {
        let is_page = call.state == CallState::Succeeded && [READ_FILE, READ_RESULT].contains(&call.name.as_str());
        if !self.is_exceeded_by(call) {
            call.result.clone().unwrap_or_default()
        } else if is_page {
            // Part of a page would contradict its `next_offset`. JSON needs at most six bytes for each of the file's.
            let advice =
                if call.name == READ_FILE { format!(" and limit {}", self.page_bytes / 3) } else { String::new() };
            format!(
                "[This page does not fit, and is left out. To read it, call {} with the same offset{advice}.]",
                call.name
            )
        } else {
            format_page(call, 0, self.max_bytes())
        }
    }

    /// Executes `read_result` with `arguments`, on one of `earlier_calls`.
    pub fn read_result<'a>(
        self,
        arguments: &Value,
        mut earlier_calls: impl Iterator<Item = &'a CallRow>,
    ) -> Result<String, String> {
        let call_id = &arguments["call_id"];
        let call_id = call_id.as_str().map_or_else(|| call_id.to_string(), String::from);
        let call = earlier_calls
            .find(|call| call.id.to_string() == call_id)
            .ok_or("call_id must be the one in the notice that ends a truncated result.")?;
        let byte_count = call.result.as_ref().map_or(0, String::len);
        let offset = arguments["offset"].as_u64().filter(|offset| *offset < byte_count as u64);
        let offset = offset.ok_or_else(|| format!("offset must be a whole number below {byte_count}."))?;
        Ok(format_page(call, offset as usize, self.page_bytes))
    }
}

/// Returns up to `max_bytes` of the result of `call` from `offset`, with a notice if there is more.
fn format_page(call: &CallRow, offset: usize, max_bytes: usize) -> String {
    let result = call.result.as_deref().unwrap_or_default();
    let end = result.floor_char_boundary(offset + max_bytes);
    let page = &result[result.floor_char_boundary(offset)..end];
    if end == result.len() {
        return page.into();
    }
    format!(
        "{page}\n[Truncated: next_offset is {end} of {} bytes. For more, call {READ_RESULT} with call_id \"{}\" and offset {end}.]",
        result.len(),
        call.id
    )
}
