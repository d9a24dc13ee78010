//! What a release says about itself: version, authors, licence and the `[nuget]` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::document::{Node, strings};
use super::select::Origin;
use super::{names, paths};
use crate::{Error, Result};

/// Facts for the package. None of them changes the library. Paths are absolute and exist.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Metadata {
    /// As written: one to four numbers, then SemVer's labels.
    pub version: Option<String>,
    pub description: Option<String>,
    pub authors: Vec<String>,
    /// An SPDX expression.
    pub license: Option<String>,
    pub license_file: Option<PathBuf>,
    pub readme: Option<PathBuf>,
    pub icon: Option<PathBuf>,
    pub repository: Option<String>,
    pub homepage: Option<String>,
    pub keywords: Vec<String>,
}

/// The `[nuget]` table.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Nuget {
    /// The package's id, and the C# namespace.
    pub id: String,
    pub bindings: Bindings,
}

/// The form in which a package carries its C# bindings.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bindings {
    #[default]
    Assembly,
    Source,
    None,
}

impl Metadata {
    pub(super) fn read(origin: &Origin) -> Result<Self> {
        let text = |key| -> Result<_> {
            Ok(origin.inherit(key)?.map(Node::text).transpose()?.map(str::to_owned))
        };
        let file = |key| -> Result<_> {
            let Some(node) = origin.inherit(key)? else { return Ok(None) };
            let written = match node.flag() {
                Ok(false) => return Ok(None),
                Ok(true) if key == "readme" => "README.md",
                _ => node.text()?,
            };
            let path = paths::locate(node.folder(), written).map_err(|error| node.blame(error))?;
            if !path.is_file() {
                return Err(node.blame(Error::new(format!("`{key}` must name a file"))));
            }
            Ok(Some(path))
        };
        let readme = match origin.inherit("readme")? {
            None if origin.manifest_path().is_some() => {
                Some(origin.root.join("README.md")).filter(|path| path.is_file())
            }
            _ => file("readme")?,
        };
        Ok(Self {
            version: origin.inherit("version")?.map(|n| n.with(names::version)).transpose()?,
            description: text("description")?,
            authors: strings(origin.inherit("authors")?)?,
            license: text("license")?,
            license_file: file("license-file")?,
            readme,
            icon: file("icon")?,
            repository: text("repository")?,
            homepage: text("homepage")?,
            keywords: strings(origin.inherit("keywords")?)?,
        })
    }
}

impl Nuget {
    pub(super) fn read(origin: &Origin, name: &str) -> Result<Self> {
        let table =
            origin.get("nuget").map(|table| table.allow(&["id", "bindings"])).transpose()?;
        let get = |key| table?.get(key);
        let forms = [
            ("assembly", Bindings::Assembly),
            ("source", Bindings::Source),
            ("none", Bindings::None),
        ];
        Ok(Self {
            id: get("id")
                .map_or_else(|| Ok(names::pascal_case(name)), |n| n.with(names::nuget_id))?,
            bindings: get("bindings").map_or(Ok(Bindings::default()), |n| n.choice(&forms))?,
        })
    }
}
