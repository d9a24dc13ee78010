//! The list of files that a folder or an archive is written from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Where an entry's bytes are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Bytes(Vec<u8>),
    /// A file that may be too large for memory. It is stored as executable, as libraries are.
    Binary(PathBuf),
}

impl Content {
    /// The contents of a small file.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::Bytes(fs_err::read(path)?))
    }

    pub fn mode(&self) -> u32 {
        if matches!(self, Self::Binary(_)) { 0o755 } else { 0o644 }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Bytes(text.into_bytes())
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

/// Files by their relative paths, sorted, and distinct even where letter case is ignored.
#[derive(Debug, Clone, Default)]
pub struct Entries {
    files: BTreeMap<String, Content>,
    /// Each path, under its lower case with a `/` after it. No key begins with another.
    folded: BTreeMap<String, String>,
}

impl Entries {
    pub fn add(&mut self, path: impl Into<String>, content: impl Into<Content>) -> Result<()> {
        let path = path.into();
        let odd_part = path.split('/').any(|part| ["", ".", ".."].contains(&part));
        if odd_part || path.contains(|c: char| c == '\\' || c.is_control()) {
            return Err(Error::new(format!("{path:?} cannot be a file's name in a package"))
                .hint("rename the file"));
        }
        let new = path.to_lowercase() + "/";
        let before = self.folded.range(..new.clone()).next_back();
        let mut neighbours = before.into_iter().chain(self.folded.range(new.clone()..).next());
        let clashes = |old: &str| old.starts_with(&new) || new.starts_with(old);
        if let Some((_, old)) = neighbours.find(|(old, _)| clashes(old)) {
            return Err(Error::new(format!("`{old}` and `{path}` collide in the package"))
                .hint("rename one of them; NuGet and some file systems ignore letter case"));
        }
        self.folded.insert(new, path.clone());
        self.files.insert(path, content.into());
        Ok(())
    }

    /// Adds all of `other`, with `prefix` before each path.
    pub fn merge(&mut self, prefix: &str, other: &Self) -> Result<()> {
        other.iter().try_for_each(|(path, file)| self.add(format!("{prefix}{path}"), file.clone()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Content)> {
        self.files.iter().map(|(path, content)| (path.as_str(), content))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Writes the files into `folder`, which is expected to be a staging one.
    pub fn write_folder(&self, folder: &Path) -> Result<()> {
        for (path, content) in self.iter() {
            let path = folder.join(path);
            fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
            match content {
                Content::Bytes(bytes) => fs_err::write(path, bytes)?,
                Content::Binary(source) => _ = fs_err::copy(source, path)?,
            }
        }
        Ok(())
    }
}
