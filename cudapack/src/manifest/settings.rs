//! Turns a manifest's keys, the environment and the options into a project.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::cargo::Cargo;
use super::document::{Node, each, strings};
use super::paths::search_folder;
use super::select::{Origin, has_manifest};
use super::sources::Pattern;
use super::{CompileSettings, Linkage, Metadata, Nuget, Overrides, Project, names, sources};
use crate::arch::ArchRequest;
use crate::env::Env;
use crate::toolchain::GlibcVersion;
use crate::{Context, Error, Result};

/// Every key of the manifest's top level.
pub(super) const KEYS: &str = "name version description authors license license-file readme icon \
    repository homepage keywords sources exclude include defines std arch libs lib-dirs nvcc-flags \
    host-flags link-flags rdc exports fatbin cuda glibc link nuget";

pub fn project(origin: &Origin, overrides: &Overrides, env: &Env) -> Result<Project> {
    if let Some(settings) = origin.settings() {
        settings.allow(&KEYS.split(' ').collect::<Vec<_>>())?;
    }
    let get = |key| origin.get(key);
    let target_dir = target_dir(origin, overrides, env)?;
    let sources = sources(origin, overrides, &target_dir, env)?;
    let name = name(origin, overrides)?;
    let libs = libs(get("libs"), &overrides.libs, &name)?;

    Ok(Project {
        root: origin.root.clone(),
        manifest_path: origin.manifest_path(),
        target_dir,
        sources,
        compile: compile(origin, overrides, env)?,
        arch: arch(get("arch"), overrides, env)?,
        libs,
        lib_dirs: folders(origin, "lib-dirs", &overrides.lib_dirs, env)?,
        link: linkages(get("link"))?,
        link_flags: flags(get("link-flags"))?,
        exports: each(get("exports"), |text| Ok(globset::Glob::new(text)?.glob().to_owned()))?,
        fatbin: get("fatbin").map(Node::flag).transpose()? == Some(true) || overrides.fatbin,
        archive: false,
        ptx: false,
        cuda: get("cuda").map(Node::parse).transpose()?,
        glibc: get("glibc").map(|node| node.with(glibc)).transpose()?,
        metadata: Metadata::read(origin)?,
        nuget: Nuget::read(origin, &name)?,
        name,
    })
}

/// The members of a workspace share one target folder, so each takes a folder of its own in it.
/// So do loose files that would share a project's.
pub fn target_dir(origin: &Origin, overrides: &Overrides, env: &Env) -> Result<PathBuf> {
    let option = overrides.target_dir.as_ref().map(|folder| env.cwd.join(folder));
    let shared = match (option.or_else(|| env.path("CARGO_TARGET_DIR")), &origin.cargo) {
        (Some(folder), _) => folder,
        (None, Some(cargo)) => cargo.target_dir(env)?,
        (None, None) if origin.loose.is_empty() => origin.root.join("target"),
        (None, None) => env.cwd.join("target"),
    };
    if let Some(file) = origin.loose.first().and_then(|file| file.file_name()) {
        let reach = if env.get("CARGO_TARGET_DIR").is_some() { usize::MAX } else { 1 };
        if overrides.target_dir.is_none() && env.cwd.ancestors().take(reach).any(has_manifest) {
            return Ok(shared.join(file));
        }
    }
    let member = origin.cargo.as_ref().map(Cargo::member_name).transpose()?.flatten();
    Ok(member.into_iter().fold(shared, |shared, name| shared.join(name)))
}

fn sources(
    origin: &Origin,
    overrides: &Overrides,
    target_dir: &Path,
    env: &Env,
) -> Result<Vec<PathBuf>> {
    if !origin.loose.is_empty() || overrides.prebuilt.is_some() {
        return Ok(BTreeSet::from_iter(origin.loose.clone()).into_iter().collect());
    }
    let pattern = |path: &PathBuf| Pattern::new(&env.cwd, &path.to_string_lossy());
    let given = overrides.sources.iter().map(pattern).collect::<Result<Vec<_>>>()?;
    let (listed, exclude) = (origin.get("sources"), origin.get("exclude"));
    sources::discover(&origin.root, target_dir, &given, listed, exclude)
}

fn name(origin: &Origin, overrides: &Overrides) -> Result<String> {
    let prebuilt = overrides.prebuilt.as_deref().and_then(Path::file_name);
    match (&overrides.name, origin.get("name"), prebuilt) {
        (Some(name), ..) => names::library(name),
        (_, Some(node), _) => node.with(names::library),
        (.., Some(file)) => names::derived(names::link_name(&file.to_string_lossy())),
        _ => names::derived(&origin.label()?),
    }
}

fn compile(origin: &Origin, overrides: &Overrides, env: &Env) -> Result<CompileSettings> {
    let get = |key| origin.get(key);
    let features = overrides.features.defines(origin.cargo.as_ref().map(|c| &c.manifest))?;
    let std = get("std").map(|node| node.with(standard)).transpose()?;
    Ok(CompileSettings {
        include: folders(origin, "include", &overrides.include, env)?,
        defines: [features, defines(get("defines"), &overrides.defines)?].concat(),
        std: overrides.std.as_deref().map(standard).transpose()?.or(std),
        nvcc_flags: flags(get("nvcc-flags"))?,
        host_flags: flags(get("host-flags"))?,
        rdc: get("rdc").map(Node::flag).transpose()?,
    })
}

