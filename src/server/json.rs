//! Deserializes and validates request JSON, with errors that name the invalid field.

use serde::{Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    model::{Error, ErrorCode, Result, number, text},
    server::OrInternal,
};

/// Stored requests gain a few levels, and must stay under serde_json's limit of 128 to be read back.
const MAX_DEPTH: usize = 64;

/// Deserializes `source`. An error names the path of the invalid field.
pub fn deserialize<'de, T: DeserializeOwned>(source: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (path, cause) = (error.path().to_string(), text::truncate_chars(&error.inner().to_string(), 500));
        let field = if path == "." { "The request" } else { &path };
        if cause.starts_with("unknown field") {
            Error { code: ErrorCode::UnsupportedField, ..Error::invalid(field, format!("is not supported: {cause}")) }
        } else {
            Error::invalid(field, format!("is not valid: {cause}"))
        }
    })
}

/// Parses a request `body`. A byte-order mark is skipped, and an empty body equals `{}`.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    number::require_exact_numbers(body)?;
    let value: Value = serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| Error::invalid("The body", format!("is not valid JSON in UTF-8: {error}")))?;
    deserialize(value)
}

/// Rejects a `request` that could not be stored and read back: nested too deeply, or containing NUL.
pub fn check_storable(request: &Value) -> Result<()> {
    if measure_depth(request) > MAX_DEPTH {
        return Err(Error::invalid("The request", format!("is over the limit of {MAX_DEPTH} levels of nesting")));
    }
    text::reject_nul(request)
}

/// Rejects a number beyond 64-bit integers in a model's `arguments`, which the provider client has parsed and rounded.
pub fn reject_rounded_integers(arguments: &Value) -> Result<()> {
    match arguments {
        Value::Array(items) => items.iter().try_for_each(reject_rounded_integers),
        Value::Object(fields) => fields.values().try_for_each(reject_rounded_integers),
        Value::Number(value) if value.is_f64() && value.as_f64().is_some_and(|value| value.abs() >= 2f64.powi(63)) => {
            Err(Error::invalid("A number", format!("{}; send it as a string", number::TOO_MANY_DIGITS)))
        }
        _ => Ok(()),
    }
}

fn measure_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(measure_depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(measure_depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn to_value(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value).or_internal()
}

/// Validates `value` against an external server's `schema`. If that does not compile, validation is left to the server.
pub fn check_against_schema(field: &str, value: &Value, schema: &Value) -> Result<()> {
    const LOCATION: &str = "urn:schema";
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    // The default loader would follow a `$ref` into this machine's files.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    let Ok(()) = compiler.add_resource(LOCATION, schema.clone()) else { return Ok(()) };
    let Ok(index) = compiler.compile(LOCATION, &mut schemas) else { return Ok(()) };
    let Err(error) = schemas.validate(value, index) else { return Ok(()) };
    let causes: Vec<_> = error.causes.iter().map(|cause| text::join_lines(&cause.to_string())).collect();
    Err(Error::invalid(
        field,
        format!("do not fit the tool's schema: {}", text::truncate_chars(&causes.join("; "), 500)),
    ))
}
