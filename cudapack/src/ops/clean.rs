//! `clean`: removes what cudapack wrote, going by its own records, and nothing else.

use std::path::Path;

use serde::Serialize;
use walkdir::WalkDir;

use super::folder::{DATABASE, Folder, IMAGE, REBUILT, TIMINGS};
use super::own_files::recorded;
use crate::cache::Cache;
use crate::env::Env;
use crate::event::Reporter;
use crate::package::dist;
use crate::plan::Profile;
use crate::{Result, fs};

/// The files that may lie beside the output.
const EXTRAS: [&str; 3] = [DATABASE, TIMINGS, IMAGE];

/// What was removed.
#[derive(Debug, Default, Serialize)]
pub struct Cleaned {
    pub files: u64,
    pub bytes: u64,
}

/// Removes the output under a project's target folder.
pub fn output(target_dir: &Path, reporter: &dyn Reporter) -> Result<Cleaned> {
    let (top, mut cleaned) = (Folder::under(target_dir), Cleaned::default());
    let mut made = Vec::new();
    let lock = top.lock_path().is_file().then(|| top.lock(reporter)).transpose()?;
    for folder in [Profile::Release, Profile::Debug].map(|profile| top.output(profile)) {
        made.extend(recorded(&folder).into_iter().map(|file| folder.join(file)));
    }
    if lock.is_some() {
        made.extend([top.dist(), top.join(REBUILT)].iter().flat_map(|feed| dist::own_files(feed)));
        made.extend(EXTRAS.map(|name| top.join(name)).into_iter().chain([top.state()]));
        made.extend(fs::unfinished(top.path()));
    }
    for path in made {
        cleaned.remove(&path)?;
        fs::remove_empty_parents(&path, top.path());
    }
    Ok(cleaned)
}

/// Empties the cache that all projects share. Toolchains are not part of it.
pub fn cache(env: &Env) -> Result<Cleaned> {
    let mut cleaned = Cleaned::default();
    Cache::contents(env)?.iter().try_for_each(|path| cleaned.remove(path))?;
    _ = std::fs::remove_dir(Cache::folder(env)?);
    Ok(cleaned)
}

impl Cleaned {
    fn remove(&mut self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        for entry in WalkDir::new(path).follow_root_links(false).contents_first(true) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                fs_err::remove_dir(entry.path())?;
            } else {
                (self.files, self.bytes) = (self.files + 1, self.bytes + entry.metadata()?.len());
                fs_err::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
