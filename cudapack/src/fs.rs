//! File operations that leave either the old state or the new one, never a mixture.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::{NamedTempFile, TempDir};

use crate::{Context, Error, Result};

/// How the name of anything unfinished begins.
pub const PARTIAL: &str = ".cudapack-partial-";

/// Replaces the file at `path`, creating its folder if need be.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(contents.as_ref())?))
}

/// Replaces the file at `path` with what `fill` writes, if it succeeds.
pub fn write_with<T>(path: &Path, fill: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
    let attempt = || -> Result<T> {
        let mut file: NamedTempFile = partial(0o666).tempfile_in(parent(path)?)?;
        let value = fill(file.as_file_mut())?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(value)
    };
    attempt().context(|| format!("could not write {}", path.display()))
}

/// An empty folder beside `path`, in which to prepare what goes there.
pub fn staging(path: &Path) -> io::Result<TempDir> {
    partial(0o777).tempdir_in(parent(path)?)
}

/// Makes a folder that `fill` has filled, if it succeeds and nothing has come to be at `path`.
pub fn create_dir(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let staged = staging(path)?;
    fill(staged.path())?;
    std::fs::rename(staged.path(), path).context(|| format!("could not create {}", path.display()))
}

/// Moves `new` to `path`, and whatever was at `path` out of the way.
pub fn swap(new: &Path, path: &Path) -> io::Result<()> {
    if renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    // There is nothing to exchange with, or this file system (NFS, WSL's drives) cannot.
    let old = staging(path)?;
    if path.exists() {
        std::fs::rename(path, old.path())?;
    }
    std::fs::rename(new, path)
}

/// The refusal to write over what is at `path`.
pub fn in_the_way(path: &Path) -> Error {
    Error::new(format!(
        "{} is in the way, and cudapack is not known to have made it",
        path.display()
    ))
    .hint("move or remove it, or pass another `--target-dir`")
}

/// Removes the folders above `path`, as far as `top`, until one still holds something.
pub fn remove_empty_parents(path: &Path, top: &Path) {
    let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    _ = folders.try_for_each(std::fs::remove_dir);
}

/// What is being written in `folder`, or was when its writer was killed.
pub fn unfinished(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|e| e.file_name().to_string_lossy().starts_with(PARTIAL)).map(|e| e.path())
}

/// Removes what it can of [`unfinished`]. The caller holds the lock that keeps writers out.
pub fn sweep(folder: &Path) {
    for path in unfinished(folder) {
        _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
    }
}

/// Takes the lock that the file at `path` stands for, until the result is dropped or the process
/// dies. `on_wait` is called first if another process has it.
pub fn lock(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let mut on_wait = Some(on_wait);
    loop {
        parent(path)?;
        let file = fs_err::OpenOptions::new().create(true).append(true).open(path)?.into_file();
        if file.try_lock().is_err() {
            on_wait.take().into_iter().for_each(|on_wait| on_wait());
            file.lock().context(|| format!("could not lock {}", path.display()))?;
        }
        // The last holder may have removed the file, whose lock then keeps nobody out.
        let held = file.metadata()?.ino();
        if path.metadata().is_ok_and(|named| named.ino() == held) {
            return Ok(file);
        }
    }
}

fn partial(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PARTIAL).permissions(Permissions::from_mode(mode));
    builder
}

fn parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs_err::create_dir_all(parent)?;
    Ok(parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_holds_though_its_last_holder_removed_the_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let first = lock(&path, || ()).unwrap();
        let _second = lock(&path, || {
            std::fs::remove_file(&path).unwrap();
            drop(first);
        })
        .unwrap();
        assert!(File::open(&path).unwrap().try_lock().is_err());
    }

    #[test]
    fn a_new_folder_never_takes_the_place_of_one_with_files() {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("out");
        create_dir(&out, |staged| write(&staged.join("a"), "first")).unwrap();
        assert!(create_dir(&out, |_| Ok(())).is_err() && out.join("a").exists());
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
