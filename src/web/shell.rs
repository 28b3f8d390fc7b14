//! The HTML document around the app, with its Content Security Policy and startup scripts.

use axum::http::{HeaderValue, header};
use leptos::{nonce::use_nonce, prelude::*};
use leptos_axum::ResponseOptions;
use leptos_meta::MetaTags;

use super::assets::URL_PREFIX;
use crate::{app::App, server::Board};

/// Builds the policy, which allows scripts only by `nonce`: `'self'` would allow a script uploaded to a task.
///
/// `has_auto_reload` also allows the WebSocket of `cargo leptos watch`.
fn build_content_security_policy(nonce: &str, has_auto_reload: bool) -> String {
    let reload_socket = if has_auto_reload { " ws:" } else { "" };
    format!(
        "default-src 'none'; script-src 'nonce-{nonce}' 'strict-dynamic' 'wasm-unsafe-eval'; style-src 'self'; \
         img-src 'self' data:; media-src 'self'; frame-src 'self'; connect-src 'self'{reload_socket}; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
}

/// Renders the document and sets its `Content-Security-Policy` header.
pub fn render_shell() -> impl IntoView {
    let nonce = use_nonce().map(|nonce| nonce.to_string()).unwrap_or_default();
    let reload_options = (cfg!(debug_assertions) && std::env::var_os("LEPTOS_WATCH").is_some())
        .then(super::load_leptos_options)
        .and_then(Result::ok);
    if let (Some(response), Ok(policy)) = (
        use_context::<ResponseOptions>(),
        HeaderValue::try_from(build_content_security_policy(&nonce, reload_options.is_some())),
    ) {
        response.insert_header(header::CONTENT_SECURITY_POLICY, policy);
    }
    let board = expect_context::<Board>();
    let config = board.config();
    // Each step can be retried after a failed download, because nothing is mounted until all have succeeded.
    let startup_script = format!(
        "import start, {{ hydrate }} from '{URL_PREFIX}/taskwatch.js'; \
         for (let delay = 1000; ; delay = Math.min(2 * delay, 15000)) {{ \
             try {{ await start({{ module_or_path: '{URL_PREFIX}/taskwatch_bg.wasm' }}); await hydrate(); break; }} \
             catch (error) {{ if (error instanceof WebAssembly.RuntimeError) throw error; }} \
             await new Promise((resolve) => setTimeout(resolve, delay)); \
         }} \
         dispatchEvent(new Event('taskwatch:hydrated'));"
    );
    view! {
        <!DOCTYPE html>
        <html lang="en" data-no-push=!config.push data-max-file-bytes=config.max_file_bytes>
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="stylesheet" href=format!("{URL_PREFIX}/taskwatch.css") />
                <link rel="icon" type="image/svg+xml" href=format!("{URL_PREFIX}/icon.svg") />
                <link rel="preload" href=format!("{URL_PREFIX}/taskwatch_bg.wasm") r#as="fetch" crossorigin="" />
                <script nonce=nonce.clone()>{include_str!("early_submits.js")}</script>
                <script type="module" nonce=nonce>
                    {startup_script}
                </script>
                {reload_options.map(|options| view! { <AutoReload options /> })}
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}
