//! `toolchain install` and `toolchain lock`.

use serde::Serialize;

use crate::cache::Cache;
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::{Bindings, Project};
use crate::toolchain::dotnet::{self, Dotnet};
use crate::toolchain::lock::Lock;
use crate::toolchain::managed::{Part, Store};
use crate::toolchain::resolve::resolve_in;
use crate::toolchain::{self, CudaRequirement, GlibcVersion, Needs, Toolchain, nvidia};
use crate::{Error, Result, compile, fs};

/// What to install, beyond what a project asks for.
#[derive(Debug)]
pub struct Request {
    /// Without a project, this release and not the machine's.
    pub cuda: Option<CudaRequirement>,
    pub glibc: Option<GlibcVersion>,
    /// Without a project, these link names.
    pub libs: Vec<String>,
    pub dotnet: bool,
    pub offline: bool,
    pub locked: bool,
}

/// The tools that are ready after an install.
#[derive(Debug, Serialize)]
pub struct Ready {
    pub toolchain: Toolchain,
    pub dotnet: Option<Dotnet>,
}

/// The NVIDIA libraries whose headers the sources include, under whatever condition.
pub fn included_libraries(project: &Project) -> Vec<String> {
    let headers = compile::mentioned_headers(project);
    let libraries = headers.iter().filter_map(|name| nvidia::library_for_header(name.to_str()?));
    libraries.map(|library| project.link_name(library.name)).collect()
}

/// Installs what is missing, so that later commands work offline.
pub fn install(
    project: Option<&Project>,
    request: Request,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Ready> {
    let Request { cuda, glibc, libs, dotnet, offline, locked } = request;
    let mut needs = match project {
        Some(project) => project.needs(offline, locked)?,
        None if locked => {
            return Err(Error::new("`--locked` was given, and there is no project here")
                .hint("run it in the folder that has cudapack.lock, or name that folder"));
        }
        None => Needs { managed: cuda.is_some(), cuda, libs, offline, ..Needs::default() },
    };
    needs.libs.extend(project.into_iter().flat_map(included_libraries));
    needs.glibc = glibc.or(needs.glibc);
    let toolchain = toolchain::resolve(&needs, env, &Cache::open(env)?, reporter)?;
    let dotnet = dotnet.then(|| dotnet::resolve(&needs, env, reporter)).transpose()?;
    Ok(Ready { toolchain, dotnet })
}

/// Writes the project's lock. What it pins already stays as it is, unless `update` is set.
pub fn lock(
    project: &Project,
    update: bool,
    offline: bool,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Lock> {
    let needs = if update { project.needs_unlocked() } else { project.needs(offline, false)? };
    let needs = Needs { offline, managed: true, relock: true, refresh: update, ..needs };
    let store = Store::open(&needs, env, reporter)?;
    // The toolkit itself says which GCC it takes, so it has to be installed to be locked.
    let toolchain = resolve_in(&store, &Cache::open(env)?)?;
    let included = included_libraries(project);
    let libraries = included.iter().flat_map(|name| Part::library(name, &toolchain.version));
    let dotnet = (project.nuget.bindings == Bindings::Assembly).then(Part::dotnet);
    let lock = store.lock(&libraries.chain(dotnet).collect::<Vec<_>>())?;
    if needs.lock.as_ref() != Some(&lock) {
        fs::write(&project.lock_path(), lock.render()?)?;
    }
    Ok(lock)
}
