//! Renders a month's cost: its total, a chart by day, and a table for each grouping.

use leptos::prelude::*;

use super::render_collapsible;
use crate::model::{CostGroup, CostReport, DailyCost, UsageTotals, format_dollars, text::format_thousands};

/// The size of one day's column in the chart's coordinates. CSS stretches the chart to the page's width.
const COLUMN_WIDTH: usize = 10;
const COLUMN_HEIGHT: u64 = 100;
/// The height of the mark on a day that has unpriced calls, and the least height of a bar.
const MIN_BAR_HEIGHT: u64 = 3;

/// Renders the links to other months, the total and the chart of `report`.
pub fn render_overview(report: Memo<CostReport>) -> AnyView {
    let render_month_link = |label: &'static str, month: String| {
        view! {
            <a class="tw-button tw-quiet" href=format!("?month={month}")>
                {label}
            </a>
        }
    };
    let (month, previous_month, next_month) = report
        .with_untracked(|report| (report.month.clone(), report.previous_month.clone(), report.next_month.clone()));
    let has_usage = Memo::new(move |_| report.read().total.call_count > 0);
    let render_usage = move || {
        if !has_usage.get() {
            return view! { <p class="tw-hint">"No model calls in this month."</p> }.into_any();
        }
        let render_day_table = move || {
            let days = report.get().days.into_iter().filter(|day| day.usage.call_count > 0);
            render_table("By day", "Day", days.map(|day| (day.date.into_any(), day.usage)).collect())
        };
        view! {
            {move || render_total(report.read().total)}
            {move || render_chart(&report.read().days)}
            {render_collapsible("Show each day", false, render_day_table)}
        }
        .into_any()
    };
    view! {
        <section class="app-section" aria-label="Estimated cost">
            <header class="app-cost-month">
                <h2>{format!("Estimated cost in {month}")}</h2>
                {render_month_link("Previous month", previous_month)}
                {next_month.map(|month| render_month_link("Next month", month))}
            </header>
            {render_usage}
        </section>
    }
    .into_any()
}

fn render_total(total: UsageTotals) -> AnyView {
    let warning = (total.unpriced_call_count > 0).then(|| {
        let text = format!(
            "Unpriced calls: {} of {}. They are in no total and count toward no budget until an administrator enters their model's price.",
            format_thousands(total.unpriced_call_count),
            format_thousands(total.call_count)
        );
        view! {
            <p class="tw-warning" role="note">
                {text}
            </p>
        }
    });
    view! {
        <p class="app-cost-total">{total.format_cost()}</p>
        {warning}
    }
    .into_any()
}

/// Renders one bar for each of `days`, unless none has a cost. The table by day is its text alternative.
fn render_chart(days: &[DailyCost]) -> Option<AnyView> {
    let peak = days.iter().max_by_key(|day| day.usage.cost_micros).filter(|day| day.usage.cost_micros > 0)?;
    let peak_cost = format_dollars(peak.usage.cost_micros);
    let render_bar = |(index, day): (usize, &DailyCost)| {
        let height = (day.usage.cost_micros.saturating_mul(COLUMN_HEIGHT) / peak.usage.cost_micros).max(MIN_BAR_HEIGHT);
        let class = if day.usage.unpriced_call_count > 0 { "app-cost-unpriced" } else { "app-cost-priced" };
        view! {
            <rect
                class=class
                x=(index * COLUMN_WIDTH + 1).to_string()
                y=(COLUMN_HEIGHT - height).to_string()
                width=(COLUMN_WIDTH - 2).to_string()
                height=height.to_string()
            />
        }
    };
    let bars = days.iter().enumerate().filter(|(_, day)| day.usage.call_count > 0).map(render_bar).collect_view();
    let day_numbers = (1..=days.len()).map(|number| view! { <span>{number.to_string()}</span> }).collect_view();
    let label = format!("Cost by day. The highest is {peak_cost}, on {}.", peak.date);
    let chart = view! {
        <div class="app-cost-chart" role="img" aria-label=label>
            <span>{peak_cost}</span>
            <svg viewBox=format!("0 0 {} {COLUMN_HEIGHT}", days.len() * COLUMN_WIDTH) preserveAspectRatio="none">
                {bars}
            </svg>
            <div>{day_numbers}</div>
        </div>
    };
    Some(chart.into_any())
}

/// Renders a table for each grouping of `report` that has rows.
pub fn render_groupings(report: Memo<CostReport>) -> AnyView {
    let render_grouping = move |title: &'static str, heading: &'static str, select: fn(&CostReport) -> &[CostGroup]| {
        let groups = Memo::new(move |_| select(&report.read()).to_vec());
        move || {
            let rows: Vec<_> = groups.get().into_iter().map(|group| (render_group_name(&group), group.usage)).collect();
            (!rows.is_empty()).then(|| {
                view! {
                    <section class="app-section">
                        <h2>{title}</h2>
                        {render_table(title, heading, rows)}
                    </section>
                }
            })
        }
    };
    view! {
        {render_grouping("By project", "Project", |report| &report.by_project)}
        {render_grouping("By schedule", "Schedule", |report| &report.by_schedule)}
        {render_grouping("By agent", "Agent", |report| &report.by_agent)}
        {render_grouping("By model", "Model", |report| &report.by_model)}
        {render_grouping("By task", "Task", |report| &report.by_task)}
    }
    .into_any()
}

fn render_group_name(group: &CostGroup) -> AnyView {
    let name = group.name.clone();
    match group.page_url.clone() {
        Some(url) => view! { <a href=url>{name}</a> }.into_any(),
        None => name.into_any(),
    }
}

/// Renders `rows`, each a name with its usage. `heading` is that of the names' column.
fn render_table(label: &'static str, heading: &'static str, rows: Vec<(AnyView, UsageTotals)>) -> AnyView {
    let render_row = |(name, usage): (AnyView, UsageTotals)| {
        let counts = [usage.call_count, usage.input_tokens, usage.cached_tokens, usage.output_tokens];
        view! {
            <tr>
                <th scope="row" dir="auto">
                    {name}
                </th>
                <td>{usage.format_cost()}</td>
                {counts.map(|count| view! { <td>{format_thousands(count)}</td> })}
            </tr>
        }
    };
    let headings = [heading, "Cost", "Calls", "Input tokens", "Of which cached", "Output tokens"];
    view! {
        <div class="app-cost-table" role="region" aria-label=label tabindex="0">
            <table>
                <thead>
                    <tr>{headings.map(|heading| view! { <th scope="col">{heading}</th> })}</tr>
                </thead>
                <tbody>{rows.into_iter().map(render_row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
