//! The tools that read and create tasks, list threads and renew the lease.

use serde_json::{Value, json};

use super::{TaskAccess, Tool, ToolContext};
use crate::{
    model::{
        AgentRole, NewTask, Pagination, Result, Task, TaskFilter, TaskSummary, Thread, limits, request_types, text,
    },
    server::{
        json::to_value,
        store::{
            task_lists::{TaskListQuery, TaskSummaryRow},
            threads,
        },
        task_transaction::{TaskCreator, TaskTransaction},
    },
};

request_types! {
    /// Returns the task that this run works on, as it stands now.
    pub struct GetProjectTask {}

    /// Lists the project's tasks with their keys and statuses, newest first, 50 at a time.
    pub struct ListProjectTasks {
        /// Words that the key, title or description must hold.
        search: Option<String>,
        offset: Option<u32>,
    }

    /// Lists the project's coordinator and lanes, with their capability tags.
    pub struct ListThreads {}

    /// Renews the lease during long work, and optionally says what you are doing.
    pub struct Heartbeat {
        /// One line of at most 200 characters, shown on the task.
        progress: Option<String>,
    }

    /// Creates a separate task in this project. This run goes on.
    pub struct CreateProjectTask {
        title: String,
        /// Markdown.
        description: Option<String>,
    }
}

impl Tool for GetProjectTask {
    const NAME: &str = "get_project_task";
    const TASK_ACCESS: TaskAccess = TaskAccess::Read;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        context.transaction.recompute_status().await?;
        to_value(Task::from(context.transaction.task().clone()))
    }
}

impl Tool for ListProjectTasks {
    const NAME: &str = "list_project_tasks";
    const ROLES: &[AgentRole] = &[AgentRole::Conversation];

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let filter = TaskFilter { search: self.search.unwrap_or_default(), ..TaskFilter::default() };
        let selection = TaskListQuery {
            project: context.transaction.task().project_id,
            filter: &filter,
            viewer: None,
            total: None,
        };
        let page = selection
            .fetch_page::<TaskSummaryRow>(context.transaction.conn(), Pagination::new(Some(50), self.offset)?)
            .await?;
        to_value(page.map(TaskSummary::from).map(|task| {
            json!({ "task_key": task.task_key, "title": task.title, "status": task.status, "headline": task.headline })
        }))
    }
}

impl Tool for ListThreads {
    const NAME: &str = "list_threads";

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let project = context.transaction.task().project_id;
        let threads: Vec<Thread> =
            threads::list_active(context.transaction.conn(), project).await?.into_iter().map(Into::into).collect();
        Ok(json!({ "threads": threads }))
    }
}

impl Tool for Heartbeat {
    const NAME: &str = "heartbeat";
    const USES_APPROVAL_POLICY: bool = false;

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        // Truncate an overlong line, because rejecting the heartbeat could cost the agent its lease.
        let progress = self.progress.map(|line| text::truncate_chars(&text::join_lines(&line), limits::MAX_NOTE_CHARS));
        if let Some(progress) = progress.filter(|line| Some(line) != context.transaction.task().progress.as_ref()) {
            context.transaction.task_mut().progress = Some(progress).filter(|line| !line.is_empty());
        }
        Ok(json!({ "lease_expires_at": context.lease_expires_at }))
    }
}

impl Tool for CreateProjectTask {
    const NAME: &str = "create_project_task";

    async fn run(self, context: &mut ToolContext<'_>) -> Result<Value> {
        let new = NewTask { title: self.title, description: self.description, ..NewTask::default() };
        let config = context.transaction.config;
        let parent = &context.transaction.task();
        let project = parent.project_id;
        let actor_id = parent.created_by_actor_id;
        let creator = match parent.chat_thread_id() {
            Some(_) => TaskCreator { name: parent.created_by.clone(), actor_id, family_id: None },
            None => TaskCreator { name: context.agent.name.clone(), actor_id, family_id: Some(parent.family_id) },
        };
        let created =
            TaskTransaction::create(config, context.transaction.tx(), project, &new, creator).await?.save().await?;
        to_value(Task::from(created))
    }
}
