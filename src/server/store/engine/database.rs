//! The connection pool, with its concurrency limits and write transactions.

use std::{path::PathBuf, sync::Arc, time::Duration};

use sqlx::{Any, AnyPool, Transaction, pool::PoolConnection};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    change_event::PublishFn,
    clock, dialect,
    dialect::{Dialect, SQLITE_WRITER_SETTINGS, parse_sqlite_path},
    disk_reserve::DiskReserve,
    group_commit::{GroupWriter, Savepoint},
    pg_notify,
    pg_notify::PgNotifier,
    schema, sql,
};
use crate::{
    model::{ErrorCode, Result, TaskId},
    server::{
        OrInternal,
        concurrency_limit::ConcurrencyLimit,
        secret,
        store::{ChangeEvent, Conn, settings},
    },
};

/// Begins a write transaction. The timeout releases the row locks of a server that hangs.
const BEGIN_ON_POSTGRES: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'";

/// A SQLite or PostgreSQL database.
pub struct Database {
    pool: AnyPool,
    dialect: Dialect,
    sqlite_path: Option<PathBuf>,
    disk_reserve: Option<Arc<DiskReserve>>,
    backend: Backend,
    /// Limits the requests that wait for a read connection.
    pub read_limit: ConcurrencyLimit,
    /// Limits the write transactions that are waiting or open.
    pub write_limit: ConcurrencyLimit,
}

/// How transactions commit, and how their events are published.
enum Backend {
    Sqlite(GroupWriter, PublishFn),
    Postgres(Arc<PgNotifier>),
}

impl Database {
    /// Connects to `url`, migrates the schema and initializes the id generator.
    ///
    /// `queue_length` bounds waiting reads and writes separately. `publish` receives every change event.
    pub async fn open(url: &str, queue_length: usize, publish: PublishFn) -> anyhow::Result<Self> {
        let dialect = Dialect::from_url(url)?;
        let sqlite_path = (dialect == Dialect::Sqlite).then(|| parse_sqlite_path(url)).transpose()?;
        let disk_reserve = sqlite_path.clone().map(|path| Arc::new(DiskReserve::open(path)));
        let pool = dialect.connect(url).await?;
        schema::migrate(&pool, schema::LATEST_VERSION).await?;
        let copy_started_at = settings::get(&mut *pool.acquire().await?, settings::COPY_BEGUN).await?;
        anyhow::ensure!(
            copy_started_at.is_none(),
            "a restore or a move into this database did not finish; run it again"
        );
        clock::set_node_id(settings::increment_start_count(&mut *pool.acquire().await?).await?);
        clock::advance_past_id(get_latest_id(&mut *pool.acquire().await?).await?);
        let backend = match dialect {
            Dialect::Sqlite => {
                let mut writer = pool.acquire().await?.detach();
                sqlx::raw_sql(SQLITE_WRITER_SETTINGS).execute(&mut writer).await?;
                Backend::Sqlite(GroupWriter::new(writer, publish.clone()), publish)
            }
            Dialect::Postgres => {
                Backend::Postgres(PgNotifier::start(&dialect.apply_url_defaults(url)?, &pool, publish).await?.into())
            }
        };
        let reads = ConcurrencyLimit::new("waiting reads", queue_length);
        let writes = ConcurrencyLimit::new("waiting writes", queue_length);
        Ok(Self { pool, dialect, sqlite_path, disk_reserve, backend, read_limit: reads, write_limit: writes })
    }

    /// Fails while SQLite's disk is full. Call it before a command that adds data.
    pub fn require_free_space(&self) -> Result<()> {
        if self.disk_reserve.as_ref().is_some_and(|reserve| reserve.is_disk_full()) {
            let message = "The database's disk is full. Delete tasks, or free space on the server.";
            return Err(ErrorCode::Unavailable.with_message(message));
        }
        Ok(())
    }

    /// Runs `delete` on `conn`. On a full disk it skips SQLite's zeroing of freed pages, which needs as much WAL space.
    pub async fn delete_rows(&self, conn: &mut Conn, delete: impl AsyncFnOnce(&mut Conn) -> Result<()>) -> Result<()> {
        if self.require_free_space().is_ok() {
            return delete(conn).await;
        }
        sqlx::raw_sql("PRAGMA secure_delete = FAST").execute(&mut *conn).await?;
        let result = delete(conn).await;
        sqlx::raw_sql("PRAGMA secure_delete = ON").execute(conn).await?;
        result
    }

    /// Releases or restores SQLite's disk reserve to match the free space.
    pub async fn update_disk_reserve(&self) {
        let Some(reserve) = self.disk_reserve.clone() else { return };
        let free_bytes_query = async {
            let query = sql!("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size");
            query.fetch_one(&mut *self.read().await?, "free pages").await
        };
        let reusable_bytes = if reserve.is_complete() { 0 } else { free_bytes_query.await.unwrap_or(0) };
        let _logged_if_it_panics = tokio::task::spawn_blocking(move || reserve.update(reusable_bytes)).await;
    }

    /// Returns `true` if other servers may use this database too, as on PostgreSQL.
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// Waits for the events of all earlier commits, so that no cache entry is older than any server's last response.
    pub async fn sync_change_events(&self) {
        if let Backend::Postgres(notifier) = &self.backend {
            notifier.sync_change_events().await;
        }
    }

