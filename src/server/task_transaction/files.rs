//! Reads, writes and pins the files in a task's workspace.

use super::TaskTransaction;
use crate::{
    model::{
        Artifact, Attachment, Error, KeyId, ListingQuery, NumericId, Result, WorkspaceListing, WorkspacePath, file_name,
    },
    server::{
        store::{blobs::Blob, files, new_id},
        workspace::{self, Content, OpenFile, Upload, guess_mime_type},
    },
};

impl TaskTransaction<'_> {
    pub async fn open_file(&mut self, path: &WorkspacePath) -> Result<OpenFile> {
        workspace::open(self.tx.conn(), &self.task, path).await
    }

    pub async fn list_files(&mut self, query: &ListingQuery) -> Result<WorkspaceListing> {
        workspace::list(self.tx.conn(), &self.task, query).await
    }

    pub async fn write_text(&mut self, path: &WorkspacePath, text: String) -> Result<Artifact> {
        workspace::require_writable(path)?;
        let blob = self.staged.write(text.into())?;
        self.put_file(path, &blob).await
    }

    /// Points `path` at `blob`, creating its parent directories as needed.
    pub async fn put_file(&mut self, path: &WorkspacePath, blob: &Blob) -> Result<Artifact> {
        workspace::require_writable(path)?;
        let task = self.task.id;
        workspace::input_files::require_outside_inputs(self.conn(), task, path).await?;
        if files::find(self.conn(), task, path).await?.is_some_and(|existing| existing.sha256.is_none()) {
            return Err(Error::invalid("path", format!("`{path}` is a folder")));
        }
        let mut missing_directories = Vec::new();
        for directory in
            std::iter::successors(path.parent(), WorkspacePath::parent).filter(|directory| !directory.is_root())
        {
            match files::find(self.conn(), task, &directory).await? {
                None if !directory.is_managed() => missing_directories.push(directory),
                Some(existing) if existing.sha256.is_none() => break,
                _ => return Err(Error::invalid("path", format!("`{path}` lies under `{directory}`, which is a file"))),
            }
        }
        for directory in &missing_directories {
            files::upsert(self.conn(), task, directory, None).await?;
        }
        files::upsert(self.conn(), task, path, Some(blob)).await?;
        self.is_changed = true;
        Ok(build_artifact(path, blob))
    }

    /// Deletes the file at `path`, and the directories that it leaves empty. Its pinned versions stay.
    pub async fn delete_file(&mut self, path: &WorkspacePath) -> Result<()> {
        for path in std::iter::successors(Some(path.clone()), WorkspacePath::parent) {
            if !files::delete_if_childless(self.tx.conn(), self.task.id, &path).await? {
                break;
            }
            self.is_changed = true;
        }
        Ok(())
    }

    /// Pins the current version of `file`, so that it stays downloadable after later writes.
    pub(super) async fn pin_file(&mut self, file: OpenFile) -> Result<Artifact> {
        let blob = match file.content {
            Content::Stored(blob) => blob,
            Content::Rendered(text) => self.staged.write(text)?,
        };
        files::pin_version(self.tx.conn(), self.task.id, &file.path, &blob, true).await?;
        Ok(build_artifact(&file.path, &blob))
    }

    /// Adds `uploads` to the workspace under unique paths, and pins them.
    pub async fn attach_uploads(&mut self, uploads: Vec<Upload>) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for Upload { original_name, blob } in uploads {
            let path = WorkspacePath::for_upload(new_id::<KeyId>().raw(), &original_name);
            files::pin_version(self.tx.conn(), self.task.id, &path, &blob, false).await?;
            let Artifact { path, size_bytes, mime_type, sha256 } = self.put_file(&path, &blob).await?;
            attachments.push(Attachment {
                name: file_name(&path).into(),
                path,
                original_name,
                mime_type,
                size_bytes,
                sha256,
                uploaded_by: self.actor_id,
            });
        }
        Ok(attachments)
    }

    pub async fn remove_attachment(&mut self, attachment: &Attachment) -> Result<()> {
        self.is_changed = true;
        files::delete(self.tx.conn(), self.task.id, &attachment.path).await
    }
}

fn build_artifact(path: &WorkspacePath, blob: &Blob) -> Artifact {
    Artifact {
        path: path.to_string(),
        size_bytes: blob.size,
        mime_type: guess_mime_type(path).into(),
        sha256: blob.sha256.clone(),
    }
}
