//! Keeps storage I/O and file conversion out of transactions, where they would block every other write.
//!
//! A transaction does these only through [`StagedIo`]. If the work has not been done, the call records it and fails,
//! which rolls the transaction back. [`StagedIo::stage_missing`] then does it, and the command is rerun.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::extraction::{Extraction, TextExtractor};
use crate::{
    model::{Error, ErrorCode, Result, TaskId, validate_file_size},
    server::{
        OrInternal, internal,
        sandbox::{Input, Job, QueryError, QueryResult, Sandbox, TableQuery, Unreadable},
        store::{
            Database,
            blobs::{Blob, BlobStore},
        },
    },
};

/// The I/O of one command. Clones share it.
#[derive(Clone, Default)]
pub struct StagedIo(Arc<Mutex<StagedState>>);

/// Each result is stored with its request, which differs if a file changes between attempts.
#[derive(Default)]
struct StagedState {
    /// Ranges of one blob.
    reads: Vec<(Blob, Range<u64>, Bytes)>,
    writes: Vec<Blob>,
    text: Option<(Blob, Extraction)>,
    query: Option<(TableQuery, Vec<Blob>, Result<QueryResponse>)>,
    unread_file: Option<UnreadFile>,
    missing: Option<Operation>,
}

enum Operation {
    Read(Blob, Range<u64>),
    Write(Bytes),
    Extract(Blob),
    Query(TableQuery, Vec<Blob>),
}

pub type QueryResponse = Result<QueryOutcome, QueryError>;

#[derive(Clone)]
pub struct QueryOutcome {
    pub result: QueryResult,
    /// The exported file, if the query asked for one.
    pub output: Option<Blob>,
}

/// A file that the command failed to read. It is kept here because the failure rolls the transaction back.
pub struct UnreadFile {
    pub task_id: TaskId,
    pub path: String,
    pub cause: Unreadable,
}

impl StagedState {
    /// Records `operation` for the next attempt, and returns the error that aborts this one.
    fn record_missing(&mut self, operation: Operation) -> Error {
        self.missing = Some(operation);
        ErrorCode::Internal.with_message("The command needs storage I/O that was not staged.")
    }
}

impl StagedIo {
    /// Returns `range` of `blob` if it has been read.
    pub fn read(&self, blob: &Blob, range: Range<u64>) -> Result<Bytes> {
        let mut state = self.0.lock();
        match state.reads.iter().find(|(read_blob, read_range, _)| read_blob == blob && *read_range == range) {
            Some((_, _, bytes)) => Ok(bytes.clone()),
            None => Err(state.record_missing(Operation::Read(blob.clone(), range))),
        }
    }

    /// Returns the blob for `bytes` if they have been stored.
    pub fn write(&self, bytes: Bytes) -> Result<Blob> {
        let blob = Blob::from_payload(&bytes.clone().into());
        let mut state = self.0.lock();
        if state.writes.contains(&blob) { Ok(blob) } else { Err(state.record_missing(Operation::Write(bytes))) }
    }

    /// Returns the text of `blob` if it has been extracted.
    pub fn extract_text(&self, blob: &Blob) -> Result<Extraction> {
        let mut state = self.0.lock();
        match &state.text {
            Some((extracted_blob, extraction)) if extracted_blob == blob => Ok(extraction.clone()),
            _ => Err(state.record_missing(Operation::Extract(blob.clone()))),
        }
    }

    /// Returns the outcome of `query` over `tables` if it has been run.
    pub fn query_tables(&self, query: TableQuery, tables: Vec<Blob>) -> Result<QueryResponse> {
        let mut state = self.0.lock();
        match &state.query {
            Some((run_query, run_tables, outcome)) if *run_query == query && *run_tables == tables => outcome.clone(),
            _ => Err(state.record_missing(Operation::Query(query, tables))),
        }
    }

    pub fn set_unread_file(&self, file: UnreadFile) {
        self.0.lock().unread_file = Some(file);
    }

    pub fn take_unread_file(&self) -> Option<UnreadFile> {
        self.0.lock().unread_file.take()
    }

    /// Does the work that the last attempt lacked, and returns `false` if there was none. No transaction may be open.
    pub async fn stage_missing(
        &self,
        blobs: &BlobStore,
        database: &Database,
        extractor: &TextExtractor,
        max_file_bytes: u64,
    ) -> Result<bool> {
        let missing = self.0.lock().missing.take();
        match missing {
            None => return Ok(false),
            Some(Operation::Read(blob, range)) => {
                let bytes = blobs.read_bytes(&blob, range.clone()).await?;
                let mut state = self.0.lock();
                state.reads.retain(|(read_blob, ..)| *read_blob == blob);
                state.reads.push((blob, range, bytes));
            }
            Some(Operation::Write(bytes)) => {
                let blob = blobs.put(database, bytes.into()).await?;
                self.0.lock().writes.push(blob);
            }
            Some(Operation::Extract(blob)) => {
                let extraction = extractor.extract_blob(blobs, &blob).await?;
                self.0.lock().text = Some((blob, extraction));
            }
            Some(Operation::Query(query, tables)) => {
                let outcome = run_query(&extractor.sandbox, blobs, database, &query, &tables, max_file_bytes).await;
                self.0.lock().query = Some((query, tables, outcome));
            }
        }
        Ok(true)
    }
}

/// Runs `query` in the sandbox, and stores its output file.
async fn run_query(
    sandbox: &Sandbox,
    blobs: &BlobStore,
    database: &Database,
    query: &TableQuery,
    tables: &[Blob],
    max_file_bytes: u64,
) -> Result<QueryResponse> {
    let inputs: Vec<_> = tables.iter().map(|blob| Input::Blob(blobs, blob)).collect();
    let job = sandbox.run::<Result<QueryResult, QueryError>>(&Job::Query(query.clone()), &inputs).await?;
    let result = match job.response.clone() {
        Ok(result) => result,
        Err(error) => return Ok(Err(error)),
    };
    if query.output_format.is_none() {
        return Ok(Ok(QueryOutcome { result, output: None }));
    }
    let file = tokio::fs::File::open(job.get_output_path()).await.or_internal()?;
    validate_file_size("output_path", file.metadata().await.or_internal()?.len(), max_file_bytes)?;
    let chunks = tokio_util::io::ReaderStream::with_capacity(file, 1 << 20).map_err(|error| internal(error));
    Ok(Ok(QueryOutcome { result, output: Some(blobs.put_stream(database, chunks).await?) }))
}
