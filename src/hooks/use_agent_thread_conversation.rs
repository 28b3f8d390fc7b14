//! The hook for a thread's messages and chat actions.

use futures::{FutureExt, future::ready};
use leptos::prelude::*;

use super::{MessageQuery, Mutations, PollOptions, mutations::fingerprint_request, then_refetch};
use crate::{
    api,
    model::{
        AgentPresence, AnswerSubmission, ApprovalDecision, ApprovalSubmission, ChatAction, Error, ErrorCode, Message,
        MessageSource, PendingApproval, RequestFuture, Thread, ThreadId,
    },
};

/// Watches a thread's messages, including a model's streaming text. In a chat it can also send messages and responses.
///
/// ```no_run
/// # use leptos::prelude::*;
/// # use taskwatch::{components::MessageList, hooks::use_agent_thread_conversation, types::ThreadId};
/// #[component]
/// fn Transcript(thread_id: ThreadId) -> impl IntoView {
///     let chat = use_agent_thread_conversation(thread_id);
///     view! { <Suspense><MessageList messages=chat.messages drafts=chat.drafts /></Suspense> }
/// }
/// ```
///
/// On the server it loads the latest 50 messages once. Its callbacks are for the browser.
pub fn use_agent_thread_conversation(thread_id: ThreadId) -> UseAgentThreadConversationReturn {
    use_agent_thread_conversation_with_options(thread_id, PollOptions::default())
}

/// Like [`use_agent_thread_conversation`], with custom poll `options`.
pub fn use_agent_thread_conversation_with_options(
    thread_id: ThreadId,
    options: PollOptions,
) -> UseAgentThreadConversationReturn {
    let message_query = MessageQuery::new(MessageSource::Thread(thread_id), options);
    let mutations = Mutations::persistent(&thread_id);
    let query = message_query.query;
    let refetch = message_query.refetch();
    let act = move |action: ChatAction| {
        let mutation = mutations.send(fingerprint_request(&action, &[]), async move |operation_id| {
            api::act_in_chat(thread_id, action, Some(operation_id)).await?;
            Ok(())
        });
        then_refetch(mutation, refetch)
    };
    let get_chat = move || query.peek(|feed| feed.thread.clone()?.chat).flatten();

    UseAgentThreadConversationReturn {
        messages: message_query.messages(),
        drafts: message_query.drafts(),
        thread: Signal::derive(move || query.with(|feed| feed.thread.clone())),
        waits_for: Signal::derive(move || query.with(|feed| feed.waits_for.clone())),
        may_write: Signal::derive(move || query.with(|feed| feed.may_write)),
        has_more: message_query.has_more(),
        loading: Signal::derive(move || query.is_loading()),
        error: Signal::derive(move || query.error()),
        load_more: message_query.load_more(),
        send_message: Callback::new(move |message| act(ChatAction::NewMessage { message })),
        submit_answer: Callback::new(move |mut answer: AnswerSubmission| {
            answer.pending_question_id = answer.pending_question_id.or_else(|| Some(get_chat()?.pending_question?.id));
            act(ChatAction::Answer(answer))
        }),
        submit_approval: Callback::new(move |approvals| match get_chat().and_then(|chat| chat.pending_approval) {
            Some(PendingApproval { request_message_id, .. }) => {
                act(ChatAction::ApprovalResponse(ApprovalSubmission { request_message_id, approvals }))
            }
            None => {
                ready(Err(ErrorCode::StaleRequest.with_message("No approval is pending in this chat."))).boxed_local()
            }
        }),
        stop: Callback::new(move |()| act(ChatAction::Cancel {})),
        refetch,
    }
}

/// The signals and callbacks of [`use_agent_thread_conversation`].
#[derive(Clone, Copy)]
pub struct UseAgentThreadConversationReturn {
    /// The loaded messages, oldest first.
    pub messages: Signal<Vec<Message>>,
    /// The messages that a model is streaming now. They require push.
    pub drafts: Signal<Vec<Message>>,
    /// The thread. For a chat, it includes the turn's status and any open question or approval.
    pub thread: Signal<Option<Thread>>,
    /// The agent that an unclaimed chat turn waits for.
    pub waits_for: Signal<Option<AgentPresence>>,
    /// Whether the user may write in the thread. It is `false` for the viewer role.
    pub may_write: Signal<bool>,
    /// `true` if `load_more` has more to load.
    pub has_more: Signal<bool>,
    /// `true` until the initial load has succeeded or failed.
    pub loading: Signal<bool>,
    /// The error of the latest fetch. The other signals keep their last values.
    pub error: Signal<Option<Error>>,
    /// Loads 50 older messages.
    pub load_more: Callback<(), RequestFuture>,
    /// Sends a Markdown message, which replaces any running or waiting turn.
    pub send_message: Callback<String, RequestFuture>,
    /// Answers the open question.
    pub submit_answer: Callback<AnswerSubmission, RequestFuture>,
    /// Decides the open approval, and fails when there is none.
    pub submit_approval: Callback<Vec<ApprovalDecision>, RequestFuture>,
    /// Cancels the running or waiting turn.
    pub stop: Callback<(), RequestFuture>,
    /// Fetches now, and restarts the timer.
    pub refetch: Callback<(), RequestFuture>,
}
