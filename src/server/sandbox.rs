//! Runs a parsing job in a `taskwatch sandbox` process, with limits on time and memory, and defines its protocol.
//!
//! The process gets an empty environment, a private working directory that holds its inputs, and the [`Job`] on stdin.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

use super::{
    OrInternal,
    concurrency_limit::ConcurrencyLimit,
    store::blobs::{Blob, BlobStore, ByteStream},
};
use crate::model::{ErrorCode, Result};

pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const MAX_MEMORY_BYTES: u64 = 2 << 30;
/// The limit on a job's inputs together.
pub const MAX_INPUT_BYTES: u64 = 128 << 20;
/// In the working directory: the converted text, or the exported result.
pub const OUTPUT_FILE: &str = "output";
const BINARY_REASON: &str = "It is neither text nor a document.";
const MAX_RUNNING_JOBS: usize = 2;
const MAX_QUEUED_JOBS: usize = 64;

/// Returns the file name, in the working directory, of the input at `index`.
pub fn get_input_name(index: usize) -> String {
    format!("input-{index}")
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Responds with `Result<(), Unreadable>`.
    Convert,
    /// Responds with `Result<QueryResult, QueryError>`.
    Query(TableQuery),
}

/// Why a file has no text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unreadable {
    /// A sentence about the file, for people and models.
    pub reason: String,
    /// `true` for a PDF with scanned pages, which a model may be able to view.
    pub needs_ocr: bool,
}

impl Unreadable {
    pub fn binary() -> Self {
        Self { reason: BINARY_REASON.into(), needs_ocr: false }
    }

    /// Returns `true` if the file is intact, so that a program with its bytes could still read it.
    pub fn is_intact(&self) -> bool {
        self.needs_ocr || self.reason == BINARY_REASON
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TableQuery {
    /// One for each input, in order.
    pub tables: Vec<TableSource>,
    pub sql: String,
    pub output_format: Option<OutputFormat>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TableSource {
    pub name: String,
    /// The workspace path, which is used only in messages.
    pub path: String,
    pub sheet: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum OutputFormat {
    Csv,
    Xlsx,
}

/// The result of `query_tables`. The rows come last, so that a truncated result keeps its notes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct QueryResult {
    /// Each table's columns, types and row count.
    pub tables: Vec<String>,
    /// Skipped rows, and columns that stayed text.
    pub notes: Vec<String>,
    pub row_count: u64,
    /// `true` if `rows` has fewer than `row_count`.
    pub truncated: bool,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QueryError {
    pub message: String,
    /// The path of a damaged table, and the reason to show beside the task's result.
    pub unreadable_file: Option<(String, String)>,
}

/// The content of one input of a job.
pub enum Input<'a> {
    Blob(&'a BlobStore, &'a Blob),
    Bytes(&'a [u8]),
}

/// A job's response, with the working directory, which is deleted on drop.
pub struct JobOutput<T> {
    pub response: T,
    directory: TempDir,
}

impl<T> JobOutput<T> {
    pub fn get_output_path(&self) -> PathBuf {
        self.directory.path().join(OUTPUT_FILE)
    }
}

pub struct Sandbox {
    program: PathBuf,
    queued: ConcurrencyLimit,
    running: Semaphore,
}

impl Sandbox {
    /// `program` is the `taskwatch` executable.
    pub fn new(program: PathBuf) -> Self {
        let queued = ConcurrencyLimit::new("document conversions and table queries", MAX_QUEUED_JOBS);
        Self { program, queued, running: Semaphore::new(MAX_RUNNING_JOBS) }
    }

    /// Runs `job` on `inputs`. Exceeding the time or memory limit is a `TooLarge` error.
    pub async fn run<T: DeserializeOwned>(&self, job: &Job, inputs: &[Input<'_>]) -> Result<JobOutput<T>> {
        let _queued_permit = self.queued.try_acquire()?;
        let _running_permit = self.running.acquire().await.or_internal()?;
        let directory = create_private_directory().or_internal()?;
        for (index, input) in inputs.iter().enumerate() {
            let path = directory.path().join(get_input_name(index));
            match input {
                Input::Blob(blobs, blob) => write_file(blobs.read(blob, 0..blob.size).await?, &path).await?,
                Input::Bytes(bytes) => tokio::fs::write(path, bytes).await.or_internal()?,
            }
        }

        let mut child = self.spawn(directory.path())?;
        let request = serde_json::to_vec(job).or_internal()?;
        let run = async {
            if let Some(mut stdin) = child.stdin.take() {
                stdin.write_all(&request).await?;
            }
            child.wait_with_output().await
        };
        let Ok(output) = tokio::time::timeout(TIMEOUT, run).await else {
            return Err(ErrorCode::TooLarge.with_message(format!("It took over the limit of {} s.", TIMEOUT.as_secs())));
        };
        let output = output.or_internal()?;
        if !output.status.success() {
            tracing::warn!(status = %output.status, "a sandbox process failed");
            let message =
                format!("It needs over the limit of {} GiB of memory, or is damaged.", MAX_MEMORY_BYTES >> 30);
            return Err(ErrorCode::TooLarge.with_message(message));
        }
        Ok(JobOutput { response: serde_json::from_slice(&output.stdout).or_internal()?, directory })
    }

    fn spawn(&self, directory: &Path) -> Result<tokio::process::Child> {
        let mut command = Command::new(&self.program);
        command.arg("sandbox").current_dir(directory).kill_on_drop(true);
        command
            .env_clear()
            .envs(["PATH", "SYSTEMROOT"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // A panic's message can quote the document, so it must not reach the log.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.spawn().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => ErrorCode::Invalid
                .with_message("This server cannot read documents or tables, because `taskwatch` is not on its PATH."),
            _ => super::internal(error),
        })
    }
}

fn create_private_directory() -> std::io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("taskwatch-sandbox-").tempdir()
}

async fn write_file(mut chunks: ByteStream, path: &Path) -> Result<()> {
    let mut file = tokio::fs::File::create(path).await.or_internal()?;
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await.or_internal()?;
    }
    file.flush().await.or_internal()
}
