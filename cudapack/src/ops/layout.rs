//! Writes a build's output folder, whole or not at all.

use std::os::unix::fs::PermissionsExt;

use super::build::{Built, Session};
use super::library::Library;
use crate::arch::{Arch, Targets};
use crate::{Result, fs};

const NATIVE: &str = "runtimes/linux-x64/native";

pub(super) fn write(
    session: &Session,
    library: &Library,
    targets: Targets,
    lost: Vec<Arch>,
) -> Result<Built> {
    let dir = session.project.target_dir.join("cudapack").join(session.flags.profile.name());
    let bytes = session.runner.load(library.blob)?;
    fs::write_dir(&dir, |staged| {
        for (path, contents) in &library.companions {
            fs::write(&staged.join(path), contents)?;
        }
        let path = staged.join(NATIVE).join(&library.soname);
        fs::write(&path, bytes)?;
        Ok(fs_err::set_permissions(path, std::fs::Permissions::from_mode(0o755))?)
    })?;
    let library = dir.join(NATIVE).join(&library.soname);
    Ok(Built { dir, library, toolchain: session.flags.toolchain.clone(), targets, lost })
}
