//! Spawns the command, captures its output and stops its process tree.

use std::{
    collections::VecDeque,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, Command},
    task::JoinSet,
    time::timeout,
};

use crate::model::{limits, text};

/// A little longer than the supervisor takes to stop a command that ignores `SIGTERM`.
const STOP_TIMEOUT: Duration = Duration::from_secs(7);
/// The capacity of an [`OutputTail`]: a reply of [`limits::MAX_TEXT_BYTES`] plus its ANSI escapes.
const MAX_CAPTURED_BYTES: usize = 4 * limits::MAX_TEXT_BYTES;
/// How much of the end of the output a failure report includes.
const MAX_REPORTED_CHARS: usize = 2000;

/// The command to launch for each claim, with the environment that it inherits.
pub struct CommandLine {
    program: PathBuf,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
}

impl CommandLine {
    /// Resolves the program in `argv`, and makes each argument that is the path of a file absolute, because the
    /// command runs in another directory.
    ///
    /// `extra_variables` names the environment variables that it inherits beyond the default ones.
    pub fn new(argv: &[String], extra_variables: &[String]) -> anyhow::Result<Self> {
        let (program, arguments) = argv.split_first().context("give a command after --")?;
        let program = which::which(program).with_context(|| format!("cannot run `{program}`"))?;
        let resolve_path = |argument: &String| {
            if argument.contains(['.', '/']) && Path::new(argument).is_file() {
                std::path::absolute(argument).map(Into::into)
            } else {
                Ok(argument.into())
            }
        };
        let arguments = arguments.iter().map(resolve_path).collect::<io::Result<_>>()?;
        Ok(Self { program, arguments, environment: super::environment::select_variables(extra_variables)? })
    }

    /// Returns `true` if an argument or the program's file name contains `substring`.
    pub fn contains(&self, substring: &str) -> bool {
        let argv = self.arguments.iter().map(OsString::as_os_str).chain(self.program.file_name());
        argv.map(|argument| argument.to_string_lossy()).any(|argument| argument.contains(substring))
    }
}

/// The exit status and captured output of a command.
pub struct ProcessOutput {
    pub status: ExitStatus,
    /// The end of its standard output.
    pub stdout: String,
    /// The end of its standard output and standard error, interleaved.
    output: String,
}

impl ProcessOutput {
    /// Formats the failure report for a command that exited without ending its turn.
    pub fn describe(&self) -> String {
        let output = text::trim(&self.output);
        let start = output.char_indices().nth_back(MAX_REPORTED_CHARS).map_or(0, |(index, _)| index);
        let details = if output.is_empty() {
            "It printed nothing.".into()
        } else {
            format!("Its last output:\n\n{}", &output[start..])
        };
        format!("The command stopped ({}) without ending its turn. {details}", self.status)
    }
}

/// A shared buffer with the last [`MAX_CAPTURED_BYTES`] of a stream.
#[derive(Clone, Default)]
struct OutputTail(Arc<Mutex<TailState>>);

#[derive(Default)]
struct TailState {
    buffer: VecDeque<u8>,
    is_truncated: bool,
}

impl OutputTail {
    fn append(&self, bytes: &[u8]) {
        let TailState { buffer, is_truncated } = &mut *self.0.lock();
        buffer.extend(bytes);
        let excess_bytes = buffer.len().saturating_sub(MAX_CAPTURED_BYTES);
        buffer.drain(..excess_bytes);
        *is_truncated |= excess_bytes > 0;
    }

    /// Returns the output as plain text of at most [`limits::MAX_TEXT_BYTES`], with a notice if its start is missing.
    ///
    /// Each of `secrets` is redacted, because everyone in the project can read the result.
    fn to_text(&self, secrets: &[String]) -> String {
        const NOTICE: &str = "(The start of this output is left out.)\n\n…";
        let TailState { buffer, is_truncated } = &mut *self.0.lock();
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(buffer.make_contiguous())).to_string();
        let text = secrets.iter().fold(text, |text, secret| text.replace(secret, "[redacted]"));
        if !*is_truncated && text.len() <= limits::MAX_TEXT_BYTES {
            return text;
        }
        let start = text.ceil_char_boundary(text.len().saturating_sub(limits::MAX_TEXT_BYTES - NOTICE.len()));
        [NOTICE, &text[start..]].concat()
    }
}

