//! Parses Markdown into a syntax tree that has no raw HTML.

use std::collections::HashMap;

use comrak::{Arena, Node, Options, nodes::NodeValue, try_parse_document};

use super::front_matter::{build_front_matter_table, split_front_matter};

/// The tree may have this many nodes for each byte of its source, plus [`NODE_ALLOWANCE`].
const MAX_NODES_PER_BYTE: usize = 2;
const NODE_ALLOWANCE: usize = 4096;

/// Parses `source`, or returns `None` if its tree would be far larger than it, as when a wide table pads short rows.
pub fn parse_source<'a>(arena: &'a Arena<'a>, source: &str) -> Option<Node<'a>> {
    let mut options = Options::default();
    options.extension.alerts = true;
    options.extension.autolink = true;
    options.extension.cjk_friendly_emphasis = true;
    options.extension.footnotes = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.extension.tasklist = true;
    // Otherwise comrak drops the text of a footnote that has no reference.
    options.parse.leave_footnote_definitions = true;

    let (front_matter, body) = split_front_matter(source).unwrap_or((Vec::new(), source));
    let max_node_count = MAX_NODES_PER_BYTE * source.len() + NODE_ALLOWANCE;
    let root = try_parse_document(arena, body, &options, &|| arena.len() > max_node_count).ok()?;
    replace_raw_html(arena, root);
    arrange_footnotes(arena, root);
    if !front_matter.is_empty() {
        root.prepend(build_front_matter_table(arena, &front_matter));
    }
    Some(root)
}

/// Appends a node with `value` to `parent`, and returns it.
pub fn append_node<'a>(arena: &'a Arena<'a>, parent: Node<'a>, value: NodeValue) -> Node<'a> {
    let node: Node = arena.alloc(value.into());
    parent.append(node);
    node
}

/// Appends `text` to `parent` as literal text, with its line breaks.
pub fn append_text<'a>(arena: &'a Arena<'a>, parent: Node<'a>, text: &str) {
    for (index, line) in text.lines().enumerate() {
        if index > 0 {
            append_node(arena, parent, NodeValue::LineBreak);
        }
        append_node(arena, parent, NodeValue::Text(line.to_owned().into()));
    }
}

/// Replaces `node` with its children.
pub fn unwrap_node(node: Node<'_>) {
    while let Some(child) = node.first_child() {
        node.insert_before(child);
    }
    node.detach();
}

/// Turns raw HTML into text, except `<br>` in a table cell, where Markdown has no other line break.
fn replace_raw_html<'a>(arena: &'a Arena<'a>, root: Node<'a>) {
    let mut is_in_table_cell = false;
    for node in root.descendants() {
        let value = &mut node.data_mut().value;
        if value.block() {
            is_in_table_cell = matches!(value, NodeValue::TableCell);
        }
        match value {
            NodeValue::HtmlInline(tag) if is_in_table_cell && is_break_tag(tag) => *value = NodeValue::LineBreak,
            NodeValue::HtmlInline(tag) => *value = NodeValue::Text(std::mem::take(tag).into()),
            NodeValue::HtmlBlock(block) => {
                append_text(arena, node, &block.literal);
                *value = NodeValue::Paragraph;
            }
            _ => {}
        }
    }
}

fn is_break_tag(tag: &str) -> bool {
    tag.trim_end_matches(['>', '/', ' ']).eq_ignore_ascii_case("<br")
}

/// Moves the footnotes of `root` to its end, in the order of their numbers. One without a reference stays as text.
///
/// Each is renamed with a random prefix, because its name becomes an id, and one page can show equal texts.
fn arrange_footnotes<'a>(arena: &'a Arena<'a>, root: Node<'a>) {
    let is_definition = |node: &Node| matches!(node.data().value, NodeValue::FootnoteDefinition(_));
    let definitions: Vec<_> = root.descendants().filter(is_definition).collect();
    if definitions.is_empty() {
        return;
    }
    let prefix = getrandom::u32().unwrap_or_default();
    let format_name = |number: u32| format!("{prefix:08x}-{number}");
    let mut numbers_by_name = HashMap::new();
    for node in root.descendants() {
        if let NodeValue::FootnoteReference(reference) = &mut node.data_mut().value {
            numbers_by_name.insert(std::mem::replace(&mut reference.name, format_name(reference.ix)), reference.ix);
        }
    }
    let mut footnotes = Vec::new();
    for node in definitions {
        let NodeValue::FootnoteDefinition(definition) = &mut node.data_mut().value else { continue };
        // Only the first definition of a name gets its number.
        if let Some(number) = numbers_by_name.remove(&definition.name) {
            definition.name = format_name(number);
            footnotes.push((number, node));
        } else {
            let paragraph = node
                .first_child()
                .filter(|child| matches!(child.data().value, NodeValue::Paragraph))
                .unwrap_or_else(|| arena.alloc(NodeValue::Paragraph.into()));
            paragraph.prepend(arena.alloc(NodeValue::Text(format!("[^{}]: ", definition.name).into()).into()));
            node.insert_before(paragraph);
            unwrap_node(node);
        }
    }
    footnotes.sort_by_key(|(number, _)| *number);
    root.extend(footnotes.into_iter().map(|(_, node)| node));
}
