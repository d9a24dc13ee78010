//! Tells cargo which files and variables a build depends on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cargo::{Cargo, Package};
use crate::Result;
use crate::manifest::Project;
use crate::ops::fresh;
use crate::plan::{self, Profile};
use crate::toolchain::{host, toolkit};

/// The other variables that choose the toolchain and the GPUs. `PATH` is not among them: an editor
/// and a terminal seldom agree on it, and each would undo the other's build.
const CHOOSING: [&str; 7] =
    ["CUDAARCHS", "CUDAPACK_GPUS", "CUDAPACK_HOME", "CUDA_HOME", "CUDA_PATH", "CXX", "HOST_CXX"];

pub(super) fn declare(project: &Project, profile: Profile, package: &Package) -> Result<()> {
    let for_target =
        [&package.target, &package.target.replace('-', "_")].map(|t| format!("CXX_{t}"));
    let for_target = for_target.iter().map(String::as_str);
    let fixed = [&toolkit::VARIABLES[..], &host::VARIABLES, &CHOOSING, &plan::VARIABLES].concat();
    for variable in fixed.into_iter().chain(for_target) {
        Cargo.instruct("rerun-if-env-changed", variable)?;
    }
    let paths = match fresh::inputs(project, profile) {
        Ok(inputs) => watchable(project, inputs, &package.out_dir),
        // A file was saved during the build. A path that does not exist gets the script run again.
        Err(_) => [package.out_dir.join("changed-during-the-build")].into(),
    };
    paths.iter().try_for_each(|path| Cargo.instruct("rerun-if-changed", path))
}

/// The paths that cargo can watch without running the script every time. It takes a missing path
/// for a changed one, and a folder for all that lies below it.
fn watchable(project: &Project, inputs: Vec<PathBuf>, out_dir: &Path) -> BTreeSet<PathBuf> {
    let root = &project.root;
    // A new source may appear beside a known one, or in the package's folders on the way to it.
    let folders = project.sources.iter().flat_map(|source| {
        source.ancestors().skip(1).take(if source.starts_with("..") { 1 } else { usize::MAX })
    });
    let folders = folders.map(|folder| root.join(folder));
    let settings = project.manifest_path.iter().cloned().chain([project.lock_path()]);
    let is_watchable = |path: &PathBuf| {
        let Ok(real) = path.canonicalize() else { return false };
        let holds_output = root.starts_with(&real) || out_dir.starts_with(&real);
        let is_own_folder = path.starts_with(root) && !holds_output;
        !real.starts_with(out_dir) && (is_own_folder || real.is_file())
    };
    inputs.into_iter().chain(folders).chain(settings).filter(is_watchable).collect()
}
