//! Compiles a project's sources to objects, by running the plan's commands on the engine.

mod cuda;
mod device_code;
mod device_link;
mod diagnostics;
mod fatbin;
mod front;
mod headers;
mod imitation;
mod includes;
mod missing;
mod project;
mod sharing;
mod stages;
mod stubs;
mod unit;
mod windows;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

pub use diagnostics::first_error;
pub use headers::{fingerprint, prerequisites};
#[cfg(feature = "cli")]
pub use includes::mentioned_headers;
pub use project::{Objects, Verdict};

use crate::arch::Targets;
use crate::cache::Digest;
use crate::exec::{self, Key, Memo, Runner, Step};
use crate::plan::{Command, Flags, NotUnderstood, Recipe};
use crate::toolchain::HostTools;
use crate::{Error, Result};
use diagnostics::Diagnostics;
use headers::Headers;
use imitation::Imitations;

/// Compiles the sources of one project with one toolchain.
pub struct Compiler<'a> {
    runner: &'a Runner<'a>,
    flags: &'a Flags<'a>,
    tools: &'a HostTools,
    /// Whether to prune, share and take the other shortcuts that leave the result as it is.
    shortcuts: bool,
    /// Known once the sources are.
    dialect: OnceLock<windows::Dialect>,
    includes: OnceLock<includes::Includes>,
    headers: Headers,
    imitations: Imitations,
    /// How many `.cu` files are being compiled right now.
    in_flight: AtomicUsize,
    pub diagnostics: Diagnostics<'a>,
    /// The hash of cudapack's own code, so that a new copy of one release finds the same results.
    itself: Digest,
    plans: Memo<Digest, Result<Arc<Plan>>>,
}

/// nvcc's plan for one list of targets, with or without device linking.
struct Plan {
    targets: Targets,
    relocatable: bool,
    recipe: Result<Recipe, NotUnderstood>,
    /// Covers all that the compile of any source depends on, but for the source and its headers.
    key: Key,
}

impl<'a> Compiler<'a> {
    /// Diagnostics name files as they are reached from `cwd`.
    pub fn new(
        runner: &'a Runner,
        flags: &'a Flags,
        tools: &'a HostTools,
        shortcuts: bool,
        cwd: &Path,
    ) -> Result<Self> {
        Ok(Self {
            runner,
            flags,
            tools,
            shortcuts,
            dialect: OnceLock::new(),
            includes: OnceLock::new(),
            headers: Headers::default(),
            imitations: Imitations::default(),
            in_flight: AtomicUsize::new(0),
            diagnostics: Diagnostics::new(runner, &flags.renames, cwd),
            itself: runner.cache.contents_of(crate::env::this_program())?,
            plans: Memo::default(),
        })
    }

    /// A key for something that cudapack's own code works out.
    pub fn own_key(&self, stage: &str) -> Result<Key> {
        Key::new(stage).with("cudapack", &self.itself)
    }

    fn step(&self, stage: &'static str, subject: &str, command: Command) -> Step<'static> {
        let Command { program, args } = command;
        Step {
            stage,
            subject: subject.to_owned(),
            program,
            args,
            env: self.flags.env.clone(),
            root: self.dialect.get().and_then(|dialect| dialect.tree.clone()),
            ..Step::default()
        }
    }

    /// Reads the project's files, once, for what they include and for their dialect.
    fn survey(&self, sources: &[PathBuf]) -> Result<&includes::Includes> {
        if let Some(includes) = self.includes.get() {
            return Ok(includes);
        }
        let (settings, mut adapter) = (self.flags.settings, windows::Adapter::default());
        let search = includes::Search::new(&self.runner.files, settings, Some(self.flags));
        let includes = search.follow(sources, |file| adapter.read(file));
        _ = self.dialect.set(adapter.finish(self.runner, settings, &includes.folders)?);
        Ok(self.includes.get_or_init(|| includes))
    }

    fn keyword_defines(&self) -> &[&'static str] {
        self.dialect.get().map_or(&[], |dialect| &dialect.defines)
    }

    fn plan(&self, targets: &Targets, relocatable: bool) -> Result<Arc<Plan>> {
        self.plans.get(&Digest::of_value(&(targets, relocatable))?, || {
            let recipe = self.recipe(targets, relocatable)?;
            let toolchain = self.flags.toolchain;
            let mut tools = vec![toolchain.nvcc.clone(), toolchain.host.cxx.clone()];
            tools.extend([&self.tools.cxx, &self.tools.assembler].into_iter().flatten().cloned());
            tools.extend(cuda::toolkit_programs(&recipe, toolchain));
            let tools =
                exec::map_limited(&tools, self.runner.jobs(), |tool| self.runner.tool(tool));
            let tools = tools.into_iter().collect::<Result<Vec<_>>>()?;
            let key = self
                .own_key("compile")?
                .with("a compiler", &tools)?
                .with("the environment", &self.flags.env)?
                .with("the list of architectures", targets)?
                .with("device linking", &relocatable)?
                .with("the flags", &(self.flags, &recipe, self.shortcuts))?;
            Ok(Arc::new(Plan { targets: targets.clone(), relocatable, recipe, key }))
        })
    }

    fn recipe(
        &self,
        targets: &Targets,
        relocatable: bool,
    ) -> Result<Result<Recipe, NotUnderstood>> {
        let toolchain = self.flags.toolchain;
        let step = self.step("plan", "nvcc", self.flags.dryrun(targets, relocatable));
        let profile = std::fs::canonicalize(&toolchain.nvcc)?.with_file_name("nvcc.profile");
        let mut files = vec![toolchain.nvcc.as_path(), &profile, &toolchain.host.cxx];
        files.extend(self.tools.cxx.iter().map(Path::new));
        // Flags can name a file of further options.
        let named = self.flags.settings.nvcc_flags.iter().flat_map(|flag| flag.split([',', '=']));
        let named: Vec<_> = named
            .map(|word| self.runner.files.root().join(word))
            .filter(|path| path.is_file())
            .collect();
        files.extend(named.iter().map(Path::new));
        for file in &files {
            self.runner.files.watch(file);
        }
        self.runner.cache.memo(&(&step.args, &step.env, self.itself), &files, || {
            let step = Step { in_root: !named.is_empty(), ..step.clone() };
            let run = self.runner.execute(&step, "the flags or the toolchain are new")?;
            if !run.ok {
                let said = run.stderr.lines().filter(|line| !line.starts_with("#$ "));
                return Err(Error::new(format!(
                    "{} refused its options",
                    toolchain.nvcc.display()
                ))
                .because(said.collect::<Vec<_>>().join("\n"))
                .hint("check `nvcc-flags`, `host-flags`, `std` and NVCC_APPEND_FLAGS"));
            }
            Ok(Recipe::parse(&run.stderr))
        })
    }
}
