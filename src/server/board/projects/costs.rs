//! Usage that agents report, and the reports of cost by month and by task.

use std::collections::HashMap;

use jiff::ToSpan;

use crate::{
    model::{
        CostGroup, CostReport, DailyCost, Done, MemberRole, NumericId, Page, Pagination, ProjectId, Result, RunId,
        TaskId, TaskRef, ThreadId, UsageRecord, UsageReport, UsageTotals, chat_url, format_task_key,
    },
    server::{
        board::{Board, Caller, begin},
        budget::Month,
        store::{
            Conn, UnixMillis, projects,
            usage::{self, Grouping, MILLIS_PER_DAY, UsageGroupRow},
        },
        task_transaction::TaskTransaction,
    },
};

impl Board {
    /// Records `report` for `run`, which may have ended, because a program often learns its cost only when it exits.
    pub async fn report_usage(&self, caller: &Caller, run: RunId, report: UsageReport) -> Result<Done> {
        let (_, run) = self.find_run(caller, run).await?;
        let mut command = begin!(self, caller, "report_usage", run.id, report);
        let mut transaction = TaskTransaction::begin(self.config(), &mut command.tx, run.task_id).await?;
        transaction.record_reported_usage(run.assignment_id, &report).await?;
        transaction.save().await?;
        command.commit(Done {}).await
    }

    /// Returns the role of `caller` in `project`. Rejects an embed token, whose holder may be the host's customer.
    pub async fn authorize_costs(&self, caller: &Caller, project: ProjectId) -> Result<MemberRole> {
        caller.reject_scoped()?;
        self.authorize(caller, project, MemberRole::Viewer).await
    }

    pub async fn get_task_cost(&self, caller: &Caller, task: TaskRef) -> Result<UsageTotals> {
        caller.reject_scoped()?;
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let mut totals = usage::sum_by_task(&mut *self.database().read().await?, &[task.task_id]).await?;
        Ok(totals.remove(&task.task_id).unwrap_or_default())
    }

    /// Lists the usage records of `task`, oldest first.
    pub async fn list_usage(
        &self,
        caller: &Caller,
        task: TaskRef,
        pagination: Pagination,
    ) -> Result<Page<UsageRecord>> {
        caller.reject_scoped()?;
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        Ok(usage::list_page(&mut *self.database().read().await?, task.task_id, pagination).await?.map(Into::into))
    }

    /// Returns the report of `project`, or of all projects, for `month`, which is the current one by default.
    pub async fn get_cost_report(
        &self,
        caller: &Caller,
        project: Option<ProjectId>,
        month: Option<&str>,
    ) -> Result<CostReport> {
        match project {
            Some(project) => drop(self.authorize_costs(caller, project).await?),
            None => caller.require_admin()?,
        }
        let current_month = Month::from_time(UnixMillis::now());
        let month = month.map_or(Ok(current_month), Month::parse)?;
        let conn = &mut *self.database().read_snapshot().await?;
        let days = list_days(conn, project, month).await?;
        let mut by_project = list_groups(conn, project, month, Grouping::Project).await?;
        // An administrator can open only the projects of which they are a member.
        if let Some(actor) = caller.actor_id().filter(|_| project.is_none()) {
            for link in projects::list_links(conn, actor).await? {
                if let Some(group) = by_project.iter_mut().find(|group| group.id == Some(link.id.to_string())) {
                    group.page_url = Some(format!("/projects/{}/costs", link.id));
                }
            }
        }
        Ok(CostReport {
            month: month.to_string(),
            previous_month: month.add_months(-1).to_string(),
            next_month: (month < current_month).then(|| month.add_months(1).to_string()),
            total: days.iter().fold(UsageTotals::default(), |total, day| total + day.usage),
            days,
            by_project,
            by_task: list_groups(conn, project, month, Grouping::Task).await?,
            by_schedule: list_groups(conn, project, month, Grouping::Schedule).await?,
            by_agent: list_groups(conn, project, month, Grouping::Agent).await?,
            by_model: list_groups(conn, project, month, Grouping::Model).await?,
        })
    }
}

/// Returns the usage of every day of `month`, including the days that have none.
async fn list_days(conn: &mut Conn, project: Option<ProjectId>, month: Month) -> Result<Vec<DailyCost>> {
    let period = month.to_period()?;
    let first_index = period.start.0 / MILLIS_PER_DAY;
    let rows = usage::list_groups(conn, project, period, Grouping::Day).await?;
    let dates = month.first_day.series(1.day()).take_while(|date| date.month() == month.first_day.month());
    let to_day = |(date, index): (jiff::civil::Date, i64)| DailyCost {
        date: date.to_string(),
        usage: rows.iter().find(|row| row.group_id == Some(index)).map(UsageGroupRow::to_totals).unwrap_or_default(),
    };
    Ok(dates.zip(first_index..).map(to_day).collect())
}

/// Returns the named groups of `grouping`, or none if it does not apply to the report of `project`.
///
/// The report of all projects names no task, because an administrator is not a member of every project.
async fn list_groups(
    conn: &mut Conn,
    project: Option<ProjectId>,
    month: Month,
    grouping: Grouping,
) -> Result<Vec<CostGroup>> {
    let deleted_name = match (grouping, project) {
        (Grouping::Project, Some(_)) | (Grouping::Task | Grouping::Schedule, None) => return Ok(Vec::new()),
        (Grouping::Task, _) => "Deleted tasks",
        (Grouping::Schedule, _) => "Deleted schedules",
        _ => "Deleted agents",
    };
    let rows = usage::list_groups(conn, project, month.to_period()?, grouping).await?;
    let mut task_links = match (grouping, project) {
        (Grouping::Task | Grouping::Schedule, Some(project)) => load_task_links(conn, project, &rows).await?,
        _ => HashMap::new(),
    };
    let to_group = |row: UsageGroupRow| {
        let (task_name, task_url) = row.group_id.and_then(|id| task_links.remove(&id)).unzip();
        CostGroup {
            id: row.group_id.map(|id| id.to_string()),
            usage: row.to_totals(),
            name: task_name.or(row.group_name).unwrap_or_else(|| deleted_name.into()),
            page_url: task_url,
        }
    };
    Ok(rows.into_iter().map(to_group).collect())
}

/// Returns the name and the page URL of the task or chat of each of `rows`, by `group_id`.
async fn load_task_links(
    conn: &mut Conn,
    project_id: ProjectId,
    rows: &[UsageGroupRow],
) -> Result<HashMap<i64, (String, String)>> {
    let ids: Vec<_> = rows.iter().filter_map(|row| row.group_id.map(TaskId::from_raw)).collect();
    let to_link = |(task_id, number, title): (TaskId, i64, String)| {
        let link = match number {
            ..0 => (format!("Chat: {title}"), chat_url(project_id, ThreadId::from_raw(task_id.raw()))),
            _ => (format!("{}: {title}", format_task_key(number)), TaskRef { project_id, task_id }.page_url()),
        };
        (task_id.raw(), link)
    };
    Ok(usage::list_task_titles(conn, &ids).await?.into_iter().map(to_link).collect())
}
