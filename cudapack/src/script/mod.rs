//! Compiles a crate's CUDA from its build script.

mod cargo;
mod deliver;
mod rerun;

use std::path::{Path, PathBuf};

use crate::env::Env;
use crate::manifest::{self, Overrides, Project};
use crate::ops::build::{BuildOptions, build};
use crate::plan::Profile;
use crate::{Context, Error, Result};
use cargo::{Cargo, Package};

/// What a [`Build`] makes of the sources.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Output {
    /// Code that is linked into the program, with `NAME.rs` for its bindings. It has its own CUDA
    /// runtime, and shows the linker nothing but its API.
    #[default]
    Static,
    /// `libNAME.so`, which the program loads when it starts, with `NAME.rs` for its bindings.
    Shared,
    /// `NAME.fatbin`, for the driver API: all the GPU code as one module. Nothing is linked.
    Fatbin,
    /// `STEM.ptx` for each `.cu` file, for the oldest of the architectures. Nothing is linked.
    Ptx,
}

/// The settings of one build, on top of the package's `[package.metadata.cudapack]`.
///
/// Relative paths start at the package's folder. Each enabled feature of the package defines a
/// macro, such as `CARGO_FEATURE_FAST_MATH` for `fast-math`.
#[derive(Debug, Clone, Default)]
pub struct Build {
    overrides: Overrides,
    arch: Option<String>,
    nvcc_flags: Vec<String>,
    host_flags: Vec<String>,
    profile: Profile,
    output: Output,
}

impl Build {
    /// A build with the manifest's settings. With none, it takes every source in the package.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the library and its bindings. By default they have the package's name, with `_` for `-`.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.overrides.name = Some(name.to_owned());
        self
    }

    /// Adds a source file, a folder or a glob to `sources`.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files([path])
    }

    /// Adds several, as [`Self::file`] does.
    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.overrides.sources.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.overrides.include.push(folder.as_ref().to_owned());
        self
    }

    /// Defines a macro, with a value or with `None`.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        let define =
            value.into().map_or_else(|| name.to_owned(), |value| format!("{name}={value}"));
        self.overrides.defines.push(define);
        self
    }

    /// Sets the C++ standard, such as `c++20`.
    pub fn std(&mut self, standard: &str) -> &mut Self {
        self.overrides.std = Some(standard.to_owned());
        self
    }

    /// Sets the GPU architectures, such as `75,86` or `80+`. `CUDAARCHS` beats this, so that
    /// whoever depends on the crate can choose.
    pub fn arch(&mut self, list: &str) -> &mut Self {
        self.arch = Some(list.to_owned());
        self
    }

    /// Adds one argument for nvcc.
    pub fn flag(&mut self, flag: &str) -> &mut Self {
        self.nvcc_flags.push(flag.to_owned());
        self
    }

    /// Adds one argument for the host compiler.
    pub fn host_flag(&mut self, flag: &str) -> &mut Self {
        self.host_flags.push(flag.to_owned());
        self
    }

    /// Links a library, by a name such as `cufft`.
    pub fn library(&mut self, name: &str) -> &mut Self {
        self.overrides.libs.push(name.to_owned());
        self
    }

    /// Adds a folder to search for libraries.
    pub fn library_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.overrides.lib_dirs.push(folder.as_ref().to_owned());
        self
    }

    /// Builds unoptimised, with debug information for GPU code. Cargo's profile never implies
    /// this, since such kernels are many times slower.
    pub fn debug(&mut self, debug: bool) -> &mut Self {
        self.profile = if debug { Profile::Debug } else { Profile::Release };
        self
    }

    /// Chooses what to make. The default is [`Output::Static`].
    pub fn output(&mut self, output: Output) -> &mut Self {
        self.output = output;
        self
    }

    /// Builds, and tells cargo what to link and when to run the script again. On a failure it
    /// tells cargo why, and ends the script.
    ///
    /// Returns the files that it has put in `OUT_DIR` for the crate to include.
    pub fn compile(&self) -> Vec<PathBuf> {
        self.try_compile().unwrap_or_else(|error| {
            Cargo.error(&error);
            std::process::exit(1)
        })
    }

    /// As [`Self::compile`], but returns a failure.
    pub fn try_compile(&self) -> Result<Vec<PathBuf>> {
        let jobserver = crate::env::jobserver();
        let mut env = Env::capture()?;
        let package = Package::of(&env)?;
        env.cwd.clone_from(&package.root);
        if matches!(self.output, Output::Static | Output::Shared) {
            package.check_target()?;
        }
        let project = self.project(&package, &env)?;
        let options = BuildOptions {
            profile: self.profile,
            jobs: package.jobs,
            jobserver,
            offline: package.offline,
            ..BuildOptions::default()
        };
        let built = build(&project, &options, &env, &Cargo)
            .map_err(|error| name_package(error, &package.root))?;
        rerun::declare(&project, self.profile, &package)?;
        deliver::deliver(self.output, &project, &built, &package.out_dir)
    }

    fn project(&self, package: &Package, env: &Env) -> Result<Project> {
        let overrides = Overrides {
            package: Some(package.name.clone()),
            features: package.features.clone(),
            ..self.overrides.clone()
        };
        let mut project = manifest::load(&[], &overrides, env)?;
        if let Some(list) = &self.arch {
            let arch = list.parse().context(|| "cannot use the build script's `arch`")?;
            project.arch = env.text("CUDAARCHS").and(project.arch).or(Some(arch));
        }
        project.compile.nvcc_flags.extend_from_slice(&self.nvcc_flags);
        project.compile.host_flags.extend_from_slice(&self.host_flags);
        project.archive = self.output == Output::Static;
        project.fatbin = self.output == Output::Fatbin;
        project.ptx = self.output == Output::Ptx;
        // One script may run several builds.
        let folder = format!("{}-{:?}", project.name, self.output);
        project.target_dir = package.out_dir.join(folder.to_lowercase());
        Ok(project)
    }
}

/// Completes the advice to install a toolchain. Its reader may only depend on the package, and so
/// be in another project and lack the command.
fn name_package(error: Error, root: &Path) -> Error {
    const INSTALL: &str = "cargo cudapack toolchain install";
    if !error.hint.as_ref().is_some_and(|hint| hint.contains(INSTALL)) {
        return error;
    }
    let root = root.to_string_lossy();
    let root = shlex::try_quote(&root).unwrap_or_default();
    error.hint(format!("run `{INSTALL} {root}`; it needs the cudapack program to be installed"))
}
