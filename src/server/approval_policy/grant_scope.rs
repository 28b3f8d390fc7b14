//! Derives what a grant covers from a call's arguments.
//!
//! A grant stores a hash of its scope, so matching a call is a lookup of the few scopes that the call falls in.

use serde_json::{Value, json};

use super::{
    COMMAND_ARGUMENT, parse_top_level,
    shell_line::{ShellCommand, ShellLine},
};
use crate::{
    model::{CompactJson, Error, GrantMatch, Result, text},
    server::secret,
};

const MAX_DESCRIPTION_CHARS: usize = 200;

/// Arguments beside `command` that do not change what it does. Any other, such as `host` or `cwd`, is in the scope.
const DESCRIPTIVE_ARGUMENTS: &[&str] = &["description", "justification", "run_in_background", "timeout", "timeout_ms"];

/// A build or version-control tool, for which a grant covers a subcommand with any arguments.
struct KnownTool {
    programs: &'static [&'static str],
    subcommands: &'static [&'static str],
    /// Options that name a program to run or a file to write, which a widened grant does not cover.
    excluded_options: &'static [&'static str],
}

const KNOWN_TOOLS: &[KnownTool] = &[
    KnownTool {
        programs: &["cargo"],
        subcommands: &["bench", "build", "check", "clippy", "doc", "fmt", "test", "tree"],
        excluded_options: &["C", "Z", "config", "logfile", "manifest-path", "target-dir"],
    },
    KnownTool {
        programs: &["git"],
        subcommands: &["add", "blame", "commit", "diff", "log", "show", "status"],
        excluded_options: &["ext-diff", "no-index", "output"],
    },
    KnownTool {
        programs: &["go"],
        subcommands: &["build", "test", "vet"],
        excluded_options: &["C", "asmflags", "exec", "gccgoflags", "gcflags", "ldflags", "o", "toolexec", "vettool"],
    },
    KnownTool {
        programs: &["npm", "pnpm", "yarn"],
        subcommands: &["run", "test"],
        excluded_options: &[
            "C",
            "config",
            "cwd",
            "dir",
            "globalconfig",
            "node-options",
            "prefix",
            "script-shell",
            "userconfig",
        ],
    },
];

impl KnownTool {
    /// Returns `true` if `word` is an excluded option or its abbreviation, or is a glob that could expand to one.
    fn excludes(&self, word: &str) -> bool {
        const GLOB_CHARS: [char; 3] = ['*', '?', '['];
        if !word.starts_with('-') {
            return word.starts_with(GLOB_CHARS);
        }
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        let is_match = |option: &&str| name.starts_with(option) || (name.len() > 1 && option.starts_with(name));
        name.contains(GLOB_CHARS) || self.excluded_options.iter().any(is_match)
    }
}

/// Returns the leading words that a widened grant for `command` covers, or `None` if it is not widened.
fn get_widened_prefix(command: &ShellCommand) -> Option<&[String]> {
    let [program, subcommand, rest @ ..] = command.words.as_slice() else { return None };
    let tool = KNOWN_TOOLS.iter().find(|tool| tool.programs.contains(&program.as_str()))?;
    if !tool.subcommands.contains(&subcommand.as_str()) || rest.iter().any(|word| tool.excludes(word)) {
        return None;
    }
    // `run` takes the name of any script, so that name is part of the prefix.
    command
        .words
        .get(..if subcommand == "run" { 3 } else { 2 })
        .filter(|prefix| prefix.iter().all(|word| !word.starts_with('-') && !word.contains(['*', '?', '['])))
}

/// The set of calls that a grant covers.
pub struct GrantScope {
    pub match_kind: GrantMatch,
    /// Equal for equal scopes, and empty for a whole tool. It is stored, so its derivation must not change.
    pub key: String,
    /// The command, its prefix or the arguments, for people. `None` for a whole tool.
    pub description: Option<String>,
}

impl GrantScope {
    /// Returns the scope to grant for the arguments `json`. Fails if `Command` is requested and they have no command.
    pub fn for_decision(json: &CompactJson, requested: Option<GrantMatch>) -> Result<Self> {
        let arguments = &parse_top_level(json);
        match (requested, arguments.get(COMMAND_ARGUMENT)) {
            (Some(GrantMatch::Tool), _) | (None, None) => Ok(Self::for_tool()),
            (Some(GrantMatch::Command), None) => {
                Err(Error::invalid("grant.match", "can be `command` only for a call with a `command` argument"))
            }
            (None | Some(GrantMatch::Command), Some(Value::String(line))) => {
                let parsed = ShellLine::parse(line)?;
                let context = CommandContext::new(arguments);
                // The parts of a longer line are not granted separately: `rm -r *` may be safe only after its `cd`.
                Ok(match parsed.commands.as_slice() {
                    [command] if parsed.is_plain => Self::for_command(&context, command),
                    _ => Self::for_line(&context, line),
                })
            }
            _ => Ok(Self::for_exact_call(json, arguments)),
        }
    }

    pub(super) fn for_tool() -> Self {
        Self { match_kind: GrantMatch::Tool, key: String::new(), description: None }
    }

    pub(super) fn for_exact_call(json: &CompactJson, arguments: &Value) -> Self {
        Self::new(GrantMatch::Exact, json!(["exact", arguments]), json.as_text())
    }

    /// Returns the scope of exactly the text `line`.
    pub(super) fn for_line(context: &CommandContext, line: &str) -> Self {
        Self::new(GrantMatch::Command, json!(["line", line, context.0]), line)
    }

    /// Returns the widened scope of `command` if it has one, and otherwise that of its exact text.
    pub(super) fn for_command(context: &CommandContext, command: &ShellCommand) -> Self {
        let Some(prefix) = get_widened_prefix(command) else { return Self::for_line(context, &command.source) };
        let identity = json!(["prefix", prefix, context.0]);
        Self::new(GrantMatch::Command, identity, &format!("{} …", prefix.join(" ")))
    }

    fn new(match_kind: GrantMatch, identity: Value, description: &str) -> Self {
        // An ellipsis marks a widened scope, so truncation has another marker.
        let description = match description.char_indices().nth(MAX_DESCRIPTION_CHARS) {
            Some((end, _)) => format!("{} [shortened]", &description[..end]),
            None => description.into(),
        };
        Self { match_kind, key: hash_json(identity), description: Some(text::escape_invisible(&description)) }
    }
}

/// A hash of a call's arguments without `command` and the descriptive ones.
pub(super) struct CommandContext(String);

impl CommandContext {
    pub(super) fn new(arguments: &Value) -> Self {
        let is_significant = |name: &str| name != COMMAND_ARGUMENT && !DESCRIPTIVE_ARGUMENTS.contains(&name);
        let fields = arguments.as_object().into_iter().flatten().filter(|(name, _)| is_significant(name));
        Self(hash_json(fields.map(|(name, value)| (name.clone(), value.clone())).collect()))
    }
}

/// Returns a hash of `value` that does not depend on the order of its keys.
fn hash_json(mut value: Value) -> String {
    value.sort_all_objects();
    secret::sha256(&value.to_string())
}
