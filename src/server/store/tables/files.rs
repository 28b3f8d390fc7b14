//! Queries on workspace files, and on the pinned versions that outlive them.

use crate::{
    model::{AssignmentId, IMAGE_EXTENSIONS, Pagination, Result, TaskId, WorkspaceEntry, WorkspacePath, file_name},
    server::store::{Conn, Record, UnixMillis, blobs, blobs::Blob, record, sql},
};

record! {
    pub struct FileRow in "files" {
        task_id: TaskId,
        path: String,
        parent: String,
        /// `None` for a directory.
        sha256: Option<String>,
        size: u64,
        modified_at: UnixMillis,
    }
}

impl From<FileRow> for WorkspaceEntry {
    fn from(row: FileRow) -> Self {
        Self {
            name: file_name(&row.path).into(),
            path: row.path,
            is_dir: row.sha256.is_none(),
            size_bytes: row.sha256.is_some().then_some(row.size),
            sha256: row.sha256,
            modified_at: row.modified_at.into(),
        }
    }
}

pub async fn find(conn: &mut Conn, task: TaskId, path: &WorkspacePath) -> Result<Option<FileRow>> {
    sql!(FileRow, "WHERE task_id = $1 AND path = $2", task, path.as_str()).fetch_optional(conn).await
}

/// Inserts or updates the row for `path`: a file with `blob`, or a directory if it is `None`.
pub async fn upsert(conn: &mut Conn, task_id: TaskId, path: &WorkspacePath, blob: Option<&Blob>) -> Result<()> {
    if let Some(blob) = blob {
        blobs::end_reservation(conn, blob).await?;
    }
    let row = FileRow {
        task_id,
        path: path.to_string(),
        parent: path.parent().map(|parent| parent.to_string()).unwrap_or_default(),
        sha256: blob.map(|blob| blob.sha256.clone()),
        size: blob.map_or(0, |blob| blob.size),
        modified_at: UnixMillis::now(),
    };
    row.insert_statement()
        .push(" ON CONFLICT (task_id, path) DO UPDATE SET sha256 = $4, size = $5, modified_at = $6")
        .execute(conn)
        .await?;
    Ok(())
}

/// Lists the files and directories directly in `directory`, by path.
pub async fn list_children(
    conn: &mut Conn,
    task: TaskId,
    directory: &WorkspacePath,
    window: Pagination,
) -> Result<Vec<FileRow>> {
    sql!(
        FileRow,
        "WHERE task_id = $1 AND parent = $2 ORDER BY path LIMIT $3 OFFSET $4",
        task,
        directory.as_str(),
        window.limit,
        window.offset
    )
    .fetch_all(conn)
    .await
}

/// Lists the files at any depth under `directory`, by path.
pub async fn list_descendants(
    conn: &mut Conn,
    task: TaskId,
    directory: &WorkspacePath,
    window: Pagination,
) -> Result<Vec<FileRow>> {
    sql!(
        FileRow,
        "WHERE task_id = $1 AND sha256 IS NOT NULL AND substr(path, 1, length($2)) = $2 ORDER BY path LIMIT $3 OFFSET $4",
        task,
        format!("{directory}/"),
        window.limit,
        window.offset
    )
    .fetch_all(conn)
    .await
}

/// Pins `blob` as a version of `path`, so that it stays downloadable after the file changes.
pub async fn pin_version(
    conn: &mut Conn,
    task: TaskId,
    path: &WorkspacePath,
    blob: &Blob,
    is_handed_off: bool,
) -> Result<()> {
    blobs::end_reservation(conn, blob).await?;
    sql!(
        "INSERT INTO pinned_files (task_id, path, sha256, size, is_handed_off) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (task_id, path, sha256) DO UPDATE SET is_handed_off = $5",
        task,
        path.as_str(),
        blob.sha256,
        blob.size,
        is_handed_off
    )
    .execute(conn)
    .await?;
    Ok(())
}

/// Deletes the row of a file or an empty directory, and returns `true` if there was one.
pub async fn delete_if_childless(conn: &mut Conn, task: TaskId, path: &WorkspacePath) -> Result<bool> {
    let delete = sql!(
        "DELETE FROM files WHERE task_id = $1 AND path = $2 AND NOT EXISTS (SELECT 1 FROM files WHERE task_id = $1 AND parent = $2)",
        task,
        path.as_str()
    );
    Ok(delete.execute(conn).await? == 1)
}

/// Lists the current version of each image in the workspace of `task`.
pub async fn list_images(conn: &mut Conn, task: TaskId) -> Result<Vec<FileRow>> {
    let mut select = sql!(FileRow, "WHERE task_id = $1 AND sha256 IS NOT NULL AND (1 = 0", task);
    for extension in IMAGE_EXTENSIONS {
        select = select.push_bind(" OR lower(path) LIKE ?", format!("%.{extension}"));
    }
    select.push(")").fetch_all(conn).await
}

/// Records and pins `images` as those of the handoff of `assignment`.
pub async fn pin_handoff_images(conn: &mut Conn, assignment: AssignmentId, images: &[FileRow]) -> Result<()> {
    let statements = images.iter().flat_map(|FileRow { task_id, path, sha256, size, .. }| {
        [
            sql!("INSERT INTO handoff_images (assignment_id, path, sha256) VALUES ($1, $2, $3)", assignment, *path, *sha256),
            sql!(
                "INSERT INTO pinned_files (task_id, path, sha256, size, is_handed_off) VALUES ($1, $2, $3, $4, 1) ON CONFLICT DO NOTHING",
                *task_id,
                *path,
                *sha256,
                *size
            ),
        ]
    });
    for statement in statements.collect::<Vec<_>>() {
        statement.execute(conn).await?;
    }
    Ok(())
}

/// Lists the path and hash of each image that the workspace of `task` had at the handoff of `assignment`.
pub async fn list_handoff_images(
    conn: &mut Conn,
    task: TaskId,
    assignment: AssignmentId,
) -> Result<Vec<(String, String)>> {
    sql!(
        "SELECT path, sha256 FROM handoff_images JOIN assignments ON id = assignment_id WHERE id = $1 AND task_id = $2",
        assignment,
        task
    )
    .fetch_all(conn)
    .await
}

/// Deletes `path` and its pinned versions, except those that an agent handed off.
pub async fn delete(conn: &mut Conn, task: TaskId, path: &str) -> Result<()> {
    sql!("DELETE FROM files WHERE task_id = $1 AND path = $2", task, path).execute(conn).await?;
    sql!("DELETE FROM pinned_files WHERE task_id = $1 AND path = $2 AND is_handed_off = 0", task, path)
        .execute(conn)
        .await?;
    Ok(())
}

/// Returns the blob `sha256` if it is a pinned or the current version of `path` in `task`.
pub async fn find_version(conn: &mut Conn, task: TaskId, path: &WorkspacePath, sha256: &str) -> Result<Option<Blob>> {
    let version = sql!(
        "SELECT sha256, size FROM pinned_files WHERE task_id = $1 AND path = $2 AND sha256 = $3
         UNION ALL SELECT sha256, size FROM files WHERE task_id = $1 AND path = $2 AND sha256 = $3",
        task,
        path.as_str(),
        sha256
    );
    Ok(version.fetch_optional(conn).await?.map(|(sha256, size)| Blob { sha256, size }))
}
