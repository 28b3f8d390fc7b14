//! HTTP and MCP helpers that the server and the worker share.

pub mod mcp;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use url::{Host, Url};

use crate::model::{ErrorCode, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Shares the clients of [`build_http_client`] between requests, so that their connections are reused.
#[derive(Clone, Default)]
pub struct HttpClients {
    /// Indexed by the two properties of a URL that configure a client: plain HTTP, and a loopback host.
    clients: Arc<[[OnceLock<reqwest::Client>; 2]; 2]>,
}

impl HttpClients {
    /// Returns the client for `url`, and builds it on first use.
    pub fn get(&self, url: &str) -> Result<reqwest::Client> {
        let parsed_url = parse_url(url)?;
        let cell = &self.clients[usize::from(parsed_url.scheme() == "http")][usize::from(is_loopback(&parsed_url))];
        if let Some(client) = cell.get() {
            return Ok(client.clone());
        }
        let client = build_http_client(url)?;
        Ok(cell.get_or_init(|| client).clone())
    }
}

fn parse_url(url: &str) -> Result<Url> {
    Url::parse(url).map_err(|error| ErrorCode::Invalid.with_message(format!("`{url}` is not a URL: {error}.")))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// Builds a client for requests that send a key to `url`. Redirects are disabled, because they could leak the key.
pub fn build_http_client(url: &str) -> Result<reqwest::Client> {
    let url = parse_url(url)?;
    let mut builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    if url.scheme() == "http" {
        // Loading the system's certificates is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(&url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| {
        ErrorCode::Internal.with_message(format!("Cannot set up HTTPS: {}", format_root_cause(&error)))
    })
}

/// Returns the message of the innermost source of `error`, such as "connection refused".
pub fn format_root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), format_root_cause)
}
