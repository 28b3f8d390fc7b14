//! Serves the files that the build script embedded, under a URL prefix that changes with their content.

use std::collections::BTreeSet;

use axum::{
    extract::State,
    http::{HeaderMap, HeaderName, Uri, header},
    response::{IntoResponse, Response},
};

#[cfg(not(embedded_wasm))]
use super::debug_wasm::{self, get_chunk_files};
use crate::{
    model::{Error, Result},
    server::{Board, http::identity::may_embed},
};

/// An embedded file in one content encoding.
struct File {
    name: &'static str,
    encoding: &'static str,
    bytes: &'static [u8],
}

// Defines URL_PREFIX, FILES and, in a release build, CHUNKS. Each file's encodings are listed smallest first.
include!(concat!(env!("OUT_DIR"), "/assets.rs"));

const CACHE_IMMUTABLE: &str = "public, max-age=31536000, immutable";

/// Returns the file stems that the chunk `name` needs.
#[cfg(embedded_wasm)]
fn get_chunk_files(name: &str) -> Vec<&'static str> {
    CHUNKS.iter().filter(|(chunk, _)| *chunk == name).flat_map(|(_, stems)| stems.iter().copied()).collect()
}

/// Returns `<link>` tags that preload the wasm chunks in `names`. Hydration waits for each chunk that has one.
pub fn format_preload_links(names: &[&str]) -> String {
    let format_link = |name, stem| {
        format!(r#"<link rel="preload" href="{URL_PREFIX}/{stem}.wasm" as="fetch" crossorigin data-part="{name}">"#)
    };
    let names = BTreeSet::from_iter(names);
    names.iter().flat_map(|name| get_chunk_files(name).into_iter().map(move |stem| format_link(name, stem))).collect()
}

/// Serves the script that defines `<taskwatch-task>`. Any origin may load it, so that it can report a disallowed one.
pub async fn serve_element_script(State(board): State<Board>, request_headers: HeaderMap) -> Response {
    let settings = serde_json::json!({ "assets": URL_PREFIX, "isAllowed": may_embed(&board, &request_headers), "push": board.config().push });
    let headers = [
        (header::CONTENT_TYPE, "text/javascript"),
        (header::CACHE_CONTROL, "no-store"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ];
    (headers, format!("const SETTINGS = {settings};\n{}", include_str!("element.js"))).into_response()
}

/// Serves the asset at `uri` in the smallest encoding that the request accepts.
pub async fn serve(uri: Uri, request_headers: HeaderMap) -> Result<Response> {
    let name = uri.path().strip_prefix(URL_PREFIX).and_then(|name| name.strip_prefix('/'));
    let name = name.ok_or_else(|| Error::not_found("asset"))?;
    let accepted =
        request_headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let offers = accepted.split(',').map(|offer| offer.split_once(';').unwrap_or((offer, "")));
    let is_rejected = |weight: &str| weight.split_once('=').is_some_and(|(_, q)| q.trim().parse() == Ok(0.0));
    let accepts = |encoding: &str| {
        encoding == "identity"
            || offers.clone().any(|(name, weight)| name.trim().eq_ignore_ascii_case(encoding) && !is_rejected(weight))
    };
    if let Some(file) = FILES.iter().find(|file| file.name == name && accepts(file.encoding)) {
        let encoding = (file.encoding != "identity").then_some([(header::CONTENT_ENCODING, file.encoding)]);
        return Ok((build_headers(name, CACHE_IMMUTABLE), encoding, file.bytes).into_response());
    }
    #[cfg(not(embedded_wasm))]
    if let Some(bytes) = debug_wasm::read_file(name).await {
        // cargo-leptos can replace its bundle without restarting the server.
        let cache_control =
            if debug_wasm::get_cargo_leptos_directory().is_some() { "no-store" } else { CACHE_IMMUTABLE };
        return Ok((build_headers(name, cache_control), bytes).into_response());
    }
    Err(Error::not_found("asset"))
}

fn build_headers(file_name: &str, cache_control: &'static str) -> [(HeaderName, &'static str); 5] {
    [
        (header::CONTENT_TYPE, mime_guess::from_path(file_name).first_raw().unwrap_or("application/octet-stream")),
        (header::CACHE_CONTROL, cache_control),
        (header::VARY, "accept-encoding"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ]
}
