//! The schedule fields of a task's form.

use js_sys::{Array, Date, Intl::DateTimeFormat, Object, Reflect};
use leptos::{html::Fieldset, prelude::*, task::spawn_local};

use super::{
    LocalTime, calendar_fields,
    calendar_rule::CalendarRule,
    form::{FormSubmission, format_error, set_field_value},
};
use crate::{
    client::tr,
    model::{Error, RequestFuture, Result, Schedule, ScheduleInput, ScheduleKind, StringEnum, Timestamp, text},
};

/// Returns a schedule's first run times.
pub type PreviewCallback = Callback<ScheduleInput, RequestFuture<Vec<Timestamp>>>;

fn get_local_time_zone() -> String {
    let options = DateTimeFormat::new(&Array::new(), &Object::new()).resolved_options();
    Reflect::get(&options, &"timeZone".into()).ok().and_then(|zone| zone.as_string()).unwrap_or("UTC".into())
}

/// Formats `time` in the local time zone, as the value of a `datetime-local` input.
fn format_datetime_local(time: &Timestamp) -> String {
    let time = Date::new(&time.as_str().into());
    time.set_time(time.get_time() - time.get_timezone_offset() * 60_000.0);
    String::from(time.to_iso_string())[..16].into()
}

/// Reads the schedule from `form`. If its kind and interval match `saved`, it keeps the saved start, from which
/// intervals are counted, unless a new time was entered.
pub fn read_schedule(form: &FormSubmission, saved: Option<&Schedule>) -> Result<ScheduleInput> {
    let rule = calendar_fields::read_rule(form)?;
    let kind = if rule.is_some() { Some(ScheduleKind::Cron) } else { ScheduleKind::from_str(&form.get_text("when")) };
    let Some(kind) = kind else { return Ok(ScheduleInput::default()) };
    let mut timing = ScheduleInput { schedule_kind: Some(kind), ..ScheduleInput::default() };
    let saved = saved.filter(|saved| saved.kind == kind);
    match kind {
        ScheduleKind::Once
            if saved.is_some_and(|saved| format_datetime_local(&saved.starts_at) == form.get_text("at")) => {}
        ScheduleKind::Once => {
            let time = Some(Date::new(&form.get_text("at").into())).filter(|time| time.get_time().is_finite());
            let time = time.ok_or_else(|| Error::invalid("the_time", "is required"))?;
            // The field has whole minutes, so the current one is accepted.
            if time.get_time() + 60_000.0 <= Date::now() {
                return Err(Error::invalid("the_time", "has already passed"));
            }
            timing.next_run_at = Some(time.to_iso_string().into());
        }
        ScheduleKind::Interval => {
            let minutes = text::parse_number(&form.get_text("minutes")).ok().filter(|minutes| *minutes >= 1.0);
            timing.interval_seconds = Some(
                (minutes.ok_or_else(|| Error::invalid("the_interval", "must be 1 minute or more"))? * 60.0).round()
                    as u32,
            );
        }
        ScheduleKind::Cron => {
            timing.cron = rule.map(|rule| rule.format_cron()).or_else(|| form.get("cron"));
            timing.time_zone = Some(form.get_non_empty("zone").unwrap_or_else(get_local_time_zone));
        }
    }
    let saved = saved.filter(|saved| saved.interval_seconds == timing.interval_seconds);
    timing.next_run_at = timing.next_run_at.or_else(|| Some(saved?.starts_at.as_str().into()));
    Ok(timing)
}

