//! Keyed lists whose rows survive a refetch, with their drafts, focus, selection and playing media.

use std::collections::HashMap;

use leptos::prelude::*;

use super::keyed_list::{KeyedRow, render_keyed_list};

/// Renders `items` by `key`. Each row is built once, from the first item that had its key.
pub fn render_immutable_rows<T: Send + 'static>(
    items: impl Fn() -> Vec<T> + Send + 'static,
    key: fn(&T) -> String,
    render_row: impl Fn(T) -> AnyView + Clone + Send + 'static,
) -> AnyView {
    let to_keyed_row = move |item: T| -> KeyedRow {
        let render_row = render_row.clone();
        (key(&item), Box::new(move || render_row(item)))
    };
    render_keyed_list(Box::new(move || items().into_iter().map(&to_keyed_row).collect()))
}

/// Renders `items` by `key`. Each row is built once, and receives its item's updates through a signal.
pub fn render_keyed_rows<T, V>(
    items: Signal<Vec<T>>,
    key: fn(&T) -> String,
    render_row: impl Fn(Signal<T>) -> V + Clone + Send + 'static,
) -> AnyView
where
    T: Clone + PartialEq + Send + Sync + 'static,
    V: IntoView + 'static,
{
    // Nothing changes while the server renders.
    if cfg!(feature = "ssr") {
        return render_immutable_rows(
            move || items.get(),
            key,
            move |item| render_row(Signal::stored(item)).into_any(),
        );
    }
    let index_items =
        move |_: Option<&_>| items.get().into_iter().map(|item| (key(&item), item)).collect::<HashMap<_, _>>();
    let by_key = Memo::new_with_compare(index_items, |_, _| true);
    let render_reactive_row = move |initial: T| {
        let key = key(&initial);
        // A row that has left the list keeps its last value until it is removed.
        let item = Memo::new(move |previous: Option<&T>| {
            by_key.with(|items_by_key| items_by_key.get(&key).or(previous).unwrap_or(&initial).clone())
        });
        render_row(item.into()).into_any()
    };
    render_immutable_rows(move || items.get(), key, render_reactive_row)
}
