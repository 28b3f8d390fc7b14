//! Tool definitions, their steps and their errors.

use std::{fmt, rc::Rc};

use futures::{FutureExt, future::LocalBoxFuture};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::Abort;

pub(super) type StepFuture<T> = LocalBoxFuture<'static, Result<T, ToolError>>;
type StepFn<I, C, T> = Box<dyn Fn(Rc<Call<I, C>>) -> StepFuture<T>>;
type Parser<I> = Box<dyn Fn(Value) -> Result<I, ToolError>>;
/// Returns a call's idempotency key and its input as canonical JSON.
type KeyFn<I, C> = Box<dyn Fn(&Call<I, C>) -> Option<(String, String)>>;
type Verifier<I, O, C> = Box<dyn Fn(Rc<Call<I, C>>, O) -> StepFuture<bool>>;

/// Why a call did not succeed. The agent receives its code and message.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolError {
    /// One of this type's constants, or an application-defined code.
    pub code: String,
    /// An explanation for the agent.
    pub message: String,
}

impl ToolError {
    /// The input failed validation.
    pub const INVALID_INPUT: &str = "invalid_input";
    /// `authorize` returned `false`.
    pub const AUTHORIZATION_DENIED: &str = "authorization_denied";
    /// `confirm` returned `false`.
    pub const CONFIRMATION_DECLINED: &str = "confirmation_declined";
    /// The caller aborted before `execute`.
    pub const CANCELLED: &str = "cancelled";
    /// `verify` returned `false` or failed.
    pub const VERIFICATION_FAILED: &str = "verification_failed";
    /// The effect may or may not have happened.
    pub const OUTCOME_UNKNOWN: &str = "outcome_unknown";
    /// `recover` found that an interrupted call had no effect.
    pub const NOT_APPLIED: &str = "not_applied";

    /// Creates an error for a failure that certainly had no effect.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    /// Creates an error for a failure that may have had an effect, such as a lost response. If `execute` returns it,
    /// `recover` runs.
    pub fn ambiguous(message: impl Into<String>) -> Self {
        Self::new(Self::OUTCOME_UNKNOWN, message)
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ToolError {}

/// The result of checking authoritative state for a call with an unknown outcome.
pub enum Recovery<O> {
    /// It took effect, with this output.
    Recovered(O),
    /// It had no effect.
    NotApplied,
    /// The outcome cannot be determined.
    Unknown,
}

/// The argument of each of a tool's steps.
pub struct Call<I, C> {
    /// The validated input.
    pub input: I,
    /// The value that the guard's `context` returned.
    pub context: C,
    /// The call's abort signal. The guard observes it until `execute` starts; after that, the tool may observe it.
    pub abort: Abort,
}

/// Hints that the browser passes on to the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Annotations {
    /// The tool changes nothing.
    #[serde(rename = "readOnlyHint")]
    pub read_only: bool,
    /// The output contains text from untrusted authors.
    #[serde(rename = "untrustedContentHint")]
    pub untrusted_content: bool,
    /// Its effect is hard to undo.
    #[serde(rename = "consequentialHint")]
    pub consequential: bool,
}

/// A tool as an agent sees it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    /// The tool's name, which must be unique on the page.
    pub name: String,
    /// What it does, and when to call it.
    pub description: String,
    /// A JSON Schema. It informs the agent; the input's type is what validates.
    pub input_schema: Value,
    /// Hints about the tool's behavior.
    pub annotations: Annotations,
}

/// A tool with input `I` and output `O`, for a guard whose context is `C`.
pub struct Tool<I, O, C> {
    pub(super) description: Description,
    pub(super) parse: Parser<I>,
    execute: StepFn<I, C, O>,
    authorize: Option<StepFn<I, C, bool>>,
    confirm: Option<StepFn<I, C, bool>>,
    key: Option<KeyFn<I, C>>,
    recover: Option<StepFn<I, C, Recovery<O>>>,
    verify: Option<Verifier<I, O, C>>,
}

fn box_step<I: 'static, C: 'static, T: 'static>(
    step: impl AsyncFn(&Call<I, C>) -> Result<T, ToolError> + 'static,
) -> StepFn<I, C, T> {
    let step = Rc::new(step);
    Box::new(move |call| {
        let step = step.clone();
        async move { step(&call).await }.boxed_local()
    })
}

