//! Tells cudapack's files in an output folder from anyone else's, and replaces only those.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::layout::{RECORD, symbols_path};
use crate::cache::Digest;
use crate::{Context, Result, fs};

/// The files that the record in `folder` accounts for, itself last. Paths start at that folder.
pub(super) fn recorded(folder: &Path) -> Vec<PathBuf> {
    let listed = || -> Option<Vec<PathBuf>> {
        let record: Value =
            serde_json::from_slice(&std::fs::read(folder.join(RECORD)).ok()?).ok()?;
        let files = record["files"].as_object()?.keys().map(PathBuf::from);
        Some(files.chain([symbols_path(record["library"].as_str()?), RECORD.into()]).collect())
    };
    let is_there = |file: &PathBuf| {
        file.components().all(|part| matches!(part, Component::Normal(_)))
            && folder.join(file).symlink_metadata().is_ok_and(|meta| meta.is_file())
    };
    listed().into_iter().flatten().filter(is_there).collect()
}

/// Replaces the output in `folder` with what `fill` writes, if it succeeds.
pub(super) fn replace<T>(folder: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let staged = fs::staging(folder)?;
    let value = fill(staged.path())?;
    let own = recorded(folder);
    if holds_only(folder, &own) {
        fs::swap(staged.path(), folder)
            .context(|| format!("could not replace {}", folder.display()))?;
    } else {
        merge(staged.path(), folder, &own)?;
    }
    Ok(value)
}

fn holds_only(folder: &Path, own: &[PathBuf]) -> bool {
    let is_own = |entry: walkdir::DirEntry| match entry.path().strip_prefix(folder) {
        Ok(path) if entry.file_type().is_dir() => {
            entry.depth() == 0 || own.iter().any(|file| file.starts_with(path))
        }
        Ok(path) => own.iter().any(|file| file == path),
        Err(_) => false,
    };
    let mut entries = WalkDir::new(folder).follow_root_links(false).into_iter();
    folder.symlink_metadata().is_err() || entries.all(|entry| entry.is_ok_and(is_own))
}

/// Moves the new files in among the others, which stay where they are. Wherever this is cut off,
/// the record that is there lists all of cudapack's.
fn merge(staged: &Path, folder: &Path, own: &[PathBuf]) -> Result<()> {
    let new = recorded(staged);
    for file in &new {
        let path = folder.join(file);
        let is_equal = || Digest::of_file(&path).ok() == Digest::of_file(&staged.join(file)).ok();
        if !own.contains(file)
            && path.symlink_metadata().is_ok_and(|meta| !meta.is_file() || !is_equal())
        {
            return Err(fs::in_the_way(&path));
        }
    }
    for file in own.iter().filter(|file| !new.contains(file)) {
        fs_err::remove_file(folder.join(file))?;
        fs::remove_empty_parents(&folder.join(file), folder);
    }
    let parents: BTreeSet<_> = new.iter().filter_map(|file| file.parent()).collect();
    parents.into_iter().try_for_each(|parent| fs_err::create_dir_all(folder.join(parent)))?;
    Ok(new
        .iter()
        .rev()
        .try_for_each(|file| fs_err::rename(staged.join(file), folder.join(file)))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    fn build(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
        replace(folder, |staged| {
            files.iter().try_for_each(|(path, text)| fs::write(&staged.join(path), text))?;
            let files: std::collections::BTreeMap<_, _> = files.iter().copied().collect();
            let record = serde_json::json!({ "library": "libdemo.so", "files": files });
            fs::write(&staged.join(RECORD), record.to_string())
        })
    }

    /// Each path but the record's, with the text of a file.
    fn contents(folder: &Path) -> Vec<String> {
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
        let describe = |path: PathBuf| {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            format!("{}:{text}", path.strip_prefix(folder).unwrap().display())
        };
        entries
            .map(|entry| entry.into_path())
            .filter(|p| !p.ends_with(RECORD))
            .map(describe)
            .collect()
    }

    #[test]
    fn a_failed_write_leaves_the_old_folder_whole() {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("out");
        build(&out, &[("a", "first")]).unwrap();
        let failed = replace(&out, |staged| {
            fs::write(&staged.join("a"), "second")?;
            Err::<(), _>(Error::new("no space"))
        });
        assert!(failed.is_err());
        assert_eq!(contents(&out), ["a:first"]);

        build(&out, &[("b", "third")]).unwrap();
        assert_eq!(contents(&out), ["b:third"]);
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn what_others_put_there_is_neither_removed_nor_overwritten() {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("out");
        build(&out, &[("lib/a", "1"), ("old/b", "1")]).unwrap();
        fs::write(&out.join("lib/app"), "theirs").unwrap();
        std::fs::create_dir(out.join("empty")).unwrap();
        std::os::unix::fs::symlink("nowhere", out.join("link")).unwrap();

        build(&out, &[("lib/a", "2"), ("new/c", "2")]).unwrap();
        let expected = ["empty:", "lib:", "lib/a:2", "lib/app:theirs", "link:", "new:", "new/c:2"];
        assert_eq!(contents(&out), expected);
        for taken in ["lib/app", "link", "empty"] {
            let refusal = build(&out, &[("lib/a", "3"), (taken, "3")]).unwrap_err().message;
            assert!(refusal.contains(&format!("{taken} is in the way")), "{refusal}");
            assert_eq!(contents(&out), expected);
        }

        // Without its record, a file is known by its bytes alone.
        std::fs::remove_file(out.join(RECORD)).unwrap();
        assert!(build(&out, &[("lib/a", "4")]).is_err());
        build(&out, &[("lib/a", "2"), ("new/c", "2")]).unwrap();
        assert_eq!(recorded(&out).len(), 3);
    }
}
