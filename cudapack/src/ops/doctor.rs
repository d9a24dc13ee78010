//! `doctor`: what this machine has, what is wrong with it, and how to mend that. Installs nothing.

use std::path::Path;

use serde::Serialize;

use crate::cache::Cache;
use crate::container::Engine;
use crate::env::Env;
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

    fn unusable(path: &Path, error: Error) -> Self {
        let message = format!("{}: {}", path.display(), error.message);
        Self::of(Level::Warning, Error { message, ..error })
    }
}

/// Examines the machine, for `project` if there is one.
pub fn examine(project: Result<Option<Project>>, env: &Env) -> Result<Report> {
    let cache = Cache::open(env)?;
    let installed = managed::list(env)?;
    let prefixes = |stem| installed.iter().filter(move |part| part.label.starts_with(stem));

    let nvccs = toolkit::given(env).and_then(|(_, path)| path.ok()).into_iter();
    let nvccs = nvccs.chain(toolkit::candidates(env));
    let nvccs = nvccs.chain(prefixes("cuda-").map(|part| part.prefix.join("bin/nvcc")));
    let nvccs: indexmap::IndexSet<_> = nvccs.filter_map(|nvcc| nvcc.canonicalize().ok()).collect();
    let probed: Vec<_> = nvccs.iter().map(|nvcc| Toolkit::probe(nvcc, env, &cache)).collect();
    let toolkits = nvccs.iter().zip(&probed).map(|(nvcc, toolkit)| match toolkit {
        Ok(toolkit) => Finding::ok(describe_toolkit(toolkit)),
        Err(error) => Finding::unusable(nvcc, error.clone()),
    });

    let driver = gpu::probe(env);
    let machine = driver.as_ref().ok().and_then(Option::as_ref);
    let (build, chosen) =
        match project.and_then(|project| plan(project.as_ref(), machine, env, &cache)) {
            Ok((findings, toolchain)) => (findings, Some(toolchain.nvcc)),
            Err(ref error) if let Some(missing) = managed::would_download(error) => {
                let text = format!("{missing}; the first build downloads it");
                (vec![Finding { level: Level::Note, text, hint: None }], None)
            }
            Err(error) => (vec![Finding::of(Level::Error, error)], None),
        };

    let usable = || probed.iter().flatten();
    let toolkit = usable().find(|kit| Some(&kit.nvcc) == chosen.as_ref()).or(usable().next());
    let compilers = toolkit.into_iter().flat_map(|toolkit| {
        let managed = prefixes("gcc-").map(|part| host::in_prefix(&part.prefix));
        host::candidates(toolkit, env).chain(managed).map(|cxx| {
            host::probe(&cxx, toolkit, env, &cache)
                .map_or_else(|e| Finding::unusable(&cxx, e), |h| Finding::ok(describe_host(&h)))
        })
    });

    let sdks = dotnet::installed(env).into_iter().map(|sdk| {
        let text = format!("SDK {} at {}", sdk.version, sdk.root.display());
        if sdk.version.major >= managed::DOTNET {
            return Finding::ok(text);
        }
        Finding::of(Level::Note, Error::new(text).because("too old to compile bindings"))
    });
    let managed_sdks = prefixes("dotnet-");
    let sdks = sdks.chain(
        managed_sdks.map(|sdk| Finding::ok(format!("managed SDK at {}", sdk.prefix.display()))),
    );
    let engines = Engine::find(env).into_iter().map(|engine| match engine.version(env) {
        Ok(version) => Finding::ok(format!("version {version} at {}", engine.program.display())),
        Err(error) => Finding::of(Level::Warning, error),
    });

    let sections = vec![
        section("CUDA toolkits", toolkits, "none; the first build installs one"),
        section(
            "Host compilers",
            compilers,
            "none that a toolkit needs; GCC is installed with one",
        ),
        section(
            "Driver and GPUs",
            describe_driver(&driver),
            "no NVIDIA driver; building needs none",
        ),
        section(".NET", sdks, "no SDK; `pack` installs one when it needs it"),
        section("Container engine", engines, "none; only `--container` needs Docker or Podman"),
        section("A build here", build, ""),
    ];
    Ok(Report { sections })
}

fn section(
    title: &'static str,
    findings: impl IntoIterator<Item = Finding>,
    empty: &str,
) -> Section {
    let mut findings: Vec<_> = findings.into_iter().collect();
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
        if let (crate::event::Event::Warning { message, hint }, Ok(mut all)) =
            (event, warnings.lock())
        {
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
