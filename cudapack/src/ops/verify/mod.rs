//! `verify`: packs the project again from nothing, in other surroundings, and compares the bytes.

mod compare;
mod relocate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use super::build::{BuildOptions, build};
use super::folder::{Folder, REBUILT};
use super::fresh;
use super::pack::{Packed, commit, pack};
use super::worker::Job;
use crate::cache::Cache;
use crate::env::Env;
use crate::event::{Event, Reporter};
use crate::manifest::Project;
use crate::package::dist::{self, Archive, SUMS};
use crate::package::sha256;
use crate::toolchain::Toolchain;
use crate::{Context, Error, Result};
pub use compare::Difference;

/// Settings that are as far from the usual ones as settings get.
const SURROUNDINGS: [(&str, &str); 5] = [
    ("TZ", "FAR-14"),
    ("LC_ALL", "tr_TR.UTF-8"),
    ("LANG", "tr_TR.UTF-8"),
    ("USER", "rebuilder"),
    ("LOGNAME", "rebuilder"),
];

const SYMBOLS: &str = ".symbols.tgz";

/// A scratch folder as old as this was left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// The outcome of a rebuild.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The archives that came out the same.
    pub identical: Vec<String>,
    pub differences: Vec<Difference>,
    /// Where the rebuilt archives are kept, if they differ.
    pub kept: Option<PathBuf>,
}

/// An archive to compare with. A checksum list alone gives no file to look into.
struct Reference {
    name: String,
    sha256: String,
    path: Option<PathBuf>,
}

/// Compares a rebuild with the release at `against`, or else with an ordinary `pack`.
pub fn verify(
    project: &Project,
    against: Option<&Path>,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Verdict> {
    let given = against.map(|path| references(&env.cwd.join(path))).transpose()?;
    // An ordinary build is also what tells which files have to be copied.
    let built = build(project, options, env, reporter)?;
    let references = match given {
        Some(references) => references,
        None => {
            // Its warnings were shown a moment ago.
            let archives = pack(project, None, options, env, &progress_only(reporter))?.archives;
            archives.into_iter().map(|archive| Reference::of(&archive)).collect()
        }
    };

    let scratch = scratch(env)?;
    let rebuilt =
        rebuild(project, &built.toolchain, &references, scratch.path(), options, env, reporter)
            .context(|| "the project does not build in another folder")?;
    let mut verdict = Verdict { identical: Vec::new(), differences: Vec::new(), kept: None };
    let mut compared = 0;
    for archive in &rebuilt.archives {
        let ours = Reference::of(archive);
        let Some(theirs) = ours.counterpart(&references) else { continue };
        compared += 1;
        let found = match &theirs.path {
            _ if theirs.sha256 == ours.sha256 => {
                verdict.identical.push(theirs.name.clone());
                continue;
            }
            Some(path) => compare::archives(&theirs.name, [path, &archive.path], scratch.path())?,
            None => vec![Difference::new(
                &theirs.name,
                "only its hash is here; put the file beside SHA256SUMS",
            )],
        };
        // The archives hold the same library.
        let seen = |new: &Difference| verdict.differences.iter().any(|old| old.is_like(new));
        let new: Vec<_> = found.into_iter().filter(|new| !seen(new)).collect();
        verdict.differences.extend(new);
    }
    verdict.differences = compare::leading(verdict.differences);
    if compared == 0 {
        return Err(Error::new(format!(
            "the given release has no archive of {} {}",
            rebuilt.id, rebuilt.version
        ))
        .hint("check out the sources of that release, or name the one archive to compare with"));
    }
    if !verdict.differences.is_empty() {
        let kept = Folder::of(project).join(REBUILT);
        dist::copy(&kept, &rebuilt.archives)?;
        verdict.kept = Some(kept);
    }
    Ok(verdict)
}

fn progress_only(reporter: &dyn Reporter) -> impl Reporter {
    |event| {
        if matches!(event, Event::Progress { .. } | Event::Step { .. }) {
            reporter.report(event);
        }
    }
}

fn rebuild(
    project: &Project,
    toolchain: &Toolchain,
    references: &[Reference],
    place: &Path,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Packed> {
    let text = |path: &Path| path.display().to_string();
    let mut vars: BTreeMap<String, String> = SURROUNDINGS.map(|(k, v)| (k.into(), v.into())).into();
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
        None => reporter.warn(
            "the toolchain is this machine's own, so the rebuild uses it where it is".into(),
            Some(
                "for a release that others can rebuild, run `cargo cudapack toolchain lock`".into(),
            ),
        ),
    }
    let copy = relocate::project(project, &fresh::inputs(project, options.profile)?, place)?;
    let varied = BuildOptions {
        jobs: Some(options.job_limit().saturating_add(1)),
        no_shortcuts: true,
        timings: false,
        pinned,
        ..options.clone()
    };
    reporter.status(
        "Rebuilding",
        format!("{} in another folder, with no cache and no shortcuts", project.name),
    );
    let run = |job: &Job| -> Result<Packed> {
        let mut program = Command::new(std::env::current_exe()?);
        program.current_dir(&job.project.root).env_clear().envs(&env.vars);
        // These may be relative, and the worker starts somewhere else.
        for name in ["CUDAPACK_HOME", "CUDA_HOME", "CUDA_PATH", "DOTNET_ROOT"] {
            program.envs(env.path(name).map(|path| (name, path)));
        }
        job.run(program, &progress_only(reporter))
    };
    let mut job = Job { project: copy, options: varied, pack: true, vars, umask: 0o077 };
    let mut packed = run(&job)?;

    // Without pruning, debug symbols also describe the system's declarations that nothing uses.
    let is_symbols = |archive: &Archive| archive.path.to_string_lossy().ends_with(SYMBOLS);
    let is_unequal = |ours: Reference| {
        ours.counterpart(references).is_some_and(|theirs| theirs.sha256 != ours.sha256)
    };
    if let Some(symbols) = packed.archives.iter_mut().find(|archive| is_symbols(archive))
        && !options.no_shortcuts
        && is_unequal(Reference::of(symbols))
    {
        reporter.status("Rebuilding", "the debug symbols there, with the shortcuts".into());
        job.options.no_shortcuts = false;
        job.project.target_dir = place.join("pruned");
        if let Some(pruned) = run(&job)?.archives.into_iter().find(is_symbols) {
            *symbols = pruned;
        }
    }
    Ok(packed)
}

/// A folder in the cache's, since a toolchain is too large for a /tmp that is kept in memory.
fn scratch(env: &Env) -> Result<tempfile::TempDir> {
    let folder = Cache::folder(env)?.join("verify");
    fs_err::create_dir_all(&folder)?;
    for entry in fs_err::read_dir(&folder)?.flatten() {
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > ABANDONED) {
            fs_err::remove_dir_all(entry.path())?;
        }
    }
    Ok(tempfile::Builder::new().prefix("run").tempdir_in(fs_err::canonicalize(folder)?)?)
}

