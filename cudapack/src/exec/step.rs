//! One run of one tool, and how it is carried out in a folder of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::process::{self, Group};
use super::{Files, Inputs, Reads};
use crate::cache::Digest;
use crate::{Context, Error, Result};

/// In an argument, stands for the step's own folder, whose real name is no part of any key.
pub const SCRATCH: &str = "{cudapack-scratch}";

/// Finds what a tool read, from its messages and the files that it left in its folder. It may
/// remove from the messages what was only printed for this.
pub type Discover<'a> = dyn Fn(&Files, &Path, &mut Run) -> Result<Vec<Reads>> + Sync + 'a;

/// A command, with what it reads and writes.
#[derive(Clone, Default)]
pub struct Step<'a> {
    /// The kind of work, such as `ptxas`.
    pub stage: &'static str,
    /// What it works on, in the user's terms.
    pub subject: String,
    /// Steps of higher rank start first, and among equals those with more input.
    pub rank: u8,
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The whole environment, apart from the runner's neutral variables.
    pub env: BTreeMap<String, String>,
    /// Further programs and data files that the tool uses.
    pub tools: Vec<PathBuf>,
    /// Files to put in the step's folder.
    pub inputs: Vec<(String, Input)>,
    /// Files to take from the step's folder.
    pub outputs: Vec<String>,
    /// Runs in the project's root, not in the step's folder.
    pub in_root: bool,
    /// A copy of the project's root to use for that, in which files read as [`Files`] reads them.
    pub root: Option<PathBuf>,
    /// The tool writes its own folder's path into its output, so it is started by a fixed one.
    pub hide_place: bool,
    /// Worth sending through `CUDAPACK_WRAPPER`.
    pub wrappable: bool,
    pub discover: Option<&'a Discover<'a>>,
}

/// The contents of an input file.
#[derive(Debug, Clone)]
pub enum Input {
    Cached(Blob),
    /// Bytes, and the hash that stands for them in the key.
    Bytes(Arc<[u8]>, Digest),
}

/// Bytes in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
}

impl Input {
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes: Vec<u8> = bytes.into();
        let digest = Digest::of(&bytes);
        Self::Bytes(bytes.into(), digest)
    }

    /// The hash that goes in the key, and the size.
    pub(super) fn identity(&self) -> Blob {
        match self {
            Self::Cached(blob) => *blob,
            Self::Bytes(bytes, digest) => Blob { digest: *digest, size: bytes.len() as u64 },
        }
    }
}

impl From<Blob> for Input {
    fn from(blob: Blob) -> Self {
        Self::Cached(blob)
    }
}

/// What came of running a tool.
#[derive(Debug, Default)]
pub struct Run {
    pub ok: bool,
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// The contents of the step's outputs, if it succeeded.
    pub outputs: Vec<Vec<u8>>,
    pub inputs: Inputs,
}

/// What came of a step, now or in an earlier build.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub ok: bool,
    /// Everything that the tool printed.
    pub log: String,
    pub outputs: Vec<Blob>,
    pub inputs: Inputs,
}

/// How to start a tool, beyond what the step says.
pub(super) struct Launch<'a> {
    pub group: &'a Group,
    pub root: &'a Path,
    pub wrapper: Option<&'a Path>,
    pub env: &'a BTreeMap<OsString, OsString>,
}

impl Step<'_> {
    /// A path to the program that leads through a link in the step's folder.
    fn alias(&self, scratch: &Path) -> Result<PathBuf> {
        let prefix = self.program.ancestors().nth(2).unwrap_or(Path::new("/"));
        fs_err::os::unix::fs::symlink(prefix, scratch.join("prefix"))?;
        Ok(Path::new("/proc/self/cwd/prefix").join(self.program.strip_prefix(prefix)?))
    }

    /// Runs the tool. Its inputs are in `scratch` already.
    pub(super) fn spawn(&self, scratch: &Path, launch: &Launch) -> Result<Run> {
        let program = if self.hide_place { self.alias(scratch)? } else { self.program.clone() };
        let mut command = Command::new(launch.wrapper.unwrap_or(&program));
        command.args(launch.wrapper.map(|_| &self.program));
        command.args(self.args.iter().map(|arg| arg.replace(SCRATCH, &scratch.to_string_lossy())));
        command.current_dir(if self.in_root { launch.root } else { scratch });
        command.env_clear().envs(launch.env).envs(&self.env);
        // nvcc puts this in shell commands, where a short name is the safest.
        command.env("TMPDIR", if self.in_root { scratch } else { Path::new(".") });
        let output = launch.group.output(&mut command);
        let output =
            output.context(|| format!("could not run {}", command.get_program().display()))?;
        // This says nothing of the input, and must not pass for a verdict on it.
        if let Some(signal) = process::killed_by(&output) {
            let Self { stage, subject, .. } = self;
            let error = Error::new(format!("{stage} was killed by signal {signal} on {subject}"));
            return Err(error.hint("if memory ran out, build again with a lower -j"));
        }
        let crashed = output.status.signal().map(|_| {
            format!("\nerror: {} crashed on {} ({})\n", self.stage, self.subject, output.status)
        });
        let ok = output.status.success();
        let outputs =
            self.outputs.iter().filter(|_| ok).map(|name| fs_err::read(scratch.join(name)));
        Ok(Run {
            ok,
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned()
                + &crashed.unwrap_or_default(),
            outputs: outputs.collect::<Result<_, _>>()?,
            inputs: Inputs::default(),
        })
    }
}
