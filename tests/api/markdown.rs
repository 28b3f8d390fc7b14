//! Tests of Markdown rendering.

use std::collections::HashSet;

use regex::Regex;

use crate::support::*;

async fn create_task() -> (Project, Task) {
    let project = Project::start().await;
    let task = project.create_task().await;
    (project, task)
}

/// Returns the HTML of a comment with `source`, without newlines and the `rel` that every link has.
async fn render_comment(task: &Task, source: &str) -> String {
    let comment = task.post_comment(source).await;
    as_str(&comment["body_html"]).replace(r#" rel="external noopener noreferrer nofollow""#, "").replace('\n', "")
}

/// Asserts that each source in `cases` renders as its HTML.
async fn assert_rendered(cases: &[(&str, &str)]) {
    let (_project, task) = create_task().await;
    for (source, expected) in cases {
        assert_eq!(render_comment(&task, source).await, *expected, "{source}");
    }
}

/// Returns the first group of each match of `pattern` in `html`.
fn list_captures(pattern: &str, html: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(html).map(|captures| captures[1].into()).collect()
}

#[tokio::test]
async fn bare_urls_become_links() {
    assert_rendered(&[
        (
            "(https://example.com/a_b_c).",
            r#"<p>(<a href="https://example.com/a_b_c">https://example.com/a_b_c</a>).</p>"#,
        ),
        ("www.example.com", r#"<p><a href="http://www.example.com">www.example.com</a></p>"#),
        ("ana@example.com", r#"<p><a href="mailto:ana@example.com">ana@example.com</a></p>"#),
        ("`https://example.com` report.md", "<p><code>https://example.com</code> report.md</p>"),
    ])
    .await;
}

#[tokio::test]
async fn a_break_tag_is_a_line_break_only_in_a_table_cell() {
    assert_rendered(&[(
        "|a<br>**b<BR />c** `<br>` <br id=x>|\n|-|\n\nd<br>e",
        "<table><thead><tr><th>a<br><strong>b<br>c</strong> <code>&lt;br&gt;</code> &lt;br id=x&gt;</th></tr></thead>\
         </table><p>d&lt;br&gt;e</p>",
    )])
    .await;
}

#[tokio::test]
async fn table_columns_are_aligned() {
    let (_project, task) = create_task().await;
    let html = render_comment(&task, "|a|b|c|d|\n|:-|:-:|--:|-|\n|1|2|3|4|").await;
    assert!(
        html.contains(r#"<td align="left">1</td><td align="center">2</td><td align="right">3</td><td>4</td>"#),
        "{html}"
    );
}

#[tokio::test]
async fn newlines_are_line_breaks() {
    assert_rendered(&[("a\nb", "<p>a<br>b</p>"), ("<div>\r\na\r\n</div>", "<p>&lt;div&gt;<br>a<br>&lt;/div&gt;</p>")])
        .await;
}

#[tokio::test]
async fn emphasis_ends_next_to_cjk_punctuation() {
    assert_rendered(&[
        ("**重要。**次へ", "<p><strong>重要。</strong>次へ</p>"),
        ("**합계(원)**는", "<p><strong>합계(원)</strong>는</p>"),
    ])
    .await;
}

#[tokio::test]
async fn task_list_items_have_disabled_checkboxes() {
    assert_rendered(&[(
        "- [x] a\n- [ ] <input>",
        r#"<ul><li><input type="checkbox" checked="" disabled="" aria-label="Done"> a</li><li><input type="checkbox" disabled="" aria-label="Done"> &lt;input&gt;</li></ul>"#,
    )])
    .await;
}

#[tokio::test]
async fn an_alert_has_a_title_and_a_class() {
    assert_rendered(&[(
        "> [!WARNING]\n> Overdue",
        r#"<div class="markdown-alert markdown-alert-warning"><p class="markdown-alert-title">Warning</p><p>Overdue</p></div>"#,
    )])
    .await;
}

#[tokio::test]
async fn front_matter_is_a_table() {
    assert_rendered(&[(
        "---\r\ntitle: \"Q1: <b>\"\r\ntags:\r\n  - a\r\n  - b\r\n---\r\nBody",
        "<table><tbody><tr><td><strong>title</strong></td><td>Q1: &lt;b&gt;</td></tr>\
         <tr><td><strong>tags</strong></td><td>- a<br>  - b</td></tr></tbody></table><p>Body</p>",
    )])
    .await;
}

#[tokio::test]
async fn text_between_horizontal_rules_is_not_front_matter() {
    assert_rendered(&[
        ("---\n\n**Total**: 3\n\n---", "<hr><p><strong>Total</strong>: 3</p><hr>"),
        ("---\nTotal: 3", "<hr><p>Total: 3</p>"),
    ])
    .await;
}

#[tokio::test]
async fn footnotes_are_listed_last_in_the_order_of_their_references() {
    let (_project, task) = create_task().await;
    let html = render_comment(&task, "[^a]: Second\n\n> [^B]: First\n\nx[^b] y[^a] z[^b]").await;
    assert_eq!(list_captures(r">(\d)</a></sup>", &html), ["1", "2", "1"]);
    assert_eq!(list_captures(r"<li [^>]+><p>(\w+)", &html), ["First", "Second"]);
    assert!(html.ends_with("</li></ol></section>"), "{html}");
}

#[tokio::test]
async fn footnote_ids_differ_between_equal_comments() {
    let (_project, task) = create_task().await;
    let mut all_ids = HashSet::new();
    for _ in 0..2 {
        let html = render_comment(&task, "a[^main] b[^main]\n\n[^main]: Note").await;
        let ids = HashSet::<String>::from_iter(list_captures(r#" id="([^"]+)""#, &html));
        assert_eq!(HashSet::from_iter(list_captures(r##" href="#([^"]+)""##, &html)), ids);
        all_ids.extend(ids);
    }
    assert_eq!(all_ids.len(), 6);
}

#[tokio::test]
async fn a_footnote_without_a_reference_stays_as_text() {
    let (_project, task) = create_task().await;
    let html = render_comment(&task, "a[^1] b[^2]\n\n[^1]: Used\n[^1]: Repeated\n[^3]: *Unused*").await;
    assert!(html.contains("b[^2]</p><p>[^1]: Repeated</p><p>[^3]: <em>Unused</em></p><section"), "{html}");
}

#[tokio::test]
async fn an_external_image_leaves_one_visible_link() {
    assert_rendered(&[
        (
            "![](https://example.com/a.png)",
            r#"<p><a href="https://example.com/a.png">https://example.com/a.png</a></p>"#,
        ),
        (
            "[![CI](https://example.com/a.png)](https://example.com/ci)",
            r#"<p><a href="https://example.com/ci">CI</a></p>"#,
        ),
    ])
    .await;
}

#[tokio::test]
async fn repeated_headings_in_a_document_get_distinct_ids() {
    let project = Project::start().await;
    let (task, run) = project.start_task().await;
    run.write_file("notes.md", "[Second](#totals-1)\n# Totals\n# Totals").await.expect_json();
    let preview = task.backend.get(&task.build_path("filesystem/preview?path=notes.md")).await.expect_json();
    assert_eq!(
        list_captures(r#"(?:id|href)="([^"]+)""#, as_str(&preview["content"]["markdown"])),
        ["#heading-totals-1", "heading-totals", "heading-totals-1"]
    );
}

#[tokio::test]
async fn deep_nesting_of_any_kind_is_flattened_and_keeps_its_text() {
    let (_project, task) = create_task().await;
    for (opening, closing) in [("- ", ""), ("> 1. ", ""), ("*a **a ", " a** a*"), ("![", "](a:b)"), ("[^a]: ", "")] {
        let count = 60_000 / (opening.len() + closing.len());
        let html = render_comment(&task, &format!("{}deep{}", opening.repeat(count), closing.repeat(count))).await;
        assert!(html.contains("deep") && html.matches("</").count() < 200, "{opening}: {html}");
    }
}

#[tokio::test]
async fn a_table_at_the_depth_limit_keeps_its_text() {
    let (_project, task) = create_task().await;
    for depth in 29..34 {
        let html = render_comment(&task, &"@|first||\n@|-|-|\n@|second|".replace('@', &">".repeat(depth))).await;
        assert!(html.contains("first") && html.contains("second"), "{html}");
    }
}

#[tokio::test]
async fn a_table_that_is_mostly_padding_is_shown_as_plain_text() {
    let source = format!("{}\n{}\n{}<b>", "|a".repeat(700), "|-".repeat(700), "x\n".repeat(700));
    let expected = format!("<pre><code>{}</code></pre>", source.replace('\n', "").replace("<b>", "&lt;b&gt;"));
    assert_rendered(&[(&source, &expected)]).await;
}
