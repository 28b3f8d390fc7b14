//! Resolves links and images to workspace files.

use comrak::{Arena, Node, nodes::NodeValue};
use percent_encoding::percent_decode_str;

use super::{
    FileVersion,
    parser::{append_text, unwrap_node},
};
use crate::model::{FileRef, WorkspacePath};

/// Replaces the URL of each link and image under `root` for which `resolve_url` returns one.
///
/// An image becomes a link unless its URL is resolved and `is_embeddable`, so that nothing external loads.
pub fn resolve_links<'a>(
    arena: &'a Arena<'a>,
    root: Node<'a>,
    is_embeddable: impl Fn(&str) -> bool,
    resolve_url: impl Fn(&str) -> Option<String>,
) {
    let has_url = |node: &Node| matches!(node.data().value, NodeValue::Link(_) | NodeValue::Image(_));
    for node in root.descendants().filter(has_url).collect::<Vec<_>>() {
        let value = &mut node.data_mut().value;
        let is_image = matches!(value, NodeValue::Image(_));
        let (NodeValue::Link(link) | NodeValue::Image(link)) = &mut *value else { continue };
        let resolved_url = resolve_url(&link.url);
        let becomes_link = is_image && !(resolved_url.is_some() && is_embeddable(&link.url));
        if becomes_link && node.first_child().is_none() {
            append_text(arena, node, &link.url);
        }
        if let Some(url) = resolved_url {
            link.url = url;
        }
        if becomes_link {
            *value = NodeValue::Link(link.clone());
            // Links cannot nest, so a linked image leaves only its text.
            if node.parent().is_some_and(|parent| has_url(&parent)) {
                unwrap_node(node);
            }
        }
    }
}

/// Resolves `link` against the path `document`. The result is pinned to its hash in `versions`, if it has one.
pub fn resolve_file_link(link: &str, document: &str, versions: &[FileVersion]) -> Option<FileRef> {
    let is_path = !link.is_empty() && !link.contains(':') && !link.starts_with(['#', '?']) && !link.starts_with("//");
    let mut base = url::Url::parse("file:///").ok().filter(|_| is_path)?;
    base.path_segments_mut().ok()?.extend(document.split('/').skip(1));
    let path =
        WorkspacePath::parse(&percent_decode_str(base.join(link).ok()?.path()).decode_utf8().ok()?).ok()?.to_string();
    let sha256 = versions.iter().find(|(versioned_path, _)| *versioned_path == path).map(|(_, sha256)| sha256.clone());
    Some(FileRef { path, sha256, assignment_id: None })
}
