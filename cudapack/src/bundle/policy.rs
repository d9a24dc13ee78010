//! What a target machine can be trusted to have, and who owns which library, as data.

pub use crate::manifest::names::link_name;
use crate::toolchain::{GlibcVersion, nvidia};

/// The C and C++ runtimes, all of whose symbols carry a version.
const RUNTIME: &str = "libc.so.6 libm.so.6 libdl.so.2 librt.so.1 libpthread.so.0 libutil.so.1 \
    libanl.so.1 libresolv.so.2 libmvec.so.1 libnsl.so.1 libgcc_s.so.1 libstdc++.so.6 \
    ld-linux-x86-64.so.2 ld-linux-aarch64.so.1";

/// The rest of what the manylinux policies take for granted. They allow libatomic too, but not on
/// CentOS 7, and small installations of any distribution lack it.
const PLATFORM: &str = "libz.so.1 libexpat.so.1 libGL.so.1 libX11.so.6 libXext.so.6 \
    libXrender.so.1 libICE.so.6 libSM.so.6 libglib-2.0.so.0 libgobject-2.0.so.0 libgthread-2.0.so.0";

/// Link names of the driver's libraries, besides `nvidia-*` and `*_nvidia`. They must match the
/// kernel module.
const DRIVER: &str = "cuda cudadebugger nvcuvid nvoptix dxcore";

/// How the link names of NVIDIA's libraries begin, besides those that a project can ask for.
const NVIDIA: &str = "nvrtc nvvm nvToolsExt nvtx3interop nvperf_ cufile cudnn nccl cutensor \
    cusparseLt cudss custatevec nvinfer nvonnxparser nvcomp nvshmem nvjpeg cublasmp cufftMp \
    cusolverMp";

/// How the link names begin of those that the CUDA licence lists as redistributable.
const REDISTRIBUTABLE: &str = "cudart cufft cublas nvblas cusparse cusolver curand npp nvjpeg \
    nvrtc nvvm nvJitLink cupti nvToolsExt cufile";

/// The newest symbol versions on the distributions that have a given glibc.
pub(super) struct Platform {
    pub glibc: GlibcVersion,
    pub example: &'static str,
    newest: [&'static str; 4],
}

const fn platform(minor: u16, example: &'static str, newest: [&'static str; 4]) -> Platform {
    Platform { glibc: GlibcVersion::new(2, minor), example, newest }
}

#[rustfmt::skip]
pub(super) const PLATFORMS: [Platform; 6] = [
    platform(17, "CentOS 7", ["GLIBCXX_3.4.19", "CXXABI_1.3.7", "GCC_4.8.0", "ZLIB_1.2.5.2"]),
    platform(27, "Ubuntu 18.04, RHEL 8", ["GLIBCXX_3.4.24", "CXXABI_1.3.11", "GCC_7.0.0", "ZLIB_1.2.9"]),
    platform(31, "Ubuntu 20.04, Debian 11", ["GLIBCXX_3.4.28", "CXXABI_1.3.12", "GCC_7.0.0", "ZLIB_1.2.9"]),
    platform(34, "RHEL 9", ["GLIBCXX_3.4.29", "CXXABI_1.3.13", "GCC_7.0.0", "ZLIB_1.2.9"]),
    platform(35, "Ubuntu 22.04, Debian 12", ["GLIBCXX_3.4.30", "CXXABI_1.3.13", "GCC_12.0.0", "ZLIB_1.2.9"]),
    platform(39, "Ubuntu 24.04", ["GLIBCXX_3.4.33", "CXXABI_1.3.15", "GCC_14.0.0", "ZLIB_1.2.12"]),
];

/// Splits `GLIBCXX_3.4.19` into its family and its numbers.
pub(super) fn split_version(version: &str) -> Option<(&str, Vec<u16>)> {
    let (family, numbers) = version.rsplit_once('_')?;
    Some((family, numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?))
}

