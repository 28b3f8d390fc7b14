//! Parses tool input and builds its JSON Schema. Ids default to those in the current route.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    model::{JsonObject, ProjectId, Result, TaskId, TaskRef},
    webmcp::ToolError,
};

/// The project and task ids in the current page's path.
#[derive(Clone, Copy, PartialEq)]
pub struct RouteIds {
    project: Option<ProjectId>,
    task: Option<TaskId>,
}

/// The ids that a tool accepts.
#[derive(Clone, Copy, PartialEq)]
pub enum IdScope {
    OptionalProject,
    Project,
    Task,
}

impl RouteIds {
    pub fn from_path(path: &str) -> Self {
        let segments: Vec<_> = path.split('/').collect();
        let find_id = |index: usize, name| segments.get(index + 1).filter(|_| segments[index] == name);
        Self {
            project: find_id(1, "projects").and_then(|id| id.parse().ok()),
            task: find_id(3, "tasks").and_then(|id| id.parse().ok()),
        }
    }

    /// Builds a tool's input schema from its own `properties`, given as JSON text, and the ids of `scope`.
    ///
    /// An id is required only if the route does not supply it.
    pub fn build_schema(self, scope: IdScope, properties: &str, required: &[&'static str]) -> Value {
        let mut properties = serde_json::from_str::<Value>(properties).unwrap_or_default();
        let mut required = required.to_vec();
        let mut add_id = |name, is_in_route| {
            let description = if is_in_route { "The open page's by default." } else { "From list_tasks." };
            properties[name] = json!({ "type": "string", "description": description });
            required.extend((!is_in_route && scope != IdScope::OptionalProject).then_some(name));
        };
        add_id("project_id", self.project.is_some());
        if scope == IdScope::Task {
            add_id("task_id", self.task.is_some());
        }
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }
}

/// A tool's input object, from which fields are removed as they are parsed.
pub struct InputFields {
    route_ids: RouteIds,
    rest: JsonObject,
}

fn invalid_input(message: String) -> ToolError {
    ToolError::new(ToolError::INVALID_INPUT, message)
}

impl InputFields {
    pub fn new(route_ids: RouteIds, input: Value) -> Result<Self, ToolError> {
        match input {
            Value::Object(rest) => Ok(Self { route_ids, rest }),
            _ => Err(invalid_input("The input must be an object.".into())),
        }
    }

    /// Removes and deserializes the field `name`. Returns `None` if it is missing or null.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, ToolError> {
        serde_json::from_str(&self.rest.remove(name).unwrap_or_default().to_string())
            .map_err(|error| invalid_input(format!("{name} is not valid: {error}.")))
    }

    pub fn take_optional_project(&mut self) -> Result<Option<ProjectId>, ToolError> {
        Ok(self.take("project_id")?.or(self.route_ids.project))
    }

    pub fn take_project(&mut self) -> Result<ProjectId, ToolError> {
        self.take_optional_project()?.ok_or_else(|| invalid_input("project_id is required on this page.".into()))
    }

    pub fn take_task(&mut self) -> Result<TaskRef, ToolError> {
        let project_id = self.take_project()?;
        let task = self.take("task_id")?.or(self.route_ids.task);
        Ok(TaskRef {
            project_id,
            task_id: task.ok_or_else(|| invalid_input("task_id is required on this page.".into()))?,
        })
    }

    /// Removes all remaining fields and deserializes them as one `T`.
    pub fn take_remaining<T: DeserializeOwned>(&mut self) -> Result<T, ToolError> {
        let rest = Value::Object(std::mem::take(&mut self.rest)).to_string();
        serde_json::from_str(&rest).map_err(|error| invalid_input(format!("The input is not valid: {error}.")))
    }

    /// Returns `input`, or an error if any field was not consumed.
    pub fn finish<T>(self, input: T) -> Result<T, ToolError> {
        self.rest.keys().next().map_or(Ok(input), |name| Err(invalid_input(format!("This tool takes no `{name}`."))))
    }
}
