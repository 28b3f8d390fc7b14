//! Text normalization, formatting, parsing and validation.

use serde_json::Value;

use super::{
    Error, Result, Validator, limits,
    number::{TOO_MANY_DIGITS, is_exact},
};

pub fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Removes whitespace and byte-order marks from both ends of `text`.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Replaces CRLF and CR with LF.
pub fn normalize_line_endings(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Joins the lines of `text` with single spaces.
pub fn join_lines(text: &str) -> String {
    text.split(is_line_break).map(trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Returns the first `max_chars` characters of `text`, followed by an ellipsis if any were removed.
pub fn truncate_chars(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// Formats `number` with thousands separators, as in `1,234,567`.
pub fn format_thousands(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", format_thousands(number / 1000), number % 1000) }
}

/// Formats `bytes` in binary units, as in `912 B`, `1.5 KiB` or `1 GiB`.
pub fn format_byte_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    let tenths = (u128::from(bytes) * 10) >> (10 * power);
    match tenths % 10 {
        0 => format!("{} {unit}", tenths / 10),
        tenth => format!("{}.{tenth} {unit}", tenths / 10),
    }
}

/// Parses a number that a person typed, with a decimal point or comma. `1,500` is ambiguous, so it is rejected.
pub fn parse_number(input: &str) -> Result<f64, &'static str> {
    // The zeros of the Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
    const ZEROS: [u32; 6] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];
    let to_ascii = |c: char| match c {
        '−' | '－' => '-',
        '٫' | '．' => '.',
        _ => ZEROS.iter().find_map(|zero| char::from_digit((c as u32).checked_sub(*zero)?, 10)).unwrap_or(c),
    };
    let mut number: String = trim(input).chars().map(to_ascii).collect();
    if number.split_once(',').is_some_and(|(whole, fraction)| fraction.len() != 3 || matches!(whole, "0" | "-0")) {
        number = number.replacen(',', ".", 1);
    }
    let sign = if number.starts_with('-') { "-" } else { "" };
    let digits = number.strip_prefix(['-', '+']).unwrap_or(&number);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    // The wasm bundle already contains serde_json's parser. The exponent form makes `007`, `.5` and `5.` valid JSON.
    let parsed = serde_json::from_slice(format!("{sign}0.{whole}{fraction}e{}", whole.len()).as_bytes())
        .map_err(|_| "must be a plain number, such as 1500 or 1.5, without separators between thousands")?;
    if is_exact(digits, parsed) { Ok(parsed) } else { Err(TOO_MANY_DIGITS) }
}

/// Formats an `f64` with serde_json's writer, which the wasm bundle already contains.
#[derive(PartialEq, PartialOrd)]
pub struct DisplayFloat(pub f64);

impl std::fmt::Display for DisplayFloat {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let json = serde_json::to_string(&self.0).unwrap_or_default();
        formatter.write_str(json.strip_suffix(".0").unwrap_or(&json))
    }
}

/// Parses `input` with [`parse_number`]. Returns `None` unless it is an integer that fits in `T`.
pub fn parse_integer<T: TryFrom<i64>>(input: &str) -> Option<T> {
    parse_number(input).ok().filter(|number| number.fract() == 0.0).and_then(|number| (number as i64).try_into().ok())
}

impl Validator {
    /// Joins `text` into one line, which must be non-empty and at most `max_chars` long, and returns it.
    pub fn validate_line(&mut self, field: &str, text: &str, max_chars: usize) -> String {
        let name = join_lines(text);
        self.require(!name.is_empty(), field, "must not be empty");
        self.validate_max(field, name.chars().count(), max_chars, "characters");
        name
    }

    /// Normalizes a long `text`, which may be empty. The first line's indent is preserved, because Markdown uses it.
    pub fn validate_text(&mut self, field: &str, text: &str) -> String {
        let text = normalize_line_endings(text.trim_start_matches('\u{feff}').trim_end());
        let text = text.trim_start_matches('\n');
        if text.len() > limits::MAX_TEXT_BYTES {
            self.add_error(field, format!("is over the limit of 64 KiB: it has {} bytes", text.len()));
        }
        text.into()
    }

    /// Trims and normalizes a long `text`, which must not be empty.
    pub fn validate_required_text(&mut self, field: &str, text: &str) -> String {
        let text = self.validate_text(field, trim(text));
        self.require(!text.is_empty(), field, "must not be empty");
        text
    }

    /// Normalizes a long `text`. Returns `None` if it is missing or blank.
    pub fn validate_optional_text(&mut self, field: &str, text: Option<&str>) -> Option<String> {
        Some(self.validate_text(field, text?)).filter(|text| !text.is_empty())
    }

