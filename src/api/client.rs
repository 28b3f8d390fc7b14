//! The server function client that sends requests to the board's base URL. A host's own server functions are unaffected.

use std::{pin::pin, time::Duration};

use futures::{
    Sink, Stream,
    future::{Either, select},
};
use gloo_timers::future::sleep;
use leptos::server_fn::{
    Bytes,
    client::{Client, browser::BrowserClient},
    request::browser::BrowserRequest,
    response::browser::BrowserResponse,
};
use send_wrapper::SendWrapper;
use wasm_bindgen::JsValue;
use web_sys::{Request, RequestInit};

use crate::{
    client,
    model::{Error, ErrorCode, Result},
};

/// How long a request waits for the response headers.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);

/// Wraps Leptos's `BrowserClient` to add the base URL, the embed token and [`RESPONSE_TIMEOUT`].
pub struct BoardClient;

/// Points `request` at the board's base URL, and adds the embed token if there is one.
async fn rewrite_request(request: &mut BrowserRequest) -> Result<(), JsValue> {
    let url = request.url();
    let body = request.text().await.unwrap_or_default();
    let path = &url[url.find("/_taskwatch/").unwrap_or(0)..];
    let original: Request = std::mem::replace(&mut **request, Request::new_with_str("/")?.into()).into();
    let init = RequestInit::new();
    let headers = original.headers();
    if let Some(token) = client::get_embed_token() {
        headers.set("Authorization", &format!("Bearer {token}"))?;
    }
    init.set_method(&original.method());
    init.set_headers(&headers);
    init.set_signal(Some(&original.signal()));
    if !body.is_empty() {
        init.set_body(&body.into());
    }
    **request = Request::new_with_str_and_init(&(client::get_options().base_url.clone() + path), &init)?.into();
    Ok(())
}

impl Client<Error> for BoardClient {
    type Request = BrowserRequest;
    type Response = BrowserResponse;

    fn send(mut request: BrowserRequest) -> impl Future<Output = Result<BrowserResponse>> + Send {
        SendWrapper::new(async move {
            let options = client::get_options();
            if !options.base_url.is_empty()
                || options.token.is_some()
                || !leptos::server_fn::client::get_server_url().is_empty()
            {
                rewrite_request(&mut request)
                    .await
                    .map_err(|_| ErrorCode::Invalid.with_message("The board's URL or the token is malformed."))?;
            }
            let response = <BrowserClient as Client<Error>>::send(request);
            match select(pin!(response), pin!(sleep(RESPONSE_TIMEOUT))).await {
                Either::Left((response, _)) => response,
                Either::Right(_) => Err(super::unreachable_server_error()),
            }
        })
    }

    fn open_websocket(
        path: &str,
    ) -> impl Future<
        Output = Result<(impl Stream<Item = Result<Bytes, Bytes>> + Send + 'static, impl Sink<Bytes> + Send + 'static)>,
    > + Send {
        <BrowserClient as Client<Error>>::open_websocket(path)
    }

    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        <BrowserClient as Client<Error>>::spawn(future);
    }
}
