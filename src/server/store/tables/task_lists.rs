//! Searching, filtering and sorting tasks.

use crate::{
    model::{
        ActorId, Page, Pagination, ProjectId, Result, TaskFilter, TaskId, TaskOrder, TaskScope, TaskStatus,
        TaskSummary, Version, format_task_key, text,
    },
    server::{
        store::{Conn, Record, Sql, UnixMillis, record, sql, tasks::TaskRow},
        text::{markdown, search::fold_for_task_search},
    },
};

const MAX_HEADLINE_CHARS: usize = 300;

record! {
    /// The columns of a task that a list shows.
    pub struct TaskSummaryRow in "tasks" {
        id: TaskId,
        project_id: ProjectId,
        number: i64,
        version: Version,
        status: TaskStatus,
        waiting_since: Option<UnixMillis>,
        priority: i32,
        updated_at: UnixMillis,
        archived_at: Option<UnixMillis>,
        title: String,
        progress: Option<String>,
        status_reason: Option<String> = "COALESCE(pause_reason, status_reason)",
        awaits_approval: bool = "CAST(CASE WHEN approval IS NULL THEN 0 ELSE 1 END AS BIGINT)",
    }
}

impl From<TaskSummaryRow> for TaskSummary {
    fn from(row: TaskSummaryRow) -> Self {
        let headline = if row.status == TaskStatus::InProgress && !row.awaits_approval {
            row.progress.or(row.status_reason)
        } else {
            row.status_reason.or(row.progress)
        };
        let headline = headline.map(|headline| text::truncate_chars(&headline, MAX_HEADLINE_CHARS));
        let is_markdown = row.status == TaskStatus::Completed;
        Self {
            id: row.id,
            project_id: row.project_id,
            task_key: format_task_key(row.number),
            title: row.title,
            status: row.status,
            awaits_approval: row.awaits_approval,
            is_archived: row.archived_at.is_some(),
            priority: row.priority,
            headline: headline.map(
                |text| {
                    if is_markdown { markdown::to_plain_text(&text) } else { text::join_lines(&text) }
                },
            ),
            state_version: row.version,
            updated_at: row.updated_at.into(),
        }
    }
}

/// Writes the folded key, title and description of `task` to `task_search`.
pub async fn update_search_index(conn: &mut Conn, task: &TaskRow) -> Result<()> {
    sql!(
        "INSERT INTO task_search (task_id, text) VALUES ($1, $2) ON CONFLICT (task_id) DO UPDATE SET text = $2",
        task.id,
        fold_for_task_search(&format!("{} {} {}", format_task_key(task.number), task.title, task.description))
    )
    .execute(conn)
    .await?;
    Ok(())
}

/// The parameters of a task list.
pub struct TaskListQuery<'a> {
    pub project: ProjectId,
    pub filter: &'a TaskFilter,
    pub viewer: Option<ActorId>,
    /// The number of matching tasks, if it is cached.
    pub total: Option<u32>,
}

impl TaskListQuery<'_> {
    /// Appends the conditions of `filter` to `select`, which must end in a `WHERE` clause.
    fn apply_filter(&self, select: Sql) -> Sql {
        let mut sql = match self.filter.shelf {
            TaskScope::Active => select.push(" AND archived_at IS NULL"),
            TaskScope::Mine => select.push_bind(" AND archived_at IS NULL AND created_by_actor_id = ?", self.viewer),
            TaskScope::Archived => select.push(" AND archived_at IS NOT NULL"),
            TaskScope::All => select,
        };
        if let Some(column) = self.filter.column {
            sql = sql.push_bind(" AND board_column = ?", column);
        }
        let search = fold_for_task_search(&self.filter.search);
        if search.trim().is_empty() {
            return sql;
        }
        // A correlated subquery, because PostgreSQL plans a quadratic join while a project's statistics are stale.
        sql = sql.push(" AND 1 = (SELECT 1 FROM task_search WHERE task_id = tasks.id");
        for term in search.split_whitespace() {
            let escaped_term = term.replace('!', "!!").replace('%', "!%").replace('_', "!_");
            sql = sql.push_bind(" AND text LIKE ? ESCAPE '!'", format!("%{escaped_term}%"));
        }
        sql.push(")")
    }

    /// Validates the filter, and returns a page of the matching tasks. Chats are excluded.
    pub async fn fetch_page<R: Record>(&self, conn: &mut Conn, window: Pagination) -> Result<Page<R>> {
        self.filter.validate()?;
        let order = match self.filter.order {
            TaskOrder::Newest => "number DESC",
            TaskOrder::Oldest => "number",
            TaskOrder::Updated => "updated_at DESC, number DESC",
            TaskOrder::Priority => "priority DESC, number",
        };
        self.apply_filter(sql!(R, "WHERE project_id = $1 AND number > 0", self.project))
            .fetch_page_with_total(self.total, conn, order, window)
            .await
    }
}

/// Returns a page of the tasks that wait for a user, in the projects where `actor` may act.
pub async fn list_waiting_for_user(
    conn: &mut Conn,
    actor: ActorId,
    window: Pagination,
) -> Result<Page<TaskSummaryRow>> {
    sql!(
        TaskSummaryRow,
        "WHERE waiting_since IS NOT NULL AND board_column <> 'queued' AND project_id IN (
             SELECT project_id FROM members JOIN projects ON projects.id = project_id
             WHERE members.actor_id = $1 AND role <> 'viewer' AND projects.archived_at IS NULL)",
        actor
    )
    .fetch_page(conn, "waiting_since, id", window)
    .await
}

/// Returns `true` if any project of `actor` has a task.
pub async fn has_any_task(conn: &mut Conn, actor: ActorId) -> Result<bool> {
    sql!("SELECT id FROM tasks WHERE number > 0 AND project_id IN (SELECT project_id FROM members WHERE actor_id = $1) LIMIT 1", actor)
        .exists(conn)
        .await
}
