//! Persistence: all SQL, blob storage, secret encryption and backups.

pub mod backup;
pub mod blobs;
pub mod cipher;
mod engine;
pub mod permissions;
pub mod secret_key;
mod tables;

use engine::sql::{record, sql};
pub use engine::{
    change_event::{ChangeEvent, MessageDelta, PartialMessageId},
    clock::{UnixMillis, new_id},
    database::{Database, Tx},
    dialect::acquire_sqlite_lock,
    sql::{Conn, Record, Sql},
};
pub use tables::*;
