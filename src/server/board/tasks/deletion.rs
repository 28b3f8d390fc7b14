//! Permanent deletion of tasks and projects, and cleanup of expired rows and unused blobs.

use crate::{
    model::{Done, MemberRole, ProjectId, Result, TaskRef},
    server::{
        board::{Board, Caller, begin, command_transaction::CommandTransaction},
        store::{ChangeEvent, deletion},
    },
};

impl Board {
    pub async fn delete_task(&self, caller: &Caller, task: TaskRef) -> Result<Done> {
        self.authorize(caller, task.project_id, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "delete_task", task);
        self.database().delete_rows(command.conn(), async |conn| deletion::delete_task(conn, task).await).await?;
        self.commit_deletion(command).await
    }

    pub async fn delete_project(&self, caller: &Caller, project: ProjectId) -> Result<Done> {
        self.authorize(caller, project, MemberRole::Owner).await?;
        let mut command = begin!(self, caller, "delete_project", project);
        self.database().delete_rows(command.conn(), async |conn| deletion::delete_project(conn, project).await).await?;
        self.commit_deletion(command).await
    }

    /// Commits `command`, invalidates every cache, and wakes the cleanup job.
    async fn commit_deletion(&self, mut command: CommandTransaction) -> Result<Done> {
        command.tx.publish_on_commit(ChangeEvent::InvalidateAll);
        let response = command.commit(Done {}).await?;
        self.cleanup_trigger().notify_one();
        Ok(response)
    }

    /// Deletes expired rows and unused blobs. Returns `false` if it must run again soon, as during a backup.
    pub async fn clean_up(&self) -> Result<bool> {
        loop {
            let mut tx = self.database().write().await?;
            let deleted_count = deletion::delete_expired_batch(tx.conn()).await?;
            tx.commit().await?;
            if deleted_count == 0 {
                break;
            }
        }
        let is_finished = self.blobs().collect_garbage(self.database()).await?;
        self.database().purge_deleted_rows().await?;
        self.blobs().register_orphan_blobs(self.database()).await?;
        Ok(is_finished)
    }
}
