//! Schema migrations. The format version of a database is the number of migrations applied to it.

use anyhow::{Context, ensure};
use sqlx::{
    AnyPool, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::{dialect, sql};
use crate::server::store::Conn;

const MIGRATIONS: &[(&str, &str)] = &[
    ("board", include_str!("../../../../migrations/0001_board.sql")),
    ("executors", include_str!("../../../../migrations/0002_executors.sql")),
];
pub const LATEST_VERSION: u32 = MIGRATIONS.len() as u32;
/// The table in which sqlx records applied migrations.
pub const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

/// Returns the format version, which is 0 for an empty database. It writes nothing, and rejects a newer release's data.
pub async fn get_version(conn: &mut Conn) -> anyhow::Result<u32> {
    if !dialect::select_table_names(conn).fetch_all::<String>(conn).await?.iter().any(|table| table == MIGRATIONS_TABLE)
    {
        return Ok(0);
    }
    let applied_version: u32 =
        sql!("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations").fetch_one(conn, "version").await?;
    ensure!(
        applied_version <= LATEST_VERSION,
        "this data has format {applied_version}, from a newer release; this one reads up to format {LATEST_VERSION}. Upgrade Taskwatch. Nothing was changed"
    );
    Ok(applied_version)
}

/// Applies the migrations up to `target_version`. sqlx's lock serializes servers that start together.
pub async fn migrate(pool: &AnyPool, target_version: u32) -> anyhow::Result<()> {
    let mut conn = pool.acquire().await?;
    get_version(&mut conn).await?;
    let migrations = MIGRATIONS.iter().zip(1..=i64::from(target_version)).map(|(&(name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let migrator = Migrator::with_migrations(migrations.collect());
    migrator.run_direct(None, &mut *conn, false).await.context("cannot migrate the database")
}
