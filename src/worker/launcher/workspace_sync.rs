//! Two-way sync between a task's workspace and a local working directory.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{self, BufRead},
    path::{Path, PathBuf},
    time::SystemTime,
};

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use super::sync_rules;
use crate::{
    model::{Error, ErrorCode, Result, WorkspacePath, format_input_directory, is_within_directory},
    worker::{Run, client::to_unreachable_error},
};

const ROOT: &str = "/task/";
const MAX_REPORTED_FILES: usize = 20;

/// A temporary working directory and its sync state.
#[derive(Default)]
pub struct WorkspaceSync {
    directory: Option<TempDir>,
    /// The hash of each file at its last sync, by workspace path.
    synced: HashMap<String, String>,
    /// The hashes of local files, valid while their size and modification time are unchanged.
    hash_cache: HashMap<PathBuf, CachedHash>,
    /// The directories of the inputs in every claim so far. Their files are downloaded, and never uploaded or deleted.
    input_directories: HashSet<String>,
    /// Synced files that a command deleted, and that the board still has.
    deleted: HashSet<String>,
    /// Conflict messages that have not been reported to the command.
    conflicts: Vec<String>,
    /// The reason for each file that could not be saved, mapped to `true` once it is reported to the command.
    unsaved: BTreeMap<String, bool>,
    /// Counts uploads and deletions.
    pub change_count: u64,
}

/// The metadata that detects a change to a file without reading it.
#[derive(PartialEq)]
struct FileFingerprint {
    size_bytes: u64,
    modified_at: SystemTime,
}

struct CachedHash {
    fingerprint: FileFingerprint,
    hash: String,
}

/// Creates a temporary directory that only this user can access.
pub fn create_private_directory() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("taskwatch-").tempdir()
}

fn to_sync_error(path: &str, error: &io::Error) -> Error {
    Error::invalid("path", format!("`{path}` cannot be synced: {error}"))
}

impl WorkspaceSync {
    /// Returns the canonical path of the working directory, creating it on first use.
    pub fn ensure_directory(&mut self) -> io::Result<PathBuf> {
        match &self.directory {
            Some(directory) => directory.path().canonicalize(),
            None => self.directory.insert(create_private_directory()?).path().canonicalize(),
        }
    }

    fn is_input(&self, path: &str) -> bool {
        self.input_directories.iter().any(|directory| is_within_directory(path, directory))
    }

    /// Downloads the files that changed on the server, and removes those that were deleted there.
    pub async fn pull(&mut self, run: &Run) -> Result<()> {
        if run.claim.task.is_none() {
            return Ok(());
        }
        let root = self.ensure_directory().map_err(|error| to_sync_error(ROOT, &error))?;
        self.input_directories.extend(run.claim.inputs.iter().map(|input| format_input_directory(&input.task_key)));
        let files = run.list_files(ROOT).await?;
        for file in files.iter().filter(|file| !file.path.split('/').any(sync_rules::is_private)) {
            if file.sha256.is_some() && file.sha256.as_ref() == self.synced.get(&file.path) {
                continue;
            }
            match download_file(run, &root, &file.path, self.is_input(&file.path)).await {
                Ok(()) => self.synced.extend(file.sha256.clone().map(|hash| (file.path.clone(), hash))),
                Err(error) if matches!(error.code, ErrorCode::Invalid | ErrorCode::ToolDenied) => {
                    print_status!("{error}")
                }
                Err(error) => return Err(error),
            }
        }
        let remote_paths: HashSet<_> = files.iter().map(|file| &file.path).collect();
        for (path, _) in self.synced.extract_if(|path, _| !remote_paths.contains(path)) {
            let _already_deleted = resolve_within(&root, &to_local_path(&root, &path)).and_then(std::fs::remove_file);
        }
        Ok(())
    }

    /// Untracks synced files that disappeared while no command ran, so that they are downloaded again, not deleted.
    ///
    /// The system may clear the temporary directory while a turn waits for a person.
    pub fn discard_missing_files(&mut self) -> io::Result<()> {
        if self.directory.as_ref().is_some_and(|directory| !directory.path().exists()) {
            self.directory = None;
        }
        let root = self.ensure_directory()?;
        self.synced.retain(|path, _| self.deleted.contains(path) || to_local_path(&root, path).is_file());
        Ok(())
    }

