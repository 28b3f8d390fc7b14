//! A project's monthly budget, and the pausing and resuming of work that waits for it or for a usage limit.

use crate::{
    model::{Budget, BudgetEdit, MemberRole, ProjectId, Result},
    server::{
        board::{Board, Caller, begin},
        budget::{Month, mark_budget_notifications_read, refresh_budget},
        store::{Conn, UnixMillis, assignments, budgets, usage},
    },
};

impl Board {
    pub async fn get_budget(&self, caller: &Caller, project: ProjectId) -> Result<Budget> {
        self.authorize_costs(caller, project).await?;
        load_budget(&mut *self.database().read_snapshot().await?, project).await
    }

    /// Sets the budget of `project`, or removes it if `edit` is `None`.
    pub async fn set_budget(&self, caller: &Caller, project: ProjectId, edit: Option<BudgetEdit>) -> Result<Budget> {
        self.authorize(caller, project, MemberRole::Owner).await?;
        edit.as_ref().map_or(Ok(()), BudgetEdit::validate)?;
        let mut command = begin!(self, caller, "set_budget", project, edit);
        if let Some(edit) = edit {
            budgets::set(command.conn(), project, edit.monthly_micros).await?;
            refresh_budget(&mut command.tx, project, UnixMillis::now()).await?;
        } else {
            budgets::delete(command.conn(), project).await?;
            mark_budget_notifications_read(&mut command.tx, project).await?;
        }
        let budget = load_budget(command.conn(), project).await?;
        command.commit(budget).await
    }

    /// Resets the budgets whose month ended before `now`, resumes the assignments that may continue, and pauses the
    /// queued ones of each project that has reached its budget.
    pub async fn update_paused_work(&self, now: jiff::Timestamp) -> Result<()> {
        let now = UnixMillis(now.as_millisecond());
        let warned_budgets = budgets::list_warned(&mut *self.database().read().await?).await?;
        let mut queued = Vec::new();
        for budget in warned_budgets {
            if budget.warned_until <= Some(now) {
                let mut tx = self.database().write().await?;
                refresh_budget(&mut tx, budget.project_id, now).await?;
                tx.commit().await?;
            } else if budget.reached_until.is_some() {
                queued
                    .extend(assignments::list_unpaused(&mut *self.database().read().await?, budget.project_id).await?);
            }
        }
        let resumable = assignments::list_resumable(&mut *self.database().read().await?, now).await?;
        let resumed = self
            .update_each_task(
                resumable,
                |(task, ..)| *task,
                |transaction, (_, id, retry_at)| Box::pin(transaction.unpause_assignment(id, retry_at)),
            )
            .await;
        self.update_each_task(
            queued,
            |(task, _)| *task,
            |transaction, (_, id)| Box::pin(transaction.pause_queued_assignment(id)),
        )
        .await
        .and(resumed)
    }
}

async fn load_budget(conn: &mut Conn, project: ProjectId) -> Result<Budget> {
    let period = Month::from_time(UnixMillis::now()).to_period()?;
    let budget = budgets::find(conn, project).await?;
    Ok(Budget {
        monthly_micros: budget.as_ref().map(|budget| budget.monthly_micros),
        is_reached: budget.is_some_and(|budget| budget.reached_until.is_some()),
        resets_at: period.end.into(),
        spent_micros: usage::sum_cost(conn, project, period).await?,
    })
}
