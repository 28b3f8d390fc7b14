//! Posts, edits and deletes comments, and removes uploads.

use crate::{
    model::{
        Attachment, Comment, CommentEdit, CommentId, Error, ErrorCode, EventDetail, EventKind, MemberRole, NewComment,
        Result, SafeHtml, TaskRef, TaskStatus, WakeReason, WorkspacePath,
    },
    server::{
        board::{Board, Caller, begin},
        store::{
            UnixMillis,
            comments::{self, CommentRow},
            projects,
        },
        task_transaction::{PreparedComment, TaskTransaction},
        text::markdown,
        workspace::Upload,
    },
};

impl Board {
    /// Adds `comment` to `task`. Depending on its flags and the task's status, it reopens, restarts or preempts the
    /// work.
    pub async fn post_comment(
        &self,
        caller: &Caller,
        task: TaskRef,
        comment: NewComment,
        uploads: Vec<Upload>,
    ) -> Result<Comment> {
        self.authorize_task(caller, task, MemberRole::Member).await?;
        self.database().require_free_space()?;
        let prepared = PreparedComment::new(task, caller.author(), caller.actor_id(), &comment, !uploads.is_empty())?;
        let mut command = begin!(self, caller, "post_comment", task, comment, uploads);
        let mut transaction = TaskTransaction::begin_as_caller(caller, self, &mut command.tx, task.task_id).await?;
        let attachments = transaction.attach_uploads(uploads).await?;
        let posted = transaction.add_comment(prepared, attachments).await?;
        if comment.reopens() && transaction.task().status.is_terminal() {
            transaction.reopen(&posted.author.name).await?;
        } else if comment.interrupts() && is_restarted_by_comment(&mut transaction).await? {
            transaction.restart_task(WakeReason::Comment).await?;
        } else if comment.require_open == Some(true) && transaction.task().status.is_terminal() {
            let status = &transaction.task().status;
            let message =
                format!("The task has ended as {status}, so no agent would read this. Request changes, or add a note.");
            return Err(ErrorCode::TaskClosed.with_message(message));
        } else if comment.interrupts() {
            transaction.preempt_running_assignments(WakeReason::Comment).await?;
        }
        transaction.save().await?;
        command.commit(posted).await
    }
}

/// Returns `true` if the task is waiting for a comment, or is blocked and neither it nor its project is archived.
async fn is_restarted_by_comment(transaction: &mut TaskTransaction<'_>) -> Result<bool> {
    let project = transaction.task().project_id;
    let is_blocked = transaction.task().status == TaskStatus::Blocked && transaction.task().archived_at.is_none();
    Ok(transaction.is_awaiting_comment()
        || is_blocked && projects::get(transaction.conn(), project).await?.archived_at.is_none())
}

/// Returns the comment `id`. Fails if it is deleted, or if `caller` is not its author.
async fn get_own_comment(transaction: &mut TaskTransaction<'_>, caller: &Caller, id: CommentId) -> Result<CommentRow> {
    let task = transaction.task().id;
    let comment = comments::find(transaction.conn(), task, id).await?.filter(|comment| comment.deleted_at.is_none());
    let comment = comment.ok_or_else(|| Error::not_found("comment"))?;
    let is_own = comment.actor_id == caller.actor_id() && comment.author_kind == caller.author().kind;
    if !is_own {
        return Err(ErrorCode::Forbidden.with_message("Only its author may change a comment."));
    }
    Ok(comment)
}

/// Stores the changed `comment`. If it is interrupting and unresolved, preempts the agent, which may be using the old
/// text.
async fn store_revision(transaction: &mut TaskTransaction<'_>, mut comment: CommentRow) -> Result<()> {
    transaction.update_comment(&mut comment).await?;
    if comment.interrupts && comment.resolved_at.is_none() {
        transaction.preempt_running_assignments(WakeReason::Comment).await
    } else {
        Ok(())
    }
}

/// Replaces the body of the caller's own comment `id`.
pub async fn edit_comment(
    transaction: &mut TaskTransaction<'_>,
    caller: &Caller,
    id: CommentId,
    edit: &CommentEdit,
) -> Result<()> {
    let comment = get_own_comment(transaction, caller, id).await?;
    let body = NewComment::note(edit.body.clone()).validate(!comment.attachments.is_empty())?.body;
    if body == comment.body {
        return Ok(());
    }
    transaction
        .record_event(&caller.author().name, EventKind::CommentEdited, "edited a comment".into(), Vec::new())
        .await?;
    let body_html = markdown::render_for_task(transaction.task().reference(), &body, &[]);
    store_revision(transaction, CommentRow { body_html, body, edited_at: Some(UnixMillis::now()), ..comment }).await
}

/// Erases the body and attachments of the caller's own comment `id`, and marks its row as deleted.
pub async fn delete_comment(transaction: &mut TaskTransaction<'_>, caller: &Caller, id: CommentId) -> Result<()> {
    let comment = get_own_comment(transaction, caller, id).await?;
    for attachment in &comment.attachments {
        transaction.remove_attachment(attachment).await?;
    }
    transaction
        .record_event(&caller.author().name, EventKind::CommentDeleted, "deleted a comment".into(), Vec::new())
        .await?;
    let erased = CommentRow {
        body: String::new(),
        body_html: SafeHtml::default(),
        attachments: Vec::new(),
        deleted_at: Some(UnixMillis::now()),
        ..comment
    };
    store_revision(transaction, erased).await
}

/// Removes the attachment at `path` from the task or one of its comments. Only its uploader or an owner may do so.
pub async fn remove_upload(
    transaction: &mut TaskTransaction<'_>,
    path: &str,
    role: MemberRole,
    author_name: &str,
) -> Result<()> {
    let path = WorkspacePath::parse(path)?;
    let task = transaction.task().id;
    let take_attachment =
        |attachments: &mut Vec<Attachment>| attachments.extract_if(.., |file| file.path == path.as_str()).next();
    let (attachment, comment) = match take_attachment(&mut transaction.task_mut().attachments) {
        Some(attachment) => (attachment, None),
        None => {
            let mut comments = comments::list_with_attachments(transaction.conn(), task).await?.into_iter();
            let found =
                comments.find_map(|mut comment| Some((take_attachment(&mut comment.attachments)?, Some(comment))));
            found.ok_or_else(|| Error::not_found(&format!("upload: {path}")))?
        }
    };
    if role != MemberRole::Owner && attachment.uploaded_by != transaction.actor_id {
        return Err(ErrorCode::Forbidden.with_message("Only its uploader or an owner may remove a file."));
    }
    transaction.remove_attachment(&attachment).await?;
    transaction
        .record_event(
            author_name,
            EventKind::UploadRemoved,
            "removed a file".into(),
            vec![EventDetail::from_text("File", &attachment.original_name)],
        )
        .await?;
    match comment {
        Some(comment) => store_revision(transaction, comment).await,
        None => transaction.preempt_running_assignments(WakeReason::Edited).await,
    }
}
