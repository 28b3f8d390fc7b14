//! Extractors for request bodies that may be multipart forms with files.

use std::marker::PhantomData;

use aide::{OperationInput, generate::GenContext, openapi::Operation};
use axum::{
    extract::{FromRequest, Request},
    http::header,
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    extract::{parse_query, read_body, read_limited, stream_body},
    openapi::describe_multipart_body,
};
use crate::{
    model::{DocumentDetails, Error, ErrorCode, ProjectId, Result, limits},
    server::{
        Board, OrInternal,
        board::{Caller, Upload},
        json,
    },
};

/// A JSON body, or a form with files in `attachments`.
///
/// The handler calls `read`, because storing the files requires the caller and the project.
pub struct JsonOrMultipart<T>(Request, PhantomData<fn() -> T>);

/// A form with one document in `file`.
pub struct DocumentForm(Request);

type Chunks = BoxStream<'static, Result<Bytes>>;

impl<T: DeserializeOwned> JsonOrMultipart<T> {
    pub async fn read(self, board: &Board, caller: &Caller, project: ProjectId) -> Result<(T, Vec<Upload>)> {
        let receive_file =
            |name: String, chunks| async move { board.receive_upload(caller, project, &name, chunks).await };
        read_form(self.0, "attachments", limits::MAX_FILES_PER_REQUEST, receive_file).await
    }
}

impl DocumentForm {
    /// Returns the form's fields, the file's name and its content.
    pub async fn read(self) -> Result<(DocumentDetails, String, Vec<u8>)> {
        let receive_file = |name: String, chunks: Chunks| async move {
            match read_limited(chunks, &mut { limits::MAX_DOCUMENT_BYTES }).await {
                Err(error) if error.code == ErrorCode::TooLarge => Err(error
                    .code
                    .with_message(format!("`{name}` is over the limit of 16 MiB for a document. Split it."))),
                bytes => Ok((name, bytes?)),
            }
        };
        let (details, mut files) = read_form(self.0, "file", 1, receive_file).await?;
        let (name, bytes) = files.pop().ok_or_else(|| Error::invalid("file", "is required, in a multipart form"))?;
        Ok((details, name, bytes))
    }
}

/// Parses the body as JSON or as a multipart form, passing each file in `file_field` to `receive_file`.
async fn read_form<T: DeserializeOwned, File, FileFuture: Future<Output = Result<File>>>(
    request: Request,
    file_field: &str,
    max_files: usize,
    receive_file: impl Fn(String, Chunks) -> FileFuture,
) -> Result<(T, Vec<File>)> {
    let (head, body) = request.into_parts();
    let content_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if !content_type.to_ascii_lowercase().starts_with("multipart/") {
        return Ok((json::parse(&read_body(body).await?)?, Vec::new()));
    }

    let mut form = multer::Multipart::new(
        stream_body(body),
        multer::parse_boundary(content_type).map_err(convert_multipart_error)?,
    );
    let mut fields = Vec::new();
    let mut files = Vec::new();
    let mut remaining_bytes = limits::MAX_JSON_BYTES;
    while let Some(field) = form.next_field().await.map_err(convert_multipart_error)? {
        let name = field.name().unwrap_or_default().to_string();
        match field.file_name().map(unescape_file_name) {
            // What a browser sends for a file input that was left empty.
            Some(file_name) if file_name.is_empty() => {}
            Some(_) if name != file_field => {
                return Err(Error::invalid(&name, format!("holds a file; files go in `{file_field}`")));
            }
            Some(_) if files.len() == max_files => {
                let plural = if max_files == 1 { "" } else { "s" };
                return Err(Error::invalid(
                    file_field,
                    format!("is over the limit of {max_files} file{plural} a request"),
                ));
            }
            Some(file_name) => {
                files.push(receive_file(file_name, field.map_err(convert_multipart_error).boxed()).await?)
            }
            None => {
                remaining_bytes = remaining_bytes.saturating_sub(name.len() + 1);
                let text = String::from_utf8(
                    read_limited(field.map_err(convert_multipart_error), &mut remaining_bytes).await?,
                );
                fields.push((name.clone(), text.map_err(|_| Error::invalid(&name, "is not UTF-8 text"))?));
            }
        }
    }
    // Form values are all text, as in a query string, so the same deserializer parses numbers and booleans.
    let fields = serde_urlencoded::to_string(fields).or_internal()?;
    Ok((parse_query(&fields)?, files))
}

/// Undoes the three escapes that the HTML standard applies to a file's name.
fn unescape_file_name(name: &str) -> String {
    name.replace("%22", "\"").replace("%0D", " ").replace("%0A", " ")
}

fn convert_multipart_error(error: multer::Error) -> Error {
    match &error {
        multer::Error::StreamReadFailed(cause) if let Some(body_error) = cause.downcast_ref::<Error>() => {
            body_error.clone()
        }
        _ => Error::invalid("The form", format!("is not valid multipart data: {error}")),
    }
}

impl<S: Send + Sync, T> FromRequest<S> for JsonOrMultipart<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self(request, PhantomData))
    }
}

impl<T: JsonSchema> OperationInput for JsonOrMultipart<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
        describe_multipart_body::<T>(
            context,
            operation,
            "attachments",
            json!({ "type": "array", "items": build_file_schema() }),
        );
    }
}

impl<S: Send + Sync> FromRequest<S> for DocumentForm {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self(request))
    }
}

impl OperationInput for DocumentForm {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        describe_multipart_body::<DocumentDetails>(context, operation, "file", build_file_schema());
    }
}

fn build_file_schema() -> Value {
    json!({ "type": "string", "format": "binary" })
}
