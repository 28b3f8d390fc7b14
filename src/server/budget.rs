//! Compares a project's cost in a month with its budget, and notifies people at the thresholds.

use std::ops::Range;

use jiff::{ToSpan, civil::Date, tz::TimeZone};

use super::{
    OrInternal,
    store::{ChangeEvent, Record, Tx, UnixMillis, budgets, notifications::NotificationRow, projects, usage},
};
use crate::model::{
    BUDGET_WARNING_PERCENT, CallToAction, Error, NumericId, ProjectId, Result, Severity, format_dollars, parse_date,
};

/// A calendar month in UTC.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Month {
    pub first_day: Date,
}

impl Month {
    pub fn from_time(time: UnixMillis) -> Self {
        let time = jiff::Timestamp::from_millisecond(time.0).unwrap_or_default();
        Self { first_day: TimeZone::UTC.to_datetime(time).date().first_of_month() }
    }

    /// Parses `YYYY-MM`.
    pub fn parse(text: &str) -> Result<Self> {
        let first_day = parse_date(&format!("{text}-01")).filter(|date| (2000..3000).contains(&date.year()));
        first_day.map(|first_day| Self { first_day }).ok_or_else(|| Error::invalid("month", "must look like 2027-01"))
    }

    pub fn add_months(self, count: i32) -> Self {
        Self { first_day: self.first_day.saturating_add(count.months()) }
    }

    pub fn to_period(self) -> Result<Range<UnixMillis>> {
        let get_start = |month: Self| {
            let start = TimeZone::UTC.to_timestamp(month.first_day.into()).or_internal()?;
            Ok::<_, Error>(UnixMillis(start.as_millisecond()))
        };
        Ok(get_start(self)?..get_start(self.add_months(1))?)
    }
}

impl std::fmt::Display for Month {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:04}-{:02}", self.first_day.year(), self.first_day.month())
    }
}

/// Stores whether the cost of `project` in the month of `now` has passed the thresholds of its budget, if it has one.
///
/// Call it after the cost, the budget or the month changes. Passing a threshold notifies people once.
pub async fn refresh_budget(tx: &mut Tx, project: ProjectId, now: UnixMillis) -> Result<()> {
    // The lock comes first, so that the sum includes the calls of every transaction that held it earlier.
    let Some(previous) = budgets::lock(tx.conn(), project).await? else { return Ok(()) };
    let period = Month::from_time(now).to_period()?;
    // Another server's clock is already in the next month.
    if previous.warned_until > Some(period.end) {
        return Ok(());
    }
    let spent_micros = usage::sum_cost(tx.conn(), project, period.clone()).await?;
    let has_passed = |percent| spent_micros.saturating_mul(100) >= previous.monthly_micros * percent;
    let budget = budgets::BudgetRow {
        warned_until: has_passed(BUDGET_WARNING_PERCENT).then_some(period.end),
        reached_until: has_passed(100).then_some(period.end),
        ..previous
    };
    if (budget.warned_until, budget.reached_until) == (previous.warned_until, previous.reached_until) {
        return Ok(());
    }
    budget.update(tx.conn()).await?;
    tx.publish_on_commit(ChangeEvent::SettingsChanged);
    mark_budget_notifications_read(tx, project).await?;

    let name = projects::get(tx.conn(), project).await?.name;
    let (title, consequence, severity) = if budget.reached_until.is_some() {
        let consequence = "Its work waits until an owner raises the budget or the month ends.";
        (format!("Budget reached: {name}"), consequence, Severity::Error)
    } else if budget.warned_until.is_some() && budget.warned_until != previous.warned_until {
        let title = format!("{BUDGET_WARNING_PERCENT}% of the budget used: {name}");
        (title, "Its work will wait once the budget is reached.", Severity::Warning)
    } else {
        return Ok(());
    };
    let [spent, monthly] = [spent_micros, budget.monthly_micros].map(format_dollars);
    let body = format!("The project has used {spent} of its {monthly} for this month. {consequence}");
    let link = CallToAction { label: "Open costs".into(), payload: format!("/projects/{project}/costs") };
    let notification = NotificationRow {
        project_id: Some(project),
        wait_id: Some(project.raw()),
        ..NotificationRow::new(title, body, severity, vec![link])
    };
    let recipients = budgets::list_recipients(tx.conn(), project).await?;
    notification.send(tx, recipients).await?;
    Ok(())
}

/// Marks the notifications about the budget of `project` as read, because they no longer describe it.
pub async fn mark_budget_notifications_read(tx: &mut Tx, project: ProjectId) -> Result<()> {
    for actor in budgets::mark_notifications_read(tx.conn(), project).await? {
        tx.publish_on_commit(ChangeEvent::NotificationsChanged(actor));
    }
    Ok(())
}
