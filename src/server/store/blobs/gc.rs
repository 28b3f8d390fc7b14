//! Garbage collection of the blobs that no file references.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;

use super::{BlobStore, DELETION_LEASE, STAGING_PREFIX, get_blob_path, object_storage::storage_error};
use crate::{
    model::Result,
    server::{
        OrInternal,
        store::{Database, Sql, UnixMillis, engine, settings, sql},
    },
};

/// The longest that an upload may take, and the interval between scans for orphans.
const GRACE_PERIOD: Duration = Duration::from_hours(24);
/// A backup that has written no heartbeat for this long is assumed to have crashed.
pub const BACKUP_HEARTBEAT_TIMEOUT: Duration = Duration::from_mins(2);
const GC_BATCH_SIZE: u32 = 32;

impl BlobStore {
    /// Deletes every blob that no file references. Returns `false` if it must run again soon, as during a backup.
    pub async fn collect_garbage(&self, database: &Database) -> Result<bool> {
        if self.0.is_shared_with_a_copy().await? {
            return Ok(true);
        }
        let mut tx = database.write().await?;
        let abandoned = sql!(
            "UPDATE blob_deletions SET started_at = $1 WHERE started_at < $2 RETURNING sha256",
            UnixMillis::now(),
            UnixMillis::ago(DELETION_LEASE)
        );
        let abandoned = abandoned.fetch_all(tx.conn()).await?;
        tx.commit().await?;
        self.delete_objects(database, abandoned).await?;

        let mut cursor = String::new();
        loop {
            // The search is slow, so it runs outside the transaction, and each candidate is checked again.
            let search = select_unreferenced()
                .push_bind(" AND sha256 > ? ORDER BY sha256", cursor)
                .push_bind(" LIMIT ?", GC_BATCH_SIZE);
            let candidates: Vec<String> = search.fetch_all(&mut *database.read().await?).await?;
            let Some(last) = candidates.last() else {
                let pending = sql!("SELECT 1 FROM blob_deletions LIMIT 1");
                return Ok(!pending.exists(&mut *database.read().await?).await?);
            };
            cursor = last.clone();

            let mut tx = database.write().await?;
            let mut claimed_hashes = Vec::new();
            for sha256 in candidates {
                if select_unreferenced()
                    .push_bind(" AND sha256 = ?", &*sha256)
                    .for_update_skip_locked(tx.conn())
                    .exists(tx.conn())
                    .await?
                {
                    sql!("DELETE FROM blobs WHERE sha256 = $1", sha256).execute(tx.conn()).await?;
                    sql!(
                        "INSERT INTO blob_deletions (sha256, started_at) VALUES ($1, $2)
                         ON CONFLICT (sha256) DO UPDATE SET started_at = $2",
                        sha256,
                        UnixMillis::now()
                    )
                    .execute(tx.conn())
                    .await?;
                    claimed_hashes.push(sha256);
                }
            }
            // Checked last, because a backup that begins after this sees no file that references these blobs.
            if settings::get_latest_time(tx.conn(), settings::BACKING_UP_AT).await?.is_within(BACKUP_HEARTBEAT_TIMEOUT)
            {
                return Ok(false);
            }
            tx.commit().await?;
            self.delete_objects(database, claimed_hashes).await?;
        }
    }

    /// Deletes the objects for `hashes`, and then their rows in `blob_deletions`. It times out at half their lease.
    async fn delete_objects(&self, database: &Database, hashes: Vec<String>) -> Result<()> {
        if hashes.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = hashes.iter().map(|sha256| Ok(get_blob_path(sha256))).collect();
        let mut deletions = self.0.store.delete_stream(futures::stream::iter(paths).boxed());
        let delete_all = async {
            while let Some(deletion) = deletions.next().await {
                if let Err(error) = deletion
                    && !matches!(error, object_store::Error::NotFound { .. })
                {
                    return Err(storage_error(error));
                }
            }
            Ok(())
        };
        tokio::time::timeout(DELETION_LEASE / 2, delete_all).await.map_err(storage_error)??;
        let mut tx = database.write().await?;
        for sha256 in hashes {
            sql!("DELETE FROM blob_deletions WHERE sha256 = $1", sha256).execute(tx.conn()).await?;
        }
        tx.commit().await
    }

    /// Scans the storage, at most once a day, for objects left by a crash or a rolled-back write.
    ///
    /// Orphan blobs get a row in `blobs`. Old staged and partial files are deleted.
    pub async fn register_orphan_blobs(&self, database: &Database) -> Result<()> {
        if settings::get_latest_time(&mut *database.read().await?, settings::LISTED_AT).await?.is_within(GRACE_PERIOD) {
            return Ok(());
        }
        let mut listing = self.0.store.list(None).try_chunks(engine::sql::BATCH_ROWS);
        while let Some(objects) = listing.try_next().await.map_err(|failure| storage_error(failure.1))? {
            let mut hashes = Vec::new();
            for object in objects {
                let name = object.location.filename().unwrap_or_default();
                if is_sha256(name) && object.location == get_blob_path(name) {
                    hashes.push(name.to_string());
                } else if object.location.prefix_matches(&STAGING_PREFIX.into())
                    && is_past_grace_period(object.last_modified.into())
                {
                    self.0.store.delete(&object.location).await.map_err(storage_error)?;
                }
            }
            // Once an orphan has a row, it is collected like any other unreferenced blob.
            let mut tx = database.write().await?;
            for sha256 in hashes {
                sql!(
                    "INSERT INTO blobs (sha256, reserved_at) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    sha256,
                    UnixMillis::now()
                )
                .execute(tx.conn())
                .await?;
            }
            tx.commit().await?;
        }
        if let Some(directory) = self.0.directory.clone() {
            tokio::task::spawn_blocking(move || delete_partial_files(&directory))
                .await
                .or_internal()?
                .map_err(storage_error)?;
        }
        let mut tx = database.write().await?;
        settings::set_to_now(tx.conn(), settings::LISTED_AT).await?;
        tx.commit().await
    }
}

/// Returns a query for the blobs that have no reference and no current reservation.
fn select_unreferenced() -> Sql {
    sql!(
        "SELECT sha256 FROM blobs WHERE reserved_at < $1 AND NOT EXISTS (SELECT 1 FROM files WHERE files.sha256 = blobs.sha256)
         AND NOT EXISTS (SELECT 1 FROM pinned_files WHERE pinned_files.sha256 = blobs.sha256)",
        UnixMillis::ago(GRACE_PERIOD)
    )
}

fn is_sha256(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_past_grace_period(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age > GRACE_PERIOD)
}

/// Deletes old partial files in `directory`. `object_store` writes to `NAME#1` and then renames, and never lists those.
fn delete_partial_files(directory: &Path) -> std::io::Result<()> {
    for file in ignore::WalkBuilder::new(directory).standard_filters(false).max_depth(Some(2)).build().flatten() {
        let is_blob_file = |(name, _)| is_sha256(name) || file.path().parent() == Some(&directory.join(STAGING_PREFIX));
        let is_abandoned =
            || file.path().metadata().and_then(|metadata| metadata.modified()).is_ok_and(is_past_grace_period);
        if file.file_name().to_str().and_then(|name| name.split_once('#')).is_some_and(is_blob_file) && is_abandoned() {
            std::fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
