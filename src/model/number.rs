//! Detects numbers that an `f64` would round.

use super::{Error, Result, split_outside_strings, text};

/// 2^53. Above it, an `f64` cannot represent every integer.
pub const MAX_EXACT_INTEGER: f64 = 9_007_199_254_740_992.0;
/// C's `%.17g` prints an `f64` with this many digits, of which the last ones carry no information.
const MAX_FLOAT_DIGITS: usize = 17;
/// The validation message for a number that would be rounded.
pub const TOO_MANY_DIGITS: &str = "has more digits than can be kept exactly";

/// Returns the digits of the decimal `number`, without its exponent and its leading and trailing zeros.
fn get_significant_digits(number: &str) -> String {
    let mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    let digits: String = mantissa.filter(u8::is_ascii_digit).map(char::from).collect();
    digits.trim_matches('0').into()
}

/// Returns `true` if `parsed` prints with the same digits as `number`, the text that it was parsed from.
pub fn is_exact(number: &str, parsed: f64) -> bool {
    get_significant_digits(number) == get_significant_digits(&text::DisplayFloat(parsed).to_string())
}

/// Rejects `json` if it has a number that serde_json would round. Integers of up to 64 bits are exact.
pub fn require_exact_numbers(json: &[u8]) -> Result<()> {
    let is_in_number = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    split_outside_strings(json)
        .flat_map(|segment| segment.split(|byte| !is_in_number(byte)))
        .try_for_each(require_exact_number)
}

fn require_exact_number(token: &[u8]) -> Result<()> {
    // An `f64` represents any 15 significant digits without loss.
    if token.len() <= 15 {
        return Ok(());
    }
    let number = String::from_utf8_lossy(token);
    let parsed = serde_json::from_slice::<serde_json::Value>(token).ok().filter(serde_json::Value::is_f64);
    let Some(parsed) = parsed.and_then(|parsed| parsed.as_f64()) else { return Ok(()) };
    let is_padded_float = parsed.abs() < MAX_EXACT_INTEGER && get_significant_digits(&number).len() <= MAX_FLOAT_DIGITS;
    if is_padded_float || is_exact(&number, parsed) {
        return Ok(());
    }
    let field = format!("The number {}", text::truncate_chars(&number, 80));
    Err(Error::invalid(&field, format!("{TOO_MANY_DIGITS}; send it as a string")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_would_be_rounded_is_rejected() {
        for number in ["25000000000000000001", "-9223372036854775809", "1.123456789012345678", "9007199254740993.0"] {
            let error = require_exact_numbers(format!(r#"{{"a\"": [true, {number}]}}"#).as_bytes()).unwrap_err();
            assert!(error.message.contains(number), "{error}");
        }
    }

    #[test]
    fn an_exactly_representable_number_is_accepted() {
        let json = r#"[18446744073709551615, -9223372036854775808, 25000000000000000000, 0.30000000000000004,
            0.10000000000000001, 1.7976931348623157e308, 1.500000000000000000000, "\"25000000000000000001"]"#;
        assert_eq!(require_exact_numbers(json.as_bytes()), Ok(()));
    }
}
