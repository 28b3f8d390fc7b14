//! File previews for display in a page.

use crate::{
    model::{
        Artifact, FileRef, IMAGE_EXTENSIONS, MARKDOWN_EXTENSIONS, Preview, PreviewContent, Result, TaskId, TaskRef,
        WorkspacePath, get_extension, text,
    },
    server::{
        board::{Board, Caller},
        store::{assignments, files, tasks},
        text::{
            csv_preview,
            markdown::{self, FileVersion},
        },
    },
};

const MAX_PREVIEW_BYTES: u64 = 256 * 1024;
/// The largest HTML file that is rendered. A larger one is previewed as source text.
const MAX_HTML_BYTES: u64 = 8 * 1024 * 1024;

impl Board {
    /// Returns a preview of `requested`: the kind of file, if the browser displays it, or else its leading text,
    /// formatted.
    pub async fn preview_file(&self, caller: &Caller, task: TaskRef, requested: &FileRef) -> Result<Preview> {
        let file = self.open_file(caller, task, requested).await?;
        let extension = &*get_extension(file.path.as_str());
        // Uses the extension, because the MIME registry maps `.ts` to video, and browsers play only these.
        let native_content = match extension {
            _ if IMAGE_EXTENSIONS.contains(&extension) => Some(PreviewContent::Image),
            "mp3" | "wav" | "ogg" | "oga" | "opus" | "flac" | "m4a" | "aac" => Some(PreviewContent::Audio),
            "mp4" | "m4v" | "webm" | "mov" | "ogv" => Some(PreviewContent::Video),
            "pdf" => Some(PreviewContent::Pdf),
            "html" | "htm" if file.size() <= MAX_HTML_BYTES => Some(PreviewContent::Html),
            _ => None,
        };
        let complete_preview = |content| Ok(Preview { content, is_partial: false });
        if file.size() == 0 {
            return complete_preview(PreviewContent::Unavailable("This file is empty.".into()));
        }
        if let Some(content) = native_content {
            return complete_preview(content);
        }
        let prefix = match self.read_text_prefix(&file, MAX_PREVIEW_BYTES).await? {
            Ok(prefix) => prefix,
            Err(cause) => {
                return complete_preview(PreviewContent::Unavailable(format!(
                    "This file cannot be shown. {}",
                    cause.reason
                )));
            }
        };

        let text = text::normalize_line_endings(&prefix.text);
        let mut is_partial = prefix.is_partial;
        let content = match extension {
            _ if prefix.is_document => {
                PreviewContent::Markdown(markdown::render_document(&text, task, &file.path, &[]))
            }
            _ if MARKDOWN_EXTENSIONS.contains(&extension) => {
                let linked_versions = self.list_linked_versions(task.task_id, &file.path, requested).await?;
                PreviewContent::Markdown(markdown::render_document(&text, task, &file.path, &linked_versions))
            }
            "csv" | "tsv" => {
                let (table, is_truncated) = csv_preview::parse_table(&text, is_partial);
                is_partial = is_truncated;
                PreviewContent::Table(table)
            }
            "json" => PreviewContent::Text(indent_json(&text).unwrap_or(text)),
            _ => PreviewContent::Text(text),
        };
        Ok(Preview { content, is_partial })
    }

    /// Returns the versions that a Markdown file links to: those of its handoff, or else the current images.
    async fn list_linked_versions(
        &self,
        task: TaskId,
        path: &WorkspacePath,
        file: &FileRef,
    ) -> Result<Vec<FileVersion>> {
        let mut conn = self.database().read().await?;
        let handoffs: Vec<_> = match file.assignment_id {
            Some(id) => assignments::find(&mut conn, task, id)
                .await?
                .map(|row| (id, row.payload.artifacts))
                .into_iter()
                .collect(),
            None if file.sha256.is_none() => Vec::new(),
            None => tasks::get(&mut conn, task)
                .await?
                .deliverables
                .into_iter()
                .map(|deliverable| (deliverable.assignment_id, deliverable.artifacts))
                .collect(),
        };
        let is_this_file =
            |artifact: &Artifact| artifact.path == path.as_str() && Some(&artifact.sha256) == file.sha256.as_ref();
        let Some((assignment, artifacts)) =
            handoffs.into_iter().rfind(|(_, artifacts)| artifacts.iter().any(is_this_file))
        else {
            let images = files::list_images(&mut conn, task).await?;
            return Ok(images.into_iter().filter_map(|image| Some((image.path, image.sha256?))).collect());
        };
        let images = files::list_handoff_images(&mut conn, task, assignment).await?;
        Ok(artifacts.into_iter().map(|artifact| (artifact.path, artifact.sha256)).chain(images).collect())
    }
}

/// Pretty-prints `json`. Returns `None` if it is invalid, or if parsing would change a number or drop a duplicate key.
fn indent_json(json: &str) -> Option<String> {
    let value: serde_json::Value = serde_json::from_str(json).ok()?;
    let indented = format!("{value:#}");
    let strip_whitespace = |text: &str| text.split_whitespace().collect::<String>();
    (strip_whitespace(&indented) == strip_whitespace(json)).then_some(indented)
}
