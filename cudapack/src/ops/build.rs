//! `build`: from a project to its library and output folder.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::added_libs::AddedLibs;
use super::folder::{Folder, TIMINGS};
use super::fresh::LastBuild;
use super::layout::{self, Contents, Layout};
use super::{editor, library, ptx};
use crate::arch::{Arch, CARDS, Support, Targets};
use crate::cache::{Cache, Digest};
use crate::compile::{self, Compiler, Objects, Verdict};
use crate::env::Env;
use crate::event::Reporter;
use crate::exec::{Files, Pool, Runner, timeline};
use crate::manifest::Project;
use crate::plan::{Flags, Profile};
use crate::toolchain::{self, Family, HostTools, Needs, Toolchain, gpu};
use crate::{Error, Result, fs};

/// How often a build starts over after finding a cache entry damaged or gone.
const RETRIES: usize = 3;

/// How to build. Only the profile changes the result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BuildOptions {
    pub profile: Profile,
    /// By default, one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// The jobserver of the cargo or make that started this process.
    #[serde(skip)]
    pub jobserver: Option<jobserver::Client>,
    pub offline: bool,
    pub locked: bool,
    /// Keep a release's debug symbols, in a file of their own. Linking them takes longer.
    pub symbols: bool,
    /// Write `timings.html`.
    pub timings: bool,
    /// Run each of nvcc's stages on its whole input, for each architecture.
    pub no_shortcuts: bool,
    /// The image to compile and link in. Only the `cargo-cudapack` program can do that.
    pub container: Option<String>,
    /// Takes the place of the project's lock.
    pub pinned: Option<toolchain::lock::Lock>,
}

impl BuildOptions {
    pub(super) fn job_limit(&self) -> NonZeroUsize {
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        self.jobs.unwrap_or_else(cores)
    }

    pub(super) fn needs(&self, project: &Project) -> Result<Needs> {
        let (offline, locked, lock) = (self.offline, self.locked, self.pinned.clone());
        match lock {
            Some(_) => Ok(Needs { offline, locked, lock, ..project.needs_unlocked() }),
            None => project.needs(offline, locked),
        }
    }
}

/// What a build made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Built {
    /// `target/cudapack/release`, or `debug`.
    pub dir: PathBuf,
    pub library: PathBuf,
    pub toolchain: Toolchain,
    pub targets: Targets,
    /// Default architectures that the code does not compile for.
    pub lost: Vec<Arch>,
    pub layout: Layout,
}

/// What the stages of one build share.
pub(super) struct Session<'a> {
    pub project: &'a Project,
    pub runner: &'a Runner<'a>,
    pub compiler: &'a Compiler<'a>,
    pub flags: &'a Flags<'a>,
    pub tools: &'a HostTools,
    pub env: &'a Env,
    pub symbols: bool,
}

/// Builds `project`, doing only what its last build and the cache leave to be done.
pub fn build(
    project: &Project,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Built> {
    let start = Instant::now();
    let cache = Cache::open(env)?;
    let built = make(project, options, env, &cache, reporter)?;

    // A driver that cannot be asked is for `doctor` to explain, and no reason to fail a build.
    for driver in gpu::remembered(env, &cache).into_iter().flatten() {
        for objection in driver.objections(&built.targets, &built.toolchain.version) {
            reporter.warn(objection.message, objection.hint);
        }
    }
    let (profile, seconds) = (options.profile.name(), start.elapsed().as_secs_f64());
    reporter.status("Finished", format!("{profile} build of {} in {seconds:.2}s", project.name));
    reporter.status("Runs", format!("on {}", built.layout.runs_on));
    Ok(built)
}

/// [`build`] without its closing lines, which are not a worker's to give.
pub fn make(
    project: &Project,
    options: &BuildOptions,
    env: &Env,
    cache: &Cache,
    reporter: &dyn Reporter,
) -> Result<Built> {
    let folder = Folder::of(project);
    let result = match &options.container {
        #[cfg(feature = "cli")]
        Some(image) => super::contained::build(image, project, options, env, cache, reporter),
        _ => {
            let _lock = folder.lock(reporter)?;
            Build { project, options, env, cache, folder: &folder }.run(reporter)
        }
    };
    let upkeep = cache.trim();
    if let Some(error) = cache.refusal().or(upkeep.as_ref().err()) {
        let (dir, why) = (env.cache_dir()?, error.causes.last().unwrap_or(&error.message));
        reporter.warn(
            format!("the cache in {} cannot be written: {why}", dir.display()),
            Some("to keep results for later builds, point CUDAPACK_CACHE_DIR elsewhere".into()),
        );
    }
    result
}

struct Build<'a> {
    project: &'a Project,
    options: &'a BuildOptions,
    env: &'a Env,
    cache: &'a Cache,
    folder: &'a Folder,
}

