//! Commands with which people and backends create and change tasks.

use super::{comments, input_responses};
use crate::{
    model::{
        ApprovalMode, Error, ErrorCode, EventDetail, EventKind, MemberRole, NewTask, ProjectId, Result, Task,
        TaskAction, TaskEdit, TaskId, TaskRef, TaskStatus, WakeReason, require_unchanged,
    },
    server::{
        board::{Board, Caller, begin},
        store::{Conn, Tx, UnixMillis, task_lists, tasks},
        task_transaction::{TaskCreator, TaskTransaction},
        text::markdown,
        workspace::{Upload, staged_io::StagedIo},
    },
};

impl Board {
    /// Creates a task in `project`. Its attachments are those of `new.attachments_from`, followed by `uploads`.
    pub async fn create_task(
        &self,
        caller: &Caller,
        project: ProjectId,
        new: NewTask,
        mut uploads: Vec<Upload>,
    ) -> Result<Task> {
        self.authorize(caller, project, MemberRole::Member).await?;
        self.database().require_free_space()?;
        let mut command = begin!(self, caller, "create_task", project, new, uploads);
        if let Some(source) = new.attachments_from {
            uploads.splice(..0, copy_attachments(command.conn(), project, source).await?);
        }
        let creator = TaskCreator { name: caller.author().name, actor_id: caller.actor_id(), family_id: None };
        let mut transaction = TaskTransaction::create(self.config(), &mut command.tx, project, &new, creator).await?;
        let attachments = transaction.attach_uploads(uploads).await?;
        transaction.task_mut().attachments = attachments;
        let task = transaction.save().await?;
        command.commit(task.into()).await
    }

    /// Applies `action` to `task`. `uploads` are used only by an edit.
    pub async fn apply_task_action(
        &self,
        caller: &Caller,
        task: TaskRef,
        action: TaskAction,
        uploads: Vec<Upload>,
    ) -> Result<Task> {
        let (role, _) = self.authorize_task(caller, task, MemberRole::Member).await?;
        let creates_grant = match &action {
            TaskAction::Approve(submission) => {
                submission.approvals.iter().any(|approval| approval.mode == ApprovalMode::AllowAlways)
            }
            _ => false,
        };
        if creates_grant && caller.scope().is_some_and(|scope| scope.task_id.is_some()) {
            return Err(
                ErrorCode::Forbidden.with_message("A token for one task cannot allow a tool always. Allow it once.")
            );
        }
        // An approved tool call may read or write a file.
        let staged = StagedIo::default();
        loop {
            let result = self.try_apply_action(caller, task, role, action.clone(), uploads.clone(), &staged).await;
            if !self.stage_missing(&staged).await? {
                return result;
            }
        }
    }

    /// Makes one attempt at `action` in a transaction. It fails if it needs a blob that is not yet in `staged`.
    async fn try_apply_action(
        &self,
        caller: &Caller,
        task: TaskRef,
        role: MemberRole,
        action: TaskAction,
        uploads: Vec<Upload>,
        staged: &StagedIo,
    ) -> Result<Task> {
        let mut command = begin!(self, caller, task, action, uploads);
        let mut transaction = TaskTransaction::begin_as_caller(caller, self, &mut command.tx, task.task_id).await?;
        transaction.staged = staged.clone();
        let author_name = caller.author().name;
        match action {
            TaskAction::Edit(edit) => apply_edit(&mut transaction, edit.validate()?, uploads, &author_name).await?,
            TaskAction::Answer(submission) => {
                input_responses::apply_answer(&mut transaction, &submission, &author_name).await?
            }
            TaskAction::Approve(submission) => {
                transaction = input_responses::apply_decisions(transaction, &submission, &author_name).await?
            }
            TaskAction::RunNow => transaction.run_now(&author_name).await?,
            TaskAction::Cancel => cancel_task(&mut transaction, &author_name).await?,
            TaskAction::Archive => archive_task(&mut transaction, &author_name).await?,
            TaskAction::Unarchive => unarchive_task(&mut transaction, &author_name).await?,
            TaskAction::EditComment(id, edit) => comments::edit_comment(&mut transaction, caller, id, &edit).await?,
            TaskAction::DeleteComment(id) => comments::delete_comment(&mut transaction, caller, id).await?,
            TaskAction::RemoveUpload(path) => {
                comments::remove_upload(&mut transaction, &path, role, &author_name).await?
            }
        }
        let task = transaction.save().await?;
        command.commit(task.into()).await
    }
}

impl<'t> TaskTransaction<'t> {
    /// Begins a change that `caller` makes to `task`, which resets the task family's count of unattended turns.
    pub(in crate::server::board) async fn begin_as_caller(
        caller: &Caller,
        board: &'t Board,
        tx: &'t mut Tx,
        task: TaskId,
    ) -> Result<Self> {
        let mut transaction = Self::begin(board.config(), tx, task).await?;
        transaction.actor_id = caller.actor_id();
        transaction.defer_statement(tasks::reset_unattended_turns_statement(transaction.task().family_id));
        Ok(transaction)
    }

