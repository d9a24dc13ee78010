//! NVIDIA's libraries that the toolchain needs only because a source includes their headers.
//!
//! A compile that fails on such a header shows that for certain. To save that compile, a build
//! starts from what an earlier one found, in this folder or any other. That is a guess until the
//! objects show that the sources include each header, and that no condition asks about it.

use crate::Result;
use crate::cache::{Cache, Digest};
use crate::compile::Objects;
use crate::manifest::Project;

pub(super) struct AddedLibs {
    names: Vec<String>,
    /// How many of the first names are guesses.
    guesses: usize,
    key: Digest,
}

impl AddedLibs {
    /// Starts from the `last` build in this folder, or else from a project like this in another.
    pub fn guess(project: &Project, last: Option<&[String]>, cache: &Cache) -> Result<Self> {
        let Project { name, sources, compile, .. } = project;
        let key = Digest::of_value(&("added libraries", name, sources, &compile.defines))?;
        let names = last.map(Vec::from).or_else(|| cache.get(key)).unwrap_or_default();
        Ok(Self { guesses: names.len(), names, key })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn has_guesses(&self) -> bool {
        self.guesses > 0
    }

    pub fn add(&mut self, library: &str) {
        self.names.push(library.to_owned());
    }

    /// Whether the sources would have failed to compile without each of the guesses.
    pub fn are_borne_out(&self, objects: &Objects) -> bool {
        let is_needed = |name| objects.libs.contains(name) && !objects.optional_libs.contains(name);
        self.names[..self.guesses].iter().all(is_needed)
    }

    /// Starts again from nothing.
    pub fn forget(&mut self) {
        (self.names, self.guesses) = (Vec::new(), 0);
    }

    /// Leaves the names for builds in other folders.
    pub fn share(&self, cache: &Cache) -> Result<()> {
        if cache.get::<Vec<String>>(self.key).unwrap_or_default() == self.names {
            return Ok(());
        }
        cache.put(self.key, &self.names)
    }
}
