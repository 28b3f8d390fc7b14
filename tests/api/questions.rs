//! Tests of questions, answer validation and answer delivery.

use crate::support::*;

fn build_choices() -> Value {
    json!([{ "value": "eur", "label": "Euro" }, { "value": "gbp", "label": "Pound" }, { "value": "krw", "label": "Won" }])
}

/// Builds a submission that answers the question `q` with `value`.
fn build_submission(value: Value) -> Value {
    json!({ "answers": [{ "question_id": "q", "value": value }] })
}

/// The test values for one answer kind.
struct AnswerCase {
    kind: Value,
    /// The field of the answer that holds the value.
    field: &'static str,
    /// Each invalid value, with the expected error message.
    invalid_answers: Vec<(Value, &'static str)>,
    valid_value: Value,
    /// `valid_value` as the agent receives it.
    normalized_value: Value,
}

#[tokio::test]
async fn each_answer_kind_delivers_only_a_valid_normalized_value() {
    let project = Project::start().await;
    let cases = [
        AnswerCase {
            kind: json!({ "kind": "free_text", "max_length": 3 }),
            field: "value",
            invalid_answers: vec![(json!(" "), "needs an answer"), (json!("four"), "limit of 3 characters")],
            valid_value: json!(" 한글한\r\n"),
            normalized_value: json!("한글한"),
        },
        AnswerCase {
            kind: json!({ "kind": "single_choice", "choices": build_choices() }),
            field: "value",
            invalid_answers: vec![(json!("usd"), "not one of the choices")],
            valid_value: json!(" EUR"),
            normalized_value: json!("eur"),
        },
        AnswerCase {
            kind: json!({ "kind": "single_choice", "choices": build_choices(), "allow_other": true }),
            field: "value",
            invalid_answers: vec![(json!(""), "needs an answer")],
            valid_value: json!("usd"),
            normalized_value: json!("usd"),
        },
        AnswerCase {
            kind: json!({ "kind": "multi_choice", "choices": build_choices(), "min_selected": 1, "max_selected": 2 }),
            field: "values",
            invalid_answers: vec![
                (json!([]), "needs at least 1 selected"),
                (json!(["eur", "gbp", "krw"]), "allows at most 2 selected"),
                (json!(["eur", "eur"]), "`eur` twice"),
                (json!(["usd"]), "not one of the choices"),
            ],
            valid_value: json!(["krw", "Eur"]),
            normalized_value: json!(["krw", "eur"]),
        },
        AnswerCase {
            kind: json!({ "kind": "yes_no" }),
            field: "value",
            invalid_answers: vec![(json!("yes"), "expected a boolean")],
            valid_value: json!(false),
            normalized_value: json!(false),
        },
        AnswerCase {
            kind: json!({ "kind": "number", "min": 1, "max": 2 }),
            field: "value",
            invalid_answers: vec![(json!(0.5), "at least 1"), (json!(2.5), "at most 2")],
            valid_value: json!(1.5),
            normalized_value: json!(1.5),
        },
        AnswerCase {
            kind: json!({ "kind": "date", "min_date": "2027-01-01", "max_date": "2027-12-31" }),
            field: "value",
            invalid_answers: vec![
                (json!("2027-02-29"), "a real date"),
                (json!("01/02/2027"), "YYYY-MM-DD"),
                (json!("2026-12-31"), "before 2027-01-01"),
                (json!("2028-01-01"), "after 2027-12-31"),
            ],
            valid_value: json!("2027-01-31 "),
            normalized_value: json!("2027-01-31"),
        },
        AnswerCase {
            kind: json!({ "kind": "confirm", "confirm_label": "Go", "cancel_label": "Stop" }),
            field: "accepted",
            invalid_answers: vec![(Value::Null, "expected a boolean")],
            valid_value: json!(true),
            normalized_value: json!(true),
        },
    ];
    for AnswerCase { kind, field, invalid_answers, valid_value, normalized_value } in cases {
        let (task, run) = project.start_task().await;
        let build_answer = |value: Value| build_submission(json!({ "kind": kind["kind"], field: value }));
        run.call_tool("ask_user", build_question(kind.clone())).await.expect_json();
        let before = task.snapshot_state().await;
        for (invalid_value, expected_message) in invalid_answers {
            task.post("answer", build_answer(invalid_value)).await.assert_invalid(expected_message);
        }
        assert_eq!(task.snapshot_state().await, before);
        assert!(task.post("answer", build_answer(valid_value)).await.expect_json()["pending_question"].is_null());
        assert_eq!(task.claim().await.claim["resume"], build_answer(normalized_value));
    }
}

#[tokio::test]
async fn a_submission_requires_either_every_answer_or_free_text() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let questions = ["a", "b"].map(|id| json!({ "id": id, "text": "Yes?", "answer_kind": { "kind": "yes_no" } }));
    run.call_tool("ask_user", json!({ "questions": questions, "context": "Two things" })).await.expect_json();
    let before = task.snapshot_state().await;
    let build_yes_answer = |id: &str| json!({ "question_id": id, "value": { "kind": "yes_no", "value": true } });
    for (submission, expected_message) in [
        (json!({}), "answers or freeform_text is required"),
        (json!({ "freeform_text": " \n" }), "is required"),
        (
            json!({ "answers": [build_yes_answer("a"), build_yes_answer("b")], "freeform_text": "Both" }),
            "cannot both be given",
        ),
        (json!({ "freeform_text": "한".repeat(4001) }), "limit of 4000 characters"),
        (json!({ "answers": [build_yes_answer("a")] }), "b needs an answer"),
        (
            json!({ "answers": [build_yes_answer("a"), build_yes_answer("b"), build_yes_answer("c")] }),
            "c is not one of the questions",
        ),
        (
            json!({ "answers": [build_yes_answer("a"), build_yes_answer("a"), build_yes_answer("b")] }),
            "a is answered twice",
        ),
        (
            json!({ "answers": [build_yes_answer("a"), { "question_id": "b", "value": { "kind": "number", "value": 1 } }] }),
            "of kind yes_no",
        ),
    ] {
        task.post("answer", submission).await.assert_invalid(expected_message);
    }
    task.post("answer", json!({ "freeform_text": "Yes", "pending_question_id": "1" })).await.assert_error(
        409,
        "stale_request",
        "not open",
    );
    assert_eq!(task.snapshot_state().await, before);
    task.post("answer", json!({ "freeform_text": "한".repeat(4000) })).await.expect_json();
}

