//! The versions that a project can ask of a toolchain: CUDA's and glibc's.

use std::fmt::{self, Display};
use std::str::FromStr;

use semver::{Op, Version, VersionReq};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A requirement on a toolkit's major and minor version. `13.0` means 13.0 and not 13.2.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CudaRequirement(VersionReq);

impl CudaRequirement {
    pub fn matches(&self, toolkit: &Version) -> bool {
        self.0.matches(&Version::new(toolkit.major, toolkit.minor, 0))
    }
}

impl FromStr for CudaRequirement {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut requirement = VersionReq::parse(text).map_err(|cause| {
            Error::new(format!("`{text}` is not a CUDA version requirement"))
                .because(cause)
                .hint("write a version such as `12.9` or `13`, or a range such as `>=12.4, <13`")
        })?;
        for (comparator, written) in requirement.comparators.iter_mut().zip(text.split(',')) {
            if comparator.op == Op::Caret && !written.contains('^') {
                comparator.op = Op::Exact;
            }
            // Release 12.9.1 holds nvcc 12.9.86, so third numbers cannot be compared.
            comparator.patch = None;
        }
        Ok(Self(requirement))
    }
}

impl Display for CudaRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.to_string().trim_start_matches('='))
    }
}

/// A glibc release, such as 2.17.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct GlibcVersion {
    pub major: u16,
    pub minor: u16,
}

impl GlibcVersion {
    /// CentOS 7's, the oldest that a toolchain can be had for.
    pub const OLDEST: Self = Self::new(2, 17);

    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }
}

impl FromStr for GlibcVersion {
    type Err = Error;

    /// Reads `2.17`, and the `2.2.5` of old symbol versions as 2.2.
    fn from_str(text: &str) -> Result<Self> {
        match text.trim().split('.').map(str::parse).collect::<Result<Vec<u16>, _>>().as_deref() {
            Ok(&[major, minor] | &[major, minor, _]) => Ok(Self { major, minor }),
            _ => Err(Error::new(format!("`{text}` is not a glibc version"))
                .hint("write one such as `2.17` (CentOS 7) or `2.28` (RHEL 8)")),
        }
    }
}

impl Display for GlibcVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl From<GlibcVersion> for String {
    fn from(version: GlibcVersion) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for GlibcVersion {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_cuda_version_means_that_release() {
        let toolkits = [(12, 4, 131), (12, 9, 86), (13, 0, 88), (13, 2, 51)];
        for (text, expected) in [
            ("13.0", [false, false, true, false]),
            ("12", [true, true, false, false]),
            ("12.9.1", [false, true, false, false]),
            ("^13.0", [false, false, true, true]),
            ("<=12.7", [true, false, false, false]),
            ("<=13.0", [true, true, true, false]),
            (">=12.5, <13.2", [false, true, true, false]),
        ] {
            let requirement: CudaRequirement = text.parse().unwrap();
            let found = toolkits.map(|(a, b, c)| requirement.matches(&Version::new(a, b, c)));
            assert_eq!(found, expected, "{text}");
        }
    }
}
