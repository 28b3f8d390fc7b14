//! The process between the worker and its command. It kills the command's descendants when either one exits.
//!
//! Its standard input is a pipe from the worker, which closes when the worker stops the command or dies.

use std::{
    ffi::OsString,
    fs::File,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
    time::Duration,
};

use anyhow::Context;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

/// The time between `SIGTERM` and `SIGKILL`.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs `command` with the prompt on its standard input, and returns its exit code, or 128 plus its fatal signal.
pub async fn supervise(command: &[OsString]) -> anyhow::Result<ExitCode> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    let prompt = File::open(std::env::var_os("TASKWATCH_PROMPT_FILE").context("TASKWATCH_PROMPT_FILE is not set")?)?;
    // Orphans then become children of this process, even those that started a session of their own.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let child = Command::new(program).args(arguments).stdin(prompt).process_group(0).spawn();
    let pid = Pid::from_child(&child.with_context(|| format!("cannot run `{}`", program.display()))?);

    let mut exit = run_on_thread(move || reap_until_exit(pid));
    let pipe_closed = run_on_thread(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
    let exit_code = tokio::select! {
        exit_code = &mut exit => exit_code.ok(),
        _ = pipe_closed => None,
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
    };
    if exit_code.is_none() {
        let _already_exited = kill_process_group(pid, Signal::TERM);
        let _timed_out = tokio::time::timeout(STOP_TIMEOUT, exit).await;
    }
    let _already_exited = kill_process_group(pid, Signal::KILL);
    kill_children();
    Ok(exit_code.map_or(ExitCode::FAILURE, ExitCode::from))
}

/// Runs `work` on a thread that, unlike one of `spawn_blocking`, does not delay the runtime's shutdown.
fn run_on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver
}

/// Reaps children, adopted orphans included, until `pid` exits. Returns its exit code as a shell would.
fn reap_until_exit(pid: Pid) -> u8 {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((reaped, status))) if reaped == pid => {
                return status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1)
                    as u8;
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return 1,
        }
    }
}

/// Kills this process's children until none is left. The children of each are reparented to this process.
fn kill_children() {
    while list_children().into_iter().filter(|child| kill_process(*child, Signal::KILL).is_ok()).count() > 0 {
        let _reaped_elsewhere = wait(WaitOptions::empty());
    }
}

/// Lists this process's children from `/proc`, which only Linux has.
fn list_children() -> Vec<Pid> {
    let own_id = std::process::id().to_string();
    let to_child = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The parent's id is the second field after the name, which is in parentheses and may contain anything.
        let fields = stat.rsplit(|byte| *byte == b')').next()?;
        (str::from_utf8(fields).ok()?.split_whitespace().nth(1)? == own_id).then_some(pid)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(to_child).collect()
}
