//! Finds the CUDA toolkits on this machine, and asks each what it is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Serialize;

use super::probe::{self, CPU, children};
use crate::arch::Arch;
use crate::cache::Cache;
use crate::env::Env;
use crate::{Error, Result};

/// A working nvcc, with its headers and libraries.
#[derive(Debug, Clone, Serialize)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    pub version: Version,
    pub archs: Vec<Arch>,
    pub root: PathBuf,
    pub include_dirs: Vec<PathBuf>,
    pub lib_dirs: Vec<PathBuf>,
}

/// The variables that name an nvcc outright, the strongest first.
pub const VARIABLES: [&str; 2] = ["CUDAPACK_NVCC", "CUDACXX"];

/// The nvcc that a variable names outright, and that variable.
pub fn given(env: &Env) -> Option<(&'static str, Result<PathBuf>)> {
    probe::given(VARIABLES, env)
}

/// Every other nvcc, from the most to the least deliberately chosen. Looks no further than it must.
pub fn candidates(env: &Env) -> impl Iterator<Item = PathBuf> {
    let nvcc = |root: PathBuf| root.join("bin/nvcc");
    let set = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(|name| env.path(name)).map(nvcc);
    let usual = std::iter::once_with(|| {
        let fixed =
            [env.path("CONDA_PREFIX"), Some("/usr/local/cuda".into()), Some("/opt/cuda".into())];
        let versioned = ["/usr/local", "/opt"].map(|folder| children(folder.as_ref(), "cuda-"));
        fixed.into_iter().flatten().chain(versioned.concat()).chain(from_pip(env))
    });
    let mut seen = BTreeSet::new();
    let all = set.chain(probe::on_path("nvcc", env)).chain(usual.flatten().map(nvcc));
    // nvcc looks for its other parts beside the path that it was started by.
    all.filter_map(|path| path.canonicalize().ok()).filter(move |path| seen.insert(path.clone()))
}

/// The toolkits that pip has installed. NVIDIA's wheels hold nvcc from CUDA 13 on.
fn from_pip(env: &Env) -> Vec<PathBuf> {
    let python = probe::on_path("python3", env).next();
    let prefixes = [
        env.path("VIRTUAL_ENV"),
        python.and_then(|path| Some(path.parent()?.parent()?.to_owned())),
        env.path("HOME").map(|home| home.join(".local")),
        Some("/usr/local".into()),
    ];
    let pythons = prefixes.into_iter().flatten().flat_map(|p| children(&p.join("lib"), "python3"));
    let sites = pythons.flat_map(|lib| ["site-packages", "dist-packages"].map(|s| lib.join(s)));
    sites.flat_map(|site| children(&site.join("nvidia"), "cu1")).collect()
}

/// The folders of headers and of libraries under a toolkit's root, whoever laid it out.
pub fn layout(root: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let targets = [format!("targets/{CPU}-linux"), "targets/sbsa-linux".to_owned()];
    let top = targets.iter().map(|target| root.join(target)).find(|top| top.is_dir());
    let top = top.as_deref().unwrap_or(root);
    let existing = |names: &[&str]| {
        names.iter().map(|name| top.join(name)).filter(|folder| folder.is_dir()).collect()
    };
    let multiarch = format!("lib/{CPU}-linux-gnu");
    let stubs = format!("{multiarch}/stubs");
    let libs = [&multiarch, "lib64", "lib", &stubs, "lib64/stubs", "lib/stubs"];
    (existing(&["include", "include/cccl"]), existing(&libs))
}

impl Toolkit {
    pub fn probe(nvcc: &Path, env: &Env, cache: &Cache) -> Result<Self> {
        let nvcc = fs_err::canonicalize(nvcc)?;
        let ask = || interview(&nvcc, env);
        let (mut version, mut archs, bin) = cache.memo(&"nvcc", &[&nvcc], ask)?;
        // A wrapper script stays as it is while the nvcc behind it is upgraded.
        if nvcc.parent() != Some(&bin) {
            (version, archs, _) = cache.memo(&"nvcc", &[&nvcc, &bin.join("nvcc")], ask)?;
        }
        let mut root = bin.parent().unwrap_or(&bin).to_owned();
        // Debian and Ubuntu spread the toolkit over /usr.
        if root.ends_with("lib/nvidia-cuda-toolkit") {
            root = root.ancestors().nth(2).unwrap_or(&root).to_owned();
        }
        let (include_dirs, lib_dirs) = layout(&root);
        let toolkit = Self { nvcc, version, archs, root, include_dirs, lib_dirs };
        let needed = [
            ("cuda_runtime.h", toolkit.header("cuda_runtime.h").is_some()),
            ("libcudart_static.a", toolkit.has_library("cudart_static")),
        ];
        match needed.iter().find(|(_, found)| !found) {
            Some((file, _)) => Err(Error::new(format!("{} lacks {file}", toolkit.root.display()))),
            None => Ok(toolkit),
        }
    }

    pub fn header(&self, name: &str) -> Option<PathBuf> {
        self.include_dirs.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// Whether `-l` with this name finds a library. Only the driver's may be a stub.
    pub fn has_library(&self, name: &str) -> bool {
        let folders = self.lib_dirs.iter().filter(|f| name == "nvidia-ml" || !f.ends_with("stubs"));
        let mut files = folders.flat_map(|f| ["so", "a"].map(|e| f.join(format!("lib{name}.{e}"))));
        files.any(|file| file.exists())
    }

    /// The newest GCC that this toolkit's own headers let through.
    pub fn newest_gcc(&self) -> Option<u64> {
        let text = std::fs::read_to_string(self.header("crt/host_config.h")?).ok()?;
        text.lines().find_map(|line| line.strip_prefix("#if __GNUC__ > ")?.trim().parse().ok())
    }
}

/// nvcc's version, its architectures, and the folder that the real program is in.
fn interview(nvcc: &Path, env: &Env) -> Result<(Version, Vec<Arch>, PathBuf)> {
    let banner = probe::stdout(nvcc, &["--version"], env)?;
    let version = banner.split_whitespace().find_map(|word| word.strip_prefix('V')?.parse().ok());
    let version = version
        .ok_or_else(|| Error::new(format!("{} does not answer as nvcc does", nvcc.display())))?;
    let codes = probe::stdout(nvcc, &["--list-gpu-code"], env)?;
    let archs: BTreeSet<Arch> = codes.lines().filter_map(|line| line.parse().ok()).collect();
    // Without a host compiler this prints nothing, and nvcc is then taken to be no wrapper.
    let plan = probe::run(nvcc, &["--dryrun", "-E", "-x", "cu", "/dev/null"], env)?.stderr;
    let plan = String::from_utf8_lossy(&plan);
    let here = plan.lines().find_map(|line| line.strip_prefix("#$ _HERE_=")).map(Path::new);
    let bin = fs_err::canonicalize(here.or(nvcc.parent()).unwrap_or(nvcc))?;
    Ok((version, archs.into_iter().collect(), bin))
}
