//! A command's transaction, with the idempotency record that makes a retry safe.

use serde::{Serialize, de::DeserializeOwned};

use super::{Board, Caller};
use crate::{
    model::{ErrorCode, MemberRole, ProjectId, Result, TaskId, TaskRef},
    server::{
        OrInternal, json, secret,
        store::{
            ChangeEvent, Conn, Record, Tx, UnixMillis,
            receipts::{self, IdempotencyRecord},
        },
    },
};

/// A write transaction that stores the command's response under the caller's idempotency key, if there is one.
pub struct CommandTransaction {
    pub tx: Tx,
    idempotency_record: Option<IdempotencyRecord>,
}

/// The result of [`Board::begin`]: a new transaction, or the stored response of an earlier identical request.
pub enum BeginOutcome<T> {
    New(Box<CommandTransaction>),
    Replay(T),
}

/// Begins the command that the `request` values identify, or returns its stored response from the enclosing function.
///
/// Authorize the caller first, so that a replay is authorized too. The values are hashed into a stored fingerprint, so
/// changing how they serialize makes retries of earlier requests conflict.
macro_rules! begin {
    ($board:expr, $caller:expr, $($request:expr),+) => {
        match $board.begin($caller, ($(&$request,)+)).await? {
            $crate::server::board::command_transaction::BeginOutcome::New(command) => *command,
            $crate::server::board::command_transaction::BeginOutcome::Replay(response) => return Ok(response),
        }
    };
}
pub(super) use begin;

impl Board {
    /// Returns the task in `project` that the command with `caller`'s idempotency key wrote to, if any.
    pub async fn find_operation(&self, caller: &Caller, project: ProjectId) -> Result<Option<TaskId>> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        // Uses a write transaction, so that on SQLite a write in progress finishes first.
        let mut tx = self.database().write().await?;
        let record = receipts::find(
            tx.conn(),
            &caller.idempotency_owner(),
            caller.idempotency_key.as_deref().unwrap_or_default(),
        )
        .await?;
        tx.commit().await?;
        let response: serde_json::Value =
            record.and_then(|record| serde_json::from_str(&record.reply?).ok()).unwrap_or_default();
        let Ok(task_id) = json::deserialize(response.get("board_item_id").unwrap_or(&response["id"])) else {
            return Ok(None);
        };
        match self.authorize_task(caller, TaskRef { project_id: project, task_id }, MemberRole::Viewer).await {
            Err(error) if error.code == ErrorCode::NotFound => Ok(None),
            result => result.map(|_| Some(task_id)),
        }
    }

    /// Begins a command, or replays its response. Fails with `IdempotencyConflict` if the key was used with another
    /// `request`.
    pub(super) async fn begin<T: DeserializeOwned>(
        &self,
        caller: &Caller,
        request: impl Serialize,
    ) -> Result<BeginOutcome<T>> {
        match self.begin_serialized(caller, json::to_value((caller.actor_id(), request))?).await? {
            BeginOutcome::New(command) => Ok(BeginOutcome::New(command)),
            BeginOutcome::Replay(response) => serde_json::from_str(&response).map(BeginOutcome::Replay).or_internal(),
        }
    }

    /// The part of [`Self::begin`] that is not generic, and so is compiled once. A replay yields the response's JSON.
    async fn begin_serialized(&self, caller: &Caller, mut request: serde_json::Value) -> Result<BeginOutcome<String>> {
        json::check_storable(&request)?;
        // The credential was checked before the body arrived, which a client can delay.
        self.revalidate_credential(caller).await?;
        let Some(key) = caller.idempotency_key.clone() else {
            return Ok(BeginOutcome::New(
                CommandTransaction { tx: self.database().write().await?, idempotency_record: None }.into(),
            ));
        };
        request.sort_all_objects();
        let fingerprint = secret::sha256(&request.to_string());
        let record = IdempotencyRecord {
            owner: caller.idempotency_owner(),
            key,
            fingerprint,
            created_at: UnixMillis::now(),
            reply: None,
        };

        // Inserting first makes a concurrent request with the same key wait here for this command's result.
        let mut tx = self.database().write().await?;
        if record.insert_if_absent(tx.conn()).await? {
            return Ok(BeginOutcome::New(CommandTransaction { tx, idempotency_record: Some(record) }.into()));
        }
        let existing = receipts::find(tx.conn(), &record.owner, &record.key).await?;
        let existing = existing.filter(|existing| existing.fingerprint == record.fingerprint).ok_or_else(|| {
            ErrorCode::IdempotencyConflict.with_message("This Idempotency-Key was already used with another request.")
        })?;
        let response = existing.reply.ok_or_else(|| {
            ErrorCode::NotFound
                .with_message("This request succeeded before, and its task or project has since been deleted.")
        })?;
        // The first attempt may share this group commit, and so not be on disk yet.
        tx.commit().await?;
        Ok(BeginOutcome::Replay(response))
    }
}

impl CommandTransaction {
    pub fn conn(&mut self) -> &mut Conn {
        self.tx.conn()
    }

    /// Stores `response` for replays, commits, and returns `response`.
    pub async fn commit<T: Serialize>(mut self, response: T) -> Result<T> {
        if let Some(record) = &self.idempotency_record {
            let response = serde_json::to_string(&response).or_internal()?;
            receipts::set_response(&mut self.tx, record, response).await?;
        }
        // A command that changes no task counts as a settings change, so that it cannot leave a page stale.
        if self.tx.primary_task_id.is_none() {
            self.tx.publish_on_commit(ChangeEvent::SettingsChanged);
        }
        self.tx.commit().await?;
        Ok(response)
    }
}
