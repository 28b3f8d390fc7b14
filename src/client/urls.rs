//! Builds URLs that reach the board from any host's page.

use leptos::prelude::*;

use super::get_options;
use crate::model::{SafeHtml, TaskRef};

/// The start of every URL of a task's file.
const FILE_ROUTE_PREFIX: &str = "/ai/actor-projects/";

/// Returns the link target for `task`: the host's, or else the board's task page.
pub fn get_task_url(task: TaskRef) -> String {
    let options = get_options();
    options.task_url.as_ref().map_or_else(|| options.base_url.clone() + &task.page_url(), |task_url| task_url(task))
}

/// Returns the URL of `path` for a link or an image, which the browser requests without the embed token. It includes
/// the file pass, and subscribes to its changes.
pub fn get_file_url(path: &str) -> String {
    let options = get_options();
    let pass = options
        .token
        .and_then(|_| options.token_info.with(|info| Some(format!("/files/{}", info.as_ref()?.file_pass))));
    [&options.base_url, &pass.unwrap_or_default(), path].concat()
}

/// Returns `html` with its links to a task's files pointing at the board, wherever this page is served from.
pub fn rewrite_html_urls(html: &SafeHtml) -> String {
    let html = html.clone().into_string();
    let prefix = get_file_url("");
    if prefix.is_empty() {
        return html;
    }
    let options = get_options();
    if options.token.is_some() && options.token_info.read().is_none() && html.contains("<img ") {
        // The board would reject its images until the file pass has arrived.
        return String::new();
    }
    let add_prefix = move |url: &str| url.starts_with(FILE_ROUTE_PREFIX).then(|| [&prefix, url].concat());
    rewrite_links(&html, add_prefix).unwrap_or_default()
}

/// Passes each link's and image's URL through `rewrite`. Links open in a new tab, so that none replaces the host's page,
/// except those to a fragment of this page.
#[cfg(feature = "ssr")]
fn rewrite_links(html: &str, rewrite: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Option<String> {
    use std::sync::atomic::{AtomicBool, Ordering};

    let mut builder = ammonia::Builder::default();
    // The HTML is sanitized already, so this pass keeps every tag and attribute that the first one allows.
    builder.link_rel(None).add_tags(["input", "section"]);
    builder.add_generic_attributes(["aria-label", "checked", "class", "disabled", "id", "rel", "type"]);
    builder.set_tag_attribute_value("a", "target", "_blank");
    // The filter gets one attribute at a time, and a link's `target` after its `href`.
    let needs_target = AtomicBool::new(false);
    builder.attribute_filter(move |_, name, value| {
        if name == "href" {
            needs_target.store(!value.starts_with('#'), Ordering::Relaxed);
        }
        match name {
            "href" | "src" => Some(rewrite(value).map_or(value.into(), Into::into)),
            "target" => needs_target.swap(false, Ordering::Relaxed).then(|| value.into()),
            _ => Some(value.into()),
        }
    });
    Some(builder.clean(html).to_string())
}

/// Like the server's version, in a `<template>`, whose content loads nothing.
#[cfg(not(feature = "ssr"))]
fn rewrite_links(html: &str, rewrite: impl Fn(&str) -> Option<String>) -> Option<String> {
    use wasm_bindgen::JsCast;

    let template: web_sys::HtmlTemplateElement = document().create_element("template").ok()?.unchecked_into();
    template.set_inner_html(html);
    for (selector, attribute) in [("a[href]:not([href^='#'])", "href"), ("img[src]", "src")] {
        let nodes = template.content().query_selector_all(selector).ok()?;
        for index in 0..nodes.length() {
            let element: web_sys::Element = nodes.get(index)?.unchecked_into();
            if let Some(url) = rewrite(&element.get_attribute(attribute)?) {
                element.set_attribute(attribute, &url).ok()?;
            }
            if attribute == "href" {
                element.set_attribute("target", "_blank").ok()?;
            }
        }
    }
    Some(template.inner_html())
}

#[cfg(test)]
#[cfg(feature = "ssr")]
mod tests {
    use super::rewrite_links;
    use crate::server::text::markdown::render;

    #[test]
    fn rewriting_changes_only_links_that_leave_the_page() {
        let source = "> [!TIP]\n> a[^1] [b](/b)\n\n3. [x] c\n\n|d|\n|-:|\n|e<br>f|\n\n[^1]: [g](tel:1)";
        let html = render(source).into_string();
        let expected = html.replace(r#""/b""#, r#""/board/b""#).replace(">b</a>", r#" target="_blank">b</a>"#);
        assert_eq!(rewrite_links(&html, |url| (url == "/b").then(|| "/board/b".into())), Some(expected));
    }
}
