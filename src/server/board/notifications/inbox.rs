//! The inbox: tasks that wait for the signed-in person.

use crate::{
    model::{
        Inbox, InboxItem, MemberRole, Pagination, ProjectQueue, Result, SetupProgress, TaskStatus, Topic, Versioned,
        Viewer,
    },
    server::{
        board::{Board, Caller, agents::absent_agents},
        page_budget::{self, PageBudget},
        store::{
            Conn, actors, agents, assignments,
            requests::{self, RequestBody},
            task_lists, threads,
        },
    },
};

impl Board {
    /// Returns up to `limit` tasks that wait for `caller`, with as many of their open requests as fit the page budget.
    ///
    /// With `includes_unclaimed`, it also lists the absent agents that have queued tasks.
    pub async fn get_inbox(&self, caller: &Caller, includes_unclaimed: bool, limit: u32) -> Result<Versioned<Inbox>> {
        let pagination = Pagination::new(Some(limit), None)?;
        let read = async {
            let viewer = self.get_viewer(caller).await?;
            let mut conn = self.database().read_snapshot().await?;
            let waiting = task_lists::list_waiting_for_user(&mut conn, viewer.id, pagination).await?;
            let mut inbox = Inbox { total: waiting.total, ..Inbox::default() };
            if includes_unclaimed {
                inbox.absent_agents = absent_agents::list_for_viewer(&mut conn, &viewer).await?;
            }
            for (project_id, task_count, reason) in assignments::list_paused_by_project(&mut conn).await? {
                let project = viewer.projects.iter().find(|project| project.id == project_id);
                if let Some(project) = project.filter(|project| project.role >= MemberRole::Member) {
                    inbox
                        .paused_queues
                        .push((ProjectQueue { project_id, project_name: project.name.clone(), task_count }, reason));
                }
            }
            let mut budget = PageBudget::default();
            for row in waiting.data {
                let project = viewer.projects.iter().find(|project| project.id == row.project_id);
                let mut item = InboxItem {
                    project_name: project.map(|project| project.name.clone()).unwrap_or_default(),
                    waiting_since: row.waiting_since.unwrap_or(row.updated_at).into(),
                    task: row.into(),
                    questions: Vec::new(),
                    approvals: Vec::new(),
                    has_omitted_requests: false,
                };
                let has_requests = item.task.awaits_approval || item.task.status == TaskStatus::NeedsClarification;
                item.has_omitted_requests = has_requests && budget.is_spent();
                if has_requests && !item.has_omitted_requests {
                    for request in requests::list_open(&mut conn, item.task.id).await? {
                        match request {
                            RequestBody::Question(question) if budget.spend_on_json(&question) => {
                                item.questions.push(question)
                            }
                            RequestBody::Question(_) => item.has_omitted_requests = true,
                            RequestBody::Approval { mut pending, .. } => {
                                page_budget::abbreviate_approval(&mut pending);
                                if budget.spend_on_json(&pending) {
                                    item.approvals.push(pending);
                                } else {
                                    item.has_omitted_requests = true;
                                }
                            }
                        }
                    }
                }
                inbox.items.push(item);
            }
            if viewer.is_admin && !task_lists::has_any_task(&mut conn, viewer.id).await? {
                inbox.setup = Some(get_setup_progress(&mut conn, &viewer).await?);
            }
            Ok(inbox)
        };
        self.read_versioned(caller, Topic::Inbox, read).await
    }
}

/// Returns which first-run setup steps the administrator `viewer` has completed.
async fn get_setup_progress(conn: &mut Conn, viewer: &Viewer) -> Result<SetupProgress> {
    let has_password = actors::get(conn, viewer.id).await?.password_hash.is_some();
    for project in &viewer.projects {
        if let Some(agent) = threads::get_coordinator(conn, project.id).await?.agent_id {
            let agent = agents::get(conn, agent).await?;
            let agent_has_connected = agent.last_seen_at.is_some() || agent.model.is_some();
            return Ok(SetupProgress { has_password, staffed: Some((project.id, agent.id)), agent_has_connected });
        }
    }
    Ok(SetupProgress { has_password, staffed: None, agent_has_connected: false })
}
