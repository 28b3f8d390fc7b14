//! Validates schedules, and computes their occurrences.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::tz::TimeZone;

use super::store::UnixMillis;
use crate::model::{
    Error, Result, STARTS_AT_PREFIX, Schedule, ScheduleInput, ScheduleKind, Timestamp, Validator, limits, text,
};

const MIN_INTERVAL_SECONDS: u32 = 60;
const MAX_INTERVAL_SECONDS: u32 = 10 * 366 * 24 * 60 * 60;
const MAX_CRON_CHARS: usize = 400;

fn parse_cron(line: &str) -> Result<Cron, String> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        // As in cron, a day must match both fields unless both are restricted, which a leading `*` is not.
        .dom_and_dow(line.split_whitespace().skip(2).step_by(2).any(|field| field.starts_with('*')))
        .fixed_time_rule(FixedTimeRule::NoWildcard);
    parser.build().parse(line).map_err(|error| error.to_string())
}

/// Parses an RFC 3339 `time`.
fn parse_time(time: &str) -> Option<UnixMillis> {
    let time = text::trim(time).parse::<jiff::Timestamp>().ok()?.as_millisecond();
    // Far enough from jiff's limits that no occurrence overflows.
    (0..100_000_000_000_000).contains(&time).then_some(UnixMillis(time))
}

/// Validates `timing`, and returns `None` if it is empty. Fields that it omits are taken from `old`.
pub fn build_schedule(timing: ScheduleInput, old: Option<&Schedule>, now: UnixMillis) -> Result<Option<Schedule>> {
    if timing == ScheduleInput::default() {
        return Ok(None);
    }
    let kind = timing
        .schedule_kind
        .or(old.map(|old| old.kind))
        .ok_or_else(|| Error::invalid("schedule_kind", "is required with a time"))?;
    let (mut validator, old_of_same_kind) = (Validator::default(), old.filter(|old| old.kind == kind));
    let interval_seconds = timing.interval_seconds.or(old_of_same_kind.and_then(|old| old.interval_seconds));
    let cron = timing
        .cron
        .or(old_of_same_kind.and_then(|old| old.cron.clone()))
        .map(|line| validator.validate_line("cron", &line, MAX_CRON_CHARS));
    let zone = timing.time_zone.or(old_of_same_kind.and_then(|old| old.time_zone.clone()));
    for (field, is_given, field_kind) in [
        ("interval_seconds", interval_seconds.is_some(), ScheduleKind::Interval),
        ("cron", cron.is_some(), ScheduleKind::Cron),
        ("time_zone", zone.is_some(), ScheduleKind::Cron),
    ] {
        let rule = if is_given { "goes only with" } else { "is required with" };
        validator.require(is_given == (kind == field_kind), field, &format!("{rule} the kind `{field_kind}`"));
    }
    validator.validate_range("interval_seconds", interval_seconds, MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS);
    if let Some(line) = cron.as_ref().filter(|line| line.len() <= MAX_CRON_CHARS)
        && let Err(reason) = parse_cron(line)
    {
        validator.add_error("cron", format!("`{line}` is not valid: {}", reason.trim_end_matches('.')));
    }
    let time_zone = zone.and_then(|zone| {
        let zone_name = TimeZone::get(&text::trim(&zone).replace(' ', "_"))
            .ok()
            .and_then(|zone| zone.iana_name().map(String::from));
        validator.require(
            zone_name.is_some(),
            "time_zone",
            &format!("`{}` is not a zone's name, such as Europe/Berlin", text::truncate_chars(&zone, 80)),
        );
        zone_name
    });

    let starts_at = match (timing.next_run_at, old_of_same_kind.filter(|old| old.interval_seconds == interval_seconds))
    {
        (Some(time), _) => parse_time(&time)
            .map(Into::into)
            .ok_or("must be an RFC 3339 time with its offset, such as 2027-01-31T09:00:00Z"),
        (None, Some(old)) => Ok(old.starts_at.clone()),
        (None, None) if kind == ScheduleKind::Once => Err("is required with the kind `once`"),
        (None, None) => Ok(UnixMillis(now.0 + 1000 * i64::from(interval_seconds.unwrap_or(0))).into()),
    };
    let starts_at = starts_at.map_err(|reason| validator.add_error("next_run_at", reason)).unwrap_or(now.into());
    let paused = old.is_some_and(|old| old.paused);
    let schedule = validator.into_result(Schedule {
        kind,
        next_run_at: None,
        starts_at,
        interval_seconds,
        cron,
        time_zone,
        paused,
    })?;
    match next_occurrence(&schedule, now) {
        Some(_) => Ok(Some(schedule)),
        None => Err(Error::invalid(
            "cron",
            format!("`{}` names no day that will ever come", schedule.cron.unwrap_or_default()),
        )),
    }
}

/// Returns the nearest occurrence at or after `from`, or at or before it unless `is_forward`.
fn find_cron_occurrence(schedule: &Schedule, from: UnixMillis, is_forward: bool) -> Option<UnixMillis> {
    let (cron, zone) = (parse_cron(schedule.cron.as_ref()?).ok()?, TimeZone::get(schedule.time_zone.as_ref()?).ok()?);
    let second = if is_forward { (from.0 + 999) / 1000 } else { from.0 / 1000 };
    let from = jiff::Timestamp::from_second(second).ok()?.to_zoned_datetime(zone);
    let found =
        if is_forward { cron.find_next_occurrence(&from, true) } else { cron.find_previous_occurrence(&from, true) };
    Some(UnixMillis(found.ok()?.timestamp().as_millisecond()))
}

