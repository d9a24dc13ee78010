//! Hands a finished build to the crate: files in `OUT_DIR`, and the libraries for rustc to link.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Output;
use super::cargo::Cargo;
use crate::bundle::{Library, policy};
use crate::manifest::Project;
use crate::ops::archive;
use crate::ops::build::Built;
use crate::{Result, fs};

/// What Rust's standard library links already.
const LINKED_BY_STD: [&str; 7] = ["c", "m", "dl", "rt", "pthread", "util", "gcc_s"];

pub(super) fn deliver(
    output: Output,
    project: &Project,
    built: &Built,
    out_dir: &Path,
) -> Result<Vec<PathBuf>> {
    match output {
        Output::Static => link_static(project, built)?,
        Output::Shared => {
            search_output(built)?;
            Cargo.instruct("rustc-link-lib", format!("dylib={}", project.name))?;
        }
        Output::Fatbin | Output::Ptx => {}
    }
    let extension = match output {
        Output::Static | Output::Shared => ".rs",
        Output::Fatbin => ".fatbin",
        Output::Ptx => ".ptx",
    };
    let copy = |file: &String| {
        let path = out_dir.join(Path::new(file).file_name().unwrap_or_default());
        fs::write(&path, fs_err::read(built.dir.join(file))?).map(|()| path)
    };
    built.layout.companions.iter().filter(|file| file.ends_with(extension)).map(copy).collect()
}

/// The archive needs the same shared libraries as the shared form of the same code.
fn link_static(project: &Project, built: &Built) -> Result<()> {
    search(&built.dir.join(archive::FOLDER))?;
    Cargo.instruct("rustc-link-lib", format!("static={}", project.name))?;
    let [own, bundled @ ..] = &built.layout.libraries[..] else { return Ok(()) };
    if !bundled.is_empty() {
        search_output(built)?;
    }
    for need in &Library::read(&own.name, &built.library)?.elf.needed {
        let name = policy::link_name(need);
        if LINKED_BY_STD.contains(&name) || need.starts_with("ld-linux") {
            continue;
        }
        // The driver's stubs, for one, are there under their link names alone.
        let folders = project.lib_dirs.iter().chain(&built.toolchain.lib_dirs);
        let folder = folders.map(|folder| project.root.join(folder)).find(|folder| {
            !own.needs.contains(need) && folder.join(format!("lib{name}.so")).exists()
        });
        let library = match folder {
            Some(folder) => search(&folder).map(|()| format!("dylib={name}"))?,
            None => format!("dylib:+verbatim={need}"),
        };
        Cargo.instruct("rustc-link-lib", library)?;
    }
    Ok(())
}

/// Lets the linker, `cargo run` and `cargo test` find the output's shared libraries where they
/// are, and the package's programs find copies of them beside themselves.
fn search_output(built: &Built) -> Result<()> {
    search(built.library.parent().unwrap_or(&built.dir))?;
    Cargo.instruct("rustc-link-arg", "-Wl,--disable-new-dtags,-rpath,$ORIGIN")
}

fn search(folder: &Path) -> Result<()> {
    Cargo.instruct(
        "rustc-link-search",
        OsString::from_iter(["native=".as_ref(), folder.as_os_str()]),
    )
}
