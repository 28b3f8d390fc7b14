//! The card for approving or denying tool calls.

use leptos::prelude::*;
use serde_json::Value;

use super::{
    Time,
    form::{FormSubmission, RequestState, escape_html, submit_on_shortcut},
    form_draft::FormDraft,
    root_classes,
};
use crate::{
    client::{has_project_access, tr, tr_format, tr_with_name, tr_with_view},
    model::{
        ApprovalDecision, ApprovalMode, CompactJson, Error, ErrorCode, GrantDuration, GrantMatch, GrantOptions,
        PendingApproval, RequestFuture, RequestId, Result, StringEnum, ToolRequest, format_arguments, number, text,
    },
};

/// Collects a decision on each tool call in `approval`, then submits them together. Render a new card for each request
/// id.
#[component]
pub fn ApprovalCard(
    approval: PendingApproval,
    on_decide: Callback<Vec<ApprovalDecision>, RequestFuture>,
    /// Fetches the complete arguments of a call that has `omitted_bytes`, by the approval's id and the `tool_id`.
    #[prop(optional)]
    on_load_arguments: Option<Callback<(RequestId, String), RequestFuture<String>>>,
    /// Shows the calls with the form disabled.
    #[prop(optional, into)]
    read_only: Signal<bool>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
    /// Content to render at the end of the card.
    #[prop(optional, into)]
    footer: ViewFn,
) -> impl IntoView {
    let PendingApproval { request_message_id, description, tools, asked_at, asked_by_agent_name, .. } = approval;
    let draft = FormDraft::for_request("decisions", request_message_id);
    let request_state = draft.request_state;
    let notices = use_context();
    let render_call = |(index, tool): (usize, &ToolRequest)| {
        let arguments = match tool.omitted_bytes {
            Some(omitted_bytes) => {
                render_abbreviated_arguments(index, request_message_id, tool, omitted_bytes, on_load_arguments)
            }
            None => render_editable_arguments(index, &tool.arguments),
        };
        render_tool_call(index, tool, arguments)
    };
    let calls = tools.iter().enumerate().map(render_call).collect_view();
    let button_label = if tools.len() == 1 { tr("Send decision") } else { tr("Send decisions") };

    let decide = move |event| {
        let form = FormSubmission::from_event(&event);
        match tools.iter().enumerate().map(|(index, tool)| read_decision(&form, index, tool)).collect() {
            Ok(decisions) => draft.send_response(request_message_id, notices, || on_decide.run(decisions)),
            Err(error) => request_state.error.set(Some(error)),
        }
    };

    view! {
        <div
            class=root_classes("tw-card tw-request", class)
            id=format!("request-{request_message_id}")
            role="group"
            data-tone="amber"
            aria-label=tr("Approval")
        >
            <header>
                <h2>{tr_with_name("{} needs your approval", asked_by_agent_name)}</h2>
                <Time at=asked_at />
            </header>
            <p class="tw-text" dir="auto">
                {description}
            </p>
            <form
                method="dialog"
                node_ref=draft.form
                on:input=move |_| draft.handle_input()
                on:submit=decide
                on:keydown=submit_on_shortcut
            >
                <fieldset class="tw-stack" disabled=read_only>
                    {calls}
                    {request_state.render_error()}
                    <div class="tw-actions">
                        <button class="tw-button tw-primary" aria-busy=request_state.aria_busy()>
                            {button_label}
                        </button>
                    </div>
                </fieldset>
            </form>
            <p class="tw-hint" hidden=move || !read_only.get()>
                {tr("Viewers cannot decide.")}
            </p>
            {footer.run()}
        </div>
    }
}