    /// Trims a short `text`, which must already be one line. Returns `None` if it is missing or blank.
    pub fn validate_note(&mut self, field: &str, text: Option<&str>) -> Option<String> {
        let note = Some(trim(text?)).filter(|note| !note.is_empty())?;
        self.require(!note.contains(is_line_break), field, "must be one line");
        self.validate_max(field, note.chars().count(), limits::MAX_NOTE_CHARS, "characters");
        Some(note.into())
    }

    /// Checks that `value` serializes to at most `limit_bytes` of JSON.
    pub fn validate_json_size(&mut self, field: &str, value: &impl serde::Serialize, limit_bytes: usize) {
        self.validate_max(field, serde_json::to_vec(value).map_or(0, |json| json.len()), limit_bytes, "bytes of JSON");
    }

    /// Records an error if `count` exceeds `limit`. Returns `true` if it is within the limit.
    pub fn validate_max(&mut self, field: &str, count: usize, limit: usize, unit: &str) -> bool {
        if count > limit {
            self.add_error(field, format!("is over the limit of {limit} {unit}: it has {count}"));
        }
        count <= limit
    }

    /// Records an error if `value` is present and outside `min..=max`.
    pub fn validate_range(&mut self, field: &str, value: Option<u32>, min: u32, max: u32) {
        if value.is_some_and(|value| !(min..=max).contains(&value)) {
            self.add_error(field, format!("must be between {min} and {max}"));
        }
    }
}

pub const NUL_ERROR_MESSAGE: &str = "must not contain a NUL character";

/// Rejects `request` if any string or key in it contains a NUL. The error names the enclosing field.
pub fn reject_nul(request: &Value) -> Result<()> {
    fn find_nul_field<'a>(field: &'a str, value: &'a Value) -> Option<&'a str> {
        match value {
            Value::String(text) => text.contains('\0').then_some(field),
            Value::Array(items) => items.iter().find_map(|item| find_nul_field(field, item)),
            Value::Object(fields) => fields
                .iter()
                .find_map(|(name, value)| if name.contains('\0') { Some(field) } else { find_nul_field(name, value) }),
            _ => None,
        }
    }
    find_nul_field("text", request).map_or(Ok(()), |field| Err(Error::invalid(field, NUL_ERROR_MESSAGE)))
}

/// Returns `true` if `c` renders as nothing, looks like a plain space, or reorders the surrounding text.
pub fn is_invisible(c: char) -> bool {
    (c.is_control() || c.is_whitespace()) && !matches!(c, ' ' | '\n')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// Replaces invisible characters with JSON `\u` escapes. If `text` is JSON, its value is unchanged.
pub fn escape_invisible(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unambiguous_numbers_are_parsed_and_others_are_rejected() {
        for (input, number) in
            [(" 1.5 ", 1.5), ("1,5", 1.5), ("0,500", 0.5), ("−3", -3.0), ("١٢٫٥", 12.5), ("１２", 12.0), ("+7", 7.0)]
        {
            assert_eq!(parse_number(input), Ok(number), "{input}");
        }
        assert_eq!(parse_number("9007199254740993"), Err(TOO_MANY_DIGITS));
        for ambiguous in ["1,500", "1,500.25", "1.500,25", "1 500", "ten", "", ".", "-", "--1", "1.2.3", "1e3", "NaN"] {
            assert!(parse_number(ambiguous).is_err(), "{ambiguous}");
        }
    }

    #[test]
    #[cfg(not(target_arch = "wasm32"))]
    fn parsing_and_formatting_match_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(7);
        let inputs = (0..2000)
            .map(|_| format!("{}.{:0>4}", random.i32(..) >> random.u32(..32), random.u16(..) >> random.u32(..16)));
        for input in inputs.chain(["007", ".5", "5.", "-.5", "0", "0.1", "1500"].map(String::from)) {
            let number: f64 = input.parse().unwrap();
            assert_eq!(parse_number(&input), Ok(number), "{input}");
            assert_eq!(DisplayFloat(number).to_string().parse(), Ok(number));
        }
        assert_eq!([1500.0, -0.25, 0.0].map(|number| DisplayFloat(number).to_string()), ["1500", "-0.25", "0"]);
    }

    #[test]
    fn escaping_invisible_characters_preserves_the_json_value() {
        let arguments = serde_json::json!({ "to": "a\u{202e}b\u{200b}\u{e0041}", "city": "서울" });
        let escaped = escape_invisible(&arguments.to_string());
        assert_eq!(escaped, r#"{"to":"a\u202eb\u200b\udb40\udc41","city":"서울"}"#);
        assert_eq!(serde_json::from_str::<Value>(&escaped).unwrap(), arguments);
    }
}
