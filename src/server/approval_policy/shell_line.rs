//! Splits a shell line into its commands.

use std::{collections::VecDeque, iter};

use tree_sitter::{Node, Parser};

use crate::{
    model::{Result, file_name, text},
    server::OrInternal,
};

/// A longer line, or one with more commands, is not plain.
const MAX_LINE_BYTES: usize = 16 * 1024;
const MAX_COMMANDS: usize = 100;
/// How many of a wrapper's arguments are tried as the wrapped program.
const MAX_WRAPPER_ARGUMENTS: usize = 8;

const QUOTED_NODE_KINDS: &[&str] = &["string", "raw_string"];
const PLAIN_NODE_KINDS: &[&str] = &[
    "program",
    "list",
    "pipeline",
    "redirected_statement",
    "command",
    "command_name",
    "word",
    "number",
    "concatenation",
    "string_content",
];
const PLAIN_TOKENS: &[&str] = &["&&", "||", "|", ";", "&", "\""];
/// Redirects between stdout and stderr, which touch no file.
const STREAM_REDIRECTS: &[&str] = &["2>&1", "1>&2", ">&2"];
/// Programs that run one of their arguments as a program.
const WRAPPERS: &[&str] =
    &["builtin", "command", "doas", "env", "exec", "nice", "nohup", "setsid", "sudo", "time", "timeout", "xargs"];
const SHELLS: &[&str] = &["bash", "dash", "fish", "ksh", "sh", "zsh"];

/// A program and its arguments, without leading assignments.
pub struct ShellCommand {
    /// The text as written, in which quotes still distinguish `*` from `'*'`.
    pub source: String,
    /// The unquoted words. There is at least one.
    pub words: Vec<String>,
}

impl ShellCommand {
    fn from_node(node: Node<'_>, line: &str) -> Option<Self> {
        let source = line.get(node.child_by_field_name("name")?.start_byte()..node.end_byte())?;
        Some(Self { source: source.into(), words: shlex::split(source).filter(|words| !words.is_empty())? })
    }

    /// Returns the words joined by spaces, and then the same without the program's directory and without a wrapper.
    pub fn list_spellings(&self) -> Vec<String> {
        let program = file_name(&self.words[0]);
        let is_wrapper = WRAPPERS.contains(&program) || self.runs_script();
        let candidate_count = if is_wrapper { self.words.len().min(1 + MAX_WRAPPER_ARGUMENTS) } else { 1 };
        let join_from = |index: usize| {
            let word = &self.words[index];
            let program = if word.contains(' ') { word } else { file_name(word) };
            iter::once(program).chain(self.words[index + 1..].iter().map(String::as_str)).collect::<Vec<_>>().join(" ")
        };
        iter::once(self.words.join(" ")).chain((0..candidate_count).map(join_from)).collect()
    }

    /// Returns `true` if an argument is itself a shell line, as in `eval` and `sh -c`.
    fn runs_script(&self) -> bool {
        let is_script_option = |word: &String| word.starts_with('-') && word.contains('c');
        let candidate_count = if WRAPPERS.contains(&file_name(&self.words[0])) { self.words.len() } else { 1 };
        let shell_index = self.words[..candidate_count].iter().position(|word| SHELLS.contains(&file_name(word)));
        self.words[..candidate_count].iter().any(|word| word == "eval")
            || shell_index.is_some_and(|index| self.words[index..].iter().any(is_script_option))
    }
}

#[derive(Default)]
pub struct ShellLine {
    /// Every command that was found, including those in substitutions and loops.
    pub commands: Vec<ShellCommand>,
    /// `true` if the line does nothing but run `commands`, whose words are all literal.
    pub is_plain: bool,
}

impl ShellLine {
    /// Parses `line` as Bash. Syntax that is not known to be harmless makes it not plain.
    pub fn parse(line: &str) -> Result<Self> {
        let parsed_text = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).or_internal()?;
        let Some(tree) = parser.parse(parsed_text, None) else { return Ok(Self::default()) };

        let mut is_plain = line.len() <= MAX_LINE_BYTES && !tree.root_node().has_error();
        let mut command_nodes = Vec::new();
        // The text with its quoted strings and stream redirects masked.
        let mut unquoted = parsed_text.as_bytes().to_vec();
        let mut queue = VecDeque::from([tree.root_node()]);
        while let Some(node) = queue.pop_front() {
            let (kind, source) = (node.kind(), parsed_text.get(node.byte_range()).unwrap_or_default());
            if kind == "file_redirect" && STREAM_REDIRECTS.contains(&source) {
                unquoted[node.byte_range()].fill(b' ');
                continue;
            }
            if is_plain && QUOTED_NODE_KINDS.contains(&kind) {
                is_plain = kind == "raw_string" || !source.contains(['$', '`']);
                unquoted[node.byte_range()].fill(b'_');
            } else {
                is_plain &= PLAIN_NODE_KINDS.contains(&kind) || PLAIN_TOKENS.contains(&kind);
            }
            if kind == "command" {
                command_nodes.push(node);
            }
            queue.extend(node.children(&mut node.walk()));
        }

        let commands: Vec<_> =
            command_nodes.iter().take(MAX_COMMANDS).filter_map(|node| ShellCommand::from_node(*node, line)).collect();
        // The grammar skips some characters that Bash does not, such as a carriage return and an escaped line break.
        let contains_any = |bytes: &[u8], forbidden: &[u8]| bytes.iter().any(|byte| forbidden.contains(byte));
        is_plain = is_plain
            && !commands.is_empty()
            && commands.len() == command_nodes.len()
            && !line.contains(|c: char| !matches!(c, '\n' | '\t') && (c.is_control() || text::is_invisible(c)))
            && !contains_any(&unquoted, b"\\$`'\"#{}()<>")
            && command_nodes.iter().all(|node| !contains_any(&unquoted[node.byte_range()], b"\n;&|"))
            && commands.iter().all(|command| is_literal_program(&command.words[0]) && !command.runs_script());
        Ok(Self { commands, is_plain })
    }
}

fn is_literal_program(word: &str) -> bool {
    !word.contains(|c: char| c.is_whitespace() || matches!(c, '*' | '?' | '[' | '='))
}
