//! The inputs that a tool finds for itself, such as headers, and whether they are still the same.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Files;
use crate::cache::{Digest, Stamp};

/// What a tool read, and what it may have looked for. A file that appears where the tool would
/// have found it first is as much a change as an edit.
#[derive(Debug, Clone, Default)]
pub struct Reads {
    pub files: BTreeSet<PathBuf>,
    /// Each of the `names` may have been sought in each of the `dirs`.
    pub dirs: BTreeSet<PathBuf>,
    pub names: BTreeSet<String>,
    /// Other paths that may have been tried.
    pub tried: BTreeSet<PathBuf>,
}

/// The state of some [`Reads`] at the time they were made.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Snapshot {
    files: Vec<(PathBuf, Stamp, Digest)>,
    dirs: BTreeSet<PathBuf>,
    names: BTreeSet<String>,
    tried: BTreeSet<PathBuf>,
    /// As text, which compares far faster than a path does.
    found: BTreeSet<String>,
}

impl Snapshot {
    /// `None` if a file changed after the tool `started`: there is no telling which state it saw.
    pub fn take(reads: Reads, files: &Files, started: SystemTime) -> Option<Self> {
        let Reads { files: read, dirs, names, tried } = reads;
        let state = |path: PathBuf| {
            let (stamp, digest) = (files.watch(&path)?, files.digest(&path)?);
            files.steady_since(&path, started).then_some((path, stamp, digest))
        };
        let states = read.iter().cloned().map(state).collect::<Option<_>>()?;
        let mut snapshot = Self { files: states, dirs, names, tried, found: BTreeSet::new() };
        snapshot.found = snapshot.search(files);
        let steady =
            snapshot.found.iter().map(Path::new).filter(|path| !read.contains(*path)).all(|path| {
                // Only whether it exists matters, and a folder's stamp moves with every new entry.
                files.root().join(path).is_dir() || files.steady_since(path, started)
            });
        steady.then_some(snapshot)
    }

    /// The first thing that is no longer as it was.
    pub fn change(&self, files: &Files) -> Option<String> {
        let differs = |(path, stamp, digest): &&(PathBuf, Stamp, Digest)| {
            files.watch(path) != Some(*stamp) && files.digest(path) != Some(*digest)
        };
        if let Some((path, ..)) = self.files.iter().find(differs) {
            return Some(format!("{} changed", path.display()));
        }
        let found = self.search(files);
        let path = found.symmetric_difference(&self.found).next()?;
        let what = if found.contains(path) { "appeared" } else { "is gone" };
        Some(format!("{path} {what}"))
    }

    /// Those of the sought paths that exist. Listing each folder once is far quicker than asking
    /// about every path.
    fn search(&self, files: &Files) -> BTreeSet<String> {
        let names = by_folder(self.names.iter().map(Path::new));
        let tried = by_folder(self.tried.iter().map(PathBuf::as_path));
        let in_dirs = self.dirs.iter().flat_map(|dir| {
            let listing = files.listing(dir);
            let may_exist = move |folder: &Path| match folder.components().next() {
                Some(Component::Normal(first)) => listing.contains(first),
                _ => true,
            };
            let names = names.iter().filter(move |(folder, _)| may_exist(folder));
            names.map(|(folder, leaves)| (dir.join(folder), leaves))
        });
        let elsewhere = tried.iter().map(|(folder, leaves)| (folder.to_path_buf(), leaves));
        let mut found = BTreeSet::new();
        for (folder, leaves) in in_dirs.chain(elsewhere) {
            let listing = files.listing(&folder);
            let present = leaves.iter().filter(|leaf| listing.contains(**leaf));
            found.extend(present.map(|leaf| folder.join(leaf).display().to_string()));
        }
        found
    }
}

fn by_folder<'a>(paths: impl Iterator<Item = &'a Path>) -> BTreeMap<&'a Path, Vec<&'a OsStr>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for (folder, leaf) in paths.filter_map(|path| path.parent().zip(path.file_name())) {
        folders.entry(folder).or_default().push(leaf);
    }
    folders
}

/// The discovered inputs of a result, as snapshots in the cache. Results that read the same
/// files share a snapshot, which is then checked once for all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub(super) snapshots: BTreeSet<Digest>,
    /// A file changed while it was in use, so the result must not be remembered.
    pub(super) unsteady: bool,
}

impl Inputs {
    pub fn extend(&mut self, other: &Self) {
        self.snapshots.extend(&other.snapshots);
        self.unsteady |= other.unsteady;
    }
}
