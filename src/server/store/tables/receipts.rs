//! Queries on `receipts`, which holds the response for each idempotency key.

use crate::{
    model::Result,
    server::store::{Conn, Tx, UnixMillis, record, sql},
};

record! {
    /// The first response to a request that had an idempotency key.
    pub struct IdempotencyRecord in "receipts" {
        owner: String,
        key: String,
        fingerprint: String,
        created_at: UnixMillis,
        /// The response, or `None` once its task or project is deleted.
        reply: Option<String>,
    }
}

pub async fn find(conn: &mut Conn, owner: &str, key: &str) -> Result<Option<IdempotencyRecord>> {
    sql!(IdempotencyRecord, "WHERE owner = $1 AND key = $2", owner, key).fetch_optional(conn).await
}

/// Stores `response` in `record` with the transaction's task, so that deleting the task erases it.
pub async fn set_response(tx: &mut Tx, record: &IdempotencyRecord, response: String) -> Result<()> {
    let IdempotencyRecord { owner, key, .. } = record;
    sql!(
        "UPDATE receipts SET reply = $3, task_id = $4 WHERE owner = $1 AND key = $2",
        *owner,
        *key,
        response,
        tx.primary_task_id
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
