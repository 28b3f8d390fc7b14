//! Message queries for tasks and threads, and chat commands.

use super::threads::insert_thread;
use crate::{
    model::{
        AgentId, ChatAction, Error, ErrorCode, MemberRole, Message, MessageFeed, MessageId, MessageKind, MessageRange,
        MessageSource, ProjectId, Result, TaskStatus, Thread, ThreadId, ThreadPurpose, ThreadSettings, Topic,
        Validator, Versioned, text,
    },
    server::{
        board::{Board, Caller, begin, tasks::input_responses},
        page_budget,
        store::{
            ChangeEvent, Record, Tx, messages, tasks,
            threads::{self, ThreadRow},
        },
        task_transaction::TaskTransaction,
    },
};

const MAX_LISTED_CHATS: u32 = 100;
const MAX_CHAT_TITLE_CHARS: usize = 60;

impl Board {
    /// Checks that `caller` may read the messages of `source`, and returns their role in its project.
    pub(in crate::server::board) async fn authorize_messages(
        &self,
        caller: &Caller,
        source: MessageSource,
    ) -> Result<MemberRole> {
        match source {
            MessageSource::Task(task) => Ok(self.authorize_task(caller, task, MemberRole::Viewer).await?.0),
            MessageSource::Thread(id) => {
                let thread = self.authorize_thread(caller, id, MemberRole::Viewer).await?;
                self.authorize(caller, thread.project_id, MemberRole::Viewer).await
            }
        }
    }

    /// Returns the newest messages in `range` or, given only `after_id`, those right after it. The flag is `true` if
    /// more exist.
    pub async fn list_messages(
        &self,
        caller: &Caller,
        source: MessageSource,
        range: MessageRange,
    ) -> Result<(Vec<Message>, bool)> {
        self.authorize_messages(caller, source).await?;
        let takes_newest = range.after_id.is_none() || range.before_id.is_some();
        messages::list(&mut *self.database().read().await?, source, range, takes_newest).await
    }

    /// Returns the newest messages in `range`, with the partial messages and, for a thread, its current state.
    pub async fn get_message_feed(
        &self,
        caller: &Caller,
        source: MessageSource,
        range: MessageRange,
    ) -> Result<Versioned<MessageFeed>> {
        let read = async {
            let may_write = self.authorize_messages(caller, source).await? >= MemberRole::Member;
            // A partial message is removed only after it is stored, so reading partial ones first misses no text.
            let mut drafts = self.caches().partial_messages.list(source);
            let mut thread = match source {
                MessageSource::Thread(id) => Some(self.get_thread(caller, id).await?),
                MessageSource::Task(_) => None,
            };
            let waits_for = match &thread {
                Some(Thread { id, chat: Some(chat), .. }) if chat.turn_status.is_unclaimed() => {
                    self.find_awaited_agent(tasks::get_chat_task_id(*id)).await?
                }
                _ => None,
            };
            let (mut messages, mut has_more) =
                messages::list(&mut *self.database().read().await?, source, range, true).await?;
            has_more |= page_budget::keep_newest(&mut messages);
            for message in messages.iter_mut().filter(|message| message.kind == MessageKind::Reply) {
                if let Some(reply) = message.data.as_object_mut() {
                    reply.remove("approvals");
                }
            }
            let approval = thread.as_mut().and_then(|thread| thread.chat.as_mut()?.pending_approval.as_mut());
            if let Some(approval) = approval {
                page_budget::abbreviate_approval(approval);
            }
            drafts.retain(|draft| !messages.iter().any(|stored| stored.id > draft.id && stored.text == draft.text));
            Ok(MessageFeed { messages, has_more, drafts, thread, waits_for, may_write })
        };
        self.read_versioned(caller, Topic::Messages(source), read).await
    }

