//! `inspect`: where anyone's library, fat binary or package will run, and what is wrong with it.

mod archive;
mod cards;
mod set;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use set::{Described, Set, Source};
use verdict::Verdict;

use crate::arch::Arch;
use crate::bundle::{self, Fault, Library, Resolver, fatbin};
use crate::env::Env;
use crate::package::unpack::Format;
use crate::{Context, Error, Result};

#[derive(Debug, Clone, Default)]
pub struct InspectOptions {
    /// Cards or compute capabilities to give a verdict on.
    pub gpus: Vec<String>,
    /// Name the kernels however long that takes.
    pub all: bool,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub file: PathBuf,
    /// One for each folder of libraries. Only a package for several platforms has more than one.
    pub sets: Vec<Set>,
    pub verdicts: Vec<Verdict>,
    pub faults: Vec<Fault>,
}

pub fn inspect(file: &Path, options: &InspectOptions, env: &Env) -> Result<Report> {
    let asked = options.gpus.iter().map(|gpu| Ok((gpu.clone(), cards::architecture(gpu)?)));
    let asked: Vec<(String, Arch)> = asked.collect::<Result<_>>()?;
    let path = env.cwd.join(file);
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let read = || -> Result<Vec<Set>> {
        let bytes = bundle::map(&path)?;
        if bundle::is_elf(&bytes) {
            Ok(vec![lone_library(&name, &path, options, env)?])
        } else if fatbin::is_fatbin(&bytes) {
            Ok(vec![Set::of_fatbin(&name, &bytes, options)?])
        } else if let Some(format) = Format::of(&bytes) {
            archive::sets(&path, format, options)
        } else {
            Err(Error::new("it is not a Linux library, a fat binary or an archive")
                .hint("name a .so, .fatbin, .nupkg or .tar.gz file"))
        }
    };
    let mut sets = read().context(|| format!("cannot inspect {}", file.display()))?;
    let faults = sets.iter_mut().flat_map(|set| std::mem::take(&mut set.requires.faults)).collect();
    let verdicts = verdict::verdicts(&sets, &asked, env)?;
    Ok(Report { file: file.to_owned(), sets, verdicts, faults })
}

impl Report {
    /// Whether there is no fault, and every GPU that was asked about can run it.
    pub fn is_good(&self) -> bool {
        self.faults.is_empty() && self.verdicts.iter().all(|verdict| verdict.runs || !verdict.asked)
    }
}

/// A library, with those of its needs that it leads to by itself.
fn lone_library(name: &str, path: &Path, options: &InspectOptions, env: &Env) -> Result<Set> {
    let root = Library::read_member(name, &fs_err::canonicalize(path)?)?;
    let root = Library { name: root.elf.soname.clone().unwrap_or(root.name), ..root };
    let system_dirs = bundle::system_dirs(env);
    let is_system = |need: &str| system_dirs.iter().any(|dir| dir.join(need).is_file());
    let resolver = Resolver {
        follow_opens: true,
        dirs: Vec::new(),
        link: &BTreeMap::new(),
        cache: None,
        guess: false,
        watch: &|_| (),
    };
    Set::of_libraries(resolver.closure(root)?, &is_system, options)
}
