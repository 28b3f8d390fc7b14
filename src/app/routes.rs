//! The route table. The task page is in the main wasm bundle, and every other page is in a lazy chunk.

use leptos::prelude::*;
use leptos_router::{
    components::{ParentRoute, Route, Routes},
    path,
};

use super::{board, chats, home, invite, layout, page_metadata, projects, settings, sign_in};
use crate::{
    lazy_chunk::lazy_chunk,
    model::{ErrorCode, TaskRef},
    views::PageTitle,
};

/// The pages in the `lists` chunk.
#[derive(Clone, Copy)]
pub enum ListPage {
    Home,
    Projects,
    Board,
    Chats,
    NewTask,
}

/// The views in the `forms` chunk.
#[derive(Clone, Copy)]
pub enum FormPage {
    Password,
    Link,
    Invite,
    Account,
    Server,
    Agent,
    Knowledge,
    Deliveries,
    Project,
    ProjectCosts,
    ServerCosts,
    Deletion(TaskRef),
}

lazy_chunk!(pub LISTS = lists, render_list_page: ListPage);
lazy_chunk!(pub FORMS = forms, render_form_page: FormPage);

fn render_list_page(page: ListPage) -> AnyView {
    match page {
        ListPage::Home => home::HomePage().into_any(),
        ListPage::Projects => projects::ProjectsPage().into_any(),
        ListPage::Board => board::ProjectPage().into_any(),
        ListPage::Chats => chats::ChatsPage().into_any(),
        ListPage::NewTask => projects::NewTaskPage().into_any(),
    }
}

fn render_form_page(page: FormPage) -> AnyView {
    match page {
        FormPage::Password => sign_in::PasswordPage().into_any(),
        FormPage::Link => sign_in::LinkPage().into_any(),
        FormPage::Invite => invite::InvitePage().into_any(),
        FormPage::Account => settings::AccountPage().into_any(),
        FormPage::Server => settings::ServerPage().into_any(),
        FormPage::Agent => settings::AgentPage().into_any(),
        FormPage::Knowledge => settings::KnowledgePage().into_any(),
        FormPage::Deliveries => settings::DeliveriesPage().into_any(),
        FormPage::Project => settings::ProjectSettingsPage().into_any(),
        FormPage::ProjectCosts => settings::ProjectCostsPage().into_any(),
        FormPage::ServerCosts => settings::ServerCostsPage().into_any(),
        FormPage::Deletion(task) => settings::render_task_deletion(task),
    }
}

#[component]
pub fn AppRoutes() -> impl IntoView {
    let list_view = |page| move || LISTS.view(page);
    let form_view = |page| move || FORMS.view(page);
    view! {
        <Routes fallback=render_not_found>
            <Route path=path!("/sign-in") view=form_view(FormPage::Password) />
            <Route path=path!("/sign-in/:token") view=form_view(FormPage::Link) />
            <Route path=path!("/invite/:token") view=form_view(FormPage::Invite) />
            <ParentRoute path=path!("") view=layout::Layout>
                <Route path=path!("/projects/:project_id/tasks/:task_id") view=super::task::TaskRoute />
                <Route path=path!("") view=list_view(ListPage::Home) />
                <Route path=path!("/projects") view=list_view(ListPage::Projects) />
                <Route path=path!("/projects/:project_id") view=list_view(ListPage::Board) />
                <Route path=path!("/projects/:project_id/chats") view=list_view(ListPage::Chats) />
                <Route path=path!("/projects/:project_id/chats/:thread_id") view=list_view(ListPage::Chats) />
                <Route path=path!("/projects/:project_id/new") view=list_view(ListPage::NewTask) />
                <Route path=path!("/projects/:project_id/settings") view=form_view(FormPage::Project) />
                <Route path=path!("/projects/:project_id/costs") view=form_view(FormPage::ProjectCosts) />
                <Route path=path!("/costs") view=form_view(FormPage::ServerCosts) />
                <Route path=path!("/account") view=form_view(FormPage::Account) />
                <Route path=path!("/settings") view=form_view(FormPage::Server) />
                <Route path=path!("/settings/agents/:agent_id") view=form_view(FormPage::Agent) />
                <Route path=path!("/settings/knowledge/:base_id") view=form_view(FormPage::Knowledge) />
                <Route path=path!("/settings/webhooks/:webhook_id") view=form_view(FormPage::Deliveries) />
            </ParentRoute>
        </Routes>
    }
}

fn render_not_found() -> impl IntoView {
    page_metadata::set_response_status(ErrorCode::NotFound);
    view! {
        <main class="app-centre tw-root">
            <PageTitle text="Not found" />
            <h1>"There is no such page"</h1>
            <a href="/">"Go to the home page"</a>
        </main>
    }
}
