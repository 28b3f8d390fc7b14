//! A project's page. Its search, filters, sort order and view are stored in the query string.

use leptos::{html::Form, prelude::*};
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_navigate, use_query_map},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{get_query_value, projects::render_new_task_form, session::use_session, use_id};
use crate::{
    components::form::{get_field_value, render_select, set_field_value},
    model::{BoardColumn, ProjectId, StringEnum, TaskFilter, TaskOrder, TaskScope},
    views::{PageTitle, ProjectBoard, ProjectTasks},
};

/// The names of the filter's query parameters, which are also the toolbar's field names.
const FILTER_FIELDS: [&str; 4] = ["q", "state", "show", "sort"];

/// Builds a filter from `get`, which returns the value of each of `FILTER_FIELDS`. Invalid values become defaults.
fn read_filter(get: impl Fn(&str) -> String) -> TaskFilter {
    let [search, state, show, sort] = FILTER_FIELDS.map(get);
    TaskFilter {
        search,
        column: BoardColumn::from_str(&state),
        shelf: TaskScope::from_str(&show).unwrap_or_default(),
        order: TaskOrder::from_str(&sort).unwrap_or_default(),
    }
}

/// Returns `filter`'s value for each of `FILTER_FIELDS`.
fn get_field_values(filter: &TaskFilter) -> [&str; 4] {
    [&filter.search, filter.column.map_or("", BoardColumn::as_str), filter.shelf.as_str(), filter.order.as_str()]
}

/// Returns the URL of `project`'s page with `filter`, omitting parameters that have their default value.
fn build_page_url(project: ProjectId, filter: &TaskFilter, is_list: bool) -> String {
    let default = TaskFilter::default();
    let non_default = FILTER_FIELDS
        .into_iter()
        .zip(get_field_values(filter))
        .zip(get_field_values(&default))
        .filter(|((_, value), default)| value != default);
    let pairs = non_default.map(|(pair, _)| pair).chain(is_list.then_some(("view", "list")));
    let query: Vec<_> =
        pairs.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))).collect();
    format!("/projects/{project}{}{}", if query.is_empty() { "" } else { "?" }, query.join("&"))
}

#[component]
pub fn ProjectPage() -> impl IntoView {
    let session = use_session();
    let query = use_query_map();
    let project_id = use_id::<ProjectId>("project_id");
    let search = use_location().search;
    let filter = Memo::new(move |_| read_filter(|name| get_query_value(&search.read(), name).unwrap_or_default()));
    let is_list = Memo::new(move |_| query.read().get_str("view") == Some("list"));
    let read_only = Signal::derive(move || session.is_read_only_in(project_id.get()));

    let render_heading = move || {
        let id = project_id.get();
        let (name, description) =
            session.find_project(id).map_or(("Project".into(), None), |project| (project.name, project.description));
        view! {
            <PageTitle text=name.clone() />
            <h1 dir="auto">{name}</h1>
            <a class="tw-button tw-quiet" href=format!("/projects/{id}/chats")>
                "Chat"
            </a>
            <a class="tw-button tw-quiet" href=format!("/projects/{id}/costs")>
                "Costs"
            </a>
            <a class="tw-button tw-quiet" href=format!("/projects/{id}/settings")>
                "Settings"
            </a>
            {(!read_only.get())
                .then(|| {
                    view! {
                        <a class="tw-button tw-primary" href=format!("/projects/{id}/new") aria-keyshortcuts="c">
                            "New task"
                        </a>
                    }
                })}
            {description
                .map(|description| {
                    view! {
                        <p class="tw-hint tw-text" dir="auto">
                            {description}
                        </p>
                    }
                })}
        }
    };
    let render_tasks = move || {
        let project_id = project_id.get();
        if is_list.get() {
            return view! { <ProjectTasks project_id filter read_only /> }.into_any();
        }
        let column_url = Callback::new(move |column| {
            build_page_url(project_id, &TaskFilter { column: Some(column), ..filter.get() }, true)
        });
        let when_empty = move || {
            view! {
                <div class="app-first-task">
                    <p class="tw-hint">"No tasks yet."</p>
                    <div hidden=read_only>{render_new_task_form(project_id, None, false)}</div>
                </div>
            }
        };
        view! { <ProjectBoard project_id filter column_url when_empty read_only /> }.into_any()
    };
    view! {
        <div class="app-wide">
            <header class="app-heading">
                <Transition>{render_heading}</Transition>
            </header>
            {render_toolbar(project_id, filter, is_list)}
            {render_tasks}
        </div>
    }
}

/// Renders the filter form and the board/list switch. Each input replaces the current history entry.
fn render_toolbar(project_id: Memo<ProjectId>, filter: Memo<TaskFilter>, is_list: Memo<bool>) -> impl IntoView {
    let form = NodeRef::<Form>::new();
    let navigate = use_navigate();
    let apply_filter = Callback::new(move |()| {
        let Some(form) = form.get_untracked() else { return };
        let url = build_page_url(
            project_id.get_untracked(),
            &read_filter(|name| get_field_value(&form, name)),
            is_list.get_untracked(),
        );
        navigate(&url, NavigateOptions { replace: true, scroll: false, ..Default::default() });
    });
    // Links and history navigation also change the URL. The focused field is not overwritten.
    let sync_fields = move |filter: &TaskFilter, _: Option<&_>, _: Option<()>| {
        let Some(form) = form.get_untracked() else { return };
        let focused_name = document().active_element().and_then(|field| field.get_attribute("name"));
        for (name, value) in FILTER_FIELDS
            .into_iter()
            .zip(get_field_values(filter))
            .filter(|(name, _)| focused_name.as_deref() != Some(name))
        {
            set_field_value(&form, name, value);
        }
    };
    Effect::watch(move || filter.get(), sync_fields, false);

    let initial_filter = filter.get_untracked();
    let [search, state, show, sort] = get_field_values(&initial_filter);
    let states =
        [("", "Any state")].into_iter().chain(BoardColumn::ALL.map(|column| (column.as_str(), column.label())));
    let scopes =
        [("active", "Active"), ("mine", "Created by me"), ("archived", "Archived"), ("all", "Active and archived")];
    let orders =
        [("newest", "Newest first"), ("oldest", "Oldest first"), ("updated", "Last updated"), ("priority", "Priority")];
    let render_view_link = move |label: &'static str, as_list: bool| {
        let href = move || build_page_url(project_id.get(), &filter.read(), as_list);
        view! {
            <a href=href aria-current=move || (is_list.get() == as_list).then_some("true")>
                {label}
            </a>
        }
    };
    let on_submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        apply_filter.run(());
    };
    view! {
        <form
            method="dialog"
            class="app-toolbar"
            role="search"
            node_ref=form
            on:input=move |_| apply_filter.run(())
            on:submit=on_submit
        >
            <input
                type="search"
                name="q"
                dir="auto"
                autocomplete="off"
                aria-label="Search tasks"
                placeholder="Search"
                aria-keyshortcuts="/"
                value=search.to_string()
            />
            {render_select("State", "state", state, states)}
            {render_select("Show", "show", show, scopes)}
            {render_select("Sort", "sort", sort, orders)}
            <div class="app-switch">{render_view_link("Board", false)} {render_view_link("List", true)}</div>
        </form>
    }
}
