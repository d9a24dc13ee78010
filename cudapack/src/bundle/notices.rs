//! Finds out where a bundled library came from, and the licence notices that came with it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

/// How the names of licence files begin, in upper case.
const NOTICES: [&str; 6] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "EULA"];
/// Folders that are only a part of something, whose notices lie further up.
const INNER: &str = "lib lib64 bin build out x64 x86_64 aarch64 linux linux-x64 release targets \
    x86_64-linux sbsa-linux";

/// What is known of a library's origin.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Provenance {
    pub version: Option<String>,
    /// The licence's name, as its package states it.
    pub license: Option<String>,
    pub notices: Vec<PathBuf>,
}

/// Asks conda, then the folders around the file, then dpkg. `project` is the user's own folder,
/// whose licence says nothing of a library that is kept inside it.
pub fn provenance(library: &Path, project: &Path) -> Provenance {
    let real = library.canonicalize().unwrap_or_else(|_| library.to_owned());
    let mut found = conda(&real).unwrap_or_default();
    if found.notices.is_empty() {
        found.notices = nearby(&real, project).or_else(|| dpkg(&real)).unwrap_or_default();
    }
    found.notices.sort();
    found
}

fn conda(library: &Path) -> Option<Provenance> {
    #[derive(Deserialize)]
    struct Record {
        name: String,
        version: String,
        license: Option<String>,
        files: Vec<PathBuf>,
        extracted_package_dir: Option<PathBuf>,
    }
    let prefix = library.ancestors().find(|dir| dir.join("conda-meta").is_dir())?;
    let file = library.strip_prefix(prefix).ok()?;
    let record = files_in(&prefix.join("conda-meta")).find_map(|path| {
        let text = std::fs::read_to_string(path).ok()?;
        let record: Record =
            serde_json::from_str(text.contains(file.to_str()?).then_some(&text)?).ok()?;
        record.files.iter().any(|listed| listed == file).then_some(record)
    })?;
    let kept = Some(prefix.join("licenses").join(&record.name)).filter(|dir| dir.is_dir());
    let licenses = kept.or(record.extracted_package_dir.map(|dir| dir.join("info/licenses")));
    let notices = licenses.iter().flat_map(|dir| files_in(dir)).collect();
    Some(Provenance { version: Some(record.version), license: record.license, notices })
}

fn nearby(library: &Path, project: &Path) -> Option<Vec<PathBuf>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    // A prefix that many packages share has notices, if any, of only one of them.
    let is_shared = |dir: &Path| project.starts_with(dir) || dir.join("conda-meta").is_dir();
    for dir in library.ancestors().skip(1).take_while(|dir| !is_shared(dir)) {
        let is_notice = |file: &PathBuf| {
            NOTICES.iter().any(|start| name(file).to_ascii_uppercase().starts_with(start))
        };
        let notices: Vec<_> = files_in(dir).filter(is_notice).collect();
        if !notices.is_empty() {
            return Some(notices);
        }
        if !INNER.split(' ').any(|inner| name(dir).eq_ignore_ascii_case(inner)) {
            break;
        }
    }
    None
}

fn dpkg(library: &Path) -> Option<Vec<PathBuf>> {
    // A package may list /lib/x where the file is /usr/lib/x.
    let line = format!("{}\n", library.to_str()?.strip_prefix("/usr")?);
    let list = files_in(Path::new("/var/lib/dpkg/info")).find(|file| {
        file.extension().is_some_and(|extension| extension == "list")
            && std::fs::read_to_string(file).is_ok_and(|text| text.contains(&line))
    })?;
    let package = list.file_stem()?.to_str()?.split(':').next()?;
    let notice = Path::new("/usr/share/doc").join(package).join("copyright");
    notice.is_file().then(|| vec![notice])
}

fn files_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_file())
}
