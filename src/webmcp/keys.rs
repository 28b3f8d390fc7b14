//! Idempotency keys: their stored state, and a lock for each key in flight.

use std::{
    cell::RefCell,
    hash::{DefaultHasher, Hasher},
    rc::Rc,
};

use futures::{FutureExt, channel::oneshot, future::Shared};
use serde_json::{Value, json};

use super::{Host, ToolError};

type CallResult = Result<Value, ToolError>;

/// Stores key states in the [`Host`], and tracks the keys whose calls are in flight.
pub struct KeyStore {
    host: Rc<dyn Host>,
    in_flight: RefCell<Vec<(Key, Shared<oneshot::Receiver<CallResult>>)>>,
}

#[derive(Clone)]
pub struct Key {
    name: String,
    /// A hash of the call's input, so that the input itself is never stored.
    input_hash: String,
}

/// The stored state of an idempotency key.
pub enum KeyState {
    Unused,
    /// `execute` started, and may have taken effect.
    Started,
    Done(Value),
}

pub enum KeyAcquisition<'a> {
    Locked(KeyLock<'a>),
    /// The outcome of an identical call that was in flight.
    Shared(CallResult),
}

/// Exclusive access to a key, which is released on drop.
pub struct KeyLock<'a> {
    keys: &'a KeyStore,
    key: Key,
    followers: Option<oneshot::Sender<CallResult>>,
}

fn key_reuse_error() -> ToolError {
    ToolError::new(ToolError::INVALID_INPUT, "This idempotency key was already used with other input.")
}

impl KeyStore {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Self { host, in_flight: RefCell::default() }
    }

    /// Locks `key` for `tool`, or waits for the outcome of the call that holds it. Fails if that call's `input`
    /// differs.
    pub async fn acquire(&self, tool: &str, key: &str, input: &str) -> Result<KeyAcquisition<'_>, ToolError> {
        let mut hasher = DefaultHasher::new();
        hasher.write(input.as_bytes());
        let key = Key { name: json!(["webmcp", tool, key]).to_string(), input_hash: hasher.finish().to_string() };
        loop {
            let leader = self.in_flight.borrow().iter().find(|(locked_key, _)| locked_key.name == key.name).cloned();
            let Some((locked_key, outcome)) = leader else { break };
            if locked_key.input_hash != key.input_hash {
                return Err(key_reuse_error());
            }
            // A leader that was aborted or dropped sends no outcome, so this call tries to lock the key again.
            if let Ok(outcome) = outcome.await {
                return Ok(KeyAcquisition::Shared(outcome));
            }
        }
        let (followers, outcome) = oneshot::channel();
        self.in_flight.borrow_mut().push((key.clone(), outcome.shared()));
        Ok(KeyAcquisition::Locked(KeyLock { keys: self, key, followers: Some(followers) }))
    }
}

impl KeyLock<'_> {
    /// Returns the key's stored state. Fails if it was stored for different input.
    pub fn load_state(&self) -> Result<KeyState, ToolError> {
        let Some(record) = self.keys.host.load(&self.key.name) else { return Ok(KeyState::Unused) };
        match serde_json::from_str::<Value>(&record).ok().as_ref().and_then(Value::as_array).map(Vec::as_slice) {
            Some([input, ..]) if *input != self.key.input_hash => Err(key_reuse_error()),
            Some([_, output]) => Ok(KeyState::Done(output.clone())),
            _ => Ok(KeyState::Started),
        }
    }

    /// Stores `state` for the key. Returns `true` on success.
    pub fn save_state(&self, state: KeyState) -> bool {
        let record = match state {
            KeyState::Unused => None,
            KeyState::Started => Some(json!([self.key.input_hash]).to_string()),
            KeyState::Done(output) => Some(json!([self.key.input_hash, output]).to_string()),
        };
        self.keys.host.save(&self.key.name, record.as_deref())
    }

    /// Sends `outcome` to the calls that are waiting for this key, and releases the lock.
    pub fn share_outcome(mut self, outcome: CallResult) {
        if let Some(followers) = self.followers.take() {
            let _ = followers.send(outcome);
        }
    }
}

impl Drop for KeyLock<'_> {
    fn drop(&mut self) {
        self.keys.in_flight.borrow_mut().retain(|(locked_key, _)| locked_key.name != self.key.name);
    }
}
