//! Limits the total memory of all buffered request bodies, including their parsed JSON.

use std::{cell::RefCell, sync::Arc};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    model::{ErrorCode, JsonStringTracker, Result},
    server::{Board, board::BODY_MEMORY_BYTES},
};

/// The memory that each request may use without a reservation, so that large requests cannot starve small ones.
const UNCOUNTED_BYTES: usize = 512 << 10;

struct Reservation {
    semaphore: Arc<Semaphore>,
    tracker: JsonStringTracker,
    estimated_bytes: usize,
    permit: Option<OwnedSemaphorePermit>,
}

tokio::task_local! {
    static RESERVATION: RefCell<Reservation>;
}

/// Middleware that holds the permits from `reserve_for_chunk` until the request's handler returns.
pub async fn track_body_memory(State(board): State<Board>, request: Request, next: Next) -> Response {
    let reservation = Reservation {
        semaphore: board.body_memory().clone(),
        tracker: Default::default(),
        estimated_bytes: 0,
        permit: None,
    };
    RESERVATION.scope(RefCell::new(reservation), next.run(request)).await
}

/// Estimates the memory for `chunk` of a JSON body: the copies of its text, and two trees of `serde_json::Value`.
fn estimate_bytes(chunk: &[u8], tracker: &mut JsonStringTracker) -> usize {
    let estimate_byte = |byte: &u8| match byte {
        _ if tracker.advance(*byte) || tracker.is_in_string => 10,
        b'[' | b'{' => 400,
        b',' | b':' => 170,
        _ => 10,
    };
    chunk.iter().map(estimate_byte).sum()
}

/// Reserves the memory for one more `chunk` of the current request's body, or fails at once.
pub fn reserve_for_chunk(chunk: &[u8]) -> Result<()> {
    let reserve = |reservation: &RefCell<Reservation>| {
        let reservation = &mut *reservation.borrow_mut();
        let counted_before = reservation.estimated_bytes.max(UNCOUNTED_BYTES);
        reservation.estimated_bytes += estimate_bytes(chunk, &mut reservation.tracker);
        if reservation.estimated_bytes > BODY_MEMORY_BYTES {
            let message =
                "The request body has too many JSON arrays, objects and values. Send large content as a file.";
            return Err(ErrorCode::TooLarge.with_message(message));
        }
        if let byte_count @ 1.. = reservation.estimated_bytes.saturating_sub(counted_before) {
            let permit = reservation.semaphore.clone().try_acquire_many_owned(byte_count as u32).map_err(|_| {
                ErrorCode::Unavailable
                    .with_message("The server is at its limit of memory for large requests. Try again in a moment.")
            })?;
            match &mut reservation.permit {
                Some(existing) => existing.merge(permit),
                none => *none = Some(permit),
            }
        }
        Ok(())
    };
    // A host's in-process call has no reservation.
    RESERVATION.try_with(reserve).unwrap_or(Ok(()))
}
