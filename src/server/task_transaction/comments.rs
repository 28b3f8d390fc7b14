//! Adds, updates and resolves comments.

use super::TaskTransaction;
use crate::{
    model::{
        ActorId, Attachment, Author, AuthorKind, Comment, CommentId, EventKind, NewComment, Result, SafeHtml, TaskRef,
        ThreadId, Validator, limits,
    },
    server::{
        store::{
            Record, UnixMillis,
            comments::{self, CommentRow},
            new_id,
        },
        text::markdown,
    },
};

/// A validated comment. Its Markdown is rendered before the task is locked.
pub struct PreparedComment {
    pub author: Author,
    pub actor_id: Option<ActorId>,
    pub comment: NewComment,
    html: SafeHtml,
}

impl PreparedComment {
    pub fn new(
        task: TaskRef,
        author: Author,
        actor_id: Option<ActorId>,
        comment: &NewComment,
        has_files: bool,
    ) -> Result<Self> {
        let comment = comment.validate(has_files)?;
        Ok(Self { author, actor_id, html: markdown::render_for_task(task, &comment.body, &[]), comment })
    }
}

impl TaskTransaction<'_> {
    pub async fn add_comment(&mut self, prepared: PreparedComment, attachments: Vec<Attachment>) -> Result<Comment> {
        let now = UnixMillis::now();
        let row = CommentRow {
            id: new_id(),
            task_id: self.task.id,
            version: self.task_mut().version.next(),
            actor_id: prepared.actor_id,
            author_kind: prepared.author.kind,
            author_name: prepared.author.name,
            interrupts: prepared.comment.interrupts(),
            created_at: now,
            updated_at: now,
            resolved_at: None,
            resolved_by_thread_id: None,
            edited_at: None,
            deleted_at: None,
            attachments,
            body: prepared.comment.body,
            body_html: prepared.html,
        };
        self.defer_statement(row.insert_statement());
        let summary = if row.interrupts || row.author_kind == AuthorKind::Agent { "commented" } else { "added a note" };
        self.record_event(&row.author_name, EventKind::Commented, summary.into(), Vec::new()).await?;
        Ok(row.into())
    }

    pub async fn update_comment(&mut self, comment: &mut CommentRow) -> Result<()> {
        comment.version = self.task_mut().version.next();
        comment.updated_at = UnixMillis::now();
        comment.update(self.conn()).await
    }

    /// Marks the comments `ids` as resolved by `thread_id`. Writes nothing if any id is not on this task.
    pub async fn resolve_comments(&mut self, ids: &[CommentId], thread_id: ThreadId) -> Result<()> {
        let mut validator = Validator::default();
        let mut unresolved = Vec::new();
        if validator.validate_max("comment_ids", ids.len(), limits::MAX_PAGE_ROWS as usize, "ids") {
            for &id in ids {
                match comments::find(self.tx.conn(), self.task.id, id).await? {
                    Some(comment) => unresolved.extend(comment.resolved_at.is_none().then_some(comment)),
                    None => {
                        validator.add_error("comment_ids", format!("has {id}, which is not a comment on this task"))
                    }
                }
            }
        }
        for mut comment in validator.into_result(unresolved)? {
            comment.resolved_at = Some(UnixMillis::now());
            comment.resolved_by_thread_id = Some(thread_id);
            self.update_comment(&mut comment).await?;
        }
        Ok(())
    }
}
