//! Links a task to the results of earlier tasks.

use super::TaskTransaction;
use crate::{
    model::{Result, TaskId, TaskInput},
    server::{store::inputs, workspace::input_files},
};

impl TaskTransaction<'_> {
    /// Makes `input_task`, another task of the same project, an input of this one.
    ///
    /// The workspace must have no file at `/task/inputs` or under the input's directory, which holds for a new task.
    pub(super) async fn add_input(&mut self, input_task: TaskId) -> Result<()> {
        inputs::insert(self.tx.conn(), self.task.id, input_task).await?;
        self.refresh_inputs().await.map(drop)
    }

    /// Selects the latest deliverable of each input task, and returns the inputs that have one.
    ///
    /// Each claim calls this, so an input that is delivered again changes at a claim and matches that claim's text.
    pub async fn refresh_inputs(&mut self) -> Result<Vec<TaskInput>> {
        let mut rows = inputs::list(self.tx.conn(), self.task.id).await?;
        for row in &mut rows {
            let latest_id = row.deliverables.last().map(|deliverable| deliverable.assignment_id);
            if row.deliverable_id != latest_id {
                row.deliverable_id = latest_id;
                inputs::update_deliverable(self.tx.conn(), self.task.id, row).await?;
                self.is_changed = true;
            }
        }
        Ok(rows.iter().filter_map(input_files::build_task_input).collect())
    }
}
