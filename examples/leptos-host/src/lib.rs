#![recursion_limit = "256"]

mod gallery;
#[cfg(feature = "ssr")]
pub mod server;
mod task;

use leptos::prelude::*;
use leptos_router::{
    components::{Route, Router, Routes},
    path,
};

pub const PREFIX: &str = "/taskwatch";

pub fn shell(options: LeptosOptions) -> impl IntoView {
    view! {
        <!DOCTYPE html>
        <html lang="en" style="color-scheme: light dark; background: Canvas; color: CanvasText">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>"A Leptos host"</title>
                <link rel="icon" href="data:," />
                <link rel="stylesheet" href=format!("{PREFIX}/taskwatch.css") />
                <AutoReload options=options.clone() />
                <HydrationScripts options />
            </head>
            <body style="max-width: 960px; margin: auto; padding: 16px; font-family: Georgia, serif">
                <App />
            </body>
        </html>
    }
}

#[component]
pub fn App() -> impl IntoView {
    Effect::new(|| drop(document().document_element().map(|html| html.set_attribute("data-hydrated", ""))));
    view! {
        <Router>
            <main>
                <Routes fallback=|| "Not found.">
                    <Route path=path!("/") view=Home />
                    <Route path=path!("/own/:project/:task") view=task::FromHooks />
                    <Route path=path!("/whole/:project/:task") view=task::Whole />
                    <Route path=path!("/remote/:project/:task") view=task::Remote />
                    <Route path=path!("/gallery") view=gallery::Gallery />
                </Routes>
            </main>
        </Router>
    }
}

#[server]
async fn start_task(title: String) -> Result<(), ServerFnError> {
    use {axum::http::Method, serde_json::json};
    let (board, project, actor) = server::get_request_context().await?;
    let path = format!("/ai/actor-projects/{project}");
    board.call(Method::POST, &format!("{path}/members"), json!({ "actor_id": actor, "role": "member" })).await?;
    let task =
        board.call(Method::POST, &format!("{path}/board/items?actor_id={actor}"), json!({ "title": title })).await?;
    leptos_axum::redirect(&format!("/own/{project}/{}", task["id"].as_str().unwrap_or_default()));
    Ok(())
}

#[component]
fn Home() -> impl IntoView {
    let start = ServerAction::<StartTask>::new();
    view! {
        <h1>"A Leptos host"</h1>
        <form method="post" action="/sign-in">
            <label>"Name " <input name="name" required /></label>
            " "
            <button>"Sign in"</button>
        </form>
        <br />
        <ActionForm action=start>
            <label>"Request " <input name="title" required /></label>
            " "
            <button>"Start"</button>
        </ActionForm>
        <p>{move || start.value().get().and_then(Result::err).map(|error| error.to_string())}</p>
        <a href="/gallery">"Every component in every state"</a>
    }
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_body(App);
}