/// Renders the start of a call's arguments, and loads the rest on request. They are too large to edit here.
fn render_abbreviated_arguments(
    index: usize,
    request_id: RequestId,
    tool: &ToolRequest,
    omitted_bytes: u64,
    on_load: Option<Callback<(RequestId, String), RequestFuture<String>>>,
) -> AnyView {
    let prefix = text::escape_invisible(tool.arguments.as_str().unwrap_or_default()) + "…";
    let full_arguments = RwSignal::new(None::<String>);
    let load_state = RequestState::new();
    let tool_id = tool.tool_id.clone();
    let load = move |_| {
        if let Some(on_load) = on_load {
            load_state.send(|| on_load.run((request_id, tool_id.clone())), move |text| full_arguments.set(Some(text)));
        }
    };
    view! {
        <div class="tw-arguments">
            <pre tabindex="0" role="group" aria-label=tr_format("Arguments of call {}", &[&(index + 1)])>
                {move || full_arguments.get().unwrap_or_else(|| prefix.clone())}
            </pre>
        </div>
        <p class="tw-warning" hidden=move || full_arguments.read().is_some()>
            {tr_format(
                "{} more are not shown, and an approval covers them too.",
                &[&text::format_byte_size(omitted_bytes)],
            )}
            " "
            <button
                type="button"
                class="tw-link"
                hidden=on_load.is_none()
                aria-busy=load_state.aria_busy()
                on:click=load
            >
                {tr("Show all")}
            </button>
        </p>
        {load_state.render_error()}
    }
    .into_any()
}

/// Renders a call's arguments and their editor. The editor replaces them while its checkbox is checked, so the visible
/// arguments are the ones that are sent.
fn render_editable_arguments(index: usize, json: &CompactJson) -> AnyView {
    let arguments = format_arguments(json);
    let has_invisible_chars = json.as_text().contains(text::is_invisible);
    // JSON puts a multi-line string on one line, so each is also shown as plain text.
    let render_as_text = |(name, value): (&String, &Value)| {
        let text = text::escape_invisible(value.as_str().filter(|text| text.trim().contains('\n'))?);
        let name = text::escape_invisible(name);
        Some(view! {
            <details class="tw-more">
                <summary>{tr_with_view("Read {} as text", view! { <code>{name}</code> }.into_any())}</summary>
                <p class="tw-text tw-json">{text}</p>
            </details>
        })
    };
    let long_texts = json.as_object().into_iter().flatten().filter_map(render_as_text).collect_view();
    view! {
        <div class="tw-arguments">
            <label class="tw-toggle">
                <input type="checkbox" name=format!("edit-{index}") />
                {tr("Edit arguments")}
            </label>
            <pre tabindex="0" role="group" aria-label=tr_format("Arguments of call {}", &[&(index + 1)])>
                {arguments.clone()}
            </pre>
            <textarea
                name=format!("arguments-{index}")
                rows=arguments.lines().count().clamp(3, 16)
                spellcheck="false"
                aria-label=tr("Edited arguments")
                inner_html=escape_html(&arguments)
            ></textarea>
        </div>
        {long_texts}
        {has_invisible_chars
            .then(|| {
                view! {
                    <p class="tw-warning">{tr("These arguments hold invisible characters, shown as \\u escapes.")}</p>
                }
            })}
    }
    .into_any()
}

fn render_tool_call(index: usize, tool: &ToolRequest, arguments: AnyView) -> impl IntoView + use<> {
    let render_mode = move |mode: ApprovalMode, label: &'static str, note: &'static str| {
        view! {
            <label class="tw-option" hidden=move || mode == ApprovalMode::AllowAlways && !has_project_access()>
                <input type="radio" name=format!("mode-{index}") value=mode.as_str() />
                <span>{label} " " <small>{note}</small></span>
            </label>
        }
    };
    view! {
        <fieldset class="tw-call">
            <legend>
                <code>{text::escape_invisible(&tool.tool_name)}</code>
            </legend>
            {(!tool.tool_description.is_empty())
                .then(|| {
                    view! {
                        <p class="tw-hint tw-text" dir="auto">
                            {tool.tool_description.clone()}
                        </p>
                    }
                })}
            {arguments}
            <div class="tw-options tw-inline">
                {render_mode(ApprovalMode::AllowOnce, tr("Allow once"), tr("this call only"))}
                {render_mode(ApprovalMode::AllowAlways, tr("Allow always"), tr("similar calls too"))}
                {render_mode(ApprovalMode::Deny, tr("Deny"), tr("and say why"))}
            </div>
            {render_grant_options(index, tool)}
            <input
                type="text"
                class="tw-reason"
                name=format!("reason-{index}")
                dir="auto"
                aria-label=tr("Reason")
                placeholder=tr("Tell the agent why")
            />
        </fieldset>
    }
}

