//! Says where two archives differ, down to the ELF section, and what the likely cause is.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};
use serde::Serialize;

use crate::package::unpack::{Format, unpack};
use crate::{Context, Error, Result};

/// One file that is not the same in the release and in its rebuild.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// An archive's name, or a path in one.
    pub file: String,
    /// The ELF sections that differ, the most telling first.
    pub sections: Vec<String>,
    /// A piece of the release, and what the rebuild has in its place.
    pub sample: Option<[String; 2]>,
    pub cause: &'static str,
}

/// What a change in a section suggests. One change moves much else, so the first match is the lead.
const SECTIONS: [(&str, &str); 8] = [
    (".comment", "another compiler made it; commit cudapack.lock, and build with `--locked`"),
    (".nv_fatbin", GPU_CODE),
    ("__nv_relfatbin", GPU_CODE),
    (".rodata", "a constant or a string differs; check the sources and `defines`"),
    (".text", "the host code differs; check the sources, and flags such as -march=native"),
    (".data", "a variable's initial value differs; check the sources and `defines`"),
    (".dynstr", "the exports or the dependencies differ; check `exports` and `libs`"),
    (".note.gnu.build-id", "the build id is random; take --build-id=uuid out of `link-flags`"),
];
const GPU_CODE: &str = "the GPU code differs; check the kernels, `arch` and the toolkit. If they \
                        are the same and `build --no-shortcuts` changes the library, it is a fault \
                        in cudapack";

impl Difference {
    pub fn new(file: impl Into<String>, cause: &'static str) -> Self {
        Self { file: file.into(), sections: Vec::new(), sample: None, cause }
    }

    /// Whether the two are about one file, as two archives hold it.
    pub fn is_like(&self, other: &Self) -> bool {
        Path::new(&self.file).file_name() == Path::new(&other.file).file_name()
            && self.cause == other.cause
    }
}

/// The differences between two archives that are known not to be equal.
pub fn archives(name: &str, paths: [&Path; 2], scratch: &Path) -> Result<Vec<Difference>> {
    let folders = [tempfile::tempdir_in(scratch)?, tempfile::tempdir_in(scratch)?];
    let (release, rebuild) =
        (members(paths[0], folders[0].path())?, members(paths[1], folders[1].path())?);
    let mut found = Vec::new();
    for member in release.keys().chain(rebuild.keys()).collect::<BTreeSet<_>>() {
        match (release.get(member), rebuild.get(member)) {
            (Some(a), Some(b)) => found.extend(files(member, &fs_err::read(a)?, &fs_err::read(b)?)),
            (Some(_), None) => found.push(Difference::new(member, "only the release has it")),
            (None, _) => found.push(Difference::new(member, "only the rebuild has it")),
        }
    }
    if found.is_empty() {
        let cause = "the files in it are the same, so it was packed with another SOURCE_DATE_EPOCH \
                     or by another program";
        found.push(Difference::new(name, cause));
    }
    Ok(found)
}

/// Leaves out hashes, debug symbols and derived versions where a library explains them.
pub fn leading(mut all: Vec<Difference>) -> Vec<Difference> {
    let is_library = |d: &Difference| !d.sections.is_empty() && !d.file.ends_with(".debug");
    if all.iter().any(is_library) {
        all.retain(is_library);
    }
    all
}

fn members(archive: &Path, folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let attempt = || -> Result<_> {
        let mut head = Vec::new();
        fs_err::File::open(archive)?.take(512).read_to_end(&mut head)?;
        let format = Format::of(&head).ok_or_else(|| Error::new("it is no zip or tar archive"))?;
        // NuGet's bookkeeping and a tarball's top folder are named after the rest of the content.
        let members = unpack(archive, format, folder, &|name| {
            !name.ends_with(".psmdcp") && name != "_rels/.rels"
        })?;
        let short = |name: String| match name.split_once('/') {
            Some((_, rest)) if format != Format::Zip => rest.to_owned(),
            _ => name,
        };
        Ok(members.into_iter().map(|member| (short(member.name), member.path)).collect())
    };
    attempt().context(|| format!("cannot read {}", archive.display()))
}

fn files(name: &str, release: &[u8], rebuild: &[u8]) -> Option<Difference> {
    if release == rebuild {
        return None;
    }
    if let (Some(a), Some(b)) = (sections(release), sections(rebuild)) {
        return Some(libraries(name, &a, &b));
    }
    let cause = if name.ends_with(".dll") {
        "the API differs, or another .NET SDK compiled it; cudapack.lock pins the SDK"
    } else if name.ends_with("cudapack.json") {
        "it records the toolchain and the other files' hashes"
    } else {
        "the API, the manifest or a packed file differs; check line endings too"
    };
    let sample =
        str::from_utf8(release).ok().zip(str::from_utf8(rebuild).ok()).and_then(|(a, b)| {
            let pair = a.split('\n').zip(b.split('\n')).find(|(a, b)| a != b)?;
            Some([pair.0, pair.1].map(|line| clip(line.trim_start())))
        });
    Some(Difference { sample, ..Difference::new(name, cause) })
}

fn sections(bytes: &[u8]) -> Option<BTreeMap<&str, &[u8]>> {
    let file = object::File::parse(bytes).ok()?;
    file.sections().map(|section| Some((section.name().ok()?, section.data().ok()?))).collect()
}

fn libraries(
    name: &str,
    release: &BTreeMap<&str, &[u8]>,
    rebuild: &BTreeMap<&str, &[u8]>,
) -> Difference {
    let all: BTreeSet<&str> = release.keys().chain(rebuild.keys()).copied().collect();
    let mut differing: Vec<_> =
        all.into_iter().filter(|s| release.get(s) != rebuild.get(s)).collect();
    let known = |section: &str| SECTIONS.iter().position(|(name, _)| *name == section);
    differing.sort_by_key(|section| known(section).unwrap_or(usize::MAX));
    let lead = differing.first().copied().unwrap_or_default();
    let holds_text = [".comment", ".rodata", ".dynstr", ".debug_str"].contains(&lead);
    let sample =
        release.get(lead).zip(rebuild.get(lead)).filter(|_| holds_text).and_then(|(a, b)| {
            let (a, b) = (strings(a), strings(b));
            Some([clip(a.difference(&b).next()?), clip(b.difference(&a).next()?)])
        });
    let cause = match (&sample, known(lead)) {
        (Some(texts), _)
            if lead != ".comment" && texts.iter().all(|text| text.starts_with('/')) =>
        {
            "it holds an absolute path; name folders relative to the project"
        }
        (_, Some(index)) => SECTIONS[index].1,
        (_, None) => "it was linked differently; check `link-flags` and `--debug`",
    };
    let sections = differing.into_iter().map(str::to_owned).collect();
    Difference { file: name.to_owned(), sections, sample, cause }
}

fn strings(section: &[u8]) -> BTreeSet<&str> {
    let texts = section.split(|byte| *byte == 0).filter_map(|bytes| str::from_utf8(bytes).ok());
    texts.filter(|text| text.len() >= 4 && !text.trim().contains(char::is_control)).collect()
}

fn clip(text: &str) -> String {
    text.chars().take(120).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_symbols_count_unless_their_library_differs() {
        let elf = |file| Difference { sections: vec![".text".into()], ..Difference::new(file, "") };
        let (symbols, library) = (elf("12/34.debug"), elf("libgeo.so"));
        assert_eq!(leading(vec![symbols.clone()]).len(), 1);
        assert_eq!(leading(vec![symbols, library.clone()]), [library]);
    }
}