    /// Scans the directory, records which synced files were deleted, and returns the new and modified files.
    pub async fn find_changes(&mut self, explicit_paths: &[WorkspacePath]) -> Result<Vec<LocalFile>> {
        let root = self.ensure_directory().map_err(|error| to_sync_error(ROOT, &error))?;
        let mut hash_cache = std::mem::take(&mut self.hash_cache);
        // As in Git, a file that is already synced stays tracked when a `.gitignore` lists it.
        let tracked = self.synced.keys().filter(|path| !path.split('/').any(sync_rules::is_private));
        let tracked: Vec<_> = tracked.filter_map(|path| WorkspacePath::parse(path).ok()).collect();
        let required = [explicit_paths, &tracked].concat();
        let scan_task =
            tokio::task::spawn_blocking(move || (scan_directory(&root, &required, &mut hash_cache), hash_cache));
        let ((mut files, invalid_names), hash_cache) =
            scan_task.await.map_err(|error| ErrorCode::Internal.with_message(error.to_string()))?;
        self.hash_cache = hash_cache;

        for reason in invalid_names {
            self.record_unsaved(reason);
        }
        let present: HashSet<_> = files.iter().map(|file| &file.path).collect();
        let missing_paths = tracked.iter().filter(|path| !present.contains(path)).map(ToString::to_string);
        let (missing_inputs, deleted): (HashSet<_>, _) = missing_paths.partition(|path| self.is_input(path));
        self.deleted = deleted;
        // The next pull restores them.
        self.synced.retain(|path, _| !missing_inputs.contains(path));
        files.retain(|file| {
            file.hash.as_ref().ok().is_none_or(|hash| self.synced.get(file.path.as_str()) != Some(hash))
        });
        let (changed_inputs, files): (Vec<_>, _) =
            files.into_iter().partition(|file| self.is_input(file.path.as_str()));
        for LocalFile { path, .. } in changed_inputs {
            self.record_unsaved(format!("`{path}` is in a read-only input. Save your version under artifacts/."));
        }
        Ok(files)
    }

    /// Uploads local changes and deletions. A conflicting file is uploaded as a copy.
    ///
    /// A file in `explicit_paths` is uploaded even if it is ignored, and a failure to upload it is returned.
    pub async fn push(&mut self, run: &Run, explicit_paths: &[WorkspacePath]) -> Result<()> {
        if run.claim.task.is_none() {
            return Ok(());
        }
        // A file that has since been fixed or removed is not reported.
        self.unsaved.retain(|_, is_reported| *is_reported);
        let changed_files = self.find_changes(explicit_paths).await?;
        if changed_files.is_empty() && self.deleted.is_empty() {
            return Ok(());
        }
        let remote_files = run.list_files(ROOT).await?;
        let remote_hashes: HashMap<_, _> =
            remote_files.into_iter().filter_map(|file| Some((file.path, file.sha256?))).collect();
        let conflict_count = self.conflicts.len();
        // Delete first, because a new file may reuse the path of a deleted directory.
        for path in self.deleted.clone() {
            if remote_hashes.get(&path).is_some_and(|remote_hash| self.synced.get(&path) != Some(remote_hash)) {
                self.conflicts.push(format!("Someone else changed `{path}`, which you deleted, so it is back."));
            } else if let Err(error) = run.delete_file(&path).await {
                self.tolerate_rejection(&path, error)?;
                continue;
            }
            self.change_count += 1;
            self.deleted.remove(&path);
            self.synced.remove(&path);
        }
        for LocalFile { path, local_path, hash } in changed_files {
            let stored = match (hash, remote_hashes.get(path.as_str())) {
                (Ok(local_hash), Some(remote_hash))
                    if local_hash != *remote_hash && self.synced.get(path.as_str()) != Some(remote_hash) =>
                {
                    let copy_path = format!("{path}.conflict-{}", run.claim.run_id);
                    run.upload(&copy_path, &local_path).await?;
                    self.conflicts.push(format!(
                        "Someone else changed `{path}` too. It now holds their version, and `{copy_path}` holds yours."
                    ));
                    continue;
                }
                (Ok(_), _) => run.upload(path.as_str(), &local_path).await,
                (Err(error), _) => Err(to_sync_error(path.as_str(), &error)),
            };
            match stored {
                Ok(file) => {
                    self.change_count += 1;
                    self.synced.insert(path.to_string(), file.sha256);
                }
                Err(error) if explicit_paths.contains(&path) => return Err(error),
                Err(error) => self.tolerate_rejection(path.as_str(), error)?,
            }
        }
        if self.conflicts.len() > conflict_count { self.pull(run).await } else { Ok(()) }
    }

    /// Records `error` if it concerns only the file at `path`, and otherwise returns it.
    fn tolerate_rejection(&mut self, path: &str, error: Error) -> Result<()> {
        if error.code.is_run_over() || !error.is_client_error() {
            return Err(error);
        }
        self.record_unsaved(if error.message.contains(path) { error.message } else { format!("`{path}`: {error}") });
        Ok(())
    }

    fn record_unsaved(&mut self, reason: String) {
        print_status!("{reason}");
        self.unsaved.entry(reason).or_default();
    }

    /// Returns a `Conflict` error with the unreported conflicts or, if `is_handoff`, the unsaved files.
    ///
    /// Each is reported once, so that repeating the call succeeds.
    pub fn report_sync_errors(&mut self, is_handoff: bool) -> Result<()> {
        if !self.conflicts.is_empty() {
            let conflicts = std::mem::take(&mut self.conflicts).join(" ");
            return Err(ErrorCode::Conflict.with_message(format!("{conflicts} Merge them, then make this call again.")));
        }
        let unreported = self.unsaved.iter_mut().filter(|(_, is_reported)| is_handoff && !**is_reported);
        let reasons: Vec<_> = unreported
            .map(|(reason, is_reported)| {
                *is_reported = true;
                reason.as_str()
            })
            .collect();
        if reasons.is_empty() {
            return Ok(());
        }
        let count = reasons.len();
        let details = reasons[..count.min(MAX_REPORTED_FILES)].join(" ");
        Err(ErrorCode::Conflict.with_message(format!(
            "{count} of your changes did not reach the board. {details} Fix them, or make this call again to go on without them."
        )))
    }
}

