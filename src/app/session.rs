//! The signed-in user's session, shared as context.

use std::{sync::Arc, time::Duration};

use futures::future::BoxFuture;
use leptos::prelude::*;

use crate::{
    api,
    hooks::{PollOptions, Query},
    model::{ErrorCode, MemberRole, ProjectId, ProjectLink, RequestFuture, Topic, Viewer},
};

/// Long, because the viewer rarely changes and a push message announces each change.
const SESSION_POLL_INTERVAL: Duration = Duration::from_hours(24);

/// Creates a query for the signed-in user and their projects.
pub fn use_viewer_query() -> Query<Option<Arc<Viewer>>> {
    Query::new_optional(Topic::Account, PollOptions::default().interval(SESSION_POLL_INTERVAL), api::get_viewer)
}

/// Context with the query for the signed-in user.
#[derive(Clone, Copy)]
pub struct Session(Query<Option<Arc<Viewer>>>);

impl Session {
    /// Starts the query and provides the session as context.
    pub fn provide() -> Self {
        let session = Self(use_viewer_query());
        provide_context(session);
        session
    }

    /// Resolves when the initial load has finished.
    pub fn wait_until_loaded(self) -> BoxFuture<'static, ()> {
        self.0.wait_until_loaded()
    }

    /// Returns the last loaded viewer, even if the session has since expired.
    pub fn viewer(self) -> Option<Arc<Viewer>> {
        self.0.with(Clone::clone)
    }

    /// Returns the viewer, or `None` once the server has responded with `Unauthenticated`.
    pub fn authenticated_viewer(self) -> Option<Arc<Viewer>> {
        self.viewer().filter(|_| self.0.error().is_none_or(|error| error.code != ErrorCode::Unauthenticated))
    }

    /// Returns the viewer's project `id`, or `None` if they are not a member or it is archived.
    pub fn find_project(self, id: ProjectId) -> Option<ProjectLink> {
        self.viewer()?.projects.iter().find(|project| project.id == id).cloned()
    }

    /// Returns `true` unless the viewer has at least the member role in the active project `id`.
    pub fn is_read_only_in(self, id: ProjectId) -> bool {
        self.find_project(id).is_none_or(|project| project.role < MemberRole::Member)
    }

    pub fn reload(self) -> RequestFuture {
        self.0.refetch()
    }
}

pub fn use_session() -> Session {
    expect_context()
}
