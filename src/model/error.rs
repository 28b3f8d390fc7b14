//! The error type, its codes, and the validator that collects field errors.

use std::fmt;

use super::{response_types, string_enum};

/// A result whose error type defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The future of a request in flight. Hooks return it and components await it.
pub type RequestFuture<T = ()> = futures::future::LocalBoxFuture<'static, Result<T>>;

string_enum! {
    /// A stable code that identifies why a request failed.
    pub enum ErrorCode {
        Invalid = "invalid",
        UnsupportedField = "unsupported_field",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        ToolDenied = "tool_denied",
        NotFound = "not_found",
        UnsupportedRoute = "unsupported_route",
        MethodNotAllowed = "method_not_allowed",
        TimedOut = "timed_out",
        Conflict = "conflict",
        IdempotencyConflict = "idempotency_conflict",
        AlreadyDecided = "already_decided",
        StaleRequest = "stale_request",
        TaskClosed = "task_closed",
        Preempted = "preempted",
        Cancelled = "cancelled",
        LeaseExpired = "lease_expired",
        IterationCap = "iteration_cap",
        RunSuspended = "run_suspended",
        RunEnded = "run_ended",
        TooLarge = "too_large",
        RangeNotSatisfiable = "range_not_satisfiable",
        RateLimited = "rate_limited",
        Unavailable = "unavailable",
        /// Created by a client when it receives no response.
        Unreachable = "unreachable",
        #[serde(other)]
        Internal = "internal",
    }
}

impl ErrorCode {
    /// Returns `true` if the code means that the caller's run is over, so that no call on it can succeed.
    pub const fn is_run_over(self) -> bool {
        matches!(
            self,
            Self::Preempted
                | Self::Cancelled
                | Self::LeaseExpired
                | Self::IterationCap
                | Self::RunSuspended
                | Self::RunEnded
        )
    }

    /// Returns the HTTP status that the server sends with this code.
    pub const fn http_status(self) -> u16 {
        match self {
            Self::Invalid | Self::UnsupportedField => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden | Self::ToolDenied => 403,
            Self::NotFound | Self::UnsupportedRoute => 404,
            Self::MethodNotAllowed => 405,
            Self::TimedOut => 408,
            Self::Conflict
            | Self::IdempotencyConflict
            | Self::AlreadyDecided
            | Self::StaleRequest
            | Self::TaskClosed
            | Self::Preempted
            | Self::Cancelled
            | Self::LeaseExpired
            | Self::IterationCap
            | Self::RunSuspended
            | Self::RunEnded => 409,
            Self::TooLarge => 413,
            Self::RangeNotSatisfiable => 416,
            Self::RateLimited => 429,
            Self::Internal => 500,
            Self::Unavailable | Self::Unreachable => 503,
        }
    }

    /// Creates an error with this code and `message`.
    pub fn with_message(self, message: impl Into<String>) -> Error {
        Error { message: message.into(), code: self, details: Vec::new() }
    }
}

response_types! {
    /// Why a request failed.
    pub struct Error {
        /// In English, for people.
        pub message: String,
        /// Stable, for programs.
        pub code: ErrorCode,
        /// One entry for each validation failure.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub details: Vec<FieldError>,
    }

    /// A validation failure in one field.
    #[cfg_attr(feature = "ssr", schemars(rename = "Problem"))]
    pub struct FieldError {
        /// The invalid field of the request.
        pub field: String,
        /// The rest of the sentence that the field begins.
        pub message: String,
        /// For a field that differs from `expected`: its value now.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub current: Option<serde_json::Value>,
    }
}

impl Error {
    /// Creates an `Invalid` error for one `field`. `message` continues a sentence that starts with the field name.
    pub(crate) fn invalid(field: &str, message: impl Into<String>) -> Self {
        Validator(vec![FieldError { field: field.into(), message: message.into(), current: None }]).into_error()
    }

    /// Creates a `NotFound` error for a `resource` such as "task".
    pub(crate) fn not_found(resource: &str) -> Self {
        ErrorCode::NotFound.with_message(format!("No such {resource}."))
    }

    /// Returns `true` if the request itself caused the error, so that a retry cannot succeed. A timeout does not count.
    pub fn is_client_error(&self) -> bool {
        self.code.http_status() < 500 && self.code != ErrorCode::TimedOut
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Collects field errors, so that one response reports all of them.
#[derive(Debug, Default)]
pub struct Validator(Vec<FieldError>);

impl Validator {
    /// Records an error. `message` continues a sentence that starts with `field`.
    pub fn add_error(&mut self, field: &str, message: impl Into<String>) {
        self.0.push(FieldError { field: field.into(), message: message.into(), current: None });
    }

    /// Records an error for `field` unless `condition` is `true`.
    pub fn require(&mut self, condition: bool, field: &str, message: &str) {
        if !condition {
            self.add_error(field, message);
        }
    }

    /// Returns `value` if no error was recorded, or else one `Invalid` error that lists them all.
    pub fn into_result<T>(self, value: T) -> Result<T> {
        if self.0.is_empty() { Ok(value) } else { Err(self.into_error()) }
    }

    /// Fails with one `Invalid` error that lists all recorded errors, if there are any.
    pub fn finish(self) -> Result<()> {
        self.into_result(())
    }

    fn into_error(self) -> Error {
        let sentences: Vec<_> = self.0.iter().map(|detail| format!("{} {}.", detail.field, detail.message)).collect();
        Error { message: sentences.join(" "), code: ErrorCode::Invalid, details: self.0 }
    }
}

/// Fails with a conflict if a field of `expected` has another value in `current`, the record that is being edited.
///
/// Call it while the record is locked. A null value equals an empty string.
#[cfg(feature = "ssr")]
pub fn require_unchanged(expected: Option<&super::JsonObject>, current: impl serde::Serialize) -> Result<()> {
    use serde_json::Value;
    let Some(expected) = expected else { return Ok(()) };
    let normalize = |value: &Value| if value.is_null() { Value::from("") } else { value.clone() };
    let current = serde_json::to_value(current).unwrap_or_default();
    let mut conflicts = Vec::new();
    for (field, expected_value) in expected {
        let unknown_field_error = || {
            Error::invalid("expected", format!("has the unknown field `{}`", super::text::truncate_chars(field, 80)))
        };
        let value = normalize(current.get(field).ok_or_else(unknown_field_error)?);
        if value != normalize(expected_value) {
            let message = "was changed by someone else".into();
            conflicts.push(FieldError { field: field.clone(), message, current: Some(value) });
        }
    }
    Validator(conflicts).finish().map_err(|error| Error { code: ErrorCode::Conflict, ..error })
}
