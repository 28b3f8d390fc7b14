//! Reads and writes whole tables by introspecting their columns, so that any format can be copied.

use futures::{Stream, StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, any::AnyRow};

use crate::server::store::{
    Conn, Sql, engine,
    engine::{
        column::{Argument, Column, Param},
        dialect, schema,
    },
};

/// Limits the size of one `INSERT`, because a row may hold several MiB of text.
const MAX_BATCH_BYTES: usize = 4 * 1024 * 1024;

pub struct RawTable {
    pub name: String,
    /// The name and type of each column.
    columns: Vec<(String, String)>,
}

/// A checksum of a table's rows, which is independent of their order and of the dialect.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Fingerprint {
    pub rows: u64,
    /// The wrapping sum of the first half of each row's SHA-256.
    sum: u128,
}

impl Fingerprint {
    /// Adds `row` to the checksum, and returns its serialized size in bytes.
    fn add_row(&mut self, row: &[Argument]) -> anyhow::Result<usize> {
        let json = serde_json::to_vec(row)?;
        self.rows += 1;
        self.sum = self.sum.wrapping_add(u128::from_be_bytes(Sha256::digest(&json)[..16].try_into()?));
        Ok(json.len())
    }
}

/// Lists the data tables in creation order. In a newly migrated database, each follows the tables that it references.
pub async fn list(conn: &mut Conn) -> anyhow::Result<Vec<RawTable>> {
    let mut tables = Vec::new();
    for name in dialect::select_table_names(conn).fetch_all::<String>(conn).await? {
        if name != schema::MIGRATIONS_TABLE {
            tables.push(RawTable { columns: dialect::select_columns(conn, &name).fetch_all(conn).await?, name });
        }
    }
    Ok(tables)
}

impl RawTable {
    fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub async fn has_rows(&self, conn: &mut Conn) -> anyhow::Result<bool> {
        Ok(Sql::new(format!("SELECT 1 FROM {} LIMIT 1", self.name), &[]).exists(conn).await?)
    }

    fn stream_rows<'a>(&'a self, conn: &'a mut Conn) -> impl Stream<Item = anyhow::Result<Vec<Argument>>> + Unpin + 'a {
        let decode_row = |row: AnyRow| {
            let decode_cell = |(index, (_, column_type)): (usize, &(String, String))| match column_type.as_str() {
                "bigint" => Column::read(&row, index).map(Argument::Integer),
                _ => Column::read(&row, index).map(Argument::Text),
            };
            self.columns
                .iter()
                .enumerate()
                .map(decode_cell)
                .collect::<Result<_, _>>()
                .map_err(anyhow::Error::from_boxed)
        };
        let select = format!("SELECT {} FROM {}", self.column_names().join(", "), self.name);
        sqlx::query(AssertSqlSafe(select)).fetch(conn).map(move |row| decode_row(row?))
    }

    pub async fn compute_fingerprint(&self, conn: &mut Conn) -> anyhow::Result<Fingerprint> {
        let mut rows = self.stream_rows(conn);
        let mut fingerprint = Fingerprint::default();
        while let Some(row) = rows.try_next().await? {
            fingerprint.add_row(&row)?;
        }
        Ok(fingerprint)
    }

    /// Copies all rows from `source` to `target`, and returns their fingerprint. `progress` receives the row count.
    pub async fn copy_rows(
        &self,
        source: &mut Conn,
        target: &mut Conn,
        progress: impl Fn(u64),
    ) -> anyhow::Result<Fingerprint> {
        let mut rows = self.stream_rows(source).fuse();
        let mut fingerprint = Fingerprint::default();
        loop {
            let mut batch = Vec::new();
            let mut batch_bytes = 0;
            while batch.len() < engine::sql::BATCH_ROWS
                && batch_bytes < MAX_BATCH_BYTES
                && let Some(row) = rows.try_next().await?
            {
                batch_bytes += fingerprint.add_row(&row)?;
                batch.push(row);
            }
            if batch.is_empty() {
                return Ok(fingerprint);
            }
            let cells: Vec<_> = batch.iter().flatten().map(|cell| cell as &(dyn Param + Sync)).collect();
            Sql::insert(&self.name, &self.column_names(), &cells).execute(target).await?;
            progress(fingerprint.rows);
        }
    }
}
