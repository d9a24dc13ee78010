//! Reads and validates a project. Knows nothing of compilers.

use std::path::PathBuf;

use serde::Serialize;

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
