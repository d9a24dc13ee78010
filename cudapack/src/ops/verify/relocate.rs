//! Sets up a copy of a project, and of its toolchain, in another place.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::Result;
use crate::env::Env;
use crate::manifest::Project;
use crate::toolchain::lock::Lock;
use crate::toolchain::{Toolchain, managed};

/// Copies those of `inputs` that the project reaches by relative paths, and gives the copy.
///
/// The files are created in reverse order, and dated in 2001.
pub fn project(project: &Project, inputs: &[PathBuf], place: &Path) -> Result<Project> {
    let (root, files) = (&project.root, own_files(project, inputs)?);
    let folders =
        project.compile.include.iter().chain(&project.lib_dirs).filter(|f| f.is_relative());

    // Deep enough that no `..` leads out of `place`.
    let ups = |path: &PathBuf| path.components().filter(|c| *c == Component::ParentDir).count();
    let depth = files.iter().chain(folders.clone()).map(ups).max().unwrap_or_default();
    let copy = place.join("elsewhere/".repeat(depth)).join("a copy");
    fs_err::create_dir_all(&copy)?;
    for folder in folders {
        fs_err::create_dir_all(copy.join(folder))?;
    }
    let mut time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    for file in files.iter().rev() {
        let path = copy.join(file);
        fs_err::create_dir_all(path.parent().unwrap_or(&copy))?;
        let mut created = fs_err::File::create(&path)?;
        std::io::copy(&mut fs_err::File::open(root.join(file))?, &mut created)?;
        time += Duration::from_secs(61);
        created.file().set_modified(time)?;
    }
    Ok(Project { root: copy, target_dir: place.join("output"), ..project.clone() })
}

/// The files to copy, by their paths from the project's root.
fn own_files(project: &Project, inputs: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let (root, lock) = (&project.root, project.lock_path());
    let mut files: BTreeSet<PathBuf> = project.sources.iter().cloned().collect();
    let read = inputs.iter().filter(|path| !path.starts_with(&project.target_dir)).chain([&lock]);
    let own = read.filter(|path| path.is_file()).filter_map(|path| path.strip_prefix(root).ok());
    files.extend(own.map(PathBuf::from));
    // A library comes with links and licence notices, which are not among the build's inputs.
    for lib_dir in project.lib_dirs.iter().filter(|folder| folder.is_relative()) {
        let above = lib_dir.ancestors().skip(1).filter(|up| up.file_name().is_some());
        for folder in above.chain([lib_dir.as_path()]) {
            for entry in fs_err::read_dir(root.join(folder))? {
                let path = folder.join(entry?.file_name());
                files.extend(root.join(&path).is_file().then_some(path));
            }
        }
    }
    Ok(files)
}

/// Makes `home` a `CUDAPACK_HOME` in which the same packages get installed anew, and gives the lock
/// that does so. `None` if a part of the toolchain is the machine's own, and so cannot be moved.
pub fn toolchain(toolchain: &Toolchain, env: &Env, home: &Path) -> Result<Option<Lock>> {
    let installed = managed::list(env)?;
    let part_with = |path: &Path| {
        installed
            .iter()
            .find(|part| part.prefix.canonicalize().is_ok_and(|real| path.starts_with(real)))
    };
    let used = [&toolchain.nvcc, &toolchain.host.cxx].into_iter().chain(&toolchain.prefixes);
    let Some(used) = used.map(|path| part_with(path)).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let parts = home.join("toolchains");
    fs_err::create_dir_all(&parts)?;
    let downloads = env.home()?.join(managed::DOWNLOADS);
    fs_err::create_dir_all(&downloads)?;
    symlink(downloads, home.join(managed::DOWNLOADS))?;
    // The .NET SDK is lent as it is.
    for sdk in installed.iter().filter(|part| part.label == managed::Part::dotnet().label) {
        let name = sdk.prefix.file_name().unwrap_or_default();
        symlink(&sdk.prefix, parts.join(name))?;
        if sdk.default {
            symlink(name, parts.join(&sdk.label))?;
        }
    }
    Ok(Some(Lock {
        parts: used.iter().map(|part| (part.label.clone(), part.packages.clone())).collect(),
    }))
}
