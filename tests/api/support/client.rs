//! An HTTP client, and assertions on its responses.

use bytes::Bytes;
use reqwest::{
    Method, RequestBuilder,
    header::{HeaderMap, HeaderName},
    multipart::{Form, Part},
};

use super::*;

/// An HTTP client for one `origin` that sends `headers` with every request and follows no redirects.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub origin: String,
    pub headers: HeaderMap,
}

/// A response whose body has been read in full.
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
}

impl Client {
    /// Creates a client that sends the `Origin` header, as a browser does on the app's own pages.
    pub fn new(origin: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { http, origin: origin.into(), headers: HeaderMap::new() }.with_header("origin", origin)
    }

    /// Returns a copy of the client with `header` set to `value`.
    pub fn with_header(&self, header: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(HeaderName::from_static(header), value.parse().unwrap());
        client
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {key}"))
    }

    /// Returns a copy of the client with the cookie that `sign_in_response` sets.
    pub fn with_session(&self, sign_in_response: &TestResponse) -> Self {
        self.with_header("cookie", sign_in_response.header("set-cookie").split(';').next().unwrap())
    }

    pub fn with_idempotency_key(&self, idempotency_key: &str) -> Self {
        self.with_header("idempotency-key", idempotency_key)
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        add_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> TestResponse {
        let request = self.http.request(method, format!("{}{path}", self.origin)).headers(self.headers.clone());
        let response = add_body(request).send().await.unwrap();
        TestResponse {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            bytes: response.bytes().await.unwrap(),
        }
    }

    pub async fn get(&self, path: &str) -> TestResponse {
        self.send(Method::GET, path, |request| request).await
    }

    pub async fn delete(&self, path: &str) -> TestResponse {
        self.send(Method::DELETE, path, |request| request).await
    }

    pub async fn post(&self, path: &str, body: Value) -> TestResponse {
        self.send(Method::POST, path, |request| request.json(&body)).await
    }

    /// Posts `json` verbatim, for input that a `Value` cannot represent or is slow to build.
    pub async fn post_raw_json(&self, path: &str, json: &str) -> TestResponse {
        self.send(Method::POST, path, |request| {
            request.header("content-type", "application/json").body(json.to_string())
        })
        .await
    }

    pub async fn patch(&self, path: &str, body: Value) -> TestResponse {
        self.send(Method::PATCH, path, |request| request.json(&body)).await
    }

    pub async fn put(&self, path: &str, body: impl Into<reqwest::Body>) -> TestResponse {
        self.send(Method::PUT, path, |request| request.body(body)).await
    }

    /// Posts a multipart form with `fields`, and each of `files` as an `attachments` part.
    pub async fn post_form(&self, path: &str, fields: &[(&str, &str)], files: &[(&str, &[u8])]) -> TestResponse {
        let form =
            fields.iter().fold(Form::new(), |form, (name, value)| form.text(name.to_string(), value.to_string()));
        let form = files.iter().fold(form, |form, (name, bytes)| {
            form.part("attachments", Part::bytes(bytes.to_vec()).file_name(name.to_string()))
        });
        self.send(Method::POST, path, |request| request.multipart(form)).await
    }
}

impl TestResponse {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.bytes) {
            Ok(json) => json,
            Err(_) => panic!("response with status {} is not JSON: {}", self.status, self.text()),
        }
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("header {name} is missing from response {} {}", self.status, self.text()))
            .to_str()
            .unwrap()
    }

    /// Asserts status 200 and returns the JSON body.
    #[track_caller]
    pub fn expect_json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        self.json()
    }

    /// Asserts that the response is an error with `status` and `code`, whose message contains `expected_message`.
    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, expected_message: &str) {
        let error = self.json();
        assert_eq!(
            (self.status, error["code"].as_str()),
            (status, Some(code)),
            "expected `{expected_message}`, got {error}"
        );
        assert!(as_str(&error["message"]).contains(expected_message), "`{expected_message}` is not in {error}");
    }

    /// Asserts that the response is a 400 `invalid` error whose message contains `expected_message`.
    #[track_caller]
    pub fn assert_invalid(&self, expected_message: &str) {
        self.assert_error(400, "invalid", expected_message);
    }
}
