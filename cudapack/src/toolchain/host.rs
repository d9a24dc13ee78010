//! Finds the C++ compilers on this machine, and tests each against a toolkit.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use semver::Version;

use super::probe::{self, CPU, children};
use super::toolkit::Toolkit;
use super::{Family, GlibcVersion, HostCompiler, SearchPath};
use crate::cache::Cache;
use crate::env::Env;
use crate::{Error, Result};

/// From this release on, glibc declares functions that some toolkits declare differently.
const CLASHING_GLIBC: GlibcVersion = GlibcVersion::new(2, 41);

/// The variables that name a compiler outright, the strongest first.
pub const VARIABLES: [&str; 2] = ["CUDAPACK_HOST_CXX", "CUDAHOSTCXX"];

/// The compiler that a variable names outright, and that variable.
pub fn given(env: &Env) -> Option<(&'static str, Result<PathBuf>)> {
    probe::given(VARIABLES, env)
}

/// The compiler in `CXX` or one of its per-target forms, less any wrapper and flags.
pub fn conventional(env: &Env, cache: &Cache) -> Option<Result<PathBuf>> {
    let is_cxx = |name: &str| name == "CXX" || name == "HOST_CXX" || name.starts_with("CXX_");
    let text = env.vars.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
    let settings: Vec<_> = text.filter(|(name, value)| is_cxx(name) && !value.is_empty()).collect();
    let triple = format!("{CPU}-unknown-linux-gnu");
    let ours = |name: &str| {
        name.strip_prefix("CXX_").is_none_or(|t| t.replace('_', "-") == triple.replace('_', "-"))
    };
    if !settings.iter().any(|(name, _)| ours(name)) {
        return None;
    }
    let program = cache.memo(&("cxx", &settings), &[], || {
        let path = env.text("PATH").map(|path| ("PATH", path));
        let mut build = cc::Build::new();
        build.set_envs_snapshot(settings.iter().copied().chain(path));
        build.cpp(true).host(&triple).target(&triple).opt_level(0).debug(false);
        Ok(build.cargo_metadata(false).cargo_warnings(false).try_get_compiler()?.path().to_owned())
    });
    Some(program.and_then(|program| probe::named(program.as_os_str(), env)))
}

/// conda's name for the compiler in a prefix.
pub fn in_prefix(prefix: &Path) -> PathBuf {
    prefix.join(format!("bin/{CPU}-conda-linux-gnu-g++"))
}

/// Every compiler worth trying, the likeliest first. Looks no further than it must.
pub fn candidates(toolkit: &Toolkit, env: &Env) -> impl Iterator<Item = PathBuf> {
    let versioned = |stem: &'static str| {
        let folders = env.get("PATH").into_iter().flat_map(std::env::split_paths);
        folders
            .filter(|folder| folder.is_absolute())
            .flat_map(move |folder| children(&folder, stem))
    };
    let red_hat = std::iter::once_with(|| children("/opt/rh".as_ref(), ""));
    let mut seen = BTreeSet::new();
    std::iter::once(in_prefix(&toolkit.root))
        .chain(probe::on_path("g++", env))
        .chain(versioned("g++-"))
        .chain(red_hat.flatten().map(|toolset| toolset.join("root/usr/bin/g++")))
        .chain(probe::on_path("clang++", env))
        .chain(versioned("clang++-"))
        .filter(move |path| {
            path.canonicalize().is_ok_and(|real| !real.ends_with("ccache") && seen.insert(real))
        })
}

/// Describes `cxx`, provided that the toolkit accepts it.
pub fn probe(cxx: &Path, toolkit: &Toolkit, env: &Env, cache: &Cache) -> Result<HostCompiler> {
    let rules = toolkit.header("crt/host_config.h").unwrap_or_default();
    let files = [cxx, &toolkit.nvcc, &rules, Path::new("/usr/include/features.h")];
    // A refusal by the toolkit is remembered too. Other failures can be mended, and so are not.
    let verdict: Result<HostCompiler, String> = cache.memo(&"host", &files, || {
        let mut args = ["-x", "c++", "-E", "-dM", "-D__CUDACC__", "-D__NVCC__", "/dev/null"]
            .map(OsString::from)
            .to_vec();
        args.extend(["-include", "cstdlib", "-include"].map(OsString::from));
        args.push(rules.clone().into());
        args.extend(toolkit.include_dirs.iter().flat_map(|dir| ["-I".into(), dir.into()]));
        let macros = match probe::stdout(cxx, &args, env) {
            Ok(macros) => macros,
            Err(error) => return refusal(&error).map(Err).ok_or(error),
        };
        let host = describe(cxx, &macros)
            .ok_or_else(|| Error::new("it is not GCC or Clang for a system with glibc"))?;
        let archive = probe::stdout(cxx, &["-print-file-name=libstdc++.a"], env)?;
        if !Path::new(archive.trim()).is_absolute() {
            return Err(Error::new(
                "it has no libstdc++.a, which is in the package libstdc++-static",
            ));
        }
        if host.glibc >= CLASHING_GLIBC && !compiles(cxx, toolkit, env)? {
            return Ok(Err(format!("this toolkit's headers clash with glibc {}", host.glibc)));
        }
        Ok(Ok(HostCompiler { include_dirs: include_dirs(cxx, env)?, ..host }))
    })?;
    verdict.map_err(Error::new)
}

fn include_dirs(cxx: &Path, env: &Env) -> Result<Vec<PathBuf>> {
    let report = probe::run(cxx, &["-x", "c++", "-E", "-Wp,-v", "/dev/null"], env)?.stderr;
    let search = SearchPath::take(&mut String::from_utf8_lossy(&report).into_owned());
    Ok(search.dirs.into_iter().map(PathBuf::from).collect())
}

/// The toolkit's own words, less its advice to force the compiler on it.
fn refusal(error: &Error) -> Option<String> {
    let (_, words) = error.causes.first()?.split_once("-- unsupported")?;
    Some(format!("unsupported{}", words.split(" The nvcc flag").next()?))
}

fn compiles(cxx: &Path, toolkit: &Toolkit, env: &Env) -> Result<bool> {
    let folder = tempfile::tempdir()?;
    let mut args = ["-c", "-x", "cu", "/dev/null", "-ccbin"].map(OsString::from).to_vec();
    args.extend([cxx.into(), "-o".into(), folder.path().join("empty.o").into()]);
    let output = probe::run(&toolkit.nvcc, &args, env)?;
    Ok(!String::from_utf8_lossy(&output.stderr).contains("mathcalls.h"))
}

fn describe(cxx: &Path, macros: &str) -> Option<HostCompiler> {
    let number = |name: &str| -> Option<u16> {
        let mut defined =
            macros.lines().filter_map(|l| l.strip_prefix("#define ")?.split_once(' '));
        defined.find(|(macro_name, _)| *macro_name == name)?.1.trim().parse().ok()
    };
    let (family, names) = match number("__clang_major__") {
        Some(_) => (Family::Clang, ["__clang_major__", "__clang_minor__", "__clang_patchlevel__"]),
        None => (Family::Gcc, ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"]),
    };
    let [major, minor, patch] = names.map(|name| number(name).map(u64::from));
    Some(HostCompiler {
        cxx: cxx.to_owned(),
        family,
        version: Version::new(major?, minor?, patch?),
        glibc: GlibcVersion::new(number("__GLIBC__")?, number("__GLIBC_MINOR__")?),
        include_dirs: Vec::new(),
    })
}
