//! Reads and validates a project. Knows nothing of compilers.

mod cargo;
pub(crate) mod document;
mod metadata;
mod names;
mod paths;
mod select;
mod settings;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::Result;
use crate::arch::ArchRequest;
use crate::env::Env;
use crate::toolchain::{CudaRequirement, GlibcVersion};
pub use metadata::{Bindings, Metadata, Nuget};

/// Loads the project that `paths` names: a folder, a manifest or source files. With no path, it
/// is the project around the current folder.
pub fn load(paths: &[PathBuf], overrides: &Overrides, env: &Env) -> Result<Project> {
    settings::project(&select::Origin::select(paths, overrides, env)?, overrides, env)
}

/// The options that choose a project or change its settings. Paths start at the current folder.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub arch: Option<String>,
    pub name: Option<String>,
    pub include: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub lib_dirs: Vec<PathBuf>,
    pub libs: Vec<String>,
    pub package: Option<String>,
    pub manifest_path: Option<PathBuf>,
    pub target_dir: Option<PathBuf>,
}

/// A validated project: the manifest, with the environment and options applied.
#[derive(Debug, Clone, Serialize)]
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

/// How a dependency reaches the machine that runs the library.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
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
#[derive(Debug, Clone, Default, Serialize)]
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
