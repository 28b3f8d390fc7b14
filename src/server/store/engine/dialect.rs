//! The differences between SQLite and PostgreSQL, except in how they commit and publish change events.

use std::{fs::File, path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use sqlx::{AnyPool, Connection, any::AnyPoolOptions, postgres::PgConnectOptions, sqlite::SqliteConnectOptions};

use super::{clock, sql};
use crate::{
    model::{Result, TaskId},
    server::store::{Conn, Sql, permissions},
};

const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; \
    PRAGMA cache_size = -256;";
/// Enlarges the writer's page cache. Every commit clears the readers' caches, so only the writer gains from it.
pub const SQLITE_WRITER_SETTINGS: &str = "PRAGMA cache_size = -2000";
/// Session settings. Plans are cached, so a sequential scan chosen for a small table would persist as the table grows.
const POSTGRES_SETTINGS: &str = "SET enable_seqscan = off; SET jit = off; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const MAX_SQLITE_READERS: u32 = 4;
const MAX_POSTGRES_CONNECTIONS: u32 = 16;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// A PostgreSQL connection that has been idle for this long is pinged before use.
const PING_AFTER_IDLE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Returns the dialect for the scheme of `url`, and validates a PostgreSQL URL.
    pub fn from_url(url: &str) -> anyhow::Result<Self> {
        match url.split_once(':') {
            Some(("sqlite", _)) => Ok(Self::Sqlite),
            Some(("postgres" | "postgresql", _)) => validate_postgres_url(url).map(|()| Self::Postgres),
            _ => bail!("the database URL must start with sqlite: or postgres:"),
        }
    }

    pub fn from_conn(conn: &Conn) -> Self {
        if conn.backend_name() == "PostgreSQL" { Self::Postgres } else { Self::Sqlite }
    }

    /// Makes SQLite create its file, and PostgreSQL verify a remote server's certificate, unless `url` says otherwise.
    pub fn apply_url_defaults(self, url: &str) -> anyhow::Result<String> {
        if self == Self::Sqlite {
            return Ok(if url.contains('?') { url.into() } else { format!("{url}?mode=rwc") });
        }
        let options: PgConnectOptions = url.parse()?;
        let mut url = url::Url::parse(url)?;
        let address = url.query_pairs().find(|(name, _)| name == "hostaddr").map(|(_, address)| address.into_owned());
        let address = address.or_else(|| std::env::var("PGHOSTADDR").ok());
        let host = address.as_deref().unwrap_or(options.get_host()).trim_matches(['[', ']']);
        let is_local = options.get_socket().is_some()
            || host.starts_with('/')
            || host == "localhost"
            || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback());
        let has_mode = url.query_pairs().any(|(name, _)| name == "sslmode") || std::env::var_os("PGSSLMODE").is_some();
        if !is_local && !has_mode {
            url.query_pairs_mut().append_pair("sslmode", "verify-full");
        }
        Ok(url.into())
    }

    /// Opens a connection pool for `url`, and applies the session settings to each connection.
    pub async fn connect(self, url: &str) -> anyhow::Result<AnyPool> {
        sqlx::any::install_default_drivers();
        let (settings, max_connections) = match self {
            Self::Sqlite => (SQLITE_SETTINGS, MAX_SQLITE_READERS),
            Self::Postgres => (POSTGRES_SETTINGS, MAX_POSTGRES_CONNECTIONS),
        };
        let url = &self.apply_url_defaults(url)?;
        if self == Self::Sqlite && url.contains("mode=rwc") {
            // SQLite would create it world-readable. The WAL inherits its mode, and SQLite reports a bad path itself.
            let _ignored_if_exists = permissions::create_file(&parse_sqlite_path(url)?);
        }
        let pool = AnyPoolOptions::new()
            .max_connections(max_connections)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(move |conn, metadata| {
                let skips_ping = self == Self::Sqlite || metadata.idle_for < PING_AFTER_IDLE;
                Box::pin(async move { Ok(skips_ping || conn.ping().await.is_ok()) })
            })
            .after_connect(move |conn, _| {
                Box::pin(async move {
                    sqlx::raw_sql(settings).execute(conn).await?;
                    Ok(())
                })
            });
        match pool.connect(url).await {
            // The pool retries a refused connection without reporting it.
            Err(sqlx::Error::PoolTimedOut) => {
                bail!("the database did not accept a connection within 5 s; check its host and port")
            }
            Err(error @ (sqlx::Error::Tls(_) | sqlx::Error::Io(_))) if url.contains("sslmode=verify-") => Err(error)
                .context(
                    "cannot open the database over verified TLS; check its host, and the URL's sslrootcert and sslmode",
                ),
            result => result.context("cannot open the database"),
        }
    }

    /// Returns the statement that begins a transaction whose reads all see one snapshot.
    pub fn begin_snapshot_statement(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN",
            Self::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        }
    }
}

/// Checkpoints and truncates SQLite's WAL. Writers are blocked meanwhile, so it waits at most `timeout` for readers.
pub async fn truncate_wal(conn: &mut Conn, timeout: Duration) -> Result<()> {
    let checkpoint = format!("PRAGMA busy_timeout = {}; PRAGMA wal_checkpoint(TRUNCATE)", timeout.as_millis());
    let checkpoint_result = sqlx::raw_sql(sqlx::AssertSqlSafe(checkpoint)).execute(&mut *conn).await;
    sqlx::raw_sql(SQLITE_SETTINGS).execute(conn).await.and(checkpoint_result)?;
    Ok(())
}

