//! Queries on `usage_records`: the tokens and the cost of each model call, and their sums.

use std::{collections::HashMap, ops::Range};

use crate::{
    model::{AgentId, AssignmentId, NumericId, Page, Pagination, ProjectId, Result, TaskId, UsageRecord, UsageTotals},
    server::store::{Conn, Record, Sql, UnixMillis, engine::sql::BATCH_ROWS, record, sql},
};

const MAX_GROUPS: u32 = 100;
pub const MILLIS_PER_DAY: i64 = 86_400_000;

record! {
    pub struct UsageRow in "usage_records" {
        id: i64,
        project_id: ProjectId,
        /// `None` once the task is deleted.
        task_id: Option<TaskId>,
        schedule_id: Option<TaskId>,
        assignment_id: AssignmentId,
        agent_id: Option<AgentId>,
        model: String,
        input_tokens: u64,
        cached_tokens: u64,
        output_tokens: u64,
        cost_micros: Option<u64>,
        is_cost_reported: bool,
        created_at: UnixMillis,
    }
}

impl From<UsageRow> for UsageRecord {
    fn from(row: UsageRow) -> Self {
        Self {
            assignment_id: row.assignment_id,
            model: row.model,
            input_tokens: row.input_tokens,
            cached_tokens: row.cached_tokens,
            output_tokens: row.output_tokens,
            cost_micros: row.cost_micros,
            is_cost_reported: row.is_cost_reported,
            created_at: row.created_at.into(),
        }
    }
}

record! {
    /// The sums over one group of records. A query supplies `group_id` and `group_name`.
    pub struct UsageGroupRow in "usage_records" {
        group_id: Option<i64>,
        group_name: Option<String>,
        call_count: u64 = "COUNT(*)",
        unpriced_call_count: u64 = "COUNT(*) - COUNT(cost_micros)",
        // PostgreSQL's sum of BIGINT values is NUMERIC.
        input_sum: u64 = "CAST(SUM(input_tokens) AS BIGINT)",
        cached_sum: u64 = "CAST(SUM(cached_tokens) AS BIGINT)",
        output_sum: u64 = "CAST(SUM(output_tokens) AS BIGINT)",
        cost_sum: u64 = "CAST(COALESCE(SUM(cost_micros), 0) AS BIGINT)",
    }
}

impl UsageGroupRow {
    pub fn to_totals(&self) -> UsageTotals {
        UsageTotals {
            call_count: self.call_count,
            unpriced_call_count: self.unpriced_call_count,
            input_tokens: self.input_sum,
            cached_tokens: self.cached_sum,
            output_tokens: self.output_sum,
            cost_micros: self.cost_sum,
        }
    }
}

/// What a report's records are grouped by. The records of deleted tasks, or of deleted agents, form one group.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    /// `group_id` counts days of `MILLIS_PER_DAY` from the Unix epoch.
    Day,
    Project,
    Task,
    /// Omits the records of tasks that no schedule created.
    Schedule,
    Agent,
    Model,
}

/// Returns a `SELECT` of [`UsageGroupRow`] that ends in `WHERE`. Group it by its first two columns.
fn select_groups(grouping: Grouping) -> Sql {
    let (group_columns, join) = match grouping {
        Grouping::Day => ("created_at / 86400000, CAST(NULL AS TEXT)", ""),
        Grouping::Project => ("project_id, name", "JOIN projects ON projects.id = project_id"),
        Grouping::Task => ("task_id, CAST(NULL AS TEXT)", ""),
        Grouping::Schedule => {
            ("tasks.id, CAST(NULL AS TEXT)", "LEFT JOIN tasks ON tasks.id = usage_records.schedule_id")
        }
        Grouping::Agent => ("agents.id, agents.name", "LEFT JOIN agents ON agents.id = agent_id"),
        Grouping::Model => ("CAST(NULL AS BIGINT), model", ""),
    };
    let sums = UsageGroupRow::COLUMNS[2..].join(", ");
    Sql::new(format!("SELECT {group_columns}, {sums} FROM usage_records {join} WHERE "), &[])
}

/// Sums the records in `period` of `project`, or of all projects, and returns the groups with the highest cost.
pub async fn list_groups(
    conn: &mut Conn,
    project: Option<ProjectId>,
    period: Range<UnixMillis>,
    grouping: Grouping,
) -> Result<Vec<UsageGroupRow>> {
    let mut query = match project {
        Some(project) => select_groups(grouping).push_bind("usage_records.project_id = ?", project),
        // Listing the projects lets the index serve the period.
        None => select_groups(grouping).push("usage_records.project_id IN (SELECT id FROM projects)"),
    };
    if grouping == Grouping::Schedule {
        query = query.push(" AND usage_records.schedule_id IS NOT NULL");
    }
    query
        .push_bind(" AND usage_records.created_at >= ?", period.start)
        .push_bind(" AND usage_records.created_at < ?", period.end)
        .push_bind(" GROUP BY 1, 2 ORDER BY cost_sum DESC, input_sum DESC, 1, 2 LIMIT ?", MAX_GROUPS)
        .fetch_all(conn)
        .await
}

/// Appends `column IN (ids)` to `query`.
fn push_id_list(query: Sql, column: &'static str, ids: &[TaskId]) -> Sql {
    ids.iter().fold(query.push(column).push(" IN (NULL"), |query, id| query.push_bind(", ?", *id)).push(")")
}

/// Returns the sums over all records of each of `tasks` that has any.
pub async fn sum_by_task(conn: &mut Conn, tasks: &[TaskId]) -> Result<HashMap<TaskId, UsageTotals>> {
    let mut totals = HashMap::new();
    for batch in tasks.chunks(BATCH_ROWS) {
        let query = push_id_list(select_groups(Grouping::Task), "task_id", batch).push(" GROUP BY 1, 2");
        for row in query.fetch_all::<UsageGroupRow>(conn).await? {
            totals.extend(row.group_id.map(|id| (TaskId::from_raw(id), row.to_totals())));
        }
    }
    Ok(totals)
}

/// Returns the formatted cost, such as `$0.42` or `Unpriced`, of each of `tasks` that has usage.
pub async fn format_task_costs(conn: &mut Conn, tasks: &[TaskId]) -> Result<HashMap<TaskId, String>> {
    Ok(sum_by_task(conn, tasks).await?.into_iter().map(|(task, totals)| (task, totals.format_cost())).collect())
}

/// Returns the id, number and title of each of `tasks`.
pub async fn list_task_titles(conn: &mut Conn, tasks: &[TaskId]) -> Result<Vec<(TaskId, i64, String)>> {
    push_id_list(sql!("SELECT id, number, title FROM tasks WHERE "), "id", tasks).fetch_all(conn).await
}

/// Returns the cost of the priced records of `project` in `period`.
pub async fn sum_cost(conn: &mut Conn, project: ProjectId, period: Range<UnixMillis>) -> Result<u64> {
    sql!(
        "SELECT CAST(COALESCE(SUM(cost_micros), 0) AS BIGINT) FROM usage_records
         WHERE project_id = $1 AND created_at >= $2 AND created_at < $3",
        project,
        period.start,
        period.end
    )
    .fetch_one(conn, "cost")
    .await
}

pub async fn list_page(conn: &mut Conn, task: TaskId, window: Pagination) -> Result<Page<UsageRow>> {
    sql!(UsageRow, "WHERE task_id = $1", task).fetch_page(conn, "id", window).await
}
