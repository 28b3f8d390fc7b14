//! Reads a task's files and receives uploads.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{Stream, StreamExt};

use crate::{
    model::{
        AssignmentId, Error, FileRef, ListingQuery, MemberRole, Pagination, ProjectId, Result, TaskRef, TaskSnapshot,
        Validator, WorkspaceListing, WorkspacePath, format_task_key, is_within_directory, limits, validate_file_size,
    },
    server::{
        board::{Board, Caller, MAX_CONCURRENT_UPLOADS},
        concurrency_limit::ConcurrencyLimit,
        store::{
            blobs::{Blob, ByteStream},
            files, tasks,
        },
        workspace::{Content, OpenFile, Upload, list, list_without_inputs, open, open_without_inputs},
    },
};

/// Half of the server's limit, so that one slow caller cannot block the others.
const MAX_UPLOADS_PER_CALLER: usize = MAX_CONCURRENT_UPLOADS / 2;

/// Returns `false` for an embed token for one task, whose scope excludes the files of any other task.
fn may_read_inputs(caller: &Caller) -> bool {
    caller.scope().is_none_or(|scope| scope.task_id.is_none())
}

impl Board {
    pub async fn list_files(&self, caller: &Caller, task: TaskRef, query: &ListingQuery) -> Result<WorkspaceListing> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let mut conn = self.database().read().await?;
        let task = tasks::get(&mut conn, task.task_id).await?;
        if may_read_inputs(caller) {
            list(&mut conn, &task, query).await
        } else {
            list_without_inputs(&mut conn, &task, query).await
        }
    }

    /// Returns `snapshot`, which all callers share, without the input files that `caller` may not read.
    pub(in crate::server::board) async fn hide_forbidden_inputs(
        &self,
        caller: &Caller,
        snapshot: Arc<TaskSnapshot>,
    ) -> Result<Arc<TaskSnapshot>> {
        let entries = &snapshot.workspace.files;
        if may_read_inputs(caller) || !entries.iter().any(|file| is_within_directory(&file.path, WorkspacePath::INPUTS))
        {
            return Ok(snapshot);
        }
        let query =
            ListingQuery { recursive: Some(true), limit: Some(entries.len() as u32), ..ListingQuery::default() };
        let workspace = self.list_files(caller, snapshot.item.reference(), &query).await?;
        Ok(Arc::new(TaskSnapshot { workspace, ..Arc::unwrap_or_clone(snapshot) }))
    }

    /// Opens the version of `file` that has its `sha256`, or the current version if that is `None`.
    pub async fn open_file(&self, caller: &Caller, task: TaskRef, file: &FileRef) -> Result<OpenFile> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let path = WorkspacePath::parse(&file.path)?;
        let mut conn = self.database().read().await?;
        let sha256 = file.sha256.as_ref().map(|sha256| sha256.trim().to_ascii_lowercase());
        if let Some(sha256) = &sha256
            && let Some(blob) = files::find_version(&mut conn, task.task_id, &path, sha256).await?
        {
            return Ok(OpenFile { path, content: Content::Stored(blob) });
        }
        let task = tasks::get(&mut conn, task.task_id).await?;
        let current = if may_read_inputs(caller) {
            open(&mut conn, &task, &path).await
        } else {
            open_without_inputs(&mut conn, &task, &path).await
        };
        match (current, sha256) {
            (current, None) => current,
            (Ok(current), Some(sha256)) if current.sha256() == Some(&sha256) => Ok(current),
            (Err(error), _) if !error.is_client_error() => Err(error),
            _ => Err(Error::not_found(&format!("version of {path} on this task"))),
        }
    }

    pub async fn stream_file(&self, file: &OpenFile, range: Range<u64>) -> Result<ByteStream> {
        match &file.content {
            Content::Stored(blob) => self.blobs().read(blob, range).await,
            Content::Rendered(text) => {
                Ok(futures::stream::iter([Ok(text.slice(range.start as usize..range.end as usize))]).boxed())
            }
        }
    }

    /// Returns a ZIP file name and every file of the workspace except its inputs or, given `deliverable`, that
    /// deliverable's file versions.
    pub async fn open_all_files(
        &self,
        caller: &Caller,
        task: TaskRef,
        deliverable: Option<AssignmentId>,
    ) -> Result<(String, Vec<OpenFile>)> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let mut conn = self.database().read_snapshot().await?;
        let task = tasks::get(&mut conn, task.task_id).await?;
        let to_open_file = |path: &str, sha256, size| {
            Ok(OpenFile { path: WorkspacePath::parse(path)?, content: Content::Stored(Blob { sha256, size }) })
        };
        let key = format_task_key(task.number);
        if let Some(assignment) = deliverable {
            let matching = task.deliverables.into_iter().find(|deliverable| deliverable.assignment_id == assignment);
            let artifacts = matching.ok_or_else(|| Error::not_found("deliverable"))?.artifacts;
            let files = artifacts.into_iter().map(|file| to_open_file(&file.path, file.sha256, file.size_bytes));
            return Ok((format!("{key}-deliverable.zip"), files.collect::<Result<_>>()?));
        }
        let mut open_files = Vec::new();
        for managed in [WorkspacePath::BRIEF, WorkspacePath::JOURNAL] {
            open_files.push(open(&mut conn, &task, &WorkspacePath::parse(managed)?).await?);
        }
        for row in
            files::list_descendants(&mut conn, task.id, &WorkspacePath::root(), Pagination::first(u32::MAX)).await?
        {
            open_files.push(to_open_file(&row.path, row.sha256.unwrap_or_default(), row.size)?);
        }
        Ok((format!("{key}.zip"), open_files))
    }

    /// Stores `chunks` as a blob, for a later command to attach to a task in `project`.
    pub async fn receive_upload(
        &self,
        caller: &Caller,
        project: ProjectId,
        name: &str,
        chunks: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Upload> {
        match caller.scope().and_then(|scope| scope.task_id) {
            Some(task_id) => {
                self.authorize_task(caller, TaskRef { project_id: project, task_id }, MemberRole::Member).await?.0
            }
            None => self.authorize(caller, project, MemberRole::Member).await?,
        };
        let mut validator = Validator::default();
        validator.validate_max("A file's name", name.len(), limits::MAX_PATH_BYTES, "bytes");
        validator.finish()?;
        Ok(Upload {
            original_name: name.into(),
            blob: self.receive_blob(caller.idempotency_owner(), name, chunks).await?,
        })
    }

    /// Stores `chunks` as a blob. It counts toward the concurrent upload limits of the server and of `uploader`.
    pub(super) async fn receive_blob(
        &self,
        uploader: String,
        name: &str,
        chunks: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Blob> {
        self.database().require_free_space()?;
        let new_caller_limit =
            || Ok::<_, Error>(Arc::new(ConcurrencyLimit::new("uploads for one caller", MAX_UPLOADS_PER_CALLER)));
        let _caller_permit = self.uploads_by_caller().get_or_insert_with(&uploader, new_caller_limit)?.try_acquire()?;
        let _server_permit = self.uploads().try_acquire()?;
        let mut size = 0;
        let limited = chunks.map(|chunk| {
            size += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
            self.check_file_size(name, size).and(chunk)
        });
        self.blobs().put_stream(self.database(), limited).await
    }

    /// Fails if `size` exceeds the configured `max_file_bytes`.
    pub fn check_file_size(&self, name: &str, size: u64) -> Result<()> {
        validate_file_size(name, size, self.config().max_file_bytes)
    }
}
