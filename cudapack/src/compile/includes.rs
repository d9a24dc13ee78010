//! Follows a project's `#include` lines in every configuration at once, without a compiler.

use std::borrow::Cow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::headers::{fingerprint, tidy};
use super::windows::decode;
use crate::cpp::{self, Mention};
use crate::exec::Files;
use crate::manifest::{CompileSettings, Project, paths};
use crate::plan::Flags;

/// The file names that the sources include in some configuration, directly or through headers.
pub fn mentioned_headers(project: &Project) -> BTreeSet<OsString> {
    let files = Files::new(&project.root, fingerprint);
    let search = Search::new(&files, &project.compile, None);
    search.follow(&project.sources, |_| ()).names(&project.sources)
}

/// Where headers are sought.
pub(super) struct Search<'a> {
    files: &'a Files,
    /// The manifest's folders. Headers in other folders outside the project are not followed.
    own: &'a [PathBuf],
    dirs: Vec<PathBuf>,
    /// The project's headers that flags name, as with `-include`.
    forced: Vec<PathBuf>,
}

/// One of the files that a search reaches.
pub(super) struct Reached<'a> {
    pub path: &'a Path,
    pub bytes: &'a [u8],
    pub text: Cow<'a, [u8]>,
    /// The includes that only Windows would find, in order, each with its spelling on disk.
    pub misspelt: Vec<(Mention, String)>,
}

/// What each of a project's files includes.
#[derive(Debug, Default)]
pub(super) struct Includes {
    /// Each header's file name, with its path if it was followed.
    by_file: BTreeMap<PathBuf, Vec<(OsString, Option<PathBuf>)>>,
    /// The folders that were searched or read from, as a compiler would spell them.
    pub folders: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    /// Without `flags`, the toolchain and the environment add no folders.
    pub fn new(files: &'a Files, settings: &'a CompileSettings, flags: Option<&Flags>) -> Self {
        let from_env = flags.iter().flat_map(|flags| flags.env.values());
        let options = settings.nvcc_flags.iter().chain(&settings.host_flags).chain(from_env);
        // A space may part two options, or stand in one folder's name.
        let words = options.flat_map(|option| {
            option.split([',', '=', ' ', ':']).chain(option.split(':').filter(|w| w.contains(' ')))
        });
        let named = words.map(|word| Path::new(word.strip_prefix("-I").unwrap_or(word)));
        let named = named.filter(|path| !path.as_os_str().is_empty() && !path.starts_with("/proc"));
        let is = |test: fn(&Path) -> bool| move |path: &&Path| test(&files.root().join(path));

        let toolchain = flags.map(|flags| flags.toolchain);
        let mut dirs = settings.include.clone();
        dirs.extend(toolchain.iter().flat_map(|toolchain| toolchain.include_dirs.clone()));
        dirs.extend(named.clone().filter(is(Path::is_dir)).map(PathBuf::from));
        dirs.extend(toolchain.iter().flat_map(|toolchain| toolchain.host.include_dirs.clone()));
        let forced = named.filter(|path| path.is_relative()).filter(is(Path::is_file));
        Self { files, own: &settings.include, dirs, forced: forced.map(PathBuf::from).collect() }
    }

    /// Reads `sources` and the project's headers that they lead to, and shows each to `visit` once.
    pub fn follow(&self, sources: &[PathBuf], mut visit: impl FnMut(Reached)) -> Includes {
        let mut includes = Includes::default();
        includes.folders.extend(self.dirs.iter().cloned());
        let (mut queue, mut known) = ([sources, &self.forced].concat(), BTreeMap::new());
        while let Some(path) = queue.pop() {
            let folder = path.parent().unwrap_or(&path);
            includes.folders.insert(folder.to_owned());
            let Entry::Vacant(entry) = includes.by_file.entry(tidy(&path)) else { continue };
            let headers = entry.insert(Vec::new());
            let Ok(bytes) = self.files.read(&path) else { continue };
            let (text, mut misspelt) = (decode(&bytes), Vec::new());
            for mention in cpp::mentions(&text).into_iter().filter(|mention| mention.included) {
                let beside = mention.quoted.then_some(folder);
                let key = (beside.map(tidy), mention.name.clone());
                let found = known.entry(key).or_insert_with(|| self.find(beside, &mention.name));
                let Found { name, follow } = found;
                let file_name = Path::new(name).file_name().unwrap_or_default();
                headers.push((file_name.to_owned(), follow.as_deref().map(tidy)));
                queue.extend(follow.clone());
                if *name != mention.name {
                    misspelt.push((mention, name.clone()));
                }
            }
            visit(Reached { path: &path, bytes: &bytes, text, misspelt });
        }
        includes
    }

