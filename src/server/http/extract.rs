//! Extractors that reject a request with this crate's `Error`.

use std::error::Error as _;

use aide::{OperationInput, generate::GenContext, openapi::Operation, operation::ParamLocation};
use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::request::Parts,
};
use futures::{Stream, StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tower_http::timeout::TimeoutError;

use super::{body_memory::reserve_for_chunk, openapi::describe_parameters, unsupported_route_error};
use crate::{
    model::{Error, ErrorCode, Pagination, Result, limits, request_types},
    server::json,
};

/// Extracts a route's path parameters.
pub struct PathParams<T>(pub T);

/// Extracts the query string, except `actor_id`, which the `Caller` extractor reads.
pub struct QueryParams<T>(pub T);

/// Extracts a JSON body.
pub struct JsonBody<T>(pub T);

/// Declares a struct for each route's path parameters.
macro_rules! path_params {
    ($($visibility:vis $name:ident { $($field:ident: $kind:ty),+ })+) => {$(
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        $visibility struct $name {
            $(pub $field: $kind,)+
        }
    )+};
}
pub(super) use path_params;

request_types! {
    pub struct Paging {
        /// 100 by default, 1,000 at most.
        limit: Option<u32>,
        offset: Option<u32>,
    }

    pub struct FilePath {
        pub path: String,
    }

    pub struct ArchivePaging {
        include_archived: Option<bool>,
        /// 100 by default, 1,000 at most.
        limit: Option<u32>,
        offset: Option<u32>,
    }
}

impl Paging {
    pub fn to_pagination(&self) -> Result<Pagination> {
        Pagination::new(self.limit, self.offset)
    }
}

impl ArchivePaging {
    pub fn to_pagination(&self) -> Result<Pagination> {
        Pagination::new(self.limit, self.offset)
    }

    pub fn includes_archived(&self) -> bool {
        self.include_archived == Some(true)
    }
}

pub fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T> {
    json::deserialize(serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes())))
}

/// Converts `body` to a stream of chunks, with `TimedOut` or a validation error for a failed read.
pub fn stream_body(body: Body) -> impl Stream<Item = Result<Bytes>> {
    body.into_data_stream().map_err(|error| {
        let is_timeout =
            std::iter::successors(error.source(), |cause| (*cause).source()).any(|cause| cause.is::<TimeoutError>());
        if is_timeout {
            ErrorCode::TimedOut.with_message("The request's body stopped arriving.")
        } else {
            Error::invalid("The body", format!("was cut short: {error}"))
        }
    })
}

/// Collects `chunks` and subtracts their length from `remaining_bytes`. Returns `TooLarge` if that would go below zero.
pub async fn read_limited(chunks: impl Stream<Item = Result<Bytes>>, remaining_bytes: &mut usize) -> Result<Vec<u8>> {
    let mut chunks = std::pin::pin!(chunks);
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await.transpose()? {
        let difference = remaining_bytes.checked_sub(chunk.len());
        *remaining_bytes = difference.ok_or_else(|| {
            ErrorCode::TooLarge
                .with_message("The request body is over the limit of 4 MiB. Send large content as a file.")
        })?;
        reserve_for_chunk(&chunk)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// Reads all of `body`, up to `MAX_JSON_BYTES`.
pub async fn read_body(body: Body) -> Result<Vec<u8>> {
    read_limited(stream_body(body), &mut { limits::MAX_JSON_BYTES }).await
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for PathParams<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        // A segment that is not an id, such as `search`, means an unknown route and not an invalid parameter.
        let params = Path::from_request_parts(request, state).await;
        params.map(|Path(params)| Self(params)).map_err(|_| unsupported_route_error(&request.method, &request.uri))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for QueryParams<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let pairs: Vec<_> =
            request.uri.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("actor_id=")).collect();
        parse_query(&pairs.join("&")).map(Self)
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        json::parse(&read_body(request.into_body()).await?).map(Self)
    }
}

impl<T: JsonSchema> OperationInput for PathParams<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        describe_parameters::<T>(context, operation, ParamLocation::Path);
    }
}

impl<T: JsonSchema> OperationInput for QueryParams<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        describe_parameters::<T>(context, operation, ParamLocation::Query);
    }
}

impl<T: JsonSchema> OperationInput for JsonBody<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
    }
}
