//! Finds a project's source files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::document::{Node, each};
use super::paths::{locate, relative};
use crate::{Error, Result};

const EXTENSIONS: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];

/// Where cargo, dotnet, CMake and npm put what they generate.
const GENERATED: [&str; 5] = ["target", "bin", "obj", "CMakeFiles", "node_modules"];

/// A folder that holds one of these is another project, or some tool's output.
const BOUNDARIES: [&str; 4] = ["cudapack.toml", "Cargo.toml", "CMakeCache.txt", "CACHEDIR.TAG"];

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

pub fn not_a_source(path: &Path) -> Error {
    Error::new(format!("{} is not a source file", path.display()))
        .hint(format!("sources end in .{}", EXTENSIONS.join(", .")))
}

/// A file, a folder, or a glob that starts at a folder.
pub struct Pattern {
    base: PathBuf,
    glob: Option<GlobMatcher>,
    /// How many levels below `base` a match can lie.
    depth: usize,
}

impl Pattern {
    fn everything(base: PathBuf) -> Self {
        Self { base, glob: None, depth: usize::MAX }
    }

    pub fn new(root: &Path, written: &str) -> Result<Self> {
        let text = written.replace('\\', "/");
        let wildcard = text.find(['*', '?', '[', '{']).filter(|_| !root.join(&text).exists());
        let Some(wildcard) = wildcard else { return Ok(Self::everything(locate(root, written)?)) };
        let (base, glob) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
        let glob = GlobBuilder::new(glob).literal_separator(true).case_insensitive(true).build()?;
        Ok(Self { base: locate(root, base)?, glob: Some(glob.compile_matcher()), depth })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let Ok(rest) = path.strip_prefix(&self.base) else { return false };
        self.glob.as_ref().is_none_or(|glob| glob.is_match(rest))
    }

    /// The folders that this names.
    pub fn folders(&self) -> Vec<PathBuf> {
        if self.glob.is_none() {
            return vec![self.base.clone()];
        }
        let walk = walkdir::WalkDir::new(&self.base).max_depth(self.depth).into_iter();
        let paths = walk.flatten().map(|entry| entry.path().to_owned());
        paths.filter(|path| self.matches(path) && path.is_dir()).collect()
    }

    fn sources(&self, target_dir: &Path) -> Result<Vec<PathBuf>> {
        if self.base.is_file() {
            return if is_source(&self.base) {
                Ok(vec![self.base.clone()])
            } else {
                Err(not_a_source(&self.base))
            };
        }
        let mut found = Vec::new();
        let mut visited = BTreeSet::new();
        // Folders behind links come last, so that a file with two names keeps its own.
        let mut pending = BTreeSet::from([(false, self.base.clone(), self.depth)]);
        while let Some((linked, folder, depth)) = pending.pop_first() {
            if !visited.insert(fs_err::canonicalize(&folder)?) {
                continue;
            }
            let entries = fs_err::read_dir(&folder)?.collect::<Result<Vec<_>, _>>()?;
            let names: Vec<_> = entries.iter().map(fs_err::DirEntry::file_name).collect();
            if folder != self.base && names.iter().any(|n| BOUNDARIES.iter().any(|b| n == b)) {
                continue;
            }
            for (entry, name) in entries.iter().zip(names) {
                if name.as_encoded_bytes().starts_with(b".") {
                    continue;
                }
                let (path, kind) = (entry.path(), entry.file_type()?);
                if kind.is_dir() || kind.is_symlink() && path.is_dir() {
                    if depth > 1 && path != target_dir && !GENERATED.iter().any(|g| name == *g) {
                        pending.insert((linked || kind.is_symlink(), path, depth - 1));
                    }
                } else if is_source(&path) && self.matches(&path) {
                    found.push(path);
                }
            }
        }
        Ok(found)
    }
}

/// The files that `given` and `sources` name, or else all under `root`, less those that `exclude` names.
pub fn discover(
    root: &Path,
    target_dir: &Path,
    given: &[Pattern],
    sources: Option<Node<'_>>,
    exclude: Option<Node<'_>>,
) -> Result<Vec<PathBuf>> {
    let mut found = each(sources, |written| Pattern::new(root, written)?.sources(target_dir))?;
    let everything =
        (sources.is_none() && given.is_empty()).then(|| Pattern::everything(root.to_owned()));
    for pattern in given.iter().chain(&everything) {
        found.push(pattern.sources(target_dir)?);
    }
    let excluded = each(exclude, |written| Pattern::new(root, written))?;
    let is_excluded = |path: &Path| {
        excluded.iter().any(|pattern| path.ancestors().any(|part| pattern.matches(part)))
    };
    let kept = found.iter().flatten().filter(|path| !is_excluded(path));
    let kept: BTreeSet<_> = kept.map(|path| relative(root, path)).collect();
    if kept.is_empty() {
        let error = Error::new(format!("there are no source files in {}", root.display()));
        return Err(match sources.or(exclude) {
            Some(node) => node.blame(error.hint("check the patterns in `sources` and `exclude`")),
            None => error.hint("name a project folder or a .cu file, or add one to this folder"),
        });
    }
    Ok(kept.into_iter().collect())
}
