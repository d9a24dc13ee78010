//! Content hashes, which name everything in the cache.

use std::fmt::{self, Debug, Display};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;

/// A BLAKE3 hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Ok(blake3::Hasher::new().update_reader(fs_err::File::open(path)?)?.finalize().into())
    }

    /// The hash of a value's JSON form. Fails for a path that is not UTF-8.
    pub fn of_value(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Ok(Self::of(serde_json::to_vec(value)?))
    }

    pub fn bytes(self) -> [u8; 32] {
        self.0
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        blake3::Hash::from_hex(hex).map(Self::from)
    }
}

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&blake3::Hash::from(self.0), f)
    }
}

impl Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