/// How one try at a build ended.
enum Attempt {
    Done(Box<Built>),
    /// The toolchain needs one more of NVIDIA's libraries.
    Lacks(&'static str),
    /// It has one that the sources may not need.
    WrongGuess,
    LostBlob(Error),
}

impl Build<'_> {
    fn run(&self, reporter: &dyn Reporter) -> Result<Built> {
        let Self { project, options, env, cache, .. } = *self;
        let last = LastBuild::open(&self.folder.last_build(options.profile), reporter);
        let mut added = AddedLibs::guess(project, last.added_libs(), cache)?;
        let mut retries = 0..RETRIES;
        loop {
            let toolchain = self.toolchain(&mut added, reporter)?;
            let targets = toolchain.targets(project.arch.as_ref(), || gpu::archs(env, cache))?;
            let targets = if project.ptx { ptx::narrow(&targets) } else { targets };
            let flags = Flags::new(&project.compile, &toolchain, options.profile, env);
            let tools = HostTools::find(&toolchain.host, env, cache)?;
            let key = Digest::of_value(&(
                project,
                &flags,
                &tools,
                &targets,
                (options.no_shortcuts, options.symbols),
                &env.cwd,
                // Each container image has its own, and must not take another's build for its own.
                env.cache_dir()?,
                env.text("LD_LIBRARY_PATH"),
            ))?;
            if let Some(built) = last.replay(key).filter(|_| !options.timings) {
                return Ok(built);
            }
            match self.attempt(&flags, &tools, targets, &last, &added, key)? {
                Attempt::Done(built) => return added.share(cache).map(|()| *built),
                Attempt::Lacks(library) => added.add(library),
                Attempt::WrongGuess => added.forget(),
                Attempt::LostBlob(error) => drop(retries.next().ok_or(error)?),
            }
        }
    }

    fn toolchain(&self, added: &mut AddedLibs, reporter: &dyn Reporter) -> Result<Toolchain> {
        let Self { project, options, env, cache, .. } = *self;
        let needs = options.needs(project)?;
        let libs = project.link_names().chain(added.names().iter().cloned()).collect();
        // Nothing is downloaded on a guess.
        let offline = needs.offline || added.has_guesses();
        match toolchain::resolve(&Needs { libs, offline, ..needs }, env, cache, reporter) {
            Err(_) if added.has_guesses() => {
                added.forget();
                self.toolchain(added, reporter)
            }
            result => result,
        }
    }

    fn attempt(
        &self,
        flags: &Flags,
        tools: &HostTools,
        targets: Targets,
        last: &LastBuild,
        added: &AddedLibs,
        key: Digest,
    ) -> Result<Attempt> {
        let Self { project, options, env, cache, .. } = *self;
        // Clears away what a build that was killed has left.
        let scratch = self.folder.state().join("work");
        std::fs::remove_dir_all(&scratch).ok();
        self.folder.state().ancestors().take(2).for_each(fs::sweep);
        fs_err::create_dir_all(&scratch)?;

        // Before the compile, since an editor is most needed while the code has errors.
        let database = editor::write(project, flags.toolchain)?;

        let pool = Pool::new(options.job_limit().get(), options.jobserver.clone())?;
        // Clang's debug information has a checksum of each source, and PTX can quote it.
        let reads_comments = flags.toolchain.host.family != Family::Gcc
            || flags
                .settings
                .nvcc_flags
                .iter()
                .chain(flags.env.values())
                .any(|flag| flag.contains("-in-ptx"));
        let exact = options.no_shortcuts || reads_comments;
        let files = Files::new(
            &project.root,
            if exact { |_, bytes| Digest::of(bytes) } else { compile::fingerprint },
        );
        let runner = Runner::new(files, pool, &scratch, env, cache, last)?;
        let compiler = Compiler::new(&runner, flags, tools, !exact, &env.cwd)?;
        let session = Session {
            project,
            runner: &runner,
            compiler: &compiler,
            flags,
            tools,
            env,
            symbols: options.symbols,
        };

        let result = session.build(targets, added);
        if options.timings {
            let path = self.folder.join(TIMINGS);
            fs::write(&path, timeline::render(&project.name, &runner.spans())?)?;
            runner.reporter.status("Timings", path.display().to_string());
        }
        match &result {
            Ok(Attempt::Done(built)) => last.record(key, built, added, &database, &runner)?,
            Err(error) if runner.lost_a_blob() => return Ok(Attempt::LostBlob(error.clone())),
            _ => {}
        }
        result
    }
}

