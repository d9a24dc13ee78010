//! The `cudapack` folder of a target folder: what lies where in it, and the lock on it.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::event::Reporter;
use crate::manifest::Project;
use crate::plan::Profile;
use crate::{Result, fs};

/// clangd's compilation database.
pub const DATABASE: &str = "compile_commands.json";
pub const TIMINGS: &str = "timings.html";
/// Which image a container build ran in.
pub const IMAGE: &str = "container.json";
/// The archives that `verify` made, if they differ.
pub const REBUILT: &str = "rebuilt";

/// All that cudapack writes for one project.
pub struct Folder(PathBuf);

impl Folder {
    pub fn under(target_dir: &Path) -> Self {
        Self(target_dir.join("cudapack"))
    }

    pub fn of(project: &Project) -> Self {
        Self::under(&project.target_dir)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// A profile's output.
    pub fn output(&self, profile: Profile) -> PathBuf {
        self.join(profile.name())
    }

    /// The archives.
    pub fn dist(&self) -> PathBuf {
        self.join("dist")
    }

    /// Locks, records and work in progress.
    pub fn state(&self) -> PathBuf {
        self.join(".state")
    }

    /// What a profile's last build read and wrote.
    pub fn last_build(&self, profile: Profile) -> PathBuf {
        self.state().join(format!("{}.json", profile.name()))
    }

    /// It exists once a build has started here.
    pub fn lock_path(&self) -> PathBuf {
        self.state().join("lock")
    }

    /// Keeps other commands out, until the result is dropped.
    pub fn lock(&self, reporter: &dyn Reporter) -> Result<File> {
        let waiting =
            || reporter.status("Blocking", "waiting for another build of this project".into());
        fs::lock(&self.lock_path(), waiting)
    }
}
