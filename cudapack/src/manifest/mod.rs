//! Reads and validates a project. Knows nothing of compilers.

mod cargo;
mod document;
mod features;
mod metadata;
pub(crate) mod names;
pub(crate) mod paths;
mod select;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::arch::ArchRequest;
use crate::env::Env;
use crate::toolchain::lock::{self, Lock};
use crate::toolchain::{CudaRequirement, GlibcVersion, Needs};
use crate::{Context, Error, Result};
pub use features::Features;
pub use metadata::{Bindings, Metadata, Nuget};

/// Loads the project that `paths` names: a folder, a manifest or source files. With no path, it
/// is the project around the current folder.
pub fn load(paths: &[PathBuf], overrides: &Overrides, env: &Env) -> Result<Project> {
    settings::project(&select::Origin::select(paths, overrides, env)?, overrides, env)
}

/// As [`load`], but a folder that nothing names is a project only if it has settings or a lock.
pub fn find(paths: &[PathBuf], overrides: &Overrides, env: &Env) -> Result<Option<Project>> {
    let origin = select::Origin::select(paths, overrides, env)?;
    let is_named =
        !paths.is_empty() || overrides.manifest_path.is_some() || overrides.package.is_some();
    let is_meant = is_named || origin.settings().is_some() || origin.has_lock();
    is_meant.then(|| settings::project(&origin, overrides, env)).transpose()
}

/// The target folder of the project that `paths` names, whether or not the project would build.
pub fn target_dir(paths: &[PathBuf], overrides: &Overrides, env: &Env) -> Result<PathBuf> {
    settings::target_dir(&select::Origin::select(paths, overrides, env)?, overrides, env)
}

/// The options that choose a project or change its settings. Paths start at the current folder.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub arch: Option<String>,
    pub name: Option<String>,
    /// Further members of `sources`.
    pub sources: Vec<PathBuf>,
    pub std: Option<String>,
    pub features: Features,
    pub include: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub lib_dirs: Vec<PathBuf>,
    pub libs: Vec<String>,
    pub package: Option<String>,
    pub manifest_path: Option<PathBuf>,
    pub target_dir: Option<PathBuf>,
    /// A library that takes the place of the sources, and gives the default name.
    pub prebuilt: Option<PathBuf>,
    pub fatbin: bool,
}

/// A validated project: the manifest, with the environment and options applied.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Project {
    /// `geo` for `libgeo.so`.
    pub name: String,
    /// Absolute and free of symbolic links. Other relative paths start here.
    pub root: PathBuf,
    /// Sorted, and relative to `root` (with `..` for a file outside it).
    pub sources: Vec<PathBuf>,
    pub compile: CompileSettings,
    pub libs: Vec<String>,
    pub lib_dirs: Vec<PathBuf>,
    pub link_flags: Vec<String>,
    /// Glob patterns that narrow the API. Empty means all of it.
    pub exports: Vec<String>,
    /// Also write the GPU code as one `.fatbin`.
    pub fatbin: bool,
    /// Also write a static library.
    pub archive: bool,
    /// Build for the oldest architecture alone, and also write each source's PTX.
    pub ptx: bool,
    /// `None` for a bare folder and for loose files.
    pub manifest_path: Option<PathBuf>,
    /// Absolute. Output goes in its `cudapack` folder.
    pub target_dir: PathBuf,
    pub arch: Option<ArchRequest>,
    pub cuda: Option<CudaRequirement>,
    /// The oldest glibc that the library must load on.
    pub glibc: Option<GlibcVersion>,
    /// The `[link]` table, by link name.
    pub link: BTreeMap<String, Linkage>,
    pub metadata: Metadata,
    pub nuget: Nuget,
}

impl Project {
    pub fn lock_path(&self) -> PathBuf {
        self.root.join(lock::FILE)
    }

    /// What the manifest and the lock ask of a toolchain. Libraries that only the includes reveal
    /// are for the caller to add, through [`Self::link_name`].
    pub fn needs(&self, offline: bool, locked: bool) -> Result<Needs> {
        let path = self.lock_path();
        let read = || Lock::parse(&fs_err::read_to_string(&path)?);
        let lock = path.exists().then(read).transpose();
        let lock = lock.context(|| format!("cannot use {}", path.display()))?;
        if locked && lock.is_none() {
            return Err(Error::new(format!(
                "`--locked` was given, and there is no {}",
                path.display()
            ))
            .hint("run `cargo cudapack toolchain lock`, and commit the result"));
        }
        Ok(Needs { offline, locked, lock, ..self.needs_unlocked() })
    }

    /// What the manifest alone asks of a toolchain.
    pub fn needs_unlocked(&self) -> Needs {
        let libs = self.link_names().collect();
        Needs { cuda: self.cuda.clone(), glibc: self.glibc, libs, ..Needs::default() }
    }

    /// The libraries that the manifest asks for. One that `[link]` makes static counts, since a
    /// toolkit can have its header without having that form of it.
    pub fn link_names(&self) -> impl Iterator<Item = String> {
        let is_static = |name: &&String| self.link[*name] == Linkage::Static;
        let more = self.link.keys().filter(is_static).filter(|name| !self.libs.contains(name));
        self.libs.iter().chain(more).map(|name| self.link_name(name))
    }

    /// NVIDIA's static libraries have names of their own: `cufft` gives `cufft_static` when
    /// `[link]` says so.
    pub fn link_name(&self, library: &str) -> String {
        let is_nvidia =
            crate::toolchain::nvidia::library(library).is_some_and(|l| l.name == library);
        match self.link.get(library) {
            Some(Linkage::Static) if is_nvidia => format!("{library}_static"),
            _ => library.to_owned(),
        }
    }
}

/// How a dependency reaches the machine that runs the library.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linkage {
    /// Copied beside the library.
    #[default]
    Bundle,
    /// Linked into the library.
    Static,
    /// Installed there by someone else.
    System,
}

/// What decides how each source is compiled.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CompileSettings {
    /// Relative to the project's root where they were given that way or lie inside it.
    pub include: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub std: Option<String>,
    pub nvcc_flags: Vec<String>,
    pub host_flags: Vec<String>,
    /// Device linking. Detected when unset.
    pub rdc: Option<bool>,
}

impl CompileSettings {
    pub fn defines_macro(&self, name: &str) -> bool {
        self.defines.iter().any(|define| names::macro_name(define) == name)
    }
}
