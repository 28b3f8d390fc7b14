//! Copies a whole board and verifies the copy. It implements backup, restore and move.

mod raw_tables;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use raw_tables::Fingerprint;
use sha2::{Digest, Sha256};
use sqlx::{AnyPool, Connection};
use url::Url;

use super::{
    blobs::{Blob, PendingUpload, get_blob_path, into_byte_stream, object_storage::ObjectStorage},
    engine::dialect::Dialect,
};
use crate::{
    model::KeyId,
    server::{
        secret,
        store::{acquire_sqlite_lock, blobs, engine::schema, new_id, settings, sql},
    },
};

const MAX_CONCURRENT_COPIES: usize = 8;
const NOT_EMPTY_MESSAGE: &str = "the target database is not empty; give a new one, on which no server has run";

/// The database and the object storage of a board.
pub struct StorageLocation<'a> {
    pub database_url: &'a str,
    pub storage_url: &'a Url,
}

/// The command that a copy is made for.
#[derive(Clone, Copy)]
pub enum CopyPurpose<'a> {
    BackUp,
    /// The source must match this manifest.
    Restore(&'a Manifest),
    /// The target may take over the source's object storage.
    Move,
}

/// Describes a copy, so that a restore can verify it.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub files: u64,
    pub bytes: u64,
    /// The hashes of the files that were missing or corrupt at the source.
    pub damaged: Vec<String>,
    tables: BTreeMap<String, Fingerprint>,
}

impl Manifest {
    pub fn row_count(&self) -> u64 {
        self.tables.values().map(|table| table.rows).sum()
    }
}

/// A board that is opened for copying. It is not migrated, so it may have any format.
pub struct CopySource {
    pool: AnyPool,
    dialect: Dialect,
    storage: ObjectStorage,
    format: u32,
    board_id: String,
}

impl CopySource {
    pub async fn open(source: StorageLocation<'_>) -> anyhow::Result<Self> {
        let dialect = Dialect::from_url(source.database_url)?;
        let pool = dialect.connect(source.database_url).await?;
        let mut conn = pool.acquire().await?;
        let format = schema::get_version(&mut conn).await?;
        ensure!(format > 0, "that database holds no board");
        let board_id = settings::get(&mut conn, settings::BOARD_ID).await?.context("that database holds no board")?;
        let storage = ObjectStorage::open(source.storage_url)?;
        ensure!(
            storage.verify_owner(&board_id).await?,
            "this database keeps its files elsewhere; pass the server's --storage-url"
        );
        Ok(Self { pool, dialect, storage, format, board_id })
    }

    /// Returns `true` if a server has used this PostgreSQL database in the last 5 seconds.
    pub async fn is_in_use(&self) -> anyhow::Result<bool> {
        Ok(self.dialect == Dialect::Postgres
            && settings::get_latest_time(&mut *self.pool.acquire().await?, settings::SWEPT_AT)
                .await?
                .is_within(Duration::from_secs(5)))
    }

    /// Runs `operation`, and pauses blob garbage collection meanwhile by writing a heartbeat to `settings`.
    pub async fn with_gc_paused<T>(&self, operation: impl Future<Output = T>) -> T {
        let setting_name = &format!("{}:{}", settings::BACKING_UP_AT, new_id::<KeyId>());
        // If this write fails, as on a full disk, garbage collection cannot write either.
        let record_heartbeat = async || {
            let _logged = async { settings::set_to_now(&mut *self.pool.acquire().await?, setting_name).await }.await;
        };
        record_heartbeat().await;
        let heartbeat_loop = async {
            loop {
                tokio::time::sleep(blobs::gc::BACKUP_HEARTBEAT_TIMEOUT / 8).await;
                record_heartbeat().await;
            }
        };
        let output = tokio::select! {
            never = heartbeat_loop => never,
            output = operation => output,
        };
        let _expires_on_failure =
            async { settings::delete_by_prefix(&mut *self.pool.acquire().await?, setting_name).await }.await;
        output
    }

