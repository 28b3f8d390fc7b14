//! A task's journal.

use leptos::{prelude::*, task::spawn_local};

use super::{form::format_error, root_classes};
use crate::{
    client::tr,
    model::{Error, FileContent, FileRef, RequestFuture, WorkspacePath},
};

/// Shows the journal, the agents' record of their handoffs. It fetches the file on mount, and again when `size_bytes`
/// changes.
#[component]
pub fn JournalView(
    #[prop(into)] size_bytes: Signal<u64>,
    on_read: Callback<FileRef, RequestFuture<FileContent>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let size = Memo::new(move |_| size_bytes.get());
    let journal = RwSignal::new(None::<FileContent>);
    let error = RwSignal::new(None::<Error>);
    Effect::new(move || {
        if size.get() == 0 {
            return;
        }
        let request = untrack(|| on_read.run(FileRef::current(WorkspacePath::JOURNAL)));
        spawn_local(async move {
            let result = request.await;
            error.try_set(result.as_ref().err().cloned());
            // The journal is append-only, so the longer response is the newer one.
            if let Ok(file) = result {
                journal.try_update(|cached| {
                    *cached = cached.take().filter(|cached| cached.size_bytes > file.size_bytes).or(Some(file))
                });
            }
        });
    });
    let text = move || journal.get().and_then(|file| file.content).unwrap_or(tr("Loading…").into());
    let is_truncated = move || journal.with(|file| file.as_ref().is_some_and(|file| file.truncated));
    view! {
        <div class=root_classes("", class)>
            <Show
                when=move || size.get() != 0
                fallback=|| view! { <p class="tw-empty">{tr("The journal gains an entry with each handoff.")}</p> }
            >
                {move || {
                    error
                        .get()
                        .map(|error| {
                            view! {
                                <p class="tw-error" role="alert">
                                    {format_error(&error)}
                                </p>
                            }
                        })
                }}
                <pre class="tw-journal" role="region" aria-label=tr("Journal text")>
                    {text}
                </pre>
                <p class="tw-hint" hidden=move || !is_truncated()>
                    {tr("This is the first MiB. Download JOURNAL.md under Files for the rest.")}
                </p>
            </Show>
        </div>
    }
}
