//! The cancellation signal of a tool call.

use std::{cell::RefCell, pin::pin, rc::Rc};

use futures::{
    FutureExt,
    channel::oneshot,
    future::{Either, Shared, select},
};

/// Signals that the caller has aborted a call. Clones share one signal.
#[derive(Clone)]
pub struct Abort {
    sender: Rc<RefCell<Option<oneshot::Sender<()>>>>,
    aborted: Shared<oneshot::Receiver<()>>,
}

impl Default for Abort {
    fn default() -> Self {
        let (sender, aborted) = oneshot::channel();
        Self { sender: Rc::new(RefCell::new(Some(sender))), aborted: aborted.shared() }
    }
}

impl Abort {
    /// Aborts the call. It is idempotent.
    pub fn abort(&self) {
        self.sender.take();
    }

    /// Returns `true` if the call has been aborted.
    pub fn is_aborted(&self) -> bool {
        self.sender.borrow().is_none()
    }

    /// Returns the output of `work`, or drops it and returns `None` once the call is aborted.
    pub async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match select(self.aborted.clone(), pin!(work)).await {
            Either::Right((output, _)) if !self.is_aborted() => Some(output),
            _ => None,
        }
    }
}
