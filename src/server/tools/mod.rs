//! The agent tools, shared by HTTP, MCP and the LLM loop. A tool's doc comment is the description that agents read.

mod context;
mod files;
mod handoff;
mod knowledge;
mod messages;
mod tables;
mod tasks;
mod usage;
mod user_input;

use std::{borrow::Cow, sync::LazyLock};

pub use context::{ToolContext, build_tool_request};
use futures::future::BoxFuture;
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::json;
use crate::model::{AgentRole, Error, ErrorCode, Result, ToolDescription, ToolList, UsageReport, parse_task_key, text};

pub const ALL_ROLES: &[AgentRole] =
    &[AgentRole::Coordinator, AgentRole::Executor, AgentRole::Reviewer, AgentRole::Conversation];
const TASK_ROLES: &[AgentRole] = &[AgentRole::Coordinator, AgentRole::Executor, AgentRole::Reviewer];

/// How a tool accesses a task. A tool that reads or writes one requires a `task_key` argument in a chat.
#[derive(Clone, Copy, PartialEq)]
enum TaskAccess {
    None,
    Read,
    Write,
}

/// A tool, implemented on the type of its arguments.
trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const ROLES: &[AgentRole] = ALL_ROLES;
    /// `false` for the tools that the protocol itself needs, which no approval rule may block.
    const USES_APPROVAL_POLICY: bool = true;
    const TASK_ACCESS: TaskAccess = TaskAccess::None;
    const ENDS_TURN: bool = false;

    fn parse_arguments(arguments: &Value) -> Result<Self> {
        json::deserialize(arguments)
    }

    /// Rejects a call that is forbidden by its role and arguments alone, before the approval policy is evaluated.
    fn authorize(&self, _role: AgentRole) -> Result<()> {
        Ok(())
    }

    /// Rejects, without writing, a call that `run` would reject. Called before a person is asked to approve it.
    fn validate(self, _context: &mut ToolContext<'_>) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Executes the call. After an error, the caller rolls back what it wrote.
    fn run(self, context: &mut ToolContext<'_>) -> impl Future<Output = Result<Value>> + Send;
}

/// The object-safe form of [`Tool`].
trait DynTool: Send {
    fn validate<'a>(self: Box<Self>, context: &'a mut ToolContext<'_>) -> BoxFuture<'a, Result<()>>;
    fn run<'a>(self: Box<Self>, context: &'a mut ToolContext<'_>) -> BoxFuture<'a, Result<Value>>;
}

impl<T: Tool> DynTool for T {
    fn validate<'a>(self: Box<Self>, context: &'a mut ToolContext<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(Tool::validate(*self, context))
    }

    fn run<'a>(self: Box<Self>, context: &'a mut ToolContext<'_>) -> BoxFuture<'a, Result<Value>> {
        Box::pin(Tool::run(*self, context))
    }
}

/// A tool call whose arguments have been deserialized.
pub struct ParsedToolCall {
    call: Box<dyn DynTool>,
    /// From the `task_key` argument.
    task_number: Option<i64>,
}

type ArgumentParser = fn(AgentRole, &Value) -> Result<Box<dyn DynTool>>;

/// A tool's metadata, schema and argument parser.
pub struct ToolDefinition {
    pub name: &'static str,
    roles: &'static [AgentRole],
    pub uses_approval_policy: bool,
    task_access: TaskAccess,
    pub ends_turn: bool,
    schema: fn() -> schemars::Schema,
    parse_arguments: ArgumentParser,
}

const fn define_tool<T: Tool>() -> ToolDefinition {
    ToolDefinition {
        name: T::NAME,
        roles: T::ROLES,
        uses_approval_policy: T::USES_APPROVAL_POLICY,
        task_access: T::TASK_ACCESS,
        ends_turn: T::ENDS_TURN,
        schema: || {
            SchemaSettings::default()
                .with(|settings| settings.inline_subschemas = true)
                .with_transform(RecursiveTransform(remove_format))
                .into_generator()
                .into_root_schema_for::<T>()
        },
        parse_arguments: |role, arguments| {
            let call = T::parse_arguments(arguments)?;
            call.authorize(role)?;
            Ok(Box::new(call))
        },
    }
}

