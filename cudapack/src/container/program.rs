//! Takes this program into a container whose glibc is too old for it, by bringing its own along.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::env::{Env, PROGRAM_IN_CONTAINER};
use crate::exec::process;

const FOLDER: &str = "/.cudapack";
pub struct Program {
    /// Each file's path on the host and in the container.
    pub files: Vec<(PathBuf, PathBuf)>,
    /// How to start it there. The loader's option reaches no child, so compilers use the image's glibc.
    pub argv: Vec<OsString>,
}

impl Program {
    pub fn this(env: &Env) -> Result<Self> {
        let program = std::env::current_exe()?;
        // This is what `ldd` does. A static program has no loader, and just prints its version.
        let mut listing = Command::new(&program);
        listing.arg("--version").env_clear().envs(&env.vars).env_remove("LD_PRELOAD");
        let listing = process::output(listing.env("LD_TRACE_LOADED_OBJECTS", "1"))?.stdout;
        Ok(Self::from_listing(program, &String::from_utf8_lossy(&listing)))
    }

    fn from_listing(program: PathBuf, listing: &str) -> Self {
        let inside = PathBuf::from(PROGRAM_IN_CONTAINER);
        let (mut files, mut argv) = (vec![(program, inside.clone())], Vec::new());
        for (entry, _) in listing.lines().filter_map(|line| line.trim().rsplit_once(" (0x")) {
            let (name, path) = entry.split_once(" => ").unwrap_or((entry, entry));
            let Some(file) = Path::new(name).file_name().filter(|_| path.starts_with('/')) else {
                continue;
            };
            let there = Path::new(FOLDER).join(file);
            if file.as_encoded_bytes().starts_with(b"ld-") {
                argv = vec![there.clone().into(), "--library-path".into(), FOLDER.into()];
            }
            files.push((path.into(), there));
        }
        argv.push(inside.into());
        Self { files, argv }
    }
}
