//! Accepts HTTP connections, and closes those whose client has stalled.

use std::{pin::pin, time::Duration};

use axum::{Router, extract::ConnectInfo, serve::Listener};
use hyper::{Request, body::Incoming, server::conn::http1};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;
use tower_http::timeout::TimeoutBody;

use crate::server::Board;

/// Serves `router` until `board` closes, then stops accepting and waits for in-flight requests.
///
/// `client_timeout` limits the wait for a request's headers, for each body frame and for each write.
pub async fn serve(mut listener: TcpListener, router: Router, client_timeout: Duration, board: &Board) {
    let connections = TaskTracker::new();
    while let Some((stream, peer)) = board.run_until_closed(Listener::accept(&mut listener)).await {
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(client_timeout));
        let service = router.clone().map_request(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            request.map(|body| TimeoutBody::new(client_timeout, body))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(client_timeout)
            .serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(service));
        let board = board.clone();
        connections.spawn(async move {
            let mut connection = pin!(connection.with_upgrades());
            if board.run_until_closed(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// Raises the soft limit on open files to the hard limit. Each socket counts, and the usual default is 1,024.
pub fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
        let hard_limit = getrlimit(Nofile).maximum;
        let _ = setrlimit(Nofile, Rlimit { current: hard_limit, maximum: hard_limit });
    }
}