/// Renders the fields with the values of `initial`. `is_saved` means that the form edits that schedule, which hides the
/// "Now" option.
pub fn render_fields(initial: Option<Schedule>, is_saved: bool, on_preview: PreviewCallback) -> AnyView {
    let saved = StoredValue::new(initial.clone().filter(|_| is_saved));
    let fieldset = NodeRef::<Fieldset>::new();
    let preview = RwSignal::new(Ok(Vec::new()));
    let latest_request_id = StoredValue::new(0);
    let read_form = move || FormSubmission::from_element(fieldset.try_get_untracked().flatten()?.as_ref());
    let refresh_preview = move || {
        latest_request_id.update_value(|latest_request_id| *latest_request_id += 1);
        let request_id = latest_request_id.get_value();
        match read_form().map(|form| read_schedule(&form, saved.get_value().as_ref())) {
            Some(Ok(timing)) if timing.schedule_kind.is_some() => {
                let runs = on_preview.run(timing);
                spawn_local(async move {
                    let runs = runs.await;
                    if latest_request_id.try_get_value() == Some(request_id) {
                        preview.set(runs);
                    }
                });
            }
            result => preview.set(result.transpose().map(|_| Vec::new())),
        }
    };
    let initial_start =
        initial.as_ref().filter(|initial| initial.kind == ScheduleKind::Once).map(|initial| initial.starts_at.clone());
    Effect::new(move || {
        if let Some((form, time)) = fieldset
            .get()
            .and_then(|_| read_form())
            .filter(|form| form.get_non_empty("at").is_none())
            .zip(initial_start.as_ref())
        {
            set_field_value(&form.form, "at", &format_datetime_local(time));
        }
        untrack(refresh_preview);
    });

    let rule = initial.as_ref().and_then(|initial| CalendarRule::parse_cron(initial.cron.as_ref()?));
    let kind = match &rule {
        Some(rule) => calendar_fields::get_picker_name(&rule.days),
        None => initial.as_ref().map_or("now", |initial| initial.kind.as_str()),
    };
    let render_choice = |(value, label): (&'static str, &'static str)| {
        view! {
            <label class="tw-option">
                <input type="radio" name="when" value=value checked=value == kind />
                <span>{label}</span>
            </label>
        }
    };
    let choices = [
        ("now", tr("Now")),
        ("once", tr("Later")),
        ("daily", tr("Daily")),
        ("weekdays", tr("Weekdays")),
        ("weekly", tr("Weekly")),
        ("monthly", tr("Monthly")),
        ("interval", tr("By interval")),
        ("cron", tr("By cron")),
    ];
    let choices = choices.into_iter().skip(usize::from(is_saved)).map(render_choice).collect_view();
    let (seconds, cron, zone) =
        initial.map(|initial| (initial.interval_seconds, initial.cron, initial.time_zone)).unwrap_or_default();
    let render_preview = move || match preview.get() {
        Ok(runs) => view! {
            <ol aria-label=tr(
                "Next runs",
            )>
                {runs
                    .into_iter()
                    .map(|at| {
                        view! {
                            <li>
                                <LocalTime at />
                            </li>
                        }
                    })
                    .collect_view()}
            </ol>
        }
        .into_any(),
        Err(error) => view! { <p class="tw-hint">{format_error(&error)}</p> }.into_any(),
    };
    view! {
        <fieldset class="tw-when" node_ref=fieldset on:input=move |_| refresh_preview()>
            <legend>{tr("When")}</legend>
            <div class="tw-options tw-inline">{choices}</div>
            <label class="tw-field" data-for="once">
                {tr("Start at")}
                <input type="datetime-local" name="at" />
            </label>
            {calendar_fields::render_fields(rule.as_ref())}
            <label class="tw-field" data-for="interval">
                {tr("Minutes between runs")}
                <input type="text" name="minutes" value=(f64::from(seconds.unwrap_or(3600)) / 60.0).to_string() />
            </label>
            <label class="tw-field" data-for="cron">
                {tr("Cron line: minute, hour, day, month, weekday")}
                <input type="text" name="cron" spellcheck="false" value=cron.unwrap_or("0 9 * * 1-5".into()) />
            </label>
            <label class="tw-field" data-for="daily weekdays weekly monthly cron">
                {tr("Time zone")}
                <input type="text" name="zone" spellcheck="false" placeholder=tr("Your own") value=zone />
            </label>
            <div aria-live="polite">{render_preview}</div>
        </fieldset>
    }
    .into_any()
}
