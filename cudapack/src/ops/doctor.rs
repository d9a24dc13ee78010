//! `doctor`: what this machine has, what is wrong with it, and how to mend that. Installs nothing.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::Serialize;

use crate::cache::Cache;
use crate::container::Engine;
use crate::env::Env;
use crate::event::Event;
use crate::manifest::Project;
use crate::toolchain::gpu::{self, Driver};
use crate::toolchain::toolkit::{self, Toolkit};
use crate::toolchain::{self, HostCompiler, Needs, Toolchain, dotnet, host, managed};
use crate::{Error, Result};

#[derive(Debug, Serialize)]
pub struct Report {
    pub sections: Vec<Section>,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    pub text: String,
    pub hint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Ok,
    /// Absent, and no obstacle.
    Note,
    /// Unusable, but builds can do without it.
    Warning,
    /// Builds will fail.
    Error,
}

impl Report {
    pub fn is_healthy(&self) -> bool {
        let mut findings = self.sections.iter().flat_map(|section| &section.findings);
        findings.all(|finding| finding.level != Level::Error)
    }
}

impl Finding {
    fn ok(text: String) -> Self {
        Self { level: Level::Ok, text, hint: None }
    }

    fn of(level: Level, error: Error) -> Self {
        let parts: Vec<_> = std::iter::once(error.message).chain(error.causes).collect();
        Self { level, text: parts.join(": "), hint: error.hint }
    }

    /// What came of probing the program at `path`.
    fn about<T>(path: &Path, probed: &Result<T>, describe: fn(&T) -> String) -> Self {
        match probed {
            Ok(program) => Self::ok(describe(program)),
            Err(error) => {
                let message = format!("{}: {}", path.display(), error.message);
                Self::of(Level::Warning, Error { message, ..error.clone() })
            }
        }
    }
}

/// Examines the machine, for `project` if there is one.
pub fn examine(project: Result<Option<Project>>, env: &Env) -> Result<Report> {
    let machine = Machine { env, cache: Cache::open(env)?, installed: managed::list(env)? };
    let (toolkits, usable) = machine.toolkits();
    let driver = gpu::probe(env);
    let (build, chosen) = machine.build(project, driver.as_ref().ok().and_then(Option::as_ref));
    let toolkit = usable.iter().find(|kit| Some(&kit.nvcc) == chosen.as_ref()).or(usable.first());
    let compilers = toolkit.map(|toolkit| machine.compilers(toolkit)).unwrap_or_default();
    let sections = [
        ("CUDA toolkits", toolkits, "none; the first build installs one"),
        ("Host compilers", compilers, "none that a toolkit needs; GCC is installed with one"),
        ("Driver and GPUs", describe_driver(&driver), "no NVIDIA driver; building needs none"),
        (".NET", machine.sdks(), "no SDK; `pack` installs one when it needs it"),
        ("Container engine", machine.engine(), "none; only `--container` needs Docker or Podman"),
        ("A build here", build, ""),
    ];
    Ok(Report { sections: sections.map(section).into() })
}

struct Machine<'a> {
    env: &'a Env,
    cache: Cache,
    installed: Vec<managed::Installed>,
}

impl Machine<'_> {
    /// The folders of the managed parts whose labels begin with `stem`.
    fn managed(&self, stem: &str) -> impl Iterator<Item = &Path> {
        let parts = self.installed.iter().filter(move |part| part.label.starts_with(stem));
        parts.map(|part| part.prefix.as_path())
    }

    /// What each nvcc is, and the toolkits that work.
    fn toolkits(&self) -> (Vec<Finding>, Vec<Toolkit>) {
        let given = toolkit::given(self.env).and_then(|(_, path)| path.ok());
        let managed = self.managed("cuda-").map(|prefix| prefix.join("bin/nvcc"));
        let nvccs = given.into_iter().chain(toolkit::candidates(self.env)).chain(managed);
        let (mut findings, mut usable) = (Vec::new(), Vec::new());
        for nvcc in nvccs.filter_map(|nvcc| nvcc.canonicalize().ok()).collect::<IndexSet<_>>() {
            let toolkit = Toolkit::probe(&nvcc, self.env, &self.cache);
            findings.push(Finding::about(&nvcc, &toolkit, describe_toolkit));
            usable.extend(toolkit);
        }
        (findings, usable)
    }

    fn compilers(&self, toolkit: &Toolkit) -> Vec<Finding> {
        let managed = self.managed("gcc-").map(host::in_prefix);
        let finding = |cxx: PathBuf| {
            Finding::about(&cxx, &host::probe(&cxx, toolkit, self.env, &self.cache), describe_host)
        };
        host::candidates(toolkit, self.env).chain(managed).map(finding).collect()
    }

    fn sdks(&self) -> Vec<Finding> {
        let own = dotnet::installed(self.env).into_iter().map(|sdk| {
            let text = format!("SDK {} at {}", sdk.version, sdk.root.display());
            if sdk.version.major >= managed::DOTNET {
                return Finding::ok(text);
            }
            Finding::of(Level::Note, Error::new(text).because("too old to compile bindings"))
        });
        let managed = |prefix: &Path| Finding::ok(format!("managed SDK at {}", prefix.display()));
        own.chain(self.managed("dotnet-").map(managed)).collect()
    }

    fn engine(&self) -> Vec<Finding> {
        let Ok(engine) = Engine::find(self.env) else { return Vec::new() };
        vec![match engine.version(self.env) {
            Ok(version) => {
                Finding::ok(format!("version {version} at {}", engine.program.display()))
            }
            Err(error) => Finding::of(Level::Warning, error),
        }]
    }

    /// What a build would do, and the nvcc that it would use.
    fn build(
        &self,
        project: Result<Option<Project>>,
        driver: Option<&Driver>,
    ) -> (Vec<Finding>, Option<PathBuf>) {
        match project.and_then(|project| plan(project.as_ref(), driver, self.env, &self.cache)) {
            Ok((findings, toolchain)) => (findings, Some(toolchain.nvcc)),
            Err(ref error) if let Some(missing) = managed::would_download(error) => {
                let note = Error::new(format!("{missing}; the first build downloads it"));
                (vec![Finding::of(Level::Note, note)], None)
            }
            Err(error) => (vec![Finding::of(Level::Error, error)], None),
        }
    }
}

