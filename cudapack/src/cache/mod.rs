//! The content-addressed cache that all projects share. Knows nothing of CUDA.
//!
//! It holds blobs, named by their own hash, and records, named by the hash of a key. Every read
//! is checked, so a damaged entry is only ever a miss. A folder that is read-only, full or being
//! emptied is still read, and what it will not take is kept aside until the cache is closed.

mod digest;
mod evict;
mod spill;
mod stamp;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use digest::Digest;
pub use stamp::Stamp;

use crate::env::Env;
use crate::hold::Hold;
use crate::{Error, Result, fs};
use spill::Spill;

/// The folder of this format. Another format takes another folder.
const FORMAT: &str = "v1";
const ENTRIES: &str = "entries";
const TALLY: &str = "size";
const TALLY_LOCK: &str = "size.lock";
const DEFAULT_LIMIT: u64 = 10 << 30;

/// An open cache. Any number of threads and processes may use one at once.
#[derive(Debug)]
pub struct Cache {
    entries: PathBuf,
    limit: u64,
    written: AtomicU64,
    /// Set once a blob has been found damaged. From then on none is taken on trust.
    suspect: AtomicBool,
    spill: Mutex<Spill>,
    refusal: OnceLock<Error>,
}

impl Cache {
    /// Opens the shared cache.
    pub fn open(env: &Env) -> Result<Self> {
        let limit = env.text("CUDAPACK_CACHE_SIZE").map_or(Ok(DEFAULT_LIMIT), evict::parse_size)?;
        Ok(Self {
            entries: Self::folder(env)?.join(ENTRIES),
            limit,
            written: AtomicU64::new(0),
            suspect: AtomicBool::new(false),
            spill: Mutex::default(),
            refusal: OnceLock::new(),
        })
    }

    /// The folder that holds the shared cache.
    pub fn folder(env: &Env) -> Result<PathBuf> {
        Ok(env.cache_dir()?.join(FORMAT))
    }

    /// All that cudapack makes in that folder, which the user chooses and may use for more.
    pub fn contents(env: &Env) -> Result<[PathBuf; 5]> {
        let folder = Self::folder(env)?;
        Ok([ENTRIES, TALLY, TALLY_LOCK, "containers", "verify"].map(|name| folder.join(name)))
    }

    /// Why the folder did not take an entry, if that has happened.
    pub fn refusal(&self) -> Option<&Error> {
        self.refusal.get()
    }

