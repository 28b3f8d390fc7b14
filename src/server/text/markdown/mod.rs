//! Renders GitHub Flavored Markdown to sanitized HTML, which runs no script and loads nothing external.

mod front_matter;
mod html;
mod links;
mod parser;

use comrak::{Arena, arena_tree::NodeEdge, nodes::NodeValue};
use percent_encoding::percent_decode_str;

use self::{
    html::{HeadingIds, format_fragment, render_html},
    links::{resolve_file_link, resolve_links},
    parser::parse_source,
};
use crate::model::{SafeHtml, TaskRef, WorkspacePath, text::join_lines};

/// A workspace file's path, and the hash of the version that links to it should show.
pub type FileVersion = (String, String);

/// Renders `source`, with every image as a link.
pub fn render(source: &str) -> SafeHtml {
    render_with_links(source, HeadingIds::Omit, |_| false, |_| None)
}

/// Renders `source`, resolving its links to the workspace files of `task`.
pub fn render_for_task(task: TaskRef, source: &str, versions: &[FileVersion]) -> SafeHtml {
    let is_in_workspace = |link: &str| !link.starts_with('/') || link.starts_with("/task/");
    let resolve_url = |link: &str| {
        let file = resolve_file_link(link, WorkspacePath::BRIEF, versions)?;
        is_in_workspace(link).then(|| file.view_url(task))
    };
    render_with_links(source, HeadingIds::Omit, |_| true, resolve_url)
}

/// Renders the file at `path`, with heading anchors. An image that is not in `versions` becomes a link.
pub fn render_document(source: &str, task: TaskRef, path: &WorkspacePath, versions: &[FileVersion]) -> SafeHtml {
    let is_embeddable =
        |link: &str| resolve_file_link(link, path.as_str(), versions).is_some_and(|file| file.sha256.is_some());
    render_with_links(source, HeadingIds::Include, is_embeddable, |link| match link.strip_prefix('#') {
        Some(heading) => Some(format_fragment(&percent_decode_str(heading).decode_utf8_lossy())),
        None => Some(resolve_file_link(link, path.as_str(), versions)?.view_url(task)),
    })
}

/// Renders `source`, after passing `is_embeddable` and `resolve_url` to [`resolve_links`].
fn render_with_links(
    source: &str,
    heading_ids: HeadingIds,
    is_embeddable: impl Fn(&str) -> bool,
    resolve_url: impl Fn(&str) -> Option<String>,
) -> SafeHtml {
    let arena = Arena::new();
    let root = parse_source(&arena, source);
    if let Some(root) = root {
        resolve_links(&arena, root, is_embeddable, resolve_url);
    }
    render_html(source, root, heading_ids)
}

/// Returns the text of `source` on one line, without markup.
pub fn to_plain_text(source: &str) -> String {
    let arena = Arena::new();
    let Some(root) = parse_source(&arena, source) else { return join_lines(source) };
    let mut plain = String::new();
    for edge in root.traverse() {
        match edge {
            NodeEdge::Start(node) => match &node.data().value {
                NodeValue::Text(text) => plain += text,
                NodeValue::Code(code) => plain += &code.literal,
                NodeValue::CodeBlock(block) => plain += &block.literal,
                NodeValue::TaskItem(item) => plain += if item.symbol.is_some() { "☑ " } else { "☐ " },
                NodeValue::Alert(alert) => plain.extend([alert.title.as_deref().unwrap_or_default(), "\n"]),
                NodeValue::SoftBreak | NodeValue::LineBreak => plain.push('\n'),
                _ => {}
            },
            NodeEdge::End(node) if node.data().value.block() => plain.push('\n'),
            NodeEdge::End(_) => {}
        }
    }
    join_lines(&plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_html_is_rendered_as_text() {
        assert_eq!(render("a <b>c</b>").into_string(), "<p>a &lt;b&gt;c&lt;/b&gt;</p>\n");
    }

    #[test]
    fn an_external_image_becomes_a_link() {
        let html = render("![chart](https://example.com/chart.png)").into_string();
        assert!(html.starts_with(r#"<p><a href="https://example.com/chart.png""#), "{html}");
    }

    #[test]
    fn a_relative_link_resolves_against_its_document() {
        assert_eq!(resolve_file_link("../a%20b.png", "/task/artifacts/report.md", &[]).unwrap().path, "/task/a b.png");
    }

    #[test]
    fn plain_text_has_no_markup() {
        let source = "# Do**ne**[^1]\n\n|a|b|\n|-|-|\n|1<br>2|`Vec<u8>`|\n\n- [x] [sent](a.md) <i>\n\n[^1]: Twice.";
        assert_eq!(to_plain_text(source), "Done a b 1 2 Vec<u8> ☑ sent <i> Twice.");
    }
}
