//! The `backup`, `restore` and `move` subcommands. A backup is a data directory with a manifest.

use std::{
    cell::Cell,
    fs,
    io::Write,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

use super::options::{self, StorageOptions};
use crate::server::{
    Config, acquire_sqlite_lock,
    backup::{CopyPurpose, CopySource, Manifest, StorageLocation},
    permissions, secret_key,
};

/// The file name of the manifest. It is written last, so a directory without it is an incomplete backup.
pub const MANIFEST_FILE: &str = "backup.json";

/// Copies the board in `storage` into `directory`, which must be new or empty. Servers may be running.
pub async fn back_up(storage: StorageOptions, directory: &Path) -> anyhow::Result<()> {
    let board_config = storage.to_existing_config()?;
    let source = CopySource::open(get_location(&board_config)).await?;
    permissions::create_directory(directory)?;
    ensure!(
        fs::read_dir(directory)?.next().is_none(),
        "{} is not empty; give each backup a new directory. One without {MANIFEST_FILE} is unfinished",
        directory.display()
    );
    let backup_config = Config::in_folder(directory, board_config.public_url.clone());
    let copied = source
        .with_gc_paused(source.copy_to(get_location(&backup_config), CopyPurpose::BackUp, &create_progress_printer()))
        .await;
    let manifest =
        copied.with_context(|| format!("the backup in {} is not whole, so delete it", directory.display()))?;
    let mut file = fs::File::create(directory.join(MANIFEST_FILE))?;
    file.write_all(&serde_json::to_vec_pretty(&manifest)?)?;
    file.sync_all()?;
    fs::File::open(directory)?.sync_all()?;
    print_summary("Backed up", &manifest)?;
    if manifest.format == 1 {
        println!("This board has format 1, so its secrets are not encrypted in the backup.");
    } else {
        let key_source = if board_config.secret_key.is_some() || board_config.get_secret_key_path().exists() {
            board_config.describe_secret_key_source()
        } else {
            "the server's TASKWATCH_SECRET_KEY or secret.key".into()
        };
        println!("The key to its secrets is not in the backup. Keep a copy of {key_source} in another place.");
    }
    Ok(())
}

/// Copies the backup in `directory` into `storage`, and lists any secrets that cannot be decrypted.
pub async fn restore(storage: StorageOptions, directory: &Path) -> anyhow::Result<()> {
    let manifest = fs::read(directory.join(MANIFEST_FILE));
    let manifest = manifest.with_context(|| {
        format!("{} is not a whole backup, or cannot be read: {MANIFEST_FILE}", directory.display())
    })?;
    let mut backup_config = Config::in_folder(directory, "http://localhost".parse()?);
    // SQLite then creates no WAL or lock files, so the backup may be on a read-only file system.
    backup_config.database_url += "?immutable=true&mode=ro";
    let source = CopySource::open(get_location(&backup_config)).await?;
    let expected =
        serde_json::from_slice(&manifest).with_context(|| format!("the backup's {MANIFEST_FILE} is damaged"))?;
    let board_config = storage.to_config(options::get_default_address()?)?;
    let manifest = source
        .copy_to(get_location(&board_config), CopyPurpose::Restore(&expected), &create_progress_printer())
        .await?;
    let lost_secrets = secret_key::prepare_restored_database(&board_config).await?;
    let result = print_summary("Restored", &manifest);
    if !lost_secrets.is_empty() {
        println!(
            "The backup's secret key was not given. Start the first server with it in TASKWATCH_SECRET_KEY, or enter \
             these again under Agents and keys:\n- {}",
            lost_secrets.join("\n- ")
        );
    }
    result
}

/// Copies the board in `storage` to `database_url` and `storage_url`. Fails if a server is using it.
pub async fn move_board(storage: StorageOptions, database_url: &str, storage_url: &str) -> anyhow::Result<()> {
    const STOP_SERVERS_MESSAGE: &str =
        "stop every server first, or what they write during the move would be left behind";
    let board_config = storage.to_existing_config()?;
    let storage_url = &options::parse_storage_url(storage_url)?;
    let _lock = acquire_sqlite_lock(&board_config.database_url).context(STOP_SERVERS_MESSAGE)?;
    let source = CopySource::open(get_location(&board_config)).await?;
    ensure!(!source.is_in_use().await?, "a server used this database within the last 5 s: {STOP_SERVERS_MESSAGE}");
    print_summary(
        "Moved",
        &source
            .copy_to(
                StorageLocation { database_url: database_url.trim(), storage_url },
                CopyPurpose::Move,
                &create_progress_printer(),
            )
            .await?,
    )?;
    println!(
        "Give the servers and your backups the new --database-url and --storage-url, and keep the secret key. \
         Nothing was deleted, but the old database is refused if its files have passed to the new one."
    );
    Ok(())
}

fn get_location(config: &Config) -> StorageLocation<'_> {
    StorageLocation { database_url: &config.database_url, storage_url: &config.storage_url }
}

/// Returns a callback that prints progress lines to stderr, at most one per second.
fn create_progress_printer() -> impl Fn(String) {
    let last_printed_at = Cell::new(None::<Instant>);
    move |line| {
        if last_printed_at.get().is_none_or(|last_printed_at| last_printed_at.elapsed() >= Duration::from_secs(1)) {
            last_printed_at.set(Some(Instant::now()));
            eprintln!("{line}");
        }
    }
}

/// Prints a summary of `manifest` that starts with `verb`. Fails if any source file was missing or corrupt.
fn print_summary(verb: &str, manifest: &Manifest) -> anyhow::Result<()> {
    let Manifest { files, bytes, damaged, .. } = manifest;
    println!(
        "{verb} {} rows and {files} files of {bytes} bytes. Those were read back and match.",
        manifest.row_count()
    );
    ensure!(
        damaged.is_empty(),
        "all else was copied, but these files were missing or damaged at the source: {}",
        damaged.join(", ")
    );
    Ok(())
}
