//! Signals to the program and to its tools.

use std::io::Seek;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::release::{Release, Stage};
use super::rounds;
use crate::support::{KERNEL, Sandbox, stdout};

/// The program at work, in a process group of its own as under a shell.
pub struct Running {
    child: Child,
    log: std::fs::File,
    root: PathBuf,
}

impl Running {
    pub fn start(project: &Sandbox, args: &[&str]) -> Self {
        let (program, log) = (project.command(), tempfile::tempfile().unwrap());
        // Tests that were started in the background would pass on an ignored SIGINT.
        let mut command = Command::new("env");
        command.args(["--default-signal", "--unset=CARGO_TARGET_DIR", "--unset=CUDAARCHS"]);
        command.arg(program.get_program()).current_dir(&project.root).envs(&project.env);
        command.args(args).stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
        let child = command.process_group(0).spawn().unwrap();
        Self { child, log, root: project.root.canonicalize().unwrap() }
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the end, and returns the status and all that was said.
    pub fn finish(mut self) -> (ExitStatus, String) {
        let status = self.child.wait().unwrap();
        self.log.rewind().unwrap();
        (status, std::io::read_to_string(&self.log).unwrap())
    }

    /// Signals the program alone at some moment within `span`, and says whether it was still there.
    /// If not, the span was measured on a busier machine, and is shortened.
    pub fn interrupt(mut self, span: &mut Duration, rng: &mut Rng) -> bool {
        let delay = span.mul_f64(rng.f64());
        std::thread::sleep(delay);
        let signal = rng.choice([Signal::KILL, Signal::INT]).unwrap();
        kill_process(self.pid(), signal).unwrap();
        self.child.wait().unwrap();
        until("all tools have ended", || self.processes().is_empty());
        let (status, said) = self.finish();
        assert!(status.success() || status.signal() == Some(signal.as_raw()), "{said}");
        if status.success() {
            *span = delay;
        }
        !status.success()
    }

    /// The name and state of each process that works in the project, as all of a build's do.
    fn processes(&self) -> Vec<(Pid, String, char)> {
        let describe = |folder: &Path| {
            folder.join("cwd").read_link().ok().filter(|cwd| cwd.starts_with(&self.root))?;
            let stat = std::fs::read_to_string(folder.join("stat")).ok()?;
            let (pid, rest) = stat.split_once(" (")?;
            let (name, rest) = rest.rsplit_once(") ")?;
            Some((Pid::from_raw(pid.parse().ok()?)?, name.to_owned(), rest.chars().next()?))
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|e| describe(&e.path())).collect()
    }

    fn kill_all(&self) {
        self.processes().into_iter().for_each(|p| _ = kill_process(p.0, Signal::KILL));
    }

    fn find(&self, tool: &str) -> Option<(Pid, char)> {
        let is_it = |name: &str| name.rsplit('-').next() == Some(tool);
        self.processes().into_iter().find(|p| is_it(&p.1)).map(|(pid, _, state)| (pid, state))
    }
}

impl Drop for Running {
    /// A test that fails leaves nothing running either.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.kill_all();
        }
    }
}

/// Waits for something that must happen. The limit only turns a hang into a failure.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..24_000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("gave up waiting until {what}");
}

#[test]
fn an_interrupt_in_any_stage_does_no_harm() {
    let release = Release::new();
    for (stage, quick) in [(Stage::Compile, 2), (Stage::Link, 4), (Stage::Pack, 4)] {
        let mut span = release.time(stage);
        rounds(&format!("interrupt from {stage:?} on"), quick, |rng| {
            release.rewind(stage);
            let struck = release.start().interrupt(&mut span, rng);
            release.recover();
            struck
        });
    }
}

