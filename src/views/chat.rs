//! The chat view.

use leptos::prelude::*;

use super::{FetchError, PageTitle, create_arguments_loader, provide_notices, render_skeleton};
use crate::{
    client::{tr, tr_format},
    components::{ApprovalCard, MessageForm, MessageList, PendingQuestionCard},
    hooks::use_agent_thread_conversation,
    model::{AgentPresence, ThreadId},
};

/// A complete chat: its messages, any pending question or approval, and the message form.
#[component]
pub fn Chat(thread_id: ThreadId) -> impl IntoView {
    let conversation = use_agent_thread_conversation(thread_id);
    let notices = provide_notices();
    let state = move || conversation.thread.get()?.chat;
    let read_only = Signal::derive(move || !conversation.may_write.get() || state().is_none());
    let is_busy = Signal::derive(move || state().is_some_and(|state| !state.turn_status.is_terminal()));
    let title = Signal::derive(move || conversation.thread.get().map_or(tr("Chat").into(), |thread| thread.title));
    let question = Memo::new(move |_| state()?.pending_question);
    let approval = Memo::new(move |_| state()?.pending_approval);
    let status_text = move || {
        let state = state().filter(|_| is_busy.get() && conversation.drafts.read().is_empty())?;
        match conversation.waits_for.get() {
            _ if state.pending_question.is_some() || state.pending_approval.is_some() => None,
            Some(AgentPresence { name, is_connected: false, .. }) => {
                Some(tr_format("Waiting for {} to connect.", &[&name.unwrap_or_default()]))
            }
            _ => Some(state.progress.unwrap_or(tr("Working…").into())),
        }
    };
    view! {
        <section class="tw-root tw-chat" aria-label=tr("Chat")>
            <Suspense fallback=render_skeleton>
                <FetchError
                    error=conversation.error
                    has_data=Signal::derive(move || conversation.thread.read().is_some())
                    on_retry=conversation.refetch
                />
                <PageTitle text=title />
                <h1 dir="auto">{title}</h1>
                // The flex direction is reversed, so that the browser keeps the log scrolled to the end.
                <div class="tw-chat-log" role="log" aria-label=tr("Conversation") tabindex="0">
                    <div>
                        <MessageList
                            messages=conversation.messages
                            drafts=conversation.drafts
                            has_more=conversation.has_more
                            on_load_more=conversation.load_more
                        />
                        {move || {
                            question
                                .get()
                                .map(|question| {
                                    view! {
                                        <PendingQuestionCard question on_answer=conversation.submit_answer read_only />
                                    }
                                })
                        }}
                        {move || {
                            approval
                                .get()
                                .map(|approval| {
                                    view! {
                                        <ApprovalCard
                                            approval
                                            on_decide=conversation.submit_approval
                                            on_load_arguments=create_arguments_loader()
                                            read_only
                                        />
                                    }
                                })
                        }}
                        <p class="tw-hint" dir="auto">
                            {status_text}
                        </p>
                    </div>
                </div>
                <div hidden=read_only>
                    <MessageForm
                        draft_key=thread_id.to_string()
                        on_send=conversation.send_message
                        on_stop=conversation.stop
                        is_busy
                    />
                </div>
                <p class="tw-warning" hidden=move || read_only.get() || approval.read().is_none()>
                    {tr("A message withdraws the approval, and nothing runs. To allow it, use its card.")}
                </p>
            </Suspense>
            {notices}
        </section>
    }
}