impl<I: 'static, O: 'static, C: 'static> Tool<I, O, C> {
    /// Creates a tool whose input is deserialized by serde.
    pub fn new(
        name: &str,
        description: &str,
        input_schema: Value,
        execute: impl AsyncFn(&Call<I, C>) -> Result<O, ToolError> + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
    {
        let parse = |input| {
            serde_json::from_value(input).map_err(|error| ToolError::new(ToolError::INVALID_INPUT, error.to_string()))
        };
        Self::with_parser(name, description, input_schema, parse, execute)
    }

    /// Creates a tool whose input is parsed by `parse`, for extra validation or defaults.
    pub fn with_parser(
        name: &str,
        description: &str,
        input_schema: Value,
        parse: impl Fn(Value) -> Result<I, ToolError> + 'static,
        execute: impl AsyncFn(&Call<I, C>) -> Result<O, ToolError> + 'static,
    ) -> Self {
        Self {
            description: Description {
                name: name.into(),
                description: description.into(),
                input_schema,
                annotations: Annotations::default(),
            },
            parse: Box::new(parse),
            execute: box_step(execute),
            authorize: None,
            confirm: None,
            key: None,
            recover: None,
            verify: None,
        }
    }

    /// Sets the hints for the agent.
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        self.description.annotations = annotations;
        self
    }

    /// Sets the step that returns `true` if the caller may make the call. It runs on replays too.
    pub fn authorize(self, step: impl AsyncFn(&Call<I, C>) -> Result<bool, ToolError> + 'static) -> Self {
        Self { authorize: Some(box_step(step)), ..self }
    }

    /// Sets the step that asks the user for confirmation. It runs only before a new effect, and an abort drops its
    /// future.
    pub fn confirm(self, step: impl AsyncFn(&Call<I, C>) -> Result<bool, ToolError> + 'static) -> Self {
        Self { confirm: Some(box_step(step)), ..self }
    }

    /// Sets the function that derives a call's idempotency key. Calls with the same key have one effect. Include the
    /// user's id if users can change within a tab.
    pub fn idempotency_key(self, key: impl Fn(&Call<I, C>) -> Option<String> + 'static) -> Self
    where
        I: Serialize,
    {
        let to_canonical_json = |input: &I| {
            let mut input = serde_json::to_value(input).unwrap_or_default();
            input.sort_all_objects();
            input.to_string()
        };
        Self { key: Some(Box::new(move |call| Some((key(call)?, to_canonical_json(&call.input))))), ..self }
    }

    /// Sets the step that reads authoritative state when an outcome is unknown. An error counts as
    /// [`Recovery::Unknown`].
    pub fn recover(self, step: impl AsyncFn(&Call<I, C>) -> Result<Recovery<O>, ToolError> + 'static) -> Self {
        Self { recover: Some(box_step(step)), ..self }
    }

    /// Sets the step that checks the output against authoritative state. It runs on replays too.
    pub fn verify(self, step: impl AsyncFn(&Call<I, C>, &O) -> Result<bool, ToolError> + 'static) -> Self {
        let step = Rc::new(step);
        let verify: Verifier<I, O, C> = Box::new(move |call, output| {
            let step = step.clone();
            async move { step(&call, &output).await }.boxed_local()
        });
        Self { verify: Some(verify), ..self }
    }
}

/// One call's type-erased steps, so that the guard's logic is compiled only once.
pub(super) trait ErasedSteps {
    fn authorize(&self) -> Option<StepFuture<bool>>;
    fn idempotency_key(&self) -> Option<(String, String)>;
    fn confirm(&self) -> Option<StepFuture<bool>>;
    fn execute(&self) -> StepFuture<Value>;
    fn recover(&self) -> Option<StepFuture<Recovery<Value>>>;
    fn verify(&self, output: Value) -> Option<StepFuture<bool>>;
}

/// A call together with its tool.
pub(super) struct BoundCall<I, O, C> {
    pub tool: Rc<Tool<I, O, C>>,
    pub call: Rc<Call<I, C>>,
}

fn to_json(output: impl Serialize) -> Result<Value, ToolError> {
    serde_json::to_value(output).map_err(|error| ToolError::ambiguous(format!("The output is not JSON: {error}.")))
}

impl<I: 'static, O: Serialize + DeserializeOwned + 'static, C: 'static> ErasedSteps for BoundCall<I, O, C> {
    fn authorize(&self) -> Option<StepFuture<bool>> {
        Some(self.tool.authorize.as_ref()?(self.call.clone()))
    }

    fn idempotency_key(&self) -> Option<(String, String)> {
        self.tool.key.as_ref()?(&self.call)
    }

    fn confirm(&self) -> Option<StepFuture<bool>> {
        Some(self.tool.confirm.as_ref()?(self.call.clone()))
    }

    fn execute(&self) -> StepFuture<Value> {
        (self.tool.execute)(self.call.clone()).map(|output| to_json(output?)).boxed_local()
    }

    fn recover(&self) -> Option<StepFuture<Recovery<Value>>> {
        let erase_type = |recovery: Result<_, _>| match recovery? {
            Recovery::Recovered(output) => to_json(output).map(Recovery::Recovered),
            Recovery::NotApplied => Ok(Recovery::NotApplied),
            Recovery::Unknown => Ok(Recovery::Unknown),
        };
        Some(self.tool.recover.as_ref()?(self.call.clone()).map(erase_type).boxed_local())
    }

    fn verify(&self, output: Value) -> Option<StepFuture<bool>> {
        let verify = self.tool.verify.as_ref()?;
        Some(
            serde_json::from_value(output)
                .map_or_else(|_| async { Ok(false) }.boxed_local(), |output| verify(self.call.clone(), output)),
        )
    }
}
