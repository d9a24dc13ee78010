//! The process's environment, read once and passed down as a value.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::{Error, Result};

/// Where this program is when it runs in a container.
pub const PROGRAM_IN_CONTAINER: &str = "/.cudapack/cargo-cudapack";

/// The jobserver of the cargo or make that started this process. Ask before opening any file.
pub fn jobserver() -> Option<jobserver::Client> {
    static CLIENT: OnceLock<Option<jobserver::Client>> = OnceLock::new();
    // SAFETY: the descriptors named in the environment are taken over once, and only if they are
    // pipes, which this process has not yet opened any of.
    CLIENT.get_or_init(|| unsafe { jobserver::Client::from_env_ext(true) }.client.ok()).clone()
}

/// Environment variables and the current folder.
#[derive(Debug, Clone, Default)]
pub struct Env {
    pub cwd: PathBuf,
    pub vars: BTreeMap<OsString, OsString>,
}

impl Env {
    /// The environment of this process.
    pub fn capture() -> Result<Self> {
        Ok(Self { cwd: std::env::current_dir()?, vars: std::env::vars_os().collect() })
    }

    /// A variable's value. An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.vars.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str()
    }

    /// A variable that names a file or folder, made absolute.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(|value| self.cwd.join(value))
    }

    /// Where managed toolchains live.
    pub fn home(&self) -> Result<PathBuf> {
        self.user_dir("CUDAPACK_HOME", "XDG_DATA_HOME", ".local/share")
    }

    /// Where the cache that all projects share lives.
    pub fn cache_dir(&self) -> Result<PathBuf> {
        self.user_dir("CUDAPACK_CACHE_DIR", "XDG_CACHE_HOME", ".cache")
    }

    fn user_dir(&self, own: &str, xdg: &str, under_home: &str) -> Result<PathBuf> {
        let base = || self.path(xdg).or_else(|| Some(self.path("HOME")?.join(under_home)));
        self.path(own)
            .or_else(|| Some(base()?.join("cudapack")))
            .ok_or_else(|| Error::new("there is no home folder").hint(format!("set HOME or {own}")))
    }
}

/// A path to this program's own file. In a container, the process is the loader that came with it.
pub(crate) fn this_program() -> &'static Path {
    let carried = Path::new(PROGRAM_IN_CONTAINER);
    if carried.exists() { carried } else { Path::new("/proc/self/exe") }
}
