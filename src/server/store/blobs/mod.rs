//! File contents, addressed by SHA-256. No user-supplied path reaches a file system.

pub(super) mod gc;
pub(super) mod object_storage;

use std::{
    io::SeekFrom,
    ops::Range,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::ensure;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream::BoxStream};
use object_storage::{ObjectStorage, storage_error};
use object_store::{
    GetOptions, GetResult, GetResultPayload, ObjectStoreExt, PutPayload, buffered::BufWriter, path::Path,
};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio_util::io::ReaderStream;

use crate::{
    model::{ErrorCode, KeyId, Result},
    server::{
        Config, secret,
        store::{Conn, Database, UnixMillis, new_id, settings, sql},
    },
};

/// The smallest part that S3 accepts.
const PART_BYTES: usize = 5 * 1024 * 1024;
/// A larger upload uses `bulk_store`, because it may exceed the default timeout on a slow link.
const BULK_THRESHOLD_BYTES: u64 = 256 * 1024;
const READ_BUFFER_BYTES: u64 = 256 * 1024;
/// How long a row of `blob_deletions` excludes writers. After that, its garbage collection is assumed to have crashed.
pub(super) const DELETION_LEASE: Duration = Duration::from_mins(2);
const DELETION_WAIT_TIMEOUT: Duration = Duration::from_secs(10);
const DELETION_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The prefix of uploads whose hash is not yet known.
pub(super) const STAGING_PREFIX: &str = "staging";

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// Identifies stored content.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Blob {
    pub sha256: String,
    pub size: u64,
}

impl Blob {
    pub fn from_payload(payload: &PutPayload) -> Self {
        let hash = payload.iter().fold(Sha256::new(), Sha256::chain_update);
        Self { sha256: hex::encode(hash.finalize()), size: payload.content_length() as u64 }
    }
}

/// Content-addressed storage for files.
pub struct BlobStore(pub(super) ObjectStorage);

impl BlobStore {
    /// Opens the storage in `config`. Fails if it does not hold the files of `database`.
    pub async fn open(config: &Config, database: &Database) -> anyhow::Result<Self> {
        let storage = ObjectStorage::open(&config.storage_url)?;
        let mut tx = database.write().await?;
        let board_id =
            settings::set_if_absent(tx.conn(), settings::BOARD_ID, &secret::sha256(&secret::generate_token()?)).await?;
        let has_storage = settings::get(tx.conn(), settings::STORAGE_MARKED).await?.is_some();
        tx.commit().await?;
        if !storage.verify_owner(&board_id).await? {
            ensure!(!has_storage, "this database keeps its files elsewhere; give every server the same --storage-url");
            storage.set_owner(&board_id).await?;
        }
        // A data directory that holds both is copied with its files, so its copies share nothing.
        let instance_id = if config.is_self_contained() { "local".into() } else { database.get_instance_id().await? };
        storage.register_database(&instance_id).await?;
        let mut tx = database.write().await?;
        settings::set_if_absent(tx.conn(), settings::STORAGE_MARKED, "").await?;
        tx.commit().await?;
        Ok(Self(storage))
    }

    /// Stores `payload`, which is already in memory.
    pub async fn put(&self, database: &Database, payload: PutPayload) -> Result<Blob> {
        let blob = Blob::from_payload(&payload);
        reserve_hash(database, &blob.sha256).await?;
        let store = if blob.size > BULK_THRESHOLD_BYTES { &self.0.bulk_store } else { &self.0.store };
        store.put(&get_blob_path(&blob.sha256), payload).await.map_err(storage_error)?;
        Ok(blob)
    }

    /// Stores `chunks`. A stream that fills one part is staged first, because its hash is known only at the end.
    pub async fn put_stream(&self, database: &Database, chunks: impl Stream<Item = Result<Bytes>>) -> Result<Blob> {
        let mut chunks = pin!(chunks);
        let mut buffered = Vec::new();
        let mut size = 0;
        while size < PART_BYTES {
            let Some(chunk) = chunks.try_next().await? else {
                return self.put(database, PutPayload::from_iter(buffered)).await;
            };
            size += chunk.len();
            buffered.push(chunk);
        }

        let mut upload = PendingUpload::new(&self.0, Path::from(format!("{STAGING_PREFIX}/{}", new_id::<KeyId>())));
        let blob = upload.write(futures::stream::iter(buffered).map(Ok).chain(chunks)).await?;
        upload.finish().await?;
        reserve_hash(database, &blob.sha256).await?;
        self.0.bulk_store.rename(&upload.path, &get_blob_path(&blob.sha256)).await.map_err(storage_error)?;
        Ok(blob)
    }

