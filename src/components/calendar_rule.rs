//! Converts between the schedule pickers' values and cron lines.

/// The last day that every month has.
pub const MAX_DAY_OF_MONTH: u8 = 28;

/// The days on which a [`CalendarRule`] runs.
#[derive(Clone, Debug, PartialEq)]
pub enum CalendarDays {
    Daily,
    /// Monday to Friday.
    Weekdays,
    /// Days of the week as cron numbers them, from 0 for Sunday to 6, in ascending order.
    Weekly(Vec<u8>),
    /// A day from 1 to [`MAX_DAY_OF_MONTH`], or `None` for the last day.
    Monthly(Option<u8>),
}

/// A time of day on some days: the subset of cron that the pickers express.
#[derive(Clone, Debug, PartialEq)]
pub struct CalendarRule {
    pub days: CalendarDays,
    pub hour: u8,
    pub minute: u8,
}

impl CalendarRule {
    pub fn format_cron(&self) -> String {
        let days = match &self.days {
            CalendarDays::Daily => "* * *".into(),
            CalendarDays::Weekdays => "* * 1-5".into(),
            CalendarDays::Weekly(days) => format!("* * {}", Vec::from_iter(days.iter().map(u8::to_string)).join(",")),
            CalendarDays::Monthly(Some(day)) => format!("{day} * *"),
            CalendarDays::Monthly(None) => "L * *".into(),
        };
        format!("{} {} {days}", self.minute, self.hour)
    }

    /// Returns the rule that formats as exactly `line`, so that saving an untouched form never rewrites the line.
    pub fn parse_cron(line: &str) -> Option<Self> {
        let parse_number =
            |field: &str, min, max| field.parse::<u8>().ok().filter(|number| (min..=max).contains(number));
        let [minute, hour, day, "*", weekday] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let days = match (day, weekday) {
            ("*", "*") => CalendarDays::Daily,
            ("*", "1-5") => CalendarDays::Weekdays,
            ("*", list) => {
                let days: Vec<_> = list.split(',').map(|day| parse_number(day, 0, 6)).collect::<Option<_>>()?;
                CalendarDays::Weekly(days.is_sorted_by(|a, b| a < b).then_some(days)?)
            }
            ("L", "*") => CalendarDays::Monthly(None),
            (day, "*") => CalendarDays::Monthly(Some(parse_number(day, 1, MAX_DAY_OF_MONTH)?)),
            _ => return None,
        };
        let rule = Self { days, hour: parse_number(hour, 0, 23)?, minute: parse_number(minute, 0, 59)? };
        (rule.format_cron() == line).then_some(rule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_picker_round_trips_through_its_cron_line() {
        for (days, line) in [
            (CalendarDays::Daily, "5 7 * * *"),
            (CalendarDays::Weekdays, "5 7 * * 1-5"),
            (CalendarDays::Weekly(vec![0, 3]), "5 7 * * 0,3"),
            (CalendarDays::Weekly(vec![1, 2, 3, 4, 5]), "5 7 * * 1,2,3,4,5"),
            (CalendarDays::Monthly(Some(28)), "5 7 28 * *"),
            (CalendarDays::Monthly(None), "5 7 L * *"),
        ] {
            let rule = CalendarRule { days, hour: 7, minute: 5 };
            assert_eq!(rule.format_cron(), line);
            assert_eq!(CalendarRule::parse_cron(line), Some(rule));
        }
    }

    #[test]
    fn a_line_that_no_picker_produces_has_no_rule() {
        for line in
            ["*/5 * * * *", "0 9 31 * *", "0 9 1 * 1", "0 9 * 6 *", "0 9 * * 3,1", "0 9 * * 7", "00 9 * * *", ""]
        {
            assert_eq!(CalendarRule::parse_cron(line), None, "{line}");
        }
    }
}
