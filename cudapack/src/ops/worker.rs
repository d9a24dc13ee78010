//! Has a second copy of this program do a build, in surroundings that this one chooses.
//!
//! The job goes to its stdin as one line of JSON, and events come back on its stdout. Its stdin
//! then stays open: the end of that stream tells it that nobody is waiting any more.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::build::BuildOptions;
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::Project;
use crate::{Context, Error, Result};

/// What a worker is to do.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub project: Project,
    pub options: BuildOptions,
    /// Go on to write the archives.
    pub pack: bool,
    /// Variables that it takes on top of those that it starts with.
    pub vars: BTreeMap<String, String>,
    pub umask: u32,
}

/// The `reason` of a worker's last line, when it has succeeded.
pub const DONE: &str = "done";

/// What a shell reports for a command that Ctrl-C has stopped.
const INTERRUPTED: i32 = 130;

impl Job {
    /// Makes this process a worker: takes its job, and gives the environment to do it in.
    pub fn receive(env: &Env) -> Result<(Self, Env)> {
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        let job: Self = serde_json::from_str(&line)?;
        // However the caller ends, even by SIGKILL, its end of the pipe closes.
        std::thread::spawn(|| {
            _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(INTERRUPTED)
        });
        rustix::process::umask(rustix::fs::Mode::from_raw_mode(job.umask));
        let mut env = env.clone();
        env.vars.extend(job.vars.iter().map(|(name, value)| (name.into(), value.into())));
        Ok((job, env))
    }

    /// Starts `program`, which must be this one, and passes its events on until it has a result.
    pub(super) fn run<T: DeserializeOwned>(
        &self,
        mut program: Command,
        reporter: &dyn Reporter,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Line<'a> {
            reason: &'a str,
        }
        let mut complaints = tempfile::tempfile()?;
        program.args(["worker", "--message-format=json"]);
        program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone()?);
        let name = program.get_program().display().to_string();
        let mut child = program.spawn().context(|| format!("cannot run {name}"))?;
        let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            unreachable!("both are piped");
        };
        // A worker that never started cannot take its job. Its stderr has the reason for that.
        _ = writeln!(stdin, "{}", serde_json::to_string(self)?);

        let mut failure = None;
        for line in BufReader::new(stdout).lines() {
            // Events borrow their verbs for the life of the program.
            let line: &'static str = line?.leak();
            match serde_json::from_str::<Line<'_>>(line)?.reason {
                DONE => {
                    // All is written, and nothing need wait while an engine removes its container.
                    std::thread::spawn(move || child.wait());
                    return Ok(serde_json::from_str(line)?);
                }
                "error" => failure = Some(serde_json::from_str::<Error>(line)?),
                _ => reporter.report(serde_json::from_str(line)?),
            }
        }
        drop(stdin);
        let status = child.wait()?;
        failure.map(Err).unwrap_or_else(|| {
            std::io::Seek::rewind(&mut complaints)?;
            let said = std::io::read_to_string(complaints)?;
            Err(Error::new(format!("{name} stopped before the build ended ({status})"))
                .because(said.trim()))
        })
    }
}