    /// Reads the bytes of `blob` in `range` into memory.
    pub async fn read_bytes(&self, blob: &Blob, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read(blob, range).await?.try_collect::<Vec<_>>().await?.concat().into())
    }

    /// Streams the bytes of `blob` in `range`.
    pub async fn read(&self, blob: &Blob, range: Range<u64>) -> Result<ByteStream> {
        if range.is_empty() {
            return Ok(futures::stream::empty().boxed());
        }
        let options = GetOptions::new().with_range(Some(range));
        let result = self.0.store.get_opts(&get_blob_path(&blob.sha256), options).await.map_err(storage_error)?;
        Ok(into_byte_stream(result))
    }
}

/// Converts `result` to a stream. `object_store` would read a local file 8 KiB at a time, each on another thread.
pub(super) fn into_byte_stream(result: GetResult) -> ByteStream {
    let GetResultPayload::File(file, _) = result.payload else {
        return result.into_stream().map_err(storage_error).boxed();
    };
    let mut file = tokio::fs::File::from_std(file);
    let Range { start, end } = result.range;
    let chunks = async move {
        file.seek(SeekFrom::Start(start)).await?;
        Ok::<_, std::io::Error>(ReaderStream::with_capacity(
            file.take(end - start),
            READ_BUFFER_BYTES.min(end - start) as usize,
        ))
    };
    chunks.try_flatten_stream().map_err(storage_error).boxed()
}

/// An upload in progress. Dropping it aborts its parts, and deletes its object if that is still staged.
pub(super) struct PendingUpload {
    storage: ObjectStorage,
    path: Path,
    writer: Option<BufWriter>,
}

impl PendingUpload {
    pub fn new(storage: &ObjectStorage, path: Path) -> Self {
        let writer =
            BufWriter::with_capacity(storage.bulk_store.clone(), path.clone(), PART_BYTES).with_max_concurrency(2);
        Self { storage: storage.clone(), path, writer: Some(writer) }
    }

    fn writer(&mut self) -> &mut BufWriter {
        self.writer.as_mut().expect("the upload writer is taken only on drop")
    }

    /// Uploads `chunks`, and returns their hash and size. The object exists only after [`Self::finish`].
    pub async fn write(&mut self, chunks: impl Stream<Item = Result<Bytes>>) -> Result<Blob> {
        let mut chunks = pin!(chunks);
        let mut hash = Sha256::new();
        let mut size = 0;
        while let Some(chunk) = chunks.try_next().await? {
            hash.update(&chunk);
            size += chunk.len() as u64;
            self.writer().put(chunk).await.map_err(storage_error)?;
        }
        Ok(Blob { sha256: hex::encode(hash.finalize()), size })
    }

    pub async fn finish(&mut self) -> Result<()> {
        self.writer().shutdown().await.map_err(storage_error)
    }
}

impl Drop for PendingUpload {
    fn drop(&mut self) {
        let Some(mut writer) = self.writer.take() else { return };
        let store = self.storage.store.clone();
        let path = self.path.clone();
        // If either fails, the daily scan for orphans removes the remains.
        tokio::spawn(async move {
            let _already_finished = writer.abort().await;
            if path.prefix_matches(&STAGING_PREFIX.into()) {
                let _already_renamed = store.delete(&path).await;
            }
        });
    }
}

/// Marks `sha256` as in use before its object is written, so that garbage collection cannot delete it during an upload.
///
/// If the same content is being deleted, it waits up to [`DELETION_WAIT_TIMEOUT`] for that to finish.
async fn reserve_hash(database: &Database, sha256: &str) -> Result<()> {
    let started_at = Instant::now();
    loop {
        let mut tx = database.write().await?;
        // This is first, so that on PostgreSQL it waits for a garbage collection that has locked the row.
        sql!(
            "INSERT INTO blobs (sha256, reserved_at) VALUES ($1, $2) ON CONFLICT (sha256) DO UPDATE SET reserved_at = $2",
            sha256,
            UnixMillis::now()
        )
        .execute(tx.conn())
        .await?;
        let deletion = sql!("DELETE FROM blob_deletions WHERE sha256 = $1 RETURNING started_at", sha256);
        if deletion.fetch_optional::<UnixMillis>(tx.conn()).await?.is_none_or(|time| !time.is_within(DELETION_LEASE)) {
            return tx.commit().await;
        }
        drop(tx);
        if started_at.elapsed() > DELETION_WAIT_TIMEOUT {
            return Err(ErrorCode::Unavailable
                .with_message("An unused copy of this content is still being deleted. Try again."));
        }
        tokio::time::sleep(DELETION_POLL_INTERVAL).await;
    }
}

/// Clears the reservation of `blob` once a file references it, so that it can be collected as soon as none does.
pub(super) async fn end_reservation(conn: &mut Conn, blob: &Blob) -> Result<()> {
    sql!("UPDATE blobs SET reserved_at = 0 WHERE sha256 = $1 AND reserved_at > 0", blob.sha256).execute(conn).await?;
    Ok(())
}

/// Returns the object path for `sha256`, sharded by its first two digits.
pub(super) fn get_blob_path(sha256: &str) -> Path {
    Path::from(format!("{}/{sha256}", &sha256[..2]))
}
