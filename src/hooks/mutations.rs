//! Sends mutations with idempotency keys, so that a retry never applies one twice.

use std::sync::{Arc, Mutex};

use futures::{FutureExt, channel::oneshot};
use leptos::{prelude::*, task::spawn_local};
use or_poisoned::OrPoisoned;

use super::upload::{send_comment, send_document, send_task};
use crate::{
    api::{self, unreachable_server_error},
    client::draft_storage,
    model::{
        DocumentDetails, Done, Error, Files, KnowledgeBaseId, NewComment, NewTask, ProjectId, RequestFuture, Result,
        Task, TaskAction, TaskRef,
    },
};

/// Sends mutations so that each is applied once, even if its response is lost or its component is unmounted.
#[derive(Clone, Copy)]
pub struct Mutations(StoredValue<UnconfirmedRequests>);

/// The requests whose outcome is unknown. Each is one line: its operation id, then its fingerprint.
#[derive(Clone, Default)]
struct UnconfirmedRequests {
    lines: Arc<Mutex<String>>,
    /// The `sessionStorage` key under which `lines` is persisted, if any.
    storage_key: Option<String>,
}

impl UnconfirmedRequests {
    /// Applies `update` to `lines`, reading and writing the tab's storage if there is a `storage_key`.
    fn update(&self, update: &mut dyn FnMut(&mut String)) {
        let mut lines = self.lines.lock().or_poisoned();
        if let Some(stored) = self.storage_key.as_deref().and_then(draft_storage::get) {
            *lines = stored;
        }
        update(&mut lines);
        if let Some(key) = &self.storage_key {
            draft_storage::set(key, &lines);
        }
    }

    /// Returns the operation id of `request`, which is new unless the request is unconfirmed.
    fn get_or_create_id(&self, request: &str) -> String {
        let request = request.replace('\n', " ");
        let mut id = new_operation_id();
        self.update(&mut |lines| match lines.split('\n').find(|line| line.get(id.len()..) == Some(&request)) {
            Some(line) => id = line[..id.len()].into(),
            None => lines.extend([&id, &request, "\n"]),
        });
        id
    }

    /// Discards all operation ids after a success, and only `id` after a client error. Other errors leave it for a
    /// retry.
    fn record_outcome(&self, id: &str, error: Option<&Error>) {
        self.update(&mut |lines| match error {
            // After a success, an identical later request is a new operation.
            None => lines.clear(),
            Some(error) if error.is_client_error() => {
                *lines = lines.split_inclusive('\n').filter(|line| !line.starts_with(id)).collect();
            }
            Some(_) => {}
        });
    }
}

impl Mutations {
    /// Keeps unconfirmed requests in memory only, for those that may contain secrets.
    pub fn new() -> Self {
        Self(StoredValue::default())
    }

    /// Keeps the unconfirmed requests about `subject` in the tab's storage, so that a draft can be resent after a
    /// reload.
    pub fn persistent(subject: &dyn std::fmt::Display) -> Self {
        Self(StoredValue::new(UnconfirmedRequests {
            storage_key: Some(format!("unconfirmed:{subject}")),
            ..Default::default()
        }))
    }

    /// Calls `send` with an operation id. A retry of an unconfirmed `request`, which is a fingerprint, gets the same
    /// id.
    pub fn send<T: 'static>(
        self,
        request: String,
        send: impl AsyncFnOnce(String) -> Result<T> + 'static,
    ) -> RequestFuture<T> {
        let unconfirmed = self.0.get_value();
        let operation_id = unconfirmed.get_or_create_id(&request);
        spawn_detached(async move {
            let result = send(operation_id.clone()).await;
            unconfirmed.record_outcome(&operation_id, result.as_ref().err());
            result
        })
    }

    pub fn create_task(self, project: ProjectId, task: NewTask, files: Files) -> RequestFuture<Task> {
        self.send(fingerprint_request(&(project, &task), &files.files), async move |id| {
            send_task(project, task, files, id).await
        })
    }

    pub fn add_document(self, base: KnowledgeBaseId, details: DocumentDetails, file: Files) -> RequestFuture<Done> {
        self.send(fingerprint_request(&(base, &details), &file.files), async move |id| {
            send_document(base, details, file, id).await
        })
    }

    /// Applies `action` to `task`, then runs `refetch` for the list that shows it.
    pub fn act_on_task(self, task: TaskRef, action: TaskAction, refetch: Callback<(), RequestFuture>) -> RequestFuture {
        let request = fingerprint_request(&(task, &action), &[]);
        let mutation = self.send(request, async move |id| {
            api::act_on_task(task, action, None, Some(id)).await?;
            Ok(())
        });
        then_refetch(mutation, refetch)
    }

    /// Posts `comment` with `files` on `task`, then runs `refetch` for the list that shows it.
    pub fn post_comment(
        self,
        task: TaskRef,
        comment: NewComment,
        files: Files,
        refetch: Callback<(), RequestFuture>,
    ) -> RequestFuture {
        let request = fingerprint_request(&(task, &comment), &files.files);
        let mutation = self.send(request, async move |id| {
            send_comment(task, comment, files, None, id).await?;
            Ok(())
        });
        then_refetch(mutation, refetch)
    }
}

/// Returns a random idempotency key of 24 hexadecimal digits.
pub fn new_operation_id() -> String {
    let random_u32 = || (js_sys::Math::random() * f64::from(u32::MAX)) as u32;
    format!("{:08x}{:08x}{:08x}", random_u32(), random_u32(), random_u32())
}

/// Spawns `future`, so that it completes even if the returned future is dropped. Dropping a server function's future
/// would abort its request.
pub fn spawn_detached<T: 'static>(future: impl Future<Output = Result<T>> + 'static) -> RequestFuture<T> {
    let (sender, receiver) = oneshot::channel();
    spawn_local(future.map(|result| drop(sender.send(result))));
    receiver.map(|result| result.unwrap_or_else(|_| Err(unreachable_server_error()))).boxed_local()
}

/// Awaits `mutation`, then `refetch`. A failed refetch does not fail the mutation: the query reports that error itself.
pub fn then_refetch<T: 'static>(
    mutation: impl Future<Output = Result<T>> + 'static,
    refetch: Callback<(), RequestFuture>,
) -> RequestFuture<T> {
    spawn_detached(async move {
        let output = mutation.await?;
        if let Some(fetch) = refetch.try_run(()) {
            let _ = fetch.await;
        }
        Ok(output)
    })
}

/// Returns a string that identifies `request` together with the names, sizes and modification times of `files`.
pub fn fingerprint_request(request: &impl serde::Serialize, files: &[web_sys::File]) -> String {
    let mut fingerprint = serde_json::to_string(request).unwrap_or_default();
    for file in files {
        fingerprint += &format!("|{}:{}:{}", file.name(), file.size() as u64, file.last_modified() as u64);
    }
    fingerprint
}