/// The first folder to hold a file wins, so the options' folders go before the manifest's.
fn folders(origin: &Origin, key: &str, options: &[PathBuf], env: &Env) -> Result<Vec<PathBuf>> {
    let root = &origin.root;
    let given = |path: &PathBuf| {
        search_folder(root, &fs_err::canonicalize(&env.cwd)?, &path.to_string_lossy())
    };
    let listed = each(origin.get(key), |written| search_folder(root, root, written))?;
    options.iter().map(given).chain(listed.into_iter().map(Ok)).collect()
}

/// The link names of the manifest and then of the options, once each. `name` is the library's own.
fn libs(key: Option<Node<'_>>, options: &[String], name: &str) -> Result<Vec<String>> {
    let listed = each(key, lib)?.into_iter().map(Ok);
    let libs: IndexSet<_> = listed.chain(options.iter().map(|o| lib(o))).collect::<Result<_>>()?;
    if libs.contains(name) {
        return Err(Error::new(format!("the name `{name}` would shadow a library in `libs`"))
            .hint("set another `name` in the manifest, or pass `--name`"));
    }
    Ok(libs.into_iter().collect())
}

fn arch(key: Option<Node<'_>>, overrides: &Overrides, env: &Env) -> Result<Option<ArchRequest>> {
    // A mistake in the manifest is reported even while something overrides it.
    each(key, str::parse::<ArchRequest>)?;
    let written = key.map(|node| strings(key)?.join(",").parse().map_err(|e| node.blame(e)));
    let written = written.transpose()?;
    match (&overrides.arch, env.text("CUDAARCHS")) {
        (Some(list), _) => list.parse().map(Some).context(|| "cannot use `--arch`"),
        (None, Some(list)) => list.parse().map(Some).context(|| "cannot use CUDAARCHS"),
        (None, None) => Ok(written),
    }
}

/// The manifest's macros, less those that an option defines anew, then the options'.
fn defines(key: Option<Node<'_>>, options: &[String]) -> Result<Vec<String>> {
    let checked = |text: &str| {
        let define = text.strip_prefix("-D").unwrap_or(text);
        let identifier = names::macro_name(define).chars().all(|c| c.is_alphanumeric() || c == '_');
        if identifier && define.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return Ok(define.to_owned());
        }
        Err(Error::new(format!("`{text}` is not a macro definition"))
            .hint("write `NAME` or `NAME=VALUE`"))
    };
    let options = options.iter().map(|text| checked(text)).collect::<Result<Vec<_>>>()?;
    let mut defines = each(key, checked)?;
    defines.retain(|define| {
        options.iter().all(|option| names::macro_name(option) != names::macro_name(define))
    });
    defines.extend(options);
    Ok(defines)
}

/// A list has one argument in each member. A lone string is split as a shell would split it.
fn flags(key: Option<Node<'_>>) -> Result<Vec<String>> {
    match key {
        Some(node) if node.text().is_ok() => node.with(|line| {
            shlex::split(line).ok_or_else(|| {
                Error::new(format!("`{line}` has an unclosed quote"))
                    .hint("close it, or write the flags as a list")
            })
        }),
        _ => strings(key),
    }
}

fn standard(text: &str) -> Result<String> {
    let lower = text.to_ascii_lowercase();
    let year = lower.strip_prefix("c++").unwrap_or(&lower);
    if year.len() == 2 && year.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(format!("c++{year}"));
    }
    Err(Error::new(format!("`{text}` is not a C++ standard")).hint("write `c++17` or `c++20`"))
}

/// Reads `cufft`, and also `-lcufft` and Visual Studio's `cufft.lib`.
fn lib(text: &str) -> Result<String> {
    let name = text.strip_prefix("-l").unwrap_or(text);
    let name = name.strip_suffix(".lib").unwrap_or(name);
    let is_file = name.contains(['/', '\\']) || name.ends_with(".so") || name.ends_with(".a");
    if name.is_empty() || name.starts_with('-') || is_file {
        return Err(Error::new(format!("`{text}` is not a library's link name"))
            .hint("write `foo` for libfoo.so or libfoo.a, and put its folder in `lib-dirs`"));
    }
    Ok(name.to_owned())
}

fn linkages(table: Option<Node<'_>>) -> Result<BTreeMap<String, Linkage>> {
    let Some(table) = table else { return Ok(BTreeMap::new()) };
    let ways =
        [("bundle", Linkage::Bundle), ("static", Linkage::Static), ("system", Linkage::System)];
    table.entries()?.map(|entry| Ok((entry.key.to_owned(), entry.choice(&ways)?))).collect()
}

fn glibc(text: &str) -> Result<GlibcVersion> {
    let (version, oldest): (GlibcVersion, _) = (text.parse()?, GlibcVersion::OLDEST);
    if version < oldest {
        return Err(Error::new(format!("glibc {version} is older than CUDA allows"))
            .hint(format!("the oldest is {oldest}, which CentOS 7 has")));
    }
    Ok(version)
}