fn section((title, mut findings, empty): (&'static str, Vec<Finding>, &str)) -> Section {
    if findings.is_empty() {
        findings.push(Finding::of(Level::Note, Error::new(empty)));
    }
    Section { title, findings }
}

/// What a build would use, and whether this machine could run its result.
fn plan(
    project: Option<&Project>,
    driver: Option<&Driver>,
    env: &Env,
    cache: &Cache,
) -> Result<(Vec<Finding>, Toolchain)> {
    let needs = project.map(|project| project.needs(true, false)).transpose()?.unwrap_or_default();
    let warnings = std::sync::Mutex::new(Vec::new());
    let collect = |event| {
        if let (Event::Warning { message, hint }, Ok(mut all)) = (event, warnings.lock()) {
            all.push(Finding { level: Level::Warning, text: message, hint });
        }
    };
    let toolchain = toolchain::resolve(&Needs { offline: true, ..needs }, env, cache, &collect)?;
    let gpus = || Ok(driver.iter().flat_map(|driver| &driver.gpus).map(|gpu| gpu.arch).collect());
    let targets = toolchain.targets(project.and_then(|p| p.arch.as_ref()), gpus)?;
    let archs: Vec<_> = targets.cubins.iter().map(ToString::to_string).collect();
    let mut findings = vec![
        Finding::ok(format!("uses CUDA {} at {}", toolchain.version, toolchain.nvcc.display())),
        Finding::ok(format!("uses {}", describe_host(&toolchain.host))),
        Finding::ok(format!("compiles for {}", archs.join(", "))),
    ];
    findings.extend(warnings.into_inner().unwrap_or_default());
    let objections =
        driver.iter().flat_map(|driver| driver.objections(&targets, &toolchain.version));
    findings.extend(objections.map(|objection| Finding::of(Level::Warning, objection)));
    Ok((findings, toolchain))
}

fn describe_toolkit(Toolkit { nvcc, version, archs, .. }: &Toolkit) -> String {
    let range =
        archs.first().zip(archs.last()).map(|(a, b)| format!(", for architectures {a} to {b}"));
    format!("CUDA {version} at {}{}", nvcc.display(), range.unwrap_or_default())
}

fn describe_host(HostCompiler { cxx, family, version, glibc, .. }: &HostCompiler) -> String {
    format!("{family} {version} for glibc {glibc} at {}", cxx.display())
}

fn describe_driver(driver: &Result<Option<Driver>>) -> Vec<Finding> {
    let Driver { cuda, gpus } = match driver {
        Ok(Some(driver)) => driver,
        Ok(None) => return Vec::new(),
        Err(error) => return vec![Finding::of(Level::Warning, error.clone())],
    };
    let mut findings = vec![Finding::ok(format!("driver for CUDA {}.{}", cuda.major, cuda.minor))];
    findings.extend(
        gpus.iter().map(|gpu| Finding::ok(format!("{}, architecture {}", gpu.name, gpu.arch))),
    );
    if gpus.is_empty() {
        let error = Error::new("the driver sees no GPU")
            .hint("check CUDA_VISIBLE_DEVICES, and start containers with `--gpus all`");
        findings.push(Finding::of(Level::Note, error));
    }
    findings
}