/// Rejects unknown parameters and missing certificate files in `url`.
///
/// sqlx would ignore a misspelled `sslmode`, and log an unknown parameter with its value.
fn validate_postgres_url(url: &str) -> anyhow::Result<()> {
    const KNOWN_PARAMETERS: &str =
        "sslmode sslrootcert sslcert sslkey host hostaddr port dbname user password application_name options";
    let url =
        url::Url::parse(url).context("the database URL is not valid; percent-encode any # / ? @ in its password")?;
    for (name, value) in url.query_pairs() {
        ensure!(
            KNOWN_PARAMETERS.split(' ').any(|known| known == name),
            "the database URL's `{name}` is not one of: {KNOWN_PARAMETERS}"
        );
        let is_path = matches!(&*name, "sslrootcert" | "sslcert" | "sslkey");
        ensure!(!is_path || std::path::Path::new(&*value).exists(), "the database URL's {name} names no file");
    }
    Ok(())
}

pub fn parse_sqlite_path(url: &str) -> anyhow::Result<PathBuf> {
    Ok(url.parse::<SqliteConnectOptions>()?.get_filename().into())
}

/// Takes an exclusive lock beside the SQLite file at `url`. Returns `None` for PostgreSQL.
///
/// A server caches what it reads from SQLite, so a second one on the same file would serve stale tasks.
pub fn acquire_sqlite_lock(url: &str) -> anyhow::Result<Option<File>> {
    if Dialect::from_url(url)? != Dialect::Sqlite {
        return Ok(None);
    }
    let path = parse_sqlite_path(url)?.with_added_extension("lock");
    let lock = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    lock.try_lock().with_context(|| format!("another Taskwatch server holds {}", path.display()))?;
    Ok(Some(lock))
}

/// Returns a query for the table names, in creation order.
pub fn select_table_names(conn: &Conn) -> Sql {
    match Dialect::from_conn(conn) {
        Dialect::Sqlite => {
            sql!("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid")
        }
        Dialect::Postgres => sql!(
            "SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
             WHERE relkind = 'r' AND nspname = current_schema() ORDER BY pg_class.oid"
        ),
    }
}

/// Returns a query for the name and type of each column of `table`.
pub fn select_columns(conn: &Conn, table: &str) -> Sql {
    match Dialect::from_conn(conn) {
        Dialect::Sqlite => sql!("SELECT name, lower(type) FROM pragma_table_info($1) ORDER BY cid", table),
        Dialect::Postgres => sql!(
            "SELECT column_name::text, data_type::text FROM information_schema.columns
             WHERE table_schema = current_schema() AND table_name::text = $1 ORDER BY ordinal_position",
            table
        ),
    }
}

/// Advances the id generator past the ids that other servers gave to rows of the task `id`, which are ordered by id.
pub async fn advance_id_generator(conn: &mut Conn, id: TaskId) -> Result<()> {
    if Dialect::from_conn(conn) == Dialect::Postgres {
        let max_id_query = sql!(
            "SELECT GREATEST($1, (SELECT MAX(id) FROM events WHERE task_id = $1), (SELECT MAX(id) FROM messages WHERE task_id = $1),
             (SELECT MAX(id) FROM assignments WHERE task_id = $1), (SELECT MAX(id) FROM journal WHERE task_id = $1))",
            id
        );
        clock::advance_past_id(max_id_query.fetch_one(conn, "task").await?);
    }
    Ok(())
}

/// Returns `true` if `code` is SQLite's `SQLITE_FULL` or PostgreSQL's `disk_full`.
pub fn is_disk_full(code: &str) -> bool {
    matches!(code, "13" | "53100")
}

pub fn is_deadlock(code: &str) -> bool {
    code == "40P01"
}

/// Row locks, which are no-ops on SQLite because it has a single writer.
impl Sql {
    /// Locks the selected rows until the transaction ends.
    pub fn for_update(self, conn: &Conn) -> Self {
        self.push_on_postgres(conn, " FOR NO KEY UPDATE")
    }

    /// Locks the selected rows, and skips those that another transaction has locked or references.
    pub fn for_update_skip_locked(self, conn: &Conn) -> Self {
        self.push_on_postgres(conn, " FOR UPDATE SKIP LOCKED")
    }

    fn push_on_postgres(self, conn: &Conn, clause: &str) -> Self {
        if Dialect::from_conn(conn) == Dialect::Postgres { self.push(clause) } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_postgres_url_without_sslmode_is_verified() {
        for (url, is_verified) in [
            ("postgres://db.example.com/board", true),
            ("postgres://localhost/board?host=db.example.com", true),
            ("postgres://localhost/board?hostaddr=192.0.2.1", true),
            ("postgres://db.example.com/board?sslmode=disable", false),
            ("postgres://localhost/board", false),
            ("postgres://127.0.0.1/board", false),
            ("postgres://[::1]/board", false),
            ("postgres:///board?host=/run/postgresql", false),
        ] {
            let effective_url = Dialect::Postgres.apply_url_defaults(url).unwrap();
            assert_eq!(effective_url.contains("sslmode=verify-full"), is_verified, "{url}");
        }
    }
}