/// A file that a scan found in the working directory.
pub struct LocalFile {
    path: WorkspacePath,
    local_path: PathBuf,
    hash: io::Result<String>,
}

fn to_local_path(root: &Path, path: &str) -> PathBuf {
    root.join(path.strip_prefix(ROOT).unwrap_or_default())
}

/// Canonicalizes `path`, and fails if the result is outside `root`.
///
/// This prevents a sandboxed command from using a symbolic link to make the worker access other files.
fn resolve_within(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let real_path = path.canonicalize()?;
    if real_path.starts_with(root) {
        Ok(real_path)
    } else {
        Err(io::Error::other("it leads out of the working folder"))
    }
}

/// Downloads the workspace file at `path` into `root`, replacing any local file atomically.
async fn download_file(run: &Run, root: &Path, path: &str, is_read_only: bool) -> Result<()> {
    let to_error = |error| to_sync_error(path, &error);
    let mut directory = root.to_path_buf();
    let mut segments = path[ROOT.len()..].split('/');
    let name = segments.next_back().unwrap_or_default();
    for segment in segments {
        let _exists = std::fs::create_dir(directory.join(segment));
        directory = resolve_within(root, &directory.join(segment)).map_err(to_error)?;
    }
    let mut response = run.start_download(path).await?;
    let (file, temporary) = tempfile::NamedTempFile::new_in(&directory).map_err(to_error)?.into_parts();
    let mut file = tokio::fs::File::from_std(file);
    while let Some(chunk) = response.chunk().await.map_err(to_unreachable_error)? {
        file.write_all(&chunk).await.map_err(to_error)?;
    }
    file.flush().await.map_err(to_error)?;
    // Windows cannot replace or delete a read-only file.
    if is_read_only && cfg!(unix) {
        let mut permissions = file.metadata().await.map_err(to_error)?.permissions();
        permissions.set_readonly(true);
        file.set_permissions(permissions).await.map_err(to_error)?;
    }
    temporary.persist(directory.join(name)).map_err(|error| to_error(error.error))
}

/// Returns the files to sync under `root`, and an error message for each file with an invalid name.
///
/// A file in `required` is included even if it is ignored.
fn scan_directory(
    root: &Path,
    required: &[WorkspacePath],
    hash_cache: &mut HashMap<PathBuf, CachedHash>,
) -> (Vec<LocalFile>, Vec<String>) {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).ignore(false).require_git(false).parents(false).git_global(false);
    walk.filter_entry(|entry| !entry.file_name().to_str().is_some_and(sync_rules::is_excluded));
    let mut files = BTreeMap::new();
    let mut invalid_names = Vec::new();
    for entry in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
        let relative_path = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let not_unicode = || Error::invalid("path", format!("`{}` is not valid Unicode", relative_path.display()));
        match relative_path.to_str().ok_or_else(not_unicode).and_then(WorkspacePath::parse) {
            Ok(path) => {
                files.insert(path, entry.into_path());
            }
            Err(error) => invalid_names.push(error.message),
        }
    }
    for path in required {
        let local_path = to_local_path(root, path.as_str());
        if !files.contains_key(path) && local_path.is_file() {
            files.insert(path.clone(), local_path);
        }
    }
    let to_file = |(path, local_path): (_, PathBuf)| {
        let hash = resolve_within(root, &local_path).and_then(|real_path| hash_file(real_path, hash_cache));
        LocalFile { path, local_path, hash }
    };
    (files.into_iter().filter(|(path, _)| !path.is_managed()).map(to_file).collect(), invalid_names)
}

/// Returns the SHA-256 hash of `file` in hex, reading and updating `hash_cache`.
fn hash_file(file: PathBuf, hash_cache: &mut HashMap<PathBuf, CachedHash>) -> io::Result<String> {
    let metadata = file.metadata()?;
    let fingerprint = FileFingerprint { size_bytes: metadata.len(), modified_at: metadata.modified()? };
    if let Some(cached) = hash_cache.get(&file).filter(|cached| cached.fingerprint == fingerprint) {
        return Ok(cached.hash.clone());
    }
    // Do not cache a recently modified file: another write in the same clock tick would not change its fingerprint.
    let is_cacheable = fingerprint.modified_at.elapsed().is_ok_and(|age| age.as_secs() >= 2);
    let mut reader = io::BufReader::with_capacity(64 * 1024, std::fs::File::open(&file)?);
    let mut hasher = Sha256::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let count = bytes.len();
        reader.consume(count);
    }
    let hash = hex::encode(hasher.finalize());
    if is_cacheable {
        hash_cache.insert(file, CachedHash { fingerprint, hash: hash.clone() });
    }
    Ok(hash)
}
