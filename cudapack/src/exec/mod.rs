//! Runs a build's steps on one job pool, and keeps their results in the cache. Knows nothing of CUDA.
//!
//! The graph is not written down beforehand, since what a file needs depends on what its first
//! stages find. It is the data flow of ordinary code: [`Runner::run`] blocks until its step has a
//! result, steps that are independent are run from different threads, and the pool orders them.

mod files;
mod inputs;
mod key;
mod memory;
mod pool;
pub mod process;
mod remember;
mod step;
mod threads;
pub mod timeline;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

pub use files::{Files, Memo};
pub use inputs::{Inputs, Reads};
pub use key::Key;
pub use pool::{Pool, Priority};
pub use remember::Stored;
pub use step::{Blob, Input, Outcome, Run, SCRATCH, Step};
pub use threads::{join, map_in_lanes, map_limited, map_parallel};

use crate::cache::{Cache, Digest};
use crate::env::Env;
use crate::event::{Event, Reporter};
use crate::hold::Hold;
use crate::{Context, Error, Result};
use process::Group;
use step::Launch;
use timeline::Span;

/// Variables that tools need in order to start, and that do not change what they write. A tool
/// sees no others but its step's own, so the environment cannot reach a result unnoticed.
const NEUTRAL_VARIABLES: [&str; 3] = ["PATH", "HOME", "LD_LIBRARY_PATH"];

/// Runs steps, from any number of threads.
pub struct Runner<'a> {
    pub files: Files,
    pub cache: &'a Cache,
    pub reporter: &'a dyn Reporter,
    pool: Pool,
    group: Group,
    env: &'a Env,
    neutral: BTreeMap<OsString, OsString>,
    wrapper: Option<PathBuf>,
    scratch: PathBuf,
    tools: Memo<PathBuf, Result<Digest>>,
    /// What has changed, if anything, for each snapshot looked at.
    changes: Memo<Digest, Option<String>>,
    lost_blob: AtomicBool,
    unsteady: AtomicBool,
    disk_filled: AtomicBool,
    start: Instant,
    spans: Mutex<Vec<Span>>,
}

impl<'a> Runner<'a> {
    /// Steps get their folders inside `scratch`, which must exist.
    pub fn new(
        files: Files,
        pool: Pool,
        scratch: &Path,
        env: &'a Env,
        cache: &'a Cache,
        reporter: &'a dyn Reporter,
    ) -> Result<Self> {
        let find_wrapper = |name| {
            which::which_in(name, env.get("PATH"), &env.cwd)
                .context(|| format!("CUDAPACK_WRAPPER names {name:?}, which cannot be run"))
                .map_err(|error| {
                    error.hint("install it, give its full path, or unset the variable")
                })
        };
        let neutral =
            NEUTRAL_VARIABLES.iter().filter_map(|name| Some((name.into(), env.get(name)?.into())));
        Ok(Self {
            files,
            cache,
            reporter,
            pool,
            group: Group::new()?,
            env,
            neutral: neutral.collect(),
            wrapper: env.get("CUDAPACK_WRAPPER").map(find_wrapper).transpose()?,
            scratch: scratch.to_owned(),
            tools: Memo::default(),
            changes: Memo::default(),
            lost_blob: AtomicBool::new(false),
            unsteady: AtomicBool::new(false),
            disk_filled: AtomicBool::new(false),
            start: Instant::now(),
            spans: Mutex::default(),
        })
    }

    /// A folder that lasts until the next build.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// How many jobs may run at once.
    pub fn jobs(&self) -> usize {
        self.pool.limit()
    }

    /// A step's outcome, from the cache if it is there. A tool that fails is no error here, and
    /// its failure is not cached.
    pub fn run(&self, step: &Step) -> Result<Outcome> {
        let mut ran = false;
        let outcome = self.remember(&self.key(step)?, &step.subject, |why| {
            ran = true;
            let Run { ok, stdout, stderr, outputs, inputs } = self.execute(step, why)?;
            let outputs = outputs.iter().map(|bytes| self.store(bytes)).collect::<Result<_>>()?;
            let log = String::from_utf8_lossy(&stdout).into_owned() + &stderr;
            Ok((Outcome { ok, log, outputs, inputs: inputs.clone() }, inputs))
        })?;
        if !ran {
            let subject = step.subject.clone();
            self.reporter.report(Event::Step { stage: step.stage, subject, why: None });
        }
        Ok(outcome)
    }

    /// Everything that a step's outcome depends on, but for the inputs that it discovers.
    pub fn key(&self, step: &Step) -> Result<Key> {
        let tools = std::iter::once(&step.program).chain(&step.tools).map(|tool| self.tool(tool));
        let key = Key::new(step.stage)
            .with("the tool", &tools.collect::<Result<Vec<_>>>()?)?
            .with("the command", &(&step.args, &step.outputs))?
            .with("the environment", &step.env)?;
        step.inputs
            .iter()
            .try_fold(key, |key, (name, input)| key.with(name, &input.identity().digest))
    }

