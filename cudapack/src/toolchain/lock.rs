//! `cudapack.lock`: every package of a toolchain, by name and hash.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::managed::PLATFORM;
use crate::{Error, Result};

pub const FILE: &str = "cudapack.lock";
/// The one channel that packages come from. A mirror changes its address, and not its name.
pub const CHANNEL: &str = "conda-forge";
const FORMAT: u32 = 1;

/// The packages of each part of a toolchain, by the part's label.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub parts: BTreeMap<String, Vec<Package>>,
}

/// One conda package. Its file is `CHANNEL/SUBDIR/NAME-VERSION-BUILD.FORMAT`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub build: String,
    pub channel: String,
    pub subdir: String,
    pub format: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Serialize, Deserialize)]
struct Layout {
    version: u32,
    #[serde(default)]
    part: BTreeMap<String, Vec<Package>>,
}

impl Package {
    pub fn stem(&self) -> String {
        format!("{}-{}-{}", self.name, self.version, self.build)
    }

    /// A lock arrives with a project, and its words end up in paths and URLs.
    fn check(&self) -> Result<()> {
        let stem = self.stem();
        let plain =
            stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+!".contains(&byte));
        let hash = self.sha256.len() == 64 && self.sha256.bytes().all(|b| b.is_ascii_hexdigit());
        let fault = if !plain || !["conda", "tar.bz2"].contains(&&*self.format) {
            "is not a package's name".to_owned()
        } else if !hash {
            "has no valid SHA-256".to_owned()
        } else if self.channel != CHANNEL {
            format!("is not from {CHANNEL}")
        } else if self.subdir != PLATFORM && self.subdir != "noarch" {
            format!("is for {}, and this machine is {PLATFORM}", self.subdir)
        } else {
            return Ok(());
        };
        Err(Error::new(format!("`{stem}` {fault}")))
    }
}

impl Lock {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
        }
        let mend = |error: Error| {
            error.hint("restore it, or write it anew with `cargo cudapack toolchain lock --update`")
        };
        let layout = toml::from_str::<Layout>(text);
        let version = match &layout {
            Ok(layout) => layout.version,
            Err(_) => toml::from_str::<Head>(text).map_or(FORMAT, |head| head.version),
        };
        if version != FORMAT {
            return Err(Error::new(format!(
                "it has format {version}, and this program reads {FORMAT}"
            ))
            .hint("update cudapack"));
        }
        let parts = layout.map_err(|error| mend(error.into()))?.part;
        parts.values().flatten().try_for_each(Package::check).map_err(mend)?;
        Ok(Self { parts })
    }

    pub fn render(&self) -> Result<String> {
        let body = toml::to_string(&Layout { version: FORMAT, part: self.parts.clone() })?;
        Ok(include_str!("../../templates/lock-header.toml").to_owned() + &body)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_reads_back_and_a_doctored_one_is_refused() {
        let package = Package {
            name: "cuda-version".into(),
            version: "12.9".into(),
            build: "h4f385c5_3".into(),
            channel: CHANNEL.into(),
            subdir: "noarch".into(),
            format: "conda".into(),
            size: 1,
            sha256: "ab".repeat(32),
        };
        let lock = Lock { parts: [("cuda-12.9".to_owned(), vec![package])].into() };
        let text = lock.render().unwrap();
        assert_eq!(Lock::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), lock);
        for (from, to, expected) in [
            ("version = 1\n", "version = 2\n", "format 2"),
            ("h4f385c5_3", "/../x", "not a package's name"),
            ("abab\"", "\"", "no valid SHA-256"),
            ("noarch", "win-64", "is for win-64"),
            (CHANNEL, "other", "is not from"),
        ] {
            let message = Lock::parse(&text.replace(from, to)).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
