//! Queries on `file_links`: expiring tokens for the files of a run.

use crate::{
    model::{Result, RunId},
    server::store::{Conn, UnixMillis, record, sql},
};

record! {
    pub struct FileLinkRow in "file_links" {
        hash: String,
        run_id: RunId,
        /// The hash of the agent key that requested the link.
        key_hash: String,
        expires_at: UnixMillis,
    }
}

/// Returns the link with the token hash `hash`, unless it has expired.
pub async fn find(conn: &mut Conn, hash: &str) -> Result<Option<FileLinkRow>> {
    sql!(FileLinkRow, "WHERE hash = $1 AND expires_at > $2", hash, UnixMillis::now()).fetch_optional(conn).await
}
