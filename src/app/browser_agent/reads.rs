//! The read-only WebMCP tools.

use serde_json::{Value, json};

use super::{
    ToolUser,
    input::{IdScope, InputFields, RouteIds},
};
use crate::{
    api,
    model::{Comment, Error, FileContent, FileRef, ProjectId, ProjectLink, Result, TaskFilter, TaskRef, TaskSnapshot},
    webmcp::{Annotations, Call, Tool, ToolError},
};

const PAGE_SIZE: u32 = 50;

/// The parsed input of a read-only tool.
pub enum ReadRequest {
    Projects,
    Tasks(ProjectId, TaskFilter, u32),
    Task(TaskRef),
    File(TaskRef, FileRef),
}

/// Builds the read-only tools, with ids that default to `route_ids`.
pub fn build_tools(route_ids: RouteIds) -> [Tool<ReadRequest, Value, ToolUser>; 3] {
    let build_tool =
        |name, description, schema, parse_fields: fn(&mut InputFields) -> Result<ReadRequest, ToolError>| {
            let parse = move |input| {
                let mut fields = InputFields::new(route_ids, input)?;
                parse_fields(&mut fields).and_then(|request| fields.finish(request))
            };
            let annotations = Annotations { read_only: true, untrusted_content: true, consequential: false };
            Tool::with_parser(name, description, schema, parse, execute).annotations(annotations)
        };
    let filter_properties = r#"{"search":{"type":"string"},"column":{"type":"string","enum":["needs_you","queued","working","done","stopped"]},"offset":{"type":"integer"}}"#;
    let file_properties =
        r#"{"path":{"type":"string"},"sha256":{"type":"string","description":"Selects a delivered version."}}"#;
    [
        build_tool(
            "list_tasks",
            "Lists a project's tasks, newest first, 50 at a time. Outside a project, and given none, it lists the projects.",
            route_ids.build_schema(IdScope::OptionalProject, filter_properties, &[]),
            |fields| {
                let filter = TaskFilter {
                    search: fields.take("search")?.unwrap_or_default(),
                    column: fields.take("column")?,
                    ..TaskFilter::default()
                };
                let offset = fields.take("offset")?.unwrap_or(0);
                Ok(fields
                    .take_optional_project()?
                    .map_or(ReadRequest::Projects, |project| ReadRequest::Tasks(project, filter, offset)))
            },
        ),
        build_tool(
            "get_task",
            "Returns a task with its open question or approval, deliverables, latest comments and files.",
            route_ids.build_schema(IdScope::Task, "{}", &[]),
            |fields| fields.take_task().map(ReadRequest::Task),
        ),
        build_tool(
            "read_artifact",
            "Reads the first MiB of one of a task's text files.",
            route_ids.build_schema(IdScope::Task, file_properties, &["path"]),
            |fields| Ok(ReadRequest::File(fields.take_task()?, fields.take_remaining()?)),
        ),
    ]
}

/// Fetches the current snapshot of `task`.
pub async fn fetch_snapshot(task: TaskRef) -> Result<std::sync::Arc<TaskSnapshot>> {
    api::poll_task(task.project_id, task.task_id, None).await?.snapshot.ok_or_else(|| Error::not_found("task"))
}

async fn execute(call: &Call<ReadRequest, ToolUser>) -> Result<Value, ToolError> {
    Ok(match &call.input {
        ReadRequest::Projects => {
            let project_to_json =
                |project: &ProjectLink| json!({ "project_id": project.id, "name": project.name, "role": project.role });
            json!({ "projects": call.context.projects.iter().map(project_to_json).collect::<Value>() })
        }
        ReadRequest::Tasks(project, filter, offset) => {
            json!(api::list_tasks(*project, filter.clone(), PAGE_SIZE, *offset).await?.data)
        }
        ReadRequest::Task(task) => {
            let snapshot = fetch_snapshot(*task).await?;
            let comment_to_json = |comment: &Comment| json!({ "author": comment.author.name, "body": comment.body });
            let mut task = json!(snapshot.item);
            if let Some(fields) = task.as_object_mut() {
                fields.shift_remove("description_html");
            }
            task["comments"] = snapshot.comments.comments.iter().map(comment_to_json).collect();
            task["files"] = snapshot.workspace.files.iter().map(|file| file.path.as_str()).collect();
            task
        }
        ReadRequest::File(task, file) => {
            let FileContent { path, mime_type, size_bytes, truncated, content, .. } =
                api::read_task_file(*task, file.clone()).await?;
            let note = content.is_none().then_some("This file is not text. A person can open its download_url.");
            json!({ "note": note, "path": path, "mime_type": mime_type, "size_bytes": size_bytes, "truncated": truncated, "content": content, "download_url": file.download_url(*task) })
        }
    })
}
