//! The inline preview of a file.

use leptos::prelude::*;

use crate::{
    client::{rewrite_html_urls, tr, tr_format, tr_message},
    model::{Preview, PreviewContent, Table},
};

/// Renders `preview` inline. `url` is the file's `view` URL.
#[component]
pub fn FilePreview(preview: Preview, url: String, name: String) -> impl IntoView {
    let render_scrollable = |content: AnyView| {
        view! {
            <div class="tw-preview-scroll" tabindex="0" role="group" aria-label=tr_format("Contents of {}", &[&name])>
                {content}
            </div>
        }
        .into_any()
    };
    let content = match preview.content {
        PreviewContent::Markdown(html) => render_scrollable(
            view! { <div class="tw-markdown" dir="auto" inner_html=untrack(|| rewrite_html_urls(&html))></div> }
                .into_any(),
        ),
        PreviewContent::Text(text) => render_scrollable(view! { <pre>{text}</pre> }.into_any()),
        PreviewContent::Table(table) => render_scrollable(render_table(table)),
        PreviewContent::Image => view! { <img src=url alt=name /> }.into_any(),
        PreviewContent::Audio => {
            view! { <audio src=url controls preload="metadata" aria-label=name></audio> }.into_any()
        }
        PreviewContent::Video => {
            view! { <video src=url controls preload="metadata" aria-label=name></video> }.into_any()
        }
        PreviewContent::Pdf => view! { <iframe src=url title=name></iframe> }.into_any(),
        PreviewContent::Html => view! { <iframe sandbox="" src=url title=name></iframe> }.into_any(),
        PreviewContent::Unavailable(reason) => view! { <p class="tw-hint">{tr_message(reason)}</p> }.into_any(),
    };
    view! {
        {content}
        {preview
            .is_partial
            .then(|| view! { <p class="tw-hint">{tr("This is only the start. Download the file for the rest.")}</p> })}
    }
}

fn render_table(Table { caption, rows }: Table) -> AnyView {
    let mut rows = rows.into_iter();
    // A `<th>` must not be empty, so an unnamed column gets a `<td>`.
    let render_heading = |text: String| {
        if text.is_empty() { view! { <td></td> }.into_any() } else { view! { <th dir="auto">{text}</th> }.into_any() }
    };
    let header = rows.next().unwrap_or_default().into_iter().map(render_heading).collect_view();
    let render_row = |cells: Vec<String>| view! { <tr>{cells.into_iter().map(|text| view! { <td dir="auto">{text}</td> }).collect_view()}</tr> };
    view! {
        <table>
            {(!caption.is_empty())
                .then(|| {
                    view! {
                        <caption class="tw-text" dir="auto">
                            {caption.join("\n")}
                        </caption>
                    }
                })} <thead>
                <tr>{header}</tr>
            </thead> <tbody>{rows.map(render_row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}
