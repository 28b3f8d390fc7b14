//! Parses dates as people type them, into the ISO 8601 text that SQLite's date functions take.

use jiff::civil::{Date, Time};

const MONTH_NAMES: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// A two-digit year below this is in the 2000s.
const CENTURY_PIVOT: i16 = 50;

/// How to read a date such as 01/02/2027.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// Returns `cell` as `YYYY-MM-DD`, followed by ` HH:MM:SS` if it has a time. `order` applies only where it is unclear.
pub fn parse(cell: &str, order: DateOrder) -> Option<String> {
    let Some(colon) = cell.find(':') else { return parse_date(cell, order).map(|date| date.to_string()) };
    let (date, time) = cell.split_at(cell[..colon].rfind([' ', 'T'])?);
    let formats = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    let time = formats.into_iter().find_map(|format| Time::strptime(format, &time[1..]).ok())?;
    Some(format!("{} {time}", parse_date(date, order)?))
}

fn parse_date(text: &str, order: DateOrder) -> Option<Date> {
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (first, second, third) = (parts.next()?, parts.next()?, parts.next()?);
    if parts.next().is_some() {
        return None;
    }
    let has_month_name = find_month(first).or(find_month(second)).is_some();
    let (year, month, day) = match order {
        _ if find_month(first).is_some() => (third, first, second),
        _ if first.len() == 4 => (first, second, third),
        _ if has_month_name => (third, second, first),
        // A version number such as 1.2.10 is not a date.
        _ if text.contains('.') && third.len() == 2 && text.len() != "31.01.27".len() => return None,
        _ if text.contains('.') => (third, second, first),
        DateOrder::DayFirst => (third, second, first),
        DateOrder::MonthFirst => (third, first, second),
    };
    // Nor is a sort code such as 10-11-12, or digits that only spaces separate.
    let is_code = !text.contains(['-', '/', '.']) || year.len() == 2 && text.contains('-');
    if is_code && !has_month_name || day.len() > 2 {
        return None;
    }
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year @ 1800..=2200) => year,
        (2, year) => year + if year < CENTURY_PIVOT { 2000 } else { 1900 },
        _ => return None,
    };
    Date::new(year, find_month(month).or_else(|| month.parse().ok())?, day.parse().ok()?).ok()
}

/// Returns the number of the month whose English name starts with `text`, of three letters or more.
fn find_month(text: &str) -> Option<i8> {
    let matches =
        |name: &&str| text.len() >= 3 && name.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
    MONTH_NAMES.iter().position(matches).map(|index| index as i8 + 1)
}

#[cfg(test)]
mod tests {
    use super::{DateOrder::*, *};

    #[test]
    fn unambiguous_forms_ignore_the_order() {
        for cell in ["2027-02-01", "2027/2/1", "01.02.2027", "01.02.27", "1 Feb 2027", "February 1, 2027", "01-Feb-27"]
        {
            assert_eq!([DayFirst, MonthFirst].map(|order| parse(cell, order).unwrap()), ["2027-02-01"; 2], "{cell}");
        }
    }

    #[test]
    fn slashes_follow_the_order() {
        assert_eq!(parse("1/2/2027 3:05 PM", MonthFirst).unwrap(), "2027-01-02 15:05:00");
        assert_eq!(parse("1/2/2027 15:05", DayFirst).unwrap(), "2027-02-01 15:05:00");
    }

    #[test]
    fn codes_are_not_dates() {
        for cell in ["1.2.10", "10-11-12", "31.02.2027", "2027-01-0042", "10 11 2027", "2027-01-01T10:00:00+02:00"] {
            assert_eq!(parse(cell, DayFirst), None, "{cell}");
        }
    }
}
