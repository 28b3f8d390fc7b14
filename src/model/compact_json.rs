//! JSON values that are stored as text and parsed lazily.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// A JSON value that is stored as compact text, and dereferences to a [`Value`] that is parsed on first use.
///
/// A `Value` takes up to 100 times the memory of its text, so the server copies and stores tool arguments in this form.
#[derive(Clone, Debug)]
pub struct CompactJson {
    text: Arc<str>,
    parsed: OnceLock<Arc<Value>>,
}

impl CompactJson {
    fn from_text(text: String) -> Self {
        Self { text: text.into(), parsed: OnceLock::new() }
    }

    /// Returns the JSON text, which has no whitespace between tokens.
    pub fn as_text(&self) -> &str {
        &self.text
    }

    /// Returns an upper bound on the number of nested values, without parsing them.
    pub(crate) fn count_values(&self) -> usize {
        let is_separator = |token: &&u8| matches!(token, b',' | b'[' | b'{');
        split_outside_strings(self.text.as_bytes()).flatten().filter(is_separator).count()
    }
}

impl Deref for CompactJson {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.parsed.get_or_init(|| Arc::new(serde_json::from_slice(self.text.as_bytes()).unwrap_or_default()))
    }
}

impl From<&Value> for CompactJson {
    fn from(value: &Value) -> Self {
        Self::from_text(value.to_string())
    }
}

impl From<Value> for CompactJson {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

/// Compares as `Value` does, ignoring the order of an object's fields.
impl PartialEq for CompactJson {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text || self.text.len() == other.text.len() && **self == **other
    }
}

impl fmt::Display for CompactJson {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if formatter.alternate() { fmt::Display::fmt(&**self, formatter) } else { formatter.write_str(&self.text) }
    }
}

impl Serialize for CompactJson {
    #[cfg(feature = "ssr")]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &serde_json::value::RawValue = serde_json::from_str(&self.text).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }

    /// Serializes through `Value`, whose code the wasm bundle already contains.
    #[cfg(not(feature = "ssr"))]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for CompactJson {
    #[cfg(feature = "ssr")]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = serde_json::to_string(&serde_transcode::Transcoder::new(deserializer));
        text.map(Self::from_text).map_err(serde::de::Error::custom)
    }

    #[cfg(not(feature = "ssr"))]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(feature = "ssr")]
impl schemars::JsonSchema for CompactJson {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        Value::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Value::json_schema(generator)
    }
}

/// Tracks whether a position in JSON text lies inside a string literal.
#[derive(Default)]
pub(crate) struct JsonStringTracker {
    pub is_in_string: bool,
    is_escaped: bool,
}

impl JsonStringTracker {
    /// Moves past `byte`, and returns `true` if it opens or closes a string.
    pub fn advance(&mut self, byte: u8) -> bool {
        let is_quote = byte == b'"' && !self.is_escaped;
        self.is_escaped = self.is_in_string && byte == b'\\' && !self.is_escaped;
        self.is_in_string ^= is_quote;
        is_quote
    }
}

/// Returns the slices of the JSON text `json` that lie between its string literals.
pub(crate) fn split_outside_strings(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut tracker = JsonStringTracker::default();
    json.split(move |byte| tracker.advance(*byte)).step_by(2)
}
