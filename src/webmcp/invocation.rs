//! Runs one call: validate, get context, authorize, look up the key, confirm, execute, replay or recover, verify, store.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{
    Abort, Phase, Recovery, Resolution, ToolError,
    activity::ProgressPublisher,
    guard::GuardCore,
    keys::{KeyAcquisition, KeyLock, KeyState},
    tool::{ErasedSteps, StepFuture},
};

type Result<T> = std::result::Result<T, ToolError>;

/// Runs a call of the tool `name`, and returns its output or its error as JSON. `prepare` parses the input and gets the
/// context.
pub async fn run_call(
    core: Rc<GuardCore>,
    name: String,
    prepare: StepFuture<Box<dyn ErasedSteps>>,
    abort: Abort,
) -> Value {
    let mut call = RunningCall { progress: ProgressPublisher::start(core.lifecycle.clone(), name.clone()), abort };
    let outcome = call.run_guarded(&core, &name, prepare).await;
    call.progress.set_phase(match outcome.as_ref().map_err(|error| error.code.as_str()) {
        Ok(_) => Phase::Succeeded,
        Err(ToolError::CONFIRMATION_DECLINED | ToolError::CANCELLED) => Phase::Declined,
        Err(ToolError::OUTCOME_UNKNOWN) => Phase::Unknown,
        Err(_) => Phase::Failed,
    });
    outcome.unwrap_or_else(|error| json!({ "isError": true, "code": error.code, "message": error.message }))
}

struct RunningCall {
    progress: ProgressPublisher,
    abort: Abort,
}

impl RunningCall {
    async fn unless_aborted<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = || Err(ToolError::new(ToolError::CANCELLED, "The call was cancelled before it ran."));
        self.abort.unless_aborted(step).await.unwrap_or_else(cancelled)
    }

    /// Authorizes the call, then runs it under the lock of its idempotency key, if it has one.
    async fn run_guarded(
        &mut self,
        core: &GuardCore,
        name: &str,
        prepare: StepFuture<Box<dyn ErasedSteps>>,
    ) -> Result<Value> {
        let steps = &*self.unless_aborted(prepare).await?;
        if let Some(authorize) = steps.authorize()
            && !self.unless_aborted(authorize).await?
        {
            return Err(ToolError::new(
                ToolError::AUTHORIZATION_DENIED,
                "The person who is signed in may not do this.",
            ));
        }
        let Some((key, input)) = steps.idempotency_key() else { return self.execute_or_replay(steps, None).await };
        let mut output = match self.unless_aborted(core.keys.acquire(name, &key, &input)).await? {
            KeyAcquisition::Shared(outcome) => self.verify_output(steps, outcome?, Resolution::Replayed).await,
            KeyAcquisition::Locked(lock) => {
                let outcome = self.execute_or_replay(steps, Some(&lock)).await;
                if let Ok(output) = &outcome {
                    // If this fails, the key stays `Started` and a retry runs `recover`.
                    lock.save_state(KeyState::Done(output.clone()));
                }
                if !outcome.as_ref().is_err_and(|error| error.code == ToolError::CANCELLED) {
                    lock.share_outcome(outcome.clone());
                }
                outcome
            }
        }?;
        if let Some(fields) = output.as_object_mut() {
            fields.entry("resolution").or_insert(json!(self.progress.resolution()));
        }
        Ok(output)
    }

    /// Replays or recovers an earlier call with the key of `lock`. If none took effect, confirms and executes this one.
    async fn execute_or_replay(&mut self, steps: &dyn ErasedSteps, lock: Option<&KeyLock<'_>>) -> Result<Value> {
        let save_state = |state| lock.is_none_or(|lock| lock.save_state(state));
        match lock.map_or(Ok(KeyState::Unused), KeyLock::load_state)? {
            KeyState::Unused => {}
            KeyState::Done(output) => return self.verify_output(steps, output, Resolution::Replayed).await,
            KeyState::Started => match recover_outcome(steps).await {
                Recovery::Recovered(output) => return self.verify_output(steps, output, Resolution::Recovered).await,
                Recovery::NotApplied => {
                    save_state(KeyState::Unused);
                }
                Recovery::Unknown => {
                    return Err(unknown_outcome_error("An earlier call with this key was interrupted."));
                }
            },
        }

        if let Some(confirm) = steps.confirm() {
            self.progress.set_phase(Phase::AwaitingConfirmation);
            if !self.unless_aborted(confirm).await? {
                return Err(ToolError::new(
                    ToolError::CONFIRMATION_DECLINED,
                    "The person declined. Nothing was changed.",
                ));
            }
            self.progress.set_phase(Phase::Running);
        }
        self.unless_aborted(async { Ok(()) }).await?;
        if !save_state(KeyState::Started) {
            return Err(ToolError::new(
                "storage_failed",
                "The browser cannot store the idempotency key, so nothing was run.",
            ));
        }
        let failure = match steps.execute().await {
            Ok(output) => return self.verify_output(steps, output, Resolution::Executed).await,
            Err(error) if error.code != ToolError::OUTCOME_UNKNOWN => error,
            Err(error) => match recover_outcome(steps).await {
                Recovery::Recovered(output) => return self.verify_output(steps, output, Resolution::Recovered).await,
                Recovery::NotApplied => ToolError::new(ToolError::NOT_APPLIED, format!("{error} It had no effect.")),
                Recovery::Unknown => return Err(unknown_outcome_error(&error.message)),
            },
        };
        save_state(KeyState::Unused);
        Err(failure)
    }

    /// Publishes `resolution`, and returns `output` unless the tool's `verify` step rejects it.
    async fn verify_output(&mut self, steps: &dyn ErasedSteps, output: Value, resolution: Resolution) -> Result<Value> {
        self.progress.set_resolution(resolution);
        let Some(verify) = steps.verify(output.clone()) else { return Ok(output) };
        let reason = match verify.await {
            Ok(true) => {
                self.progress.mark_verified();
                return Ok(output);
            }
            Ok(false) => "The result does not match the application's state.".into(),
            Err(error) if error.code == ToolError::OUTCOME_UNKNOWN => {
                return Err(unknown_outcome_error(&error.message));
            }
            Err(error) => error.message,
        };
        Err(ToolError::new(ToolError::VERIFICATION_FAILED, reason))
    }
}

async fn recover_outcome(steps: &dyn ErasedSteps) -> Recovery<Value> {
    match steps.recover() {
        Some(recover) => recover.await.unwrap_or(Recovery::Unknown),
        None => Recovery::Unknown,
    }
}

fn unknown_outcome_error(reason: &str) -> ToolError {
    ToolError::ambiguous(format!("{reason} It may or may not have taken effect. Do not repeat it under a new key."))
}
