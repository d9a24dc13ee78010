//! Has a worker pack a copy of the project, with all changed that must not matter.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::reference::{Reference, counterpart};
use super::{progress_only, relocate};
use crate::Result;
use crate::cache::Cache;
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::Project;
use crate::ops::build::BuildOptions;
use crate::ops::fresh;
use crate::ops::pack::{Packed, SYMBOLS, commit};
use crate::ops::worker::Job;
use crate::package::dist::Archive;
use crate::toolchain::Toolchain;

/// Settings that are as far from the usual ones as settings get.
const SURROUNDINGS: [(&str, &str); 5] = [
    ("TZ", "FAR-14"),
    ("LC_ALL", "tr_TR.UTF-8"),
    ("LANG", "tr_TR.UTF-8"),
    ("USER", "rebuilder"),
    ("LOGNAME", "rebuilder"),
];

/// A scratch folder as old as this was left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Rebuild<'a> {
    pub project: &'a Project,
    pub toolchain: &'a Toolchain,
    /// An empty folder to work in.
    pub place: &'a Path,
    pub options: &'a BuildOptions,
    pub env: &'a Env,
    pub reporter: &'a dyn Reporter,
}

impl Rebuild<'_> {
    pub fn run(&self, references: &[Reference]) -> Result<Packed> {
        let mut job = self.job()?;
        let name = &self.project.name;
        self.reporter.status(
            "Rebuilding",
            format!("{name} in another folder, with no cache and no shortcuts"),
        );
        let mut packed = self.pack(&job)?;

        // Without pruning, debug symbols also describe the system's declarations that nothing uses.
        let is_symbols = |archive: &Archive| archive.name().ends_with(SYMBOLS);
        if let Some(symbols) = packed.archives.iter_mut().find(|archive| is_symbols(archive))
            && !self.options.no_shortcuts
            && counterpart(symbols, references)
                .is_some_and(|theirs| theirs.sha256 != symbols.sha256)
        {
            self.reporter
                .status("Rebuilding", "the debug symbols there, with the shortcuts".into());
            job.options.no_shortcuts = false;
            job.project.target_dir = self.place.join("pruned");
            if let Some(pruned) = self.pack(&job)?.archives.into_iter().find(is_symbols) {
                *symbols = pruned;
            }
        }
        Ok(packed)
    }

    /// Copies the project, and readies a new home for its toolchain.
    fn job(&self) -> Result<Job> {
        let Self { project, toolchain, place, options, env, reporter } = *self;
        let text = |path: &Path| path.display().to_string();
        let mut vars =
            BTreeMap::from(SURROUNDINGS.map(|(name, value)| (name.into(), value.into())));
        vars.insert("CUDAPACK_CACHE_DIR".into(), text(&place.join("cache")));
        // A wrapper has a cache too.
        vars.insert("CUDAPACK_WRAPPER".into(), String::new());
        vars.extend(commit(project, env).map(|commit| ("CUDAPACK_COMMIT".into(), commit)));

        let home = place.join("another-home");
        let mut pinned = relocate::toolchain(toolchain, env, &home)?;
        match &mut pinned {
            Some(pinned) => {
                pinned.parts.extend(options.needs(project)?.lock.unwrap_or_default().parts);
                vars.insert("CUDAPACK_HOME".into(), text(&home));
            }
            None => {
                let message =
                    "the toolchain is this machine's own, so the rebuild uses it where it is";
                let hint =
                    "for a release that others can rebuild, run `cargo cudapack toolchain lock`";
                reporter.warn(message.into(), Some(hint.into()));
            }
        }
        let project = relocate::project(project, &fresh::inputs(project, options.profile)?, place)?;
        let options = BuildOptions {
            jobs: Some(options.job_limit().saturating_add(1)),
            no_shortcuts: true,
            timings: false,
            pinned,
            ..options.clone()
        };
        Ok(Job { project, options, pack: true, vars, umask: 0o077 })
    }

    fn pack(&self, job: &Job) -> Result<Packed> {
        let mut program = Command::new(std::env::current_exe()?);
        program.current_dir(&job.project.root).env_clear().envs(&self.env.vars);
        // These may be relative, and the worker starts somewhere else.
        for name in ["CUDAPACK_HOME", "CUDA_HOME", "CUDA_PATH", "DOTNET_ROOT"] {
            program.envs(self.env.path(name).map(|path| (name, path)));
        }
        job.run(program, &progress_only(self.reporter))
    }
}

/// A folder in the cache's, since a toolchain is too large for a /tmp that is kept in memory.
pub fn scratch(env: &Env) -> Result<tempfile::TempDir> {
    let folder = Cache::folder(env)?.join("verify");
    fs_err::create_dir_all(&folder)?;
    for entry in fs_err::read_dir(&folder)?.flatten() {
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > ABANDONED) {
            fs_err::remove_dir_all(entry.path())?;
        }
    }
    Ok(tempfile::Builder::new().prefix("run").tempdir_in(fs_err::canonicalize(folder)?)?)
}
