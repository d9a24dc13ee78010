//! The `dist` folder: writes a release's archives into it, and keeps `SHA256SUMS` true.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::deflate::Spool;
use super::release::CONTENT_LABEL;
use super::{Content, Entries, nupkg, sha256, tarball};
use crate::event::Reporter;
use crate::{Context, Result, exec, fs};

pub const SUMS: &str = "SHA256SUMS";

/// A file of `dist`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Archive {
    pub path: PathBuf,
    pub size: u64,
    pub sha256: String,
}

impl Archive {
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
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
    let staging = staging(folder)?;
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
    let written = exec::map_limited(archives, jobs, write_one);
    let written = written.into_iter().collect::<Result<Vec<_>>>()?;

    publish(staging.path(), folder, &written)?;

    let sizes = large.iter().map(|path| Ok((path.into(), spool.blocks(path)?.packed_size)));
    Ok(Written { archives: written, packed_sizes: sizes.collect::<Result<_>>()? })
}

/// Puts copies of archives that lie elsewhere into the folder.
pub fn copy(folder: &Path, archives: &[Archive]) -> Result<()> {
    let staging = staging(folder)?;
    for archive in archives {
        fs_err::copy(&archive.path, staging.path().join(archive.name()))?;
    }
    publish(staging.path(), folder, archives)
}

/// Beside the folder, since NuGet also reads the packages in a feed's subfolders.
fn staging(folder: &Path) -> Result<TempDir> {
    fs_err::create_dir_all(folder)?;
    Ok(fs::staging(&fs_err::canonicalize(folder)?)?)
}

/// Moves archives into the folder, a feed that other versions and other members of a workspace
/// share. Wherever this is cut off, each archive there is listed with its true hash, so the next
/// `pack` or `clean` knows it.
fn publish(staging: &Path, folder: &Path, archives: &[Archive]) -> Result<()> {
    let new: BTreeMap<_, _> = archives.iter().map(|a| (a.name(), a.sha256.clone())).collect();
    let (mut sums, other_lines) = read_sums(folder);
    for name in new.keys() {
        let path = folder.join(name);
        // One that is listed and cannot be read is cudapack's, damaged.
        if path.symlink_metadata().is_ok() && !is_own(&path).unwrap_or(sums.contains_key(name)) {
            return Err(fs::in_the_way(&path));
        }
    }
    let is_stale = |old: &String, hash: &mut String| match new.get(old) {
        Some(new_hash) => new_hash != hash,
        None => {
            new.keys().any(|name| supersedes(name, old)) && is_own(&folder.join(old)) == Some(true)
        }
    };
    let stale: Vec<_> = sums.extract_if(.., is_stale).collect();
    sums.extend(new.clone());
    let lines: String = sums.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
    fs_err::write(staging.join(SUMS), lines + &other_lines)?;

    stale.iter().try_for_each(|(name, _)| fs_err::remove_file(folder.join(name)))?;
    let mut names = std::iter::once(SUMS).chain(new.keys().map(String::as_str));
    Ok(names.try_for_each(|name| fs_err::rename(staging.join(name), folder.join(name)))?)
}

/// The archives that cudapack wrote there, then `SHA256SUMS` if it lists nothing else.
pub fn own_files(folder: &Path) -> Vec<PathBuf> {
    let (sums, other_lines) = read_sums(folder);
    let paths = sums.keys().map(|name| folder.join(name));
    let mut own: Vec<_> = paths.filter(|path| is_own(path) == Some(true)).collect();
    own.extend((own.len() == sums.len() && other_lines.is_empty()).then(|| folder.join(SUMS)));
    own
}

/// Whether an archive has cudapack's mark, since anyone can add to `SHA256SUMS`. `None` for a
/// file that is no archive.
fn is_own(path: &Path) -> Option<bool> {
    let file = std::fs::File::open(path).ok()?;
    if path.extension()? == "nupkg" { nupkg::is_own(file) } else { tarball::is_own(file) }
}

/// The hashes in `SHA256SUMS` of the folder's own files that are still there, and its lines of any
/// other form.
fn read_sums(folder: &Path) -> (BTreeMap<String, String>, String) {
    let (mut sums, mut other_lines) = (BTreeMap::new(), String::new());
    let text = std::fs::read(folder.join(SUMS)).unwrap_or_default();
    for line in String::from_utf8_lossy(&text).lines() {
        match line.split_once("  ").filter(|(hash, name)| hash.len() == 64 && !name.contains('/')) {
            Some((hash, name)) if folder.join(name).is_file() => {
                sums.insert(name.to_owned(), hash.to_owned());
            }
            Some(_) => {}
            None => other_lines += &format!("{line}\n"),
        }
    }
    (sums, other_lines)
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
