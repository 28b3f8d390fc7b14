//! Limits failed sign-in attempts for each account and each client address.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    model::{ErrorCode, Result},
    server::secret,
};

const WINDOW: Duration = Duration::from_mins(1);
const MAX_FAILURES_PER_ACCOUNT: usize = 10;
const MAX_FAILURES_PER_ADDRESS: usize = 30;

/// What failures are counted against.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    /// The email's hash, so that a key's size is bounded.
    Account(String),
    Address(IpAddr),
}

/// The start times of recent attempts that have failed or are still running.
#[derive(Default)]
pub struct SignInLimits {
    failures: Mutex<HashMap<Subject, Vec<Instant>>>,
}

/// A sign-in attempt. It counts as a failure until [`Self::succeed`], so that concurrent guesses cannot exceed the
/// limit.
pub struct Attempt<'a> {
    limits: &'a SignInLimits,
    subjects: Vec<Subject>,
    started_at: Instant,
}

impl SignInLimits {
    /// Starts an attempt on the account `email` from `address`. Fails with `RateLimited` if either is at its limit.
    pub fn begin_attempt(&self, email: Option<&str>, address: Option<IpAddr>) -> Result<Attempt<'_>> {
        // One IPv6 client can use any address in its /64.
        let to_network = |address: IpAddr| match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let account = email.map(|email| Subject::Account(secret::sha256(email)));
        let subjects: Vec<_> = account.into_iter().chain(address.map(to_network).map(Subject::Address)).collect();
        let mut failures = self.failures.lock();
        for subject in &subjects {
            let limit = match subject {
                Subject::Account(_) => MAX_FAILURES_PER_ACCOUNT,
                Subject::Address(_) => MAX_FAILURES_PER_ADDRESS,
            };
            if failures.get(subject).into_iter().flatten().filter(|time| time.elapsed() < WINDOW).count() >= limit {
                return Err(ErrorCode::RateLimited
                    .with_message("Too many failed sign-in attempts. Wait a minute and try again."));
            }
        }
        let started_at = Instant::now();
        for subject in &subjects {
            failures.entry(subject.clone()).or_default().push(started_at);
        }
        Ok(Attempt { limits: self, subjects, started_at })
    }

    /// Removes attempts older than [`WINDOW`].
    pub fn evict_expired(&self) {
        self.failures.lock().retain(|_, times| {
            times.retain(|time| time.elapsed() < WINDOW);
            !times.is_empty()
        });
    }
}

impl Attempt<'_> {
    /// Stops counting this attempt.
    pub fn succeed(self) {
        let mut failures = self.limits.failures.lock();
        for subject in &self.subjects {
            if let Some(times) = failures.get_mut(subject)
                && let Some(index) = times.iter().position(|time| *time == self.started_at)
            {
                times.swap_remove(index);
            }
        }
    }
}