    /// Returns the id and title of the chats in `project`, up to [`MAX_LISTED_CHATS`].
    pub async fn list_chats(&self, caller: &Caller, project: ProjectId) -> Result<Versioned<Vec<(ThreadId, String)>>> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        self.read_versioned_settings(async {
            threads::list_latest_chats(&mut *self.database().read().await?, project, MAX_LISTED_CHATS).await
        })
        .await
    }

    /// Creates a chat whose title is the start of `message`, and sends `message` to it.
    pub async fn start_chat(&self, caller: &Caller, project: ProjectId, message: String) -> Result<ThreadId> {
        self.authorize(caller, project, MemberRole::Member).await?;
        let mut command = begin!(self, caller, "start_chat", project, message);
        let settings = ThreadSettings {
            title: Some(text::truncate_chars(&text::join_lines(&validate_message(&message)?), MAX_CHAT_TITLE_CHARS)),
            thread_purpose: Some(ThreadPurpose::Conversation),
            ..ThreadSettings::default()
        };
        let thread = insert_thread(command.conn(), caller, project, settings).await?.id;
        self.apply_to_chat(caller, &mut command.tx, thread, ChatAction::NewMessage { message }).await?;
        command.tx.publish_on_commit(ChangeEvent::SettingsChanged);
        command.commit(thread).await
    }

    /// Applies `action` to the chat `id`. Returns the turn's new status, and the id of the message if one was sent.
    ///
    /// Fails if `expected_agent` is given and is not the thread's agent.
    pub async fn apply_chat_action(
        &self,
        caller: &Caller,
        id: ThreadId,
        expected_agent: Option<AgentId>,
        action: ChatAction,
    ) -> Result<(TaskStatus, Option<MessageId>)> {
        let thread = self.authorize_thread(caller, id, MemberRole::Member).await?;
        if expected_agent.is_some_and(|agent| Some(agent) != thread.agent_id) {
            return Err(Error::invalid("agent_id", "is not this thread's agent; update the thread to change it"));
        }
        if thread.purpose != ThreadPurpose::Conversation {
            return Err(ErrorCode::Conflict.with_message(
                "Only a conversation thread takes messages. To reach this thread, comment on one of its tasks.",
            ));
        }
        let mut command = begin!(self, caller, "act_in_chat", id, action);
        let outcome = self.apply_to_chat(caller, &mut command.tx, id, action).await?;
        command.commit(outcome).await
    }

    async fn apply_to_chat(
        &self,
        caller: &Caller,
        tx: &mut Tx,
        id: ThreadId,
        action: ChatAction,
    ) -> Result<(TaskStatus, Option<MessageId>)> {
        let mut transaction = TaskTransaction::begin_as_caller(caller, self, tx, tasks::get_chat_task_id(id)).await?;
        let author_name = caller.author().name;
        let mut message_id = None;
        match action {
            ChatAction::NewMessage { message } => {
                self.database().require_free_space()?;
                let thread = lock_chat_with_agent(&mut transaction, id).await?;
                message_id =
                    Some(transaction.receive_message(&thread, &author_name, &validate_message(&message)?).await?);
            }
            ChatAction::Answer(submission) => {
                input_responses::apply_answer(&mut transaction, &submission, &author_name).await?
            }
            ChatAction::ApprovalResponse(submission) => {
                transaction = input_responses::apply_decisions(transaction, &submission, &author_name).await?
            }
            ChatAction::Cancel {} => transaction.stop_chat(&author_name).await?,
        }
        Ok((transaction.save().await?.status, message_id))
    }
}

fn validate_message(message: &str) -> Result<String> {
    let mut validator = Validator::default();
    let message = validator.validate_required_text("message", message);
    validator.into_result(message)
}

/// Locks the chat `id`, and assigns it the coordinator's agent if it has none. Fails if it is archived.
async fn lock_chat_with_agent(transaction: &mut TaskTransaction<'_>, id: ThreadId) -> Result<ThreadRow> {
    let mut thread = threads::lock(transaction.conn(), id).await?;
    if thread.archived_at.is_some() {
        return Err(ErrorCode::Conflict.with_message("This chat is archived. Start a new one."));
    }
    if thread.agent_id.is_none() {
        let agent = threads::get_coordinator(transaction.conn(), thread.project_id).await?.agent_id;
        let reason = "This project has no agent. An owner chooses one for the coordinator in the project's settings.";
        thread.agent_id = Some(agent.ok_or_else(|| ErrorCode::Conflict.with_message(reason))?);
        thread.update(transaction.conn()).await?;
    }
    Ok(thread)
}
