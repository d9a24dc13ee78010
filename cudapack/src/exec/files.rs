//! One build's view of the files that it reads. Each is examined once, and remembered so that the
//! next build can tell at a glance that nothing changed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Result;
use crate::cache::{Digest, Stamp};
use crate::hold::Hold;

/// The longest that a build waits for a file that was just saved to get a trustworthy stamp.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

const LARGEST_HASHED_LIBRARY: u64 = 1 << 20;

/// Computes each key's value once, however many threads ask.
pub struct Memo<K, V>(Mutex<FxHashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq + Clone, V: Clone> Memo<K, V> {
    pub fn get<Q>(&self, key: &Q, compute: impl FnOnce() -> V) -> V
    where
        K: std::borrow::Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let mut cells = self.0.hold();
        let known = cells.get(key).cloned();
        let cell = known.unwrap_or_else(|| Arc::clone(cells.entry(key.to_owned()).or_default()));
        drop(cells);
        cell.get_or_init(compute).clone()
    }

    fn entries(&self) -> Vec<(K, V)> {
        let cells = self.0.hold();
        cells.iter().filter_map(|(key, cell)| Some((key.clone(), cell.get()?.clone()))).collect()
    }
}

/// Hashes a file's bytes, leaving out whatever cannot affect a result.
pub type Fingerprint = fn(&Path, &[u8]) -> Digest;

/// The files of one build. Relative paths start at the project's root.
pub struct Files {
    root: PathBuf,
    fingerprint: Fingerprint,
    /// Each path's stamp when first seen, and whether it could be trusted then.
    stamps: Memo<OsString, (Option<Stamp>, bool)>,
    digests: Memo<OsString, Option<Digest>>,
    listings: Memo<OsString, Arc<FxHashSet<OsString>>>,
    stand_ins: OnceLock<BTreeMap<PathBuf, Vec<u8>>>,
}

impl Files {
    pub fn new(root: &Path, fingerprint: Fingerprint) -> Self {
        let (stamps, digests, listings, stand_ins) = Default::default();
        Self { root: root.to_owned(), fingerprint, stamps, digests, listings, stand_ins }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes the build depend on `path`, which need not exist. Call it before reading the file.
    pub fn watch(&self, path: &Path) -> Option<Stamp> {
        let observe = || {
            let Some(stamp) = Stamp::of(&self.root.join(path)) else { return (None, true) };
            let wait = stamp.settles().duration_since(SystemTime::now()).unwrap_or_default();
            let trusted = wait <= LONGEST_WAIT;
            if trusted {
                std::thread::sleep(wait);
            }
            (Some(stamp), trusted)
        };
        self.stamps.get(path.as_os_str(), observe).0
    }

    /// Reads a file that the build depends on.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.watch(path);
        let path = self.root.join(path);
        let stand_in = self.stand_ins.get().and_then(|texts| texts.get(&path.canonicalize().ok()?));
        Ok(stand_in.cloned().map_or_else(|| fs_err::read(path), Ok)?)
    }

    /// From now on, reads these texts in place of the files with these real paths.
    pub fn substitute(&self, stand_ins: BTreeMap<PathBuf, Vec<u8>>) {
        self.stand_ins.set(stand_ins).expect("it is done once, before anything is compiled");
    }

    /// A file's fingerprint, or `None` if it cannot be read.
    pub fn digest(&self, path: &Path) -> Option<Digest> {
        self.digests.get(path.as_os_str(), || {
            // A library can be hundreds of megabytes, and linking again is quicker than reading it.
            if path
                .file_name()?
                .to_string_lossy()
                .split('.')
                .any(|part| ["so", "a"].contains(&part))
                && std::fs::metadata(self.root.join(path)).ok()?.len() > LARGEST_HASHED_LIBRARY
            {
                return Digest::of_value(&self.watch(path)?).ok();
            }
            Some((self.fingerprint)(path, &self.read(path).ok()?))
        })
    }

    /// The names in a folder. One that does not exist has none.
    pub fn listing(&self, dir: &Path) -> Arc<FxHashSet<OsString>> {
        self.listings.get(dir.as_os_str(), || {
            self.watch(dir);
            let entries = std::fs::read_dir(self.root.join(dir)).into_iter().flatten().flatten();
            Arc::new(entries.map(|entry| entry.file_name()).collect())
        })
    }

    /// Whether `path` has been as this build first saw it, from before `moment` until now.
    pub fn steady_since(&self, path: &Path, moment: SystemTime) -> bool {
        let seen = self.watch(path);
        seen.is_some_and(|stamp| stamp.settled_by(moment))
            && seen == Stamp::of(&self.root.join(path))
    }

    /// The stamp of everything examined, unless one of them might not show a later change.
    pub fn stamps(&self) -> Option<Vec<(PathBuf, Option<Stamp>)>> {
        let entries = self.stamps.entries().into_iter();
        entries
            .map(|(path, (stamp, trusted))| trusted.then(|| (self.root.join(path), stamp)))
            .collect()
    }
}