    /// Only a name that Linux finds nowhere is sought as Windows would, so no source that compiles
    /// anyway changes its meaning.
    fn find(&self, beside: Option<&Path>, written: &str) -> Found {
        let dirs = || beside.into_iter().chain(self.dirs.iter().map(PathBuf::as_path));
        let exact = dirs().find(|dir| self.exists(&dir.join(written)));
        let place = exact.map(|dir| (dir, written.to_owned())).or_else(|| {
            let written = PathBuf::from(written.replace('\\', "/"));
            dirs().find_map(|dir| Some((dir, self.respell(dir, &written)?.to_str()?.to_owned())))
        });
        let Some((dir, name)) = place else { return Found { name: written.into(), follow: None } };
        let is_own = dir.is_relative() || Some(dir) == beside || self.own.iter().any(|d| d == dir);
        // An `#include` that no compiler follows may name a device or a pipe, which never ends.
        let path = is_own.then(|| dir.join(&name));
        Found { follow: path.filter(|path| self.files.root().join(path).is_file()), name }
    }

    fn exists(&self, path: &Path) -> bool {
        let parts = path.parent().zip(path.file_name());
        parts.is_some_and(|(folder, leaf)| self.files.listing(folder).contains(leaf))
    }

    /// `written` as it is spelt under `dir`, if just one file there differs from it in case alone.
    fn respell(&self, dir: &Path, written: &Path) -> Option<PathBuf> {
        let mut spelt = PathBuf::new();
        for component in written.components() {
            let (listing, name) = (self.files.listing(&dir.join(&spelt)), component.as_os_str());
            if !matches!(component, Component::Normal(_)) || listing.contains(name) {
                spelt.push(name);
                continue;
            }
            let entries = listing.iter().filter_map(|entry| entry.to_str());
            let [only] = paths::alike(name.to_str()?, entries)[..] else { return None };
            spelt.push(only);
        }
        self.files.root().join(dir).join(&spelt).is_file().then_some(spelt)
    }
}

/// What an `#include` leads to.
struct Found {
    /// As it is spelt on disk, or as written if there is no such header.
    name: String,
    /// Its path, if it is the project's own.
    follow: Option<PathBuf>,
}

impl Includes {
    /// The file names that `sources` include, directly or through headers.
    pub fn names(&self, sources: &[impl AsRef<Path>]) -> BTreeSet<OsString> {
        let mut queue: Vec<&Path> = sources.iter().map(AsRef::as_ref).collect();
        let (mut seen, mut names) = (BTreeSet::from_iter(queue.clone()), BTreeSet::new());
        while let Some(path) = queue.pop() {
            for (name, header) in self.by_file.get(path).into_iter().flatten() {
                names.insert(name);
                queue.extend(header.as_deref().filter(|header| seen.insert(header)));
            }
        }
        names.into_iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::Env;
    use crate::manifest::{self, Overrides};

    #[test]
    fn headers_are_followed_however_the_compiler_will_reach_them() {
        let dir = tempfile::tempdir().unwrap();
        let (root, far) = (dir.path().join("geo"), dir.path().join("far"));
        let manifest = format!("include = [{far:?}]\nnvcc-flags = ['-Iby flag']");
        let source = "#include \"..\\Inc\\FFT.h\"\n#include <b.h>\n#if 0\n#include <c.h>\n#endif";
        for (path, text) in [
            (root.join("cudapack.toml"), &*manifest),
            (root.join("src/a.cu"), source),
            (root.join("inc/fft.h"), "#include <cufft.h>\n#include \"fft.h\""),
            (root.join("by flag/b.h"), "#include <cublas_v2.h>"),
            (root.join("unused.h"), "#include <nvrtc.h>"),
            (far.join("c.h"), "#include \"d.h\""),
            (far.join("d.h"), "#include <curand.h>"),
        ] {
            crate::fs::write(&path, text).unwrap();
        }
        let env = Env { cwd: root, ..Env::default() };
        let names = mentioned_headers(&manifest::load(&[], &Overrides::default(), &env).unwrap());
        let expected = ["b.h", "c.h", "cublas_v2.h", "cufft.h", "curand.h", "d.h", "fft.h"];
        assert_eq!(Vec::from_iter(names), expected);
    }

    #[test]
    fn only_files_are_read() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("a.cu"), "#if 0\n#include \"/dev/null\"\n#endif").unwrap();
        let (files, settings) = (Files::new(dir.path(), fingerprint), CompileSettings::default());
        let (search, mut read) = (Search::new(&files, &settings, None), Vec::new());
        search.follow(&["a.cu".into()], |file| read.push(file.path.to_owned()));
        assert_eq!(read, [Path::new("a.cu")]);
    }
}
