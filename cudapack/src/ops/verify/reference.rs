//! The archives that a rebuild is compared with.

use std::path::{Path, PathBuf};

use crate::ops::pack::SYMBOLS;
use crate::package::dist::{Archive, SUMS};
use crate::package::sha256;
use crate::{Context, Result};

/// An archive to compare with. A checksum list alone gives no file to look into.
pub struct Reference {
    pub name: String,
    pub sha256: String,
    pub path: Option<PathBuf>,
}

impl Reference {
    pub fn of(archive: &Archive) -> Self {
        let path = Some(archive.path.clone());
        Self { name: archive.name(), sha256: archive.sha256.clone(), path }
    }
}

/// The archives of a release that is given as a folder, a checksum list or one archive.
pub fn read(path: &Path) -> Result<Vec<Reference>> {
    let file = |path: PathBuf| -> Result<_> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Reference { name, sha256: sha256(&path)?, path: Some(path) })
    };
    if path.is_dir() {
        let entries =
            fs_err::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        let archives = entries.into_iter().filter(|path| kind(&path.to_string_lossy()).is_some());
        let archives = archives.map(file).collect::<Result<Vec<_>>>()?;
        return if archives.is_empty() { read(&path.join(SUMS)) } else { Ok(archives) };
    }
    if kind(&path.to_string_lossy()).is_some() {
        return Ok(vec![file(path.to_owned())?]);
    }
    let list = fs_err::read_to_string(path).context(|| "cannot read the release to compare with");
    let list = list.map_err(|e| e.hint("name a folder of archives, one archive, or SHA256SUMS"))?;
    let lines = list.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once(' '));
    let listed = lines.map(|(hash, name)| {
        let name = name.trim_matches([' ', '*']).to_owned();
        let beside = Some(path.with_file_name(&name));
        let path =
            beside.filter(|path| sha256(path).is_ok_and(|own| own.eq_ignore_ascii_case(hash)));
        Reference { name, sha256: hash.to_ascii_lowercase(), path }
    });
    Ok(listed.collect())
}

fn kind(name: &str) -> Option<&'static str> {
    [".nupkg", ".tar.gz", SYMBOLS].into_iter().find(|ending| name.ends_with(ending))
}

/// The one of this name, or the only one of this kind: a version can come from the content.
pub fn counterpart<'a>(archive: &Archive, others: &'a [Reference]) -> Option<&'a Reference> {
    let name = archive.name();
    let mut alike = others.iter().filter(|other| kind(&other.name) == kind(&name));
    let named = alike.clone().find(|other| other.name.eq_ignore_ascii_case(&name));
    named.or_else(|| alike.next().filter(|_| alike.next().is_none()))
}
