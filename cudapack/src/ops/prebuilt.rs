//! Gives a library that something else built the output folder that `build` would have written.

use std::path::Path;

use super::bind;
use super::build::BuildOptions;
use super::dependencies::Dependencies;
use super::folder::Folder;
use super::layout::{self, Contents, Layout};
use crate::api::{self, model::Api};
use crate::bundle::{self, Elf, Library, policy};
use crate::cache::Cache;
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::{Bindings, Project};
use crate::toolchain::{self, Needs};
use crate::{Error, Result};

pub(super) fn adopt(
    project: &Project,
    library: &Path,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Layout> {
    let path = fs_err::canonicalize(env.cwd.join(library))?;
    let folder = Folder::of(project).output(options.profile);
    if folder.canonicalize().is_ok_and(|folder| path.starts_with(folder)) {
        return Err(Error::new(format!(
            "{} lies in the folder that `pack` replaces",
            path.display()
        ))
        .hint("copy it elsewhere, or pass another `--target-dir`"));
    }
    let root = Library::read(&format!("lib{}.so", project.name), &path)?;
    let cache = Cache::open(env)?;

    // An installed library has lost the search path that led to its toolkit. One that is on this
    // machine is worth a look, and none is worth a download.
    let nvidia = root.elf.needed.iter().filter(|need| policy::is_nvidia(need));
    let libs: Vec<_> = nvidia.map(|need| policy::link_name(need).to_owned()).collect();
    let needs = Needs { libs, offline: true, cuda: project.cuda.clone(), ..Needs::default() };
    let toolchain =
        (!needs.libs.is_empty()).then(|| toolchain::resolve(&needs, env, &cache, &|_| ()));
    let toolchain = toolchain.and_then(Result::ok);
    let dependencies =
        Dependencies { project, toolchain: toolchain.as_ref(), env, cache: &cache, watch: &|_| () };
    let libraries = dependencies.closure(root)?;

    let bytes = bundle::map(&path)?;
    let elf = &libraries[0].elf;
    let companions = match unguarded_api(project, elf, &bytes) {
        Ok(api) => {
            bind::warn_of_unbound(project, &api, reporter);
            bind::files(project, &api)?
        }
        Err(_) if project.nuget.bindings == Bindings::None => Vec::new(),
        Err(error) if !project.exports.is_empty() => return Err(error),
        Err(Error { message, hint, .. }) => {
            reporter.warn(format!("the package has no bindings: {message}"), hint);
            Vec::new()
        }
    };
    let contents = Contents {
        project,
        profile: options.profile,
        toolchain: None,
        bytes: (elf.has_debug_info && elf.build_id.is_some()).then_some(&bytes),
        symbols: true,
        libraries: &libraries,
        companions: &companions,
    };
    let layout = layout::write(&contents, &cache, reporter)?;
    reporter.status("Runs", format!("on {}", layout.runs_on));
    Ok(layout)
}

fn unguarded_api(project: &Project, elf: &Elf, bytes: &[u8]) -> Result<Api> {
    if !elf.has_debug_info {
        return Err(Error::new("the library has no debug information")
            .hint("build it with `-g`, which is CMake's RelWithDebInfo; `pack` strips its copy"));
    }
    api::describe_linked(project, bytes)
}
