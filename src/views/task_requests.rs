//! The question and approval cards. Each is a separate lazy chunk, because a task rarely shows both.

use leptos::prelude::*;

use crate::{
    components::{ApprovalCard, PendingQuestionCard},
    hooks::UseProjectTaskBoardItemReturn,
    lazy_chunk::lazy_chunk,
    model::{PendingApproval, PendingQuestion, RequestFuture, RequestId, Result},
};

/// The request, its task's query, and whether the card is read-only.
type RequestCardProps<Request> = (Request, UseProjectTaskBoardItemReturn, Signal<bool>);

lazy_chunk!(pub QUESTION = question, render_question_card: RequestCardProps<PendingQuestion>);
lazy_chunk!(pub APPROVAL = approval, render_approval_card: RequestCardProps<PendingApproval>);

fn render_question_card((question, task_query, read_only): RequestCardProps<PendingQuestion>) -> AnyView {
    view! { <PendingQuestionCard question on_answer=task_query.submit_answer read_only /> }.into_any()
}

fn render_approval_card((approval, task_query, read_only): RequestCardProps<PendingApproval>) -> AnyView {
    view! {
        <ApprovalCard
            approval
            on_decide=task_query.submit_approval
            on_load_arguments=create_arguments_loader()
            read_only
        />
    }
    .into_any()
}

/// Returns the `on_load_arguments` of an [`ApprovalCard`].
pub fn create_arguments_loader() -> Callback<(RequestId, String), RequestFuture<String>> {
    Callback::new(|(request_id, tool_id)| {
        Box::pin(crate::api::get_call_arguments(request_id, tool_id)) as RequestFuture<_>
    })
}
