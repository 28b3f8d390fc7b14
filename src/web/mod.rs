//! The web server: router, listener, server rendering, HTML shell and static assets.

mod assets;
#[cfg(not(embedded_wasm))]
pub(crate) mod debug_wasm;
pub(crate) mod listener;
mod render;
mod router;
mod shell;

use std::time::Duration;

use router::build_router;
use tokio::net::TcpListener;

use crate::server::{Board, jobs};

/// How long in-flight requests may take to finish at shutdown. Kubernetes kills the process after 30 s.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

/// Serves the app and runs the background jobs until `board` closes. `client_timeout` is how long a client may stall.
pub async fn serve(listener: TcpListener, board: Board, client_timeout: Duration) {
    render::install_executor();
    listener::raise_open_file_limit();
    let jobs_then_timeout = async {
        jobs::run(board.clone()).await;
        tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
    };
    tokio::select! {
        () = listener::serve(listener, build_router(board.clone()), client_timeout, &board) => {}
        () = jobs_then_timeout => tracing::warn!("shutdown timed out with requests still in flight"),
    }
}

/// Parses the embedded `Leptos.toml`.
pub(crate) fn load_leptos_options() -> anyhow::Result<leptos::config::LeptosOptions> {
    Ok(leptos::config::get_config_from_str(include_str!("../../Leptos.toml"))?)
}
