//! Mounts the delivered files of a task's inputs, read-only, under `/task/inputs/<task_key>/`.
//!
//! They have no rows in the task's own workspace. The rest of `/task/inputs` is an ordinary directory.

use std::collections::BTreeMap;

use crate::{
    model::{
        Artifact, Deliverable, ErrorCode, Result, TaskId, TaskInput, WorkspaceEntry, WorkspacePath, file_name,
        format_input_directory, format_task_key, is_within_directory,
    },
    server::store::{
        Conn,
        inputs::{self, InputRow},
    },
};

fn find_deliverable(input: &InputRow) -> Option<&Deliverable> {
    input.deliverables.iter().find(|deliverable| Some(deliverable.assignment_id) == input.deliverable_id)
}

fn get_directory(input: &InputRow) -> String {
    format_input_directory(&format_task_key(input.number))
}

/// Returns the delivered files of `input`, with their paths in the workspace that mounts them.
fn list_artifacts(input: &InputRow) -> impl Iterator<Item = Artifact> {
    let directory = get_directory(input);
    find_deliverable(input).into_iter().flat_map(|deliverable| &deliverable.artifacts).map(move |artifact| Artifact {
        path: artifact.path.replacen(WorkspacePath::root().as_str(), &directory, 1),
        ..artifact.clone()
    })
}

/// Returns `input` as a claim has it, or `None` if it has no deliverable.
pub fn build_task_input(input: &InputRow) -> Option<TaskInput> {
    let deliverable = find_deliverable(input)?;
    Some(TaskInput {
        task_key: format_task_key(input.number),
        title: input.title.clone(),
        result_summary: deliverable.result_summary.clone(),
        findings: deliverable.findings.clone(),
        cautions: deliverable.cautions.clone(),
        next: deliverable.next.clone(),
        artifacts: list_artifacts(input).collect(),
    })
}

/// Loads the inputs of `task`. Skips the query if no input's file can be at or under `path`.
async fn load_inputs(conn: &mut Conn, task: TaskId, path: &WorkspacePath) -> Result<Vec<InputRow>> {
    if path.is_root() || is_within_directory(path.as_str(), WorkspacePath::INPUTS) {
        inputs::list(conn, task).await
    } else {
        Ok(Vec::new())
    }
}

/// Returns the input file of `task` at `path`, or else any one under it.
pub(super) async fn find_within(conn: &mut Conn, task: TaskId, path: &WorkspacePath) -> Result<Option<Artifact>> {
    let inputs = load_inputs(conn, task, path).await?;
    Ok(inputs.iter().flat_map(list_artifacts).find(|artifact| is_within_directory(&artifact.path, path.as_str())))
}

/// Lists the input files of `task` at any depth under `directory` if `is_recursive`, and else its direct entries.
pub(super) async fn list_entries(
    conn: &mut Conn,
    task: TaskId,
    directory: &WorkspacePath,
    is_recursive: bool,
) -> Result<Vec<WorkspaceEntry>> {
    let prefix = format!("{directory}/");
    let mut entries = BTreeMap::new();
    for input in load_inputs(conn, task, directory).await? {
        let Some(deliverable) = find_deliverable(&input) else { continue };
        for artifact in list_artifacts(&input) {
            let Some(relative_path) = artifact.path.strip_prefix(&prefix) else { continue };
            let subdirectory = relative_path.split_once('/').map(|(name, _)| name).filter(|_| !is_recursive);
            let path = format!("{prefix}{}", subdirectory.unwrap_or(relative_path));
            let is_dir = subdirectory.is_some();
            let entry = WorkspaceEntry {
                path: path.clone(),
                name: file_name(&path).into(),
                is_dir,
                size_bytes: (!is_dir).then_some(artifact.size_bytes),
                sha256: (!is_dir).then_some(artifact.sha256),
                modified_at: deliverable.at.clone(),
            };
            entries.insert(path, entry);
        }
    }
    Ok(entries.into_values().collect())
}

/// Returns an error if `path` is in the directory of an input of `task`, or is the parent of such a directory.
pub async fn require_outside_inputs(conn: &mut Conn, task: TaskId, path: &WorkspacePath) -> Result<()> {
    for input in load_inputs(conn, task, path).await? {
        let directory = get_directory(&input);
        if is_within_directory(path.as_str(), &directory) {
            return Err(ErrorCode::Forbidden.with_message(format!(
                "`{path}` is read-only: {directory} holds another task's result. Write under /task/artifacts/ instead."
            )));
        }
        if is_within_directory(&directory, path.as_str()) {
            return Err(super::directory_error(path));
        }
    }
    Ok(())
}
