//! `verify`: packs the project again from nothing, in other surroundings, and compares the bytes.

mod compare;
mod rebuild;
mod reference;
mod relocate;

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::build::{BuildOptions, build};
use super::folder::{Folder, REBUILT};
use super::pack::{Packed, pack};
use crate::env::Env;
use crate::event::{Event, Reporter};
use crate::manifest::Project;
use crate::package::dist;
use crate::{Context, Error, Result};
pub use compare::Difference;
use rebuild::Rebuild;
use reference::Reference;

/// The outcome of a rebuild.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The archives that came out the same.
    pub identical: Vec<String>,
    pub differences: Vec<Difference>,
    /// Where the rebuilt archives are kept, if they differ.
    pub kept: Option<PathBuf>,
}

/// Compares a rebuild with the release at `against`, or else with an ordinary `pack`.
pub fn verify(
    project: &Project,
    against: Option<&Path>,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Verdict> {
    let given = against.map(|path| reference::read(&env.cwd.join(path))).transpose()?;
    // An ordinary build is also what tells which files have to be copied.
    let toolchain = &build(project, options, env, reporter)?.toolchain;
    let references = match given {
        Some(references) => references,
        None => {
            // Its warnings were shown a moment ago.
            let packed = pack(project, None, options, env, &progress_only(reporter))?;
            packed.archives.iter().map(Reference::of).collect()
        }
    };

    let scratch = rebuild::scratch(env)?;
    let place = scratch.path();
    let rebuilt = Rebuild { project, toolchain, place, options, env, reporter }.run(&references);
    let rebuilt = rebuilt.context(|| "the project does not build in another folder")?;
    let mut verdict = Verdict::of(&rebuilt, &references, place)?;
    if !verdict.differences.is_empty() {
        let kept = verdict.kept.insert(Folder::of(project).join(REBUILT));
        dist::copy(kept, &rebuilt.archives)?;
    }
    Ok(verdict)
}

impl Verdict {
    fn of(rebuilt: &Packed, references: &[Reference], scratch: &Path) -> Result<Self> {
        let (mut identical, mut differences) = (Vec::new(), Vec::<Difference>::new());
        for ours in &rebuilt.archives {
            let Some(theirs) = reference::counterpart(ours, references) else { continue };
            if theirs.sha256 == ours.sha256 {
                identical.push(theirs.name.clone());
                continue;
            }
            let only_listed = "only its hash is here; put the file beside SHA256SUMS";
            let mut found = match &theirs.path {
                Some(path) => compare::archives(&theirs.name, [path, &ours.path], scratch)?,
                None => vec![Difference::new(&theirs.name, only_listed)],
            };
            // The archives hold the same library.
            found.retain(|new| !differences.iter().any(|old| old.is_like(new)));
            differences.extend(found);
        }
        if identical.is_empty() && differences.is_empty() {
            let Packed { id, version, .. } = rebuilt;
            return Err(Error::new(format!("the given release has no archive of {id} {version}"))
                .hint("check out the sources of that release, or name the one archive to compare with"));
        }
        Ok(Self { identical, differences: compare::leading(differences), kept: None })
    }
}

fn progress_only(reporter: &dyn Reporter) -> impl Reporter {
    |event| {
        if matches!(event, Event::Progress { .. } | Event::Step { .. }) {
            reporter.report(event);
        }
    }
}
