//! Finds every library that one library needs, in the way the loader would.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::policy::{self, OPENED};
use super::{Elf, Library, Machine, file_name, is_elf, map};
use crate::cache::{Cache, Digest};
use crate::env::Env;
use crate::manifest::Linkage;
use crate::{Context, Error, Result};

/// Where to look for libraries, and which ones to take.
pub struct Resolver<'a> {
    /// Searched after a library's own search path.
    pub dirs: Vec<PathBuf>,
    pub link: &'a BTreeMap<String, Linkage>,
    /// Saves searching a large library for the names that it opens.
    pub cache: Option<&'a Cache>,
    /// Whether to look beside a library that does not say so. A vendor's libraries often lie
    /// together and count on LD_LIBRARY_PATH.
    pub guess: bool,
    /// Whether to take what NVIDIA's libraries open while they run.
    pub follow_opens: bool,
    /// Told of each path that is looked at.
    pub watch: &'a dyn Fn(&Path),
}

/// The folders in which this machine's loader finds libraries that name none themselves.
pub fn system_dirs(env: &Env) -> Vec<PathBuf> {
    let variable = env.get("LD_LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
    let mut dirs: Vec<_> = variable.filter(|dir| dir.is_absolute()).collect();
    let included = std::fs::read_dir("/etc/ld.so.conf.d").into_iter().flatten().flatten();
    let mut files: Vec<_> = included.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "conf"));
    files.sort();
    files.push("/etc/ld.so.conf".into());
    for text in files.iter().filter_map(|file| std::fs::read_to_string(file).ok()) {
        dirs.extend(text.lines().map(str::trim).filter(|l| l.starts_with('/')).map(PathBuf::from));
    }
    dirs.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(PathBuf::from));
    dirs
}

impl Resolver<'_> {
    /// `root`, then what has to travel with it, in the loader's order. A library that cannot be
    /// found is left out, for the audit to report.
    pub fn closure(&self, root: Library) -> Result<Vec<Library>> {
        let mut found = vec![root];
        // For each library, the RPATH folders of those that led to it.
        let mut inherited = vec![Vec::new()];
        let mut next = 0;
        while let Some(needer) = found.get(next) {
            let own = search_path(needer);
            let (named, handed_down) = if needer.elf.has_runpath {
                (own, inherited[next].clone())
            } else {
                let both = [own, inherited[next].clone()].concat();
                (both.clone(), both)
            };
            let beside = needer.path.parent().filter(|_| self.guess).map(Path::to_owned);
            let (before, after) = if next == 0 { (None, beside) } else { (beside, None) };
            let dirs: Vec<_> =
                named.iter().chain(&before).chain(&self.dirs).chain(&after).cloned().collect();
            let opened =
                if self.follow_opens { opened(needer, &found, self.cache)? } else { Vec::new() };
            let linked = needer.elf.needed.iter().map(|need| (need.clone(), None));
            let needs: Vec<_> =
                linked.chain(opened.into_iter().map(|(n, o)| (n, Some(o)))).collect();

            for (need, optional) in needs {
                let name = file_name(&need);
                let needer = &found[next];
                let bundled = self.is_bundled(name)?;
                let known = found.iter().position(|library| library.answers_to(name));
                let path = match known {
                    _ if !bundled => None,
                    Some(0) => None,
                    Some(known) => {
                        let other = locate(&need, &named, needer, self.watch)?;
                        other.map_or(Ok(()), |other| same(&found[known], &other, needer))?;
                        None
                    }
                    None => locate(&need, &dirs, needer, self.watch)?,
                };
                let present = known.is_some() || path.is_some();
                if let Some(path) = path {
                    let library = Library::read(name, &path)
                        .context(|| format!("cannot bundle {name}, which {} needs", needer.name))?;
                    found.push(library);
                    inherited.push(handed_down.clone());
                }
                let wanted = optional.is_some_and(|optional| present || !optional);
                if wanted && !found[next].opens.contains(&need) {
                    found[next].opens.push(need);
                }
            }
            next += 1;
        }
        Ok(found)
    }

    fn is_bundled(&self, name: &str) -> Result<bool> {
        let key = policy::link_name(name);
        let theirs = policy::is_driver(name) || policy::is_runtime(name);
        match self.link.get(key) {
            Some(Linkage::Bundle) if theirs => Err(Error::new(format!("{name} cannot be bundled"))
                .because("it must be the one that the target machine's system or driver has")
                .hint(format!("remove `{key}` from `[link]`"))),
            Some(Linkage::Bundle) => Ok(true),
            Some(Linkage::System) => Ok(false),
            // Whatever still needs a library that ours holds statically needs the file.
            Some(Linkage::Static) | None => Ok(!theirs && !policy::is_platform(name)),
        }
    }
}

