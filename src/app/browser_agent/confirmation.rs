//! The dialog in which the user reviews and confirms an action that a browser agent wants to submit.

use futures::channel::oneshot;
use leptos::{ev::MouseEvent, html::Dialog, prelude::*};

use crate::model::{
    AnswerSubmission, ApprovalMode, ApprovalSubmission, ErrorCode, EventDetail, PendingApproval, PendingQuestion,
    Question, Result, Task, TaskAction, text,
};

/// The content of a confirmation dialog.
#[derive(Clone)]
pub struct Proposal {
    /// The action's description, which is also the confirm button's label.
    action: &'static str,
    task: String,
    details: Vec<EventDetail>,
}

/// A task's pending question or approval, paired with the response to it.
pub enum OpenRequest<'a> {
    Question(&'a PendingQuestion, &'a AnswerSubmission),
    Approval(&'a PendingApproval, &'a ApprovalSubmission),
}

/// Returns the pending request of `task` that `action` responds to, or `None` if there is none.
pub fn find_open_request<'a>(task: &'a Task, action: &'a TaskAction) -> Option<OpenRequest<'a>> {
    match (action, &task.pending_question, &task.pending_approval) {
        (TaskAction::Answer(submission), Some(pending), _) if submission.pending_question_id == Some(pending.id) => {
            Some(OpenRequest::Question(pending, submission))
        }
        (TaskAction::Approve(submission), _, Some(pending))
            if submission.request_message_id == pending.request_message_id =>
        {
            Some(OpenRequest::Approval(pending, submission))
        }
        _ => None,
    }
}

/// Builds the dialog content for `action`. Fails if the server would reject it, so that the user is not prompted.
pub fn build_proposal(task: &Task, action: &TaskAction) -> Result<Proposal> {
    let (action, details) = match (find_open_request(task, action), action) {
        (Some(OpenRequest::Question(pending, submission)), _) => {
            let validated = submission.validate(&pending.questions)?;
            let format_answer = |index: usize| {
                validated
                    .answers
                    .as_ref()
                    .map(|answers| answers[index].value.describe(&pending.questions[index].answer_kind))
            };
            let to_detail = |(index, question): (usize, &Question)| {
                EventDetail::from_text(&question.text, &format_answer(index).unwrap_or("See below.".into()))
            };
            let freeform =
                validated.freeform_text.as_ref().map(|text| EventDetail::from_text("In your own words", text));
            ("Send this answer", pending.questions.iter().enumerate().map(to_detail).chain(freeform).collect())
        }
        (Some(OpenRequest::Approval(pending, submission)), _) => {
            if submission.approvals.iter().any(|decision| decision.grant.is_some()) {
                return Err(ErrorCode::Invalid.with_message("Leave out `grant`. A person chooses it on the card."));
            }
            let mut details = vec![EventDetail::from_text("The request", &pending.description)];
            for (outcome, requested) in submission.validate(&pending.tools, "")?.iter().zip(&pending.tools) {
                let decision = match outcome.mode {
                    ApprovalMode::AllowOnce => "Allow once",
                    ApprovalMode::AllowAlways => "Allow always, on later tasks too",
                    ApprovalMode::Deny => "Deny",
                };
                let suffix = if outcome.arguments == requested.arguments { "" } else { ", with changed arguments" };
                details.push(EventDetail::from_arguments(
                    format!("{decision}: {}{suffix}", outcome.tool_name),
                    &outcome.arguments,
                ));
                details.extend(outcome.reason.as_ref().map(|reason| EventDetail::from_text("Reason", reason)));
            }
            ("Send this decision", details)
        }
        (None, TaskAction::Cancel) if task.status.is_terminal() => {
            return Err(ErrorCode::TaskClosed.with_message(format!("The task has already ended as {}.", task.status)));
        }
        (None, TaskAction::Cancel) => ("Cancel this task", Vec::new()),
        (None, _) => {
            return Err(ErrorCode::StaleRequest.with_message("That request is not open. Call get_task to see what is."));
        }
    };
    Ok(Proposal { action, task: format!("{} · {}", task.task_key, task.title), details })
}

