//! Finds or installs a .NET SDK. Starts no process to do so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Serialize;

use super::managed::{self, DOTNET, Part};
use super::{Needs, probe};
use crate::env::Env;
use crate::event::Reporter;
use crate::{Error, Result};

/// One .NET SDK.
#[derive(Debug, Clone, Serialize)]
pub struct Dotnet {
    /// The `dotnet` program.
    pub program: PathBuf,
    /// What `DOTNET_ROOT` should be: it holds `sdk`, `shared` and `packs`.
    pub root: PathBuf,
    pub version: Version,
    /// `sdk/VERSION` under the root.
    pub sdk: PathBuf,
}

impl Dotnet {
    /// The C# compiler, which `program` runs.
    pub fn csc(&self) -> PathBuf {
        self.sdk.join("Roslyn/bincore/csc.dll")
    }

    /// The SDKs under `root`, the newest first.
    fn under(root: &Path) -> Vec<Self> {
        let sdk = |sdk: PathBuf| {
            let version = sdk.file_name()?.to_str()?.parse().ok()?;
            let found = Self { program: root.join("dotnet"), root: root.to_owned(), version, sdk };
            (found.program.is_file() && found.csc().is_file()).then_some(found)
        };
        probe::children(&root.join("sdk"), "").into_iter().filter_map(sdk).collect()
    }
}

/// Every SDK on this machine that cudapack did not install.
pub fn installed(env: &Env) -> Vec<Dotnet> {
    let on_path = probe::on_path("dotnet", env).filter_map(|path| path.canonicalize().ok());
    let usual = ["/usr/lib/dotnet", "/usr/lib64/dotnet", "/usr/share/dotnet"].map(PathBuf::from);
    let roots = (env.path("DOTNET_ROOT").into_iter())
        .chain(on_path.filter_map(|program| program.parent().map(PathBuf::from)))
        .chain(env.path("HOME").map(|home| home.join(".dotnet")))
        .chain(usual);
    let mut seen = BTreeSet::new();
    let roots = roots.filter_map(|root| root.canonicalize().ok());
    roots.filter(|root| seen.insert(root.clone())).flat_map(|root| Dotnet::under(&root)).collect()
}

/// The lock's SDK, or the machine's if it has .NET 8 or later, or else a managed one.
pub fn resolve(needs: &Needs, env: &Env, reporter: &dyn Reporter) -> Result<Dotnet> {
    if !needs.managed_only() {
        let fitting = installed(env).into_iter().filter(|sdk| sdk.version.major >= DOTNET);
        if let Some(sdk) = fitting.min_by_key(|sdk| sdk.version.major) {
            return Ok(sdk);
        }
    }
    let prefix = managed::provide(&Part::dotnet(), needs, env, reporter)?;
    let sdk = Dotnet::under(&prefix.join("lib/dotnet")).into_iter().next();
    sdk.ok_or_else(|| Error::new("the managed .NET SDK is damaged"))
        .map_err(managed::damaged(&prefix))
}
