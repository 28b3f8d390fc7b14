//! Stored timestamps, and the generator of time-ordered ids.

use std::{
    ops::Add,
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use crate::model::{NumericId, Timestamp};

/// A timestamp, in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixMillis(pub i64);

impl UnixMillis {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_millisecond())
    }

    /// Returns the time that is `age` before now.
    pub fn ago(age: Duration) -> Self {
        Self(Self::now().0 - age.as_millis() as i64)
    }

    /// Returns `true` if this time is less than `age` ago, or in the future.
    pub fn is_within(self, age: Duration) -> bool {
        self + age > Self::now()
    }
}

impl Add<Duration> for UnixMillis {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration.as_millis() as i64)
    }
}

impl From<UnixMillis> for Timestamp {
    fn from(time: UnixMillis) -> Self {
        jiff::Timestamp::from_millisecond(time.0).unwrap_or_default().into()
    }
}

const ID_EPOCH: UnixMillis = UnixMillis(1_767_225_600_000); // 2026-01-01
const SEQUENCE_BITS: u32 = 8;
const NODE_BITS: u32 = 14;

static NODE_ID: AtomicI64 = AtomicI64::new(0);
/// The latest id without its node bits.
static LAST_TICK: AtomicI64 = AtomicI64::new(0);

/// Derives this process's node id from the database's `start_count`, so that concurrent servers have different ones.
pub(super) fn set_node_id(start_count: i64) {
    NODE_ID.store(start_count % (1 << NODE_BITS), Ordering::Relaxed);
}

/// Makes every later id greater than `id`, which may come from a server whose clock is ahead.
pub(super) fn advance_past_id(id: i64) {
    LAST_TICK.fetch_max(id >> NODE_BITS, Ordering::Relaxed);
}

/// Generates an increasing id. From the high bits down, it holds milliseconds, a sequence number and the node id.
pub fn new_id<T: NumericId>() -> T {
    let clock_tick = (UnixMillis::now().0 - ID_EPOCH.0) << SEQUENCE_BITS;
    let next_tick = |last_tick: i64| clock_tick.max(last_tick + 1);
    let tick = next_tick(LAST_TICK.update(Ordering::Relaxed, Ordering::Relaxed, next_tick));
    T::from_raw(tick << NODE_BITS | NODE_ID.load(Ordering::Relaxed))
}
