//! Shows a document's YAML front matter as a table.

use comrak::{
    Arena, Node,
    nodes::{NodeStrong, NodeTable, NodeTableRow, NodeValue, TableAlignment},
};

use super::parser::{append_node, append_text};

/// A top-level key, and its value as it is written.
pub type Entry<'s> = (&'s str, String);

/// Splits `source` into the entries of its front matter and its body.
///
/// Returns `None` unless the lines between the delimiters form a mapping, because `---` is also a horizontal rule.
pub fn split_front_matter(source: &str) -> Option<(Vec<Entry<'_>>, &str)> {
    let mut lines = source.trim_start_matches('\u{feff}').split_inclusive('\n');
    lines.next().filter(|line| line.trim_end() == "---")?;
    let mut entries: Vec<Entry> = Vec::new();
    loop {
        let line = lines.next()?.trim_end();
        if line == "---" && !entries.is_empty() {
            let body_length: usize = lines.map(str::len).sum();
            return Some((entries, &source[source.len() - body_length..]));
        }
        if line.is_empty() || line.starts_with([' ', '-', '#']) {
            entries.last_mut()?.1.extend(["\n", line]);
        } else {
            let (key, value) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
            if !key.chars().all(|character| character.is_alphanumeric() || "_-.: ".contains(character)) {
                return None;
            }
            entries.push((key, value.into()));
        }
    }
}

/// Builds a table with a row for each of `entries`.
pub fn build_front_matter_table<'a>(arena: &'a Arena<'a>, entries: &[Entry]) -> Node<'a> {
    let table: Node = arena.alloc(NodeValue::Table(Box::new(NodeTable::new(vec![TableAlignment::None; 2]))).into());
    for (key, value) in entries {
        let row = append_node(arena, table, NodeValue::TableRow(NodeTableRow::new(false)));
        let [key_cell, value_cell] = [(); 2].map(|()| append_node(arena, row, NodeValue::TableCell));
        append_text(arena, append_node(arena, key_cell, NodeValue::Strong(NodeStrong::default())), key);
        append_text(arena, value_cell, strip_quotes(value.trim()));
    }
    table
}

fn strip_quotes(value: &str) -> &str {
    let strip_quote = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote).filter(|text| !text.contains(quote));
    strip_quote('"').or_else(|| strip_quote('\'')).unwrap_or(value)
}
