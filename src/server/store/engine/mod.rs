//! Database access: connections, transactions, the SQL builder, migrations and change events.

pub mod change_event;
pub mod clock;
pub mod column;
pub mod database;
pub mod dialect;
pub mod disk_reserve;
pub mod group_commit;
pub mod pg_notify;
pub mod schema;
pub mod sql;
mod sql_error;

use sql::sql;
