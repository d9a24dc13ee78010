//! Finds or installs nvcc, a host compiler and .NET, and probes GPUs. Knows no project files.

pub mod dotnet;
pub mod gpu;
pub(crate) mod host;
pub mod lock;
pub mod managed;
pub mod nvidia;
pub(crate) mod probe;
pub(crate) mod resolve;
mod search_path;
pub(crate) mod toolkit;
mod tools;
mod version;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::arch::{Arch, ArchRequest, Targets};
pub use resolve::resolve;
pub use search_path::SearchPath;
pub use tools::HostTools;
pub use version::{CudaRequirement, GlibcVersion};

/// What a toolchain has to offer, and where it may come from.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    pub cuda: Option<CudaRequirement>,
    /// The oldest glibc that the result must load on.
    pub glibc: Option<GlibcVersion>,
    /// Link names, such as `cufft` or `cufft_static`. Those that are not NVIDIA's are ignored.
    pub libs: Vec<String>,
    /// Fail rather than download.
    pub offline: bool,
    /// The exact packages to use.
    pub lock: Option<lock::Lock>,
    /// Fail if the lock lacks a part.
    pub locked: bool,
    /// Pass over the machine's own compilers.
    pub managed: bool,
    /// The lock is about to be rewritten, so what it lacks deserves no warning.
    pub relock: bool,
    /// Take the channel's newest packages over those that are installed.
    pub refresh: bool,
}

impl Needs {
    fn managed_only(&self) -> bool {
        self.managed || self.lock.is_some()
    }
}

/// A CUDA toolkit, with a host compiler that it accepts. All paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Toolchain {
    pub nvcc: PathBuf,
    pub version: semver::Version,
    /// What `nvcc --list-gpu-code` names.
    pub archs: Vec<Arch>,
    /// Where `cuda_runtime.h` and NVIDIA's other headers are. Pass each to the compilers: a library
    /// that was installed apart from the toolkit has a folder that nvcc does not know.
    pub include_dirs: Vec<PathBuf>,
    /// Where `libcudart_static.a` and NVIDIA's other libraries are; driver stubs come last.
    pub lib_dirs: Vec<PathBuf>,
    pub host: HostCompiler,
    /// The folders that hold the toolkit and the host compiler, to be kept out of any output.
    pub prefixes: Vec<PathBuf>,
}

impl Toolchain {
    /// What `request`, or the default, means with this toolkit.
    pub fn targets(
        &self,
        request: Option<&ArchRequest>,
        gpus: impl FnOnce() -> Result<Vec<Arch>>,
    ) -> Result<Targets> {
        Targets::resolve(request, &self.version, &self.archs, gpus)
    }
}

/// The C++ compiler that nvcc drives. With `-x c` it compiles C too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostCompiler {
    pub cxx: PathBuf,
    pub family: Family,
    pub version: semver::Version,
    /// The glibc that it compiles and links against.
    pub glibc: GlibcVersion,
    /// The folders that it searches for headers unasked.
    pub include_dirs: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Gcc,
    Clang,
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Gcc { "GCC" } else { "Clang" })
    }
}
