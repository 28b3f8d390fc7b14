//! Timestamps and calendar dates.

super::response_types! {
    /// An RFC 3339 time in UTC. It stays text, so the browser needs no calendar code.
    #[derive(Eq, PartialOrd, Ord)]
    #[serde(transparent)]
    pub struct Timestamp(String);
}

impl Timestamp {
    /// Returns the RFC 3339 text, in UTC.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Formats the time to the second, as in `2027-01-05T09:12:44Z`.
    pub fn format_seconds(&self) -> String {
        format!("{}Z", self.0.get(..19).unwrap_or_default())
    }

    /// Formats the time to the minute, as in `2027-01-05 09:12 UTC`.
    pub fn format_minutes(&self) -> String {
        let slice = |range| self.0.get(range).unwrap_or_default();
        [slice(0..10), " ", slice(11..16), " UTC"].concat()
    }

    /// Parses the output of [`Self::format_minutes`] at the start of `text`.
    pub(crate) fn parse_minutes(text: &str) -> Option<Self> {
        if !text.get(16..)?.starts_with(" UTC") {
            return None;
        }
        Some(Self([text.get(..10)?, "T", text.get(11..16)?, ":00.000Z"].concat()))
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(format!("{time:.3}"))
    }
}

/// Parses a `YYYY-MM-DD` calendar date.
pub fn parse_date(text: &str) -> Option<jiff::civil::Date> {
    let matches_format =
        |(index, byte): (usize, u8)| if matches!(index, 4 | 7) { byte == b'-' } else { byte.is_ascii_digit() };
    if text.len() != 10 || !text.bytes().enumerate().all(matches_format) {
        return None;
    }
    jiff::civil::Date::new(text[..4].parse().ok()?, text[5..7].parse().ok()?, text[8..].parse().ok()?).ok()
}
