//! Filtered task lists and board columns, with their caching.

use std::sync::Arc;

use crate::{
    model::{
        BoardColumn, MemberRole, Page, Pagination, ProjectId, Result, Task, TaskFilter, TaskList, TaskScope, Topic,
        Versioned,
    },
    server::{
        board::{Board, Caller},
        cache::{TaskListKey, change_notifier::ChangeKey},
        store::{
            Record,
            task_lists::{TaskListQuery, TaskSummaryRow},
            tasks::TaskRow,
        },
    },
};

const CARDS_PER_COLUMN: u32 = 20;

impl Board {
    pub async fn list_tasks(
        &self,
        caller: &Caller,
        project: ProjectId,
        filter: &TaskFilter,
        pagination: Pagination,
    ) -> Result<Page<Task>> {
        Ok(self.select_page::<TaskRow>(caller, project, filter, pagination).await?.map(Into::into))
    }

    /// Returns a page of summaries of the tasks that match `filter`, with the project's version.
    pub async fn list_task_summaries(
        &self,
        caller: &Caller,
        project: ProjectId,
        filter: &TaskFilter,
        pagination: Pagination,
    ) -> Result<Versioned<TaskList>> {
        self.read_versioned(
            caller,
            Topic::Project(project),
            self.get_cached_summaries(caller, project, filter, pagination),
        )
        .await
    }

    /// Returns the first [`CARDS_PER_COLUMN`] summaries for each of `BoardColumn::ALL`.
    pub async fn list_board_columns(
        &self,
        caller: &Caller,
        project: ProjectId,
        filter: &TaskFilter,
    ) -> Result<Versioned<Vec<TaskList>>> {
        let read_column = async |column: BoardColumn| {
            if filter.column.is_some_and(|selected| selected != column) {
                return Ok(TaskList::default());
            }
            self.get_cached_summaries(
                caller,
                project,
                &TaskFilter { column: Some(column), ..filter.clone() },
                Pagination::first(CARDS_PER_COLUMN),
            )
            .await
        };
        self.read_versioned(
            caller,
            Topic::Project(project),
            futures::future::try_join_all(BoardColumn::ALL.map(read_column)),
        )
        .await
    }

    /// Returns a page of summaries, cached under the project's version.
    ///
    /// A cache hit is not authorized here, so call this only through [`Self::read_versioned`].
    async fn get_cached_summaries(
        &self,
        caller: &Caller,
        project: ProjectId,
        filter: &TaskFilter,
        pagination: Pagination,
    ) -> Result<TaskList> {
        let read = async {
            let page = self.select_page::<TaskSummaryRow>(caller, project, filter, pagination).await?.map(Into::into);
            Ok(Arc::new(TaskList { tasks: page.data, total: page.total }))
        };
        let list = match self.caches().get_version(ChangeKey::Project(project)) {
            Some(version) => {
                self.caches()
                    .task_lists
                    .get_or_insert_async(&(version, build_list_key(caller, project, filter), pagination), read)
                    .await
            }
            None => read.await,
        };
        list.map(Arc::unwrap_or_clone)
    }

    /// Authorizes `caller` and reads a page of the tasks that match `filter`, using a cached total if there is one.
    async fn select_page<R: Record>(
        &self,
        caller: &Caller,
        project: ProjectId,
        filter: &TaskFilter,
        pagination: Pagination,
    ) -> Result<Page<R>> {
        self.authorize(caller, project, MemberRole::Viewer).await?;
        // A search's total is not cached: an edit can change its matches without changing the totals' version.
        let version = self.caches().get_version(ChangeKey::TaskCounts(project)).filter(|_| filter.search.is_empty());
        let key = version.map(|version| (version, build_list_key(caller, project, filter)));
        let total = key.as_ref().and_then(|key| self.caches().task_counts.get(key));
        let selection = TaskListQuery { project, filter, viewer: caller.actor_id(), total };
        let page = selection.fetch_page(&mut *self.database().read().await?, pagination).await?;
        if let Some(key) = key
            && total.is_none()
        {
            self.caches().task_counts.insert(key, page.total);
        }
        Ok(page)
    }
}

/// Returns the cache key for a list. It includes the actor only if the list depends on them.
fn build_list_key(caller: &Caller, project: ProjectId, filter: &TaskFilter) -> TaskListKey {
    (project, filter.clone(), caller.actor_id().filter(|_| filter.shelf == TaskScope::Mine))
}
