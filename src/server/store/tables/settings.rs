//! Queries on `settings`, a key-value table of server state.

use crate::{
    model::Result,
    server::store::{Conn, UnixMillis, sql},
};

/// The origin at which the board was last reached, for the links that the command line prints.
pub const ORIGIN: &str = "origin";
/// The board's id, which its object storage also holds.
pub const BOARD_ID: &str = "board_id";
/// Present once the object storage holds the board id.
pub const STORAGE_MARKED: &str = "storage_marked";
/// Identifies the key that encrypts the stored secrets.
pub const SECRET_KEY_FINGERPRINT: &str = "secret_key_fingerprint";
/// When a server on PostgreSQL last checked for expired leases.
pub const SWEPT_AT: &str = "swept_at";
/// The prefix of each running backup's heartbeat time.
pub const BACKING_UP_AT: &str = "backing_up_at";
/// Present until a restore or a move commits.
pub const COPY_BEGUN: &str = "copy_begun";
/// When the object storage was last scanned for orphans.
pub const LISTED_AT: &str = "listed_at";

pub async fn get(conn: &mut Conn, name: &str) -> Result<Option<String>> {
    sql!("SELECT value FROM settings WHERE name = $1", name).fetch_optional(conn).await
}

pub async fn set(conn: &mut Conn, name: &str, value: &str) -> Result<()> {
    sql!("INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", name, value)
        .execute(conn)
        .await?;
    Ok(())
}

/// Sets `name` to `value` unless it is set, and returns the stored value.
pub async fn set_if_absent(conn: &mut Conn, name: &str, value: &str) -> Result<String> {
    sql!(
        "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING value",
        name,
        value
    )
    .fetch_one(conn, "setting")
    .await
}

/// Returns the latest time among the settings whose names start with `prefix`, or the Unix epoch if there is none.
pub async fn get_latest_time(conn: &mut Conn, prefix: &str) -> Result<UnixMillis> {
    sql!("SELECT COALESCE(MAX(CAST(value AS BIGINT)), 0) FROM settings WHERE name LIKE $1 || '%'", prefix)
        .fetch_one(conn, "setting")
        .await
}

pub async fn delete_by_prefix(conn: &mut Conn, prefix: &str) -> Result<()> {
    sql!("DELETE FROM settings WHERE name LIKE $1 || '%'", prefix).execute(conn).await?;
    Ok(())
}

pub async fn set_to_now(conn: &mut Conn, name: &str) -> Result<()> {
    set(conn, name, &UnixMillis::now().0.to_string()).await
}

/// Increments and returns the number of times that the database has been opened.
pub(in crate::server::store) async fn increment_start_count(conn: &mut Conn) -> Result<i64> {
    sql!(
        "INSERT INTO settings (name, value) VALUES ('starts', '1')
         ON CONFLICT (name) DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT) RETURNING CAST(value AS BIGINT)"
    )
    .fetch_one(conn, "setting")
    .await
}
