//! Remembers a result under its key and the state of the files that it turned out to read.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inputs::Snapshot;
use super::{Blob, Inputs, Key, Outcome, Reads, Runner};
use crate::Result;
use crate::cache::Digest;

/// How many results one key keeps, for as many states of its headers (branches, say).
const VARIANTS: usize = 6;

/// A result that can be cached.
pub trait Stored: Clone + Serialize + DeserializeOwned {
    /// The blobs without which it is of no use, or `None` if it must not be cached.
    fn blobs(&self) -> Option<Vec<Blob>>;
}

impl Stored for Outcome {
    fn blobs(&self) -> Option<Vec<Blob>> {
        self.ok.then(|| self.outputs.clone())
    }
}

impl Stored for Vec<(PathBuf, Blob)> {
    fn blobs(&self) -> Option<Vec<Blob>> {
        Some(self.iter().map(|(_, blob)| *blob).collect())
    }
}

impl Runner<'_> {
    /// The remembered result for `key`, or else what `compute` gives when told why it is needed.
    pub fn remember<T: Stored>(
        &self,
        key: &Key,
        subject: &str,
        compute: impl FnOnce(&str) -> Result<(T, Inputs)>,
    ) -> Result<T> {
        let changed = match self.recall(key) {
            Ok(value) => return Ok(value),
            Err(changed) => changed,
        };
        let last_run = Digest::of_value(&("last run", self.files.root(), &key.stage, subject))?;
        let why = changed.unwrap_or_else(|| key.explain(self.cache.get(last_run)));
        let (value, inputs) = compute(&why)?;
        self.cache.put(last_run, key)?;
        self.keep(key, &value, inputs)?;
        Ok(value)
    }

    /// The result for `key` whose inputs are as they were, or else the input that changed.
    pub fn recall<T: Stored>(&self, key: &Key) -> Result<T, Option<String>> {
        let mut changed = None;
        for (value, inputs) in self.variants::<T>(key) {
            let whole =
                |blobs: Vec<Blob>| blobs.iter().all(|blob| self.cache.has_blob(blob.digest));
            match inputs.snapshots.iter().find_map(|snapshot| self.change(*snapshot)) {
                None if value.blobs().is_some_and(whole) => return Ok(value),
                change => changed = changed.or(change),
            }
        }
        Err(changed)
    }

    /// Stores a result for [`Self::recall`].
    pub fn keep<T: Stored>(&self, key: &Key, value: &T, inputs: Inputs) -> Result<()> {
        if inputs.unsteady || value.blobs().is_none() {
            return Ok(());
        }
        let mut variants = self.variants(key);
        variants.retain(|(_, other)| *other != inputs);
        variants.truncate(VARIANTS - 1);
        variants.insert(0, (value.clone(), inputs));
        self.cache.put(key.digest(), &variants)
    }

    /// Records the state of the files that something read after it `started`.
    pub fn snapshot(&self, reads: Vec<Reads>, started: SystemTime) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for reads in reads {
            let Some(snapshot) = Snapshot::take(reads, &self.files, started) else {
                inputs.unsteady = true;
                self.unsteady.store(true, Ordering::Relaxed);
                continue;
            };
            inputs.snapshots.insert(self.cache.put_blob(&serde_json::to_vec(&snapshot)?)?);
        }
        Ok(inputs)
    }

    fn variants<T: Stored>(&self, key: &Key) -> Vec<(T, Inputs)> {
        self.cache.get(key.digest()).unwrap_or_default()
    }

    fn change(&self, snapshot: Digest) -> Option<String> {
        self.changes.get(&snapshot, || {
            let json = self.cache.blob(snapshot);
            match json.and_then(|json| serde_json::from_slice::<Snapshot>(&json).ok()) {
                Some(snapshot) => snapshot.change(&self.files),
                None => Some("its list of inputs is not in the cache".to_owned()),
            }
        })
    }
}
