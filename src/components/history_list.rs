//! A task's event history.

use futures::{FutureExt, TryFutureExt};
use leptos::{prelude::*, task::spawn_local};

use super::{LoadMore, Time, form::RequestState, root_classes, rows::render_immutable_rows};
use crate::{
    client::{tr, tr_message},
    model::{Event, EventDetail, EventKind, Page, RequestFuture, Version},
};

/// Lists a task's events, newest first. It fetches them on mount, and again when `version` changes.
#[component]
pub fn HistoryList(
    #[prop(into)] version: Signal<Version>,
    /// Fetches a page of events from the given offset.
    on_list: Callback<u32, RequestFuture<Page<Event>>>,
    /// Additional CSS classes for the root element.
    #[prop(optional)]
    class: &'static str,
) -> impl IntoView {
    let events = RwSignal::new(Vec::<Event>::new());
    let total = RwSignal::new(0);
    let load_state = RequestState::new();
    let merge_page = move |page: Page<Event>| {
        let previous_total = total.try_get_untracked().unwrap_or(0);
        total.try_set(previous_total.max(page.total));
        events.try_update(|loaded_events| {
            // More than one page is new, so there is a gap before the loaded events.
            if page.offset == 0 && page.total > previous_total + page.limit {
                loaded_events.clear();
            }
            for event in page.data {
                if let Err(index) = loaded_events.binary_search_by(|other| event.id.cmp(&other.id)) {
                    loaded_events.insert(index, event);
                }
            }
        });
    };
    let version = Memo::new(move |_| version.get());
    Effect::new(move || {
        version.get();
        let first_page = untrack(|| on_list.run(0));
        spawn_local(first_page.map(move |page| drop(load_state.error.try_set(page.map(merge_page).err()))));
    });
    let has_more = Signal::derive(move || events.read().len() < total.get() as usize);
    let on_load =
        Callback::new(move |()| on_list.run(events.read_untracked().len() as u32).map_ok(merge_page).boxed_local());
    view! {
        <div class=root_classes(
            "",
            class,
        )>
            {load_state.render_error()} <ol class="tw-history" aria-label=tr("History")>
                {render_immutable_rows(move || events.get(), |event| event.id.to_string(), render_event)}
            </ol> <LoadMore label=tr("Show earlier history") has_more on_load />
        </div>
    }
}

fn render_event(Event { kind, by, summary, details, created_at, .. }: Event) -> AnyView {
    let render_detail = |EventDetail { label, text, is_json }| {
        let text = if kind == EventKind::Scheduled { super::localize_start_time(text) } else { text.into_any() };
        view! {
            <dt dir="auto">{label}</dt>
            <dd class="tw-text" class:tw-json=is_json dir=if is_json { "ltr" } else { "auto" }>
                {text}
            </dd>
        }
    };
    view! {
        <li>
            <p>
                <strong>
                    <bdi>{by}</bdi>
                </strong>
                " "
                {tr_message(summary)}
                " "
                <Time at=created_at />
            </p>
            {(!details.is_empty()).then(|| view! { <dl>{details.into_iter().map(render_detail).collect_view()}</dl> })}
        </li>
    }
    .into_any()
}
