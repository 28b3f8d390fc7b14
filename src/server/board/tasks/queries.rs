//! Queries on one task: its snapshot, comments, events, assignments and input requests.

use std::{sync::Arc, time::Duration};

use crate::{
    model::{
        AgentPresence, Assignment, Comment, CommentId, CommentPage, Error, ErrorCode, Event, InputRequestState,
        ListingQuery, MemberRole, MessageSource, NumericId, Page, Pagination, RequestId, Result, Task, TaskId, TaskRef,
        TaskSnapshot, TaskUpdate, ThreadId, Version, format_arguments,
    },
    server::{
        board::{Board, Caller},
        page_budget,
        store::{
            agents, assignments, comments, events,
            requests::{self, RequestBody},
            tasks, usage,
        },
        workspace,
    },
};

const MAX_SNAPSHOT_ASSIGNMENTS: u32 = 100;
const MAX_SNAPSHOT_FILES: u32 = 100;
const COMMENT_PAGE_ROWS: u32 = 30;
const MAX_CHANGED_COMMENTS: u32 = 500;
/// How long after its last request an agent still counts as connected.
const AGENT_CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);

impl Board {
    /// Returns the update for a client that has `client_version` of `task`. It has no snapshot if that version is
    /// current.
    pub async fn poll_task(
        &self,
        caller: &Caller,
        task: TaskRef,
        client_version: Option<Version>,
    ) -> Result<TaskUpdate> {
        let (role, head) = self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let mut update = TaskUpdate { role, snapshot: None, viewer_id: None, earlier_comments: None, waits_for: None };
        if head.is_unclaimed {
            update.waits_for = self.find_awaited_agent(task.task_id).await?;
        }
        if client_version == Some(head.version) {
            return Ok(update);
        }
        let mut snapshot = self.get_snapshot(task.task_id, head.version).await?;
        // The holder of an embed token may be the host's customer, who must not see the host's costs.
        if caller.scope().is_some() && snapshot.item.estimated_cost.is_some() {
            Arc::make_mut(&mut snapshot).item.estimated_cost = None;
        }
        if let Some(client_version) = client_version
            && let Some(first) = snapshot.comments.comments.first()
            && snapshot.comments.has_more
        {
            let mut conn = self.database().read().await?;
            let changed =
                match comments::list_changed_since(&mut conn, task.task_id, client_version, MAX_CHANGED_COMMENTS).await
                {
                    Err(error) if error.code == ErrorCode::TooLarge => None,
                    changed => Some(changed?).filter(|changed| changed.len() < MAX_CHANGED_COMMENTS as usize),
                };
            let earlier =
                changed.map(|changed| changed.into_iter().filter(|comment| comment.id < first.id).map(Into::into));
            update.earlier_comments =
                earlier.map(Vec::from_iter).filter(|earlier| page_budget::count_excess(earlier) == 0);
        }
        update.viewer_id = caller.actor_id();
        update.snapshot = Some(self.hide_forbidden_inputs(caller, snapshot).await?);
        Ok(update)
    }

    /// Returns the cached snapshot if it has `version`, and otherwise loads and caches the current one.
    async fn get_snapshot(&self, id: TaskId, version: Version) -> Result<Arc<TaskSnapshot>> {
        if let Some(snapshot) =
            self.caches().snapshots.get(&id).filter(|snapshot| snapshot.item.state_version == version)
        {
            return Ok(snapshot);
        }
        let mut conn = self.database().read_snapshot().await?;
        let task = tasks::get(&mut conn, id).await?;
        let all_files =
            ListingQuery { recursive: Some(true), limit: Some(MAX_SNAPSHOT_FILES), ..ListingQuery::default() };
        let mut snapshot = TaskSnapshot {
            assignments: assignments::list_latest(&mut conn, id, MAX_SNAPSHOT_ASSIGNMENTS)
                .await?
                .into_iter()
                .map(Into::into)
                .collect(),
            comments: comments::list_latest(&mut conn, id, None, COMMENT_PAGE_ROWS).await?,
            workspace: workspace::list(&mut conn, &task, &all_files).await?,
            item: task.into(),
        };
        snapshot.item.estimated_cost = usage::format_task_costs(&mut conn, &[id]).await?.remove(&id);
        page_budget::keep_newest(&mut snapshot.assignments);
        snapshot.comments.has_more |= page_budget::keep_newest(&mut snapshot.comments.comments);
        page_budget::abbreviate_deliverables(&mut snapshot.item.deliverables);
        if let Some(approval) = &mut snapshot.item.pending_approval {
            page_budget::abbreviate_approval(approval);
        }
        let snapshot = Arc::new(snapshot);
        self.caches().snapshots.insert(id, snapshot.clone());
        Ok(snapshot)
    }

