//! The knowledge base list and a knowledge base's page.

use leptos::prelude::*;

use super::{
    ChangeForm, RefetchPage, render_confirm_button, render_list, render_page, render_row, render_section,
    render_text_field, use_settings,
};
use crate::{
    api,
    app::use_id,
    components::{
        LocalTime,
        file_picker::{FileSelection, allow_drop},
        form::{FormSubmission, RequestState},
    },
    hooks::Mutations,
    model::{
        AgentId, DocumentDetails, Error, ErrorCode, Files, IfDocumentExists, KnowledgeBaseId, KnowledgeBaseSummary,
        KnowledgeDetails, KnowledgeDocument, SettingsChange, StringEnum, text,
    },
};

/// Renders `bases` and a form that creates one. If `agent` is set, each row has an attach or detach button.
pub fn render_knowledge_bases(agent: Option<AgentId>, bases: Signal<Vec<KnowledgeBaseSummary>>) -> AnyView {
    let to_row = move |KnowledgeBaseSummary { id, name, documents, is_attached }| {
        let key = format!("{id}:{is_attached}:{documents}:{name}");
        let view = move || {
            let control = agent.map(|agent| {
                let change = SettingsChange::AttachKnowledgeBase(agent, id, !is_attached);
                view! { <ChangeForm button=if is_attached { "Detach" } else { "Attach" } to_change=move |_| Ok(change.clone()) /> }
            });
            let note = format!(
                "{documents} document{}{}",
                if documents == 1 { "" } else { "s" },
                if is_attached { " · searched by this agent" } else { "" }
            );
            render_row(
                view! { <a href=format!("/settings/knowledge/{id}")>{name.clone()}</a> },
                note,
                control.into_any(),
            )
        };
        (key, view.into())
    };
    view! {
        {render_list("Knowledge bases", Signal::derive(move || bases.get().into_iter().map(to_row).collect()))}
        <ChangeForm
            button="Create knowledge base"
            to_change=move |form| Ok(SettingsChange::CreateKnowledgeBase(agent, form.get_text("name")))
        >
            {render_text_field("Knowledge base name", "name", String::new())}
        </ChangeForm>
    }
    .into_any()
}

#[component]
pub fn KnowledgePage() -> impl IntoView {
    let base_id = use_id::<KnowledgeBaseId>("base_id");
    let details = move || {
        let id = base_id.get();
        render_page("Knowledge base", use_settings(move || api::get_knowledge_details(id)), move |base| {
            render_sections(id, base)
        })
    };
    view! {
        {super::render_settings_breadcrumb()}
        {details}
    }
}

fn render_sections(base: KnowledgeBaseId, details: Signal<KnowledgeDetails>) -> AnyView {
    let to_row = move |KnowledgeDocument { id, title, file_size, created_at, .. }| {
        let view = move || {
            render_row(
                title.clone(),
                view! {
                    {text::format_byte_size(file_size)}
                    " · added "
                    <LocalTime at=created_at.clone() />
                },
                render_confirm_button("Delete", title.clone(), SettingsChange::DeleteDocument(base, id)),
            )
        };
        (id.to_string(), view.into())
    };
    let documents =
        render_list("Documents", Signal::derive(move || details.get().documents.into_iter().map(to_row).collect()));
    let delete = render_confirm_button("Delete", "knowledge base".into(), SettingsChange::DeleteKnowledgeBase(base));
    view! {
        <section class="app-section" aria-label="Documents">
            <h2 dir="auto">{move || details.read().name.clone()}</h2>
            <p class="tw-hint">
                "Text, PDF and Office files with up to 2 MiB of text. Agents that it is attached to find passages by their words."
            </p>
            {documents}
            {render_upload_form(base)}
        </section>
        {render_section("Delete", "Its documents go with it.", view! { <div class="app-danger">{delete}</div> })}
    }
    .into_any()
}

/// Renders a form that uploads files sequentially. After a failure, the remaining files stay selected.
fn render_upload_form(base: KnowledgeBaseId) -> impl IntoView {
    let request = RequestState::new();
    let files = FileSelection::new();
    let mutations = Mutations::new();
    let RefetchPage(reload) = expect_context();
    // `if_exists` applies only to the first file, which is the one that caused the conflict.
    let upload_all = move |mut if_exists: Option<IfDocumentExists>| async move {
        let mut result = Err(Error::invalid("a_file", "must be chosen first"));
        for file in files.get() {
            let details =
                DocumentDetails { if_exists: if_exists.take().or(Some(IfDocumentExists::Fail)), ..Default::default() };
            result = mutations
                .add_document(base, details, Files { files: vec![file.clone()], ..files.start_upload() })
                .await;
            if result.is_err() || request.is_busy.is_disposed() {
                break;
            }
            files.remove_sent(&[file]);
        }
        if let Some(reloading) = reload.try_run(()) {
            let _ = reloading.await;
        }
        result
    };
    let on_submit = move |event| {
        let if_exists = FormSubmission::from_event(&event).button.and_then(|value| IfDocumentExists::from_str(&value));
        request.send(|| upload_all(if_exists), drop);
    };
    let has_conflict = move || request.error.read().as_ref().is_some_and(|error| error.code == ErrorCode::Conflict);
    // A conflict concerns one file, so it is cleared when the selection changes.
    Effect::watch(
        move || files.get_names(),
        move |_, _, _| {
            if !request.is_busy.get_untracked() {
                request.clear_error()
            }
        },
        false,
    );
    view! {
        <form
            method="dialog"
            class="app-form"
            on:submit=on_submit
            on:dragover=allow_drop
            on:drop=move |event| files.handle_drop(event)
        >
            {files.render_list(request.is_busy)}
            {request.render_error()}
            <div class="tw-actions">
                {files.render_button()} <button class="tw-button" hidden=has_conflict aria-busy=request.aria_busy()>
                    "Add documents"
                </button> <button class="tw-button tw-primary" value="replace" hidden=move || !has_conflict()>
                    "Replace it"
                </button> <button class="tw-button" value="keep" hidden=move || !has_conflict()>
                    "Keep both"
                </button>
            </div>
        </form>
    }
}
