//! Commands and queries. Each authorizes its caller; a command then runs in one transaction and publishes its changes.

mod agents;
mod auth;
mod command_transaction;
mod files;
mod health;
mod maintenance;
mod notifications;
mod projects;
mod subscriptions;
mod tasks;

use std::{fs::File, sync::Arc};

pub use agents::{llm_runs, providers::IfExists, streaming_messages::MessageStream};
use auth::sign_in_limits::SignInLimits;
pub use auth::{
    caller::Caller,
    sign_in::{IssuedSession, SESSION_LIFETIME, create_login_link_beside_server},
};
use command_transaction::begin;
pub use notifications::webhooks::SECRET_PREFIX;
use tokio::sync::Notify;

use super::{
    Config,
    cache::Caches,
    concurrency_limit::ConcurrencyLimit,
    metrics::Metrics,
    secret,
    store::{Database, acquire_sqlite_lock, blobs::BlobStore, cipher::Cipher, permissions, secret_key},
};
pub use crate::server::workspace::{OpenFile, Upload};

/// Bounds memory: each upload may buffer 15 MiB.
const MAX_CONCURRENT_UPLOADS: usize = 64;
/// Bounds threads: each download occupies one.
const MAX_CONCURRENT_ZIP_DOWNLOADS: usize = 64;
/// The estimated memory that all request bodies together may reserve.
pub const BODY_MEMORY_BYTES: usize = 512 << 20;
/// The limit on WebSockets and long-polling claims together.
const MAX_LISTENERS: usize = 20_000;
/// The largest object that S3 copies in one request. A large upload is copied to its final key.
const MAX_S3_COPY_BYTES: u64 = 5 << 30;

/// Application service used by the HTTP, MCP and server-function handlers. Cloning increments an `Arc`.
#[derive(Clone)]
pub struct Board(Arc<BoardInner>);

/// The state that all clones of a [`Board`] share.
struct BoardInner {
    config: Config,
    database: Database,
    blobs: BlobStore,
    caches: Arc<Caches>,
    sign_in_limits: SignInLimits,
    cipher: Cipher,
    admin_key_hash: Option<String>,
    uploads: ConcurrencyLimit,
    /// Each caller's limit on concurrent uploads, keyed by [`Caller::idempotency_owner`].
    uploads_by_caller: quick_cache::sync::Cache<String, Arc<ConcurrencyLimit>>,
    /// The memory budget for request bodies in progress, at one permit per byte.
    body_memory: Arc<tokio::sync::Semaphore>,
    zip_downloads: ConcurrencyLimit,
    listeners: ConcurrencyLimit,
    page_renders: ConcurrencyLimit,
    metrics: Metrics,
    /// Wakes the cleanup job after a deletion.
    cleanup_trigger: Notify,
    _lock: Option<File>,
}

impl Board {
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    fn database(&self) -> &Database {
        &self.0.database
    }

    fn blobs(&self) -> &BlobStore {
        &self.0.blobs
    }

    fn caches(&self) -> &Caches {
        &self.0.caches
    }

    fn sign_in_limits(&self) -> &SignInLimits {
        &self.0.sign_in_limits
    }

    pub(super) fn cipher(&self) -> &Cipher {
        &self.0.cipher
    }

    fn admin_key_hash(&self) -> Option<&str> {
        self.0.admin_key_hash.as_deref()
    }

    fn uploads(&self) -> &ConcurrencyLimit {
        &self.0.uploads
    }

    fn uploads_by_caller(&self) -> &quick_cache::sync::Cache<String, Arc<ConcurrencyLimit>> {
        &self.0.uploads_by_caller
    }

    pub(super) fn body_memory(&self) -> &Arc<tokio::sync::Semaphore> {
        &self.0.body_memory
    }

    pub(super) fn zip_downloads(&self) -> &ConcurrencyLimit {
        &self.0.zip_downloads
    }

    pub(super) fn listeners(&self) -> &ConcurrencyLimit {
        &self.0.listeners
    }

    pub(crate) fn page_renders(&self) -> &ConcurrencyLimit {
        &self.0.page_renders
    }

    pub(super) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    pub(super) fn cleanup_trigger(&self) -> &Notify {
        &self.0.cleanup_trigger
    }
}

impl Board {
    /// Opens the database, migrating it if needed, and the file store.
    pub async fn open(mut config: Config) -> anyhow::Result<Self> {
        if config.has_default_database() {
            permissions::create_directory(&config.data_directory)?;
        }
        let _lock = acquire_sqlite_lock(&config.database_url)?;
        let is_too_large = config.storage_url.scheme() == "s3" && config.max_file_bytes > MAX_S3_COPY_BYTES;
        anyhow::ensure!(!is_too_large, "with S3, the largest file can be at most {MAX_S3_COPY_BYTES} bytes");
        let caches = Arc::new(Caches::default());
        let event_target = caches.clone();
        let database = Database::open(
            &config.database_url,
            config.queue_length,
            Arc::new(move |events| event_target.apply_events(events)),
        )
        .await?;
        let board = Self(Arc::new(BoardInner {
            blobs: BlobStore::open(&config, &database).await?,
            cipher: secret_key::open_cipher(&config, &database).await?,
            database,
            caches,
            sign_in_limits: Default::default(),
            admin_key_hash: config.admin_key.take().as_deref().map(secret::sha256),
            uploads: ConcurrencyLimit::new("uploads", MAX_CONCURRENT_UPLOADS),
            uploads_by_caller: quick_cache::sync::Cache::new(16 * MAX_CONCURRENT_UPLOADS),
            body_memory: Arc::new(tokio::sync::Semaphore::new(BODY_MEMORY_BYTES)),
            zip_downloads: ConcurrencyLimit::new("zip downloads", MAX_CONCURRENT_ZIP_DOWNLOADS),
            listeners: ConcurrencyLimit::new("sockets and waiting claims", MAX_LISTENERS),
            page_renders: ConcurrencyLimit::new("waiting pages", config.queue_length),
            metrics: Metrics::default(),
            cleanup_trigger: Notify::new(),
            config,
            _lock,
        }));
        if let Err(error) = board.repair_future_deadlines().await {
            tracing::warn!(%error, "correcting deadlines after a clock change failed");
        }
        Ok(board)
    }

    /// Signals shutdown. Long-polling requests return, so that the server can stop immediately.
    pub fn close(&self) {
        self.caches().shutdown.cancel();
    }

    /// Runs `future` to completion, or returns `None` once [`Self::close`] is called.
    pub async fn run_until_closed<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        self.caches().shutdown.run_until_cancelled(future).await
    }

    /// Completes once [`Self::close`] is called.
    pub async fn closed(&self) {
        self.caches().shutdown.cancelled().await;
    }
}
