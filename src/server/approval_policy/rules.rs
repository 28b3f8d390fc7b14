//! Validates an agent's approval rules, and matches them against a call.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::{
    COMMAND_ARGUMENT, ToolCall, ToolExecutor,
    shell_line::{ShellCommand, ShellLine},
};
use crate::{
    model::{ApprovalAction, ApprovalRule, Result, Validator, WorkspacePath, limits, text},
    server::OrInternal,
};

const MAX_COMPILED_PATTERN_BYTES: usize = 1024 * 1024;
const MAX_ARGUMENTS_PER_RULE: usize = 10;

/// What the rules alone decide for a call.
pub struct RuleDecision {
    pub action: ApprovalAction,
    /// The indices of the rules that gave `action`, in order. Empty if it is the executor's default.
    pub rule_indices: Vec<usize>,
    /// The commands of a plain line that no rule allows. Empty for any other call.
    pub(super) commands_to_review: Vec<ShellCommand>,
    /// `true` if a rule reads the call's `command`, and it is not a plain line.
    pub is_unverifiable: bool,
    /// `true` if that rule is a denial, which a grant of the whole tool must not bypass.
    pub(super) may_hide_denial: bool,
}

/// Applies `rules` to `call`. Each command of a shell line gets its first matching rule, and the strictest action wins.
pub fn apply_rules(rules: &[ApprovalRule], call: &ToolCall<'_>) -> Result<RuleDecision> {
    let mut candidates = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        if matches_except_command(rule, call)? {
            let command_pattern = rule.arguments.get(COMMAND_ARGUMENT).map(|pattern| compile_pattern(pattern));
            candidates.push((index, rule.action, command_pattern.transpose().or_internal()?));
        }
    }
    let find_rule = |spellings: &[String]| {
        let rule = candidates.iter().find(|(_, action, pattern)| {
            pattern.as_ref().is_none_or(|pattern| matches_spellings(pattern, *action, spellings))
        });
        rule.map_or((call.executor.default_action(), None), |(index, action, _)| (*action, Some(*index)))
    };

    let command = call.arguments.get(COMMAND_ARGUMENT);
    let line = command.and_then(Value::as_str).map(ShellLine::parse).transpose()?.unwrap_or_default();
    let mut verdicts = Vec::new();
    let mut commands_to_review = Vec::new();
    for command in line.commands {
        let verdict = find_rule(&command.list_spellings());
        verdicts.push(verdict);
        if line.is_plain && verdict.0 == ApprovalAction::Review {
            commands_to_review.push(command);
        }
    }
    if !line.is_plain {
        verdicts.push(find_rule(&Vec::from_iter(command.map(format_value))));
    }

    let is_opaque = command.is_some() && !line.is_plain;
    let mut command_rules = candidates.iter().filter(|(_, _, pattern)| is_opaque && pattern.is_some());
    let is_unverifiable = command_rules.clone().next().is_some();
    let may_hide_denial = command_rules.any(|(_, action, _)| *action == ApprovalAction::Deny);
    let has_action = |action| verdicts.iter().any(|verdict| verdict.0 == action);
    let action = if has_action(ApprovalAction::Deny) {
        ApprovalAction::Deny
    } else if has_action(ApprovalAction::Review) || is_unverifiable {
        ApprovalAction::Review
    } else {
        ApprovalAction::Allow
    };
    let mut rule_indices: Vec<_> =
        verdicts.iter().filter(|verdict| verdict.0 == action).filter_map(|verdict| verdict.1).collect();
    rule_indices.sort_unstable();
    rule_indices.dedup();
    Ok(RuleDecision { action, rule_indices, commands_to_review, is_unverifiable, may_hide_denial })
}

