//! Queries on `actors`: users, and the subjects that a backend acts for.

use crate::{
    model::{Actor, ActorId, JsonObject, NewActor, Page, Pagination, Result},
    server::store::{Conn, UnixMillis, new_id, record, sql},
};

record! {
    pub struct ActorRow in "actors" {
        id: ActorId,
        subject_type: String,
        external_key: String,
        display_name: Option<String>,
        email: Option<String>,
        password_hash: Option<String>,
        is_admin: bool,
        metadata: JsonObject,
        created_at: UnixMillis,
        updated_at: UnixMillis,
    }
}

impl ActorRow {
    pub fn new(actor: NewActor) -> Self {
        let now = UnixMillis::now();
        Self {
            id: new_id(),
            subject_type: actor.subject_type,
            external_key: actor.external_key,
            display_name: actor.display_name,
            email: None,
            password_hash: None,
            is_admin: false,
            metadata: actor.metadata.unwrap_or_default(),
            created_at: now,
            updated_at: now,
        }
    }

    /// Returns the display name, or else the external key.
    pub fn name(&self) -> &str {
        self.display_name.as_deref().unwrap_or(&self.external_key)
    }
}

impl From<ActorRow> for Actor {
    fn from(row: ActorRow) -> Self {
        Self {
            id: row.id,
            subject_type: row.subject_type,
            external_key: row.external_key,
            display_name: row.display_name,
            metadata: row.metadata,
            created_at: row.created_at.into(),
            updated_at: row.updated_at.into(),
        }
    }
}

pub async fn get(conn: &mut Conn, id: ActorId) -> Result<ActorRow> {
    sql!(ActorRow, "WHERE id = $1", id).fetch_one(conn, "actor").await
}

/// Returns the actor `id`, and locks its row until the transaction ends.
pub async fn lock(conn: &mut Conn, id: ActorId) -> Result<ActorRow> {
    sql!(ActorRow, "WHERE id = $1", id).for_update(conn).fetch_one(conn, "actor").await
}

pub async fn find(conn: &mut Conn, subject_type: &str, external_key: &str) -> Result<Option<ActorRow>> {
    sql!(ActorRow, "WHERE subject_type = $1 AND external_key = $2", subject_type, external_key)
        .fetch_optional(conn)
        .await
}

pub async fn find_by_email(conn: &mut Conn, email: &str) -> Result<Option<ActorRow>> {
    sql!(ActorRow, "WHERE email = $1", email).fetch_optional(conn).await
}

pub async fn find_first_admin(conn: &mut Conn) -> Result<Option<ActorRow>> {
    sql!(ActorRow, "WHERE is_admin = 1 ORDER BY id LIMIT 1").fetch_optional(conn).await
}

/// Returns a page of the actors that have an email address.
pub async fn list_with_email(conn: &mut Conn, window: Pagination) -> Result<Page<ActorRow>> {
    sql!(ActorRow, "WHERE email IS NOT NULL").fetch_page(conn, "id", window).await
}
