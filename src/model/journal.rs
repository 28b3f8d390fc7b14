//! Formats and truncates `/task/JOURNAL.md`.

use super::{AssignmentId, Outcome, ResultPayload, Timestamp, text};

pub const MAX_TAIL_BYTES: usize = 16 * 1024;
pub const MAX_TAIL_LINES: usize = 60;

/// The journal entry for one handoff.
pub struct JournalEntry<'a> {
    pub at: &'a Timestamp,
    pub assignment_id: AssignmentId,
    pub agent_name: &'a str,
    pub outcome: Outcome,
    pub summary: &'a str,
    pub payload: &'a ResultPayload,
}

impl JournalEntry<'_> {
    /// Formats the entry as Markdown. Each field is joined into one line, so it cannot forge a heading or another field.
    pub fn render(&self) -> String {
        let format_field = |value: &str| escape_markers(&text::join_lines(value));
        let artifacts =
            self.payload.artifacts.iter().map(|artifact| artifact.path.as_str()).collect::<Vec<_>>().join(", ");
        let mut entry =
            format!("## [{}] · {} · {}\n", self.at.format_seconds(), format_field(self.agent_name), self.outcome);
        for (label, value) in [
            ("outcome", Some(self.summary)),
            ("findings", self.payload.findings.as_deref()),
            ("cautions", self.payload.cautions.as_deref()),
            ("artifacts", Some(artifacts.as_str())),
            ("next", self.payload.next.as_deref()),
        ] {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                entry.extend([label, ": ", &format_field(value), "\n"]);
            }
        }
        entry + &format!("<!-- assignment:{} -->\n\n", self.assignment_id)
    }
}

/// Formats a `note` that an agent appends, escaping any text that could be mistaken for an entry.
pub fn render_note(note: &str) -> String {
    let mut rendered = String::new();
    for line in text::normalize_line_endings(note.trim_end()).split(text::is_line_break) {
        let start = line.trim_start_matches(|c| c == ' ' || text::is_invisible(c));
        if start.starts_with('#') && start.trim_start_matches('#').trim_start().starts_with('[') {
            rendered.push('\\');
        }
        rendered.extend([&escape_markers(line), "\n"]);
    }
    rendered + "\n"
}

/// Escapes HTML comment openers, because a comment marks the end of an entry.
fn escape_markers(line: &str) -> String {
    line.replace("<!--", "<\\!--")
}

/// Returns the last [`MAX_TAIL_LINES`] lines of the last [`MAX_TAIL_BYTES`] of `journal`.
///
/// A partial first line is dropped, unless it is the only line.
pub fn get_tail(journal: &str) -> &str {
    let start = journal.ceil_char_boundary(journal.len().saturating_sub(MAX_TAIL_BYTES));
    let mut tail = journal[start..].trim_end();
    if start > 0 && !journal[..start].ends_with('\n') {
        tail = tail.split_once('\n').map_or(tail, |(_, whole_lines)| whole_lines);
    }
    tail.rmatch_indices('\n').nth(MAX_TAIL_LINES - 1).map_or(tail, |(end, _)| &tail[end + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_is_truncated_at_line_and_character_boundaries() {
        let numbered: String = (1..=100).map(|n| format!("line {n}\n")).collect();
        assert_eq!(get_tail(&numbered).lines().next(), Some("line 41"));
        assert_eq!(get_tail(&numbered).lines().count(), 60);

        let wide_line = "한".repeat(1000);
        assert_eq!(get_tail(&format!("{wide_line}\n").repeat(10)), [wide_line.as_str(); 5].join("\n"));

        assert_eq!(get_tail(&"한".repeat(10_000)), "한".repeat(MAX_TAIL_BYTES / 3));
    }
}
