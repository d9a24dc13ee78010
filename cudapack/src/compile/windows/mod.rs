//! Lets sources that were saved for Visual Studio compile as they are.
//!
//! A file that GCC would misread gets a stand-in. The compilers then run in a copy of the project's
//! tree, where every other file is a link, so all paths are the same as for clean sources.

mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use super::Compiler;
use super::headers::{SearchPath, tidy};
use crate::exec::{Files, Step};
use crate::plan::Command;
use crate::{Result, cpp};
pub(super) use text::decode;

/// What a project's sources need beyond their settings.
#[derive(Debug, Default, Serialize)]
pub(super) struct Dialect {
    /// Macros in place of the keywords that the sources use and do not define.
    pub defines: Vec<&'static str>,
    /// The header names that are spelt otherwise on disk, with the file that has each.
    respelt: BTreeSet<(PathBuf, String, String)>,
    /// Where compilers run, if any file has a stand-in.
    #[serde(skip)]
    pub tree: Option<PathBuf>,
}

impl Compiler<'_> {
    /// Reads `sources` and the project's headers that they include, in any configuration.
    pub(super) fn adapt(&self, sources: &[PathBuf]) -> Result<Dialect> {
        let (files, settings) = (&self.runner.files, self.flags.settings);
        // Flags can name further folders, and headers to include first.
        let flags = settings.nvcc_flags.iter().chain(&settings.host_flags);
        let words =
            flags.chain(self.flags.env.values()).flat_map(|flag| flag.split([',', '=', ' ', ':']));
        let named = words.map(|word| Path::new(word.strip_prefix("-I").unwrap_or(word)));
        let named = named.filter(|path| !path.as_os_str().is_empty() && !path.starts_with("/proc"));
        let is = |test: fn(&Path) -> bool| move |path: &&Path| test(&files.root().join(path));
        let mut dirs = [&settings.include[..], &self.flags.toolchain.include_dirs].concat();
        dirs.extend(named.clone().filter(is(Path::is_dir)).map(PathBuf::from));
        dirs.extend(self.built_in_dirs()?);
        let mut queue = sources.to_vec();
        queue.extend(
            named.filter(|path| path.is_relative()).filter(is(Path::is_file)).map(PathBuf::from),
        );

        let mut folders: BTreeSet<PathBuf> =
            dirs.iter().filter(|dir| dir.is_relative()).cloned().collect();
        let (mut dialect, mut stand_ins) = (Dialect::default(), BTreeMap::new());
        let (mut seen, mut keywords) = (BTreeSet::new(), BTreeSet::new());
        let mut found = BTreeMap::new();
        while let Some(path) = queue.pop() {
            let folder = path.parent().unwrap_or(&path);
            folders.insert(folder.to_owned());
            let Some(bytes) = seen.insert(tidy(&path)).then(|| files.read(&path).ok()).flatten()
            else {
                continue;
            };
            let mut text = decode(&bytes);
            keywords.extend(text::keywords(&text));
            for mention in cpp::mentions(&text).into_iter().rev().filter(|mention| mention.included)
            {
                let beside = mention.quoted.then_some(folder);
                let search = || {
                    locate(
                        files,
                        beside.into_iter().chain(dirs.iter().map(PathBuf::as_path)),
                        &mention.name,
                    )
                };
                let place =
                    found.entry((beside.map(tidy), mention.name.clone())).or_insert_with(search);
                let Some((dir, name)) = place else { continue };
                queue.extend(Some(dir.join(&name)).filter(|header| header.is_relative()));
                if *name != mention.name {
                    text.to_mut().splice(mention.span, name.bytes());
                    dialect.respelt.insert((tidy(&path), mention.name, name.clone()));
                }
            }
            if *text != *bytes {
                stand_ins
                    .insert(fs_err::canonicalize(files.root().join(&path))?, text.into_owned());
            }
        }

        let defined = |word: &str| {
            settings.defines.iter().any(|define| define.split(['=', '(']).next() == Some(word))
        };
        let lacking = text::KEYWORDS.iter().filter(|(word, _)| {
            keywords.contains(&(word, false)) && !keywords.contains(&(word, true)) && !defined(word)
        });
        dialect.defines = lacking.flat_map(|(_, defines)| *defines).copied().collect();
        if !stand_ins.is_empty() {
            dialect.tree = Some(lay_out(files, self.runner.scratch(), &folders, &stand_ins)?);
            files.substitute(stand_ins);
        }
        Ok(dialect)
    }

    /// The folders that the host compiler searches unasked.
    fn built_in_dirs(&self) -> Result<Vec<PathBuf>> {
        let command = Command { program: self.flags.toolchain.host.cxx.clone(), args: Vec::new() };
        let command = command.with(["-E", "-Wp,-v", "-x", "c++", "/dev/null"]);
        let step = Step {
            tools: self.tools.cxx.clone(),
            ..self.step("probe", "the host compiler", command)
        };
        let programs: Vec<&Path> =
            step.tools.iter().chain([&step.program]).map(Path::new).collect();
        self.runner.cache.memo(&("built-in folders", &step.env), &programs, || {
            let mut log = self.runner.execute_here(&step)?.stderr;
            Ok(SearchPath::take(&mut log).dirs.into_iter().map(PathBuf::from).collect())
        })
    }
}

