//! The list of a task's workspace files.

use futures::{FutureExt, TryFutureExt};
use leptos::prelude::*;

use super::{FileRow, LoadMore, Time, file_row::render_zip_link, root_classes, rows::render_keyed_rows};
use crate::{
    client::tr,
    model::{FileRef, ListingQuery, RequestFuture, TaskRef, WorkspaceEntry, WorkspaceListing, display_name},
};

const LOAD_MORE_COUNT: u32 = 500;

/// Lists every file in a task's workspace, by path.
#[component]
pub fn WorkspaceBrowser(
    task: TaskRef,
    /// The first page of a recursive listing of the root directory.
    #[prop(into)]
    listing: Signal<WorkspaceListing>,
    on_list: Callback<ListingQuery, RequestFuture<WorkspaceListing>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let loaded_listing = RwSignal::new(None::<WorkspaceListing>);
    let files = Signal::derive(move || {
        let mut seen_paths = std::collections::HashSet::new();
        let all_files = listing.get().files.into_iter().chain(loaded_listing.get().unwrap_or_default().files);
        all_files.filter(|file| seen_paths.insert(file.path.clone())).collect::<Vec<_>>()
    });
    let has_more = Signal::derive(move || {
        loaded_listing
            .with(|loaded_listing| loaded_listing.as_ref().map_or(listing.read().has_more, |listing| listing.has_more))
    });
    let on_load = Callback::new(move |()| {
        let offset = Some(files.read_untracked().len() as u32);
        let store_page = move |mut page: WorkspaceListing| {
            // Keep the first page too, so that a file stays listed when new files push it out of that page.
            page.files.splice(..0, files.try_get_untracked().unwrap_or_default());
            loaded_listing.try_set(Some(page));
        };
        on_list
            .run(ListingQuery { path: None, recursive: Some(true), limit: Some(LOAD_MORE_COUNT), offset })
            .map_ok(store_page)
            .boxed_local()
    });
    let render_file = move |file: Signal<WorkspaceEntry>| {
        let path = file.read_untracked().path.clone();
        let directory = path
            .trim_start_matches("/task/")
            .rsplit_once('/')
            .map(|(directory, _)| format!("{directory}/"))
            .unwrap_or_default();
        let name = directory + display_name(&path);
        let size_bytes = Signal::derive(move || file.read().size_bytes.unwrap_or(0));
        let current_sha256 = Memo::new(move |_| file.read().sha256.clone());
        let modified = move || view! { <Time at=file.read().modified_at.clone() /> };
        view! {
            <li>
                <FileRow task name file=FileRef::current(path) size_bytes current_sha256 extra=modified.into_any() />
            </li>
        }
    };
    view! {
        <div class=root_classes("", class)>
            <ul class="tw-file-list" aria-label=tr("Workspace files")>
                {render_keyed_rows(files, |file| file.path.clone(), render_file)}
            </ul>
            <LoadMore label=tr("Show more files") has_more on_load />
            {render_zip_link(task.api_url() + "/filesystem/zip")}
        </div>
    }
}
