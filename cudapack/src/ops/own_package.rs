//! cudapack's own NuGet package: this program, the MSBuild targets that run it, and the templates
//! for `dotnet new`.

use std::path::Path;

use serde_json::json;

use super::new;
use crate::Result;
use crate::bundle::Machine;
use crate::env::Env;
use crate::event::Reporter;
use crate::package::dist::{self, Archive};
use crate::package::{Content, Entries, nupkg};

const ID: &str = "Cudapack";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each file's path in the package, with its text.
const FILES: [(&str, &str); 3] = [
    ("README.md", include_str!("../../templates/msbuild/README.md")),
    ("build/Cudapack.targets", include_str!("../../templates/msbuild/Cudapack.targets")),
    ("build/build.sh", include_str!("../../templates/msbuild/build.sh")),
];

/// Writes the package into the folder `feed`.
pub fn write(feed: &Path, env: &Env, reporter: &dyn Reporter) -> Result<Archive> {
    let mut entries = Entries::default();
    let program = Content::Binary(std::env::current_exe()?);
    entries.add(format!("tools/{}/cargo-cudapack", Machine::HOST.rid()), program)?;
    FILES.iter().try_for_each(|(path, text)| entries.add(*path, (*text).to_owned()))?;
    entries.merge("templates/", &new::dotnet_templates()?)?;
    let facts = json!({
        "id": ID, "version": VERSION, "authors": "cudapack", "tags": "cuda nvcc msbuild",
        "description": env!("CARGO_PKG_DESCRIPTION"), "readme": true, "is_build_tool": true,
        "license": nupkg::license_expression(env!("CARGO_PKG_LICENSE")),
    });
    let archives = [(format!("{ID}.{VERSION}.nupkg"), nupkg::seal(entries, ID, facts)?)];
    let jobs = std::thread::available_parallelism().map_or(1, usize::from);
    let package = dist::write(feed, &archives, 0, jobs, reporter)?.archives.remove(0);
    if let Some(folder) = nupkg::cached_rival(&package, ID, VERSION, env) {
        reporter.warn(
            format!("NuGet has cached another build of {ID} {VERSION}, and will use that"),
            Some(format!("to use this one, remove {}", folder.display())),
        );
    }
    Ok(package)
}
