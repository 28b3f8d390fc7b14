//! Undoes part of a task transaction, both in the database and in memory.

use super::TaskTransaction;
use crate::{
    model::Result,
    server::store::{Sql, assignments::AssignmentRow, tasks::TaskRow},
};

/// The in-memory state of a [`TaskTransaction`] at an SQL savepoint.
pub struct TaskSavepoint {
    task: TaskRow,
    open: Vec<AssignmentRow>,
    requests_changed: bool,
}

impl TaskTransaction<'_> {
    /// Executes the deferred statements, and creates a savepoint. The transaction's commit releases it.
    pub async fn create_savepoint(&mut self) -> Result<TaskSavepoint> {
        self.defer_statement(Sql::new("SAVEPOINT task_transaction", &[]));
        self.flush().await?;
        Ok(TaskSavepoint { task: self.task.clone(), open: self.open.clone(), requests_changed: self.requests_changed })
    }

    /// Undoes every change since `savepoint`. Change events stay queued, as they only cause an extra read.
    pub async fn roll_back_to(&mut self, savepoint: TaskSavepoint) -> Result<()> {
        self.deferred_statements.clear();
        Sql::new("ROLLBACK TO SAVEPOINT task_transaction", &[]).execute(self.conn()).await?;
        self.task = savepoint.task;
        self.open = savepoint.open;
        self.requests_changed = savepoint.requests_changed;
        Ok(())
    }
}
