//! What every package of a release says about it: version, contents and licences.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use serde_json::{Value, json};

use super::{Content, Entries};
use crate::cache::Digest;
use crate::manifest::Metadata;
use crate::{Error, Result};

/// The label of a version that comes from the content. Old NuGet clients take no dots in it.
pub const CONTENT_LABEL: &str = "-dev-";
/// The start of 2020, and the number of two-second steps in it.
const DATES: (u64, u64) = (1_577_836_800, 366 * 24 * 1800);

/// One library file of a release.
#[derive(Debug, Clone, Default)]
pub struct Component {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
    pub needs: Vec<String>,
    pub nvidia: bool,
    pub version: Option<String>,
    pub license: Option<String>,
    pub notices: Vec<PathBuf>,
}

/// Everything that goes into the packages.
#[derive(Debug, Clone, Default)]
pub struct Release {
    /// `geo` for `libgeo.so`.
    pub name: String,
    /// The NuGet id.
    pub id: String,
    pub rid: String,
    pub metadata: Metadata,
    pub commit: Option<String>,
    pub debug: bool,
    /// The link names of NVIDIA's static libraries inside the library, such as `cudart`.
    pub statics: Vec<String>,
    /// The release of the toolkit that those came from.
    pub cuda: String,
    /// The project's own library, then what it bundles.
    pub components: Vec<Component>,
    /// The files of `bindings/` and any `.fatbin`, by their paths in the output folder.
    pub companions: Entries,
    /// The C# bindings as the NuGet package carries them, by their paths in it.
    pub managed: Entries,
    /// `cudapack.json`.
    pub record: Vec<u8>,
}

/// What tells one release from another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// In NuGet's normal form.
    pub version: String,
    /// The date of every file, in seconds since 1970.
    pub time: u64,
}

impl Release {
    /// `epoch` is `SOURCE_DATE_EPOCH`.
    pub fn identity(&self, epoch: Option<u64>) -> Result<Identity> {
        let digest = self.digest()?;
        let hash = &digest.to_string()[..12];
        let version = match (self.metadata.version.as_deref().map(normalize), self.debug) {
            (None, _) => format!("0.0.0{CONTENT_LABEL}{hash}"),
            // A debug build must never be taken for the release in someone's cache.
            (Some(version), true) => format!("{version}{CONTENT_LABEL}{hash}"),
            (Some(version), false) => version,
        };
        if version.len() > 64 {
            return Err(Error::new(format!("the version `{version}` is too long for NuGet"))
                .hint("keep it within 64 characters"));
        }
        // Many tools skip a copy when size and date are equal, so each release has a date of its own.
        let number = digest.bytes()[..8].iter().fold(0, |n, byte| n << 8 | u64::from(*byte));
        Ok(Identity { version, time: epoch.unwrap_or(DATES.0 + 2 * (number % DATES.1)) })
    }

    /// The hash of everything in the packages, less what is derived from it.
    fn digest(&self) -> Result<Digest> {
        let anonymous = Identity { version: "0.0.0".into(), time: 0 };
        // The record in it has the hashes of the libraries and their companions.
        let files = super::nupkg::entries(self, &anonymous)?;
        let hashes = files.iter().map(|(path, content)| match content {
            Content::Bytes(bytes) => (path, Some(Digest::of(bytes))),
            Content::Binary(_) => (path, None),
        });
        Digest::of_value(&hashes.collect::<Vec<_>>())
    }

    pub fn description(&self) -> String {
        let given = self.metadata.description.as_deref().map(str::trim).filter(|d| !d.is_empty());
        given.map_or_else(|| format!("The CUDA library lib{}.so.", self.name), str::to_owned)
    }

