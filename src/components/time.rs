//! Components that show timestamps and durations.

use gloo_timers::callback::Interval;
use js_sys::{Date, Object, Reflect};
use leptos::prelude::*;

use crate::{
    client::{tr, tr_format, tr_with_view},
    model::{STARTS_AT_PREFIX, Timestamp},
};

const SECONDS_PER_MINUTE: u64 = 60;
const SECONDS_PER_HOUR: u64 = 60 * SECONDS_PER_MINUTE;
const SECONDS_PER_DAY: u64 = 24 * SECONDS_PER_HOUR;

fn start_ticker(interval_millis: u32) -> ArcTrigger {
    let trigger = ArcTrigger::new();
    let interval_trigger = trigger.clone();
    Interval::new(interval_millis, move || interval_trigger.notify()).forget();
    trigger
}

thread_local! {
    static EVERY_SECOND: ArcTrigger = start_ticker(1000);
    static EVERY_HALF_MINUTE: ArcTrigger = start_ticker(30_000);
}

/// Renders text that depends on the user's clock: `format` gets `at` and the seconds since then, on each tick of
/// `ticker`. Hydration keeps `server_text`, so the text is set in an effect.
fn render_clock_text(
    at: &Timestamp,
    server_text: String,
    ticker: &'static std::thread::LocalKey<ArcTrigger>,
    format: fn(&Date, u64) -> String,
) -> AnyView {
    if cfg!(feature = "ssr") {
        return server_text.into_any();
    }
    let text = RwSignal::new(server_text);
    let at = Date::new(&at.as_str().into());
    Effect::new(move || {
        ticker.with(Track::track);
        let latest = format(&at, ((Date::now() - at.get_time()) / 1000.0) as u64);
        text.maybe_update(|current| std::mem::replace(current, latest.clone()) != latest);
    });
    text.into_any()
}

fn format_relative_time(at: &Date, seconds: u64) -> String {
    match seconds {
        ..SECONDS_PER_MINUTE => tr("just now").into(),
        SECONDS_PER_MINUTE..SECONDS_PER_HOUR => tr_format("{} min ago", &[&(seconds / SECONDS_PER_MINUTE)]),
        SECONDS_PER_HOUR..SECONDS_PER_DAY => tr_format("{} h ago", &[&(seconds / SECONDS_PER_HOUR)]),
        _ => {
            let options = Object::new();
            let _ = Reflect::set(&options, &"dateStyle".into(), &"medium".into());
            at.to_locale_date_string("default", &options).into()
        }
    }
}

fn format_duration(_: &Date, seconds: u64) -> String {
    match seconds {
        ..SECONDS_PER_MINUTE => tr_format("{} s", &[&seconds]),
        SECONDS_PER_MINUTE..SECONDS_PER_HOUR => {
            tr_format("{} min {} s", &[&(seconds / SECONDS_PER_MINUTE), &(seconds % SECONDS_PER_MINUTE)])
        }
        _ => tr_format(
            "{} h {} min",
            &[&(seconds / SECONDS_PER_HOUR), &(seconds % SECONDS_PER_HOUR / SECONDS_PER_MINUTE)],
        ),
    }
}

/// Shows `at` in UTC on the server, and relative to now after hydration.
#[component]
pub fn Time(at: Timestamp) -> impl IntoView {
    let text = render_clock_text(&at, at.format_minutes(), &EVERY_HALF_MINUTE, format_relative_time);
    view! {
        <time datetime=at.as_str().to_string() title=at.format_minutes()>
            {text}
        </time>
    }
}

/// Shows the time elapsed since `since`, updated every second.
#[component]
pub fn Elapsed(since: Timestamp) -> impl IntoView {
    let text =
        render_clock_text(&since, tr_format("since {}", &[&since.format_minutes()]), &EVERY_SECOND, format_duration);
    view! {
        <span class="tw-elapsed" role="timer">
            {text}
        </span>
    }
}

/// Shows `at`, which may be in the future: in UTC on the server, and in the user's time zone after hydration.
#[component]
pub fn LocalTime(at: Timestamp) -> impl IntoView {
    let format_local = |at: &Date, _| {
        let style = r#"{"weekday":"short","year":"numeric","month":"short","day":"numeric","hour":"numeric","minute":"2-digit","timeZoneName":"short"}"#;
        at.to_locale_string("default", &js_sys::JSON::parse(style).unwrap_or_default()).into()
    };
    view! {
        <time class="tw-local" datetime=at.as_str().to_string()>
            {render_clock_text(&at, at.format_minutes(), &EVERY_HALF_MINUTE, format_local)}
        </time>
    }
}

/// Shows `text`, the server's description of a schedule, with its start time in the user's time zone.
pub fn localize_start_time(text: String) -> AnyView {
    let split =
        text.split_once(STARTS_AT_PREFIX).and_then(|(before, time)| Some((before, Timestamp::parse_minutes(time)?)));
    match split {
        Some((before, at)) => {
            (before.to_string(), tr_with_view("Starts at {}.", view! { <LocalTime at /> }.into_any())).into_any()
        }
        None => text.into_any(),
    }
}