/// The folder that has a header, and its name there. Only a name that Linux finds nowhere is sought
/// as Windows would, so no source that compiles anyway changes its meaning.
fn locate<'d>(
    files: &Files,
    mut dirs: impl Iterator<Item = &'d Path> + Clone,
    name: &str,
) -> Option<(PathBuf, String)> {
    let has_it = |dir: &&Path| {
        let path = dir.join(name);
        path.parent()
            .zip(path.file_name())
            .is_some_and(|(folder, leaf)| files.listing(folder).contains(leaf))
    };
    if let Some(dir) = dirs.clone().find(has_it) {
        return Some((dir.to_owned(), name.to_owned()));
    }
    let written = PathBuf::from(name.replace('\\', "/"));
    dirs.find_map(|dir| Some((dir.to_owned(), respell(files, dir, &written)?.to_str()?.to_owned())))
}

/// `written` as it is spelt under `dir`, if just one file there differs from it in case alone.
fn respell(files: &Files, dir: &Path, written: &Path) -> Option<PathBuf> {
    let mut spelt = PathBuf::new();
    for component in written.components() {
        let listing = files.listing(&dir.join(&spelt));
        let name = component.as_os_str();
        if !matches!(component, Component::Normal(_)) || listing.contains(name) {
            spelt.push(name);
            continue;
        }
        let lower = name.to_str()?.to_lowercase();
        let mut alike =
            listing.iter().filter(|entry| entry.to_string_lossy().to_lowercase() == lower);
        spelt.push(alike.next().filter(|_| alike.next().is_none())?);
    }
    files.root().join(dir).join(&spelt).is_file().then_some(spelt)
}

/// Copies `folders` to a tree under `scratch`, and returns where the project's root is in it.
fn lay_out(
    files: &Files,
    scratch: &Path,
    folders: &BTreeSet<PathBuf>,
    stand_ins: &BTreeMap<PathBuf, Vec<u8>>,
) -> Result<PathBuf> {
    // As deep as the real root, so that no `..` leads out of the tree.
    let root = scratch.join("sources").join(files.root().strip_prefix("/")?);
    fs_err::create_dir_all(&root)?;
    for folder in folders {
        fs_err::create_dir_all(root.join(folder))?;
    }
    for folder in folders {
        for name in files.listing(folder).iter() {
            let (real, copy) = (files.root().join(folder).join(name), root.join(folder).join(name));
            match real.canonicalize().ok().and_then(|real| stand_ins.get(&real)) {
                _ if copy.symlink_metadata().is_ok() || scratch.starts_with(tidy(&real)) => {}
                Some(text) => fs_err::write(copy, text)?,
                None => fs_err::os::unix::fs::symlink(real, copy)?,
            }
        }
    }
    Ok(root)
}
