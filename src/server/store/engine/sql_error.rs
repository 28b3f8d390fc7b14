//! Converts sqlx errors: 503 if a retry can succeed, 500 otherwise.

use std::panic::Location;

use super::dialect;
use crate::{
    model::{Error, ErrorCode},
    server::internal_error::log_error,
};

/// A batch `INSERT` has thousands of placeholders.
const MAX_LOGGED_STATEMENT_BYTES: usize = 1000;

/// Logs `error` with the `statement` that caused it and the `location` that built it, and returns the caller's error.
pub fn convert_error(error: &sqlx::Error, statement: Option<&str>, location: &Location) -> Error {
    let statement = statement.map(|text| &text[..text.floor_char_boundary(MAX_LOGGED_STATEMENT_BYTES)]);
    let database_error = error.as_database_error();
    let code = database_error.and_then(|error| error.code()).unwrap_or_default();
    if database_error.is_some_and(|error| error.is_unique_violation() || error.is_foreign_key_violation())
        || dialect::is_deadlock(&code)
    {
        tracing::warn!(%location, statement, %error, "a write conflicted with a concurrent one");
        return ErrorCode::Unavailable.with_message("Another change got there first. Nothing was changed; try again.");
    }
    let (error_code, summary) = if dialect::is_disk_full(&code) {
        (ErrorCode::Unavailable, "The database's disk is full. Nothing was changed.")
    } else if is_connection_error(error) || is_transient_code(&code) {
        (ErrorCode::Unavailable, "The database is unavailable.")
    } else {
        (ErrorCode::Internal, "A database statement failed.")
    };
    log_error(error_code, summary, error, location, statement)
}

fn is_connection_error(error: &sqlx::Error) -> bool {
    use sqlx::Error::{BeginFailed, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
    matches!(error, Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed | BeginFailed)
}

/// Returns `true` if `code`, a SQLSTATE or an extended SQLite result code, is about the database's state.
fn is_transient_code(code: &str) -> bool {
    /// Connection, transaction state, authorization, missing database, rollback, resources, locks, shutdown and I/O.
    const SQLSTATE_CLASSES: [&str; 9] = ["08", "25", "28", "3D", "40", "53", "55", "57", "58"];
    /// BUSY, LOCKED, NOMEM, READONLY, INTERRUPT, IOERR, CANTOPEN and PROTOCOL.
    const SQLITE_PRIMARY_CODES: [u32; 8] = [5, 6, 7, 8, 9, 10, 14, 15];
    if code.len() == 5 {
        SQLSTATE_CLASSES.iter().any(|class| code.starts_with(class))
    } else {
        code.parse().is_ok_and(|code: u32| SQLITE_PRIMARY_CODES.contains(&(code & 0xff)))
    }
}

impl From<sqlx::Error> for Error {
    #[track_caller]
    fn from(error: sqlx::Error) -> Self {
        convert_error(&error, None, Location::caller())
    }
}

#[cfg(test)]
mod tests {
    use super::is_transient_code;

    #[test]
    fn outages_are_transient() {
        // admin_shutdown, too_many_connections, SQLITE_BUSY_SNAPSHOT and SQLITE_IOERR_WRITE.
        assert_eq!(["57P01", "53300", "517", "778"].map(is_transient_code), [true; 4]);
    }

    #[test]
    fn invalid_statements_are_not_transient() {
        // syntax_error, undefined_table, SQLITE_ERROR and SQLITE_CONSTRAINT_NOTNULL.
        assert_eq!(["42601", "42P01", "1", "1299"].map(is_transient_code), [false; 4]);
    }
}
