//! Reports an agent that is absent or failing once, however many tasks wait for it.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    model::{AbsentAgent, AgentId, CallToAction, MemberRole, NumericId, ProjectQueue, Result, Severity, Viewer},
    server::{
        board::Board,
        store::{
            ChangeEvent, Conn, UnixMillis,
            agents::{self, StalledQueueRow},
            members,
            notifications::{self, NotificationRow},
        },
    },
};

/// How long an agent may leave queued work unclaimed before it is reported.
const ABSENCE_THRESHOLD: Duration = Duration::from_mins(5);

/// Lists the absent agents that have tasks in the projects where `viewer` may act.
pub(in crate::server::board) async fn list_for_viewer(conn: &mut Conn, viewer: &Viewer) -> Result<Vec<AbsentAgent>> {
    let to_queue = |row: &StalledQueueRow| {
        let project = viewer
            .projects
            .iter()
            .find(|project| project.id == row.project_id && project.role >= MemberRole::Member)?;
        Some(ProjectQueue { project_id: project.id, project_name: project.name.clone(), task_count: row.task_count })
    };
    let to_agent = |rows: &[StalledQueueRow]| AbsentAgent {
        id: rows[0].agent_id,
        name: rows[0].agent_name.clone(),
        last_seen_at: rows[0].last_seen_at.map(Into::into),
        is_failing: rows[0].is_failing,
        queues: rows.iter().filter_map(to_queue).collect(),
    };
    let rows = agents::list_stalled_queues(conn, UnixMillis::ago(ABSENCE_THRESHOLD)).await?;
    Ok(rows.chunk_by(|a, b| a.agent_id == b.agent_id).map(to_agent).filter(|agent| !agent.queues.is_empty()).collect())
}

impl Board {
    /// Sends each affected person one notification for each agent that has become absent.
    pub async fn announce_absent_agents(&self) -> Result<()> {
        let rows = agents::list_stalled_queues(&mut *self.database().read().await?, UnixMillis::ago(ABSENCE_THRESHOLD))
            .await?;
        for queues in rows.chunk_by(|a, b| a.agent_id == b.agent_id) {
            let StalledQueueRow { agent_id: Some(agent), agent_name: Some(name), is_failing, .. } = &queues[0] else {
                continue;
            };
            let mut tx = self.database().write().await?;
            if !agents::set_absence_announced(tx.conn(), *agent, true).await? {
                continue;
            }
            let mut recipients = BTreeSet::new();
            for queue in queues {
                recipients.extend(members::list_waiting_for(tx.conn(), queue.project_id, *agent).await?);
            }
            let title = format!("{name} {}", if *is_failing { "cannot work" } else { "is not running" });
            let link = CallToAction { label: "See its tasks".into(), payload: "/".into() };
            let notification =
                NotificationRow::new(title, "Tasks are waiting for it.".into(), Severity::Warning, vec![link]);
            NotificationRow { wait_id: Some(agent.raw()), ..notification }
                .send(&mut tx, recipients.into_iter().collect())
                .await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// Marks the notifications about the absence of `agent` as read, and lets its next absence be announced.
    pub(super) async fn clear_absence(&self, agent: AgentId) -> Result<()> {
        let mut tx = self.database().write().await?;
        agents::set_absence_announced(tx.conn(), agent, false).await?;
        for actor in notifications::mark_absence_read(tx.conn(), agent).await? {
            tx.publish_on_commit(ChangeEvent::NotificationsChanged(actor));
        }
        tx.commit().await
    }
}
