//! Collects request metrics, and encodes them as OpenMetrics text.

use std::{borrow::Cow, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
    },
    registry::Registry,
};

use super::concurrency_limit::ConcurrencyLimit;

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

type Labels<const N: usize> = [(&'static str, Cow<'static, str>); N];

pub struct Metrics {
    requests: Family<Labels<3>, Histogram, fn() -> Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { requests: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)) }
    }
}

impl Metrics {
    pub fn record_request(&self, method: &'static str, route: String, status: u16, duration: Duration) {
        let labels = [("method", method.into()), ("route", route.into()), ("status", status.to_string().into())];
        self.requests.get_or_create(&labels).observe(duration.as_secs_f64());
    }

    /// Returns all metrics as text. `backlog` is `None` while the database is down.
    pub fn encode(
        &self,
        backlog: Option<(i64, i64, i64, i64)>,
        limits: &[&ConcurrencyLimit],
    ) -> Result<String, std::fmt::Error> {
        let mut registry = Registry::with_prefix("taskwatch");
        registry.register("request_duration_seconds", "Time until the response headers", self.requests.clone());
        let active_counts = Family::<Labels<1>, Gauge>::default();
        for queue in limits {
            active_counts.get_or_create(&[("queue", queue.name.into())]).set(queue.active_count() as i64);
        }
        registry.register("queued", "Permits in use for each concurrency limit", active_counts);

        let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
        gauge("database_up", "Whether the database answers", backlog.is_some().into());
        if let Some((unclaimed, runs, requests, deliveries)) = backlog {
            gauge("unclaimed_assignments", "Work that waits for an agent", unclaimed);
            gauge("live_runs", "Work that an agent holds", runs);
            gauge("open_requests", "Questions and approvals that wait for a person", requests);
            gauge("unsent_deliveries", "Webhook deliveries that are due or will be retried", deliveries);
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }
}
