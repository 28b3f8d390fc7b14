//! Uploads files to the REST API with `XMLHttpRequest`: server functions do not stream, and `fetch` reports no progress.

use gloo_timers::callback::Timeout;
use js_sys::Promise;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{FormData, ProgressEvent, XmlHttpRequest};

use super::socket::get_page_setting;
use crate::{
    api::{self, unreachable_server_error},
    client,
    model::{
        DocumentDetails, Done, ErrorCode, Files, KnowledgeBaseId, NewComment, NewTask, ProjectId, Result, Task,
        TaskRef, TaskUpdate, Validator, Version, limits, validate_file_size,
    },
};

/// An upload fails after this long with no progress and no response. Storing its last part in S3 can be slow.
const STALL_TIMEOUT_MILLIS: u32 = 120_000;

/// Posts `comment` on `task`, as a multipart form if there are `files`, and returns the task's update.
pub async fn send_comment(
    task: TaskRef,
    comment: NewComment,
    files: Files,
    cached_version: Option<Version>,
    operation_id: String,
) -> Result<TaskUpdate> {
    if files.files.is_empty() {
        return api::post_comment(task, comment, cached_version, Some(operation_id)).await;
    }
    post_with_files::<Done>(&(task.api_url() + "/comments"), &comment, "attachments", &files, &operation_id).await?;
    api::poll_task(task.project_id, task.task_id, cached_version).await
}

/// Creates `task` in `project`, as a multipart form if there are `files`.
pub async fn send_task(project: ProjectId, task: NewTask, files: Files, operation_id: String) -> Result<Task> {
    if files.files.is_empty() {
        return api::create_task(project, task, Some(operation_id)).await;
    }
    post_with_files(&format!("/ai/actor-projects/{project}/board/items"), &task, "attachments", &files, &operation_id)
        .await
}

pub async fn send_document(
    base: KnowledgeBaseId,
    details: DocumentDetails,
    file: Files,
    operation_id: String,
) -> Result<Done> {
    post_with_files(&format!("/ai/knowledge-bases/{base}/documents"), &details, "file", &file, &operation_id).await
}

/// Validates the size and number of `files`. The server would reject them too, but only after a long upload.
fn check_limits(files: &Files) -> Result<()> {
    let max_file_bytes = get_page_setting("data-max-file-bytes")
        .and_then(|max_file_bytes| max_file_bytes.parse().ok())
        .unwrap_or(u64::MAX);
    files.files.iter().try_for_each(|file| validate_file_size(&file.name(), file.size() as u64, max_file_bytes))?;
    let mut validator = Validator::default();
    validator.validate_max("the_upload", files.files.len(), limits::MAX_FILES_PER_REQUEST, "files");
    validator.finish()
}

/// Posts `fields` and `files` to `url`, and decodes the response or its error.
async fn post_with_files<T: DeserializeOwned>(
    url: &str,
    fields: &impl Serialize,
    file_field: &str,
    files: &Files,
    operation_id: &str,
) -> Result<T> {
    check_limits(files)?;
    let result =
        send_form(url, serde_json::to_value(fields).unwrap_or_default(), file_field, files, operation_id).await;
    match result.map_err(|_| unreachable_server_error())? {
        (200, response) => api::decode_response(response.as_bytes()).map_err(|_| unreachable_server_error()),
        _ if files.cancel.as_ref().is_some_and(|cancel| cancel.aborted()) => {
            Err(ErrorCode::Unreachable.with_message("The upload was cancelled."))
        }
        (_, response) => Err(api::decode_response(response.as_bytes()).unwrap_or_else(|_| unreachable_server_error())),
    }
}

/// Sends a multipart form with `files` under `file_field`. Returns the response's status and body.
async fn send_form(
    url: &str,
    fields: Value,
    file_field: &str,
    files: &Files,
    operation_id: &str,
) -> Result<(u16, String), JsValue> {
    let form = FormData::new()?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        match value {
            Value::Null => {}
            Value::String(text) => form.append_with_str(name, text)?,
            other => form.append_with_str(name, &other.to_string())?,
        }
    }
    files.files.iter().try_for_each(|file| form.append_with_blob(file_field, file))?;

    let request = XmlHttpRequest::new()?;
    request.open("POST", &(client::get_options().base_url.clone() + url))?;
    if let Some(token) = client::get_embed_token() {
        request.set_request_header("Authorization", &format!("Bearer {token}"))?;
    }
    request.set_request_header("Idempotency-Key", operation_id)?;
    let report_progress = files.on_progress.clone();
    let timer_request = request.clone();
    let start_timer = move || {
        let request = timer_request.clone();
        Timeout::new(STALL_TIMEOUT_MILLIS, move || drop(request.abort()))
    };
    let mut timer = start_timer();
    let on_progress = Closure::<dyn FnMut(ProgressEvent)>::new(move |event: ProgressEvent| {
        drop(std::mem::replace(&mut timer, start_timer()));
        report_progress.iter().for_each(|report_progress| report_progress(event.loaded() / event.total().max(1.0)));
    });
    request.upload()?.set_onprogress(Some(on_progress.as_ref().unchecked_ref()));
    let cancel_request = request.clone();
    let on_cancel = Closure::<dyn Fn()>::new(move || drop(cancel_request.abort()));
    files.cancel.iter().for_each(|cancel| cancel.set_onabort(Some(on_cancel.as_ref().unchecked_ref())));

    let load_end = Promise::new(&mut |resolve, _| request.set_onloadend(Some(&resolve)));
    request.send_with_opt_form_data(Some(&form))?;
    JsFuture::from(load_end).await?;
    files.cancel.iter().for_each(|cancel| cancel.set_onabort(None));
    Ok((request.status()?, request.response_text()?.unwrap_or_default()))
}
