//! The editor for an agent's tool approval rules.

use std::collections::BTreeMap;

use leptos::prelude::*;
use serde_json::json;

use super::EditForm;
use crate::{
    api,
    components::{
        form::{FormSubmission, RequestState, escape_html, render_select},
        rows::render_immutable_rows,
    },
    model::{AgentId, ApprovalAction, ApprovalRule, ErrorCode, Result, SettingsChange, StringEnum},
};

const ACTION_OPTIONS: [(&str, &str); 3] = [("allow", "Allow"), ("review", "Review"), ("deny", "Deny")];

/// Reads `form`'s rules in order. A row without any pattern, which would match every call, is skipped.
fn read_rules(form: &FormSubmission) -> Result<Vec<ApprovalRule>> {
    let rows = form.get_all("pattern").into_iter().zip(form.get_all("arguments")).zip(form.get_all("action"));
    let mut rules = Vec::new();
    for ((pattern, arguments), action) in rows {
        let arguments = parse_argument_patterns(&arguments)?;
        let is_blank = pattern.trim().is_empty() && arguments.is_empty();
        let action = ApprovalAction::from_str(&action).filter(|_| !is_blank);
        rules.extend(action.map(|action| ApprovalRule { pattern, arguments, action }));
    }
    Ok(rules)
}

/// Parses lines of `name = pattern`. Any further spaces belong to the pattern.
fn parse_argument_patterns(text: &str) -> Result<BTreeMap<String, String>> {
    let mut patterns = BTreeMap::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let reject = |advice: &str| ErrorCode::Invalid.with_message(format!("`{line}` {advice}."));
        let (name, pattern) = line.split_once('=').ok_or_else(|| reject("needs the form `name = pattern`"))?;
        if patterns.insert(name.trim().into(), pattern.strip_prefix(' ').unwrap_or(pattern).into()).is_some() {
            return Err(reject("repeats an argument. Join its patterns with `|`"));
        }
    }
    Ok(patterns)
}

/// Renders a reorderable row of fields for each rule, starting with `saved`.
fn render_rule_fields(saved: Vec<ApprovalRule>) -> AnyView {
    let next_key = StoredValue::new(saved.len());
    // Holds each row's initial values. The current values are in the DOM.
    let rows = RwSignal::new(saved.into_iter().enumerate().collect::<Vec<_>>());
    let add_rule = move |_| {
        next_key.update_value(|key| *key += 1);
        rows.update(|rows| {
            let rule =
                ApprovalRule { pattern: String::new(), arguments: BTreeMap::new(), action: ApprovalAction::Review };
            rows.push((next_key.get_value(), rule))
        });
    };
    let render_row = move |(key, rule): (usize, ApprovalRule)| {
        let get_index = move || rows.read().iter().position(|(row_key, _)| *row_key == key).unwrap_or(0);
        let move_up = move |_| {
            let index = untrack(get_index);
            rows.update(|rows| rows.swap(index, index.saturating_sub(1)));
        };
        let argument_lines: Vec<_> =
            rule.arguments.iter().map(|(name, pattern)| format!("{name} = {pattern}")).collect();
        view! {
            <li>
                <input
                    type="text"
                    name="pattern"
                    spellcheck="false"
                    autocomplete="off"
                    aria-label="Pattern"
                    placeholder="^send_"
                    value=rule.pattern
                />
                {render_select("Action", "action", rule.action.as_str(), ACTION_OPTIONS)}
                <button type="button" class="tw-link" disabled=move || get_index() == 0 on:click=move_up>
                    "Move up"
                </button>
                <button
                    type="button"
                    class="tw-remove"
                    aria-label="Remove rule"
                    on:click=move |_| rows.update(|rows| rows.retain(|(row_key, _)| *row_key != key))
                ></button>
                <textarea
                    name="arguments"
                    rows=argument_lines.len().max(1)
                    spellcheck="false"
                    autocapitalize="off"
                    aria-label="Only with these arguments"
                    placeholder="Optional: command = ^rm\\b"
                    inner_html=escape_html(&argument_lines.join("\n"))
                ></textarea>
            </li>
        }
        .into_any()
    };
    view! {
        <ol class="app-rules" aria-label="Rules">
            {render_immutable_rows(move || rows.get(), |(key, _)| key.to_string(), render_row)}
        </ol>
        <button type="button" class="tw-button" on:click=add_rule>
            "Add a rule"
        </button>
    }
    .into_any()
}

/// Renders the rules form, and a form that tests a call against the rules, including unsaved ones.
pub fn render_rules_editor(agent: AgentId, saved: Signal<Vec<ApprovalRule>>) -> AnyView {
    let test_request = RequestState::new();
    let test_result = RwSignal::new(None::<String>);
    let test_call = move |event| {
        let form = FormSubmission::from_event(&event);
        let (tool_name, arguments) = (form.get_text("tool_name"), form.get("call_arguments"));
        test_result.set(None);
        let rules_form =
            document().query_selector(".app-rules").ok().flatten().and_then(|list| FormSubmission::from_element(&list));
        let rules = match rules_form.as_ref().map(read_rules).transpose() {
            Ok(rules) => rules.unwrap_or_default(),
            Err(error) => return test_request.error.set(Some(error)),
        };
        let note = if rules == *saved.read_untracked() { "" } else { " These rules are not saved yet." };
        test_request.send(
            || api::try_rules(rules, tool_name, arguments),
            move |decision| test_result.set(Some(decision + note)),
        );
    };
    view! {
        <EditForm
            button="Save rules"
            saved=move || json!({ "tool_approval_rules": saved.get() })
            read=|form| Ok(json!({ "tool_approval_rules": read_rules(form)? }))
            to_change=move |fields| SettingsChange::EditAgent(agent, fields)
        >
            {render_rule_fields(saved.get())}
        </EditForm>
        <form method="dialog" class="app-form app-try" on:submit=test_call>
            <label class="tw-field">
                "Try a tool name against these rules"
                <input type="text" name="tool_name" spellcheck="false" autocomplete="off" />
            </label>
            <label class="tw-field">
                "With this command, or these arguments as JSON"
                <input type="text" name="call_arguments" spellcheck="false" autocomplete="off" autocapitalize="off" />
            </label>
            <div class="tw-actions">
                <button class="tw-button" aria-busy=test_request.aria_busy()>
                    "Try"
                </button>
                <span role="status">{test_result}</span>
            </div>
            {test_request.render_error()}
        </form>
    }
    .into_any()
}
