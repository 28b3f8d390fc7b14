//! The hidden `taskwatch sandbox` subcommand, which parses untrusted files in a process of its own.
//!
//! A parser that overflows its stack, exhausts memory or never returns then fails one job and not the server.
//! [`crate::server::sandbox`] starts it, and defines the protocol.

mod documents;
mod tables;

use std::io;

use crate::server::sandbox::Job;

/// Runs the [`Job`] on stdin in the working directory, and prints its `Result` as JSON.
pub fn run() -> anyhow::Result<()> {
    #[cfg(unix)]
    limit_resources()?;
    match serde_json::from_reader(io::stdin().lock())? {
        Job::Convert => serde_json::to_writer(io::stdout(), &documents::convert()),
        Job::Query(query) => serde_json::to_writer(io::stdout(), &tables::run_query(&query)),
    }?;
    Ok(())
}

/// Limits memory, CPU time and core dumps, and lowers the priority so that the server's requests come first.
#[cfg(unix)]
fn limit_resources() -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

    use crate::server::sandbox::{MAX_MEMORY_BYTES, TIMEOUT};

    // The CPU limit ends a job whose server was killed, and so cannot enforce the timeout.
    for (resource, limit) in
        [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, 4 * TIMEOUT.as_secs()), (Resource::Core, 0)]
    {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |maximum| maximum.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    nice(10)?;
    Ok(())
}
