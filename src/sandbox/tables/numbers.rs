//! Parses numbers as people type them: with group separators, either decimal mark, a unit, or an accounting sign.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// A double holds every decimal of this many digits. A longer run of digits is an identifier.
const MAX_INTEGER_DIGITS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// A parsed cell. `unit` is a currency or `%`, or empty.
#[derive(Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    pub unit: String,
}

/// Parses `cell` with `mark` as its decimal mark. Returns `None` for an identifier, such as one with leading zeros.
pub fn parse(cell: &str, mark: DecimalMark) -> Option<Number> {
    static AFFIXES: LazyLock<Regex> = LazyLock::new(|| {
        let currency = r"(?:US|[ACR])?\p{Sc}|EUR|USD|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|CZK|BRL|KRW";
        Regex::new(&format!(r"^([-(]?) *({currency})? *([-(]?) *([\d.,][\d.,' ]*?) *({currency}|%)?([-)]?)$"))
            .expect("the pattern is valid")
    });
    if let Some(value) = parse_signed(cell, mark) {
        return Some(Number { value, unit: String::new() });
    }
    let cell: Cow<str> = if cell.is_ascii() {
        cell.into()
    } else {
        cell.nfkc().collect::<String>().replace('−', "-").replace('’', "'").into()
    };
    let captures = AFFIXES.captures(&cell)?;
    let get_group = |index| captures.get(index).map_or("", |group| group.as_str());
    let sign = match (get_group(1), get_group(3), get_group(6)) {
        ("", "", "") => 1.0,
        ("-", "", "") | ("", "-", "") | ("", "", "-") | ("(", "", ")") | ("", "(", ")") => -1.0,
        _ => return None,
    };
    Some(Number { value: sign * parse_signed(get_group(4), mark)?, unit: [get_group(2), get_group(5)].concat() })
}

/// Parses digits with an optional minus sign, group separators, fraction and exponent.
fn parse_signed(text: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal_mark, group_mark) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (mantissa, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    // "12E5" is more often a part number than 1,200,000.
    if !exponent.is_empty() && !mantissa.contains(decimal_mark) && !exponent[1..].starts_with(['+', '-']) {
        return None;
    }
    let (integer, fraction) = mantissa.split_once(decimal_mark).unwrap_or((mantissa, ""));
    let mut digits = String::with_capacity(text.len() + 1);
    let group_count = integer.split([group_mark, ' ', '\'']).count();
    for (index, group) in integer.split([group_mark, ' ', '\'']).enumerate() {
        let is_valid_length = match index {
            _ if group_count == 1 => true,
            0 => (1..=3).contains(&group.len()) && group != "0",
            // In India, only the last group has three digits.
            _ => group.len() == 3 || group.len() == 2 && index + 1 < group_count && integer.contains(','),
        };
        if !is_valid_length {
            return None;
        }
        digits += group;
    }
    let has_leading_zero = digits.len() > 1 && digits.starts_with('0');
    let has_only_digits = digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    if has_leading_zero || digits.len() > MAX_INTEGER_DIGITS || !has_only_digits {
        return None;
    }
    digits.extend([".", fraction, exponent]);
    digits.parse::<f64>().ok().filter(|value| value.is_finite()).map(|value| sign * value)
}

#[cfg(test)]
mod tests {
    use super::{DecimalMark::*, *};

    #[test]
    fn typed_forms_are_parsed() {
        for (cell, mark, expected) in [
            ("1,234.5", Point, 1234.5),
            ("1.234,5", Comma, 1234.5),
            ("1\u{a0}234,5 €", Comma, 1234.5),
            ("CHF 1’234.50", Point, 1234.5),
            ("12,34,567", Point, 1_234_567.0),
            ("($80.00)", Point, -80.0),
            ("$    (80.00)", Point, -80.0),
            ("-     200,00 €", Comma, -200.0),
            ("80,00-", Comma, -80.0),
            ("-1.5E+3", Point, -1500.0),
            ("−１２", Point, -12.0),
        ] {
            assert_eq!(parse(cell, mark).map(|number| number.value), Some(expected), "{cell}");
        }
    }

    #[test]
    fn identifiers_are_not_numbers() {
        for cell in ["00123", "4111111111111111", "12E5", "1,23", "1.2.3", "+49 171 234", "INV 100", ".", "-", "inf"] {
            assert_eq!(parse(cell, Point), None, "{cell}");
        }
    }
}
