//! Streaming access to a run's files, authenticated by the agent's key or by a file link.

use std::time::Duration;

use bytes::Bytes;
use futures::Stream;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::{
    model::{AgentRole, Artifact, Done, ErrorCode, ListingQuery, Result, RunId, WorkspaceListing, WorkspacePath},
    server::{
        approval_policy::{self, PolicyDecision, ToolCall},
        board::{Board, Caller, agents::runs::mark_started, begin},
        secret,
        store::{
            Record, Tx, UnixMillis,
            agents::AgentRow,
            file_links::{self, FileLinkRow},
            runs::RunRow,
        },
        tools::ToolContext,
        workspace::{self, OpenFile, input_files::require_outside_inputs},
    },
};

const LINK_LIFETIME: Duration = Duration::from_hours(1);

/// Rejects a run in a chat, which has no workspace.
fn require_workspace(context: &ToolContext<'_>) -> Result<()> {
    match context.role {
        AgentRole::Conversation => {
            Err(ErrorCode::Forbidden.with_message("A chat has no files. Call read_file or write_file with a task_key."))
        }
        _ => Ok(()),
    }
}

impl Board {
    /// Returns a temporary URL for transferring `path` in `run`. It is for a model's shell, which lacks the agent's
    /// key.
    pub async fn create_file_link(&self, caller: &Caller, run: RunId, path: &str) -> Result<String> {
        let (agent, run) = self.find_run(caller, run).await?;
        let path = WorkspacePath::parse(path)?;
        let token = secret::generate_token()?;
        let mut tx = self.database().write().await?;
        let (mut context, run) = self.lock_run(&mut tx, agent, &run).await?;
        require_workspace(&context)?;
        run.update(context.transaction.conn()).await?;
        let hash = secret::sha256(&token);
        let key_hash = caller.credential().hash.clone();
        FileLinkRow { hash, run_id: run.id, key_hash, expires_at: UnixMillis::now() + LINK_LIFETIME }
            .insert(tx.conn())
            .await?;
        tx.commit().await?;
        Ok(format!(
            "{}/agent/files/{token}?path={}",
            self.config().origin(),
            utf8_percent_encode(path.as_str(), NON_ALPHANUMERIC)
        ))
    }

    /// Returns the caller and the run that the file link `token` was created for.
    pub async fn authenticate_file_link(&self, token: &str) -> Result<(Caller, RunId)> {
        let link = file_links::find(&mut *self.database().read().await?, &secret::sha256(token)).await?;
        let link = link
            .ok_or_else(|| ErrorCode::Unauthenticated.with_message("This file link is not valid, or has expired."))?;
        Ok((Caller::from_identity(self.get_identity(&link.key_hash).await?), link.run_id))
    }

    /// Opens `path` in the run's workspace, under the policy for `read_file`.
    pub async fn open_run_file(&self, caller: &Caller, run: RunId, path: &str) -> Result<OpenFile> {
        let (agent, run) = self.find_run(caller, run).await?;
        let path = WorkspacePath::parse(path)?;
        let mut tx = self.database().write().await?;
        let mut context = self.lock_run_for_transfer(&mut tx, agent, &run, "read_file", path.as_str()).await?;
        let file = context.transaction.open_file(&path).await;
        tx.commit().await?;
        file
    }

    /// Lists the run's workspace, under the policy for `list_directory`.
    pub async fn list_run_files(&self, caller: &Caller, run: RunId, query: &ListingQuery) -> Result<WorkspaceListing> {
        let (agent, run) = self.find_run(caller, run).await?;
        let mut tx = self.database().write().await?;
        let listing = self
            .lock_run_for_transfer(&mut tx, agent, &run, "list_directory", query.path.as_deref().unwrap_or_default())
            .await?
            .transaction
            .list_files(query)
            .await;
        tx.commit().await?;
        listing
    }

    /// Stores `chunks` at `path` in the run's workspace, under the policy for `write_file`.
    ///
    /// The lease is renewed during the upload, and the run is checked again after it.
    pub async fn put_run_file(
        &self,
        caller: &Caller,
        run: RunId,
        path: &str,
        chunks: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Artifact> {
        let (agent, run) = self.find_run(caller, run).await?;
        let path = WorkspacePath::parse(path)?;
        workspace::require_writable(&path)?;
        require_outside_inputs(&mut *self.database().read().await?, run.task_id, &path).await?;
        let renew_lease = async {
            loop {
                let mut tx = self.database().write().await?;
                match self
                    .lock_run_for_transfer(&mut tx, agent.clone(), &run, "write_file", path.as_str())
                    .await
                    .map(drop)
                {
                    // A replay gets its stored response even after the run has ended.
                    Err(_) if caller.idempotency_key.is_some() => drop(tx),
                    Err(error) => return Err(error),
                    Ok(()) => tx.commit().await?,
                }
                tokio::time::sleep(Duration::from_millis(run.lease_millis.unsigned_abs() / 3)).await;
            }
        };
        let blob = tokio::select! {
            biased;
            failure = renew_lease => failure,
            stored = self.receive_blob(caller.idempotency_owner(), path.as_str(), chunks) => stored,
        }?;

        let mut command = begin!(self, caller, "put_run_file", run.id, path, blob);
        let mut context = self.lock_run_for_transfer(&mut command.tx, agent, &run, "write_file", path.as_str()).await?;
        mark_started(&mut context).await?;
        let file = context.transaction.put_file(&path, &blob).await?;
        context.transaction.save().await?;
        command.commit(file).await
    }

    /// Removes `path` from the run's workspace, under the policy for `write_file`. A missing file is no error.
    pub async fn delete_run_file(&self, caller: &Caller, run: RunId, path: &str) -> Result<Done> {
        let (agent, run) = self.find_run(caller, run).await?;
        let path = WorkspacePath::parse(path)?;
        workspace::require_writable(&path)?;
        let mut command = begin!(self, caller, "delete_run_file", run.id, path);
        let mut context = self.lock_run_for_transfer(&mut command.tx, agent, &run, "write_file", path.as_str()).await?;
        require_outside_inputs(context.transaction.conn(), run.task_id, &path).await?;
        mark_started(&mut context).await?;
        context.transaction.delete_file(&path).await?;
        context.transaction.save().await?;
        command.commit(Done {}).await
    }

    /// Locks `run`, renews its lease, and applies the approval policy of `tool_name`, the tool equivalent to the
    /// transfer.
    async fn lock_run_for_transfer<'t>(
        &'t self,
        tx: &'t mut Tx,
        agent: AgentRow,
        run: &RunRow,
        tool_name: &str,
        path: &str,
    ) -> Result<ToolContext<'t>> {
        let (mut context, run) = self.lock_run(tx, agent, run).await?;
        require_workspace(&context)?;
        run.update(context.transaction.conn()).await?;
        match context.evaluate_policy(&ToolCall::equivalent(tool_name, &json!({ "path": path }).into())).await? {
            PolicyDecision::Allowed(_) | PolicyDecision::Granted(_) => Ok(context),
            PolicyDecision::Denied(_) => {
                Err(ErrorCode::ToolDenied.with_message(approval_policy::format_denial(tool_name)))
            }
            PolicyDecision::Review => Err(ErrorCode::ToolDenied.with_message(format!(
                "`{tool_name}` needs a person's approval, which a stream cannot wait for. Call the tool instead."
            ))),
        }
    }
}
