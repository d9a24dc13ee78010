//! File operations that leave either the old state or the new one, never a mixture.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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

/// Takes the lock that the file at `path` stands for, until the result is dropped or the process
/// dies. `on_wait` is called first if another process has it.
pub fn lock(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    parent(path)?;
    let file = fs_err::OpenOptions::new().create(true).append(true).open(path)?.into_file();
    if file.try_lock().is_err() {
        on_wait();
        file.lock().context(|| format!("could not lock {}", path.display()))?;
    }
    Ok(file)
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
        assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
