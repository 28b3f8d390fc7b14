//! Object storage in a local directory or an S3 bucket, with the marker that binds it to one board.

use std::{error::Error as _, io::ErrorKind, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::TryStreamExt;
use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    local::LocalFileSystem,
    path::Path,
    prefix::PrefixStore,
};
use url::Url;

use crate::{
    model::{Error, ErrorCode},
    server::store::permissions,
};

/// The object that holds the id of the board that owns this storage.
const BOARD_ID_OBJECT: &str = "board-id";
/// The prefix that holds an empty object for each database that has used this storage.
const DATABASES_PREFIX: &str = "databases";
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// Long enough for two 5 MiB parts that share a link of 150 kbit/s.
const BULK_READ_TIMEOUT: Duration = Duration::from_mins(10);

/// The clients for one directory or bucket prefix.
#[derive(Clone)]
pub struct ObjectStorage {
    pub store: Arc<dyn ObjectStore>,
    /// The same store, for large uploads and copies. The client's read timeout also runs while it sends.
    pub bulk_store: Arc<dyn ObjectStore>,
    /// `None` for a bucket.
    pub directory: Option<PathBuf>,
}

impl ObjectStorage {
    /// Opens a `file:` or `s3:` URL. A missing directory is created.
    pub fn open(url: &Url) -> anyhow::Result<Self> {
        match url.scheme() {
            "file" => {
                let directory =
                    url.to_file_path().ok().context("a file: storage URL needs three slashes and a full path")?;
                permissions::create_directory(&directory)?;
                let store = Arc::new(LocalFileSystem::new_with_prefix(&directory)?.with_fsync(true));
                Ok(Self { store: store.clone(), bulk_store: store, directory: Some(directory) })
            }
            "s3" => Ok(Self {
                store: open_bucket(url, READ_TIMEOUT)?,
                bulk_store: open_bucket(url, BULK_READ_TIMEOUT)?,
                directory: None,
            }),
            other => bail!("the storage URL must start with file:/// or s3://; {other}: is not supported"),
        }
    }

    /// Returns `true` if `board_id` owns the storage, and `false` if no board does.
    ///
    /// Fails if another board owns it, because garbage collection would delete that board's files.
    pub async fn verify_owner(&self, board_id: &str) -> anyhow::Result<bool> {
        let stored_id = match self.store.get(&BOARD_ID_OBJECT.into()).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(false),
            result => result.context("cannot read the file storage")?.bytes().await?,
        };
        ensure!(
            stored_id == board_id,
            "the file storage belongs to another board's database, or to one that this was copied from or moved to; check --storage-url and --database-url; each board needs a folder or prefix of its own"
        );
        Ok(true)
    }

    /// Records that the database `instance_id` uses this store.
    pub async fn register_database(&self, instance_id: &str) -> anyhow::Result<()> {
        let path = Path::from_iter([DATABASES_PREFIX, instance_id]);
        if self.store.head(&path).await.is_err() {
            self.store.put(&path, Default::default()).await.context("cannot write to the file storage")?;
        }
        Ok(())
    }

    async fn list_databases(&self) -> object_store::Result<Vec<Path>> {
        self.store.list(Some(&DATABASES_PREFIX.into())).map_ok(|object| object.location).try_collect().await
    }

    /// Returns `true`, and logs a warning, if two databases have used this store. Each may then need the other's files.
    pub async fn is_shared_with_a_copy(&self) -> Result<bool, Error> {
        let is_shared = self.list_databases().await.map_err(storage_error)?.len() > 1;
        if is_shared {
            tracing::warn!(
                "a copy of this database has used the same file storage, so no file is deleted from it; once only \
                 one is in use, stop it, delete `{DATABASES_PREFIX}/` from the storage and start it again"
            );
        }
        Ok(is_shared)
    }

    /// Assigns the storage to `board_id`. No database that used it before can open it afterwards.
    pub async fn set_owner(&self, board_id: &str) -> anyhow::Result<()> {
        for path in self.list_databases().await.context("cannot list the file storage")? {
            self.store.delete(&path).await.context("cannot write to the file storage")?;
        }
        self.store
            .put(&BOARD_ID_OBJECT.into(), board_id.to_string().into())
            .await
            .context("cannot write to the file storage")?;
        Ok(())
    }
}

/// Builds an S3 client for `url` from the `AWS_*` environment variables.
fn open_bucket(url: &Url, read_timeout: Duration) -> anyhow::Result<Arc<dyn ObjectStore>> {
    ensure!(
        url.username().is_empty() && url.password().is_none() && url.port().is_none() && url.query().is_none(),
        "an S3 URL is s3://BUCKET or s3://BUCKET/PREFIX; the endpoint and the keys go in AWS_* variables"
    );
    // The default request timeout would abort a slow download, and the default retries would continue for minutes.
    let mut client = ClientOptions::new().with_allow_http(true).with_timeout_disabled().with_read_timeout(read_timeout);
    // `with_client_options` replaces what `from_env` read, such as `AWS_PROXY_URL`.
    for (name, value) in std::env::vars_os() {
        if let Some((name, value)) = name.to_str().filter(|name| name.starts_with("AWS_")).zip(value.to_str())
            && let Ok(AmazonS3ConfigKey::Client(key)) = name.to_ascii_lowercase().parse()
        {
            client = client.with_config(key, value);
        }
    }
    let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    let builder = AmazonS3Builder::from_env().with_url(url.as_str()).with_client_options(client).with_retry(retry);
    Ok(Arc::new(PrefixStore::new(
        builder.build().context("the S3 settings are not valid")?,
        Path::from_url_path(url.path())?,
    )))
}

/// Logs `error`, and converts it to `Unavailable`.
#[track_caller]
pub fn storage_error(error: impl Into<std::io::Error>) -> Error {
    let error = error.into();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let mut kinds = causes.filter_map(|cause| cause.downcast_ref()).chain([&error]).map(std::io::Error::kind);
    let is_disk_full = kinds.any(|kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded));
    let message =
        if is_disk_full { "The disk for files is full. Nothing was changed." } else { "File storage is unavailable." };
    crate::server::internal_error::log_error(
        ErrorCode::Unavailable,
        message,
        &error,
        std::panic::Location::caller(),
        None,
    )
}