impl Session<'_> {
    fn build(&self, mut targets: Targets, added: &AddedLibs) -> Result<Attempt> {
        let mut lost = BTreeSet::new();
        let mut cause = None;
        let objects: Objects = loop {
            match self.compiler.compile(&self.project.sources, &targets)? {
                Verdict::Compiled(objects) if added.are_borne_out(&objects) => break objects,
                Verdict::Compiled(_) => return Ok(Attempt::WrongGuess),
                Verdict::Lacks { library, messages }
                    if added.names().iter().any(|lib| lib == library) =>
                {
                    self.compiler.diagnostics.show(&messages);
                    return Err(Error::new(format!("the toolkit lacks a header of {library}"))
                        .hint("check the header's spelling, or choose a toolkit that has it with the `cuda` key"));
                }
                Verdict::Lacks { library, .. } => return Ok(Attempt::Lacks(library)),
                Verdict::FailsOn { archs, sources, messages } => {
                    let kept = targets.cubins.iter().copied().filter(|arch| !archs.contains(arch));
                    targets = Targets::with_fallback(kept.collect::<Vec<_>>());
                    if self.project.arch.is_some() {
                        self.compiler.diagnostics.show(&messages);
                        return Err(Error::new(fails_on(&sources, &archs)).hint(format!(
                            "guard that code with `#if __CUDA_ARCH__`, or set {}",
                            arch_setting(&targets)
                        )));
                    }
                    lost.extend(archs);
                    cause.get_or_insert((sources, messages));
                }
            }
        };
        if let Some((sources, messages)) = cause {
            self.warn_of_loss(&sources, &lost, &messages, &targets);
        }
        let library = library::link(self, &objects, &targets)?;
        let Flags { toolchain, profile, .. } = *self.flags;
        let contents = Contents {
            project: self.project,
            profile,
            toolchain: Some(toolchain),
            bytes: Some(&library.bytes),
            symbols: self.symbols,
            libraries: &library.closure,
            companions: &library.companions,
        };
        let layout = layout::write(&contents, self.runner.cache, self.runner.reporter)?;
        let (dir, lost) = (Folder::of(self.project).output(profile), lost.into_iter().collect());
        let library = dir.join(&layout.libraries[0].path);
        let built = Built { dir, library, toolchain: toolchain.clone(), targets, lost, layout };
        Ok(Attempt::Done(Box::new(built)))
    }

    fn warn_of_loss(
        &self,
        sources: &[PathBuf],
        lost: &BTreeSet<Arch>,
        messages: &[String],
        targets: &Targets,
    ) {
        let defaults = Targets::with_fallback(lost.iter().chain(&targets.cubins).copied());
        let runs = |targets: &Targets, gpu: Arch| targets.support(gpu) != Support::None;
        let gone = CARDS.iter().filter(|(gpu, _)| runs(&defaults, *gpu) && !runs(targets, *gpu));
        let cards: Vec<&str> = gone.map(|(_, cards)| *cards).collect();
        let effect = if cards.is_empty() {
            "native code for it".to_owned()
        } else {
            format!("support for {}", cards.join(", "))
        };
        let first_error = compile::first_error(messages);
        let message = format!(
            "{}, so the library has no {effect}\n  {}",
            fails_on(sources, lost),
            self.compiler.diagnostics.localize(first_error.unwrap_or_default())
        );
        self.runner.reporter.warn(
            message,
            Some(format!("to accept that, write {} in the manifest", arch_setting(targets))),
        );
    }
}

fn fails_on(sources: &[PathBuf], archs: &BTreeSet<Arch>) -> String {
    let sources: Vec<_> = sources.iter().map(|source| source.display().to_string()).collect();
    let archs: Vec<_> = archs.iter().map(|arch| format!("sm_{arch}")).collect();
    format!("{} cannot be compiled for {}", sources.join(", "), archs.join(", "))
}

/// The manifest line that asks for `targets`.
pub fn arch_setting(targets: &Targets) -> String {
    let archs: Vec<_> = targets.cubins.iter().map(|arch| format!("\"{arch}\"")).collect();
    format!("`arch = [{}]`", archs.join(", "))
}
