//! Compiles one source to an object, or finds it in the cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::device_link::{self, Symbols};
use super::headers::{self, Listing};
use super::{Compiler, Plan, cuda, diagnostics};
use crate::arch::Arch;
use crate::exec::{Blob, Files, Inputs, Run, SCRATCH, Step, Stored};
use crate::plan::{Language, names};
use crate::toolchain::nvidia;
use crate::{Error, Result};

/// What came of compiling a source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Unit {
    Object(Object),
    /// It uses device code from elsewhere, for the reason given.
    NeedsDeviceLink(String),
    Failed(Failure),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Object {
    pub blob: Blob,
    pub warnings: Vec<String>,
    pub uses: Uses,
    pub symbols: Symbols,
}

/// What a source includes that bears on the rest of the build.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Uses {
    /// The project's own files.
    pub files: BTreeSet<PathBuf>,
    /// NVIDIA's libraries, by link name.
    pub libs: BTreeSet<String>,
    /// Those whose headers a condition asks about.
    pub optional_libs: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Failure {
    /// The architectures that failed. Empty if the fault is not in device code.
    pub archs: BTreeSet<Arch>,
    pub messages: Vec<String>,
}

impl Stored for Unit {
    fn blobs(&self) -> Option<Vec<Blob>> {
        match self {
            Self::Object(object) => Some(vec![object.blob]),
            Self::NeedsDeviceLink(_) => Some(Vec::new()),
            Self::Failed(_) => None,
        }
    }
}

impl Compiler<'_> {
    pub(super) fn uses(&self, source: &Path, listing: &Listing) -> Uses {
        let (own, others): (Vec<_>, Vec<_>) =
            listing.files.iter().partition(|path| path.is_relative());
        let library = |header: &str| Some(nvidia::library_for_header(header)?.name.to_owned());
        let asked_about = self.headers.asked_about(&self.runner.files, listing);
        Uses {
            files: own
                .into_iter()
                .map(|path| headers::tidy(path))
                .filter(|path| path != source)
                .collect(),
            libs: others.into_iter().filter_map(|path| library(path.to_str()?)).collect(),
            optional_libs: asked_about.iter().filter_map(|name| library(name)).collect(),
        }
    }

    pub(super) fn unit(&self, source: &Path, plan: &Plan) -> Result<Unit> {
        let subject = source.display().to_string();
        let text = self.runner.files.digest(source).ok_or_else(|| {
            Error::new(format!("could not read {subject}"))
                .hint("check that it exists and may be read")
        })?;
        let language = Language::of(source);
        let key = match language {
            Language::Cuda => plan.key.clone(),
            _ => self.own_key("compile")?.with(
                "the command or the compiler",
                &self.runner.key(&self.host_step(source, language))?,
            )?,
        };
        let key = key.with("a keyword or a header's spelling", &self.dialect.get())?;
        let key = key.with("the file's name", source)?.with(&subject, &text)?;
        self.runner.remember(&key, &subject, |why| {
            self.runner.reporter.status("Compiling", subject.clone());
            self.runner.reporter.detail("Dirty", format!("{subject}: {why}"));
            let (unit, inputs) = match (language, &plan.recipe) {
                (Language::Cuda, Ok(recipe)) => {
                    self.in_flight.fetch_add(1, Ordering::Relaxed);
                    let result = cuda::compile(
                        self,
                        source,
                        &self.flags.specialize(recipe, source, self.keyword_defines()),
                        why,
                    );
                    self.in_flight.fetch_sub(1, Ordering::Relaxed);
                    result?
                }
                (Language::Cuda, Err(_)) => {
                    self.in_one_step(source, self.plain_nvcc_step(source, plan)?, why)?
                }
                _ => self.in_one_step(source, self.host_step(source, language), why)?,
            };
            Ok((if plan.relocatable { unit } else { device_link::reconsider(unit) }, inputs))
        })
    }

    fn host_step(&self, source: &Path, language: Language) -> Step<'static> {
        let command = self.flags.host_compile(source, language, self.keyword_defines());
        let command = command.with(headers::reporting_flags());
        let compiler = if language == Language::C { &self.tools.c } else { &self.tools.cxx };
        Step {
            tools: [compiler, &self.tools.assembler].into_iter().flatten().cloned().collect(),
            ..self.step(
                "host",
                &source.to_string_lossy(),
                command.with(["-o", &format!("{SCRATCH}/{}", names::OBJECT)]),
            )
        }
    }

    fn plain_nvcc_step(&self, source: &Path, plan: &Plan) -> Result<Step<'static>> {
        let command = self.flags.plain_nvcc(
            source,
            &plan.targets,
            plan.relocatable,
            self.keyword_defines(),
            SCRATCH,
        )?;
        Ok(self.step("nvcc", &source.to_string_lossy(), command.with(["-Xcompiler=-Wp\\,-v"])))
    }

    fn in_one_step(&self, source: &Path, step: Step, why: &str) -> Result<(Unit, Inputs)> {
        let step = Step { outputs: vec![names::OBJECT.into()], in_root: true, ..step };
        let started = SystemTime::now();
        let (run, listing) = self.run_preprocessor(step, why)?;
        let messages = diagnostics::split(&run.stderr, source);
        let unit = match run.outputs.first() {
            Some(object) => Unit::Object(Object {
                blob: self.runner.store(object)?,
                warnings: messages,
                uses: self.uses(source, &listing),
                symbols: Symbols::unknown(),
            }),
            None => Unit::Failed(Failure { archs: BTreeSet::new(), messages }),
        };
        Ok((unit, self.inputs(&listing, started)?))
    }

    /// The state of the files in `listing`, which were read after something `started`.
    pub(super) fn inputs(&self, listing: &Listing, started: SystemTime) -> Result<Inputs> {
        self.runner.snapshot(self.headers.reads(&self.runner.files, listing), started)
    }

    /// Runs a step that reads the user's files and has [`headers::reporting_flags`].
    pub(super) fn run_preprocessor(&self, step: Step, why: &str) -> Result<(Run, Listing)> {
        let listing = std::sync::OnceLock::new();
        let discover = |_: &Files, scratch: &Path, run: &mut Run| {
            _ = listing.set(Listing::collect(scratch, run)?);
            Ok(Vec::new())
        };
        let run = self.runner.execute(&Step { discover: Some(&discover), ..step }, why)?;
        Ok((run, listing.into_inner().unwrap_or_default()))
    }
}
