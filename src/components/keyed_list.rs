//! A keyed list that moves a row in the DOM only when the order has changed.
//!
//! Leptos's `<For>` also moves rows when others are inserted or removed around them, which loses focus and reloads
//! iframes.

use std::collections::HashMap;

use leptos::{
    attr::{Attribute, any_attribute::AnyAttribute},
    prelude::*,
    tachys::{
        hydration::Cursor,
        reactive_graph::OwnedView,
        renderer::{Rndr, types},
        ssr::StreamBuilder,
        view::{Position, PositionState, any_view::AnyViewState},
    },
};

/// A row's key, and the function that builds its view if the key is new.
pub type KeyedRow = (String, Box<dyn FnOnce() -> AnyView + Send>);

/// Renders the reactive list `rows`, reusing the view of each key that is already mounted.
pub fn render_keyed_list(rows: Box<dyn Fn() -> Vec<KeyedRow> + Send>) -> AnyView {
    let owner = Owner::current().unwrap_or_default();
    (move || KeyedList { rows: rows(), owner: owner.clone() }).into_any()
}

struct KeyedList {
    rows: Vec<KeyedRow>,
    /// The rows' owner. The effect that lists them cannot own them, because it cleans up on every run.
    owner: Owner,
}

struct KeyedListState {
    rows: Vec<(String, AnyViewState)>,
    end_marker: types::Placeholder,
}

fn build_with_owner(owner: &Owner, build: impl FnOnce() -> AnyView) -> AnyView {
    // The server never removes a row.
    let owner = if cfg!(feature = "ssr") { owner.clone() } else { owner.child() };
    owner.with(|| OwnedView::new(untrack(build))).into_any()
}

impl KeyedList {
    fn into_views(self) -> Vec<AnyView> {
        self.rows.into_iter().map(|(_, build)| build_with_owner(&self.owner, build)).collect()
    }

    fn into_states(self, mut create_state: impl FnMut(AnyView) -> AnyViewState) -> Vec<(String, AnyViewState)> {
        self.rows.into_iter().map(|(key, build)| (key, create_state(build_with_owner(&self.owner, build)))).collect()
    }
}

impl Render for KeyedList {
    type State = KeyedListState;

    fn build(self) -> KeyedListState {
        KeyedListState { rows: self.into_states(Render::build), end_marker: Rndr::create_placeholder() }
    }

    fn rebuild(self, state: &mut KeyedListState) {
        let mut previous_rows: HashMap<_, _> =
            state.rows.drain(..).enumerate().map(|(index, (key, row))| (key, (index, row))).collect();
        // Iterate in reverse: a row that already precedes the last unmoved row does not need to move.
        let mut min_unmoved_index = usize::MAX;
        for (key, build) in self.rows.into_iter().rev() {
            let (index, mut row) = previous_rows
                .remove(&key)
                .unwrap_or_else(|| (usize::MAX, build_with_owner(&self.owner, build).build()));
            if index < min_unmoved_index {
                min_unmoved_index = index;
            } else if !state.rows.last().is_some_and(|(_, next)| next.insert_before_this(&mut row)) {
                state.end_marker.insert_before_this(&mut row);
            }
            state.rows.push((key, row));
        }
        state.rows.reverse();
        previous_rows.into_values().for_each(|(_, mut row)| row.unmount());
    }
}

impl Mountable for KeyedListState {
    fn unmount(&mut self) {
        self.rows.iter_mut().for_each(|(_, row)| row.unmount());
        self.end_marker.unmount();
    }

    fn mount(&mut self, parent: &types::Element, marker: Option<&types::Node>) {
        self.rows.iter_mut().for_each(|(_, row)| row.mount(parent, marker));
        self.end_marker.mount(parent, marker);
    }

    fn insert_before_this(&self, child: &mut dyn Mountable) -> bool {
        self.rows.iter().any(|(_, row)| row.insert_before_this(child)) || self.end_marker.insert_before_this(child)
    }

    fn elements(&self) -> Vec<types::Element> {
        self.rows.iter().flat_map(|(_, row)| row.elements()).collect()
    }
}

impl AddAnyAttr for KeyedList {
    type Output<A: Attribute> = Self;

    /// Ignores the attribute, because a list has no element of its own.
    fn add_any_attr<A: Attribute>(self, _: A) -> Self {
        self
    }
}

/// Renders the same HTML as a `Vec`: the rows, then a marker.
impl RenderHtml for KeyedList {
    type AsyncOutput = Vec<AnyView>;
    type Owned = Self;

    const MIN_LENGTH: usize = 0;

    /// Builds only one row, which is enough to register with `<Suspense>` the resources that all rows read.
    fn dry_resolve(&mut self) {
        if let Some((key, build)) = self.rows.pop() {
            let mut row = build_with_owner(&self.owner, build);
            row.dry_resolve();
            self.rows.push((key, Box::new(|| row)));
        }
    }

    async fn resolve(self) -> Vec<AnyView> {
        self.into_views().resolve().await
    }

    fn to_html_with_buf(
        self,
        html: &mut String,
        position: &mut Position,
        escape: bool,
        mark_branches: bool,
        extra_attributes: Vec<AnyAttribute>,
    ) {
        self.into_views().to_html_with_buf(html, position, escape, mark_branches, extra_attributes);
    }

    fn to_html_async_with_buf<const OUT_OF_ORDER: bool>(
        self,
        html: &mut StreamBuilder,
        position: &mut Position,
        escape: bool,
        mark_branches: bool,
        extra_attributes: Vec<AnyAttribute>,
    ) {
        self.into_views().to_html_async_with_buf::<OUT_OF_ORDER>(
            html,
            position,
            escape,
            mark_branches,
            extra_attributes,
        );
    }

    fn hydrate<const FROM_SERVER: bool>(self, cursor: &Cursor, position: &PositionState) -> KeyedListState {
        let rows = self.into_states(|row| row.hydrate::<FROM_SERVER>(cursor, position));
        let end_marker = cursor.next_placeholder(position);
        position.set(Position::NextChild);
        KeyedListState { rows, end_marker }
    }

    fn into_owned(self) -> Self {
        self
    }
}
