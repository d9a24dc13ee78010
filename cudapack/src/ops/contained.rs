//! `--container`: readies the toolchain here, and has a worker compile and link in a container.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::build::{BuildOptions, Built};
use super::folder::{Folder, IMAGE};
use super::worker::Job;
use crate::cache::{Cache, Digest};
use crate::container::{self, Engine, Mounts};
use crate::env::Env;
use crate::event::Reporter;
use crate::manifest::Project;
use crate::plan::Flags;
use crate::toolchain::managed::Store;
use crate::toolchain::resolve::resolve_in;
use crate::toolchain::{Needs, gpu};
use crate::{Result, fs};

pub(super) fn build(
    image: &str,
    project: &Project,
    options: &BuildOptions,
    env: &Env,
    cache: &Cache,
    reporter: &dyn Reporter,
) -> Result<Built> {
    let engine = Engine::find(env)?;
    let image = engine.image(image, env)?;
    // There is no network inside, so whatever the sources may include is installed now.
    let mut needs = Needs { managed: true, ..options.needs(project)? };
    needs.libs.extend(super::toolchain::included_libraries(project));
    let store = Store::open(&needs, env, reporter)?;
    let toolchain = resolve_in(&store, cache)?;
    let pinned = Some(store.lock(&[])?);

    // With the host's cache, or another image's, this image might compile nothing at all.
    let own_cache =
        Cache::folder(env)?.join("containers").join(&Digest::of(&image.id).to_string()[..16]);
    let (own_cache, output) = (created(&own_cache)?, created(Folder::of(project).path())?);
    let (home, target_dir) =
        (fs_err::canonicalize(env.home()?)?, fs_err::canonicalize(&project.target_dir)?);
    let mut mounts = Mounts {
        read: inputs(project).collect(),
        write: [own_cache.clone(), output.clone()].into(),
    };
    mounts.read.insert(home.join("toolchains"));
    // Diagnostics name files from the current folder, which the engine creates if it is no mount.
    let command = container::command(&engine, &image, &mounts, &env.cwd, env)?;

    let mut vars: BTreeMap<_, _> =
        Flags::new(&project.compile, &toolchain, options.profile, env).env;
    let text = |path: &Path| path.display().to_string();
    vars.extend(
        [("CUDAPACK_HOME", text(&home)), ("CUDAPACK_CACHE_DIR", text(&own_cache))]
            .map(|(k, v)| (k.into(), v)),
    );
    vars.extend(
        env.text("CUDAPACK_CACHE_SIZE").map(|size| ("CUDAPACK_CACHE_SIZE".into(), size.into())),
    );
    if project.arch.as_ref().is_some_and(|arch| arch.is_native()) {
        let archs: Vec<_> = gpu::archs(env, cache)?.iter().map(ToString::to_string).collect();
        // The driver is judged out here, so in there it is said to be a match for the toolkit.
        let semver::Version { major, minor, .. } = toolchain.version;
        vars.insert("CUDAPACK_GPUS".into(), format!("{}@{major}.{minor}", archs.join(",")));
    }

    let digest = image.digests.first().unwrap_or(&image.id);
    reporter.status("Entering", format!("{} ({digest})", image.name));
    let job = Job {
        project: Project { target_dir, ..project.clone() },
        options: BuildOptions { container: None, offline: true, pinned, ..options.clone() },
        pack: false,
        vars,
        umask: umask(&output)?,
    };
    let built = job.run(command, reporter)?;
    // Outside the release, whose bytes are the same with and without a container.
    fs::write(&output.join(IMAGE), serde_json::to_vec_pretty(&image)?)?;
    Ok(built)
}

fn created(folder: &Path) -> Result<PathBuf> {
    fs_err::create_dir_all(folder)?;
    Ok(fs_err::canonicalize(folder)?)
}

/// This process's umask, which the system call cannot read without changing it for all threads.
fn umask(folder: &Path) -> Result<u32> {
    let all = std::fs::Permissions::from_mode(0o777);
    let probe =
        tempfile::Builder::new().prefix(fs::PARTIAL).permissions(all).tempfile_in(folder)?;
    Ok(!probe.as_file().metadata()?.permissions().mode() & 0o777)
}

/// The folders that a build reads: the repository or workspace around the project, since sources
/// include their neighbours' headers, and whatever the manifest names beyond that.
fn inputs(project: &Project) -> impl Iterator<Item = PathBuf> {
    let root = &project.root;
    let above = || root.ancestors().filter(|folder| !Mounts::is_system(folder));
    let repository = above().find(|folder| folder.join(".git").exists());
    let workspace = above().filter(|folder| folder.join("Cargo.toml").exists()).last();
    let around = repository.or(workspace).into_iter().chain([root.as_path()]).map(PathBuf::from);

    let named = || project.compile.include.iter().chain(&project.lib_dirs);
    let as_written = named().filter(|folder| folder.is_absolute()).cloned();
    let real = named().filter_map(|folder| root.join(folder).canonicalize().ok());
    let sources = project.sources.iter().filter_map(|source| root.join(source).canonicalize().ok());
    let homes = sources.filter_map(|source| source.parent().map(PathBuf::from));
    around.chain(as_written).chain(real).chain(homes)
}