    /// Stores bytes under their own hash.
    pub fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if !self.has_blob(digest) {
            self.store(digest, bytes)?;
        }
        Ok(digest)
    }

    /// Whether there is such a blob, which counts as a use of it.
    pub fn has_blob(&self, digest: Digest) -> bool {
        if self.suspect.load(Ordering::Relaxed) {
            self.blob(digest).is_some()
        } else {
            self.touch(digest).is_some() || self.spill.hold().has(digest)
        }
    }

    /// A blob's bytes. A damaged one is removed, so that it gets made again.
    pub fn blob(&self, digest: Digest) -> Option<Vec<u8>> {
        let bytes = self.load(digest)?;
        if Digest::of(&bytes) != digest {
            self.suspect.store(true, Ordering::Relaxed);
            std::fs::remove_file(self.path(digest)).ok();
            return None;
        }
        Some(bytes)
    }

    /// Stores a record.
    pub fn put(&self, key: Digest, value: &impl Serialize) -> Result<()> {
        let mut bytes = serde_json::to_vec(value)?;
        bytes.extend(Digest::of(&bytes).bytes());
        self.store(record_name(key), &bytes)
    }

    /// The record stored under `key`.
    pub fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        let bytes = self.load(record_name(key))?;
        let (json, check) = bytes.split_last_chunk::<32>()?;
        (Digest::of(json).bytes() == *check).then(|| serde_json::from_slice(json).ok())?
    }

    /// Remembers what `compute` gives for `key`, until one of `files` changes, appears or goes.
    pub fn memo<T: Serialize + DeserializeOwned>(
        &self,
        key: &impl Serialize,
        files: &[&Path],
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let start = SystemTime::now();
        let stamps = || files.iter().map(|file| Stamp::of(file)).collect::<Vec<_>>();
        let before = stamps();
        let key = Digest::of_value(&(std::any::type_name::<T>(), key, files, &before))?;
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let value = compute()?;
        if before.iter().flatten().all(|stamp| stamp.settled_by(start)) && before == stamps() {
            self.put(key, &value)?;
        }
        Ok(value)
    }

    /// The hash of a large file that seldom changes.
    pub fn contents_of(&self, path: &Path) -> Result<Digest> {
        self.memo(&"contents", &[path], || Digest::of_file(path))
    }

    /// Evicts entries if what this process stored has taken the cache past its limit.
    pub fn trim(&self) -> Result<()> {
        let written = self.written.swap(0, Ordering::Relaxed);
        if written == 0 {
            return Ok(());
        }
        // A running total saves walking the whole cache after every build.
        let tally = self.entries.with_file_name(TALLY);
        let _lock = fs::lock(&self.entries.with_file_name(TALLY_LOCK), || ())?;
        let known = std::fs::read_to_string(&tally).ok().and_then(|text| text.parse::<u64>().ok());
        let total = known.map(|size| size + written).filter(|total| *total <= self.limit);
        let total = total.unwrap_or_else(|| evict::trim(&self.entries, self.limit));
        fs::write(&tally, total.to_string())
    }

    fn path(&self, name: Digest) -> PathBuf {
        let name = name.to_string();
        self.entries.join(&name[..1]).join(&name[1..])
    }

    fn store(&self, name: Digest, bytes: &[u8]) -> Result<()> {
        let Err(refusal) = fs::write(&self.path(name), bytes) else {
            self.written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
            return Ok(());
        };
        let refusal = self.refusal.get_or_init(|| refusal);
        self.spill.hold().put(name, bytes).map_err(|error| {
            let error = refusal.clone().because(format!("nor to a temporary file: {error}"));
            error.hint("free some space there, or point CUDAPACK_CACHE_DIR elsewhere")
        })
    }

    fn load(&self, name: Digest) -> Option<Vec<u8>> {
        if let Some(bytes) = self.spill.hold().get(name) {
            return Some(bytes);
        }
        let mut bytes = Vec::new();
        self.touch(name)?.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// Opens an entry and marks it as used.
    fn touch(&self, name: Digest) -> Option<File> {
        let file = File::open(self.path(name)).ok()?;
        let used = file.metadata().ok()?.modified().ok()?;
        if used.elapsed().is_ok_and(|age| age > evict::USE_RESOLUTION) {
            file.set_modified(SystemTime::now()).ok();
        }
        Some(file)
    }
}

/// Keeps a record apart from any blob, and from the records of other releases.
fn record_name(key: Digest) -> Digest {
    let context = concat!("cudapack ", env!("CARGO_PKG_VERSION"), " record");
    blake3::Hash::from(blake3::derive_key(context, &key.bytes())).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(dir: &Path) -> Cache {
        let vars = [("CUDAPACK_CACHE_DIR".into(), dir.into())].into();
        Cache::open(&Env { cwd: dir.into(), vars }).unwrap()
    }

    #[test]
    fn damaged_entries_are_misses() {
        let dir = tempfile::tempdir().unwrap();
        let cache = open(dir.path());
        let blob = cache.put_blob(b"cubin").unwrap();
        cache.put(blob, &1234).unwrap();
        assert_eq!((cache.blob(blob), cache.get(blob)), (Some(b"cubin".to_vec()), Some(1234)));

        for name in [blob, record_name(blob)] {
            let mut bytes = std::fs::read(cache.path(name)).unwrap();
            bytes[0] += 1;
            std::fs::write(cache.path(name), bytes).unwrap();
        }
        assert_eq!((cache.blob(blob), cache.get::<i32>(blob)), (None, None));
        assert!(!cache.has_blob(blob));
    }

    #[test]
    fn a_memo_lasts_until_its_file_changes() {
        let dir = tempfile::tempdir().unwrap();
        let (cache, file) = (open(dir.path()), dir.path().join("nvcc"));
        let ask = |answer: i32| cache.memo(&"version", &[&file], || Ok(answer)).unwrap();
        assert_eq!((ask(1), ask(2)), (1, 1));
        std::fs::write(&file, "").unwrap();
        assert_eq!(ask(3), 3);
    }
}
