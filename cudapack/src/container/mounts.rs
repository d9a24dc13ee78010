//! The host's folders that a container sees.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Folders that are the image's own. Covering one would put the host's system in its place.
const SYSTEM: [&str; 12] = [
    "/",
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/proc",
    "/tmp",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
];

/// Folders to mount, each at its own path.
#[derive(Debug, Default)]
pub struct Mounts {
    pub read: BTreeSet<PathBuf>,
    pub write: BTreeSet<PathBuf>,
}

impl Mounts {
    pub fn is_system(folder: &Path) -> bool {
        SYSTEM.iter().any(|system| folder == Path::new(system))
    }

    pub(super) fn options(&self) -> Result<Vec<String>> {
        if let Some(folder) = self.read.iter().chain(&self.write).find(|f| Self::is_system(f)) {
            return Err(Error::new(format!(
                "{} cannot be taken into the container",
                folder.display()
            ))
            .because("it would hide the image's own")
            .hint("move the files that the build needs from it to a folder of their own"));
        }
        let covered = |folder: &Path| folder.ancestors().skip(1).any(|up| self.read.contains(up));
        let read = self.read.iter().filter(|f| !covered(f) && !self.write.contains(*f));
        let read = read.map(|folder| option(folder, folder, false));
        read.chain(self.write.iter().map(|folder| option(folder, folder, true))).collect()
    }
}

/// One `--mount`. Both engines read its value as a line of CSV.
pub fn option(here: &Path, there: &Path, writable: bool) -> Result<String> {
    let field = |key: &str, path: &Path| match path.to_str() {
        Some(text) => Ok(format!("\"{key}={}\"", text.replace('"', "\"\""))),
        None => Err(Error::new(format!("{} cannot be mounted: it is not UTF-8", path.display()))),
    };
    let access = if writable { "" } else { ",readonly" };
    Ok(format!("--mount=type=bind,{},{}{access}", field("source", here)?, field("target", there)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_and_nested_folders_share_a_mount() {
        let read = ["/a,\"b", "/a,\"b/include"].map(PathBuf::from).into();
        let mut mounts = Mounts { read, write: ["/out".into()].into() };
        assert_eq!(
            mounts.options().unwrap(),
            [
                r#"--mount=type=bind,"source=/a,""b","target=/a,""b",readonly"#,
                r#"--mount=type=bind,"source=/out","target=/out""#,
            ]
        );
        mounts.read.insert("/usr/lib64".into());
        assert!(mounts.options().unwrap_err().message.contains("/usr/lib64"));
    }
}
