//! Logs server-side errors, and gives the caller only an id with which an operator finds the log line.

use std::{fmt::Display, panic::Location};

use crate::model::{Error, ErrorCode, Result};

/// Logs `cause` with the caller's source location, and returns an `Internal` error that does not reveal it.
#[track_caller]
pub fn internal(cause: impl Display) -> Error {
    log_error(ErrorCode::Internal, "Something went wrong on the server.", &cause, Location::caller(), None)
}

/// Logs `cause` under a new `error_id`, and returns an error whose message is `summary` followed by that id.
///
/// `statement` is the SQL text that failed, without its bound values.
pub fn log_error(
    code: ErrorCode,
    summary: &str,
    cause: &dyn Display,
    location: &Location,
    statement: Option<&str>,
) -> Error {
    let error_id = format!("{:08x}", getrandom::u32().unwrap_or_default());
    tracing::error!(error_id, %location, statement, error = %cause, "{summary}");
    code.with_message(format!("{summary} The server's log has the cause, under error_id {error_id}."))
}

/// Converts errors with [`internal`]. Passed to `map_err`, that function would log a location in the standard library.
pub trait OrInternal<T> {
    fn or_internal(self) -> Result<T>;
}

impl<T, E: Display> OrInternal<T> for Result<T, E> {
    #[track_caller]
    fn or_internal(self) -> Result<T> {
        match self {
            Ok(value) => Ok(value),
            Err(cause) => Err(internal(cause)),
        }
    }
}
