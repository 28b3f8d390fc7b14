//! File download responses, with range requests and a sandboxing content security policy.

use std::ops::Range;

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, Operation},
};
use axum::{
    body::Body,
    http::{HeaderMap, StatusCode, header, response::Builder},
    response::{IntoResponse, Response},
};
use http_range_header::{RangeUnsatisfiableError, parse_range_header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    model::{ErrorCode, Result, display_name},
    server::{Board, OrInternal, board::OpenFile},
};

/// The characters that are percent-encoded in `filename*` (RFC 8187).
const FILE_NAME_ESCAPE_SET: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Blocks scripts and network requests, and gives the document an opaque origin.
const SANDBOX_POLICY: &str =
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; frame-ancestors 'self'";
/// Omits `sandbox`, because browsers do not open their PDF viewer in one. The viewer is isolated from the page anyway.
const PDF_POLICY: &str = "frame-ancestors 'self'";

/// A file response whose headers prevent the content from executing on this server's origin.
pub struct Download(Response);

impl Download {
    /// Responds with `file` for the browser to save.
    pub async fn attachment(board: &Board, file: &OpenFile, request_headers: &HeaderMap) -> Result<Self> {
        Self::stream_file(
            board,
            file,
            request_headers,
            start_response("attachment", display_name(file.path.as_str()), file.mime_type(), SANDBOX_POLICY),
        )
        .await
    }

    /// Responds with `file` for the browser to display.
    pub async fn inline(board: &Board, file: &OpenFile, request_headers: &HeaderMap) -> Result<Self> {
        let (mime_type, policy) = match file.mime_type() {
            "application/pdf" => ("application/pdf", PDF_POLICY),
            "text/html" => ("text/html; charset=utf-8", SANDBOX_POLICY),
            other => (other, SANDBOX_POLICY),
        };
        Self::stream_file(
            board,
            file,
            request_headers,
            start_response("inline", display_name(file.path.as_str()), mime_type, policy),
        )
        .await
    }

    pub fn zip(name: &str, body: Body) -> Result<Self> {
        start_response("attachment", name, "application/zip", SANDBOX_POLICY).body(body).map(Self).or_internal()
    }

    /// Streams `file`, or the range of it that `request_headers` select.
    async fn stream_file(
        board: &Board,
        file: &OpenFile,
        request_headers: &HeaderMap,
        builder: Builder,
    ) -> Result<Self> {
        let size = file.size();
        let etag = file.sha256().map(|sha256| format!("\"{sha256}\""));
        let Ok(range) = parse_requested_range(request_headers, size, etag.as_deref()) else {
            let error =
                ErrorCode::RangeNotSatisfiable.with_message(format!("The range lies outside the file's {size} bytes."));
            return Ok(Self(([(header::CONTENT_RANGE, format!("bytes */{size}"))], error).into_response()));
        };

        let mut response = builder.header(header::ACCEPT_RANGES, "bytes");
        if let Some(etag) = etag {
            response = response.header(header::ETAG, etag);
        }
        if let Some(Range { start, end }) = range {
            response = response
                .status(StatusCode::PARTIAL_CONTENT)
                .header(header::CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1));
        }
        let range = range.unwrap_or(0..size);
        let response = response.header(header::CONTENT_LENGTH, range.end - range.start);
        response.body(Body::from_stream(board.stream_file(file, range).await?)).map(Self).or_internal()
    }
}

fn start_response(disposition: &str, name: &str, mime_type: &str, policy: &str) -> Builder {
    let ascii_name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '-'), "_");
    let disposition = format!(
        "{disposition}; filename=\"{ascii_name}\"; filename*=UTF-8''{}",
        utf8_percent_encode(name, FILE_NAME_ESCAPE_SET)
    );
    Response::builder()
        .header(header::CONTENT_TYPE, mime_type)
        .header(header::CONTENT_DISPOSITION, disposition)
        .header(header::CONTENT_SECURITY_POLICY, policy)
}

/// Returns the requested byte range, or `None` for the whole file.
///
/// RFC 9110 lets a server ignore a `Range` that is malformed, has several parts, or is for another version of the file.
fn parse_requested_range(
    request_headers: &HeaderMap,
    size: u64,
    etag: Option<&str>,
) -> Result<Option<Range<u64>>, RangeUnsatisfiableError> {
    let get_header = |name| request_headers.get(name).and_then(|value| value.to_str().ok());
    let is_same_file = get_header(header::IF_RANGE).is_none_or(|if_range| Some(if_range) == etag);
    match get_header(header::RANGE).filter(|_| is_same_file).map(parse_range_header) {
        Some(Ok(ranges)) if ranges.len() == 1 => {
            Ok(ranges.validate(size)?.first().map(|range| *range.start()..range.end() + 1))
        }
        _ => Ok(None),
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        self.0
    }
}

impl OperationOutput for Download {
    type Inner = ();

    fn inferred_responses(
        _: &mut GenContext,
        _: &mut Operation,
    ) -> Vec<(Option<openapi::StatusCode>, openapi::Response)> {
        let describe_response = |(status, description): (u16, &str)| {
            let content = [("*/*".into(), Default::default())].into_iter().collect();
            (
                Some(openapi::StatusCode::Code(status)),
                openapi::Response { description: description.into(), content, ..Default::default() },
            )
        };
        [(200, "The file."), (206, "The range that was asked for.")].map(describe_response).into()
    }
}