#[test]
fn a_tool_that_is_killed_is_not_taken_for_a_fault_in_the_code() {
    let release = Release::new();
    let mut tools = ["cc1plus", "cicc", "ld", "cudafe++", "ptxas"].into_iter().cycle();
    rounds("killed tool", 3, |rng| {
        let tool = tools.next().unwrap();
        // The compile starts with the toolchain's probes done, so that a real step is hit.
        release.rewind(Stage::Link);
        release.edit("k.cu", "2.0f", "3.0f");
        let (mut running, mut struck) = (release.start(), false);
        std::thread::sleep(Duration::from_millis(rng.u64(..50)));
        until("the tool runs or the build ends", || {
            struck = running.find(tool).is_some_and(|p| kill_process(p.0, Signal::KILL).is_ok());
            struck || running.has_ended()
        });
        let (status, said) = running.finish();
        assert!(status.success() || said.contains("killed by signal 9"), "{tool}: {said}");
        assert!(!said.contains("cannot be compiled"), "{tool}: {said}");

        // What the stricken build left in the cache must give what an empty cache gives.
        let after = release.build(&[]).bytes();
        release.rewind(Stage::Link);
        assert!(after == release.build(&[]).bytes(), "{tool}");
        release.edit("k.cu", "3.0f", "2.0f");
        struck
    });
}

#[test]
fn a_server_that_a_wrapper_starts_outlives_the_build() {
    let mut project = Sandbox::quick("", &[("k.cu", KERNEL)]);
    project.write("wrapper", "#!/bin/sh\n(cd \"$ROOT\"; exec sleep 600) >&- 2>&- &\nexec \"$@\"\n");
    let wrapper = project.root.join("wrapper");
    stdout(Command::new("chmod").arg("+x").arg(&wrapper));
    let vars = [("CUDAPACK_WRAPPER", &wrapper), ("ROOT", &project.root)];
    project.env.extend(vars.map(|(name, path)| (name.into(), path.display().to_string())));

    let mut running = Running::start(&project, &["build"]);
    assert!(running.child.wait().unwrap().success());
    until("the server is seen", || running.find("sleep").is_some());
    running.kill_all();
}

#[test]
fn a_question_to_a_container_engine_dies_with_the_program() {
    let mut project = Sandbox::quick("", &[("k.cu", KERNEL), ("engine", "#!/bin/sh\nsleep 600\n")]);
    let engine = project.root.join("engine");
    stdout(Command::new("chmod").arg("+x").arg(&engine));
    project.env.insert("CUDAPACK_CONTAINER_ENGINE".into(), engine.display().to_string());

    let running = Running::start(&project, &["build", "--container"]);
    until("the engine is asked", || running.find("sleep").is_some());
    kill_process(running.pid(), Signal::KILL).unwrap();
    until("the question has ended", || running.processes().is_empty());
    assert_eq!(running.finish().0.signal(), Some(Signal::KILL.as_raw()));
}

#[test]
fn a_grandchild_stops_goes_on_and_dies_with_the_program() {
    // The assembler, which the compiler starts, waits for ever to read this pipe.
    let project = Sandbox::quick("", &[]);
    let pipe = project.dir.path().join("pipe");
    stdout(Command::new("mkfifo").arg(&pipe));
    project.write("f.c", format!("__asm__(\".include \\\"{}\\\"\");", pipe.display()));

    let to_program: fn(Pid, Signal) -> _ = kill_process;
    for (send, signal) in [
        (to_program, Signal::INT),
        (to_program, Signal::TERM),
        (to_program, Signal::KILL),
        (kill_process_group, Signal::INT),
        (kill_process_group, Signal::KILL),
    ] {
        let running = Running::start(&project, &["build"]);
        let is_in = |state| running.find("as").is_some_and(|found| found.1 == state);
        until("the assembler waits", || is_in('S'));
        kill_process_group(running.pid(), Signal::TSTP).unwrap();
        until("Ctrl-Z has stopped it", || is_in('T'));
        kill_process_group(running.pid(), Signal::CONT).unwrap();
        until("`fg` has woken it", || is_in('S'));
        send(running.pid(), signal).unwrap();
        until("all tools have ended", || running.processes().is_empty());
        assert_eq!(running.finish().0.signal(), Some(signal.as_raw()));
    }
}
