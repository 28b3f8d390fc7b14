//! An HTTP client for the agent protocol.

use std::{path::Path, time::Duration};

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header::CONTENT_LENGTH};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use crate::{
    model::{
        ApprovalOutcome, Artifact, Claim, ClaimRequest, Done, Error, ErrorCode, ListingQuery, ProjectId, Result,
        Resume, RunRelease, RunWait, WorkspaceEntry, WorkspaceListing, limits,
    },
    transport,
};

pub const RETRY_DELAY: Duration = Duration::from_secs(1);
/// At one retry per [`RETRY_DELAY`], this covers a server restart.
const MAX_RETRIES: u32 = 60;
/// The timeout of a JSON request, well above the server's longest long poll.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(90);

/// Sends requests to one server with one API key.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    origin: String,
    key: String,
}

/// A claimed run, with the client that claimed it.
pub struct Run {
    client: Client,
    pub claim: Claim,
}

/// Converts a transport failure into an `Unreachable` error.
pub fn to_unreachable_error(error: reqwest::Error) -> Error {
    ErrorCode::Unreachable.with_message(format!("The board did not answer: {}", transport::format_root_cause(&error)))
}

/// Returns 128 random bits in hex.
pub fn generate_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| ErrorCode::Internal.with_message(error.to_string()))?;
    Ok(hex::encode(bytes))
}

impl Client {
    pub fn new(origin: &str, key: &str) -> Result<Self> {
        Ok(Self { http: transport::build_http_client(origin)?, origin: origin.into(), key: key.into() })
    }

    /// Starts an authenticated request to `path`.
    pub fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.origin)).bearer_auth(&self.key)
    }

    /// Sends `request`, and converts an error status into the [`Error`] in its body.
    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(to_unreachable_error)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(response.json().await.unwrap_or_else(|_| {
                ErrorCode::Unreachable
                    .with_message(format!("{} answered {status}, and not as a board does.", self.origin))
            })),
        }
    }

    /// Sends `request` with [`RESPONSE_TIMEOUT`], and deserializes the response.
    pub async fn send_json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request.timeout(RESPONSE_TIMEOUT)).await?.json().await.map_err(to_unreachable_error)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send_json(self.build_request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send_json(self.build_request(Method::POST, path).json(body)).await
    }

    /// Long-polls for an assignment. Returns `None` if there is none within the maximum wait.
    pub async fn claim(&self, project_id: Option<ProjectId>) -> Result<Option<Run>> {
        let request = ClaimRequest { wait_seconds: Some(limits::MAX_CLAIM_WAIT_SECONDS), project_id, task_key: None };
        let response = self
            .send(self.build_request(Method::POST, "/agent/claim").json(&request).timeout(RESPONSE_TIMEOUT))
            .await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        Ok(Some(Run { client: self.clone(), claim: response.json().await.map_err(to_unreachable_error)? }))
    }
}

/// Calls `send` again after each 503 or connection failure, up to [`MAX_RETRIES`] times. `send` must be idempotent.
async fn retry_while_unavailable<T, F: Future<Output = Result<T>>>(send: impl Fn() -> F) -> Result<T> {
    for _ in 0..MAX_RETRIES {
        match send().await {
            Err(error) if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Unreachable) => {
                tokio::time::sleep(RETRY_DELAY).await
            }
            result => return result,
        }
    }
    send().await
}

impl Run {
    fn build_request(&self, method: Method, subpath: &str) -> RequestBuilder {
        self.client.build_request(method, &format!("/agent/runs/{}/{subpath}", self.claim.run_id))
    }

    /// Calls `tool` and deserializes its result. Retries reuse one idempotency key.
    pub async fn call_tool_for_result<T: DeserializeOwned>(&self, tool: &str, arguments: Value) -> Result<T> {
        let subpath = format!("tools/{tool}");
        let key = generate_token()?;
        retry_while_unavailable(|| {
            self.client
                .send_json(self.build_request(Method::POST, &subpath).header("Idempotency-Key", &key).json(&arguments))
        })
        .await
    }

    /// Calls `tool` and discards its result.
    pub async fn call_tool(&self, tool: &str, arguments: Value) -> Result<()> {
        self.call_tool_for_result::<Value>(tool, arguments).await?;
        Ok(())
    }

    /// Requests approval for one call. Returns `None` if the run is now suspended until a person decides.
    pub async fn request_approval(&self, request: Value) -> Result<Option<ApprovalOutcome>> {
        let resume: Resume = self.call_tool_for_result("request_approval", request).await?;
        Ok(resume.approvals.and_then(|mut outcomes| outcomes.pop()))
    }

    /// Renews the lease until the run ends, and returns the error that says why it ended.
    pub async fn renew_lease_until_ended(&self) -> Error {
        let wait = RunWait { wait_seconds: Some(limits::MAX_CLAIM_WAIT_SECONDS) };
        loop {
            match self.client.send_json::<Done>(self.build_request(Method::POST, "wait").json(&wait)).await {
                Ok(_) => {}
                Err(error) if error.is_client_error() => return error,
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    /// Releases the assignment, so that it can be claimed again. `failure` says why the agent cannot work at all.
    pub async fn release(&self, failure: Option<String>) -> Result<Done> {
        self.client.send_json(self.build_request(Method::POST, "release").json(&RunRelease { failure })).await
    }

    pub async fn delete_file(&self, path: &str) -> Result<Done> {
        retry_while_unavailable(|| {
            self.client.send_json(self.build_request(Method::DELETE, "files").query(&[("path", path)]))
        })
        .await
    }

    /// Lists all files under `directory`, recursively.
    pub async fn list_files(&self, directory: &str) -> Result<Vec<WorkspaceEntry>> {
        let mut files = Vec::new();
        loop {
            let query = ListingQuery {
                path: Some(directory.into()),
                recursive: Some(true),
                offset: Some(files.len() as u32),
                limit: None,
            };
            let page: WorkspaceListing = retry_while_unavailable(|| {
                self.client.send_json(self.build_request(Method::GET, "directory").query(&query))
            })
            .await?;
            files.extend(page.files);
            if !page.has_more {
                return Ok(files);
            }
        }
    }

    /// Requests the file at `path`, and returns the response with its body unread.
    pub async fn start_download(&self, path: &str) -> Result<Response> {
        retry_while_unavailable(|| self.client.send(self.build_request(Method::GET, "files").query(&[("path", path)])))
            .await
    }

    pub async fn download(&self, path: &str) -> Result<Bytes> {
        self.start_download(path).await?.bytes().await.map_err(to_unreachable_error)
    }

    /// Streams the file at `local_path` to `path` in the workspace.
    pub async fn upload(&self, path: &str, local_path: &Path) -> Result<Artifact> {
        let to_read_error = |error| Error::invalid("path", format!("`{path}` cannot be read: {error}"));
        let send = || async {
            let file = tokio::fs::File::open(local_path).await.map_err(to_read_error)?;
            let size = file.metadata().await.map_err(to_read_error)?.len();
            let request =
                self.build_request(Method::PUT, "files").query(&[("path", path)]).header(CONTENT_LENGTH, size);
            let stream = ReaderStream::with_capacity(file.take(size), 64 * 1024);
            let response = self.client.send(request.body(reqwest::Body::wrap_stream(stream))).await?;
            response.json().await.map_err(to_unreachable_error)
        };
        retry_while_unavailable(send).await
    }
}