/// Returns the first occurrence at or after `from`. A one-off time is returned even if it has passed.
pub fn next_occurrence(schedule: &Schedule, from: UnixMillis) -> Option<UnixMillis> {
    let start = parse_time(schedule.starts_at.as_str())?;
    match (schedule.kind, schedule.interval_seconds.map(|seconds| 1000 * i64::from(seconds))) {
        (ScheduleKind::Cron, _) => find_cron_occurrence(schedule, from.max(start), true),
        (_, Some(step)) => Some(UnixMillis(start.0 + ((from.0 - start.0).max(0) + step - 1) / step * step)),
        _ => Some(start),
    }
}

/// Returns the last occurrence from `due` to `now`.
pub fn latest_occurrence(schedule: &Schedule, due: UnixMillis, now: UnixMillis) -> UnixMillis {
    match schedule.interval_seconds.map(|seconds| 1000 * i64::from(seconds)) {
        Some(step) => UnixMillis(due.0 + (now.0 - due.0) / step * step),
        None => find_cron_occurrence(schedule, now, false).unwrap_or(due).max(due),
    }
}

/// Returns the next five occurrences, or a one-off schedule's only one.
pub fn preview_occurrences(schedule: &Schedule, now: UnixMillis) -> Vec<Timestamp> {
    let count = if schedule.kind == ScheduleKind::Once { 1 } else { 5 };
    // A one-off time that has passed runs at once.
    std::iter::successors(next_occurrence(schedule, now).map(|first| first.max(now)), |last| {
        next_occurrence(schedule, UnixMillis(last.0 + 1))
    })
    .take(count)
    .map(Into::into)
    .collect()
}

/// Returns `title` followed by the date of `time` in the time zone of `schedule`, within the limit for a title.
///
/// It adds the time of day unless `schedule` has a fixed one. An interval has no time zone, so it uses UTC and says so.
pub fn format_occurrence_title(title: &str, schedule: &Schedule, time: UnixMillis) -> String {
    let zone = schedule.time_zone.as_ref().and_then(|name| TimeZone::get(name).ok());
    let has_fixed_time = |line: &String| line.split_whitespace().take(2).all(|field| field.parse::<u8>().is_ok());
    let format = match zone {
        None => " (%F %R UTC)",
        Some(_) if schedule.cron.as_ref().is_some_and(has_fixed_time) => " (%F)",
        Some(_) => " (%F %R)",
    };
    let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
    let suffix = time.to_zoned_datetime(zone.unwrap_or(TimeZone::UTC)).strftime(format).to_string();
    // One character is reserved for the ellipsis.
    text::truncate_chars(title, limits::MAX_TITLE_CHARS - suffix.len() - 1) + &suffix
}

/// Returns `schedule` as an English sentence.
pub fn describe(schedule: &Schedule) -> String {
    let describe_interval = |seconds: u32| {
        let units = [(86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")];
        let (unit_seconds, unit) =
            units.into_iter().find(|(unit_seconds, _)| seconds.is_multiple_of(*unit_seconds)).unwrap_or(units[3]);
        if seconds == unit_seconds {
            format!("Repeats every {unit}.")
        } else {
            format!("Repeats every {} {unit}s.", seconds / unit_seconds)
        }
    };
    let describe_cron = |line: &String| {
        let description = parse_cron(line).map(|cron| cron.describe()).unwrap_or_default();
        format!(
            "Repeats: {} ({}).",
            description.trim_end_matches('.'),
            schedule.time_zone.as_deref().unwrap_or_default()
        )
    };
    let rule = schedule.interval_seconds.map(describe_interval).or(schedule.cron.as_ref().map(describe_cron));
    format!(
        "{}{}",
        if schedule.paused { "Paused. " } else { "" },
        rule.unwrap_or(format!("{STARTS_AT_PREFIX}{}.", schedule.starts_at.format_minutes()))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_time(text: &str) -> UnixMillis {
        parse_time(text).unwrap()
    }

    fn build_cron_schedule(line: &str) -> Result<Schedule> {
        let timing = ScheduleInput {
            schedule_kind: Some(ScheduleKind::Cron),
            cron: Some(line.into()),
            time_zone: Some("Europe/Berlin".into()),
            ..ScheduleInput::default()
        };
        build_schedule(timing, None, get_time("2027-01-01T00:00:00Z")).map(Option::unwrap)
    }

    #[test]
    fn a_time_that_daylight_saving_skips_occurs_at_the_transition() {
        let schedule = build_cron_schedule("30 2 * * *").unwrap();
        assert_eq!(
            next_occurrence(&schedule, get_time("2027-03-28T00:00:00Z")),
            Some(get_time("2027-03-28T01:00:00Z"))
        );
    }

    #[test]
    fn only_the_latest_missed_occurrence_is_returned() {
        let schedule = build_cron_schedule("0 9 * * *").unwrap();
        let occurrence =
            latest_occurrence(&schedule, get_time("2027-01-02T08:00:00Z"), get_time("2027-01-05T12:00:00Z"));
        assert_eq!(occurrence, get_time("2027-01-05T08:00:00Z"));
    }

    #[test]
    fn a_date_that_never_occurs_is_rejected() {
        assert_eq!(build_cron_schedule("0 0 30 2 *").unwrap_err().details[0].field, "cron");
    }
}
