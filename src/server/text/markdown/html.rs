//! Formats a syntax tree as HTML, and sanitizes it.

use std::{
    fmt::{self, Write},
    sync::LazyLock,
};

use comrak::{
    Anchorizer, Node, Options,
    html::{ChildRendering, Context, escape, format_document_with_formatter, format_node_default},
    nodes::NodeValue,
    options::Plugins,
};

use crate::model::SafeHtml;

/// HTML parsers take quadratic time on deep nesting, so deeper structure is flattened.
const MAX_DEPTH: usize = 32;
/// The HTML may be this many times the size of its source, plus [`HTML_ALLOWANCE_BYTES`].
const MAX_EXPANSION: usize = 8;
const HTML_ALLOWANCE_BYTES: usize = 32 * 1024;
/// Keeps a heading's id from colliding with the page's own ids.
const HEADING_ID_PREFIX: &str = "heading-";
const ALERT_CLASSES: [&str; 6] = [
    "markdown-alert",
    "markdown-alert-note",
    "markdown-alert-tip",
    "markdown-alert-important",
    "markdown-alert-warning",
    "markdown-alert-caution",
];

/// `rewrite_links` in `client/urls.rs` must keep every tag and attribute that this allows.
static SANITIZER: LazyLock<ammonia::Builder> = LazyLock::new(|| {
    let mut sanitizer = ammonia::Builder::default();
    // `external` keeps the page's router from taking a link to a file for one of its routes.
    sanitizer.url_schemes(["http", "https", "mailto"].into()).link_rel(Some("external noopener noreferrer nofollow"));
    for tag in ["h1", "h2", "h3", "h4", "h5", "h6", "a", "li"] {
        sanitizer.add_tag_attributes(tag, ["id"]);
    }
    sanitizer
        .add_tags(["input", "section"])
        .add_tag_attributes("a", ["aria-label"])
        .add_tag_attributes("input", ["checked", "disabled"])
        .add_tag_attribute_values("input", "type", ["checkbox"])
        .set_tag_attribute_value("input", "aria-label", "Done")
        .add_allowed_classes("div", ALERT_CLASSES)
        .add_allowed_classes("p", ["markdown-alert-title"])
        .add_allowed_classes("section", ["footnotes"]);
    sanitizer
});

/// Whether headings get ids. Only a document's do, because a page shows many comments.
#[derive(Clone, Copy, PartialEq)]
pub enum HeadingIds {
    Include,
    Omit,
}

struct FormatterState {
    heading_ids: HeadingIds,
    /// The number of open nodes.
    depth: usize,
}

/// Renders `root`, or its `source` as plain text if there is no tree or the HTML would be far larger than `source`.
pub fn render_html(source: &str, root: Option<Node<'_>>, heading_ids: HeadingIds) -> SafeHtml {
    let max_length = MAX_EXPANSION * source.len() + HTML_ALLOWANCE_BYTES;
    // A table pads every following line to its width, so log lines after one expand a hundredfold.
    let html = root.and_then(|root| format_tree(root, heading_ids).ok()).filter(|html| html.len() <= max_length);
    let html = html.or_else(|| format_code_block(source).ok()).unwrap_or_default();
    SafeHtml::from_sanitized(SANITIZER.clean(&html).to_string())
}

/// Returns the URL fragment of the heading whose text or slug is `heading`.
pub fn format_fragment(heading: &str) -> String {
    format!("#{HEADING_ID_PREFIX}{}", Anchorizer::new().anchorize(heading.trim()))
}

fn format_code_block(text: &str) -> Result<String, fmt::Error> {
    let mut html = String::from("<pre><code>");
    escape(&mut html, text)?;
    Ok(html + "</code></pre>\n")
}

fn format_tree(root: Node<'_>, heading_ids: HeadingIds) -> Result<String, fmt::Error> {
    let mut options = Options::default();
    options.render.hardbreaks = true;
    // Leaves URLs to the sanitizer, which removes a rejected `href`; comrak would leave it empty, linking to the page.
    // `escape` takes precedence for raw HTML.
    options.render.r#unsafe = true;
    options.render.escape = true;
    let (mut html, state) = (String::new(), FormatterState { heading_ids, depth: 0 });
    format_document_with_formatter(root, &options, &mut html, &Plugins::default(), format_node, state)?;
    Ok(html)
}

/// Writes the start or the end of `node` as comrak does, except for heading ids and structure past [`MAX_DEPTH`].
fn format_node(
    context: &mut Context<FormatterState>,
    node: Node<'_>,
    is_entering: bool,
) -> Result<ChildRendering, fmt::Error> {
    let depth = if is_entering { context.user.depth } else { context.user.depth - 1 };
    context.user.depth = depth + usize::from(is_entering);
    match &node.data().value {
        value if depth > MAX_DEPTH && node.first_child().is_some() => {
            if let (NodeValue::Alert(alert), true) = (value, is_entering) {
                context.escape(alert.title.as_deref().unwrap_or_default())?;
            }
            if value.block() {
                context.cr()?;
            }
        }
        NodeValue::Heading(heading) if is_entering && context.user.heading_ids == HeadingIds::Include => {
            // A slug has no character that needs escaping.
            let slug = context.anchorizer.anchorize(node.collect_text().trim());
            write!(context, r#"<h{} id="{HEADING_ID_PREFIX}{slug}">"#, heading.level)?;
        }
        _ => return format_node_default(context, node, is_entering),
    }
    Ok(ChildRendering::HTML)
}
