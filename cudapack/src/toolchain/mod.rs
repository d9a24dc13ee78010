//! Finds or installs nvcc, a host compiler and .NET, and probes GPUs. Knows no project files.

pub mod nvidia;
mod version;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::arch::Arch;
pub use version::{CudaRequirement, GlibcVersion};

/// A CUDA toolkit, with a host compiler that it accepts. All paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Toolchain {
    pub nvcc: PathBuf,
    pub version: semver::Version,
    /// What `nvcc --list-gpu-code` names.
    pub archs: Vec<Arch>,
    /// Where `cuda_runtime.h` and NVIDIA's other headers are.
    pub include_dirs: Vec<PathBuf>,
    /// Where `libcudart_static.a` and NVIDIA's other libraries are; driver stubs come last.
    pub lib_dirs: Vec<PathBuf>,
    pub host: HostCompiler,
    /// The folders that hold the toolkit and the host compiler, to be kept out of any output.
    pub prefixes: Vec<PathBuf>,
}

impl Toolchain {
    /// Whether nvcc can compile for `arch`. It lists `90` and leaves `90a` implied.
    pub fn supports(&self, arch: Arch) -> bool {
        self.archs.iter().any(|known| known.number == arch.number)
    }

    #[cfg(test)]
    pub(crate) fn example(archs: &[u16]) -> Self {
        let version = semver::Version::new(13, 0, 88);
        Self {
            nvcc: "/cuda/bin/nvcc".into(),
            host: HostCompiler {
                cxx: "/bin/g++".into(),
                family: Family::Gcc,
                version: version.clone(),
            },
            version,
            archs: archs.iter().copied().map(Arch::plain).collect(),
            include_dirs: Vec::new(),
            lib_dirs: Vec::new(),
            prefixes: Vec::new(),
        }
    }
}

/// The C++ compiler that nvcc drives. With `-x c` it compiles C too.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostCompiler {
    pub cxx: PathBuf,
    pub family: Family,
    pub version: semver::Version,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Gcc,
    Clang,
}
