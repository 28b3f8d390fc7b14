//! Counts of outstanding work, for metrics.

use crate::{
    model::Result,
    server::store::{Conn, sql},
};

/// Counts unclaimed assignments, active runs, open input requests and pending webhook deliveries, in that order.
pub async fn count(conn: &mut Conn) -> Result<(i64, i64, i64, i64)> {
    sql!(
        "SELECT (SELECT COUNT(*) FROM assignments WHERE status = 'available'), (SELECT COUNT(*) FROM runs WHERE ended IS NULL),
         (SELECT COUNT(*) FROM requests WHERE closed_at IS NULL), (SELECT COUNT(*) FROM deliveries WHERE due_at IS NOT NULL)"
    )
    .fetch_one(conn, "count")
    .await
}