    /// Runs a step without the cache.
    pub fn execute(&self, step: &Step, why: &str) -> Result<Run> {
        let size = step.inputs.iter().map(|(_, input)| input.identity().size).sum();
        let run =
            self.job(step.stage, &step.subject, why, (step.rank, size), || self.execute_here(step));
        let (subject, why) = (step.subject.clone(), Some(why.to_owned()));
        self.reporter.report(Event::Step { stage: step.stage, subject, why });
        run
    }

    /// Runs a step without the cache, from inside a [`Self::job`] and in that job's slot.
    pub fn execute_here(&self, step: &Step) -> Result<Run> {
        let scratch = tempfile::Builder::new().prefix("step").tempdir_in(&self.scratch)?;
        let run = self.execute_in(step, scratch.path());
        self.check_disk(scratch.path(), run.as_ref().ok())?;
        run
    }

    /// Fails if the disk has filled up. Some tools then cut their output short and report success,
    /// and the failure of the others is no verdict on their input. It holds for the rest of the
    /// build, since one step's folder going makes room that another's tool did not have.
    fn check_disk(&self, scratch: &Path, run: Option<&Run>) -> Result<()> {
        let full = [ErrorKind::StorageFull, ErrorKind::QuotaExceeded];
        let probe = std::fs::write(scratch.join(".room"), [0; 4096]);
        if probe.is_err_and(|error| full.contains(&error.kind()))
            || run.is_some_and(|run| !run.ok && run.stderr.contains("No space left on device"))
        {
            self.disk_filled.store(true, Ordering::SeqCst);
        }
        if self.disk_filled.load(Ordering::SeqCst) {
            return Err(Error::new(format!("no space is left for {}", self.scratch.display()))
                .hint("free some space there, or choose another disk with `--target-dir`"));
        }
        Ok(())
    }

    fn execute_in(&self, step: &Step, scratch: &Path) -> Result<Run> {
        for (name, input) in &step.inputs {
            match input {
                Input::Cached(blob) => fs_err::write(scratch.join(name), self.load(*blob)?)?,
                Input::Bytes(bytes, _) => fs_err::write(scratch.join(name), bytes)?,
            }
        }
        let wrapper = self.wrapper.as_deref().filter(|_| step.wrappable);
        // A wrapper takes its own settings from the environment.
        let env = if wrapper.is_some() { &self.env.vars } else { &self.neutral };
        let started = SystemTime::now();
        let root = step.root.as_deref().unwrap_or(self.files.root());
        let mut run = step.spawn(scratch, &Launch { group: &self.group, root, wrapper, env })?;
        if let Some(discover) = step.discover {
            let reads = discover(&self.files, scratch, &mut run)?;
            run.inputs = self.snapshot(reads, started)?;
        }
        Ok(run)
    }

    /// Does work of any kind in a slot of the pool.
    pub fn job<T>(
        &self,
        stage: &'static str,
        subject: &str,
        why: &str,
        priority: Priority,
        work: impl FnOnce() -> T,
    ) -> T {
        let slot = self.pool.acquire(priority);
        let start = self.start.elapsed().as_secs_f64();
        let value = work();
        let seconds = self.start.elapsed().as_secs_f64() - start;
        let (subject, why) = (subject.to_owned(), why.to_owned());
        let span = Span { stage, subject, why, lane: slot.lane, start, seconds };
        self.spans.hold().push(span);
        value
    }

    /// The hash of a program's contents.
    pub fn tool(&self, path: &Path) -> Result<Digest> {
        self.tools.get(path, || {
            self.files.watch(path);
            self.cache.contents_of(path)
        })
    }

    pub fn store(&self, bytes: &[u8]) -> Result<Blob> {
        Ok(Blob { digest: self.cache.put_blob(bytes)?, size: bytes.len() as u64 })
    }

    pub fn load(&self, blob: Blob) -> Result<Vec<u8>> {
        self.cache.blob(blob.digest).ok_or_else(|| {
            self.lost_blob.store(true, Ordering::Relaxed);
            Error::new("cache entries keep being damaged or removed during the build")
                .hint("check the disk, or point CUDAPACK_CACHE_DIR elsewhere")
        })
    }

    /// Whether a cached result turned out to be damaged or gone. Another try will make it again.
    pub fn lost_a_blob(&self) -> bool {
        self.lost_blob.load(Ordering::Relaxed)
    }

    /// Whether every file stayed the same while it was in use.
    pub fn was_steady(&self) -> bool {
        !self.unsteady.load(Ordering::Relaxed)
    }

    /// The jobs that have ended so far.
    pub fn spans(&self) -> Vec<Span> {
        self.spans.hold().clone()
    }
}
