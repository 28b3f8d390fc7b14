//! Group commit for SQLite's single writer: concurrent commands share one transaction, and so one fsync.
//!
//! The command that opens a transaction also queues its commit on the same fair lock. Each command ahead of the
//! commit runs in a savepoint, which the previous command left open. Transaction control statements run in spawned
//! tasks, so a dropped request cannot cancel one.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

use super::{change_event::PublishFn, sql};
use crate::{
    model::Result,
    server::{
        OrInternal,
        store::{ChangeEvent, Conn, Sql},
    },
};

/// The write connection, behind a fair lock.
pub struct GroupWriter(Arc<Mutex<Writer>>);

struct Writer {
    conn: Conn,
    publish: PublishFn,
    group: Option<Group>,
}

/// The commands that have completed in the open transaction.
#[derive(Default)]
struct Group {
    events: Vec<ChangeEvent>,
    waiters: Vec<oneshot::Sender<Result<()>>>,
}

/// One command's exclusive use of the writer. Dropping it rolls back only that command.
pub struct Savepoint(Option<OwnedMutexGuard<Writer>>);

impl GroupWriter {
    pub fn new(conn: Conn, publish: PublishFn) -> Self {
        Self(Arc::new(Mutex::new(Writer { conn, publish, group: None })))
    }

    /// Waits for the writer, and joins the open group or begins one.
    pub async fn begin(&self) -> Result<Savepoint> {
        let shared = self.0.clone();
        let mut writer = shared.clone().lock_owned().await;
        if writer.group.is_some() {
            return Ok(Savepoint(Some(writer)));
        }
        let begin = async move {
            writer.execute(sql!("BEGIN IMMEDIATE; SAVEPOINT command")).await?;
            writer.group = Some(Group::default());
            tokio::spawn(async move { shared.lock().await.commit().await });
            Ok(Savepoint(Some(writer)))
        };
        tokio::spawn(begin).await.or_internal()?
    }
}

impl Writer {
    /// Executes `statement`. An error fails the whole group, because a full disk can roll back the transaction.
    async fn execute(&mut self, statement: Sql) -> Result<()> {
        let Err(error) = statement.execute(&mut self.conn).await else { return Ok(()) };
        let _already_rolled_back = sqlx::raw_sql("ROLLBACK").execute(&mut self.conn).await;
        let result = Err(error);
        self.finish_group(&result);
        result
    }

    async fn commit(&mut self) {
        if self.group.is_some() && self.execute(sql!("COMMIT")).await.is_ok() {
            self.finish_group(&Ok(()));
        }
    }

    /// Publishes the group's events, and sends `result` to each of its commands.
    fn finish_group(&mut self, result: &Result<()>) {
        let Some(group) = self.group.take() else { return };
        (self.publish)(&group.events);
        for waiter in group.waiters {
            let _receiver_dropped = waiter.send(result.clone());
        }
    }
}

impl Savepoint {
    pub fn conn(&mut self) -> &mut Conn {
        &mut self.0.as_mut().expect("the savepoint holds the writer lock until commit").conn
    }

    /// Adds this command and its `events` to the group, and returns once the group is durable.
    pub async fn commit(mut self, events: Vec<ChangeEvent>) -> Result<()> {
        let mut writer = self.0.take().expect("the savepoint holds the writer lock until commit");
        let (sender, receiver) = oneshot::channel();
        let group = writer.group.as_mut().expect("an open savepoint belongs to a group");
        group.events.extend(events);
        group.waiters.push(sender);
        tokio::spawn(async move { writer.execute(sql!("RELEASE command; SAVEPOINT command")).await });
        receiver.await.or_internal()?
    }
}

impl Drop for Savepoint {
    fn drop(&mut self) {
        let Some(mut writer) = self.0.take() else { return };
        // `ROLLBACK TO` leaves the savepoint open for the next command.
        tokio::spawn(async move { writer.execute(sql!("ROLLBACK TO command")).await });
    }
}
