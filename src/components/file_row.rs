//! File rows that expand to show a preview.

use leptos::prelude::*;

use super::{
    FilePreview,
    form::{ConfirmButton, RequestState},
};
use crate::{
    client::{get_file_url, tr, tr_format},
    model::{
        ActorId, Artifact, AssignmentId, Attachment, FileRef, Preview, RequestFuture, TaskRef, display_name, text,
    },
};

/// The callbacks that let file rows preview and remove files. Provide it as context to an ancestor of the rows.
#[derive(Clone, Copy)]
pub struct FileActions {
    /// Fetches a preview of the start of a file.
    pub preview: Callback<FileRef, RequestFuture<Preview>>,
    /// Removes the attachment at the given path.
    pub remove: Callback<String, RequestFuture>,
    /// Returns `true` if the user may remove an attachment from the given uploader.
    pub may_remove: Callback<Option<ActorId>, bool>,
}

/// Shows a file's name, size and download link. Clicking the name toggles its preview.
#[component]
pub fn FileRow(
    task: TaskRef,
    file: FileRef,
    name: String,
    #[prop(into)] size_bytes: Signal<u64>,
    /// The current hash of a mutable file. An open preview reloads when it changes.
    #[prop(optional, into)]
    current_sha256: Signal<Option<String>>,
    #[prop(optional)] extra: Option<AnyView>,
) -> impl IntoView {
    let actions = use_context::<FileActions>();
    let is_open = RwSignal::new(false);
    let load_state = RequestState::new();
    let preview = RwSignal::new(None::<Preview>);
    let download_url = file.download_url(task);
    let title = file.path.clone();
    let previewed_file = file.clone();
    let toggle = move |_| is_open.update(|is_open| *is_open = !*is_open);
    Effect::new(move || match actions.filter(|_| is_open.get()) {
        Some(actions) => {
            current_sha256.track();
            load_state.send(
                || untrack(|| actions.preview.run(previewed_file.clone())),
                move |loaded| preview.set(Some(loaded)),
            );
        }
        None => preview.set(None),
    });
    let label = name.clone();
    let preview_panel = move || {
        // The URL includes the hash, because a browser caches an image by URL for the document's lifetime.
        let file = file.clone();
        let name = label.clone();
        let get_url = move || {
            FileRef { sha256: file.sha256.clone().or(current_sha256.get_untracked()), ..file.clone() }.view_url(task)
        };
        let render_preview = move || {
            preview
                .get()
                .map(|preview| view! { <FilePreview preview url=get_file_url(&get_url()) name=name.clone() /> })
        };
        is_open.get().then(|| {
            view! {
                <div class="tw-preview" aria-busy=load_state.aria_busy()>
                    {load_state.render_error()}
                    {render_preview}
                </div>
            }
        })
    };
    view! {
        <div class="tw-file-row">
            <button
                type="button"
                class="tw-file"
                title=title
                disabled=actions.is_none()
                aria-expanded=move || if is_open.get() { "true" } else { "false" }
                on:click=toggle
            >
                <bdi>{name.clone()}</bdi>
                <small>{move || text::format_byte_size(size_bytes.get())}</small>
            </button>
            {extra}
            <a
                class="tw-download"
                href=move || get_file_url(&download_url)
                download=""
                aria-label=tr_format("Download {}", &[&name])
            ></a>
        </div>
        {preview_panel}
    }
}

fn render_file_list(label: &'static str, rows: Vec<AnyView>) -> AnyView {
    let render_items = |rows: Vec<AnyView>| rows.into_iter().map(|row| view! { <li>{row}</li> }).collect_view();
    (!rows.is_empty())
        .then(|| {
            view! {
                <ul class="tw-file-list" aria-label=label>
                    {render_items(rows)}
                </ul>
            }
        })
        .into_any()
}

/// Renders `artifacts` in the versions that `assignment` handed off.
pub(crate) fn render_artifact_rows(task: TaskRef, assignment: AssignmentId, artifacts: &[Artifact]) -> AnyView {
    let render_row = |artifact: &Artifact| {
        let file = FileRef { assignment_id: Some(assignment), ..FileRef::pinned(&artifact.path, &artifact.sha256) };
        let name = display_name(&artifact.path);
        let is_ambiguous =
            artifacts.iter().any(|other| other.path != artifact.path && display_name(&other.path) == name);
        let name = if is_ambiguous { artifact.path.strip_prefix("/task/").unwrap_or(name) } else { name };
        view! { <FileRow task file name=name.into() size_bytes=artifact.size_bytes /> }.into_any()
    };
    render_file_list(tr("Artifacts"), artifacts.iter().map(render_row).collect())
}

pub(crate) fn render_attachment_rows(task: TaskRef, attachments: &[Attachment]) -> AnyView {
    let render_row = |attachment: &Attachment| {
        let path = attachment.path.clone();
        let uploader = attachment.uploaded_by;
        let name = attachment.original_name.clone();
        let remove = use_context::<FileActions>().map(|actions| {
            let on_confirm = Callback::new(move |()| actions.remove.run(path.clone()));
            view! {
                <span hidden=move || !actions.may_remove.run(uploader)>
                    <ConfirmButton label=tr("Remove") of=name on_confirm />
                </span>
            }
        });
        let file = FileRef::pinned(&attachment.path, &attachment.sha256);
        view! {
            <FileRow
                task
                file
                name=attachment.original_name.clone()
                size_bytes=attachment.size_bytes
                extra=remove.into_any()
            />
        }
        .into_any()
    };
    render_file_list(tr("Attachments"), attachments.iter().map(render_row).collect())
}

pub(super) fn render_zip_link(url: String) -> impl IntoView {
    view! {
        <a class="tw-zip" href=move || get_file_url(&url) download="">
            {tr("Download all as a zip")}
        </a>
    }
}
