//! Runs tools so that neither they nor their own children outlive this process, however it ends.
//!
//! No handler sees SIGKILL, and a library may not take its host's signals, so two idle shells do
//! the work. Each waits on a pipe that closes when this process dies. `PR_SET_PDEATHSIG` would miss
//! the grandchildren, and would cost a `fork` for each tool in place of `posix_spawn`.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};

use rustix::process::Signal;

/// Leads the tools' process group, and kills all of it when the pipe closes.
const KEEPER: &str = "trap '' HUP INT TERM TSTP TTIN TTOU; read _; kill -s KILL 0";

/// Stays in this process's group, where Ctrl-Z and `fg` arrive, and passes them on to group `$0`.
const RELAY: &str = r#"
    trap 'kill -s TSTP -- "-$0"; woken=1' TSTP
    trap 'kill -s CONT -- "-$0"; woken=1' CONT
    woken=1; while [ "$woken" ]; do woken=; read _; done"#;

/// How GCC, its collect2, Clang and nvcc report that a program which they ran got SIGKILL.
const OBITUARIES: [&str; 5] = [
    "Killed signal terminated program",
    "internal compiler error: Killed",
    "terminated with signal 9",
    "unable to execute command: Killed",
    "died due to signal 9",
];

/// The signals by which a tool fails on its input.
const CRASHES: [Signal; 5] = [Signal::ABORT, Signal::SEGV, Signal::BUS, Signal::ILL, Signal::FPE];

/// A process group that is killed if this process dies. Dropping it kills no tool, so a server
/// that a wrapper has started lives on. One that detaches, as sccache's does, is never touched.
pub(super) struct Group {
    keeper: Shell,
    _relay: Shell,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        let keeper = Shell::start(Shell::command(KEEPER).process_group(0))?;
        let relay = Shell::start(Shell::command(RELAY).arg(keeper.0.id().to_string()))?;
        Ok(Self { keeper, _relay: relay })
    }

    /// Runs `command` in the group. A child holds the keeper's pipe until it has joined, so there
    /// is no moment at which it could be missed.
    pub fn output(&self, command: &mut Command) -> io::Result<Output> {
        command.process_group(self.keeper.0.id().cast_signed()).stdin(Stdio::null()).output()
    }
}

/// Runs one tool in a group of its own. Being killed is an error, since that is no answer.
pub fn output(command: &mut Command) -> io::Result<Output> {
    let output = Group::new()?.output(command)?;
    match killed_by(&output) {
        Some(signal) => Err(io::Error::other(format!("it was killed by signal {signal}"))),
        None => Ok(output),
    }
}

/// The signal that ended a tool, or a program under it, before it had its chance. A crash is not one.
pub(super) fn killed_by(output: &Output) -> Option<i32> {
    if let Some(signal) = output.status.signal() {
        return CRASHES.iter().all(|crash| crash.as_raw() != signal).then_some(signal);
    }
    let kill = Signal::KILL.as_raw();
    let reported = || {
        let stderr = String::from_utf8_lossy(&output.stderr);
        OBITUARIES.iter().any(|words| stderr.contains(words))
    };
    // A shell script reports it in its status.
    output.status.code().filter(|&code| code == 128 + kill || code != 0 && reported()).map(|_| kill)
}

/// A shell that waits on its stdin, and is dismissed without seeing that close.
struct Shell(Child);

impl Shell {
    fn command(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).env_clear();
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn start(command: &mut Command) -> io::Result<Self> {
        let explain = |error: io::Error| io::Error::other(format!("cannot run /bin/sh: {error}"));
        command.spawn().map(Self).map_err(explain)
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
