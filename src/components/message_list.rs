//! A thread's messages and tool calls.

use leptos::prelude::*;
use serde_json::Value;

use super::{
    LoadMore, Time, root_classes,
    rows::{render_immutable_rows, render_keyed_rows},
};
use crate::{
    client::{rewrite_html_urls, tr},
    model::{Message, MessageKind, RequestFuture, Timestamp, text},
};

/// The names of the arguments that can summarize a tool call, in order of preference.
const SUBJECT_ARGUMENTS: [&str; 7] = ["path", "query", "status", "title", "task_key", "command", "description"];

/// Lists a thread's messages, oldest first, with each tool call collapsed.
#[component]
pub fn MessageList(
    #[prop(into)] messages: Signal<Vec<Message>>,
    /// The messages that a model is streaming now.
    #[prop(optional, into)]
    drafts: Signal<Vec<Message>>,
    #[prop(optional, into)] has_more: Signal<bool>,
    #[prop(optional)] on_load_more: Option<Callback<(), RequestFuture>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let key = |message: &Message| message.id.to_string();
    let render_draft = |draft: Signal<Message>| {
        let html = move || draft.read().html.as_ref().map(rewrite_html_urls).unwrap_or_default();
        view! {
            <li class="tw-comment" data-author="agent" aria-busy="true">
                <header>
                    <strong dir="auto">{draft.get_untracked().author}</strong>
                    <span class="tw-hint">{tr("is writing…")}</span>
                </header>
                <div class="tw-markdown" dir="auto" inner_html=html></div>
            </li>
        }
    };
    view! {
        <div class=root_classes(
            "",
            class,
        )>
            {on_load_more.map(|on_load| view! { <LoadMore label=tr("Show earlier messages") has_more on_load /> })}
            <ol class="tw-messages" aria-label=tr("Messages")>
                {render_immutable_rows(move || messages.get(), key, render_message)}
                {render_keyed_rows(drafts, key, render_draft)}
            </ol>
        </div>
    }
}

fn render_message(Message { kind, author, text, html, data, created_at, .. }: Message) -> AnyView {
    let body = match (kind, html) {
        (MessageKind::ToolCall, _) => return render_tool_call(text, &data, author, created_at),
        (_, Some(html)) => {
            view! { <div class="tw-markdown" dir="auto" inner_html=move || rewrite_html_urls(&html)></div> }.into_any()
        }
        (_, None) => view! {
            <p class="tw-text" dir="auto">
                {text}
            </p>
        }
        .into_any(),
    };
    let author_kind = if matches!(kind, MessageKind::User | MessageKind::Reply) { "person" } else { "agent" };
    view! {
        <li class="tw-comment" data-author=author_kind data-kind=kind.as_str()>
            <header>
                <strong dir="auto">{author}</strong>
                <Time at=created_at />
            </header>
            {body}
        </li>
    }
    .into_any()
}

fn render_tool_call(name: String, data: &Value, author: String, at: Timestamp) -> AnyView {
    let subject = SUBJECT_ARGUMENTS
        .iter()
        .find_map(|field| data["arguments"][field].as_str())
        .map(|subject| text::truncate_chars(subject, 120));
    let render_section = |(label, field): (&'static str, &str)| {
        let value = data.get(field)?;
        let formatted = value.as_str().map_or_else(|| format!("{value:#}"), String::from);
        Some(view! {
            <dt>{label}</dt>
            <dd class="tw-text tw-json" dir="ltr">
                {text::escape_invisible(&formatted)}
            </dd>
        })
    };
    let sections = [(tr("Arguments"), "arguments"), (tr("Result"), "result"), (tr("Error"), "error")]
        .into_iter()
        .filter_map(render_section)
        .collect_view();
    view! {
        <li class="tw-step">
            <details class="tw-more">
                <summary>
                    <code>{name}</code>
                    <bdi>{subject}</bdi>
                    {data
                        .get("error")
                        .map(|_| {
                            view! {
                                <span class="tw-tag" data-tone="red">
                                    {tr("Error")}
                                </span>
                            }
                        })}
                    {(data["result"]["run"] == "suspended")
                        .then(|| {
                            view! {
                                <span class="tw-tag" data-tone="gray">
                                    {tr("Asked a person")}
                                </span>
                            }
                        })}
                    <small>
                        <bdi>{author}</bdi>
                        " · "
                        <Time at />
                    </small>
                </summary>
                <dl>{sections}</dl>
            </details>
        </li>
    }
    .into_any()
}
