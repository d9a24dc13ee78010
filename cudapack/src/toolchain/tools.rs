//! The programs that the host compiler runs in turn, which belong in the keys of its steps.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::HostCompiler;
use crate::cache::Cache;
use crate::env::Env;
use crate::exec::process;
use crate::{Context, Result};

/// What stands behind the host compiler's driver. A list is empty if the driver does that itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HostTools {
    pub cxx: Vec<PathBuf>,
    pub c: Vec<PathBuf>,
    pub assembler: Vec<PathBuf>,
    pub linker: Vec<PathBuf>,
    /// GCC's built-in specs, if an installed file overrides them. conda-forge's file adds an
    /// absolute RPATH to whatever is linked.
    pub builtin_specs: Option<String>,
}

impl HostTools {
    pub fn find(host: &HostCompiler, env: &Env, cache: &Cache) -> Result<Self> {
        let ask = |question: &str| -> Result<String> {
            let mut command = std::process::Command::new(&host.cxx);
            let answer = process::output(command.arg(question).env_clear().envs(&env.vars));
            let answer = answer.context(|| format!("could not run {}", host.cxx.display()))?;
            Ok(String::from_utf8_lossy(&answer.stdout).into_owned())
        };
        let program = |name: &str| -> Result<Vec<PathBuf>> {
            let path = ask(&format!("-print-prog-name={name}"))?;
            Ok(which::which_in(path.trim_end(), env.get("PATH"), &env.cwd).into_iter().collect())
        };
        let searched = ["PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"].map(|name| env.text(name));
        cache.memo(&searched, &[&host.cxx], || {
            let overridden = ask("-print-file-name=specs")?.starts_with('/');
            Ok(Self {
                cxx: program("cc1plus")?,
                c: program("cc1")?,
                assembler: program("as")?,
                linker: program("ld")?,
                builtin_specs: overridden.then(|| ask("-dumpspecs")).transpose()?,
            })
        })
    }
}
