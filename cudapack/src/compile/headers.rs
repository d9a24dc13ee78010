//! Which headers a compile read, and which others it would have read had they been there.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::Result;
use crate::cache::Digest;
use crate::cpp::{self, Mention};
use crate::exec::{Files, Memo, Reads, Run, SCRATCH};
use crate::plan::{Command, Flags};
use crate::toolchain::SearchPath;

/// Makes the host compiler list the files that it reads and the folders that it searches.
pub(super) fn reporting_flags() -> [String; 4] {
    ["-MD".into(), "-MF".into(), format!("{SCRATCH}/headers.d"), "-Wp,-v".into()]
}

/// Hashes the project's own sources without their comments, and any other file as it is.
pub fn fingerprint(path: &Path, bytes: &[u8]) -> Digest {
    const CODE: [&str; 10] = ["cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx"];
    let is_code = path.extension().is_some_and(|own| CODE.iter().any(|code| own == *code));
    let hash = (is_code && path.is_relative()).then(|| cpp::code_hash(bytes)).flatten();
    hash.map_or_else(|| Digest::of(bytes), Digest::from)
}

/// What a preprocessor read.
#[derive(Debug, Clone, Default)]
pub(super) struct Listing {
    pub files: BTreeSet<PathBuf>,
    pub search: SearchPath,
}

impl Listing {
    /// Collects what [`reporting_flags`] produced, and removes it from the run's messages.
    pub fn collect(scratch: &Path, run: &mut Run) -> Result<Self> {
        let mut files = BTreeSet::new();
        for entry in fs_err::read_dir(scratch)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "d") {
                let rule = String::from_utf8_lossy(&fs_err::read(path)?).into_owned();
                files.extend(
                    prerequisites(&rule).into_iter().filter(|file| !file.starts_with(scratch)),
                );
            }
        }
        Ok(Self { files, search: SearchPath::take(&mut run.stderr) })
    }
}

/// The folders whose headers are the toolchain's, as line markers name them.
#[derive(Debug, Clone, Default)]
pub(super) struct ToolchainDirs(Vec<String>);

impl ToolchainDirs {
    /// The toolchain's own folders, and those that the compiler searches without `command` saying so.
    pub fn new(flags: &Flags, command: &Command, search: &SearchPath) -> Self {
        let given = || command.args.iter().chain(flags.env.values());
        let built_in = search.dirs.iter().filter(|dir| {
            dir.starts_with('/')
                && !given().any(|text| {
                    text.split(':').any(|word| word.strip_prefix("-I").unwrap_or(word) == *dir)
                })
        });
        let spellings = built_in
            .flat_map(|dir| [format!("{dir}/"), format!("{}/", tidy(Path::new(dir)).display())]);
        Self(flags.renames.iter().map(|(_, neutral)| neutral.clone()).chain(spellings).collect())
    }

    pub fn hold(&self, file: &[u8]) -> bool {
        self.0.iter().any(|dir| file.starts_with(dir.as_bytes()))
    }
}

/// The files that a makefile rule, as compilers write it, depends on.
pub fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let Some((_, list)) = rule.split_once(": ") else { return Vec::new() };
    let mut words = vec![String::new()];
    let mut chars = list.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = match c {
            '\\' => chars.next_if(|next| matches!(next, ' ' | '\t' | '#' | '\n')),
            '$' => chars.next_if_eq(&'$'),
            _ => None,
        };
        match (c, escaped) {
            (' ' | '\t' | '\n', _) | (_, Some('\n')) => words.push(String::new()),
            _ => words.last_mut().expect("it starts with one").push(escaped.unwrap_or(c)),
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).map(PathBuf::from).collect()
}

/// The header names in each file, read once for the whole build.
#[derive(Default)]
pub(super) struct Headers(Memo<OsString, Arc<[Mention]>>);

impl Headers {
    fn mentions(&self, files: &Files, path: &Path) -> Arc<[Mention]> {
        self.0.get(path.as_os_str(), || {
            cpp::mentions(&super::windows::decode(&files.read(path).unwrap_or_default())).into()
        })
    }

    /// What a compile depends on, in two parts: the toolchain's, which many sources have in
    /// common, and the project's.
    pub fn reads(&self, files: &Files, listing: &Listing) -> Vec<Reads> {
        let dirs = || listing.search.dirs.iter().chain(&listing.search.ignored);
        let part = |absolute: bool| {
            let mut reads = Reads { dirs: dirs().map(PathBuf::from).collect(), ..Reads::default() };
            for path in listing.files.iter().filter(|path| path.is_absolute() == absolute) {
                let folder = path.parent().unwrap_or(path);
                for mention in self.mentions(files, path).iter() {
                    reads.names.insert(mention.name.clone());
                    reads.tried.extend(mention.quoted.then(|| folder.join(&mention.name)));
                }
                // However its name was put together, it was one of these.
                let text = path.to_string_lossy();
                let under = |dir: &String| text.strip_prefix(dir)?.strip_prefix('/');
                reads.names.extend(dirs().filter_map(under).map(String::from));
                reads.files.insert(path.clone());
            }
            reads
        };
        let (toolchain, mut project) = (part(true), part(false));
        // A header named on the command line is sought in the current folder first.
        project.tried.insert("cuda_runtime.h".into());
        // A macro can carry a name to another of the project's files, and be sought beside that.
        project
            .dirs
            .extend(project.files.iter().filter_map(|path| Some(path.parent()?.to_owned())));
        vec![toolchain, project]
    }

    /// The header names that stand in the conditions and macros of the files in `listing`.
    pub fn asked_about(&self, files: &Files, listing: &Listing) -> Vec<String> {
        let mut names = Vec::new();
        for mentions in listing.files.iter().map(|path| self.mentions(files, path)) {
            names.extend(mentions.iter().filter(|m| !m.included).map(|m| m.name.clone()));
        }
        names
    }
}

/// A path without `.`, and without any `..` that a name before it cancels.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir && tidy.file_name().is_some() {
            tidy.pop();
        } else {
            tidy.push(component);
        }
    }
    tidy
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn names_survive_a_makefile_rule(names in prop::collection::vec("[a-c $#:,'é-]{1,8}", 0..5)) {
            let escape = |name: &String| name.replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#");
            let rule = format!("unit.o: {}\n", names.iter().map(escape).collect::<Vec<_>>().join(" \\\n "));
            prop_assert_eq!(prerequisites(&rule), names.iter().map(PathBuf::from).collect::<Vec<_>>());
        }
    }
}