/// Returns `true` if `rule` matches the name of `call` and all its arguments other than `command`.
fn matches_except_command(rule: &ApprovalRule, call: &ToolCall<'_>) -> Result<bool> {
    // Tool names are trimmed, so a pasted space around a pattern could only switch the rule off.
    if !compile_pattern(rule.pattern.trim()).or_internal()?.is_match(call.name) {
        return Ok(false);
    }
    for (name, pattern) in rule.arguments.iter().filter(|(name, _)| *name != COMMAND_ARGUMENT) {
        let pattern = compile_pattern(pattern).or_internal()?;
        let is_match = match call.arguments.get(name).filter(|value| !value.is_null()).map(format_value) {
            None => call.has_unknown_arguments && rule.action != ApprovalAction::Allow,
            // A workspace path has many spellings, so the normalized ones are matched.
            Some(value)
                if call.executor == ToolExecutor::Server
                    && name.ends_with("path")
                    && let Ok(path) = WorkspacePath::parse(&value) =>
            {
                pattern.is_match(path.as_str()) || pattern.is_match(path.as_str().get("/task/".len()..).unwrap_or(""))
            }
            Some(value) => pattern.is_match(&value),
        };
        if !is_match {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Matches `pattern` against a command. Only the first spelling can allow it, because `./git` is not `git`.
fn matches_spellings(pattern: &Regex, action: ApprovalAction, spellings: &[String]) -> bool {
    let count = if action == ApprovalAction::Allow { 1 } else { spellings.len() };
    spellings.iter().take(count).any(|spelling| pattern.is_match(spelling))
}

/// Returns a string's text, or the JSON of any other field from `parse_top_level`.
fn format_value(value: &Value) -> String {
    value.get(0).unwrap_or(value).as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Describes the `rules` at `indices` with their patterns, as in `rule 2 (^Bash$, command = ^rm )`.
pub(super) fn describe_rules(rules: &[ApprovalRule], indices: &[usize]) -> String {
    let describe_rule = |&index: &usize| {
        let ApprovalRule { pattern, arguments, .. } = &rules[index];
        let arguments: String = arguments.iter().map(|(name, pattern)| format!(", {name} = {pattern}")).collect();
        format!("rule {} ({pattern}{arguments})", index + 1)
    };
    indices.iter().map(describe_rule).collect::<Vec<_>>().join(" and ")
}

/// Adds an error to `validator` for too many `rules`, and for each invalid pattern or argument name.
pub fn validate_rules(rules: &[ApprovalRule], validator: &mut Validator) {
    if !validator.validate_max("tool_approval_rules", rules.len(), limits::MAX_APPROVAL_RULES, "rules") {
        return;
    }
    for (index, rule) in rules.iter().enumerate() {
        validate_pattern(&format!("tool_approval_rules[{index}].pattern"), rule.pattern.trim(), validator);
        let field = format!("tool_approval_rules[{index}].arguments");
        if !validator.validate_max(&field, rule.arguments.len(), MAX_ARGUMENTS_PER_RULE, "arguments") {
            continue;
        }
        for (name, pattern) in &rule.arguments {
            let is_valid_name = (1..=limits::MAX_NAME_CHARS).contains(&name.chars().count())
                && !name.contains(|c: char| c == '=' || c.is_whitespace());
            validator.require(is_valid_name, &field, "needs names without spaces or `=`");
            validator.require(!pattern.contains(text::is_line_break), &field, "must have a line break as `\\n`");
            validate_pattern(&field, pattern, validator);
        }
    }
}

fn validate_pattern(field: &str, pattern: &str, validator: &mut Validator) {
    if validator.validate_max(field, pattern.len(), limits::MAX_PATH_BYTES, "bytes")
        && let Err(error) = compile_pattern(pattern)
    {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        validator.add_error(field, format!("`{pattern}` is not a valid regular expression: {cause}"));
    }
}

/// Compiles `pattern`, or returns it from a process-wide cache. `.` matches a line break, which could evade a denial.
fn compile_pattern(pattern: &str) -> Result<Arc<Regex>, regex::Error> {
    static COMPILED: LazyLock<Cache<String, Arc<Regex>>> = LazyLock::new(|| Cache::new(4096));
    COMPILED.get_or_insert_with(pattern, || {
        let mut builder = RegexBuilder::new(pattern);
        builder.size_limit(MAX_COMPILED_PATTERN_BYTES).dot_matches_new_line(true).build().map(Arc::new)
    })
}