    pub(super) async fn reopen(&mut self, author_name: &str) -> Result<()> {
        self.record_event(author_name, EventKind::Reopened, "reopened the task".into(), Vec::new()).await?;
        self.restart_task(WakeReason::Reopened).await
    }
}

/// Returns the attachments of the task `source`, which must be in `project`, as uploads that share their blobs.
async fn copy_attachments(conn: &mut Conn, project: ProjectId, source: TaskId) -> Result<Vec<Upload>> {
    let source = Some(tasks::get(conn, source).await?)
        .filter(|source| source.project_id == project && source.chat_thread_id().is_none());
    Ok(source.ok_or_else(|| Error::not_found("task"))?.attachments.into_iter().map(Upload::from).collect())
}

/// Applies `edit` and `uploads`. Reopens the task if requested; otherwise a changed brief restarts or preempts its
/// work.
async fn apply_edit(
    transaction: &mut TaskTransaction<'_>,
    edit: TaskEdit,
    uploads: Vec<Upload>,
    author_name: &str,
) -> Result<()> {
    require_unchanged(edit.expected.as_ref(), Task::from(transaction.task().clone()).to_edit())?;
    transaction.edit_schedule(&edit, author_name).await?;
    let mut details = Vec::new();
    if let Some(title) = edit.title.filter(|title| *title != transaction.task().title) {
        details
            .push(EventDetail::from_text("Title before", &std::mem::replace(&mut transaction.task_mut().title, title)));
    }
    if let Some(description) = edit.description.filter(|description| *description != transaction.task().description) {
        transaction.task_mut().description_html =
            markdown::render_for_task(transaction.task().reference(), &description, &[]);
        details.push(EventDetail::from_text(
            "Description before",
            &std::mem::replace(&mut transaction.task_mut().description, description),
        ));
    }
    for attachment in transaction.attach_uploads(uploads).await? {
        details.push(EventDetail::from_text("Attached", &attachment.original_name));
        transaction.task_mut().attachments.push(attachment);
    }
    let brief_changed = !details.is_empty();
    if let Some(priority) = edit.priority.filter(|priority| *priority != transaction.task().priority) {
        details.push(EventDetail::from_text("Priority", &format!("{} to {priority}", transaction.task().priority)));
        transaction.set_priority(priority).await?;
    }
    if !details.is_empty() {
        let task = transaction.task().clone();
        task_lists::update_search_index(transaction.conn(), &task).await?;
        transaction.record_event(author_name, EventKind::Edited, "edited the task".into(), details).await?;
    }

    let status = &transaction.task().status;
    if edit.status.is_some() && status.is_terminal() {
        transaction.reopen(author_name).await
    } else if edit.status.is_some() && *status != TaskStatus::Pending {
        Err(ErrorCode::Conflict
            .with_message(format!("Only a task that has ended can be reopened; this one is {status}.")))
    } else if brief_changed && transaction.is_awaiting_comment() {
        transaction.restart_task(WakeReason::Edited).await
    } else if brief_changed {
        transaction.preempt_running_assignments(WakeReason::Edited).await
    } else {
        Ok(())
    }
}

/// Cancels the task. Succeeds if it is already cancelled, and fails if it ended with another status.
async fn cancel_task(transaction: &mut TaskTransaction<'_>, author_name: &str) -> Result<()> {
    match &transaction.task().status {
        TaskStatus::Cancelled => Ok(()),
        status if status.is_terminal() => {
            Err(ErrorCode::TaskClosed.with_message(format!("The task has already ended as {status}.")))
        }
        _ => {
            transaction
                .record_event(author_name, EventKind::Cancelled, "cancelled the task".into(), Vec::new())
                .await?;
            transaction.close_task(TaskStatus::Cancelled, format!("Cancelled by {author_name}.")).await
        }
    }
}

/// Archives the task, and first cancels it if it has not ended.
async fn archive_task(transaction: &mut TaskTransaction<'_>, author_name: &str) -> Result<()> {
    if !transaction.task().status.is_terminal() {
        transaction.close_task(TaskStatus::Cancelled, format!("Archived by {author_name}.")).await?;
    }
    if transaction.task().archived_at.is_none() {
        transaction.task_mut().archived_at = Some(UnixMillis::now());
        transaction.record_event(author_name, EventKind::Archived, "archived the task".into(), Vec::new()).await?;
    }
    Ok(())
}

async fn unarchive_task(transaction: &mut TaskTransaction<'_>, author_name: &str) -> Result<()> {
    if transaction.task().archived_at.is_none() {
        return Ok(());
    }
    transaction.task_mut().archived_at = None;
    transaction.record_event(author_name, EventKind::Unarchived, "unarchived the task".into(), Vec::new()).await
}