    /// Returns the connection state of the agent that `task` is waiting for, if any.
    pub(in crate::server::board) async fn find_awaited_agent(&self, task: TaskId) -> Result<Option<AgentPresence>> {
        let awaited = agents::find_awaited_by_task(&mut *self.database().read().await?, task).await?;
        Ok(awaited.map(|agent| AgentPresence {
            name: agent.name,
            last_seen_at: agent.last_seen_at.map(Into::into),
            is_connected: agent.model.is_some()
                || agent.last_seen_at.is_some_and(|seen| seen.is_within(AGENT_CONNECTION_TIMEOUT)),
            is_failing: agent.model.is_none() && agent.failure.is_some(),
        }))
    }

    /// Returns the page of comments that precedes the comment `before`.
    pub async fn list_comments_before(&self, caller: &Caller, task: TaskRef, before: CommentId) -> Result<CommentPage> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        let mut page =
            comments::list_latest(&mut *self.database().read().await?, task.task_id, Some(before), COMMENT_PAGE_ROWS)
                .await?;
        page.has_more |= page_budget::keep_newest(&mut page.comments);
        Ok(page)
    }

    /// Returns whether the question or approval `id` is still open, and who replied to it.
    pub async fn get_request_state(&self, caller: &Caller, id: RequestId) -> Result<InputRequestState> {
        let request = self.authorize_request(caller, id).await?;
        Ok(match request.decided_by {
            Some(name) if name == caller.author().name => InputRequestState::DecidedByCaller,
            Some(name) => InputRequestState::Decided(name),
            None if request.closed_at.is_some() => InputRequestState::Withdrawn,
            None => InputRequestState::Open,
        })
    }

    /// Returns the whole arguments of the call `tool_id` in the approval `id`, formatted for display.
    pub async fn get_call_arguments(&self, caller: &Caller, id: RequestId, tool_id: &str) -> Result<String> {
        let calls = match self.authorize_request(caller, id).await?.body {
            RequestBody::Approval { pending, .. } => pending.tools,
            RequestBody::Question(_) => Vec::new(),
        };
        let call = calls.iter().find(|call| call.tool_id == tool_id).ok_or_else(|| Error::not_found("call"))?;
        Ok(format_arguments(&call.arguments))
    }

    /// Returns the request `id` if `caller` may read its task or chat.
    async fn authorize_request(&self, caller: &Caller, id: RequestId) -> Result<requests::RequestRow> {
        caller.reject_agent()?;
        let (project_id, task_id, number) = requests::get_task_ids(&mut *self.database().read().await?, id).await?;
        let source = match number {
            ..0 => MessageSource::Thread(ThreadId::from_raw(task_id.raw())),
            _ => MessageSource::Task(TaskRef { project_id, task_id }),
        };
        let not_found = || Error::not_found("request");
        self.authorize_messages(caller, source)
            .await
            .map_err(|error| if error.code == ErrorCode::NotFound { not_found() } else { error })?;
        requests::find(&mut *self.database().read().await?, task_id, id).await?.ok_or_else(not_found)
    }

    /// Like [`Self::list_events`], but truncates long details for display.
    pub async fn list_abbreviated_events(&self, caller: &Caller, task: TaskRef, offset: u32) -> Result<Page<Event>> {
        const FALLBACK_ROWS: u32 = 2;
        let mut events = match self.list_events(caller, task, Pagination::new(None, Some(offset))?).await {
            Err(error) if error.code == ErrorCode::TooLarge => {
                self.list_events(caller, task, Pagination { limit: FALLBACK_ROWS, offset }).await
            }
            events => events,
        }?;
        page_budget::abbreviate_events(&mut events);
        Ok(events)
    }

    pub async fn get_task(&self, caller: &Caller, task: TaskRef) -> Result<Task> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        Ok(tasks::get(&mut *self.database().read().await?, task.task_id).await?.into())
    }

    /// Lists the events of `task`, newest first.
    pub async fn list_events(&self, caller: &Caller, task: TaskRef, pagination: Pagination) -> Result<Page<Event>> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        Ok(events::list_page(&mut *self.database().read().await?, task.task_id, pagination).await?.map(Into::into))
    }

    pub async fn list_assignments(
        &self,
        caller: &Caller,
        task: TaskRef,
        pagination: Pagination,
    ) -> Result<Page<Assignment>> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        Ok(assignments::list_page(&mut *self.database().read().await?, task.task_id, pagination).await?.map(Into::into))
    }

    pub async fn list_comments(&self, caller: &Caller, task: TaskRef, pagination: Pagination) -> Result<Page<Comment>> {
        self.authorize_task(caller, task, MemberRole::Viewer).await?;
        Ok(comments::list_page(&mut *self.database().read().await?, task.task_id, pagination).await?.map(Into::into))
    }
}
