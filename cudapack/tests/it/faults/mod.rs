//! Builds that are killed, starved or crowded, after which the next one must be right.
//!
//! `CUDAPACK_FAULT_SCALE` multiplies the number of rounds, and `CUDAPACK_FAULT_SEED` picks others.

#![allow(clippy::print_stderr, reason = "the counts and the skips are part of the result")]

mod install;
mod processes;
mod release;
mod rivals;
mod storage;
mod tidiness;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cudapack::cache::Digest;
use fastrand::Rng;
use walkdir::WalkDir;

/// Has a fault strike `quick` times, or that times the scale. A round says whether it did, since a
/// build can end first.
fn rounds(fault: &str, quick: u64, mut round: impl FnMut(&mut Rng) -> bool) {
    let setting = |name| std::env::var(name).map_or(1, |text| text.parse::<u64>().unwrap());
    let (count, seed) = (quick * setting("CUDAPACK_FAULT_SCALE"), setting("CUDAPACK_FAULT_SEED"));
    let own = u64::from_le_bytes(*Digest::of(fault).bytes().first_chunk().unwrap());
    let mut rng = Rng::with_seed(seed ^ own);
    let (mut struck, mut tries) = (0, 0);
    while struck < count {
        struck += u64::from(round(&mut rng.fork()));
        tries += 1;
        assert!(tries < 20 * count, "{fault} hardly ever strikes");
    }
    eprintln!("{fault}: struck {struck} times in {tries} rounds");
}

/// The files under `folder`, which may be missing or changing.
fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// The hash of each file under a folder, by its path there.
type Tree = BTreeMap<PathBuf, Digest>;

fn tree(folder: &Path) -> Tree {
    let hash = |file: PathBuf| {
        (file.strip_prefix(folder).unwrap().to_owned(), Digest::of_file(&file).unwrap())
    };
    files(folder).map(hash).collect()
}

fn remove(folder: &Path) {
    if folder.exists() {
        std::fs::remove_dir_all(folder).unwrap();
    }
}
