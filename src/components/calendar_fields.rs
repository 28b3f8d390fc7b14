//! The daily, weekdays, weekly and monthly pickers of a task's form.

use leptos::prelude::*;

use super::{
    calendar_rule::{CalendarDays, CalendarRule, MAX_DAY_OF_MONTH},
    form::FormSubmission,
};
use crate::{
    client::tr,
    model::{Error, Result, text},
};

/// Returns the value of the `when` field that selects the picker for `days`.
pub fn get_picker_name(days: &CalendarDays) -> &'static str {
    match days {
        CalendarDays::Daily => "daily",
        CalendarDays::Weekdays => "weekdays",
        CalendarDays::Weekly(_) => "weekly",
        CalendarDays::Monthly(_) => "monthly",
    }
}

/// Reads the selected picker from `form`. Returns `None` if the `when` field selects none of them.
pub fn read_rule(form: &FormSubmission) -> Result<Option<CalendarRule>> {
    let days = match &*form.get_text("when") {
        "daily" => CalendarDays::Daily,
        "weekdays" => CalendarDays::Weekdays,
        "weekly" => {
            let checked_days = form.get_all("weekday");
            if checked_days.is_empty() {
                return Err(Error::invalid("a_day_of_the_week", "is required"));
            }
            CalendarDays::Weekly((0..7u8).filter(|day| checked_days.contains(&day.to_string())).collect())
        }
        "monthly" if form.get("last_day").is_some() => CalendarDays::Monthly(None),
        "monthly" => {
            let day = text::parse_integer::<u8>(&form.get_text("day"));
            let day = day.filter(|day| (1..=MAX_DAY_OF_MONTH).contains(day));
            let reason = "must be from 1 to 28, which every month has, or the last day";
            CalendarDays::Monthly(Some(day.ok_or_else(|| Error::invalid("the_day", reason))?))
        }
        _ => return Ok(None),
    };
    let time = form.get_text("time");
    let time = time.split_once(':').and_then(|(hour, minute)| hour.parse().ok().zip(minute.parse().ok()));
    let (hour, minute) = time.ok_or_else(|| Error::invalid("the_time", "is required"))?;
    Ok(Some(CalendarRule { days, hour, minute }))
}

/// Renders the fields of every picker with the values of `initial`. The style sheet shows those of the selected one.
///
/// They are all `<input>` elements, because a form's draft does not store a `<select>`.
pub fn render_fields(initial: Option<&CalendarRule>) -> AnyView {
    let time = initial.map_or("09:00".into(), |rule| format!("{:02}:{:02}", rule.hour, rule.minute));
    let (checked_days, day_of_month) = match initial.map(|rule| &rule.days) {
        Some(CalendarDays::Weekly(days)) => (days.clone(), Some(1)),
        Some(CalendarDays::Monthly(day)) => (vec![1], *day),
        _ => (vec![1], Some(1)),
    };
    let weekdays = [
        (1, tr("Mon")),
        (2, tr("Tue")),
        (3, tr("Wed")),
        (4, tr("Thu")),
        (5, tr("Fri")),
        (6, tr("Sat")),
        (0, tr("Sun")),
    ];
    let render_weekday = |(day, label): (u8, &'static str)| {
        view! {
            <label class="tw-option">
                <input type="checkbox" name="weekday" value=day.to_string() checked=checked_days.contains(&day) />
                <span>{label}</span>
            </label>
        }
    };
    view! {
        <div class="tw-options tw-weekdays" role="group" aria-label=tr("Days of the week") data-for="weekly">
            {weekdays.into_iter().map(render_weekday).collect_view()}
        </div>
        <div class="tw-month-day" data-for="monthly">
            <label class="tw-field">
                {tr("Day of the month")}
                <input type="text" name="day" inputmode="numeric" value=day_of_month.unwrap_or(1).to_string() />
            </label>
            <label class="tw-toggle">
                <input type="checkbox" name="last_day" checked=day_of_month.is_none() />
                {tr("On the last day")}
            </label>
        </div>
        <label class="tw-field" data-for="daily weekdays weekly monthly">
            {tr("Time of day")}
            <input type="time" name="time" value=time />
        </label>
    }
    .into_any()
}
