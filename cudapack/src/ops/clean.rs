//! `clean`: removes what cudapack wrote, going by its own records, and nothing else.

use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::folder::{DATABASE, Folder, IMAGE, REBUILT, TIMINGS};
use super::layout::{RECORD, symbols_path};
use crate::cache::Cache;
use crate::env::Env;
use crate::event::Reporter;
use crate::package::dist;
use crate::plan::Profile;
use crate::{Result, fs};

/// What else may lie beside the output: `verify`'s rebuild, and the folder that the example gives
/// NuGet for its copies of the packages.
const EXTRAS: [&str; 5] = [DATABASE, TIMINGS, IMAGE, REBUILT, "restored"];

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
        made.extend(recorded(&folder).into_iter().flatten().map(|file| folder.join(file)));
    }
    let feed = top.dist();
    if lock.is_some() {
        made.extend(
            dist::listed(&feed).into_keys().chain([dist::SUMS.into()]).map(|f| feed.join(f)),
        );
        made.extend(EXTRAS.map(|name| top.join(name)).into_iter().chain([top.state()]));
        made.extend(fs::unfinished(top.path()));
    }
    for path in made {
        cleaned.remove(&path)?;
        // This stops at the first folder that still holds something.
        let mut folders =
            path.ancestors().skip(1).take_while(|folder| folder.starts_with(top.path()));
        _ = folders.try_for_each(std::fs::remove_dir);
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

/// The files that the record in `folder` accounts for, itself last.
fn recorded(folder: &Path) -> Option<Vec<PathBuf>> {
    let record: Value = serde_json::from_slice(&std::fs::read(folder.join(RECORD)).ok()?).ok()?;
    let listed = record["files"].as_object()?.keys().map(PathBuf::from);
    let files = listed.chain([symbols_path(record["library"].as_str()?), RECORD.into()]);
    let stays_inside =
        |file: &PathBuf| file.components().all(|c| matches!(c, Component::Normal(_)));
    Some(files.filter(|file| stays_inside(file) && folder.join(file).is_file()).collect())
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
