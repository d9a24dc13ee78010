//! One sorted entry list, and the folder, nupkg and tarball writers over it. Knows nothing of ELF.

#[cfg(feature = "cli")]
mod deflate;
#[cfg(feature = "cli")]
pub mod dist;
mod entries;
#[cfg(feature = "cli")]
pub mod nupkg;
#[cfg(feature = "cli")]
pub mod release;
#[cfg(feature = "cli")]
pub mod tarball;
#[cfg(all(test, feature = "cli"))]
mod tests;
#[cfg(feature = "cli")]
pub mod unpack;

use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

pub use entries::{Content, Entries};

use crate::Result;

/// A file's SHA-256, as `sha256sum` prints it.
pub fn sha256(path: &Path) -> Result<String> {
    let mut file = fs_err::File::open(path)?;
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 128 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            count => hasher.update(&buffer[..count]),
        }
    }
}
