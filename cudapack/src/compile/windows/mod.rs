//! Lets sources that were saved for Visual Studio compile as they are.
//!
//! A file that GCC would misread gets a stand-in. The compilers then run in a copy of the project's
//! tree, where every other file is a link, so all paths are the same as for clean sources.

mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::headers::tidy;
use super::includes::Reached;
use crate::Result;
use crate::exec::Runner;
use crate::manifest::CompileSettings;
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

/// Gathers a [`Dialect`] from the project's files, one at a time.
#[derive(Default)]
pub(super) struct Adapter {
    /// Each keyword that is mentioned, and whether as the name in a `#define`.
    keywords: BTreeSet<(&'static str, bool)>,
    respelt: BTreeSet<(PathBuf, String, String)>,
    stand_ins: Vec<(PathBuf, Vec<u8>)>,
}

impl Adapter {
    /// A file outside the project is taken as it is, since the copy of the tree cannot hold it.
    pub fn read(&mut self, Reached { path, bytes, mut text, misspelt }: Reached) {
        if path.is_absolute() {
            return;
        }
        self.keywords.extend(text::keywords(&text));
        for (mention, name) in misspelt.into_iter().rev() {
            text.to_mut().splice(mention.span, name.bytes());
            self.respelt.insert((tidy(path), mention.name, name));
        }
        if *text != *bytes {
            self.stand_ins.push((path.to_owned(), text.into_owned()));
        }
    }

    /// Puts the stand-ins in place. `folders` are those that the compilers will look in.
    pub fn finish(
        self,
        runner: &Runner,
        settings: &CompileSettings,
        folders: &BTreeSet<PathBuf>,
    ) -> Result<Dialect> {
        let has = |word, is_definition| self.keywords.contains(&(word, is_definition));
        let lacking = text::KEYWORDS.iter().filter(|(word, _)| {
            has(word, false) && !has(word, true) && !settings.defines_macro(word)
        });
        let defines = lacking.flat_map(|(_, defines)| *defines).copied().collect();

        let mut stand_ins = BTreeMap::new();
        for (path, text) in self.stand_ins {
            stand_ins.insert(fs_err::canonicalize(runner.files.root().join(path))?, text);
        }
        let mut tree = None;
        if !stand_ins.is_empty() {
            let own = folders.iter().filter(|folder| folder.is_relative());
            tree = Some(lay_out(runner, &Vec::from_iter(own.map(Path::new)), &stand_ins)?);
            runner.files.substitute(stand_ins);
        }
        Ok(Dialect { defines, respelt: self.respelt, tree })
    }
}

/// Copies `folders` to a tree in the runner's scratch folder, and returns the project's root there.
fn lay_out(
    runner: &Runner,
    folders: &[&Path],
    stand_ins: &BTreeMap<PathBuf, Vec<u8>>,
) -> Result<PathBuf> {
    let (files, scratch) = (&runner.files, runner.scratch());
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
