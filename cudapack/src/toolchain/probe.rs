//! Looks for programs and asks them questions, untouched by the user's compiler settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::env::Env;
use crate::exec::process;
use crate::{Context, Error, Result};

/// The processor that cudapack runs on and builds for: `x86_64` or `aarch64`.
pub const CPU: &str = std::env::consts::ARCH;

/// Every program of this name on PATH, except the links that make ccache pose as a compiler.
pub fn on_path(name: &str, env: &Env) -> impl Iterator<Item = PathBuf> + use<> {
    let path = env.get("PATH").map(OsStr::to_owned);
    let found = which::which_in_all(name.to_owned(), path, env.cwd.clone()).into_iter().flatten();
    found.filter(|path| !path.canonicalize().is_ok_and(|real| real.ends_with("ccache")))
}

/// The program that a setting names, by path or by name.
pub fn named(program: &OsStr, env: &Env) -> Result<PathBuf> {
    which::which_in(program, env.get("PATH"), &env.cwd)
        .map_err(|_| Error::new(format!("there is no program `{}`", program.display())))
}

/// The first of `variables` that is set, and the program that it names.
pub fn given(variables: [&'static str; 2], env: &Env) -> Option<(&'static str, Result<PathBuf>)> {
    variables.into_iter().find_map(|name| Some((name, named(env.get(name)?, env))))
}

/// The entries of `folder` whose names begin with `stem`, the highest version first.
pub fn children(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with(stem));
    names.sort_by_cached_key(|name| {
        let numbers = name.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        std::cmp::Reverse((numbers.collect::<Vec<u64>>(), name.clone()))
    });
    names.iter().map(|name| folder.join(name)).collect()
}

/// Runs a program with PATH and its library path as its whole environment.
pub fn run(program: &Path, args: &[impl AsRef<OsStr>], env: &Env) -> Result<Output> {
    let kept = ["PATH", "LD_LIBRARY_PATH", "TMPDIR"].map(|name| Some((name, env.get(name)?)));
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(kept.into_iter().flatten());
    process::output(&mut command).context(|| format!("cannot run {}", program.display()))
}

/// What a program prints, if it succeeds.
pub fn stdout(program: &Path, args: &[impl AsRef<OsStr>], env: &Env) -> Result<String> {
    let output = run(program, args, env)?;
    if !output.status.success() {
        let error = Error::new(format!("{} failed ({})", program.display(), output.status));
        let stderr = String::from_utf8_lossy(&output.stderr);
        let line = stderr.lines().find(|line| line.contains("error")).or(stderr.lines().next());
        return Err(line.into_iter().fold(error, Error::because));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