/// A queued proposal, with the channel for the decision.
struct QueuedProposal {
    id: u64,
    proposal: Proposal,
    sender: oneshot::Sender<bool>,
}

/// The queue of proposals. Tool calls can be concurrent, and the dialog shows one at a time.
#[derive(Clone, Copy)]
pub struct ConfirmationQueue {
    queue: RwSignal<Vec<QueuedProposal>>,
    next_id: StoredValue<u64>,
}

/// Removes a proposal from the queue on drop, as when its tool call is aborted.
struct DequeueGuard {
    confirmations: ConfirmationQueue,
    id: u64,
}

impl Drop for DequeueGuard {
    fn drop(&mut self) {
        self.confirmations.queue.try_update(|queue| queue.retain(|queued| queued.id != self.id));
    }
}

impl ConfirmationQueue {
    pub fn new() -> Self {
        Self { queue: RwSignal::new(Vec::new()), next_id: StoredValue::new(0) }
    }

    /// Enqueues `proposal` and waits for the decision. Returns `true` if the user confirms it.
    pub async fn request_confirmation(self, proposal: Proposal) -> bool {
        let Some(id) = self.next_id.try_update_value(|next_id| std::mem::replace(next_id, *next_id + 1)) else {
            return false;
        };
        let (sender, receiver) = oneshot::channel();
        let _guard = DequeueGuard { confirmations: self, id };
        self.queue.update(|queue| queue.push(QueuedProposal { id, proposal, sender }));
        receiver.await == Ok(true)
    }

    /// Renders the dialog for the first queued proposal, if there is one.
    pub fn render_dialog(self) -> impl IntoView {
        let first_id = Memo::new(move |_| self.queue.read().first().map(|queued| queued.id));
        move || {
            first_id
                .get()
                .and_then(|id| Some(self.render_proposal(id, self.queue.read_untracked().first()?.proposal.clone())))
        }
    }

    /// Dequeues the proposal `id` and sends `is_confirmed` to its tool call.
    fn decide(self, id: u64, is_confirmed: bool) {
        self.queue.try_update(|queue| {
            queue.extract_if(.., |queued| queued.id == id).next().map(|queued| queued.sender.send(is_confirmed))
        });
    }

    fn render_proposal(self, id: u64, Proposal { action, task, details }: Proposal) -> AnyView {
        let dialog = NodeRef::<Dialog>::new();
        // The dialog itself takes the focus, so that a keystroke intended for the page activates neither button.
        Effect::new(move |_| dialog.get().map(|dialog| dialog.show_modal().and_then(|()| dialog.focus())));
        // Ignore synthetic clicks, and the second click of a double click on the previous dialog.
        let on_confirm = move |event: MouseEvent| {
            if event.is_trusted() && event.detail() <= 1 {
                self.decide(id, true);
            }
        };
        let render_detail = |EventDetail { label, text, is_json }| {
            view! {
                <dt dir="auto">{text::escape_invisible(&label)}</dt>
                <dd class="tw-text" class:tw-json=is_json dir=if is_json { "ltr" } else { "auto" }>
                    {text::escape_invisible(&text)}
                </dd>
            }
        };
        view! {
            <dialog
                class="tw-root app-confirm"
                aria-label="A browser agent asks"
                tabindex="-1"
                node_ref=dialog
                on:close=move |_: leptos::ev::Event| self.decide(id, false)
            >
                <h2>"A browser agent wants to " {action.to_ascii_lowercase()}</h2>
                <p class="tw-hint" dir="auto">
                    {task}
                </p>
                {(!details.is_empty())
                    .then(|| view! { <dl tabindex="0">{details.into_iter().map(render_detail).collect_view()}</dl> })}
                <div class="tw-actions">
                    <button type="button" class="tw-button" on:click=move |_| self.decide(id, false)>
                        "Decline"
                    </button>
                    <button type="button" class="tw-button tw-primary" on:click=on_confirm>
                        {action}
                    </button>
                </div>
            </dialog>
        }
        .into_any()
    }
}