/// The names that `library` opens while it runs, and whether it can do without each.
pub fn opened(
    library: &Library,
    all: &[Library],
    cache: Option<&Cache>,
) -> Result<Vec<(String, bool)>> {
    if !library.is_nvidia() {
        return Ok(Vec::new());
    }
    let real = fs_err::canonicalize(&library.path)?;
    let called = |function: &str| {
        all.iter().flat_map(|l| &l.elf.imports).any(|import| import.name.contains(function))
    };
    let mut opened = Vec::new();
    for rule in OPENED.iter().filter(|rule| library.name.starts_with(rule.by)) {
        if rule.only_for.is_none_or(called) {
            let search = || Ok(name_in(Elf::section(&map(&real)?, ".rodata")?, rule.stem));
            let name = match cache {
                Some(cache) => cache.memo(&("opens", rule.stem), &[&real], search)?,
                None => search()?,
            };
            opened.extend(name.map(|name| (name, rule.optional)));
        }
    }
    Ok(opened)
}

/// The first string in `bytes` that is `stem` followed by a version.
fn name_in(bytes: &[u8], stem: &str) -> Option<String> {
    memmem::find_iter(bytes, stem).find_map(|at| {
        let name = std::ffi::CStr::from_bytes_until_nul(&bytes[at..]).ok()?.to_str().ok()?;
        name.ends_with(|c: char| c.is_ascii_digit()).then(|| name.to_owned())
    })
}

fn search_path(library: &Library) -> Vec<PathBuf> {
    let origin = library.path.parent().map(Path::to_string_lossy);
    let expand = |dir: &String| match dir.strip_prefix("$ORIGIN") {
        Some(rest) => Some(format!("{}{rest}", origin.as_ref()?).into()),
        // What a relative folder means depends on where the program is started.
        None => dir.starts_with('/').then(|| dir.into()),
    };
    library.elf.search_path.iter().filter_map(expand).collect()
}

/// The file that satisfies a need. Like the loader, it passes over files for other processors.
fn locate(
    need: &str,
    dirs: &[PathBuf],
    needer: &Library,
    watch: &dyn Fn(&Path),
) -> Result<Option<PathBuf>> {
    let name = file_name(need);
    let direct = need.contains('/').then(|| PathBuf::from(need));
    let exact = direct.into_iter().chain(dirs.iter().map(|dir| dir.join(name)));
    let mut foreign = None;
    for path in exact.inspect(|path| watch(path)).filter(|path| is_real(path)) {
        let bytes = map(&path)?;
        let header_is_whole = is_elf(&bytes) && bytes.len() >= 64;
        if !header_is_whole || Machine::of(&bytes) == Some(needer.elf.machine) {
            return Ok(Some(path));
        }
        foreign.get_or_insert(path);
    }
    // A vendor's folder may hold only the file that the linker reads, without the SONAME's link.
    let plain = dirs.iter().map(|dir| dir.join(format!("lib{}.so", policy::link_name(name))));
    let renamed = plain.inspect(|path| watch(path)).filter(|path| is_real(path)).find(|path| {
        Library::read("", path)
            .is_ok_and(|other| other.answers_to(name) && other.elf.machine == needer.elf.machine)
    });
    match foreign {
        Some(path) if renamed.is_none() => {
            let machine = needer.elf.machine;
            Err(Error::new(format!("{} is built for another processor", path.display()))
                .because(format!("{} needs it, and is built for {machine}", needer.name))
                .hint(format!("put the folder with its {machine} build in `lib-dirs`")))
        }
        _ => Ok(renamed),
    }
}

/// Whether there is a file here that is more than a stub to link against.
fn is_real(path: &Path) -> bool {
    let in_stubs = |real: PathBuf| real.parent().is_some_and(|dir| dir.ends_with("stubs"));
    path.is_file() && !path.canonicalize().is_ok_and(in_stubs)
}

/// Checks that the file which `needer` would load is the one already taken under that name.
fn same(taken: &Library, other: &Path, needer: &Library) -> Result<()> {
    if fs_err::canonicalize(&taken.path)? == fs_err::canonicalize(other)?
        || Digest::of_file(&taken.path)? == Digest::of_file(other)?
    {
        return Ok(());
    }
    Err(Error::new(format!("two different libraries are both called {}", taken.name))
        .because(format!("one is {}", taken.path.display()))
        .because(format!("the other is {}, which {} uses", other.display(), needer.name))
        .hint("a process loads only one of them: build against the same one, or rename one"))
}
