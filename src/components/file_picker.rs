//! File selection by picker, drop or paste, with upload progress.

use std::rc::Rc;

use leptos::{
    ev::{ClipboardEvent, DragEvent},
    html::Input,
    prelude::*,
};
use send_wrapper::SendWrapper;
use web_sys::{AbortController, File, FileList};

use crate::{
    client::{tr, tr_format},
    model::{Files, text::format_byte_size},
};

/// The files that are selected in a form, and the state of their upload.
#[derive(Clone, Copy)]
pub struct FileSelection {
    files: RwSignal<Vec<SendWrapper<File>>>,
    /// The uploaded fraction, from 0 to 1.
    progress: RwSignal<f64>,
    abort_controller: StoredValue<Option<SendWrapper<AbortController>>>,
}

impl FileSelection {
    pub fn new() -> Self {
        Self {
            files: RwSignal::new(Vec::new()),
            progress: RwSignal::new(0.0),
            abort_controller: StoredValue::new(None),
        }
    }

    pub fn get(self) -> Vec<File> {
        self.files.get_untracked().into_iter().map(SendWrapper::take).collect()
    }

    /// Returns the files' names, separated by commas, and subscribes to them.
    pub fn get_names(self) -> String {
        self.files.read().iter().map(|file| file.name()).collect::<Vec<_>>().join(", ")
    }

    /// Resets the progress, and returns the files connected to this form's progress bar and cancel button.
    pub fn start_upload(self) -> Files {
        let controller = AbortController::new().ok();
        let cancel = controller.as_ref().map(AbortController::signal);
        self.abort_controller.set_value(controller.map(SendWrapper::new));
        self.progress.set(0.0);
        let report_progress = move |fraction| {
            self.progress.try_set(fraction);
        };
        Files { files: self.get(), on_progress: Some(Rc::new(report_progress)), cancel }
    }

    /// Removes the `sent` files from the selection, and keeps any that were selected since.
    pub fn remove_sent(self, sent: &[File]) {
        self.files.update(|files| files.retain(|file| !sent.contains(file)));
    }

    /// Adds `picked` to the selection. Returns `true` if it contained any files.
    fn add_files(self, picked: Option<FileList>) -> bool {
        let Some(picked) = picked.filter(|picked| picked.length() > 0) else { return false };
        self.files.update(|files| {
            files.extend((0..picked.length()).filter_map(|index| picked.get(index)).map(SendWrapper::new))
        });
        true
    }

    pub fn handle_drop(self, event: DragEvent) {
        if self.add_files(event.data_transfer().and_then(|data| data.files())) {
            event.prevent_default();
        }
    }

    /// Adds pasted files, unless the clipboard also has both HTML and plain text. Office programs copy text together
    /// with an image of it, and the user means the text.
    pub fn handle_paste(self, event: ClipboardEvent) {
        let data = event.clipboard_data().filter(|data| {
            !data.types().includes(&"text/html".into(), 0)
                || data.get_data("text/plain").is_ok_and(|text| text.is_empty())
        });
        if self.add_files(data.and_then(|data| data.files())) {
            event.prevent_default();
        }
    }

    pub fn render_button(self) -> impl IntoView {
        let input = NodeRef::<Input>::new();
        let add_input_files = move || {
            if let Some(input) = input.get() {
                self.add_files(input.files());
                input.set_value("");
            }
        };
        // Files may have been picked before hydration.
        Effect::new(add_input_files);
        view! {
            <label class="tw-button tw-quiet tw-attach">
                <input type="file" multiple class="tw-hidden" node_ref=input on:change=move |_| add_input_files() />
                {tr("Attach files")}
            </label>
        }
    }

    /// Renders the selected files, with a progress bar while `is_sending`.
    pub fn render_list(self, is_sending: RwSignal<bool>) -> impl IntoView {
        let render_file = move |(index, file): (usize, SendWrapper<File>)| {
            let remove = move |_| self.files.update(|files| drop(files.remove(index)));
            view! {
                <li class="tw-file">
                    <bdi>{file.name()}</bdi>
                    <small>{format_byte_size(file.size() as u64)}</small>
                    <button
                        type="button"
                        class="tw-remove"
                        aria-label=tr_format("Remove {}", &[&file.name()])
                        hidden=is_sending
                        on:click=remove
                    ></button>
                </li>
            }
        };
        let cancel =
            move |_| self.abort_controller.get_value().iter().for_each(|abort_controller| abort_controller.abort());
        move || {
            let files = Some(self.files.get()).filter(|files| !files.is_empty())?;
            Some(view! {
                <ul class="tw-files" aria-label=tr("Files to attach")>
                    {files.into_iter().enumerate().map(render_file).collect_view()}
                </ul>
                <div class="tw-upload" hidden=move || !is_sending.get()>
                    <progress
                        aria-label=tr("Upload")
                        max="100"
                        value=move || (self.progress.get() * 100.0) as u32
                    ></progress>
                    <button type="button" class="tw-button" on:click=cancel>
                        {tr("Cancel upload")}
                    </button>
                </div>
            })
        }
    }
}

/// Handles `dragover`, so that the element accepts dropped files.
pub fn allow_drop(event: DragEvent) {
    if event.data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0)) {
        event.prevent_default();
    }
}