/// The archives of a release that is given as a folder, a checksum list or one archive.
fn references(path: &Path) -> Result<Vec<Reference>> {
    let file = |path: PathBuf| -> Result<_> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Reference { name, sha256: sha256(&path)?, path: Some(path) })
    };
    if path.is_dir() {
        let entries =
            fs_err::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        let archives = entries.into_iter().filter(|path| kind(&path.to_string_lossy()).is_some());
        let archives = archives.map(file).collect::<Result<Vec<_>>>()?;
        return if archives.is_empty() { references(&path.join(SUMS)) } else { Ok(archives) };
    }
    if kind(&path.to_string_lossy()).is_some() {
        return Ok(vec![file(path.to_owned())?]);
    }
    let list = fs_err::read_to_string(path).context(|| "cannot read the release to compare with");
    let list = list.map_err(|e| e.hint("name a folder of archives, one archive, or SHA256SUMS"))?;
    let lines = list.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once(' '));
    let listed = lines.map(|(hash, name)| {
        let name = name.trim_matches([' ', '*']).to_owned();
        let beside = Some(path.with_file_name(&name));
        let path =
            beside.filter(|path| sha256(path).is_ok_and(|own| own.eq_ignore_ascii_case(hash)));
        Reference { name, sha256: hash.to_ascii_lowercase(), path }
    });
    Ok(listed.collect())
}

fn kind(name: &str) -> Option<&'static str> {
    [".nupkg", ".tar.gz", SYMBOLS].into_iter().find(|ending| name.ends_with(ending))
}

impl Reference {
    fn of(Archive { path, sha256, .. }: &Archive) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, sha256: sha256.clone(), path: Some(path.clone()) }
    }

    /// The one of this name, or the only one of this kind: a version can come from the content.
    fn counterpart<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        let mut alike = others.iter().filter(|other| kind(&other.name) == kind(&self.name));
        let named = alike.clone().find(|other| other.name.eq_ignore_ascii_case(&self.name));
        named.or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }
}