    /// The licence as an SPDX expression, if it is one. Cargo's old `MIT/Apache-2.0` is spelled out.
    pub fn spdx(&self) -> Option<spdx::Expression> {
        let spelled = self.metadata.license.as_deref()?.replace('/', " OR ");
        // NuGet takes operators in upper case alone.
        let operator =
            |word: &str| ["AND", "OR", "WITH"].into_iter().find(|o| o.eq_ignore_ascii_case(word));
        let words: Vec<_> = spelled.split_whitespace().map(|w| operator(w).unwrap_or(w)).collect();
        spdx::Expression::parse(&words.join(" ")).ok()
    }

    /// The licence's name, whether or not SPDX knows it.
    pub fn license(&self) -> Option<String> {
        let written = self.metadata.license.as_deref().map(str::trim).filter(|l| !l.is_empty());
        self.spdx().map(|spdx| spdx.as_ref().to_owned()).or(written.map(str::to_owned))
    }

    pub fn bundled(&self) -> &[Component] {
        self.components.get(1..).unwrap_or_default()
    }

    /// The files that every package has: the record, the readme and the licences.
    pub(super) fn documents(&self) -> Result<Entries> {
        let mut entries = Entries::default();
        entries.add("cudapack.json", self.record.clone())?;
        let own =
            [("README.md", &self.metadata.readme), (OWN_LICENSE, &self.metadata.license_file)];
        for (name, path) in own {
            path.iter().try_for_each(|path| entries.add(name, Content::read(path)?))?;
        }
        // NVIDIA's libraries share one long agreement, which is stored once.
        let mut stored: BTreeMap<Vec<u8>, String> = BTreeMap::new();
        let mut others = Vec::new();
        for library in self.bundled() {
            let mut notices = Vec::new();
            for path in &library.notices {
                let file = path.file_name().unwrap_or_default().display();
                let name = stored.entry(fs_err::read(path)?);
                notices.push(name.or_insert(format!("licenses/{}/{file}", library.name)).clone());
            }
            let Component { name, version, license, nvidia, .. } = library;
            others.push(json!({
                "name": name, "version": version, "license": license, "nvidia": nvidia,
                "notices": notices,
            }));
        }
        stored.into_iter().try_for_each(|(text, name)| entries.add(name, text))?;
        let facts = json!({
            "id": self.id, "name": self.name, "license": self.license(), "cuda": self.cuda,
            "statics": self.statics,
            "has_license_file": self.metadata.license_file.is_some(), "others": others,
        });
        entries.add(NOTICE, render!("notice.txt", &facts)?)?;
        Ok(entries)
    }

    /// The libraries and any `.fatbin`, by file name.
    pub(super) fn libraries(&self) -> Result<Entries> {
        let mut entries = Entries::default();
        for library in &self.components {
            entries.add(&library.name, Content::Binary(library.path.clone()))?;
        }
        for (name, content) in self.companions.iter().filter(|(path, _)| !path.contains('/')) {
            entries.add(name, content.clone())?;
        }
        Ok(entries)
    }
}

pub(super) const OWN_LICENSE: &str = "licenses/LICENSE.txt";
/// Says whose terms cover which file.
pub(super) const NOTICE: &str = "licenses/NOTICE.txt";

/// Three numbers without leading zeros, a fourth unless it is zero, and no `+metadata`.
pub fn normalize(version: &str) -> String {
    let version = version.split('+').next().unwrap_or(version);
    let (numbers, label) = version.split_at(version.find('-').unwrap_or(version.len()));
    let mut numbers: Vec<u64> = numbers.split('.').map(|n| n.parse().unwrap_or(0)).collect();
    numbers.resize(if numbers.get(3).is_some_and(|fourth| *fourth != 0) { 4 } else { 3 }, 0);
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".") + label
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Fills in a file of `templates/package`. In one whose name ends in `.xml`, text is escaped.
macro_rules! render {
    ($name:literal, $facts:expr) => {{
        let template = include_str!(concat!("../../templates/package/", $name));
        $crate::package::release::fill($name, template, $facts)
    }};
}
pub(super) use render;

pub(super) fn fill(name: &str, template: &str, facts: &Value) -> Result<String> {
    Ok(minijinja::Environment::new().render_named_str(name, template, Serde(facts))? + "\n")
}
