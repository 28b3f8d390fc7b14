//! The tools for messages, comments and notifications.

use serde_json::{Value, json};

use super::{TASK_ROLES, TaskAccess, Tool, ToolContext};
use crate::{
    model::{
        AgentRole, Author, AuthorKind, CommentId, MessageKind, NewComment, Result, RunEnd, Severity, Validator,
        request_types, validate_notification,
    },
    server::{json::to_value, task_transaction::PreparedComment},
};

request_types! {
    /// Adds a note to this thread's history of the task. Your later claims include it.
    pub struct LogMessage {
        text: String,
    }

    /// Answers in a chat, and ends your turn.
    pub struct Reply {
        /// Markdown.
        text: String,
    }

    /// Posts a comment that people see on the task. It interrupts nobody.
    pub struct PostComment {
        /// Markdown.
        body: String,
    }

    /// Sends a notification to the project's people, linked to this task. This run goes on.
    pub struct Notify {
        title: String,
        body: String,
        /// `info` by default.
        severity: Option<Severity>,
    }

    /// Marks comments as dealt with, so that later claims leave them out.
    pub struct ResolveComments {
        comment_ids: Vec<CommentId>,
    }
}

impl Tool for LogMessage {
    const NAME: &str = "log_message";

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let mut validator = Validator::default();
        let text = validator.validate_required_text("text", &self.text);
        let id = context
            .transaction
            .append_message(&context.to_message_author(), MessageKind::Log, &validator.into_result(text)?, Value::Null)
            .await?;
        Ok(json!({ "id": id }))
    }
}

impl Tool for Reply {
    const NAME: &str = "reply";
    const ROLES: &[AgentRole] = &[AgentRole::Conversation];
    const USES_APPROVAL_POLICY: bool = false;
    const ENDS_TURN: bool = true;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let mut validator = Validator::default();
        let text = validator.validate_required_text("text", &self.text);
        context.send_chat_reply(&validator.into_result(text)?).await?;
        Ok(json!({ "run": RunEnd::Ended }))
    }
}

impl Tool for PostComment {
    const NAME: &str = "post_comment";
    const TASK_ACCESS: TaskAccess = TaskAccess::Write;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let author = Author { kind: AuthorKind::Agent, name: context.agent.name.clone() };
        let comment = PreparedComment::new(
            context.transaction.task().reference(),
            author,
            None,
            &NewComment::note(self.body),
            false,
        )?;
        to_value(context.transaction.add_comment(comment, Vec::new()).await?)
    }
}

impl Tool for ResolveComments {
    const NAME: &str = "resolve_comments";
    const ROLES: &[AgentRole] = TASK_ROLES;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        context.transaction.resolve_comments(&self.comment_ids, context.thread_id).await?;
        Ok(json!({ "resolved": self.comment_ids }))
    }
}

impl Tool for Notify {
    const NAME: &str = "notify";

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let mut validator = Validator::default();
        let (title, body) = validate_notification(&self.title, &self.body, &mut validator);
        // Prefix the agent's name, so that it cannot impersonate a system notification.
        let title = validator.into_result(format!("{}: {title}", context.agent.name))?;
        let recipient_count =
            context.transaction.notify_members(title, &body, self.severity.unwrap_or(Severity::Info), None).await?;
        Ok(json!({ "notified": recipient_count }))
    }
}