/// The oldest glibc whose distributions have this version of a runtime library's symbols.
pub(super) fn oldest_with(version: &str) -> Option<GlibcVersion> {
    match version {
        "CXXABI_FLOAT128" => return Some(GlibcVersion::new(2, 24)),
        "GLIBC_ABI_DT_RELR" => return Some(GlibcVersion::new(2, 36)),
        "GLIBC_ABI_GNU2_TLS" | "GLIBC_ABI_DT_X86_64_PLT" => return Some(GlibcVersion::new(2, 42)),
        _ => {}
    }
    if let Some(number) = version.strip_prefix("GLIBC_") {
        return number.parse().ok();
    }
    let (family, numbers) = split_version(version)?;
    let mut beyond = None;
    for platform in &PLATFORMS {
        let mut known = platform.newest.iter().filter_map(|newest| split_version(newest));
        if known.find(|(other, _)| *other == family)?.1 >= numbers {
            return Some(platform.glibc);
        }
        beyond = Some(GlibcVersion::new(2, platform.glibc.minor + 1));
    }
    beyond
}

/// A library that another one opens while it runs.
pub(super) struct Opened {
    /// How the file name of the opening library begins.
    pub by: &'static str,
    /// How the opened name begins. The rest of it is read from the opening library.
    pub stem: &'static str,
    /// It is opened only for callers of a function with this in its name.
    pub only_for: Option<&'static str>,
    /// Whether the opening library has other ways when it is absent.
    pub optional: bool,
}

pub(super) const OPENED: [Opened; 6] = [
    Opened { by: "libnvrtc.so", stem: "libnvrtc-builtins.so.", only_for: None, optional: false },
    Opened { by: "libnvrtc.alt", stem: "libnvrtc-builtins.alt.", only_for: None, optional: false },
    Opened { by: "libcublasLt.so", stem: "libnvrtc.so.", only_for: None, optional: true },
    Opened { by: "libcufft.so", stem: "libnvJitLink.so.", only_for: None, optional: true },
    Opened { by: "libcufft.so", stem: "libnvJitLink.so.", only_for: CALLBACK, optional: false },
    Opened { by: "libcufft.so", stem: "libnvrtc.so.", only_for: CALLBACK, optional: false },
];
const CALLBACK: Option<&str> = Some("cufftXtSetJITCallback");

fn listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|member| member == name)
}

fn prefixed(list: &str, name: &str) -> bool {
    list.split(' ').any(|prefix| name.starts_with(prefix))
}

pub fn is_runtime(file: &str) -> bool {
    listed(RUNTIME, file)
}

pub fn is_platform(file: &str) -> bool {
    is_runtime(file) || listed(PLATFORM, file)
}

pub fn is_driver(file: &str) -> bool {
    let name = link_name(file);
    listed(DRIVER, name) || file.starts_with("libnvidia-") || name.ends_with("_nvidia")
}

pub fn is_nvidia(file: &str) -> bool {
    let name = link_name(file);
    nvidia::library(name).is_some() || prefixed(NVIDIA, name)
}

/// Whether the CUDA licence is known to allow shipping this library of NVIDIA's.
pub fn is_redistributable(file: &str) -> bool {
    let name = link_name(file);
    prefixed(REDISTRIBUTABLE, name)
        && !listed("cublasmp cufftMp cusolverMg cusolverMp cusparseLt nvjpeg2k", name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbol_versions_have_the_floors_of_the_manylinux_policies() {
        for (version, floor) in [
            ("GLIBCXX_3.4.19", Some(17)),
            ("GLIBCXX_3.4.29", Some(34)),
            ("CXXABI_TM_1", None),
            ("CXXABI_FLOAT128", Some(24)),
            ("GLIBC_ABI_DT_RELR", Some(36)),
            ("ZLIB_1.2.5.2", Some(17)),
            ("ZLIB_1.2.9", Some(27)),
        ] {
            assert_eq!(oldest_with(version).map(|glibc| glibc.minor), floor, "{version}");
        }
    }

    #[test]
    fn each_library_has_its_owner() {
        assert!(!is_platform("libatomic.so.1") && !is_platform("libgomp.so.1"));
        let driver = ["libnvidia-ml.so.1", "libGLESv2_nvidia.so.2", "libvdpau_nvidia.so.1"];
        assert!(driver.into_iter().all(is_driver) && !is_driver("libcudart.so.12"));
        for file in ["libcufftMp.so.11", "libcusolverMp.so.0", "libcudnn.so.9", "libnvfatbin.so.12"]
        {
            assert!(is_nvidia(file) && !is_redistributable(file), "{file}");
        }
        assert!(["libcublasLt.so.12", "libnvJitLink.so.12"].into_iter().all(is_redistributable));
    }
}