#[tokio::test]
async fn an_answer_without_a_pending_question_is_rejected() {
    let project = Project::start().await;
    project.create_task().await.post("answer", json!({ "freeform_text": "Yes" })).await.assert_error(
        409,
        "stale_request",
        "not open",
    );
}

#[tokio::test]
async fn an_unsatisfiable_question_is_rejected() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    let before = task.snapshot_state().await;
    let many_choices: Vec<_> = (0..201).map(|n| json!({ "value": n.to_string(), "label": "n" })).collect();
    for (kind, expected_message) in [
        (json!({ "kind": "free_text", "max_length": 0 }), "max_length must be at least 1"),
        (json!({ "kind": "single_choice", "choices": [] }), "needs at least one choice"),
        (json!({ "kind": "single_choice", "choices": [build_choices()[0], build_choices()[0]] }), "is used twice"),
        (json!({ "kind": "single_choice", "choices": many_choices }), "limit of 200 choices"),
        (
            json!({ "kind": "multi_choice", "choices": build_choices(), "min_selected": 4 }),
            "more than there are choices",
        ),
        (
            json!({ "kind": "multi_choice", "choices": build_choices(), "min_selected": 2, "max_selected": 1 }),
            "more than max_selected",
        ),
        (json!({ "kind": "number", "min": 2, "max": 1 }), "min is more than max"),
        (json!({ "kind": "date", "min_date": "2027-02-01", "max_date": "2027-01-01" }), "after max_date"),
        (json!({ "kind": "date", "min_date": "tomorrow" }), "min_date must be a real date"),
        (json!({ "kind": "confirm", "confirm_label": "", "cancel_label": "No" }), "confirm_label must not be empty"),
        (json!({ "kind": "essay" }), "unknown variant `essay`"),
    ] {
        run.call_tool("ask_user", build_question(kind)).await.assert_invalid(expected_message);
    }
    let valid_question = &build_yes_no_question()["questions"][0];
    for (count, expected_message) in
        [(0, "at least one question"), (2, "questions[1].id is used twice"), (51, "limit of 50 questions")]
    {
        run.call_tool("ask_user", json!({ "questions": vec![valid_question; count] }))
            .await
            .assert_invalid(expected_message);
    }
    assert_eq!(task.snapshot_state().await, before);
}

#[tokio::test]
async fn an_answer_is_redelivered_until_its_assignment_advances() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    run.send_heartbeat().await.assert_error(409, "run_suspended", "later claim");
    task.post("answer", json!({ "freeform_text": "First" })).await.expect_json();
    assert_eq!(task.claim().await.claim["resume"], json!({ "freeform_text": "First" }));

    task.post_comment("One more thing").await;
    let next_run = task.claim().await;
    assert_eq!(next_run.claim["resume"], json!({ "freeform_text": "First", "redelivered": true }));
    next_run.call_tool("ask_user", build_yes_no_question()).await.expect_json();
    task.post("answer", json!({ "freeform_text": "Second" })).await.expect_json();
    assert_eq!(task.claim().await.claim["resume"], json!({ "freeform_text": "Second" }));
}

#[tokio::test]
async fn each_parallel_lane_receives_the_answer_to_its_own_question() {
    let project = Project::start().await;
    project.create_lane("work", "execution").await;
    let task = project.create_assigned_task(&["work", "work"], true).await;
    let runs = [task.claim().await, task.claim().await];
    let mut pending_questions = Vec::new();
    for run in runs.iter().rev() {
        pending_questions.push((
            run.call_tool("ask_user", build_yes_no_question()).await.expect_json()["pending_question_id"].take(),
            get_id(&run.claim["assignment"]),
        ));
    }
    for (question, assignment) in pending_questions {
        assert_eq!(task.get().await["pending_question"]["id"], question);
        task.post("answer", json!({ "freeform_text": "Unaddressed" })).await.assert_error(
            409,
            "stale_request",
            "pending_question_id is required",
        );
        task.post("answer", json!({ "freeform_text": assignment, "pending_question_id": question }))
            .await
            .expect_json();
        let claim = task.claim().await.claim;
        assert_eq!([&claim["assignment"]["id"], &claim["resume"]["freeform_text"]], [&assignment, &assignment]);
    }
}