    /// Copies every table and blob to `target`, and passes status lines to `progress`.
    ///
    /// All rows are written in one transaction, which commits only after everything has been read back and verified.
    pub async fn copy_to(
        &self,
        target: StorageLocation<'_>,
        purpose: CopyPurpose<'_>,
        progress: &dyn Fn(String),
    ) -> anyhow::Result<Manifest> {
        let _lock = acquire_sqlite_lock(target.database_url)?;
        // A new board id keeps the copy from sharing object storage with its source.
        let board_id = secret::sha256(&secret::generate_token()?);
        let pool = self.prepare_target(target.database_url).await?;
        let storage = ObjectStorage::open(target.storage_url)?;
        storage.verify_owner(if let CopyPurpose::Move = purpose { &self.board_id } else { &board_id }).await?;
        let expected = if let CopyPurpose::Restore(manifest) = purpose { Some(manifest) } else { None };
        let mut target_tx = pool.begin().await?;
        settings::delete_by_prefix(&mut target_tx, settings::COPY_BEGUN).await?;
        let tables = raw_tables::list(&mut target_tx).await?;

        let mut manifest = Manifest { format: self.format, ..Manifest::default() };
        let mut source_tx = self.pool.begin_with(self.dialect.begin_snapshot_statement()).await?;
        for table @ raw_tables::RawTable { name, .. } in &tables {
            let copy = table
                .copy_rows(&mut source_tx, &mut target_tx, |rows| progress(format!("Copying {name}: {rows} rows")));
            let fingerprint = copy.await.with_context(|| format!("cannot copy the table {name}"))?;
            ensure!(
                expected.is_none_or(|manifest| manifest.tables.get(name) == Some(&fingerprint)),
                "the backup is damaged: its table {name} has changed"
            );
            ensure!(
                table.compute_fingerprint(&mut target_tx).await? == fingerprint,
                "the copy of the table {name} differs from its source"
            );
            manifest.tables.insert(name.clone(), fingerprint);
        }
        drop(source_tx);

        let blobs_query =
            sql!("SELECT sha256, size FROM files WHERE sha256 IS NOT NULL UNION SELECT sha256, size FROM pinned_files");
        let blobs: Vec<_> = blobs_query
            .fetch_all(&mut target_tx)
            .await?
            .into_iter()
            .map(|(sha256, size)| Blob { sha256, size })
            .collect();
        let copy = async |blob| copy_blob(blob, &self.storage, &storage).await.map(|is_intact| (blob, is_intact));
        let mut copies = futures::stream::iter(&blobs).map(&copy).buffer_unordered(MAX_CONCURRENT_COPIES);
        while let Some((Blob { sha256, size }, is_intact)) = copies.try_next().await? {
            if is_intact {
                manifest.files += 1;
                manifest.bytes += size;
            } else {
                ensure!(
                    expected.is_none_or(|manifest| manifest.damaged.contains(sha256)),
                    "the backup is damaged: its file {sha256} is missing or has changed"
                );
                manifest.damaged.push(sha256.clone());
            }
            progress(format!("Copying files: {} of {}, {} MiB", manifest.files, blobs.len(), manifest.bytes >> 20));
        }
        settings::delete_by_prefix(&mut target_tx, settings::BACKING_UP_AT).await?;
        settings::set(&mut target_tx, settings::BOARD_ID, &board_id).await?;
        // The manifest describes the copy, which now differs from its source in those rows.
        if let Some(settings_table) = tables.iter().find(|table| table.name == "settings") {
            manifest
                .tables
                .insert(settings_table.name.clone(), settings_table.compute_fingerprint(&mut target_tx).await?);
        }
        target_tx.commit().await?;
        pool.close().await;
        // This is last, because a source whose storage is reassigned can no longer be opened.
        storage.set_owner(&board_id).await.context("the copy cannot be used; run this again with an empty database")?;
        Ok(manifest)
    }

    /// Migrates the empty database at `database_url` to the source's format. Its first server migrates it further.
    async fn prepare_target(&self, database_url: &str) -> anyhow::Result<AnyPool> {
        let pool = Dialect::from_url(database_url)?.connect(database_url).await?;
        let mut conn = pool.acquire().await?;
        ensure!(
            schema::get_version(&mut conn).await? == self.format || raw_tables::list(&mut conn).await?.is_empty(),
            NOT_EMPTY_MESSAGE
        );
        schema::migrate(&pool, self.format).await?;
        let mut tx = conn.begin().await?;
        settings::delete_by_prefix(&mut tx, settings::COPY_BEGUN).await?;
        for table in raw_tables::list(&mut tx).await? {
            ensure!(!table.has_rows(&mut tx).await?, NOT_EMPTY_MESSAGE);
        }
        settings::set_to_now(&mut tx, settings::COPY_BEGUN).await?;
        tx.commit().await?;
        Ok(pool)
    }
}

/// Copies and verifies `blob`. Returns `false`, and writes nothing, if it is missing or corrupt in `source`.
async fn copy_blob(blob: &Blob, source: &ObjectStorage, target: &ObjectStorage) -> anyhow::Result<bool> {
    let path = get_blob_path(&blob.sha256);
    let chunks = match source.store.get(&path).await {
        Err(object_store::Error::NotFound { .. }) => return Ok(false),
        result => into_byte_stream(result?),
    };
    let mut copy = PendingUpload::new(target, path.clone());
    if copy.write(chunks).await? != *blob {
        return Ok(false);
    }
    copy.finish().await?;
    let copied_chunks = into_byte_stream(target.store.get(&path).await?);
    let hash = copied_chunks.try_fold(Sha256::new(), async |hash, chunk| Ok(hash.chain_update(chunk))).await?;
    ensure!(
        hex::encode(hash.finalize()) == blob.sha256,
        "the copy of the file {} differs from its source",
        blob.sha256
    );
    Ok(true)
}
