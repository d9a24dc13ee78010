//! Chooses a toolkit, a host compiler and libraries: the machine's where they fit, else managed ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::managed::{Part, Store, damaged};
use super::toolkit::{self, Toolkit};
use super::{HostCompiler, Needs, Toolchain, host};
use crate::cache::Cache;
use crate::env::Env;
use crate::event::Reporter;
use crate::{Context, Error, Result};

/// The toolchain that meets `needs`, after installing whatever part of it is missing.
///
/// Once everything is there and has been seen, this starts no process.
pub fn resolve(
    needs: &Needs,
    env: &Env,
    cache: &Cache,
    reporter: &dyn Reporter,
) -> Result<Toolchain> {
    resolve_in(&Store::open(needs, env, reporter)?, cache)
}

pub(crate) fn resolve_in(store: &Store<'_>, cache: &Cache) -> Result<Toolchain> {
    let &Store { needs, env, reporter, .. } = store;
    let chooser = Chooser { needs, env, cache, reporter };
    let own = if needs.managed_only() {
        for (variable, _) in toolkit::given(env).into_iter().chain(host::given(env)) {
            let message = format!("{variable} is ignored, since this takes a managed toolchain");
            reporter.warn(message, None);
        }
        None
    } else {
        chooser.toolkit()?
    };
    let is_managed = own.is_none();
    let toolkit = match own {
        Some(toolkit) => toolkit,
        None => {
            let prefix = store.cuda()?;
            Toolkit::probe(&prefix.join("bin/nvcc"), env, cache).map_err(damaged(&prefix))?
        }
    };
    let own = if needs.managed_only() { None } else { chooser.host(&toolkit, is_managed)? };
    let host = match own {
        Some(host) => host,
        None => {
            let prefix = store.gcc(toolkit.newest_gcc())?;
            host::probe(&host::in_prefix(&prefix), &toolkit, env, cache)
                .map_err(damaged(&prefix))?
        }
    };

    let lacking = needs.libs.iter().filter(|name| !toolkit.has_library(name));
    let parts: BTreeSet<_> =
        lacking.flat_map(|name| Part::library(name, &toolkit.version)).collect();
    let Toolkit { nvcc, version, archs, root, mut include_dirs, mut lib_dirs } = toolkit;
    let mut prefixes = vec![root];
    prefixes.extend(host.cxx.ancestors().nth(2).map(PathBuf::from));
    for part in &parts {
        let prefix = store.provide(part)?;
        let (headers, libraries) = toolkit::layout(&prefix);
        include_dirs.extend(headers);
        lib_dirs.extend(libraries);
        prefixes.push(prefix);
    }
    lib_dirs.sort_by_key(|folder| folder.ends_with("stubs"));
    // These are the same on every machine, and hold far more than a toolchain.
    prefixes.retain(|prefix| !["/", "/usr", "/usr/local"].iter().any(|p| prefix == Path::new(p)));
    prefixes.dedup();
    Ok(Toolchain { nvcc, version, archs, include_dirs, lib_dirs, host, prefixes })
}

/// Picks among what the machine has.
struct Chooser<'a> {
    needs: &'a Needs,
    env: &'a Env,
    cache: &'a Cache,
    reporter: &'a dyn Reporter,
}

impl Chooser<'_> {
    fn toolkit(&self) -> Result<Option<Toolkit>> {
        let test = |nvcc: &Path| {
            let toolkit = Toolkit::probe(nvcc, self.env, self.cache)?;
            match self.needs.cuda.as_ref().filter(|wanted| !wanted.matches(&toolkit.version)) {
                Some(wanted) => Err(Error::new(format!(
                    "it is CUDA {}, and the manifest asks for {wanted}",
                    toolkit.version
                ))),
                None => Ok(toolkit),
            }
        };
        self.choose("nvcc", toolkit::given(self.env), toolkit::candidates(self.env), test)
    }

    fn host(&self, toolkit: &Toolkit, is_managed: bool) -> Result<Option<HostCompiler>> {
        let test = |cxx: &Path| {
            let host = host::probe(cxx, toolkit, self.env, self.cache)?;
            match self.needs.glibc.filter(|wanted| host.glibc > *wanted) {
                Some(wanted) => Err(Error::new(format!(
                    "it builds for glibc {}, and the manifest asks for {wanted}",
                    host.glibc
                ))),
                None => Ok(host),
            }
        };
        let given = host::given(self.env);
        // CXX is often set for the sake of other builds, so one that does not fit is no error.
        if given.is_none()
            && let Some(cxx) = host::conventional(self.env, self.cache)
        {
            match cxx.and_then(|cxx| test(&cxx)) {
                Ok(host) => return Ok(Some(host)),
                Err(why) => self.reporter.warn(format!("CXX is not used: {}", why.message), None),
            }
        }
        // A managed toolkit goes with the managed GCC, so that it gives the same result anywhere.
        let found = (!is_managed).then(|| host::candidates(toolkit, self.env));
        self.choose("host compiler", given, found.into_iter().flatten(), test)
    }

    /// The program that was `given`, which has to pass the test, or else the first that does.
    fn choose<T>(
        &self,
        what: &str,
        given: Option<(&str, Result<PathBuf>)>,
        mut found: impl Iterator<Item = PathBuf>,
        test: impl Fn(&Path) -> Result<T>,
    ) -> Result<Option<T>> {
        if let Some((variable, path)) = given {
            let chosen = path.and_then(|path| test(&path)).map(Some);
            return chosen
                .context(|| format!("cannot use the {what} that {variable} names"))
                .map_err(|error| {
                    error.hint(format!("name another, or unset {variable} to have one chosen"))
                });
        }
        Ok(found.find_map(|path| {
            let skip = |why: Error| {
                self.reporter.detail("Skipping", format!("{}: {}", path.display(), why.message));
            };
            test(&path).map_err(skip).ok()
        }))
    }
}
