//! A Leptos app with Taskwatch mounted under /taskwatch. Run it with `cargo leptos watch`.

#[cfg(feature = "ssr")]
#[tokio::main]
async fn main() -> anyhow::Result<()> {
    use axum::Router;
    use leptos::prelude::*;
    use leptos_axum::{LeptosRoutes, generate_route_list};
    use leptos_host::{App, PREFIX, server, shell};
    use taskwatch::{Config, Taskwatch};

    let options = get_configuration(None)?.leptos_options;
    let listener = tokio::net::TcpListener::bind(options.site_addr).await?;
    let origin = format!("http://{}", listener.local_addr()?);

    let data = std::env::var("DATA").unwrap_or("data".into());
    std::fs::create_dir_all(&data)?;
    let mut config = Config::in_folder(data.as_ref(), format!("{origin}{PREFIX}").parse()?)
        .sign_in_with(async |request| server::find_user(&request.headers));
    config.admin_key = std::env::var("TASKWATCH_ADMIN_KEY").ok();
    let board = Taskwatch::start(config).await?;
    let project = server::ensure_project(&board, &origin).await?;

    let (for_pages, for_shell) = (board.clone(), options.clone());
    let context = move || {
        for_pages.provide_context();
        provide_context((for_pages.clone(), project));
    };
    let app = Router::new()
        .route("/sign-in", axum::routing::post(server::sign_in))
        .leptos_routes_with_context(&options, generate_route_list(App), context, move || shell(for_shell.clone()))
        .fallback(leptos_axum::file_and_error_handler(shell))
        .with_state(options)
        .nest(PREFIX, board.router());
    println!("The host is ready at {origin}");
    Ok(axum::serve(listener, app).await?)
}

#[cfg(not(feature = "ssr"))]
fn main() {}
