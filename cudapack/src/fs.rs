//! File operations that leave either the old state or the new one, never a mixture.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::{NamedTempFile, TempDir};

use crate::{Context, Result};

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

/// Replaces the folder at `path` with one that `fill` has filled, if it succeeds.
pub fn write_dir<T>(path: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let staged: TempDir = partial(0o777).tempdir_in(parent(path)?)?;
    let value = fill(staged.path())?;
    swap(staged.path(), path).context(|| format!("could not replace {}", path.display()))?;
    Ok(value)
}

/// Makes a folder that `fill` has filled, if it succeeds and nothing has come to be at `path`.
pub fn create_dir(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let staged: TempDir = partial(0o777).tempdir_in(parent(path)?)?;
    fill(staged.path())?;
    std::fs::rename(staged.path(), path).context(|| format!("could not create {}", path.display()))
}

/// Moves `new` to `path`, and whatever was at `path` out of the way.
fn swap(new: &Path, path: &Path) -> io::Result<()> {
    if renameat_with(CWD, new, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    // There is nothing to exchange with, or this file system (NFS, WSL's drives) cannot.
    let old = partial(0o777).tempdir_in(parent(path)?)?;
    if path.exists() {
        std::fs::rename(path, old.path())?;
    }
    std::fs::rename(new, path)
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
    use crate::Error;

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
    fn a_failed_write_leaves_the_old_folder_whole() {
        let dir = tempfile::tempdir().unwrap();
        let out = dir.path().join("out");
        write_dir(&out, |staged| write(&staged.join("a"), "first")).unwrap();
        let failed = write_dir(&out, |staged| {
            write(&staged.join("a"), "second")?;
            Err::<(), _>(Error::new("no space"))
        });
        assert!(failed.is_err());
        assert_eq!(std::fs::read_to_string(out.join("a")).unwrap(), "first");

        write_dir(&out, |staged| write(&staged.join("b"), "third")).unwrap();
        assert!(!out.join("a").exists() && out.join("b").exists());
        assert!(create_dir(&out, |_| Ok(())).is_err() && out.join("b").exists());
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
