//! Parses the `Retry-After` header of responses from model providers and webhook targets.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};

/// Returns the delay that `Retry-After` gives in seconds, which may be fractional. The caller must cap it.
///
/// Returns `None` if the header is missing, is an HTTP date, or is not a valid duration.
pub fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use reqwest::header::HeaderValue;

    use super::*;

    fn parse_value(value: &str) -> Option<Duration> {
        let value = HeaderValue::from_bytes(value.as_bytes()).unwrap();
        parse_retry_after(&HeaderMap::from_iter([(RETRY_AFTER, value)]))
    }

    #[test]
    fn parses_whole_and_fractional_seconds() {
        assert_eq!(parse_value("0"), Some(Duration::ZERO));
        assert_eq!(parse_value("120"), Some(Duration::from_mins(2)));
        assert_eq!(parse_value(" 1.5 "), Some(Duration::from_millis(1500)));
    }

    #[test]
    fn returns_none_without_the_header() {
        assert_eq!(parse_retry_after(&HeaderMap::new()), None);
    }

    #[test]
    fn returns_none_for_dates_and_invalid_durations() {
        for value in ["Fri, 08 Jan 2027 19:00:00 GMT", "", "-1", "NaN", "inf", "1e30", "5 s", "５"] {
            assert_eq!(parse_value(value), None, "Retry-After: {value}");
        }
    }
}
