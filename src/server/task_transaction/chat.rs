//! Starts and ends chat turns. Each chat has its own task row, so claims, leases and requests work as on a task.

use serde_json::Value;

use super::{MessageAuthor, SYSTEM_AUTHOR_NAME, TaskTransaction};
use crate::{
    model::{AgentRole, AssignmentId, AssignmentStatus, MessageId, MessageKind, Result, TaskStatus, WakeReason},
    server::store::{
        UnixMillis,
        assignments::AssignmentRow,
        threads::{self, ThreadRow},
    },
};

impl TaskTransaction<'_> {
    /// Stores a user's message and starts a turn with the sender's permissions, preempting any open turn.
    pub async fn receive_message(&mut self, thread: &ThreadRow, sender: &str, text: &str) -> Result<MessageId> {
        if let Some(assignment) =
            self.open.iter().find(|assignment| assignment.status == AssignmentStatus::AwaitingApproval)
        {
            let notice =
                format!("The approval was withdrawn, and nothing was run, because {sender} sent a message instead.");
            self.append_message(
                &MessageAuthor::from_assignment(assignment, SYSTEM_AUTHOR_NAME),
                MessageKind::Notice,
                &notice,
                Value::Null,
            )
            .await?;
        }
        self.close_all_assignments(AssignmentStatus::Preempted).await?;
        self.reset_to_pending(WakeReason::Message).await?;
        self.task.created_by = sender.into();
        self.task.created_by_actor_id = self.actor_id;
        self.task.title.clone_from(&thread.title);
        self.insert_assignment(self.new_assignment(thread, WakeReason::Message)).await?;
        let author = MessageAuthor { thread_id: thread.id, assignment_id: None, name: sender.into() };
        self.append_message(&author, MessageKind::User, text, Value::Null).await
    }

    pub async fn end_chat_turn(&mut self, id: AssignmentId) -> Result<()> {
        self.set_assignment_status(id, AssignmentStatus::Completed).await?;
        self.close_task(TaskStatus::Completed, String::new()).await
    }

    pub(super) async fn fail_chat_turn(&mut self, id: AssignmentId, reason: String) -> Result<()> {
        let failed = self.set_assignment_status(id, AssignmentStatus::Failed).await?;
        self.append_message(
            &MessageAuthor::from_assignment(&failed, SYSTEM_AUTHOR_NAME),
            MessageKind::Notice,
            &reason,
            Value::Null,
        )
        .await?;
        self.close_task(TaskStatus::Failed, reason).await
    }

    /// Cancels the open turn, if any.
    pub async fn stop_chat(&mut self, author_name: &str) -> Result<()> {
        let Some(assignment) = self.open.first() else { return Ok(()) };
        let author = MessageAuthor::from_assignment(assignment, SYSTEM_AUTHOR_NAME);
        let reason = format!("Stopped by {author_name}.");
        self.append_message(&author, MessageKind::Notice, &reason, Value::Null).await?;
        self.close_task(TaskStatus::Cancelled, reason).await
    }

    /// Cancels this task's assignments, and opens one in which the chat of `author` acts as the coordinator.
    pub async fn take_over_as_coordinator(&mut self, author: &MessageAuthor) -> Result<AssignmentId> {
        self.close_all_assignments(AssignmentStatus::Cancelled).await?;
        let thread = threads::get(self.conn(), author.thread_id).await?;
        let assignment = AssignmentRow {
            role: AgentRole::Coordinator,
            status: AssignmentStatus::InProgress,
            agent_name: Some(author.name.clone()),
            claimed_at: Some(UnixMillis::now()),
            started_at: Some(UnixMillis::now()),
            ..self.new_assignment(&thread, WakeReason::Message)
        };
        let id = assignment.id;
        self.insert_assignment(assignment).await?;
        Ok(id)
    }
}