/// Copies `reader` to the worker's standard output and to each of `tails`.
async fn forward_output(mut reader: impl AsyncRead + Unpin, tails: Vec<OutputTail>) {
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(count @ 1..) = reader.read(&mut buffer).await {
        for tail in &tails {
            tail.append(&buffer[..count]);
        }
        let _stdout_closed = tokio::io::stdout().write_all(&buffer[..count]).await;
    }
}

/// A running command. Dropping it kills the command and its descendants.
pub struct Child {
    process: tokio::process::Child,
    /// Closing it makes the supervisor stop the command.
    control_pipe: Option<ChildStdin>,
    readers: JoinSet<()>,
    stdout: OutputTail,
    output: OutputTail,
    secrets: Vec<String>,
}

impl Child {
    /// Spawns `command_line` in `directory`, without a shell.
    ///
    /// Each of `settings` replaces its `{placeholder}` in the arguments and sets its `TASKWATCH_` variable.
    pub fn start(
        command_line: &CommandLine,
        directory: &Path,
        prompt_path: &Path,
        settings: &[(&str, String)],
        token: &str,
    ) -> io::Result<Self> {
        let substitute = |argument: &OsString| match argument.to_str() {
            Some(text) => settings
                .iter()
                .fold(text.to_string(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value))
                .into(),
            None => argument.clone(),
        };
        let mut command = create_command(&command_line.program, prompt_path)?;
        command.env_clear().envs(command_line.environment.iter().cloned());
        command.args(command_line.arguments.iter().map(substitute)).current_dir(directory).env("PWD", directory);
        command.envs(settings.iter().map(|(name, value)| (format!("TASKWATCH_{}", name.to_uppercase()), value)));
        command.env("TASKWATCH_RUN_TOKEN", token).stdout(Stdio::piped()).stderr(Stdio::piped());

        let mut process = command.spawn()?;
        let mut readers = JoinSet::new();
        let stdout = OutputTail::default();
        let output = OutputTail::default();
        if let Some((stdout_pipe, stderr_pipe)) = process.stdout.take().zip(process.stderr.take()) {
            readers.spawn(forward_output(stdout_pipe, vec![stdout.clone(), output.clone()]));
            readers.spawn(forward_output(stderr_pipe, vec![output.clone()]));
        }
        let mut secrets = super::environment::find_secrets(&command_line.environment);
        secrets.push(token.into());
        Ok(Self { control_pipe: process.stdin.take(), process, readers, stdout, output, secrets })
    }

    /// Waits for the command to exit, and returns its output with secrets redacted.
    pub async fn wait(&mut self) -> io::Result<ProcessOutput> {
        let status = self.process.wait().await?;
        // Except on Linux, a descendant that left the process group may hold the pipes open.
        let _timed_out = timeout(STOP_TIMEOUT, async { while self.readers.join_next().await.is_some() {} }).await;
        Ok(ProcessOutput {
            status,
            stdout: self.stdout.to_text(&self.secrets),
            output: self.output.to_text(&self.secrets),
        })
    }

    /// Tells the supervisor to stop the command, and waits up to [`STOP_TIMEOUT`] for it to exit.
    pub async fn stop(&mut self) {
        if self.control_pipe.take().is_some() {
            let _timed_out = timeout(STOP_TIMEOUT, self.process.wait()).await;
        }
    }
}

/// Returns the command that runs `program` under [`super::supervisor`], which opens the prompt itself.
#[cfg(unix)]
fn create_command(program: &Path, _prompt_path: &Path) -> io::Result<Command> {
    // This path stays valid when an upgrade replaces the binary.
    let own_path = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(own_path);
    // In its own process group, it does not get the terminal's Ctrl-C before the worker has handled that.
    command.arg0("taskwatch").args(["supervise", "--"]).arg(program).stdin(Stdio::piped()).process_group(0);
    Ok(command)
}

/// Returns the command for `program`. Only that process is killed, when it is dropped.
#[cfg(not(unix))]
fn create_command(program: &Path, prompt_path: &Path) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.stdin(std::fs::File::open(prompt_path)?).kill_on_drop(true);
    Ok(command)
}
