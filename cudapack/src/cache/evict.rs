//! Keeps the cache under its size limit by removing what was used longest ago.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{Error, Result};

/// An entry's modification time is its last use, to within this much.
pub(super) const USE_RESOLUTION: Duration = Duration::from_secs(600);

/// Reads a size such as `500M`, `10G` or `10 GiB`.
pub(super) fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let unit = lower[digits.len()..].trim_end_matches('b').trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    match (digits.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(power as i32)) as u64)
        }
        _ => Err(Error::new(format!("CUDAPACK_CACHE_SIZE is `{text}`, which is not a size"))
            .hint("write it as 500M or 20G")),
    }
}

/// Removes the least recently used files under `dir` if they exceed `limit`, and returns the size
/// of the rest. It goes a fifth below the limit, so that the next build need not do it again.
pub(super) fn trim(dir: &Path, limit: u64) -> u64 {
    let mut files: Vec<(SystemTime, u64, PathBuf)> = walkdir::WalkDir::new(dir)
        .into_iter()
        .filter_map(|entry| {
            let entry = entry.ok().filter(|entry| entry.file_type().is_file())?;
            let meta = entry.metadata().ok()?;
            Some((meta.modified().ok()?, meta.len(), entry.into_path()))
        })
        .collect();
    let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
    if total > limit {
        files.sort_unstable();
        for (_, size, path) in files {
            if total > limit - limit / 5 && std::fs::remove_file(path).is_ok() {
                total -= size;
            }
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for text in ["1536M", "1.5G", "1.5 GiB", " 1.5gb", "1610612736"] {
            assert_eq!(parse_size(text), Ok(1536 << 20), "{text}");
        }
        for text in ["", "G", "-1G", "10 parsecs"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_oldest_files_go_first() {
        let dir = tempfile::tempdir().unwrap();
        for age in 0..10 {
            let file = std::fs::File::create(dir.path().join(age.to_string())).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::now() - USE_RESOLUTION * age).unwrap();
        }
        assert_eq!(trim(dir.path(), 1000), 1000);
        assert_eq!(trim(dir.path(), 500), 400);
        assert!(dir.path().join("3").exists() && !dir.path().join("4").exists());
    }
}
