//! Holds the entries that the cache's folder would not take, for as long as the cache is open.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::Digest;

/// Entries end to end in a file with no name, of which even a killed build leaves nothing behind.
#[derive(Debug, Default)]
pub(super) struct Spill {
    file: Option<File>,
    end: u64,
    /// Each entry's offset and length.
    places: BTreeMap<Digest, (u64, usize)>,
}

impl Spill {
    pub fn put(&mut self, name: Digest, bytes: &[u8]) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(bytes, self.end)?;
        self.places.insert(name, (self.end, bytes.len()));
        self.end += bytes.len() as u64;
        Ok(())
    }

    pub fn has(&self, name: Digest) -> bool {
        self.places.contains_key(&name)
    }

    pub fn get(&self, name: Digest) -> Option<Vec<u8>> {
        let &(offset, length) = self.places.get(&name)?;
        let mut bytes = vec![0; length];
        self.file.as_ref()?.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }
}