/// Renders the choice of what a grant for `tool` covers and how long it lasts. CSS shows it with "Allow always".
fn render_grant_options(index: usize, tool: &ToolRequest) -> AnyView {
    let render_option =
        |name: &str, value: &'static str, is_checked: bool, label: &'static str, note: Option<String>| {
            view! {
                <label class="tw-option">
                    <input type="radio" name=format!("{name}-{index}") value=value checked=is_checked />
                    <span>{label} " " <small class="tw-scope">{note}</small></span>
                </label>
            }
            .into_any()
        };
    let render_group = |label: &'static str, options: Vec<AnyView>| {
        view! {
            <div class="tw-options tw-inline tw-grant" role="radiogroup" aria-label=label>
                {options}
            </div>
        }
        .into_any()
    };
    let has_command = tool.grant_scope.is_some() || tool.arguments.get("command").is_some();
    let mut matches = vec![
        render_option("match", GrantMatch::Exact.as_str(), false, tr("Exactly these arguments"), None),
        render_option("match", GrantMatch::Tool.as_str(), !has_command, tr("Every call of this tool"), None),
    ];
    if has_command {
        let scope = tool.grant_scope.clone();
        matches.insert(0, render_option("match", GrantMatch::Command.as_str(), true, tr("This command"), scope));
    }
    let durations = vec![
        render_option("duration", GrantDuration::Thread.as_str(), true, tr("On later tasks too"), None),
        render_option("duration", GrantDuration::Task.as_str(), false, tr("On this task only"), None),
    ];
    vec![render_group(tr("What it covers"), matches), render_group(tr("How long it lasts"), durations)].into_any()
}

/// Reads the decision on the call at `index` from `form`. If a field is invalid, focuses it and returns an error.
fn read_decision(form: &FormSubmission, index: usize, tool: &ToolRequest) -> Result<ApprovalDecision> {
    let field_name = |name: &str| format!("{name}-{index}");
    let reject_field = |name: &str, message: String| -> Error {
        form.focus(&field_name(name));
        ErrorCode::Invalid.with_message(message)
    };
    let mode = ApprovalMode::from_str(&form.get_text(&field_name("mode")));
    let mode =
        mode.ok_or_else(|| reject_field("mode", tr_format("Choose whether to allow {}.", &[&tool.tool_name])))?;
    let mut decision = ApprovalDecision {
        tool_name: tool.tool_name.clone(),
        tool_id: Some(tool.tool_id.clone()),
        mode,
        reason: None,
        arguments: None,
        grant: (mode == ApprovalMode::AllowAlways).then(|| GrantOptions {
            match_kind: GrantMatch::from_str(&form.get_text(&field_name("match"))),
            duration: GrantDuration::from_str(&form.get_text(&field_name("duration"))),
        }),
    };
    if mode == ApprovalMode::Deny {
        decision.reason = form.get(&field_name("reason"));
    } else if form.get(&field_name("edit")).is_some() {
        let json = form.get_text(&field_name("arguments"));
        number::require_exact_numbers(json.as_bytes()).map_err(|error| reject_field("arguments", error.message))?;
        let edited = serde_json::from_slice::<Value>(json.as_bytes()).map_err(|error| {
            reject_field("arguments", tr_format("The edited arguments are not valid JSON: {}.", &[&error]))
        })?;
        if !edited.is_object() {
            return Err(reject_field("arguments", tr("The edited arguments must be a JSON object.").into()));
        }
        decision.arguments = Some(edited);
    }
    Ok(decision)
}