    /// Publishes `event` outside a transaction, for state that is not stored.
    pub fn publish(&self, event: ChangeEvent) {
        match &self.backend {
            Backend::Sqlite(_, publish) => publish(&[event]),
            Backend::Postgres(notifier) => notifier.publish(event),
        }
    }

    /// Acquires a connection for reading.
    pub async fn read(&self) -> Result<PoolConnection<Any>> {
        let _permit = self.read_limit.try_acquire()?;
        Ok(self.pool.acquire().await?)
    }

    /// Begins a read-only transaction, for several reads that must be consistent.
    pub async fn read_snapshot(&self) -> Result<Transaction<'static, Any>> {
        let _permit = self.read_limit.try_acquire()?;
        Ok(self.pool.begin_with(self.dialect.begin_snapshot_statement()).await?)
    }

    /// Begins a write transaction. Acquire no other connection while it is open: under load that would deadlock.
    pub async fn write(&self) -> Result<Tx> {
        let _permit = self.write_limit.try_acquire()?;
        let inner = match &self.backend {
            Backend::Sqlite(writer, _) => TxInner::Sqlite(writer.begin().await?),
            Backend::Postgres(notifier) => {
                TxInner::Postgres(self.pool.begin_with(BEGIN_ON_POSTGRES).await?, notifier.clone())
            }
        };
        Ok(Tx { inner, events: Vec::new(), primary_task_id: None, _permit })
    }

    /// Truncates SQLite's WAL, so that it keeps no copy of deleted rows.
    pub async fn purge_deleted_rows(&self) -> Result<()> {
        self.truncate_wal(Duration::from_millis(200)).await
    }

    /// Returns the size of SQLite's write-ahead log, or 0 on PostgreSQL.
    pub fn get_wal_bytes(&self) -> u64 {
        self.sqlite_path
            .as_ref()
            .and_then(|path| {
                let mut wal_path = path.clone().into_os_string();
                wal_path.push("-wal");
                std::fs::metadata(wal_path).ok()
            })
            .map_or(0, |metadata| metadata.len())
    }

    /// Truncates SQLite's WAL, and blocks writes for at most `timeout` while earlier reads finish.
    pub async fn truncate_wal(&self, timeout: Duration) -> Result<()> {
        if self.is_shared() { Ok(()) } else { dialect::truncate_wal(&mut *self.read().await?, timeout).await }
    }

    /// Returns a value that differs between this database and a copy of it that was made with other tools.
    pub async fn get_instance_id(&self) -> anyhow::Result<String> {
        let identity = match &self.sqlite_path {
            Some(path) => {
                let metadata = std::fs::metadata(path)?;
                // Both survive a rename, and neither survives a copy.
                #[cfg(unix)]
                let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
                #[cfg(not(unix))]
                let inode = 0;
                format!("{inode} {:?}", metadata.created().ok())
            }
            None => {
                // A dump and restore gives the table a new OID.
                let query =
                    sql!("SELECT current_database() || ' ' || CAST(CAST(CAST('settings' AS regclass) AS oid) AS TEXT)");
                query.fetch_one(&mut *self.read().await?, "database").await?
            }
        };
        Ok(secret::sha256(&identity)[..16].into())
    }
}

/// Returns the greatest id in the tables that are read in id order, or 0 if they are empty.
///
/// New ids must exceed it even if the system clock was set back while the server was stopped.
async fn get_latest_id(conn: &mut Conn) -> Result<i64> {
    let query = sql!(
        "SELECT COALESCE(MAX(id), 0) FROM (SELECT MAX(id) AS id FROM tasks UNION ALL SELECT MAX(id) FROM events
         UNION ALL SELECT MAX(id) FROM comments UNION ALL SELECT MAX(id) FROM messages UNION ALL SELECT MAX(id) FROM calls
         UNION ALL SELECT MAX(id) FROM assignments UNION ALL SELECT MAX(id) FROM requests UNION ALL SELECT MAX(id) FROM journal
         UNION ALL SELECT MAX(id) FROM notifications UNION ALL SELECT MAX(id) FROM threads) AS latest"
    );
    query.fetch_one(conn, "id").await
}

/// A write transaction. Dropping it rolls it back.
pub struct Tx {
    inner: TxInner,
    events: Vec<ChangeEvent>,
    /// The first task that the command locked or created.
    pub primary_task_id: Option<TaskId>,
    _permit: OwnedSemaphorePermit,
}

enum TxInner {
    Sqlite(Savepoint),
    Postgres(Transaction<'static, Any>, Arc<PgNotifier>),
}

impl Tx {
    pub fn conn(&mut self) -> &mut Conn {
        match &mut self.inner {
            TxInner::Sqlite(savepoint) => savepoint.conn(),
            TxInner::Postgres(transaction, _) => transaction,
        }
    }

    /// Queues `event`, which is published only if the transaction commits.
    pub fn publish_on_commit(&mut self, event: ChangeEvent) {
        self.events.push(event);
    }

    /// Commits, and returns once this server has applied the queued events.
    pub async fn commit(self) -> Result<()> {
        let Self { inner, events, _permit, .. } = self;
        match inner {
            TxInner::Sqlite(savepoint) => savepoint.commit(events).await,
            TxInner::Postgres(mut transaction, notifier) => {
                pg_notify::send_events(&mut transaction, &events).await?;
                // Spawned, because sqlx sends a rollback if the commit future is dropped before it completes.
                tokio::spawn(transaction.commit()).await.or_internal()??;
                if !events.is_empty() {
                    notifier.sync_change_events().await;
                }
                Ok(())
            }
        }
    }
}
