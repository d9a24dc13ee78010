//! The `dist` folder: writes a release's archives into it, and keeps `SHA256SUMS` true.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::deflate::Spool;
use super::release::CONTENT_LABEL;
use super::{Content, Entries, nupkg, sha256, tarball};
use crate::event::Reporter;
use crate::{Context, Result, fs};

pub const SUMS: &str = "SHA256SUMS";

/// A file of `dist`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Archive {
    pub path: PathBuf,
    pub size: u64,
    pub sha256: String,
}

/// What [`write`] made.
#[derive(Debug)]
pub struct Written {
    pub archives: Vec<Archive>,
    /// What each large file takes in an archive.
    pub packed_sizes: BTreeMap<PathBuf, u64>,
}

/// Writes each list as a zip or a gzipped tar, as its name says. None appears until all are whole.
pub fn write(
    folder: &Path,
    archives: &[(String, Entries)],
    time: u64,
    jobs: usize,
    reporter: &dyn Reporter,
) -> Result<Written> {
    fs_err::create_dir_all(folder)?;
    // Beside the folder, since NuGet also reads the packages in a feed's subfolders.
    let staging = tempfile::Builder::new().prefix(fs::PARTIAL).tempdir_in(folder.join(".."))?;
    let contents = archives.iter().flat_map(|(_, entries)| entries.iter());
    let large: BTreeSet<&Path> = contents
        .filter_map(|(_, content)| match content {
            Content::Binary(path) => Some(path.as_path()),
            Content::Bytes(_) => None,
        })
        .collect();
    let spool = Spool::compress(&large, staging.path(), jobs, reporter)
        .context(|| "could not compress the libraries")?;

    let write_one = |(name, entries): &(String, Entries)| -> Result<Archive> {
        let staged = staging.path().join(name);
        let write = if name.ends_with(".nupkg") { nupkg::write } else { tarball::write };
        let file = fs_err::File::create(&staged)?.into_file();
        write(entries, time, &spool, file).context(|| format!("could not write {name}"))?;
        let size = fs_err::metadata(&staged)?.len();
        Ok(Archive { path: folder.join(name), size, sha256: sha256(&staged)? })
    };
    let written: Vec<Archive> = std::thread::scope(|scope| {
        let mut results = Vec::new();
        for batch in archives.chunks(jobs.max(1)) {
            let threads: Vec<_> = batch.iter().map(|one| scope.spawn(|| write_one(one))).collect();
            let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            results.extend(threads.into_iter().map(join));
        }
        results.into_iter().collect::<Result<_>>()
    })?;

    publish(staging.path(), folder, archives.iter().map(|(name, _)| name).zip(&written).collect())?;

    let sizes = large.iter().map(|path| Ok((path.into(), spool.blocks(path)?.packed_size)));
    Ok(Written { archives: written, packed_sizes: sizes.collect::<Result<_>>()? })
}

/// Moves archives into the folder, a feed that other versions and other members of a workspace
/// share. Wherever this is cut off, each archive there is listed with its true hash, so the next
/// `pack` or `clean` knows it.
fn publish(staging: &Path, folder: &Path, new: BTreeMap<&String, &Archive>) -> Result<()> {
    let mut sums = listed(folder);
    let is_stale = |old: &String, hash: &mut String| {
        new.get(old).is_some_and(|archive| archive.sha256 != *hash)
            || new.keys().any(|name| supersedes(name, old))
    };
    let stale: Vec<_> = sums.extract_if(.., is_stale).collect();
    sums.extend(new.iter().map(|(name, archive)| (name.to_string(), archive.sha256.clone())));
    let lines: String = sums.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
    fs_err::write(staging.join(SUMS), lines)?;

    stale.iter().try_for_each(|(name, _)| fs_err::remove_file(folder.join(name)))?;
    let mut names = std::iter::once(SUMS).chain(new.keys().map(|name| name.as_str()));
    Ok(names.try_for_each(|name| fs_err::rename(staging.join(name), folder.join(name)))?)
}

/// The archives that `SHA256SUMS` lists and that are still there, with their hashes.
pub fn listed(folder: &Path) -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(folder.join(SUMS)).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.split_once("  "));
    let present = lines.filter(|(_, name)| !name.contains('/') && folder.join(name).is_file());
    present.map(|(hash, name)| (name.to_owned(), hash.to_owned())).collect()
}

/// Whether two names differ only in a version's content hash. Hashes have no order, so an old one
/// left in the feed could win a floating reference such as `*-*`.
fn supersedes(new: &str, old: &str) -> bool {
    fn around_hash(name: &str) -> Option<(&str, &str)> {
        let (before, rest) = name.rsplit_once(CONTENT_LABEL)?;
        let (hash, after) = rest.split_at_checked(12)?;
        hash.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some((before, after))
    }
    new != old && around_hash(new).is_some_and(|parts| around_hash(old) == Some(parts))
}
