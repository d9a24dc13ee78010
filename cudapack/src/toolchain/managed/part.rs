//! The parts of a managed toolchain, and the conda packages that each is made of.

use semver::Version;

use crate::toolchain::{GlibcVersion, nvidia};

/// The newest toolkit that still has Pascal and Volta, and the oldest with all of Blackwell.
pub const DEFAULT_CUDA: Version = Version::new(12, 9, 0);
/// Every toolkit from 12.8 on accepts it, so one copy serves them all.
pub const DEFAULT_GCC: u64 = 14;
/// The oldest .NET that bindings are compiled for. Only its own SDK has its reference assemblies.
pub const DOTNET: u64 = 8;
/// The glibc releases that there are sysroots for.
pub const SYSROOTS: [GlibcVersion; 3] =
    [GlibcVersion::OLDEST, GlibcVersion::new(2, 28), GlibcVersion::new(2, 34)];

/// conda's name for this platform.
pub const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux-aarch64" } else { "linux-64" };

/// Something that is installed in a folder of its own, so that adding one never moves another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// Names its folder and its entry in a lock, as in `cuda-12.9`.
    pub label: String,
    /// What a person calls it.
    pub title: String,
    pub specs: Vec<String>,
    /// Installed as well, where the channel has them.
    pub extras: Vec<String>,
    /// The oldest glibc that its packages should run on.
    pub glibc: GlibcVersion,
}

impl Part {
    fn new(label: String, title: String, specs: Vec<String>, glibc: GlibcVersion) -> Self {
        Self { label, title, specs, extras: Vec::new(), glibc }
    }

    pub fn cuda(&Version { major, minor, .. }: &Version) -> Self {
        let specs = vec![
            format!("cuda-version {major}.{minor}.*"),
            "cuda-nvcc-impl".to_owned(),
            "cuda-cudart-static".to_owned(),
            format!("cuda-driver-dev_{PLATFORM}"),
        ];
        let (label, title) = (format!("cuda-{major}.{minor}"), format!("CUDA {major}.{minor}"));
        let extras = vec!["cuda-cuobjdump".to_owned(), "cuda-nvdisasm".to_owned()];
        Self { extras, ..Self::new(label, title, specs, SYSROOTS[0]) }
    }

    /// The release that a toolkit's label stands for.
    pub fn cuda_release(label: &str) -> Option<Version> {
        let (major, minor) = label.strip_prefix("cuda-")?.split_once('.')?;
        Some(Version::new(major.parse().ok()?, minor.parse().ok()?, 0))
    }

    pub fn gcc(major: u64, sysroot: GlibcVersion) -> Self {
        let specs = vec![
            format!("gxx_impl_{PLATFORM} {major}.*"),
            format!("sysroot_{PLATFORM} {sysroot}.*"),
        ];
        let title = format!("GCC {major} for glibc {sysroot}");
        Self::new(format!("gcc-{major}-glibc-{sysroot}"), title, specs, sysroot)
    }

    /// The GCC version in a label, if that is a label for this sysroot.
    pub fn gcc_major(label: &str, sysroot: GlibcVersion) -> Option<u64> {
        label.strip_prefix("gcc-")?.strip_suffix(&format!("-glibc-{sysroot}"))?.parse().ok()
    }

    /// What a link name needs beyond the toolkit. Nothing, unless it is one of NVIDIA's.
    pub fn library(name: &str, &Version { major, minor, .. }: &Version) -> Vec<Self> {
        let Some(stem) = nvidia::library(name).and_then(|library| library.package) else {
            return Vec::new();
        };
        let kinds = if name.contains("_static") { &["dev", "static"][..] } else { &["dev"] };
        let part = |kind: &&str| {
            let specs = vec![format!("cuda-version {major}.{minor}.*"), format!("{stem}-{kind}")];
            let title = format!("{stem}-{kind} for CUDA {major}.{minor}");
            // The static libraries use culibos, which CUDA 13 took out of cudart's package.
            let extras =
                (*kind == "static" && major >= 13).then(|| "cuda-culibos-static".to_owned());
            let label = format!("{stem}-{kind}-{major}.{minor}");
            Self { extras: Vec::from_iter(extras), ..Self::new(label, title, specs, SYSROOTS[1]) }
        };
        let companions = nvidia::companions(stem).iter();
        let companions =
            companions.flat_map(|name| Self::library(name, &Version::new(major, minor, 0)));
        kinds.iter().map(part).chain(companions).collect()
    }

    pub fn dotnet() -> Self {
        let specs = vec![format!("dotnet-sdk {DOTNET}.*")];
        Self::new(format!("dotnet-{DOTNET}"), format!("the .NET {DOTNET} SDK"), specs, SYSROOTS[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_static_library_of_cuda_13_comes_with_culibos() {
        let extras = |name, major| {
            let parts = Part::library(name, &Version::new(major, 1, 0));
            parts.into_iter().flat_map(|part| part.extras).collect::<String>()
        };
        assert_eq!(extras("curand_static", 13), "cuda-culibos-static");
        assert_eq!(extras("curand_static", 12) + &extras("curand", 13), "");
    }
}