/// Removes `format` from `schema`. Formats such as `uint32` are specific to Rust, and strict clients reject them.
fn remove_format(schema: &mut schemars::Schema) {
    schema.remove("format");
}

static TOOLS: &[ToolDefinition] = &[
    define_tool::<tasks::GetProjectTask>(),
    define_tool::<tasks::ListThreads>(),
    define_tool::<tasks::ListProjectTasks>(),
    define_tool::<tasks::Heartbeat>(),
    define_tool::<tasks::CreateProjectTask>(),
    define_tool::<handoff::UpdateProjectTask>(),
    define_tool::<handoff::AssignProjectTask>(),
    define_tool::<handoff::FinishAssignment>(),
    define_tool::<handoff::AbortTask>(),
    define_tool::<user_input::AskUser>(),
    define_tool::<user_input::RequestApproval>(),
    define_tool::<files::ReadFile>(),
    define_tool::<files::WriteFile>(),
    define_tool::<files::AppendFile>(),
    define_tool::<files::EditFile>(),
    define_tool::<files::ListDirectory>(),
    define_tool::<tables::QueryTables>(),
    define_tool::<messages::LogMessage>(),
    define_tool::<messages::PostComment>(),
    define_tool::<messages::ResolveComments>(),
    define_tool::<messages::Notify>(),
    define_tool::<messages::Reply>(),
    define_tool::<knowledge::SearchKnowledge>(),
    define_tool::<UsageReport>(),
];

/// Returns the tool called `name`, or `NotFound`.
pub fn find(name: &str) -> Result<&'static ToolDefinition> {
    TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
        ErrorCode::NotFound.with_message(format!(
            "There is no tool `{}`. GET /agent/tools lists them.",
            text::truncate_chars(name, 80)
        ))
    })
}

pub fn list() -> &'static ToolList {
    static LIST: LazyLock<ToolList> =
        LazyLock::new(|| ToolList { tools: TOOLS.iter().map(ToolDefinition::describe).collect() });
    &LIST
}

impl ToolDefinition {
    /// Checks that `role` may call this tool, extracts `task_key` and deserializes the remaining `arguments`.
    pub fn parse(&self, role: AgentRole, arguments: &Value) -> Result<ParsedToolCall> {
        if !self.roles.contains(&role) {
            return Err(role.build_forbidden_error(&format!("call {}", self.name)));
        }
        let mut arguments = Cow::Borrowed(arguments);
        let mut task_number = None;
        if self.task_access != TaskAccess::None && arguments.get("task_key").is_some() {
            let key = arguments.to_mut().as_object_mut().and_then(|fields| fields.remove("task_key"));
            let key = key.filter(|key| !key.is_null() && key != "");
            task_number = key.map(|key| parse_task_key(key.as_str().unwrap_or_default())).transpose()?;
        }
        if self.task_access != TaskAccess::None && role == AgentRole::Conversation && task_number.is_none() {
            return Err(Error::invalid("task_key", "is required in a chat, which has no task or files of its own"));
        }
        Ok(ParsedToolCall { call: (self.parse_arguments)(role, &arguments)?, task_number })
    }

    pub fn is_heartbeat(&self) -> bool {
        self.name == tasks::Heartbeat::NAME
    }

    fn describe(&self) -> ToolDescription {
        let mut schema = (self.schema)();
        schema.remove("title");
        schema.remove("$schema");
        // Some providers reject an object without `properties`.
        let properties = schema.ensure_object().entry("properties").or_insert(json!({}));
        if self.task_access != TaskAccess::None {
            properties["task_key"] =
                json!({ "type": "string", "description": "In a chat: the task, such as TASK-12." });
        }
        let description = schema.remove("description");
        ToolDescription {
            name: self.name.into(),
            description: text::join_lines(description.as_ref().and_then(Value::as_str).unwrap_or_default()),
            roles: self.roles.into(),
            input_schema: schema.to_value(),
        }
    }
}
