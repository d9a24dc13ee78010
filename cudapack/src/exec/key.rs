//! Cache keys that can explain themselves.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cache::Digest;

/// Everything that a result depends on, in named parts. The same parts make the hash and the
/// reason for a rebuild, so the two cannot drift apart.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Key {
    pub stage: String,
    parts: Vec<(String, Digest)>,
}

impl Key {
    pub fn new(stage: &str) -> Self {
        Self { stage: stage.to_owned(), parts: Vec::new() }
    }

    /// Adds a part. `label` completes the sentence "... changed".
    pub fn with(mut self, label: &str, value: &(impl Serialize + ?Sized)) -> Result<Self> {
        self.parts.push((label.to_owned(), Digest::of_value(value)?));
        Ok(self)
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.stage.as_bytes());
        for (label, digest) in &self.parts {
            hasher.update(&[0]).update(label.as_bytes()).update(&digest.bytes());
        }
        hasher.finalize().into()
    }

    /// Why the result for `earlier` does not serve for this key.
    pub(super) fn explain(&self, earlier: Option<Self>) -> String {
        let Some(earlier) = earlier else { return "not built before".to_owned() };
        let differing = self.parts.iter().filter(|part| !earlier.parts.contains(part));
        let labels: Vec<&str> = differing.map(|(label, _)| label.as_str()).take(3).collect();
        if labels.is_empty() {
            return "its result is not in the cache".to_owned();
        }
        format!("{} changed", labels.join(" and "))
    }
}
