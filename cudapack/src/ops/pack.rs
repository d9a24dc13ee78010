//! `pack`: from an output folder to the NuGet package, the tarball and their checksums.

mod oversize;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::build::{BuildOptions, Built, arch_setting, build};
use super::folder::Folder;
use super::layout::{Layout, RECORD, Shipped};
use super::{assembly, prebuilt};
use crate::bundle::{self, Provenance, policy};
use crate::cache::Digest;
use crate::env::Env;
use crate::event::Reporter;
use crate::exec::process;
use crate::manifest::{Linkage, Project};
use crate::package::dist::{self, Archive};
use crate::package::release::{Component, Identity, Release};
use crate::package::{Content, Entries, nupkg, tarball};
use crate::plan::Profile;
use crate::{Context, Error, Result, fs};

/// How the name of the archive of debug symbols ends.
pub(super) const SYMBOLS: &str = ".symbols.tgz";

/// What `pack` made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Packed {
    /// `target/cudapack/dist`.
    pub dir: PathBuf,
    pub id: String,
    pub version: String,
    /// The NuGet package, the tarball, and the archive of debug symbols if there are any.
    pub archives: Vec<Archive>,
}

/// Builds `project` and packs it. With `prebuilt`, packs that library instead.
pub fn pack(
    project: &Project,
    prebuilt: Option<&Path>,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Packed> {
    let epoch = env.text("SOURCE_DATE_EPOCH").map(|text| text.trim().parse()).transpose();
    let epoch = epoch.context(|| "SOURCE_DATE_EPOCH is not a number of seconds")?;
    let top = Folder::of(project);
    let (_lock, layout, cuda) = match prebuilt {
        Some(library) => {
            (top.lock(reporter)?, prebuilt::adopt(project, library, options, env, reporter)?, None)
        }
        None => {
            let built = build_whole(project, options, env, reporter)?;
            (top.lock(reporter)?, built.layout, Some(built.toolchain.version))
        }
    };

    let start = Instant::now();
    // A pack that was killed can leave as much as three copies of the libraries.
    fs::sweep(top.path());
    let folder = top.output(options.profile);
    let mut release = release(project, &folder, &layout, reporter)?;
    if let Some(cuda) = cuda {
        release.statics = nvidia_statics(project);
        release.cuda = format!("{}.{}", cuda.major, cuda.minor);
    }
    release.commit = commit(project, env);
    release.debug = options.profile == Profile::Debug;
    // A prebuilt library without debug information has no bindings.
    if !layout.companions.is_empty() {
        for (path, bytes) in
            assembly::files(project, &folder, &options.needs(project)?, env, reporter)?
        {
            release.managed.add(path, bytes)?;
        }
    }
    let identity = release.identity(epoch)?;
    reporter.status("Packing", format!("{} {}", release.id, identity.version));

    let (dir, jobs) = (top.dist(), options.job_limit().get());
    let archives = archives(&release, &identity, &folder, &layout)?;
    let written = dist::write(&dir, &archives, identity.time, jobs, reporter)?;
    let package = &written.archives[0];
    if let Some(warning) = oversize::report(package, &release.components, &written.packed_sizes)? {
        reporter.warn(warning.message, warning.hint);
    }
    if let Some(folder) = nupkg::cached_rival(package, &release.id, &identity.version, env) {
        let version = &identity.version;
        reporter.warn(
            format!("NuGet has cached another package as version {version}, and will use that"),
            Some(format!("raise `version`, or remove {}", folder.display())),
        );
    }
    let seconds = start.elapsed().as_secs_f64();
    reporter.status("Packed", format!("{} {} in {seconds:.2}s", release.id, identity.version));
    Ok(Packed { dir, id: release.id, version: identity.version, archives: written.archives })
}

/// Builds with debug symbols, and fails if that has lost any of the default GPUs.
fn build_whole(
    project: &Project,
    options: &BuildOptions,
    env: &Env,
    reporter: &dyn Reporter,
) -> Result<Built> {
    let built = build(project, &BuildOptions { symbols: true, ..options.clone() }, env, reporter)?;
    if built.lost.is_empty() {
        return Ok(built);
    }
    let lost: Vec<_> = built.lost.iter().map(|arch| format!("sm_{arch}")).collect();
    Err(Error::new(format!("this release would lack {}", lost.join(", ")))
        .because("the code does not compile for all of the default architectures")
        .hint(format!("to accept that, write {}", arch_setting(&built.targets))))
}

/// The link names of NVIDIA's libraries that are linked into the project's.
fn nvidia_statics(project: &Project) -> Vec<String> {
    let is_static = |name: &str| project.link.get(name).is_none_or(|how| *how == Linkage::Static);
    let others = project.link.keys().filter(|name| *name != "cudart" && policy::is_nvidia(name));
    let all = std::iter::once("cudart").chain(others.map(String::as_str));
    all.filter(|name| is_static(name)).map(String::from).collect()
}

fn release(
    project: &Project,
    folder: &Path,
    layout: &Layout,
    reporter: &dyn Reporter,
) -> Result<Release> {
    let record = fs_err::read(folder.join(RECORD))?;
    if Digest::of(&record) != layout.record {
        return Err(Error::new("another build replaced the output before it was packed")
            .hint("pack again, or give each build its own `--target-dir`"));
    }
    let mut companions = Entries::default();
    for path in &layout.companions {
        companions.add(path, Content::read(&folder.join(path))?)?;
    }
    let component = |(index, library): (usize, &Shipped)| {
        let Shipped { name, path, source, sha256, needs } = library.clone();
        let Provenance { version, license, notices } = match index {
            0 => Provenance::default(),
            _ => bundle::provenance(&source, &project.root),
        };
        let (path, nvidia) = (folder.join(path), policy::is_nvidia(&name));
        let component = Component { name, path, sha256, needs, nvidia, version, license, notices };
        if index > 0 || nvidia {
            check_licence(&component, &source, reporter);
        }
        component
    };
    Ok(Release {
        name: project.name.clone(),
        id: project.nuget.id.clone(),
        rid: layout.rid.clone(),
        metadata: project.metadata.clone(),
        components: layout.libraries.iter().enumerate().map(component).collect(),
        companions,
        record,
        ..Release::default()
    })
}

/// Warns of a library, copied from `source`, that the release may have no right or notice for.
fn check_licence(library: &Component, source: &Path, reporter: &dyn Reporter) {
    let Component { name, nvidia, notices, .. } = library;
    if *nvidia && !policy::is_redistributable(name) {
        let key = policy::link_name(name);
        reporter.warn(
            format!("the CUDA licence is not known to allow shipping {name}"),
            Some(format!("check its own licence, or set `{key} = \"system\"` under `[link]`")),
        );
    } else if !nvidia && notices.is_empty() {
        reporter.warn(
            format!("no licence notice was found for {name}"),
            Some(format!("to ship one, put a LICENSE file beside {}", source.display())),
        );
    }
}

fn archives(
    release: &Release,
    identity: &Identity,
    folder: &Path,
    layout: &Layout,
) -> Result<Vec<(String, Entries)>> {
    let stem = tarball::stem(release, identity);
    let mut archives = vec![
        (nupkg::file_name(release, identity), nupkg::entries(release, identity)?),
        (format!("{stem}.tar.gz"), tarball::entries(release, identity)?),
    ];
    if let Some((path, id)) = &layout.symbols {
        // The layout that debuggers and debuginfod search.
        let (first, rest) = id.split_at(2);
        let mut entries = Entries::default();
        entries
            .add(format!(".build-id/{first}/{rest}.debug"), Content::Binary(folder.join(path)))?;
        archives.push((format!("{stem}{SYMBOLS}"), entries));
    }
    Ok(archives)
}

/// The commit for a package that names its repository, if the project's files are as committed.
/// `CUDAPACK_COMMIT` stands in for git where the project has been copied out of its checkout.
pub fn commit(project: &Project, env: &Env) -> Option<String> {
    project.metadata.repository.as_ref()?;
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.arg("--no-optional-locks").args(args).current_dir(&project.root);
        let output = process::output(git.env_clear().envs(&env.vars)).ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    env.text("CUDAPACK_COMMIT").map(str::to_owned).or_else(|| {
        let changes = git(&["status", "--porcelain", "--untracked-files=no", "."])?;
        changes.is_empty().then(|| git(&["rev-parse", "HEAD"]))?
    })
}
