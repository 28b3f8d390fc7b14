//! The card for answering an agent's questions.

use leptos::prelude::*;

use super::{
    Time,
    form::{FormSubmission, capitalize, submit_on_shortcut},
    form_draft::FormDraft,
    question_input, root_classes,
};
use crate::{
    client::{tr, tr_message, tr_with_name},
    model::{
        Answer, AnswerSubmission, Error, PendingQuestion, Question, RequestFuture, Result, Validator, text,
        validate_freeform_length,
    },
};

/// A form for an agent's questions. Render a new card for each question id, and keep it mounted until the id changes.
#[component]
pub fn PendingQuestionCard(
    question: PendingQuestion,
    on_answer: Callback<AnswerSubmission, RequestFuture>,
    /// Shows the questions with the form disabled.
    #[prop(optional, into)]
    read_only: Signal<bool>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
    /// Content to render at the end of the card.
    #[prop(optional, into)]
    footer: ViewFn,
) -> impl IntoView {
    let PendingQuestion { id, questions, context, asked_at, asked_by_agent_name, .. } = question;
    let field_errors = RwSignal::new(vec![None::<String>; questions.len()]);
    let answers_draft = FormDraft::for_request("answers", id);
    let freeform_draft = FormDraft::for_request("words", id);
    let answers_state = answers_draft.request_state;
    let freeform_state = freeform_draft.request_state;
    let notices = use_context();
    let fields = questions
        .iter()
        .cloned()
        .enumerate()
        .map(|(index, question)| render_question(index, question, field_errors))
        .collect_view();

    let submit_answers = move |event| {
        let form = FormSubmission::from_event(&event);
        let read_answer = |(index, question): (usize, &Question)| {
            let value = question_input::read_answer(&form, &field_name(index), &question.answer_kind)?;
            Ok(Answer { question_id: question.id.clone(), value })
        };
        let answers: Vec<Result<_, String>> = questions.iter().enumerate().map(read_answer).collect();
        field_errors.set(answers.iter().map(|answer| answer.clone().err()).collect());
        if let Some(first_error_index) = answers.iter().position(Result::is_err) {
            return form.focus(&field_name(first_error_index));
        }
        let answers = Some(answers.into_iter().flatten().collect());
        let submission = AnswerSubmission { answers, freeform_text: None, pending_question_id: Some(id) };
        answers_draft.send_response(id, notices, || on_answer.run(submission));
    };
    let submit_freeform = move |event| {
        let text = FormSubmission::from_event(&event).get_text("freeform_text");
        if text::trim(&text).is_empty() {
            return freeform_state.error.set(Some(Error::invalid("freeform_text", "must not be empty")));
        }
        let mut validator = Validator::default();
        validate_freeform_length(&text, &mut validator);
        match validator.into_result(AnswerSubmission {
            answers: None,
            freeform_text: Some(text),
            pending_question_id: Some(id),
        }) {
            Ok(submission) => freeform_draft.send_response(id, notices, || on_answer.run(submission)),
            Err(error) => freeform_state.error.set(Some(error)),
        }
    };

    view! {
        <div
            class=root_classes("tw-card tw-request", class)
            id=format!("request-{id}")
            role="group"
            data-tone="yellow"
            aria-label=tr("Question")
        >
            <header>
                <h2>{tr_with_name("{} has a question", asked_by_agent_name)}</h2>
                <Time at=asked_at />
            </header>
            {context
                .map(|context| {
                    view! {
                        <p class="tw-text" dir="auto">
                            {context}
                        </p>
                    }
                })}
            <form
                method="dialog"
                novalidate
                node_ref=answers_draft.form
                on:input=move |_| answers_draft.handle_input()
                on:submit=submit_answers
                on:keydown=submit_on_shortcut
            >
                <fieldset class="tw-stack" disabled=read_only>
                    {fields}
                    {answers_state.render_error()}
                    <div class="tw-actions">
                        <button class="tw-button tw-primary" aria-busy=answers_state.aria_busy()>
                            {tr("Send answer")}
                        </button>
                    </div>
                </fieldset>
            </form>
            <p class="tw-hint" hidden=move || !read_only.get()>
                {tr("Viewers cannot answer.")}
            </p>
            <details class="tw-more" hidden=read_only>
                <summary>{tr("Answer in your own words")}</summary>
                <form
                    method="dialog"
                    class="tw-stack"
                    node_ref=freeform_draft.form
                    on:input=move |_| freeform_draft.handle_input()
                    on:submit=submit_freeform
                    on:keydown=submit_on_shortcut
                >
                    <textarea name="freeform_text" rows="3" dir="auto" aria-label=tr("Your own words")></textarea>
                    {freeform_state.render_error()}
                    <div class="tw-actions">
                        <button class="tw-button tw-primary" aria-busy=freeform_state.aria_busy()>
                            {tr("Send instead")}
                        </button>
                    </div>
                </form>
            </details>
            {footer.run()}
        </div>
    }
}

fn field_name(index: usize) -> String {
    format!("answer-{index}")
}

fn render_question(index: usize, question: Question, field_errors: RwSignal<Vec<Option<String>>>) -> impl IntoView {
    let get_error = move || {
        field_errors
            .with(|field_errors| field_errors[index].as_deref().map(|message| tr_message(capitalize(message) + ".")))
    };
    let clear_error = move |_| field_errors.maybe_update(|field_errors| field_errors[index].take().is_some());
    view! {
        <fieldset class="tw-question" on:input=clear_error>
            <legend class="tw-text" dir="auto">
                {question.text.clone()}
            </legend>
            {question_input::format_hint(&question.answer_kind).map(|hint| view! { <p class="tw-hint">{hint}</p> })}
            {question_input::render_controls(field_name(index), question)}
            {move || {
                get_error()
                    .map(|message| {
                        view! {
                            <p class="tw-error" role="alert">
                                {message}
                            </p>
                        }
                    })
            }}
        </fieldset>
    }
}
