//! The `serve` and `demo` subcommands.

use std::{io::IsTerminal, time::Duration};

use anyhow::Context;
use axum::{Router, routing::get};
use tokio::net::TcpListener;

use super::{demo, options, options::ServeOptions};
use crate::{
    server::{Board, http::observability},
    web::{self, serve},
};

/// Binds a listener to `address`. `flag` is the option that an error message names.
async fn bind_listener(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; {flag} takes an address such as 127.0.0.1:3001"))
}

/// Runs the server until a stop signal. If `example_turn_delay` is set, also runs the example agent.
pub async fn run(options: ServeOptions, example_turn_delay: Option<Duration>) -> anyhow::Result<()> {
    #[cfg(not(embedded_wasm))]
    crate::web::debug_wasm::prepare()?;
    let listen_address =
        options.listen.clone().map_or_else(|| options::get_default_address().map(|address| address.to_string()), Ok)?;
    let listener = bind_listener(&listen_address, "--listen").await?;
    let address = listener.local_addr()?;
    let mut config = options.to_config(address)?;
    if example_turn_delay.is_some() && config.admin_key.is_none() {
        config.admin_key = Some(crate::server::generate_token()?);
    }
    let admin_key = config.admin_key.clone();

    let board = Board::open(config).await?;
    board.store_origin().await?;
    let (admin, is_locked_out) = board.ensure_admin().await?;
    let client_timeout = Duration::from_secs(options.client_timeout_seconds);
    if let Some(address) = &options.metrics_listen {
        let listener = bind_listener(address, "--metrics-listen").await?;
        let board = board.clone();
        println!("Metrics are at {}/metrics", options::format_local_origin(listener.local_addr()?));
        let router =
            Router::new().route("/metrics", get(observability::get_metrics_without_key)).with_state(board.clone());
        tokio::spawn(async move { web::listener::serve(listener, router, client_timeout, &board).await });
    }
    let server = tokio::spawn(serve(listener, board.clone(), client_timeout));
    let board_to_close = board.clone();
    // The first signal starts a graceful shutdown. A second one exits without waiting for requests.
    let shutdown_signal_task = tokio::spawn(async move {
        wait_for_stop_signal().await?;
        tracing::info!("stopping");
        board_to_close.close();
        wait_for_stop_signal().await
    });

    let mut query = String::new();
    if let Some((turn_delay, key)) = example_turn_delay.zip(admin_key) {
        let project = demo::start_example(&options::format_local_origin(address), &key, admin, turn_delay)
            .await
            .context("cannot set up the example")?;
        query = format!("?next=/projects/{project}");
    }
    // Output that is not a terminal is usually a service's log, which must not contain a valid sign-in link.
    if example_turn_delay.is_some() || is_locked_out && std::io::stdout().is_terminal() {
        let link = board.create_login_link(None, None).await?;
        println!("Sign in with this one-time link: {}", link.replace('#', &format!("{query}#")));
    } else if is_locked_out {
        println!("To sign in, run `taskwatch login-link` with this server's --data or --database-url.");
    }
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "started");
    println!("Taskwatch is ready at {}", board.config().origin());
    tokio::select! {
        result = server => result?,
        result = shutdown_signal_task => return Ok(result??),
    }
    // Checkpoint the WAL, so that the database file is complete without it.
    Ok(board.truncate_wal(Duration::from_secs(2)).await?)
}

/// Resolves on Ctrl-C, and on SIGTERM or, on Windows, when the console closes.
pub async fn wait_for_stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    tokio::select! {
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}
