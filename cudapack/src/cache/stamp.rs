//! Tells cheaply that a file has not changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// What the file system says of a file or folder. It holds the change time, which no program can
/// set, so an edit that restores the size and modification time still shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(u64, u64, Duration);

impl Stamp {
    /// `None` if there is no such file. Follows symbolic links.
    pub fn of(path: &Path) -> Option<Self> {
        let meta = std::fs::metadata(path).ok()?;
        let changed = Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32);
        Some(Self(meta.ino(), meta.len(), changed))
    }

    /// Stands for cudapack's own code, in a record that stays in one project.
    pub fn of_this_program() -> Option<Self> {
        Self::of(crate::env::this_program())
    }

    /// Whether the last change lies so far before `moment` that any later one must get another
    /// stamp. File systems take their times from a clock that moves in ticks.
    pub fn settled_by(self, moment: SystemTime) -> bool {
        self.settles() <= moment
    }

    /// The earliest moment by which this stamp is settled.
    pub fn settles(self) -> SystemTime {
        let Self(_, _, changed) = self;
        let whole_seconds = changed.subsec_nanos() == 0;
        let tick = Duration::from_millis(if whole_seconds { 2000 } else { 11 });
        SystemTime::UNIX_EPOCH + changed + tick
    }
}
